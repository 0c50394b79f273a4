//! What users wait for besides a run: the library's call, a report and a profile.

use std::time::Instant;

use rbench::{Plan, Script};
use serde_json::Value;

use super::{Case, case, slow_case};
use crate::comparison::compare_equal_builds;
use crate::harness::Driver::{Pgbench, Rbench};
use crate::harness::{BOTH, Bench, Samples};
use crate::support::{Server, Target};
use crate::table::{Row, Unit};

pub const CASES: &[Case] = &[
    case("library", "a run through the Rust library", library),
    slow_case("report", "the page of a large study", report),
    slow_case("profile", "the time that --profile adds", profile),
];

const SELECT: &str = "SELECT 1;";

/// The library is always the one that Cargo has built.
fn library(bench: &Bench) -> Vec<Row> {
    let server = Server::builder().start();
    let row = |transactions: u64| {
        let runs = bench.alternate(BOTH, |driver| {
            if driver == Pgbench {
                let client = driver.command().on(&server).script(SELECT);
                let output = client.words(format!("-n -c 4 -t {transactions}")).run();
                return output.succeeds().elapsed.as_secs_f64();
            }
            let began = Instant::now();
            let plan = Plan::new(Script::parse("select", SELECT).unwrap());
            let plan = plan.clients(4).transactions(transactions);
            let report = plan.run(&server.endpoint().conninfo()).unwrap();
            assert_eq!(report.succeeded(), 4 * transactions);
            began.elapsed().as_secs_f64()
        });
        let case = format!("`-c 4 -t {transactions}` through the library, wall time");
        Row::new(case, Unit::Seconds, runs.map(Samples::middle)).advantage(None)
    };
    [1, 2_000, 20_000].map(row).into()
}

/// A real study of 20 cells and 4 rounds, and the same with its cells and rounds repeated.
fn report(bench: &Bench) -> Vec<Row> {
    let options = "-S -b simple-update -c 1,2,4,8,16 --vary work_mem=1MB,2MB,3MB,4MB -r --rounds 4 \
        -T 50ms --warmup 0 --set fsync=off --json study.json";
    let study: Value =
        serde_json::from_str(&compare_equal_builds(|it| it.words(options)).file("study.json"))
            .unwrap();
    let row = |times: usize| {
        let json = enlarged(&study, times).to_string();
        let [runs] = bench.alternate([Rbench], |driver| {
            let command = driver.command().file("study.json", &json);
            let output = bench.run(command.words("report study.json --html study.html"));
            output.elapsed.as_secs_f64()
        });
        let (cells, rounds, mb) = (20 * times, 4 * times, json.len() as f64 / 1e6);
        let case = format!("The text and page of {cells} cells of {rounds} rounds, {mb:.1} MB");
        Row::alone(case, Unit::Seconds, runs.middle())
    };
    [1, 10].map(row).into()
}

fn enlarged(study: &Value, times: usize) -> Value {
    let repeat = |list: &mut Value| {
        let items = list.as_array().unwrap();
        *list = (0..times).flat_map(|_| items.clone()).collect();
    };
    let mut study = study.clone();
    let count = study["cells"].as_array().unwrap().len();
    repeat(&mut study["cells"]);
    for (index, cell) in study["cells"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .enumerate()
    {
        cell["clients"] = (cell["clients"].as_u64().unwrap() + 100 * (index / count) as u64).into();
        let results = cell["results"].as_array_mut().unwrap();
        results.iter_mut().for_each(|it| repeat(&mut it["runs"]));
    }
    study
}

fn profile(bench: &Bench) -> Vec<Row> {
    let row = |clients: u32| {
        let runs = bench.alternate(["", "--profile"], |option| {
            let options = format!("-S -c {clients} --rounds 4 -T 1 {option}");
            compare_equal_builds(|it| it.words(options))
                .elapsed
                .as_secs_f64()
        });
        let [without, with] = runs.map(Samples::middle);
        let case = format!("The time that `--profile` adds to `compare -S -c {clients}`");
        Row::alone(case, Unit::Seconds, with - without)
    };
    [4, 40].map(row).into()
}
