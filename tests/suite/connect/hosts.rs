//! Finding a server: sockets, addresses and lists of hosts.

use std::net::TcpListener;

use super::*;

#[test]
fn a_missing_server_gets_libpqs_words() {
    let cases = [
        ("host=/nonexistent", Err("Is the server running locally")),
        ("host=127.0.0.1", Err("Connection refused")),
        ("host=localhost", Err("\"localhost\" (127.0.0.1), port")),
        ("host=name.test hostaddr=127.1", Err("at \"127.1\", port")),
        (
            "host=/nonexistent,127.0.0.1",
            Err("socket?\nconnection to server at"),
        ),
        ("keepalives_idle=x", Err("failed: invalid integer value")),
        // An empty label fails before any name server is asked.
        ("host=a..b", Err("could not translate host name")),
    ];
    expect_each(&Endpoint::new("127.0.0.1", free_port()), &cases);
}

#[test]
fn a_terminal_is_told_what_to_do() {
    let nowhere = Endpoint::new("127.0.0.1", free_port());
    let output = rbench().on(&nowhere).on_terminal().run();
    output.exits(1).stdout_has("--temp-server");
}

#[test]
fn ipv6_and_the_default_socket_directory() {
    let has_ipv6 = TcpListener::bind("[::1]:0").is_ok();
    let mut server = Server::builder().set("listen_addresses", if has_ipv6 { "::1" } else { "" });
    server = server.set("unix_socket_directories", "/tmp");
    let mut server = server.start();
    let by_socket = asserting("inet_client_addr() IS NULL");
    let command = one_query(rbench(), &by_socket).on(&server);
    command.env_remove("PGHOST").run().succeeds();
    let outcome = match has_ipv6 {
        true => Ok("inet_client_addr() = '::1'"),
        false => Err("connection to server at \"::1\""),
    };
    expect_each(
        &server,
        &[(&format!("postgres://[::1]:{}", server.port()), outcome)],
    );
    server.stop();
}

#[test]
fn requirepeer_checks_who_owns_the_server() {
    let db = Database::empty();
    let owner = std::os::unix::fs::MetadataExt::uid(&db.server().data_dir().metadata().unwrap());
    let owner = nix::unistd::User::from_uid(owner.into())
        .unwrap()
        .unwrap()
        .name;
    let cases = [
        (&*format!("requirepeer={owner}"), CONNECTS),
        ("requirepeer=somebody", Err("but actual peer user name is")),
    ];
    expect_each(&db, &cases);
}

fn host_list(ports: &[u16]) -> String {
    let hosts = vec!["127.0.0.1"; ports.len()].join(",");
    let ports: Vec<_> = ports.iter().map(u16::to_string).collect();
    format!("host={hosts} port={}", ports.join(","))
}

#[test]
fn the_first_host_of_the_wanted_kind_is_used() {
    // From 14 on a server announces what it is; an older one has to be asked.
    for version in [Version::Pg18, Version::Pg13] {
        let start = || Server::builder_for(version).map(ServerBuilder::start);
        let Some((primary, mut standby)) = start().zip(start()) else {
            continue;
        };
        standby.stop();
        standby.write_file("standby.signal", "");
        standby.start();
        let (p, s, dead) = (primary.port(), standby.port(), free_port());
        let (on_primary, on_standby) = (Ok("NOT pg_is_in_recovery()"), Ok("pg_is_in_recovery()"));
        let cases: [(&[u16], _, _); 10] = [
            (&[dead, s, p], "any", on_standby),
            (&[s, p], "read-write", on_primary),
            (&[s, p], "primary", on_primary),
            (&[p, s], "read-only", on_standby),
            (&[p, s], "prefer-standby", on_standby),
            (&[dead, p], "prefer-standby", on_primary),
            (&[s], "read-write", Err("session is read-only")),
            (&[s, dead], "primary", Err("server is in hot standby mode")),
            (&[p], "read-only", Err("session is not read-only")),
            (&[p], "standby", Err("server is not in hot standby mode")),
        ];
        for (ports, kind, outcome) in cases {
            let settings = format!("{} target_session_attrs={kind}", host_list(ports));
            expect_each(&primary, &[(&settings, outcome)]);
        }
    }
}

#[test]
fn only_some_failures_move_on_to_the_next_host() {
    let db = Database::empty();
    let cases = [
        (Reply::fatal("57P03", "starting up"), CONNECTS),
        (Reply::fatal("53300", "too many"), Err("FATAL:  too many")),
        (
            Reply::hang_up(),
            Err("server closed the connection unexpectedly"),
        ),
    ];
    for (reply, outcome) in cases {
        let mock = Mock::builder()
            .on_connect(move |_| Some(reply.clone()))
            .start();
        let hosts = host_list(&[mock.endpoint().port, db.endpoint().port]);
        expect_each(&db, &[(&hosts, outcome)]);
    }
}

#[test]
fn connect_timeout_counts_for_each_address() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let hosts = host_list(&[silent.local_addr().unwrap().port(), free_port()]);
    expect(Err("timeout expired\nconnection to server"), |command| {
        command.env("PGCONNECT_TIMEOUT", "1").arg(&hosts)
    });
}

#[test]
fn connections_are_spread_on_request() {
    for (order, second_is_used) in [("disable", false), ("random", true)] {
        let mocks = [(); 2].map(|()| Mock::builder().start());
        let hosts = host_list(&[0, 1].map(|i| mocks[i].endpoint().port));
        let command = one_query(rbench(), "SELECT 1").words("-c 40");
        command
            .arg(format!("{hosts} load_balance_hosts={order}"))
            .run()
            .succeeds();
        let used = mocks.each_ref().map(|mock| mock.connections() > 0);
        assert_eq!(used, [true, second_is_used]);
    }
}
