//! Signals, the saved state, and `--resume`.

use super::*;
use crate::support::{Server, Signal};

#[test]
fn a_signal_saves_and_reports_and_resuming_keeps_the_whole_rounds() {
    let db = Server::builder().start();
    let compare = || {
        compare_in(&db)
            .script(NAP)
            .words("--set t.nap=0.001 --set b:t.nap=0.2")
    };
    let running = compare().spawn();
    running.wait_for("run 3 of 8");
    running.signal(Signal::SIGTERM);
    let stopped = running.wait();
    stopped.exits(143).stdout_has("Unfinished").lacks("failed");
    let (before, state) = (saved(&stopped), stopped.file("study.json"));
    assert_eq!(
        (&before["outcome"], &before["verdict"]),
        (&"interrupted".into(), &"inconclusive".into())
    );

    let resume = |options, state: &str| {
        compare()
            .file("study.json", state)
            .arg("--resume")
            .words(options)
            .run()
    };
    for (options, part) in [
        ("-T 70ms", "options"),
        ("--set t.nap=0", "settings"),
        ("-S", "scripts"),
        ("--rounds 3", "rounds"),
    ] {
        let refused = resume(options, &state);
        refused
            .exits(128)
            .stderr_has(&format!("the plan has changed ({part})"));
        assert_eq!(refused.file("study.json"), state);
    }
    resume("", &state[..100])
        .exits(128)
        .stderr_has("cannot resume from \"study.json\"");

    let mut edited = before.clone();
    edited["cells"][0]["results"][0]["runs"][0]["elapsed_s"] = 9000.into();
    let forgetful = compare().file("study.json", edited.to_string()).run();
    forgetful
        .exits(128)
        .stderr_has("holds an unfinished study with 2.5 h of runs");
    assert_eq!(forgetful.file("study.json"), edited.to_string());
    edited["provenance"]["rbench_version"] = "0.0.1".into();
    resume("", &edited.to_string())
        .exits(128)
        .stderr_has("rbench 0.0.1 began it");

    let finished = resume("", &state);
    let after = saved(finished.exits(1));
    assert_eq!(run_counts(&after), [[4, 4]]);
    for target in 0..2 {
        let [before, after] = [&before, &after].map(|study| &study["cells"][0]["results"][target]);
        assert_eq!(before["runs"][0], after["runs"][0]);
        let succeeded = list(&after["runs"])
            .iter()
            .map(|run| run["succeeded"].as_u64().unwrap());
        assert_eq!(after["latency_ms"]["count"], succeeded.sum::<u64>());
    }

    let extended = resume("--rounds 5", &finished.file("study.json"));
    extended.exits(1).stderr_has("2 runs to go");
    assert_eq!(saved(&extended)["design"]["extensions"], 1);
}

#[test]
fn without_json_even_a_killed_study_resumes_and_then_leaves_no_file() {
    let db = Server::builder().start();
    let sweep = || {
        rbench()
            .words("sweep -T 200ms --warmup 0")
            .on(&db)
            .script("SELECT pg_sleep(0.01);")
    };
    sweep()
        .arg("--resume")
        .run()
        .exits(1)
        .stderr_has("cannot resume");
    let running = sweep().spawn();
    running.wait_for("run 2 of 3");
    running.signal(Signal::SIGKILL);
    let (name, state) = running.wait().files("rbench-").remove(0);

    let out = sweep().file(&name, state).arg("--resume").run();
    out.succeeds()
        .stdout_has("Measured 1 of 1")
        .lacks("3 runs to go");
    assert_eq!(out.files("rbench-"), []);
}

#[test]
fn resuming_tries_a_failed_cell_again() {
    let db = Server::builder().start();
    let sweep = || {
        let sweep = quick("sweep")
            .on(&db)
            .words("--rounds 1 --vary workload=a.sql,b.sql");
        sweep
            .file("a.sql", "SELECT 1;")
            .file("b.sql", "SELECT FROM late;")
    };
    let first = sweep().run();
    let before = saved(first.exits(2));
    db.query("CREATE TABLE late ()");
    let second = sweep()
        .file("study.json", first.file("study.json"))
        .arg("--resume")
        .run();
    let after = saved(second.succeeds());
    assert_eq!(run_counts(&after), [[1], [1]]);
    assert_eq!(before["cells"][0], after["cells"][0]);
}

#[test]
fn a_study_that_a_failure_cut_short_can_be_resumed() {
    let db = Server::builder().start();
    let command = || {
        let sweep = rbench().words("sweep -T 60ms --warmup 0 --rounds 40 -n");
        sweep.on(&db).script("SELECT FROM present;")
    };
    db.query("CREATE TABLE present ()");
    let running = command().spawn();
    running.wait_for("run 1 of 40");
    db.query("DROP TABLE present");
    let out = running.wait();
    out.exits(2)
        .stderr_has("--resume")
        .stdout_has("was to run 40");

    let [(name, state)] = &out.files("rbench-")[..] else {
        panic!("{out}")
    };
    db.query("CREATE TABLE present ()");
    let resumed = command().file(name, state).arg("--resume").spawn();
    resumed.wait_for("run 1 of");
    resumed.signal(Signal::SIGINT);
    resumed.wait().exits(130);
}
