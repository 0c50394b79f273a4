//! The public API, as another program would use it.

use std::time::Duration;

use rbench::{Cancellation, Plan, Protocol, Script};

use crate::support::{Database, Target, check_schema, free_port, program, wait_until};

fn plan(text: &str) -> Plan {
    Plan::new(Script::parse("test", text).unwrap())
}

#[test]
fn a_plan_runs_and_its_report_has_the_figures() {
    let db = Database::with_tables();
    db.query("CREATE TABLE seen (client int, tag text, r int)");
    let script =
        "\\set r random(1, 1000)\n\\sleep 2 ms\nINSERT INTO seen VALUES (:client_id, :tag, :r);";
    let plan = plan(script)
        .define("tag", "it's")
        .protocol(Protocol::Prepared);
    let plan = plan.script(Script::builtin("select-only").unwrap(), 0);
    let plan = plan.clients(3).jobs(2).transactions(4).seed(7);
    let report = plan.run(&db.conninfo()).unwrap();

    assert!(report.is_complete());
    assert_eq!(
        (report.succeeded(), report.failed(), report.messages()),
        (12, 0, "")
    );
    assert!((report.tps() * report.elapsed().as_secs_f64() - 12.0).abs() < 1e-3);
    let longest = report.latency_percentile(100.0).unwrap();
    assert!((Duration::from_millis(2)..=longest).contains(&report.mean_latency().unwrap()));
    assert_eq!(report.latency_percentile(101.0), None);
    assert!(
        report
            .to_string()
            .contains("query mode: prepared\nnumber of clients: 3\n")
    );
    check_schema(
        &serde_json::from_str(&report.to_json()).unwrap(),
        "result.schema.json",
    );

    plan.run(&db.conninfo()).unwrap();
    let unrepeated =
        "SELECT client, r FROM seen WHERE tag = 'it''s' GROUP BY 1, 2 HAVING count(*) % 2 = 1";
    assert_eq!(
        (
            db.count("SELECT count(*) FROM seen"),
            db.query(unrepeated).as_str()
        ),
        (24, "")
    );
}

#[test]
fn a_timed_plan_keeps_its_rate() {
    let db = Database::empty();
    let timed = plan("SELECT 1;")
        .duration(Duration::from_millis(300))
        .rate(100.0)
        .seed(1);
    let report = timed
        .warmup(Duration::from_millis(50))
        .run(&db.conninfo())
        .unwrap();
    assert!((1..70).contains(&report.succeeded()), "{report}");
}

#[test]
fn what_cannot_run_is_an_error() {
    let nowhere = format!("host=127.0.0.1 port={} password=hunter2", free_port());
    let valid = || plan("SELECT 1;");
    for (plan, message) in [
        (valid(), "could not create connection for setup"),
        (valid().clients(0), "the number of clients must be above 0"),
        (valid().jobs(0), "the number of jobs"),
        (valid().rate(f64::NAN), "the rate"),
        (valid().duration(Duration::MAX), "the duration"),
        (valid().define("a b", 1), "invalid variable name"),
    ] {
        let error = plan.run(&nowhere).unwrap_err().to_string();
        assert!(
            error.contains(message) && !error.contains("hunter2"),
            "{error}"
        );
    }
    assert!(Script::builtin("select").is_err());
}

/// Runs itself again in a process of its own, whose stderr and signal handlers can be looked at.
#[test]
fn an_aborted_run_tells_its_caller_and_leaves_the_process_alone() {
    const DATABASE: &str = "RBENCH_TEST_DATABASE";
    let Ok(database) = std::env::var(DATABASE) else {
        let (db, thread) = (Database::empty(), std::thread::current());
        let child = program(std::env::current_exe().unwrap()).env(DATABASE, db.conninfo());
        let output = child.args(["--exact", thread.name().unwrap()]).run();
        assert_eq!(
            output
                .succeeds()
                .stdout_has("1 passed")
                .lacks("division")
                .stderr,
            ""
        );
        return;
    };
    let report = plan("SELECT 1 / 0;").run(&database).unwrap();
    assert!(!report.is_complete());
    assert!(report.messages().contains("division by zero"));
    assert!(report.warnings().any(|(code, _)| code == "clients-lost"));
    assert_eq!(report.mean_latency(), None);
    for signal in [libc::SIGINT, libc::SIGTERM] {
        // SAFETY: ignoring a signal runs no code of ours.
        let previous = unsafe { libc::signal(signal, libc::SIG_IGN) };
        assert!([libc::SIG_DFL, libc::SIG_IGN].contains(&previous));
    }
}

#[test]
fn another_thread_can_cancel_a_run() {
    let (db, cancellation) = (Database::empty(), Cancellation::default());
    let sleeping = "SELECT count(*) FROM pg_stat_activity \
        WHERE datname = current_database() AND wait_event = 'PgSleep'";
    let plan = plan("SELECT pg_sleep(600);").cancelled_by(&cancellation);
    let conninfo = db.conninfo();
    let report = std::thread::scope(|scope| {
        let running = scope.spawn(|| plan.run(&conninfo));
        wait_until("the client sleeps", || db.count(sleeping) == 1);
        cancellation.cancel();
        running.join().unwrap().unwrap()
    });
    assert!(!report.is_complete());
    wait_until("the statement is cancelled", || db.count(sleeping) == 0);
    assert!(plan.run(&conninfo).is_err());
}

#[test]
fn a_plan_runs_inside_an_async_runtime() {
    let db = Database::empty();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    let report = runtime.block_on(async { plan("SELECT 1;").run(&db.conninfo()) });
    assert_eq!(report.unwrap().succeeded(), 10);
}
