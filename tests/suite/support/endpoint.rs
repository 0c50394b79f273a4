//! Where a client connects.

use super::{Installation, program};

#[derive(Clone, Debug)]
pub struct Endpoint {
    /// An address, or a socket directory.
    pub host: String,
    pub port: u16,
    pub user: String,
    pub database: String,
}

/// Anything that a client can be pointed at, with [`Cmd::on`](super::Cmd::on).
pub trait Target {
    fn endpoint(&self) -> Endpoint;

    /// The same port on 127.0.0.1, in place of the Unix socket.
    fn tcp(&self) -> Endpoint {
        Endpoint {
            host: "127.0.0.1".into(),
            ..self.endpoint()
        }
    }

    fn as_user(&self, user: &str) -> Endpoint {
        Endpoint {
            user: user.into(),
            ..self.endpoint()
        }
    }

    fn conninfo(&self) -> String {
        let Endpoint {
            host,
            port,
            user,
            database,
        } = self.endpoint();
        format!("host={host} port={port} user={user} dbname={database}")
    }

    /// Runs statements, each in a transaction of its own, and fails the test on an error.
    /// Returns a row a line, with `|` between columns and no final newline.
    #[track_caller]
    fn query(&self, sql: &str) -> String {
        let psql = program(Installation::any().bindir().join("psql")).on(&self.endpoint());
        let output = psql.words("-XAtqw -v ON_ERROR_STOP=1").stdin(sql).run();
        assert!(output.code == Some(0), "{sql}\n{output}");
        output.stdout.trim_end_matches('\n').to_owned()
    }

    /// The result of a query for one integer.
    #[track_caller]
    fn count(&self, sql: &str) -> i64 {
        let answer = self.query(sql);
        answer
            .parse()
            .unwrap_or_else(|_| panic!("{sql} gave {answer:?}"))
    }
}

impl Endpoint {
    /// The superuser and default database at that place.
    pub fn new(host: impl Into<String>, port: u16) -> Self {
        Self {
            host: host.into(),
            port,
            user: "postgres".into(),
            database: "postgres".into(),
        }
    }
}

impl Target for Endpoint {
    fn endpoint(&self) -> Endpoint {
        self.clone()
    }
}
