//! `rbench import` on logs of two sizes, beside pgreplay's parser, which takes pgbench's column.

use super::{Case, case};
use crate::harness::{Bench, tested};
use crate::shop_log::{PREFIX, write_log};
use crate::support::{Output, find_program, program};
use crate::table::{Row, Unit};

pub const CASES: &[Case] = &[case(
    "import",
    "import of 100 MB and 1 GB logs, beside pgreplay -f",
    import,
)
.only_when_named()];

const SIZES: [u64; 2] = [100_000_000, 1_000_000_000];
const FORMS: [&str; 3] = ["stderr", "csvlog", "jsonlog"];

fn import(bench: &Bench) -> Vec<Row> {
    let pgreplay = find_program("pgreplay").expect("this case needs pgreplay");
    let directory = tempfile::tempdir_in("/var/tmp").unwrap();
    let (log, mut rows) = (directory.path().join("log"), Vec::new());
    for (form, size) in FORMS
        .into_iter()
        .flat_map(|form| SIZES.map(|size| (form, size)))
    {
        write_log(&log, form, size);
        let ours = || {
            let output = bench.run(
                program(tested())
                    .words("import --output out --log-line-prefix")
                    .arg(PREFIX)
                    .arg(&log),
            );
            output.stdout_has("workload: 1 script, 32 clients");
            output
        };
        let theirs = || {
            let options = if form == "csvlog" { "-f -c" } else { "-f" };
            let command = program(&pgreplay)
                .words(options)
                .words("-o /dev/null")
                .arg(&log);
            bench.run(command.time_limit(std::time::Duration::from_secs(600)))
        };
        let figures = |output: Output| [output.cpu.as_secs_f64(), output.peak_rss_kb as f64 * 1e3];
        let name = |what: &str| format!("Import of {} MB of {form}, {what}", size / 1_000_000);
        // pgreplay reads no jsonlog.
        let run = |is_ours| {
            (is_ours || form != "jsonlog").then(|| figures(if is_ours { ours() } else { theirs() }))
        };
        let runs = bench.alternate([false, true], run);
        let [seconds, memory] = [0, 1].map(|at| {
            runs.each_ref()
                .map(|it| it.median(|run| run.map_or(0.0, |run| run[at])))
        });
        let row = |what, unit, pair: [f64; 2]| match form {
            "jsonlog" => Row::alone(name(what), unit, pair[1]),
            _ => Row::new(name(what) + "; pgreplay for pgbench", unit, pair).advantage(None),
        };
        let speed = size as f64 / 1e6 / seconds[1];
        rows.push(
            row("CPU time", Unit::Seconds, seconds)
                .target(format!("100 MB/s (has {speed:.0})"), speed >= 100.0),
        );
        rows.push(
            row("peak memory", Unit::Bytes, memory).target("under 200 MB", memory[1] < 200e6),
        );
    }
    rows
}
