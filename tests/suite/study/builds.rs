//! Servers that a study makes for itself.

use super::*;
use crate::support::{Installation, Version};

pub fn build(name: &str, installation: &Installation) -> String {
    format!("--build={name}={}", installation.quick_bindir().display())
}

#[test]
fn a_build_loads_each_kind_of_tables_once() {
    let script = "SELECT 1 / (current_setting('fsync') = 'off')::int, 1 / (current_setting('work_mem') <> '4MB')::int, \
        1 / (current_setting('max_prepared_transactions') <> '0')::int;";
    let sweep = quick("sweep")
        .arg(build("pg", Installation::any()))
        .script(script);
    let temporary = sweep.dir().join("tmp");
    std::fs::create_dir(&temporary).unwrap();
    let out = sweep
        .env("TMPDIR", &temporary)
        .as_ordinary_user()
        .words("--rounds 2 -I dt --set fsync=off --vary max_prepared_transactions=1,2")
        .words("--vary work_mem=1MB,2MB --vary tables=logged,unlogged")
        .run();
    assert_eq!(run_counts(&saved(out.succeeds())), [[2]; 8]);
    let times = |words| out.stderr.matches(words).count();
    assert_eq!([times(": starting"), times(": loading")], [2, 2]);
    assert_eq!(std::fs::read_dir(temporary).unwrap().count(), 0);
}

#[test]
fn a_build_that_crashes_in_one_cell_is_replaced_for_the_next() {
    let crash = "COPY (SELECT 1) TO PROGRAM 'kill -KILL $PPID';";
    let temporary = crate::support::scratch_dir();
    let out = quick("sweep")
        .env("TMPDIR", temporary.path())
        .arg(build("pg", Installation::any()))
        .file("crash.sql", crash)
        .words("--rounds 2 --unlogged-tables --set fsync=off --vary workload=crash.sql,select-only")
        .run();
    let study = saved(out.exits(2));
    assert_eq!(run_counts(&study), [[0], [2]]);
    let error = study["cells"][0]["results"][0]["error"].as_str().unwrap();
    assert!(error.contains("was terminated by signal 9"), "{error}");
    assert_eq!(
        study["cells"][1]["results"][0]["warnings"],
        serde_json::json!([])
    );
}

#[test]
fn a_candidate_that_will_not_start_exits_with_125() {
    let Some(old) = Installation::of(Version::Pg95) else {
        return;
    };
    let db = crate::support::Server::builder().start();
    let out = quick("compare")
        .args([server("a", &db), build("b", old)])
        .script("SELECT 1;")
        .words("--set b:wal_level=replica")
        .run();
    out.exits(125)
        .stdout_has("Target b failed: could not start")
        .stderr_has("wal_level");
}

#[test]
fn a_wait_that_an_old_baseline_cannot_show_is_not_called_cpu() {
    let Some(old) = Installation::of(Version::Pg95) else {
        return;
    };
    let db = crate::support::Server::builder().start();
    let out = quick("compare")
        .args([build("a", old), server("b", &db)])
        .script(NAP)
        .words("-I dt -T 300ms --set a:fsync=off --set t.nap=0.01 --set b:t.nap=0.2")
        .run();
    let words: Vec<&str> = out.exits(1).stdout.split_whitespace().collect();
    let cause = "longer in running, or waits that the older server does not show";
    assert!(words.join(" ").contains(cause), "{out}");
}

#[test]
fn a_study_is_not_resumed_with_its_data_in_another_place() {
    let sweep = || {
        quick("sweep")
            .arg(build("pg", Installation::any()))
            .script("SELECT 1;")
            .words("--rounds 1 -I dt --set fsync=off")
    };
    let first = sweep().run().file("study.json");
    let resumed = sweep().file("study.json", first);
    let out = resumed.words("--resume --data-dir .").run();
    out.exits(1).stderr_has("has changed (targets)");
}
