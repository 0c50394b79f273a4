//! `compare --replay`: its speed beside pgreplay, which takes pgbench's column, and its false alarms.

use std::path::Path;
use std::time::Duration;

use super::{Case, slow_case};
use crate::comparison::compare_builds;
use crate::harness::{Bench, tested};
use crate::series::{Series, Slot};
use crate::shop_log::{PREFIX, SCHEMA, write_log};
use crate::support::{Cmd, Installation, Server, Target, find_program, number_at, program};
use crate::table::{Row, Unit};

pub const CASES: &[Case] = &[
    slow_case(
        "replay",
        "replay of 3 MB and 30 MB logs, beside pgreplay",
        speed,
    ),
    slow_case(
        "proof",
        "import --setup of the same logs, beside pgreplay",
        proof,
    ),
    slow_case("replay-equal", "replay: equal builds name no query", equal),
];

const SIZES: [u64; 2] = [3_000_000, 30_000_000];
/// Two targets play a rehearsal and two rounds.
const PASSES: f64 = 6.0;
const TIME_LIMIT: Duration = Duration::from_secs(1200);

fn equal_builds() -> Cmd {
    compare_builds([Installation::any().bindir(); 2])
}

fn replay(log: &Path) -> Cmd {
    (equal_builds().file("schema.sql", SCHEMA))
        .args([
            "--setup",
            "schema.sql",
            "--log-line-prefix",
            PREFIX,
            "--replay",
        ])
        .arg(log)
}

/// The statements, the seconds, and rbench's own peak memory in bytes.
fn ours(log: &Path) -> [f64; 3] {
    let command = replay(log).words("--rounds 2 --set fsync=off --json study.json");
    let (mut running, mut peak_kb) = (
        command.program_at(tested()).time_limit(TIME_LIMIT).spawn(),
        0,
    );
    // What the system reports of a process that has ended takes in its children, the servers.
    while !running.has_ended() {
        peak_kb = running.memory_kb("VmHWM").unwrap_or(peak_kb);
        std::thread::sleep(Duration::from_millis(20));
    }
    let output = running.wait();
    let study = serde_json::from_str(&output.file("study.json")).unwrap();
    assert_eq!(number_at(&study, "replay.fidelity.failed"), 0.0, "{output}");
    [
        number_at(&study, "replay.statements"),
        output.elapsed.as_secs_f64(),
        1e3 * peak_kb as f64,
    ]
}

/// The seconds, and its peak memory in bytes.
fn theirs(log: &Path) -> [f64; 2] {
    let server = Server::builder().set("fsync", "off").start();
    server.query("CREATE ROLE web LOGIN SUPERUSER");
    server.query("CREATE DATABASE shop");
    let mut shop = server.endpoint();
    shop.database = "shop".into();
    shop.query(SCHEMA);
    let output = program(find_program("pgreplay").expect("this case needs pgreplay"))
        .words(format!("-j -s 1000000 -p {} -h", server.port()))
        .args([server.socket_dir(), log])
        .time_limit(TIME_LIMIT)
        .run();
    assert_ne!(shop.query("SELECT count(*) FROM orders"), "0", "{output}");
    [
        output.elapsed.as_secs_f64(),
        1e3 * output.peak_rss_kb as f64,
    ]
}

fn speed(_: &Bench) -> Vec<Row> {
    let directory = tempfile::tempdir_in("/var/tmp").unwrap();
    let log = directory.path().join("log");
    let [small, large] = SIZES.map(|size| {
        write_log(&log, "stderr", size);
        (theirs(&log), ours(&log))
    });
    // The difference between the two sizes leaves out loading and starting.
    let statements = large.1[0] - small.1[0];
    let each_s =
        [large.0[0] - small.0[0], (large.1[1] - small.1[1]) / PASSES].map(|it| it / statements);
    let name = |what: &str| format!("Replay, {what}; pgreplay for pgbench");
    let memory = |(theirs, ours): ([f64; 2], [f64; 3])| {
        let what = format!("peak memory for {} statements", ours[0]);
        Row::new(name(&what), Unit::Bytes, [theirs[1], ours[2]])
    };
    vec![
        Row::new(
            name("wall time per statement and server"),
            Unit::Seconds,
            each_s,
        )
        .advantage(None),
        memory(small),
        memory(large).target("under twice that of a tenth", large.1[2] < 2.0 * small.1[2]),
    ]
}

/// The import replays the log twice, and its scripts then run five times the log's volume.
fn proof(_: &Bench) -> Vec<Row> {
    let directory = tempfile::tempdir_in("/var/tmp").unwrap();
    let log = directory.path().join("log");
    let row = |size: u64| {
        write_log(&log, "stderr", size);
        let output = (program(tested()).file("schema.sql", SCHEMA))
            .words("import --output out --setup schema.sql --log-line-prefix")
            .arg(PREFIX)
            .arg(&log)
            .arg(format!(
                "--temp-server={}",
                Installation::any().bindir().display()
            ))
            .time_limit(TIME_LIMIT)
            .run();
        output.succeeds().stderr_has("proving");
        let megabytes = size / 1_000_000;
        let name =
            format!("Import of {megabytes} MB with its proof; one pass of pgreplay for pgbench");
        let seconds = [theirs(&log)[0], output.elapsed.as_secs_f64()];
        Row::new(name, Unit::Seconds, seconds).advantage(None)
    };
    SIZES.map(row).into()
}

/// `--with '--replay LOG --setup DUMP'` takes an application's log in place of the shop's.
fn equal(bench: &Bench) -> Vec<Row> {
    let directory = tempfile::tempdir_in("/var/tmp").unwrap();
    let log = directory.path().join("log");
    write_log(&log, "stderr", SIZES[0]);
    let study = |slot: &Slot| {
        let is_given = bench.extra_options.contains("--replay");
        let (output, study) = slot.run(if is_given {
            equal_builds()
        } else {
            replay(&log)
        });
        let is_named = |query: &&serde_json::Value| {
            matches!(query["verdict"].as_str(), Some("slower" | "faster"))
                || !query["results"][1]["divergence"].is_null()
        };
        let named = study["queries"]
            .as_array()
            .unwrap()
            .iter()
            .filter(is_named)
            .count();
        let (verdict, took_s) = (&study["verdict"], output.elapsed.as_secs());
        format!("{named} named; {verdict} after {took_s} s")
    };
    let series = Series::run(bench, "replay-equal", study);
    let quiet = series.count(|it| it.starts_with("0 named"));
    vec![series.at_least("A replay on equal builds names no query", quiet, 95)]
}
