//! Servers that send too much, too little, or nonsense.

use super::recorded;
use crate::support::{Database, Mock, Reply, rbench};

const SMALL_KB: u64 = 45_000;

fn answering_clients_with(reply: Reply) -> Mock {
    Mock::answering(move |query| {
        if query.connection == 0 {
            Reply::ok()
        } else {
            reply.clone()
        }
    })
}

#[test]
fn nonsense_is_a_clear_error_in_bounded_memory() {
    for (reply, error) in [
        (
            Reply::raw(b"HTTP/1.1 400 Bad Request\r\n\r\n"),
            "lost synchronization with server: got message type \"H\"",
        ),
        (
            Reply::raw(b"?\0\0\0\x04"),
            "first received character was \"?\"",
        ),
        (
            Reply::raw(b"?\0\0\x10\0"),
            "first received character was \"?\"",
        ),
        (Reply::raw(b"D\xff\xff\xff\xff"), "length -1"),
        (Reply::raw(b"D\x7f\xff\xff\xff"), "length 2147483647"),
        (Reply::raw(b"E\x30\0\0\0"), "the limit is"),
        (Reply::raw(b"Z\0\0\0\x05?"), "do not agree with length"),
        (Reply::raw(b"Z\0\0\0\x05I"), "no results"),
        (
            Reply::raw(b"C\0\0\0\x20SEL").then_hang_up(),
            "perhaps the backend died",
        ),
        (
            Reply::raw(b"D\x30\0\0\0abc").then_hang_up(),
            "perhaps the backend died",
        ),
    ] {
        let output = recorded(&answering_clients_with(reply), "SELECT 1;", "").run();
        output.exits(2).stderr_has(error);
        assert_eq!(output.result("result.json")["outcome"], "aborted");
    }
}

#[test]
fn silence_is_ended_by_grace_or_by_the_connect_timeout() {
    let output = recorded(
        &answering_clients_with(Reply::raw(b"D\0\0")),
        "SELECT 1;",
        "-T 1 --grace=0",
    )
    .run();
    output
        .stdout_has("actually processed: 0\n")
        .stdout_has("cancelled: 1");
    output.stderr_has("the server had not answered");

    let mute = Mock::builder()
        .on_connect(|number| (number > 0).then(Reply::silence))
        .start();
    let output = recorded(&mute, "SELECT 1;", "")
        .env("PGCONNECT_TIMEOUT", "1")
        .run();
    output
        .exits(1)
        .stderr_has("timeout expired")
        .stderr_has("could not create connection for client 0");
}

#[test]
fn five_million_rows_and_a_huge_one_take_little_memory() {
    let db = Database::empty();
    let script = "SELECT generate_series(1, 5000000);\nSELECT repeat('x', 80000000);\n\\shell grep VmHWM /proc/$PPID/status";
    let output = rbench().on(&db).script(script).words("-n -t 1").run();
    assert!(
        (output.succeeds().number("VmHWM:") as u64) < SMALL_KB,
        "{output}"
    );
}
