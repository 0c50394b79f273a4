//! The forms of a study's result.

use super::*;
use crate::support::{Database, Server};

const PASSWORD: &str = "hunter2";

#[test]
fn every_format_keeps_names_as_text_and_passwords_out_and_report_repeats_it() {
    let db = Server::builder()
        .hba("host all all 127.0.0.1/32 md5")
        .start();
    db.query(&format!("ALTER ROLE postgres PASSWORD '{PASSWORD}'"));
    let uri = |port| format!("postgres://postgres:{PASSWORD}@127.0.0.1:{port}/postgres");
    let out = quick("sweep")
        .arg(format!(
            "--server=@SUM(A1),\"x\"={} password={PASSWORD}",
            db.tcp().conninfo()
        ))
        .args(["--server", &format!("<script>|*b*={}", uri(db.port()))])
        .args(["--server", &format!("lost={}_not", uri(db.port()))])
        .script("SELECT '</td>';")
        .words(format!(
            "--set lost:app.password={PASSWORD} -D secret={PASSWORD}"
        ))
        .words("-c 1,2 -r -C --rounds 2 --format markdown --csv out.csv --html out.html")
        .run();
    out.exits(2)
        .lacks(PASSWORD)
        .stdout_has(r"| \<script\>\|\*b\* ")
        .stdout_has("(connecting)");
    for (name, contents) in out.files("") {
        assert!(!contents.contains(PASSWORD), "{name}");
    }
    assert!(!out.file("out.html").contains("<script>|"));

    let (study, csv) = (saved(&out), out.file("out.csv"));
    let rows = csv::Reader::from_reader(csv.as_bytes()).into_deserialize();
    let rows: Vec<std::collections::HashMap<String, String>> = rows.map(Result::unwrap).collect();
    assert_eq!(rows.len(), 6);
    assert_eq!(
        (&*rows[3]["clients"], &*rows[3]["target"]),
        ("2", "'@SUM(A1),\"x\"")
    );
    let change = comparison(&study)["difference_percent"]["value"]
        .as_f64()
        .unwrap();
    assert_eq!(rows[1]["difference_percent"], format!("{change:.3}"));
    assert!(rows[2]["error"].contains("does not exist") && rows[2]["tps"].is_empty());

    let report = |options| {
        rbench()
            .file("s", out.file("study.json"))
            .words("report s")
            .words(options)
            .run()
    };
    assert_eq!(report("--format markdown").succeeds().stdout, out.stdout);
    assert_eq!(report("--csv -").succeeds().stdout, csv);
    assert_eq!(report("--json -").succeeds().stdout, out.file("study.json"));
    assert_eq!(report("--html -").succeeds().stdout, out.file("out.html"));
    report("")
        .succeeds()
        .stdout_has("<script>|*b*")
        .lacks("\x1b");
    report("--threshold tps>1")
        .exits(1)
        .stderr_has("for a single run");
    let coloured = rbench()
        .file("s", out.file("study.json"))
        .words("report s")
        .on_terminal()
        .run();
    coloured.stdout_has("\x1b[1;31mfailed");

    let mut damaged = study;
    damaged["cells"][0]["results"].as_array_mut().unwrap().pop();
    let refused = rbench()
        .file("s", damaged.to_string())
        .words("report s")
        .run();
    refused
        .exits(1)
        .stderr_has("its cells do not match its targets");
}

#[test]
fn a_connection_string_without_a_name_is_refused_and_not_shown() {
    for conninfo in [
        "password=hunter2 host=nowhere",
        "postgres://u:hunter2@nowhere/db",
        "postgres://u:hunter2@nowhere/db?sslmode=require",
    ] {
        let out = rbench().args(["compare", "--server", conninfo]).run();
        out.exits(128)
            .stderr_has("a target has no name")
            .lacks(PASSWORD);
    }
}

#[test]
fn text_page_and_json_say_what_was_run() {
    let db = Server::builder().start();
    let out = compare_in(&db)
        .file("mine.sql", "SELECT 'a script of mine';")
        .words("-f mine.sql@3 -C -M prepared -D size=7 --rounds 2 --html page.html")
        .words("--set work_mem=9MB --set b:t.own=1")
        .run();
    let page = out.file("page.html");
    let options = ["protocol=prepared", "connect_per_transaction=on", "size=7"];
    for fact in ["mine.sql@3", "work_mem=9MB"].into_iter().chain(options) {
        out.stdout_has(fact);
        assert!(page.contains(fact), "{fact}");
    }
    assert!(page.contains("a script of mine"));
    let study = saved(&out);
    let options = &study["cells"][0]["options"];
    assert_eq!(options["protocol"], "prepared");
    assert_eq!(options["connect_per_transaction"], true);
    assert_eq!(
        study["design"]["settings"],
        serde_json::json!({"work_mem": "9MB"})
    );
    assert_eq!(study["scripts"][0]["text"], "SELECT 'a script of mine';");
}

#[test]
fn a_percentile_has_one_number_in_the_text_and_the_csv() {
    let db = Server::builder().start();
    // Each round is much slower than the one before, so the pooled p90 is far from the typical one.
    db.query("CREATE TABLE nap AS SELECT 0.001::float8 AS seconds");
    let out = quick("sweep")
        .on(&db)
        .script("SELECT pg_sleep(seconds) FROM nap;")
        .file("longer.sql", "UPDATE nap SET seconds = 4 * seconds")
        .words("--metric p90 --rounds 3 --reset longer.sql --csv out.csv")
        .run();
    let csv = out.succeeds().file("out.csv");
    let mut rows = csv::Reader::from_reader(csv.as_bytes()).into_deserialize();
    let row: std::collections::HashMap<String, String> = rows.next().unwrap().unwrap();
    let mut table = out
        .stdout
        .lines()
        .skip_while(|line| !line.starts_with("clients"));
    // So short a run has no figure for CPU if one of the server's processes ends during it.
    let (_, rest) =
        (table.next().unwrap().split_once(" p90 ms  typical p90 ms")).expect(&out.stdout);
    assert!(["", "  CPU us"].contains(&rest), "{out}");
    let shown = table.next().unwrap().split_whitespace().rev();
    let shown = shown.skip(usize::from(!rest.is_empty()));
    for (shown, column) in shown.zip(["metric_value", "latency_p90_ms"]) {
        let [shown, exact] = [shown, &row[column]].map(|text| text.parse::<f64>().unwrap());
        assert!(
            (shown / exact - 1.0).abs() < 0.006,
            "{column} is {exact}: {out}"
        );
    }
}

#[test]
fn a_terminal_shows_that_a_long_round_goes_on() {
    let db = Database::empty();
    for slicing in ["off", "100ms"] {
        let running = (compare_in(&db).script("SELECT pg_sleep(0.01);"))
            .words(format!("-n -T 60 --rounds 2 --slice {slicing}"))
            .on_terminal()
            .spawn();
        running.wait_for(" s, about 4 min left");
    }
}

#[test]
fn runs_in_slices_share_their_time_in_the_estimate() {
    let db = Database::empty();
    let running = (compare_in(&db).script("SELECT pg_sleep(0.01);"))
        .words("-n -T 1 --rounds 300 --slice 100ms")
        .spawn();
    running.wait_for("run 3 of 600");
    let printed = running.printed();
    let left = |run: &str| printed.split(run).nth(1)?.split_once(" min left");
    let [first, second] = ["run 1 of 600, ", "run 2 of 600, "]
        .map(|run| left(run).expect(&printed).0.parse::<f64>().unwrap());
    assert!(first >= 10.0 && first < 1.5 * second, "{printed}");
}

#[test]
fn slow_fixed_work_gets_no_estimate_and_its_status_line_shows_its_age() {
    let db = Database::empty();
    let running = (rbench().arg("compare").script("SELECT pg_sleep(60);"))
        .args([server("a", &db), server("b", &db)])
        .words("-n -t 1 --budget 5s")
        .on_terminal()
        .spawn();
    running.wait_for("2 rounds, and more while a budget of 5 s lasts");
    running.wait_for("transaction 1 of 1 [+");
}
