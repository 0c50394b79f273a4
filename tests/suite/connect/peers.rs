//! Old and new servers, and PgBouncer.

use super::*;

#[test]
fn servers_from_9_5_to_18() {
    for version in [Version::Pg95, Version::Pg13, Version::Pg18] {
        let Some(server) = Server::builder_for(version) else {
            continue;
        };
        let server = server.tls(&Certificate::self_signed());
        let server = server.hba("hostssl all all 127.0.0.1/32 md5").start();
        server.query("CREATE USER bench PASSWORD 'secret'");
        let (newest_only, newest_if_possible) = match version {
            Version::Pg18 => (CONNECTS, CONNECTS),
            Version::Pg13 => (Err("only supports protocol version 3.0"), CONNECTS),
            Version::Pg95 => (Err("unsupported frontend"), Err("unsupported frontend")),
        };
        let cases = [
            ("password=secret target_session_attrs=primary", CONNECTS),
            ("password=wrong", Err("password authentication failed")),
            ("password=secret min_protocol_version=3.2", newest_only),
            (
                "password=secret max_protocol_version=3.2",
                newest_if_possible,
            ),
        ];
        expect_each(&server.tcp().as_user("bench"), &cases);
    }
}

#[test]
fn through_pgbouncer() {
    let db = Database::empty();
    for (mode, method) in [
        (PoolMode::Session, "md5"),
        (PoolMode::Transaction, "scram-sha-256"),
    ] {
        let settings = format!("auth_type = {method}\ndefault_pool_size = 2\nmax_client_conn = 12");
        let Some(pooler) = PgBouncer::start_with(&db, mode, &settings, "secret") else {
            return;
        };
        let cases = [
            ("password=secret", CONNECTS),
            ("password=wrong", Err("authentication failed")),
        ];
        expect_each(&pooler, &cases);
        let run = |options| {
            let command = rbench().on(&pooler).env("PGPASSWORD", "secret");
            command
                .script("SELECT 1")
                .words("-n -t 5")
                .words(options)
                .run()
        };
        assert_eq!(run("-C -c 4 -M extended").succeeds().processed(), 20);
        run("-c 20")
            .exits(1)
            .stderr_has("no more connections allowed");
    }
}
