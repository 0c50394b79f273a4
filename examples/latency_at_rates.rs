//! Shows how the 99th percentile of latency moves as the load rises.
//!
//! cargo run --example latency_at_rates -- "host=localhost dbname=postgres"

use std::process::ExitCode;
use std::time::Duration;

use rbench::{Plan, Protocol, Script};

const SCRIPT: &str = r"
\set n random(1, :most)
SELECT sum(i) FROM generate_series(1, :n) AS i;
";

fn measure(database: &str) -> Result<(), Box<dyn std::error::Error>> {
    let plan = Plan::new(Script::parse("sums", SCRIPT)?)
        .define("most", 1000)
        .protocol(Protocol::Prepared)
        .clients(4)
        .duration(Duration::from_secs(2));
    for rate in [100.0, 1000.0, 4000.0] {
        let report = plan.clone().rate(rate).run(database)?;
        if !report.is_complete() {
            return Err(report.messages().into());
        }
        let p99 = report.latency_percentile(99.0).ok_or("nothing succeeded")?;
        println!(
            "{rate} a second asked, {:.0} served, p99 {p99:?}",
            report.tps()
        );
        for (code, message) in report.warnings() {
            println!("  {code}: {message}");
        }
    }
    Ok(())
}

fn main() -> ExitCode {
    let database = std::env::args()
        .nth(1)
        .ok_or("give a connection string".into());
    match database.and_then(|database| measure(&database)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
