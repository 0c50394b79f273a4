//! Features that pgbench lacks, each beside the nearest work of another program.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::time::{SystemTime, UNIX_EPOCH};

use super::{Case, case, slow_case};
use crate::comparison::compare_equal_builds;
use crate::harness::Driver::{Pgbench, Rbench};
use crate::harness::{BOTH, Bench, Samples};
use crate::null_server::NullServer;
use crate::support::{Server, Target, number_at, program};
use crate::table::{Row, Unit};

pub const CASES: &[Case] = &[
    slow_case("feed", "starting with a feed of 1 GB, beside wc", feed),
    slow_case(
        "copyrows",
        "10 million rows by \\copyrows, beside -i",
        copyrows,
    ),
    case("lockstep", "compare -t: the cost of a turn", lockstep),
    slow_case(
        "restore",
        "compare: restoring 100 MB and 1 GB, beside cp",
        restore,
    ),
];

const FEED_BYTES: usize = 1_000_000_000;

fn feed(bench: &Bench) -> Vec<Row> {
    let (server, directory) = (
        NullServer::start(),
        tempfile::tempdir_in("/var/tmp").unwrap(),
    );
    let path = directory.path().join("feed.csv");
    let (mut file, mut written) = (BufWriter::new(File::create(&path).unwrap()), 0);
    writeln!(file, "id,name,email,city,balance").unwrap();
    for id in 1_u64.. {
        let (code, cents) = (id * 2_654_435_761 % (1 << 32), id * 7919 % 1_000_000);
        let row = format!(
            "{id},\"Name, {code:x}\",user{code}@example.com,City {},{cents}.50\n",
            id % 977
        );
        written += row.len();
        if written > FEED_BYTES {
            break;
        }
        file.write_all(row.as_bytes()).unwrap();
    }
    file.flush().unwrap();
    let script = format!(
        "\\feed rows '{}' random\n\\next rows\nSELECT :id;",
        path.display()
    );
    let runs = bench.alternate([false, true], |is_ours| {
        let began = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
        let output = match is_ours {
            true => Rbench
                .command()
                .on(&server)
                .script(&script)
                .words("-n -t 1 --json -")
                .run(),
            false => program("/usr/bin/wc")
                .env("LC_ALL", "C")
                .arg("-w")
                .arg(&path)
                .run(),
        };
        let whole_s = output.succeeds().elapsed.as_secs_f64();
        let loading_s = match is_ours {
            true => {
                let result = serde_json::from_str(&output.stdout).unwrap();
                number_at(&result, "started_at") - began.as_secs_f64()
            }
            false => whole_s,
        };
        [loading_s, 1024.0 * output.peak_rss_kb as f64, whole_s]
    });
    let seconds = runs.each_ref().map(|it| it.median(|run| run[0]));
    let memory = runs[1].median(|run| run[1]) / FEED_BYTES as f64;
    vec![
        Row::new(
            "A feed of 1 GB, until the first transaction; `wc -w` for pgbench",
            Unit::Seconds,
            seconds,
        )
        .advantage(None)
        .at_most(2.0),
        Row::alone(
            "The same, until the exit, with the result's digest of the feed",
            Unit::Seconds,
            runs[1].median(|run| run[2]),
        ),
        Row::alone(
            "The same, peak memory as a multiple of the file",
            Unit::Factor,
            memory,
        )
        .at_most(1.3),
    ]
}

const COPY_ROWS: &str = r"TRUNCATE made;
COPY made FROM STDIN \copyrows
\for i 1 10000000
  \row :i, 'user' || :i || '@example.com', random_string(20, 20)
\endfor
\endcopy
";

/// pgbench's rows are three integers.
fn copyrows(bench: &Bench) -> Vec<Row> {
    let server = bench.machine.beside_client(|| Server::builder().start());
    server.query("CREATE UNLOGGED TABLE made (id int, email text, code text)");
    let runs = bench.alternate(BOTH, |driver| {
        let client = driver.sleeping().on(&server);
        let output = bench.run(match driver {
            Pgbench => client.words("-i -q -I dtg -s 100 --unlogged-tables"),
            Rbench => client.script(COPY_ROWS).words("-n -t 1"),
        });
        output.cpu.as_secs_f64()
    });
    assert_eq!(server.count("SELECT count(*) FROM made"), 10_000_000);
    let case = "10 million rows with a concatenation and a random string, CPU; pgbench's `-i`";
    vec![
        Row::new(case, Unit::Seconds, runs.map(Samples::middle))
            .advantage(None)
            .at_most(1.0),
    ]
}

/// The time of all rounds of a comparison of equal builds, with their restarts, and the part of it
/// that was in transactions.
fn comparing_s(script: &str, options: &str) -> [f64; 2] {
    let shared = "--set fsync=off --tolerance 50 --json study.json";
    let output = compare_equal_builds(|it| it.script(script).words(shared).words(options));
    let study = serde_json::from_str(&output.file("study.json")).unwrap();
    let in_transactions_us =
        (0..2).map(|it| number_at(&study, &format!("cells.0.results.{it}.latency_ms.sum_us")));
    [
        number_at(&study, "cells.0.spent_s"),
        in_transactions_us.sum::<f64>() / 1e6,
    ]
}

/// The difference between two sizes leaves out starting.
fn lockstep(bench: &Bench) -> Vec<Row> {
    const SIZES: [u32; 2] = [1_000, 11_000];
    /// Two targets in two rounds.
    const RUNS: f64 = 4.0;
    let server = Server::builder().start();
    let runs = bench.alternate(BOTH, |driver| {
        let [few, many] = SIZES.map(|count| match driver {
            Pgbench => {
                let client = driver.command().on(&server).script("SELECT 1;");
                let output = client.words(format!("-n -t {count}")).run();
                [output.succeeds().elapsed.as_secs_f64(); 2]
            }
            Rbench => comparing_s("SELECT 1;", &format!("-I dt --rounds 2 -t {count}"))
                .map(|it| it / RUNS),
        });
        [0, 1].map(|it| (many[it] - few[it]) / f64::from(SIZES[1] - SIZES[0]))
    });
    let [plain, in_turns] = runs.each_ref().map(|it| it.median(|run| run[0]));
    let between = runs[1].median(|run| run[0] - run[1]);
    let row = Row::new(
        "`compare -t`, wall time per `SELECT 1`; pgbench's `-t`",
        Unit::Seconds,
        [plain, in_turns],
    );
    vec![
        row.advantage(None)
            .target("at most 20 µs more", in_turns - plain <= 20e-6),
        Row::alone("Of that, between transactions", Unit::Seconds, between).at_most(20e-6),
    ]
}

fn restore(bench: &Bench) -> Vec<Row> {
    const WRITE: &str = "UPDATE pgbench_accounts SET abalance = 1 WHERE aid = 1;";
    /// Of two targets, in four rounds.
    const RESTORES: f64 = 8.0;
    let row = |scale: u32| {
        let server = Server::builder().start();
        Rbench
            .command()
            .on(&server)
            .words(format!("-i -q -s {scale}"))
            .run()
            .succeeds();
        server.query("CHECKPOINT");
        let data = server.query("SHOW data_directory") + "/base";
        let runs = bench.alternate([false, true], |is_ours| {
            if !is_ours {
                let copy = program("/bin/cp").args(["-R", &data, "copy"]).run();
                return copy.succeeds().elapsed.as_secs_f64();
            }
            comparing_s(WRITE, &format!("-s {scale} -t 1 --rounds 4"))[0] / RESTORES
        });
        let case = format!("A round's restore and restart at scale {scale}; `cp -R` for pgbench");
        Row::new(case, Unit::Seconds, runs.map(Samples::middle)).advantage(None)
    };
    [7, 67].map(row).into()
}
