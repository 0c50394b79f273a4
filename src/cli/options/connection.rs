//! Which server, and how to reach it.

use crate::cli::definition::{Opt, set};

pub const DBNAME: Opt = Opt::valued(
    "dbname",
    "DBNAME",
    "database to use, or a connection string or URI",
    |a, v| set(&mut a.target.dbname, Some(v.bytes().into())),
)
.short('d');

pub const HOST: Opt = Opt::valued(
    "host",
    "HOSTNAME",
    "the server's host, or the directory of its socket",
    |a, v| set(&mut a.target.host, Some(v.text())),
)
.short('h');

pub const PORT: Opt = Opt::valued("port", "PORT", "the server's port", |a, v| {
    set(&mut a.target.port, Some(v.text()))
})
.short('p');

pub const USERNAME: Opt = Opt::valued("username", "USERNAME", "role to log in as", |a, v| {
    set(&mut a.target.user, Some(v.bytes().into()))
})
.short('U');

pub const NO_SCRAM_CACHE: Opt = Opt::flag(
    "no-scram-cache",
    "derive SCRAM keys anew for every connection, as libpq does",
    |a, _| set(&mut a.connect.no_scram_cache, true),
);

pub const TEMP_SERVER: Opt = Opt::optional(
    "temp-server",
    "BINDIR",
    "start a throw-away server, load it, run, and remove it; BINDIR holds PostgreSQL's programs",
    |a, v| {
        a.temporary_server.bindir = v.is_given().then(|| v.os().into());
        set(&mut a.use_temporary_server, true)
    },
);

pub const SET: Opt = Opt::valued(
    "set",
    "NAME=VALUE",
    "a setting of the temporary server; repeatable",
    |a, v| {
        a.temporary_server.settings.push(v.assignment()?);
        Ok(())
    },
);
