//! Results of earlier releases.

use serde_json::Value;

use crate::support::{FIXTURES, assert_kept, rbench};

fn path(kind: &str) -> String {
    format!("{FIXTURES}/{kind}-v1.json")
}

fn saved(kind: &str) -> Value {
    serde_json::from_slice(&std::fs::read(path(kind)).unwrap()).unwrap()
}

#[test]
fn results_of_format_1_open_whole() {
    for (kind, phrase) in [
        ("run", "wait events"),
        ("connect", "actually processed: 5/5"),
        ("storm", "too_many_connections"),
        ("limit", "steps of the search"),
        ("shard0", "actually processed: 20/20"),
        ("merged", "shards merged: 2 of 2"),
    ] {
        let report = rbench().arg("report").arg(path(kind));
        let out = report.words("--json=again.json --html=page.html").run();
        out.succeeds().stdout_has(phrase);
        assert_kept(&saved(kind), &out.result("again.json"), kind);
        assert!(out.file("page.html").contains("<svg"), "{kind}");
    }
}

#[test]
fn shards_of_format_1_merge_as_they_did() {
    let merge = rbench().words("merge --json=-");
    let out = merge.args(["shard0", "shard1"].map(path)).run();
    assert_kept(&saved("merged"), &out.succeeds().result("-"), "merged");
}

#[test]
fn a_study_is_found_in_a_log_and_is_not_taken_for_a_shard() {
    let log = format!("run 1 of 8\n{}\ndone\n", saved("compare"));
    let run = |words| rbench().file("log", &log).words(words).run();
    run("report log").succeeds().stdout_has("Verdict: slower");
    run("merge log").exits(1).stderr_has("which has no shards");
}

#[test]
fn a_report_never_replaces_its_source_or_another_report() {
    for (words, cause) in [
        ("report r.json --html=./r.json", "both read and written"),
        (
            "merge r.json --partial --json=r.json",
            "both read and written",
        ),
        ("report r.json --json=out --html=out", "the same file"),
    ] {
        let shard = saved("shard0").to_string();
        let out = rbench().file("r.json", &shard).words(words).run();
        assert_eq!(out.exits(1).stderr_has(cause).file("r.json"), shard);
    }
}
