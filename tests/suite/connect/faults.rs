//! Peers that are not PostgreSQL, or not well.

use std::io::Write;
use std::net::TcpListener;

use super::*;

fn greeting(bytes: &[u8]) -> Mock {
    let reply = Reply::raw(bytes).then_hang_up();
    Mock::builder()
        .on_connect(move |_| Some(reply.clone()))
        .start()
}

fn request(code: u8, data: &[u8]) -> Vec<u8> {
    wire::message(b'R', &[&[0, 0, 0, code], data].concat())
}

fn accepted(then: &[u8]) -> Vec<u8> {
    [&wire::authentication_ok(), then].concat()
}

#[test]
fn a_bad_greeting_gets_libpqs_words() {
    let cases: [(&[u8], &str); 11] = [
        (b"HTTP/1.1 400 Bad Request\r\n", "but received H"),
        (
            b"R\0\0\0\x08\0",
            "server closed the connection unexpectedly",
        ),
        (
            b"R\x7f\xff\xff\xff",
            "received invalid authentication request",
        ),
        (b"R\0\0\0\x03", "received invalid authentication request"),
        (b"Ecould not fork\n\0", "failed: could not fork"),
        (&request(99, b""), "authentication method 99 not supported"),
        (&request(10, b"PLAIN\0\0"), "none of the server's SASL"),
        (
            &request(10, b"SCRAM-SHA-256-PLUS\0\0"),
            "over a non-SSL connection",
        ),
        (
            &wire::message(b'v', b"\0\x03\0\x02\0\0\0\0"),
            "higher-numbered version",
        ),
        (
            &accepted(&wire::message(b'K', b"pid!ab")),
            "cancel key with length 2",
        ),
        (
            &accepted(&wire::error("FATAL", "3D000", "gone")),
            "FATAL:  gone",
        ),
    ];
    for (bytes, error) in cases {
        expect_each(&greeting(bytes), &[("password=p", Err(error))]);
    }
}

#[test]
fn other_bad_greetings_are_named_too() {
    let cases: [(&[u8], &str); 7] = [
        (&request(8, b""), "invalid GSSAPI exchange state"),
        (
            &request(10, b"OAUTHBEARER\0\0"),
            "OAuth authentication, which rbench",
        ),
        (
            &request(12, b"v=x"),
            "AUTH_REQ_SASL_CONT without AUTH_REQ_SASL",
        ),
        (&[b'E'; 40_000], "received invalid error message"),
        (
            &accepted(b"S\x7f\xff\xff\xff"),
            "lost synchronization with server",
        ),
        (&accepted(b"N\x3f\xff\xff\xff"), "the limit is"),
        (
            &accepted(&wire::data_row(&["1"])),
            "unexpected message from server",
        ),
    ];
    for (bytes, error) in cases {
        rbench()
            .on(&greeting(bytes))
            .run()
            .exits(1)
            .stderr_has(error);
    }
}

#[test]
fn a_bad_answer_to_the_request_for_tls_is_named() {
    let cases: [(&[u8], &str); 4] = [
        (b"Eunverified text\0", "error response during SSL exchange"),
        (b"?", "invalid response to SSL negotiation: ?"),
        (b"Sinjected", "received unencrypted data after SSL response"),
        (b"", "server closed the connection unexpectedly"),
    ];
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = Endpoint::new("127.0.0.1", listener.local_addr().unwrap().port());
    for (answer, error) in cases {
        let running = rbench().on(&endpoint).spawn();
        let (mut peer, _) = listener.accept().unwrap();
        wire::read_packet(&mut peer).unwrap();
        peer.write_all(answer).unwrap();
        drop(peer);
        running
            .wait()
            .exits(1)
            .stderr_has(error)
            .lacks("unverified");
    }
}

#[test]
fn a_signal_ends_the_wait_for_a_silent_server() {
    let mock = Mock::builder()
        .on_connect(|_| Some(Reply::silence()))
        .start();
    let running = rbench().on(&mock).arg("connect_timeout=0").spawn();
    wait_until("rbench connects", || mock.connections() == 1);
    running.signal(Signal::SIGINT);
    assert_ne!(running.wait().code, Some(0));
}

#[test]
fn a_server_that_knows_no_application_name_is_asked_without_one() {
    let db = Database::empty();
    let proxy = Proxy::start(&db);
    // The server gives this setting the code that 8.4 gives application_name.
    let unknown = "options=-cno_such_setting=1";
    expect_each(&db, &[(unknown, Err("unrecognized configuration"))]);
    one_query(rbench(), "SELECT 1")
        .on(&proxy)
        .arg(unknown)
        .run()
        .exits(1);
    let is_named = |sent: &Recording| sent.parameters().contains_key("application_name");
    assert_eq!(
        Vec::from_iter(proxy.take().iter().map(is_named)),
        [true, false]
    );

    let refusal = wire::message(b'E', b"SFATAL\0C42704\0Munrecognized\0\0");
    let refusal = Reply::raw(accepted(&refusal)).then_hang_up();
    let old = Mock::builder().on_connect(move |number| (number % 2 == 0).then(|| refusal.clone()));
    expect_each(&old.start(), &[("dbname=any", CONNECTS)]);
}
