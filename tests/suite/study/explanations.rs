//! The plans behind a change, gains, and the hints that are left out.

use serde_json::json;

use super::*;
use crate::support::{Database, Installation, PgBouncer, PoolMode, Server, Version, number_at};

const TABLES: &str = "CREATE TABLE t AS SELECT n AS id, n AS a FROM generate_series(1, 3000) n;
    CREATE INDEX by_a ON t (a); ANALYZE t;";
/// Makes a statement slower by a planted time, whatever its plan is.
const SLEEP: &str = "(SELECT pg_sleep(current_setting('t.nap')::float8))::text";
const SLOWER_ON_B: &str = "-n --no-observe --slice=off --set t.nap=0 --set b:t.nap=0.1";

/// The words of the report, however its lines were wrapped.
fn words(out: &Output) -> String {
    out.stdout.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn says(out: &Output, phrase: &str) {
    assert!(words(out).contains(phrase), "{phrase}: {out}");
}

fn changed(study: &Value) -> Vec<&Value> {
    let plans = list(&comparison(study)["plans"]).iter();
    plans.map(|plan| &plan["plan_changed"]).collect()
}

fn operations(study: &Value, target: usize) -> Vec<&str> {
    let nodes = list(&study["cells"][0]["results"][target]["plans"][0]["nodes"]).iter();
    nodes.map(|it| it["operation"].as_str().unwrap()).collect()
}

#[test]
fn a_changed_join_comes_first_and_no_catalog_is_blamed() {
    // Other tests' sessions would count in the catalogs that all databases of a server share.
    let db = Server::builder().start();
    db.query(TABLES);
    let out = compare_in(&db)
        .script(format!(
            "SELECT count(*), {SLEEP} FROM t x JOIN t y USING (id);"
        ))
        .words("-n --slice=off --set t.nap=0 --set b:t.nap=0.1 --set b:enable_hashjoin=off")
        .run();
    let study = saved(out.exits(1).lacks("pg_catalog."));
    says(&out, "b is slower: plan changed for \"SELECT count(*)");
    says(
        &out,
        "Hash Join and Hash -> Merge Join and Sort (under EXPLAIN: planning",
    );
    out.stdout_has("-   Hash Join\n")
        .stdout_has("+   Merge Join\n");
    assert_eq!(changed(&study), [true]);
    let time = |key| number_at(&study, &format!("cells.0.results.1.plans.0.{key}"));
    assert!(time("execution_ms") >= 100.0 && time("planning_ms") > 0.0);
}

#[test]
fn a_gain_is_explained_and_only_an_index_with_another_definition_differs() {
    let [a, b] = [(); 2].map(|()| Database::empty());
    a.query(TABLES);
    b.query(&format!(
        "{TABLES} ALTER INDEX by_a RENAME TO renamed; CREATE UNIQUE INDEX extra ON t (id)"
    ));
    let out = quick("compare")
        .args([server("a", &a), server("b", &b)])
        .script(format!(
            "\\set a random(1, 3000)\nSELECT 1;\nSELECT {SLEEP} FROM t WHERE a = :a AND 'hunter2' <> :'word';"
        ))
        .words("-n --no-observe --slice=off --set t.nap=0.1 --set b:t.nap=0 -D word=x")
        .run();
    let study = saved(out.succeeds());
    says(&out, "b is faster: same plan for \"SELECT (SELECT pg_sleep");
    says(&out, "takes less time");
    assert_eq!(changed(&study), [false]);
    assert!(number_at(comparison(&study), "shrunk.times.1.added_ms") < -50.0);
    let nodes = &study["cells"][0]["results"][1]["plans"][0]["nodes"];
    assert!(!nodes.to_string().contains("hunter2"), "{nodes}");
    assert_eq!(difference(&study, "t index (a)"), None);
    assert_eq!(
        difference(&study, "t index unique (id)"),
        Some(&json!([null, "extra"]))
    );
}

#[test]
fn plans_follow_the_session_and_leave_a_running_server_and_its_pooler_as_they_were() {
    let db = Database::empty();
    db.query(&format!("{TABLES} CREATE TABLE log (id serial, n int)"));
    let Some(pooler) = PgBouncer::start(&db, PoolMode::Session) else {
        return;
    };
    let script = format!(
        "\\setup
        CREATE TEMP TABLE mine AS SELECT id FROM t;
        CREATE INDEX ON mine (id);
        ANALYZE mine;
        \\endsetup
        BEGIN;
        SET LOCAL enable_indexscan = off;
        UPDATE t SET id = id WHERE a = 7 RETURNING id \\gset
        INSERT INTO log (n) SELECT length({SLEEP}) FROM mine WHERE id = :id;
        COMMIT;
        SELECT 1 \\; SELECT {SLEEP} FROM mine WHERE id = :id;
        INSERT INTO log (n) VALUES (1) RETURNING id AS made \\gset
        SELECT {SLEEP} FROM t WHERE a = :made * 0 + 1;"
    );
    let out = quick("compare")
        .args([server("a", &pooler), server("b", &db)])
        .script(script.replace(
            "current_setting('t.nap')",
            "coalesce(current_setting('t.nap', true), '0')",
        ))
        .words("-n --no-observe --slice=off --set b:t.nap=0.1")
        .run();
    let study = saved(out.exits(1));
    let results = list(&study["cells"][0]["results"]);
    let plans = list(&results[1]["plans"]);
    let has = |plan: usize, text: &str| plans[plan]["nodes"].to_string().contains(text);
    assert!(
        has(0, "Insert") && has(0, "Bitmap Heap Scan"),
        "{out}{plans:?}"
    );
    assert!(plans[0]["execution_ms"].is_null() && plans[0]["planning_ms"].is_number());
    assert!(has(1, "Index Only Scan"), "{plans:?}");
    says(&out, "has no plan from a, because its values come from");
    let count = |wanted: Value| changed(&study).iter().filter(|it| ***it == wanted).count();
    assert_eq!([count(json!(false)), count(Value::Null)], [2, 1]);
    // No value of the sequence was drawn and then rolled back.
    let gaps = "SELECT (SELECT last_value FROM log_id_seq) - count(*) FROM log";
    assert_eq!(db.query(gaps).trim(), "0");
}

#[test]
fn a_prepared_statement_in_a_pipeline_has_its_generic_plan() {
    let db = Database::empty();
    db.query("CREATE TABLE t AS SELECT n AS a FROM generate_series(1, 3000) n; CREATE INDEX ON t (a); ANALYZE t");
    let out = compare_in(&db)
        .script(format!(
            "\\set low 0\n\\startpipeline\nSELECT sum(a), {SLEEP} FROM t WHERE a > :low AND a < :low + 9999;\n\\endpipeline"
        ))
        .words(SLOWER_ON_B)
        .words("-M prepared --set a:plan_cache_mode=force_custom_plan")
        .run();
    let study = saved(out.exits(1));
    assert!(operations(&study, 0).contains(&"Seq Scan"), "{out}");
    assert!(!operations(&study, 1).contains(&"Seq Scan"), "{out}");
    assert_eq!(changed(&study), [true]);
}

#[test]
fn two_releases_spell_one_plan_alike_and_a_restored_build_executes_a_write() {
    let Some(old) = Installation::of(Version::Pg95) else {
        return;
    };
    let build = |name, it: &Installation| format!("--build={name}={}", it.quick_bindir().display());
    let out = quick("compare")
        .args([build("a", old), build("b", Installation::any())])
        .file("setup.sql", TABLES)
        .script(format!(
            "UPDATE t SET id = length({SLEEP}) + (SELECT max(a) FROM t) + (SELECT count(*) FROM t) WHERE a = 7;"
        ))
        .as_ordinary_user()
        .words(SLOWER_ON_B)
        .words("--setup setup.sql --set fsync=off --set enable_bitmapscan=off --set enable_indexonlyscan=off --rounds 3 --tolerance 0")
        .run();
    let study = saved(out.exits(1));
    assert_eq!(operations(&study, 0), operations(&study, 1));
    says(&out, "b is slower: same plan for \"UPDATE t");
    assert!(number_at(&study, "cells.0.results.1.plans.0.execution_ms") >= 100.0);
}

#[test]
fn a_small_pool_is_blamed_and_not_the_server() {
    let db = Server::builder().start();
    db.query(TABLES);
    let Some(pooler) =
        PgBouncer::start_with(&db, PoolMode::Transaction, "default_pool_size = 2", "")
    else {
        return;
    };
    let out = quick("compare")
        .args([server("direct", &db), server("pooled", &pooler)])
        .script("SELECT pg_sleep(0.02) FROM t WHERE a = 1;")
        .words("-n -c 8 -T 800ms --rounds 3 --tolerance 0 --slice=off")
        .run();
    let study = saved(out.exits(1));
    says(&out, "in the pooler or its queue");
    assert!(!words(&out).contains("reads more data from"), "{out}");
    assert_eq!(comparison(&study)["grown_waits"][0]["event"], "Pooler");
}

#[test]
fn the_observer_adds_few_catalog_scans_to_what_it_counts() {
    let db = crate::support::Database::empty();
    // The server counts a session's scans up to a second late.
    let out = (rbench().on(&db).script("SELECT pg_sleep(0.1);"))
        .words("-n -T 2 --observe --json r.json")
        .run();
    let tables = &out.succeeds().result("r.json")["observation"]["tables"];
    assert!(tables.is_object(), "{out}");
    let scans = tables["pg_catalog.pg_index"]["seq_scans"].as_f64();
    assert!(scans.unwrap_or(0.0) < 20.0, "{tables}");
}
