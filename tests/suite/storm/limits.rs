//! Limits on rbench's side are handled or named, and never blamed on the server.

use std::collections::BTreeSet;

use nix::sys::resource::Resource;

use super::{attempts, ms, result_of, storm};
use crate::support::*;

#[test]
fn the_cap_holds_arrivals_back_and_says_so() {
    let mock = Mock::builder().delay(Phase::BackendReady, ms(100)).start();
    let output = storm(&mock, "--burst 12 --max-in-flight 4").run();
    let result = output
        .succeeds()
        .stderr_has("cap of 4")
        .result("result.json");
    assert_eq!(
        (
            attempts(&result),
            &result["connections"]["held_back_by_cap"]
        ),
        ([12, 12, 0], &8.into())
    );
    assert!(number_at(&result, "latency_ms.max") >= 300.0);

    let result = result_of(storm(
        &mock,
        "--connect-rate 1000 -T 500ms --max-in-flight 2",
    ));
    assert_eq!(
        warning_codes(&result),
        ["rate-not-reached", "in-flight-cap-reached"]
    );
    assert!((400.0..600.0).contains(&number_at(&result, "backlog")));
}

#[test]
fn too_few_descriptors_delay_arrivals_and_fail_none() {
    let mock = Mock::builder().start();
    let result =
        result_of(storm(&mock, "--burst 100 --hold 50ms").limit(Resource::RLIMIT_NOFILE, 60, 60));
    assert_eq!(
        (attempts(&result), warning_codes(&result)),
        ([100, 100, 0], vec!["descriptors-exhausted"])
    );
}

#[test]
fn a_full_listen_queue_on_a_unix_socket_is_waited_out() {
    // The queue is twice max_connections, and the burst is in it long before the server has forked.
    let server = Server::builder().set("max_connections", 10).start();
    let result = result_of(storm(&server, "--burst 150"));
    let [attempted, _, failed] = attempts(&result);
    assert_eq!(
        (
            attempted,
            &result["connections"]["failures"]["too_many_connections"]
        ),
        (150, &failed.into())
    );
}

#[test]
fn source_addresses_are_used_in_turn() {
    let server = Server::builder()
        .hba("host all all 127.0.0.0/8 trust")
        .start();
    server.query("CREATE TABLE seen (address inet)");
    let command = storm(
        &server.tcp(),
        "--burst 6 --source-address 127.0.0.2,127.0.0.3 --source-address 127.0.0.4",
    );
    result_of(command.script("INSERT INTO seen VALUES (inet_client_addr());"));
    let seen = server.query("SELECT address FROM seen");
    assert_eq!(
        seen.lines().collect::<BTreeSet<_>>(),
        ["127.0.0.2", "127.0.0.3", "127.0.0.4"].into()
    );
}
