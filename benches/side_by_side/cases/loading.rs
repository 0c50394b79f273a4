//! Wall time of `-i`, on a server with default settings. Nothing is pinned: the server does most of the work.

use super::{Case, case};
use crate::harness::{BOTH, Bench, Driver, Samples};
use crate::support::{Server, Target};
use crate::table::{Row, Unit};

pub const CASES: &[Case] = &[
    case("init", "-i -s 20", init),
    case("partitions", "-i -s 20 with four partitions", partitions),
];

fn wall_times(bench: &Bench, options: &str, rbench_options: &str) -> [f64; 2] {
    let server = Server::builder().stock().start();
    let runs = bench.alternate(BOTH, |driver| {
        // No run pays for the one before it.
        server.query("DROP SCHEMA public CASCADE; CREATE SCHEMA public; CHECKPOINT");
        let extra = if driver == Driver::Rbench {
            rbench_options
        } else {
            ""
        };
        let output = driver
            .command()
            .on(&server)
            .words("-i -q -s 20")
            .words(options)
            .words(extra)
            .run();
        output.succeeds();
        assert_eq!(
            server.count("SELECT count(*) FROM pgbench_accounts"),
            2_000_000
        );
        output.elapsed.as_secs_f64()
    });
    runs.map(Samples::middle)
}

fn init(bench: &Bench) -> Vec<Row> {
    vec![
        Row::new(
            "`-i -s 20`, wall time",
            Unit::Seconds,
            wall_times(bench, "", ""),
        )
        .advantage(1.0),
    ]
}

fn partitions(bench: &Bench) -> Vec<Row> {
    let times = wall_times(bench, "--partitions=4", "-j 2");
    vec![
        Row::new(
            "`-i -s 20 --partitions=4`, wall time; rbench with `-j 2`",
            Unit::Seconds,
            times,
        )
        .advantage(1.5),
    ]
}
