//! One run of a study, and whether it can be counted.

use std::sync::Arc;

use crate::console;
use crate::event::{Caller, Event, Failure};
use crate::experiment::Benchmark;
use crate::net::Connector;
use crate::record::study::{Metric, Run};
use crate::record::{Outcome, Record};

const EMPTY_RUNS_REPEATED: usize = 3;

/// Fails unless the run did its work to the end.
pub fn measure(
    benchmark: &Benchmark,
    connector: &Arc<Connector>,
    caller: &Caller,
) -> Result<Record, Failure> {
    let (mut record, mut said) = run_and_listen(benchmark, connector, caller)?;
    for _ in 0..EMPTY_RUNS_REPEATED {
        if !sent_nothing(&record) {
            break;
        }
        (record, said) = run_and_listen(benchmark, connector, caller)?;
    }
    let measured = &record.measured;
    let codes: Vec<&str> = measured.errors.keys().map(String::as_str).collect();
    let codes = match codes[..] {
        [] => String::new(),
        _ => format!(" (SQLSTATE {})", codes.join(", ")),
    };
    Err(Failure::new(match record.outcome {
        Outcome::Completed if measured.clients_out_of_rows > 0 => {
            "a unique feed ran out of rows before the run was over".to_owned()
        }
        Outcome::Completed if measured.transactions.succeeded > 0 => return Ok(record),
        Outcome::Completed => format!("no transaction succeeded in a run{codes}"),
        Outcome::Aborted => match first_error(&said) {
            Some(error) => format!("a client aborted: {error}"),
            None => format!("a client aborted{codes}"),
        },
        Outcome::Interrupted => "the run was interrupted".to_owned(),
    }))
}

/// Also returns what the run said on stderr.
fn run_and_listen(
    benchmark: &Benchmark,
    connector: &Arc<Connector>,
    caller: &Caller,
) -> Result<(Record, String), Failure> {
    let (finished, said) = console::capture(|| benchmark.run(connector, &mut ()));
    if !said.is_empty() {
        caller.tell(Event::Text(said.as_str().into()));
    }
    Ok((finished?.record, said))
}

/// A short run can be over before a busy machine lets its clients begin, which says nothing about
/// the server. After a warm-up, though, it may be the server that held them.
fn sent_nothing(record: &Record) -> bool {
    let run = Run::of(record, Metric::Tps);
    record.outcome == Outcome::Completed
        && record.options.warmup_s == 0.0
        && record.measured.clients_out_of_rows == 0
        && run.succeeded + run.unserved == 0
}

/// The report must say why a cell failed: by the end of a long study, stderr has scrolled away.
fn first_error(said: &str) -> Option<&str> {
    let (_, line) = said.lines().find_map(|line| line.split_once("error: "))?;
    let of_server = ["ERROR:", "FATAL:", "PANIC:"]
        .into_iter()
        .find_map(|level| line.find(level));
    Some(&line[of_server.unwrap_or(0)..])
}
