//! Where settings come from, and what is said of bad ones.

use super::*;

#[test]
fn bad_settings_get_libpqs_words() {
    let cases = [
        ("host=a b", "missing \"=\" after \"b\""),
        ("colour=red", "invalid connection option"),
        ("dbname='a", "unterminated quoted string"),
        ("port=x", "invalid integer value \"x\""),
        ("port=65536", "invalid port number"),
        ("port=1,2", "could not match 2 port numbers to 1 hosts"),
        ("host=a,b hostaddr=::1", "could not match 2 host names"),
        ("hostaddr=localhost", "could not parse network address"),
        ("connect_timeout=1s", "invalid integer value"),
        ("sslmode=on", "invalid sslmode value"),
        ("sslcertmode=x", "invalid sslcertmode value"),
        ("sslnegotiation=direct", "weak sslmode \"prefer\""),
        ("sslrootcert=system sslmode=require", "weak sslmode"),
        (
            "ssl_min_protocol_version=x",
            "invalid \"ssl_min_protocol_version\"",
        ),
        ("ssl_max_protocol_version=TLSv1", "version range"),
        ("channel_binding=x", "invalid channel_binding value"),
        ("gssencmode=x", "invalid gssencmode value"),
        ("target_session_attrs=x", "invalid target_session_attrs"),
        ("load_balance_hosts=x", "invalid load_balance_hosts"),
        ("max_protocol_version=4", "invalid max_protocol_version"),
        (
            "min_protocol_version=3.2 max_protocol_version=3.0",
            "is greater than",
        ),
        ("require_auth=md5,!none", "cannot be mixed"),
        ("require_auth=!md5,none", "cannot be mixed"),
        ("require_auth=md5,md5", "more than once"),
        ("require_auth=md5,", "invalid require_auth value"),
        (
            "scram_client_key=AAAA",
            "invalid SCRAM client key length: 3",
        ),
        ("service=none", "definition of service \"none\" not found"),
        ("postgres://[::1", "looking for matching \"]\""),
        ("postgres://[]", "may not be empty"),
        (
            "postgres://[::1]x",
            "unexpected character \"x\" at position 17",
        ),
        ("postgres:///%zz", "invalid percent-encoded token"),
        ("postgres:///%00", "forbidden value"),
        ("postgres:///a b", "unexpected spaces"),
        ("postgres://?a", "missing key/value separator"),
        ("postgres://?a=b=c", "extra key/value separator"),
        ("postgres://?a=b", "invalid URI query parameter"),
        (&format!("host=/{}", "x".repeat(120)), "is too long"),
    ];
    let db = Database::empty();
    for (settings, error) in cases {
        expect(Err(error), |command| command.on(&db).arg(settings));
    }
}

#[test]
fn what_rbench_lacks_is_refused_by_name() {
    let output = rbench().arg("oauth_issuer=x").run();
    output
        .exits(1)
        .stderr_has("OAuth, which rbench does not support");
}

#[test]
fn no_error_shows_a_password() {
    let db = Database::empty();
    let cases = [
        "postgres://u:hunter2@[::1",
        "postgres://u:hunter2%@/",
        "postgres://u:hunter2/x@localhost",
        "postgres://u:x@hunter2@localhost",
        "postgre://u:hunter2@localhost",
        "password=my hunter2",
    ];
    for settings in cases {
        rbench()
            .on(&db)
            .arg(settings)
            .run()
            .exits(1)
            .lacks("hunter2");
    }
}

#[test]
fn the_startup_packet_is_libpqs() {
    let Some(_) = pgbench() else { return };
    let db = Database::empty();
    let proxy = Proxy::start(&db);
    let everything = [
        ("PGOPTIONS", "-c work_mem=5MB"),
        ("PGAPPNAME", "app"),
        ("PGCLIENTENCODING", "LATIN1"),
        ("PGTZ", "Asia/Tokyo"),
        ("PGDATESTYLE", "SQL"),
        ("PGGEQO", "off"),
    ];
    let cases: [(&str, &[_]); 5] = [
        ("sslsni=1", &[]),
        ("replication=false", &everything),
        (
            "application_name='' client_encoding=auto",
            &[("PGTZ", "Default"), ("LC_ALL", "C.UTF-8")],
        ),
        ("fallback_application_name=other", &[]),
        ("max_protocol_version=latest", &[]),
    ];
    for (settings, variables) in cases {
        expect(CONNECTS, |command| {
            let command = command.on(&proxy).arg(settings);
            variables
                .iter()
                .fold(command, |command, (name, value)| command.env(name, value))
        });
        let packets = proxy.take().into_iter();
        let packets: Vec<_> = packets
            .map(|c| c.startup.escape_ascii().to_string())
            .collect();
        assert_eq!(packets[..2], packets[2..]);
    }
}

#[test]
fn a_uri_or_a_service_says_where_to_go() {
    let db = Database::empty();
    let (port, name) = (db.endpoint().port, db.name());
    let arrived = format!("current_database() = '{name}' AND inet_server_port() = {port}");
    let uri = format!("postgresql://postgres@127.0.0.1:{port}/{name}");
    expect(Ok(&arrived), |command| {
        command.words("-h /nonexistent -U nobody").arg(&uri)
    });

    let service = format!("[bench]\nhost=127.0.0.1\nport={port}\nuser=postgres\ndbname={name}\n");
    expect(Ok(&arrived), |command| {
        command
            .file(".pg_service.conf", &service)
            .arg("service=bench")
    });
    expect(Ok(&arrived), |command| {
        let command = command.file("etc/pg_service.conf", &service).arg(name);
        command.env("PGSYSCONFDIR", "etc").env("PGSERVICE", "bench")
    });
    expect(
        Err("syntax error in service file \"own\", line 2"),
        |command| {
            let command = command
                .file("own", "[bench]\nhost = x")
                .arg("service=bench");
            command.env("PGSERVICEFILE", "own")
        },
    );
}

#[test]
fn names_that_are_not_utf8_reach_the_server() {
    use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

    let server = Server::builder().start();
    server.query("CREATE DATABASE raw TEMPLATE template0 ENCODING 'SQL_ASCII' LOCALE 'C'");
    let create = b"CREATE ROLE \"r\xE9\" LOGIN;\nCREATE DATABASE \"caf\xE9\";";
    let creating = rbench().on(&server).script(create).words("-n -t 1 raw");
    creating.run().succeeds();
    let names = [&b"-Ur\xE9"[..], b"caf\xE9"].map(OsStr::from_bytes);
    like_pgbench("SELECT 1;", |command| command.on(&server).args(names)).succeeds();
}
