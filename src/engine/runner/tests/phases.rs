//! A count and the time that it is divided by cover the same work.

use std::ops::ControlFlow;

use super::simulation::Load;
use super::simulation::{LAUNCH, MS, Reply, Server, assert_near, load};
use crate::base::event::Caller;
use crate::base::stats::{NEVER, SECOND, seconds};
use crate::engine::runner::agenda::Agenda;
use crate::engine::scenario::Scenario;
use crate::model::plan::{BystanderOptions, Shape, StormOptions};
use crate::script::Random;

/// Evenly over the powers of ten.
fn between(low: f64, high: f64, random: &mut Random) -> f64 {
    low * (high / low).powf(random.unit())
}

/// Any mix of clients, warm-up, ramp and length, from far shorter than a transaction to far longer.
fn any_load(transaction_s: f64, random: &mut Random) -> Load {
    let mut length = |share_without: f64| {
        let is_given = random.unit() >= share_without;
        f64::from(is_given) * transaction_s * between(0.05, 40.0, random)
    };
    let (duration_s, warmup_s, ramp_s) = (length(0.0), length(0.3), length(0.5));
    Load {
        warmup_s,
        ramp_s: ramp_s.min(warmup_s + duration_s),
        jobs: 1 + random.up_to(2) as usize,
        ..load(1 + random.up_to(11) as usize, duration_s)
    }
}

#[test]
fn a_queue_never_gives_more_than_its_capacity() {
    let mut random = Random::seeded(23);
    for case in 0..400 {
        let length = between(200.0, 5e5, &mut random) as i64;
        let (mut server, capacity) = (Server::taking(length), 1.0 / seconds(length));
        server.is_serial = true;
        let mut load = any_load(seconds(length), &mut random);
        load.clients *= 1 + case % 7;
        if case % 3 == 0 {
            (load.duration_s, load.transactions) = (None, Some(1 + random.up_to(5)));
        }
        load.rate = (case % 2 == 0).then(|| capacity * between(0.3, 5.0, &mut random));
        let tps = server.benchmark(&load).tps;
        assert!(
            tps <= capacity * 1.000_001,
            "case {case}: {tps} tps of {capacity}"
        );
    }
}

#[test]
fn a_script_of_fixed_length_gives_clients_over_length() {
    let mut random = Random::seeded(12);
    for case in 0..400 {
        let length = between(200.0, 5e6, &mut random) as i64;
        let mut server = Server::taking(length);
        let mut load = any_load(seconds(length), &mut random);
        if case % 4 == 1 {
            (load.duration_s, load.transactions) = (None, Some(1 + random.up_to(5)));
            // The first client is still at work when the last starts.
            let each_s = seconds(length) * (load.transactions.unwrap() as f64 - 0.5);
            load.ramp_s = load.ramp_s.min(if load.warmup_s > 0.0 {
                load.warmup_s
            } else {
                each_s
            });
        }
        if case % 5 == 2 {
            (load.connect_per_transaction, server.log_in) = (true, length / 3);
        }
        let expected = load.clients as f64 / seconds(length + server.log_in);
        if case % 5 == 3 {
            server.log_in = (length / 3).min(40 * MS);
        }
        let record = server.benchmark(&load);
        let latency = &record.measured.latency_ms;
        assert!(
            (record.tps / expected - 1.0).abs() < 0.01,
            "case {case}: {} tps for {expected}",
            record.tps
        );
        assert_eq!(
            [latency.mean_ms(), latency.max_ms()],
            [length as f64 / 1e3; 2]
        );
        let whole_ms = record.measured.latency_with_connecting_ms.max_ms();
        let expected_ms =
            f64::from(load.connect_per_transaction) * (length + server.log_in) as f64 / 1e3;
        assert_eq!(whole_ms, expected_ms);
        assert_near(record.tps * record.elapsed_s, latency.count() as f64, 1e-9);
    }
}

#[test]
fn a_saturated_server_is_not_credited_with_more_than_it_can_do() {
    let mut random = Random::seeded(13);
    for case in 0..200 {
        let mut server = Server::taking(10 * MS);
        server.is_serial = true;
        let mut load = any_load(0.1, &mut random);
        load.duration_s = load.duration_s.map(|seconds| seconds + 3.0);
        let tps = server.benchmark(&load).tps;
        assert!((97.0..102.0).contains(&tps), "case {case}: {tps} tps");
    }
}

#[test]
fn a_long_tail_does_not_lower_tps() {
    let server = Server::answering(|query| {
        let is_slow = Random::seeded(query.number as u64).unit() < 0.02;
        Reply::After(if is_slow { 2000 } else { 10 } * MS)
    });
    let record = server.benchmark(&Load {
        warmup_s: 3.0,
        ..load(300, 5.0)
    });
    assert_near(record.tps, 300.0 / 0.0498, 0.07);
}

#[test]
fn clients_that_are_served_in_turn_do_not_add_up() {
    let mut server = Server::taking(10 * MS);
    server.pool = 8;
    let in_waves = Load {
        duration_s: None,
        transactions: Some(100),
        warmup_s: 0.001,
        ..load(24, 0.0)
    };
    assert_near(server.benchmark(&in_waves).tps, 800.0, 0.01);
}

#[test]
fn clients_that_wait_through_the_warm_up_take_nothing_from_the_others() {
    let mut server = Server::taking(10 * MS);
    server.pool = 4;
    for (warmup_s, ramp_s) in [(5.0, 0.0), (0.0, 2.0)] {
        let load = Load {
            warmup_s,
            ramp_s,
            ..load(12, 5.0)
        };
        assert_near(server.benchmark(&load).tps, 400.0, 0.02);
    }
}

#[test]
fn clients_that_end_one_by_one_are_not_credited_with_more_than_the_server_can_do() {
    let mut server = Server::taking(100 * MS);
    server.is_serial = true;
    for (each, ramp_s) in [
        (2, 3.0),
        (5, 3.0),
        (5, 0.5),
        (30, 3.0),
        (30, 1.0),
        (10, 2.0),
    ] {
        let load = Load {
            duration_s: None,
            transactions: Some(each),
            ramp_s,
            ..load(10, 0.0)
        };
        let tps = server.benchmark(&load).tps;
        assert!(
            (6.0..10.01).contains(&tps),
            "-t {each} --ramp {ramp_s}: {tps} tps"
        );
    }
}

#[test]
fn a_plain_run_keeps_the_formula_of_pgbench() {
    let server = Server::answering(|query| Reply::After([300, 700][query.connection] * MS));
    let record = server.benchmark(&load(2, 1.0));
    assert_eq!((record.elapsed_s, record.tps), (1.4, 6.0 / 1.4));
}

#[test]
fn a_warm_up_runs_first_and_is_counted_nowhere() {
    let server =
        Server::answering(|query| Reply::After(if query.number == 5 { 295 } else { 10 } * MS));
    let load = Load {
        warmup_s: 0.8,
        ..load(1, 1.0)
    };
    let results = server.results(&load.scenario(), &Caller::absent());
    let result = results.groups[0].as_ref().unwrap();
    let measured = &result.part.measured;
    assert_eq!(
        (result.warmup_transactions, measured.transactions.succeeded),
        (51, 101)
    );
    assert_eq!(
        (measured.latency_ms.max_ms(), result.part.tps),
        (10.0, 100.0)
    );
    assert_eq!(measured.series.intervals[0].transactions.succeeded, 101);
}

#[test]
fn a_stall_that_outlasts_the_warm_up_is_measured() {
    let mut server = Server::taking(10 * MS);
    server.frozen = 950 * MS..3 * SECOND;
    let record = server.benchmark(&Load {
        warmup_s: 1.0,
        ..load(4, 3.0)
    });
    assert_near(record.tps, 400.0 / 3.0, 0.02);
    assert!(record.measured.latency_ms.max_ms() > 2000.0);
}

#[test]
fn a_stall_in_a_ramp_lowers_tps() {
    let mut server = Server::taking(10 * MS);
    server.frozen = 600 * MS..2600 * MS;
    let record = server.benchmark(&Load {
        ramp_s: 3.5,
        ..load(4, 4.0)
    });
    assert_near(
        record.tps,
        record.measured.transactions.succeeded as f64 / 4.0,
        0.01,
    );
}

#[test]
fn a_ramp_starts_clients_one_by_one() {
    let server = Server::taking(MS);
    let ramp = Load {
        duration_s: None,
        transactions: Some(1),
        ramp_s: 1.2,
        jobs: 2,
        ..load(4, 0.0)
    };
    assert_eq!(server.benchmark(&ramp).measured.transactions.succeeded, 4);
    let starts = server.queries().into_iter().map(|query| query.at / MS);
    assert_eq!(starts.collect::<Vec<_>>(), [0, 300, 600, 900]);
}

#[test]
fn a_paused_session_goes_on_with_the_same_connections_and_no_delay() {
    for may_run_inline in [false, true] {
        let server = Server::taking(MS);
        let mut scenario = load(3, 0.02).scenario();
        scenario.may_run_inline = may_run_inline;
        let mut session = server.open(&scenario, &Caller::absent()).unwrap();
        for turn in 0..5 {
            let start = Some(LAUNCH + turn * SECOND);
            let results = session.run(&scenario.phases, start, true, |_| ControlFlow::Continue(()));
            let record = results.unwrap().groups.remove(0).unwrap().part;
            assert_eq!(
                (record.measured.transactions.succeeded, record.elapsed_s),
                (60, 0.02)
            );
            assert_eq!(server.queries()[60 * turn as usize].at, turn * SECOND);
        }
        assert_eq!(server.seen.lock().unwrap().connections, 3);
        assert!(session.close());
    }
}

#[test]
fn the_phase_after_a_storm_begins_when_the_storm_has_ended() {
    let storm = Some(StormOptions::of(Shape::Rate { from: 5.0, to: 5.0 }));
    let mut plan = Load {
        storm,
        ..load(1, 3.0)
    }
    .plan();
    plan.add_bystanders(BystanderOptions {
        clients: 1,
        scripts: None,
        rate: None,
        settle_s: 1.0,
    });
    let scenario = Scenario::of(&plan).unwrap();
    let mut agenda = Agenda {
        phases: &scenario.phases,
        launch: 0,
        spent: 0,
        stop: NEVER,
        ends: vec![NEVER; 2],
        epoch_shift: 0,
        keep_connections: false,
    };
    let groups: Vec<_> = scenario
        .groups
        .iter()
        .cloned()
        .map(std::sync::Arc::new)
        .collect();
    let orders = |agenda: &Agenda, group| agenda.orders(&groups).remove(group).unwrap();
    let visitors = orders(&agenda, 0).timeline;
    assert_eq!((visitors.launch, visitors.deadline), (1200 * MS, 4200 * MS));
    assert_eq!(orders(&agenda, 1).timeline.deadline, NEVER);

    agenda.ends[0] = 5 * SECOND;
    let bystanders = orders(&agenda, 1);
    let starts = [
        (0, false),
        (200 * MS, true),
        (1200 * MS, true),
        (5 * SECOND, true),
    ];
    assert_eq!(bystanders.phases, starts);
    assert_eq!(bystanders.timeline.deadline, 15 * SECOND);
    agenda.stop = 6 * SECOND;
    assert_eq!(orders(&agenda, 1).timeline.cutoff, 7 * SECOND);
}
