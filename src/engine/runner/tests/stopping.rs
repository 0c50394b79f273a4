//! Deadlines, grace periods, cancellation, and callers that are slow.

use std::ops::ControlFlow;
use std::sync::mpsc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::simulation::Load;
use super::simulation::{LAUNCH, MS, Reply, Server, load, load_of};
use crate::base::event::{Caller, Event};
use crate::base::stats::{NEVER, SECOND};
use crate::model::record::Outcome;

#[test]
fn transactions_under_way_are_waited_for_until_the_grace_period_ends() {
    let server = Server::answering(|query| Reply::After([1500, 9000][query.connection] * MS));
    let with_grace = |grace_s| Load {
        grace_s,
        ..load(2, 1.0)
    };
    let waited = server.benchmark(&with_grace(None));
    assert_eq!((waited.elapsed_s, waited.measured.cancelled), (9.0, 0));
    let cut = server.benchmark(&with_grace(Some(2.0)));
    assert_eq!((cut.elapsed_s, cut.measured.cancelled), (3.0, 1));
    assert_eq!(cut.measured.transactions.succeeded, 1);
    assert_eq!(server.seen.lock().unwrap().cancel_requests, 1);
}

#[test]
fn a_cancellation_stops_the_run_at_once_and_keeps_what_was_measured() {
    let cancellation = CancellationToken::new();
    let caller = Caller::new("rbench", drop, cancellation.clone());
    let server = Server::answering(move |query| {
        if query.at == 2 * SECOND {
            cancellation.cancel();
        }
        Reply::After(100 * MS)
    });
    let results = server.results(&load(1, 60.0).scenario(), &caller);
    let record = &results.groups[0].as_ref().unwrap().part;
    assert!(results.interrupted);
    assert_eq!(
        (record.elapsed_s, record.tps, record.measured.cancelled),
        (2.0, 10.0, 1)
    );
}

#[test]
fn a_paused_session_closes_after_a_cancellation_that_came_during_its_cutoff() {
    let cancellation = CancellationToken::new();
    let caller = Caller::new("rbench", drop, cancellation.clone());
    // The second client gets the backend only when the first is cut off.
    let mut server = Server::answering(move |query| {
        if query.number == 1 {
            cancellation.cancel();
        }
        Reply::After(1050 * MS)
    });
    server.pool = 1;
    let load = Load {
        grace_s: Some(0.0),
        ..load(2, 1.0)
    };
    let scenario = load.scenario();
    let (closed, wait) = mpsc::channel();
    std::thread::spawn(move || {
        let mut session = server.open(&scenario, &caller).unwrap();
        let results = session.run(&scenario.phases, Some(LAUNCH), true, |_| {
            ControlFlow::Continue(())
        });
        assert!(results.is_ok() && caller.check().is_err());
        closed.send(session.close())
    });
    assert_eq!(wait.recv_timeout(Duration::from_secs(30)), Ok(true));
}

#[test]
fn an_abort_ends_its_client_or_on_request_the_run() {
    let server = || {
        Server::answering(|query| match (query.connection, query.at) {
            (0, SECOND) => Reply::Error("22012"),
            _ => Reply::After(100 * MS),
        })
    };
    for (exit_on_abort, elapsed_s) in [(false, 5.0), (true, 1.001)] {
        let load = Load {
            exit_on_abort,
            ..load(2, 5.0)
        };
        let results = server().results(&load.scenario(), &Caller::absent());
        let record = results.groups[0].as_ref().unwrap();
        assert_eq!(
            (record.outcome, record.part.elapsed_s),
            (Outcome::Aborted, elapsed_s)
        );
        assert_eq!(results.first_abort.as_deref(), Some("ERROR:  refused"));
    }
}

#[test]
fn a_caller_that_does_not_read_its_messages_stalls_no_client() {
    let (finished, wait) = mpsc::channel();
    let wait = std::sync::Mutex::new(Some(wait));
    let listen = move |_: Event| {
        if let Some(wait) = wait.lock().unwrap().take() {
            wait.recv_timeout(Duration::from_secs(60)).unwrap();
        }
    };
    let server = Server::answering(move |query| {
        if query.number == 999 {
            finished.send(()).unwrap();
        }
        Reply::After(MS)
    });
    let talkative = Load {
        debug: true,
        ..load(1, 1.0)
    };
    let caller = Caller::new("rbench", listen, CancellationToken::new());
    let results = server.results(&talkative.scenario(), &caller);
    assert_eq!(results.groups[0].as_ref().unwrap().part.tps, 1000.0);
}

#[test]
fn clients_that_cannot_get_ready_are_waited_for_as_long_as_the_run_could_last() {
    let mut frozen = Server::taking(MS);
    frozen.frozen = -LAUNCH..NEVER;
    let mut pooled = Server::taking(MS);
    pooled.pool = 2;
    for (server, awaited) in [(frozen, "client 0"), (pooled, "client 2")] {
        let load = Load {
            grace_s: Some(5.0),
            ..load_of("\\setup\nSELECT 0;\n\\endsetup\nSELECT 1;", 5, 2.0)
        };
        let opened = server.open(&load.scenario(), &Caller::absent());
        let message = opened.err().unwrap().to_string();
        assert!(
            message.starts_with(&format!("{awaited} has waited 7 s")),
            "{message}"
        );
        assert!(message.contains("pool"), "{message}");
    }
}
