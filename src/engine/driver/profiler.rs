//! `--profile`: runs of their own under perf, since sampling slows a server down.

use std::path::Path;
use std::sync::Arc;

use super::benchmark::{Benchmark, Update};
use crate::base::event::{Caller, Failure};
use crate::base::stats::micros;
use crate::base::sys::{Postmaster, clock, resources};
use crate::engine::profile::{Perf, advice_on_symbols};
use crate::model::plan::{Output, Plan};

use crate::model::profile::{Profile, Samples};
use crate::model::record::warnings::Code;
use crate::model::record::{Outcome, Record, Warning};
use crate::postgres::admin::Control;
use crate::postgres::net::Connector;

/// Enough to tell a function that takes a thousandth of the time. Each takes 16 kB on disk.
const SAMPLES_A_SECOND: f64 = 5_000.0;
/// Primes, so that sampling keeps step with no timer.
const FREQUENCIES: [u32; 10] = [4999, 2477, 997, 499, 251, 97, 47, 23, 11, 3];
const SHORTEST_S: f64 = 1.0;
const LONGEST_S: f64 = 5.0;
/// A run under perf lasts at least this many transactions of each client, if it can.
const FEWEST_TRANSACTIONS: f64 = 20.0;

pub struct Profiler {
    perf: Perf,
    /// What the profiles will lack.
    pub warnings: Vec<Warning>,
}

impl Profiler {
    /// Fails if perf is missing or forbidden, which need not wait for a build.
    pub fn check(caller: &Caller) -> Result<(), Failure> {
        Perf::for_own_servers(caller).map(drop)
    }

    /// For a server that rbench will start from these programs. Fails with what is missing.
    pub fn for_build(bindir: &Path, caller: &Caller) -> Result<Profiler, Failure> {
        let perf = Perf::for_own_servers(caller)?;
        Ok(Profiler::new(perf, &bindir.join("postgres")))
    }

    pub fn for_server(connector: &Arc<Connector>) -> Result<Profiler, Failure> {
        let server = postmaster(connector)?;
        let perf = Perf::find(server.pid(), connector.caller())?;
        Ok(Profiler::new(perf, &server.program()))
    }

    fn new(perf: Perf, program: &Path) -> Profiler {
        let advice = [perf.advice.clone(), advice_on_symbols(program)]
            .into_iter()
            .flatten();
        let warnings = advice.map(|text| Code::ProfileIncomplete.warning(text));
        Profiler {
            perf,
            warnings: warnings.collect(),
        }
    }

    /// How long a run under perf must last, given how long a transaction takes.
    pub fn needed_s(latency_ms: f64) -> f64 {
        FEWEST_TRANSACTIONS * latency_ms / 1e3
    }

    /// Adds a profile to a run that has ended well, or a warning that says why there is none.
    pub fn add_to(&self, record: &mut Record, benchmark: &Benchmark, connector: &Arc<Connector>) {
        if record.outcome != Outcome::Completed {
            return;
        }
        let needed_s = Self::needed_s(record.measured.latency_ms.mean_ms());
        let duration_s = record
            .elapsed_s
            .min(needed_s.max(LONGEST_S))
            .max(SHORTEST_S);
        let caller = connector.caller();
        caller.line(format!("profiling a second run of {duration_s:.1} s..."));
        caller.status("profiling");
        let mut benchmark = benchmark.clone();
        // The same keys would find their pages cached, or their rows inserted.
        benchmark.plan.seed = benchmark.plan.seed.wrapping_add(1 << 32);
        // After a search, the record is of its limit.
        if let Some(step) = record
            .search()
            .and_then(|it| it.highest_pass().or(it.steps.last()))
        {
            benchmark.plan.set_first_rate(Some(step.rate));
        }
        record.warnings.extend(self.warnings.clone());
        match self.sample(&benchmark, duration_s, connector) {
            Ok(samples) => record.profile = Some(Profile::of(&[samples])),
            Err(failure) => record.warnings.push(Self::failed(&failure, caller)),
        }
    }

    pub fn failed(failure: &Failure, caller: &Caller) -> Warning {
        let reason = failure.to_string().replace('\n', " ");
        let message = format!("There is no profile: {reason}");
        caller.warn(message.as_str());
        Code::NoProfile.warning(message)
    }

    /// Before another attempt.
    pub fn forget_failures(warnings: &mut Vec<Warning>) {
        warnings.retain(|warning| !warning.is(Code::NoProfile));
    }

    /// Runs the benchmark, cut to that time and without its files and gates.
    pub fn sample(
        &self,
        benchmark: &Benchmark,
        duration_s: f64,
        connector: &Arc<Connector>,
    ) -> Result<Samples, Failure> {
        let mut plan = benchmark.plan.clone();
        plan.cut_to(duration_s);
        (plan.warmup_s, plan.ramp_s) = (plan.warmup_s.min(duration_s / 5.0), 0.0);
        self.sample_plan(benchmark, plan, duration_s, connector)
    }

    /// The same for that many transactions of each client, which take about `duration_s`.
    pub fn sample_transactions(
        &self,
        benchmark: &Benchmark,
        count: u64,
        duration_s: f64,
        connector: &Arc<Connector>,
    ) -> Result<Samples, Failure> {
        let mut plan = benchmark.plan.clone();
        (plan.groups[0].options.transactions, plan.warmup_s) = (Some(count), 0.0);
        self.sample_plan(benchmark, plan, duration_s, connector)
    }

    fn sample_plan(
        &self,
        benchmark: &Benchmark,
        mut plan: Plan,
        duration_s: f64,
        connector: &Arc<Connector>,
    ) -> Result<Samples, Failure> {
        plan.start_once_connected();
        plan.output = Output::default();
        plan.procedure.keep_to_the_load();
        let cores = (benchmark.pinning.server.as_ref()).map_or(resources::cores(), |it| it.len());
        let hz = frequency(plan.most_clients().max(1).min(cores), duration_s);
        let benchmark = Benchmark {
            plan,

            pinning: benchmark.pinning.clone(),
            setup_limit: benchmark.setup_limit,
            ..Benchmark::default()
        };
        let (server, caller) = (postmaster(connector)?, connector.caller());
        let recording = (self.perf).record(|| server.processes(), hz, caller)?;
        let mut start = clock::now();
        let finished = benchmark.run(connector, |update| {
            if let Update::Started(timeline) = update {
                start = timeline.start;
            }
        })?;
        caller.check()?;
        let record = finished.record;
        let transactions = record.measured.transactions.succeeded;
        if record.outcome != Outcome::Completed || transactions == 0 {
            return Err(Failure::new(match finished.first_abort {
                Some(error) => format!("a client aborted under perf: {error}"),
                None => "no transaction succeeded under perf".to_owned(),
            }));
        }
        caller.status("reading perf's samples");
        // The time in which these transactions ran, as the run's tps has it.
        let samples = recording.finish(start..start + micros(record.elapsed_s), transactions);
        caller.status("");
        let mut samples = samples?;
        (record.server_cpu).inspect(|cpu| samples.scale_to(cpu.used_s));
        Ok(samples)
    }
}

/// For each core. A long run gets no more samples than one of the usual length, or it would fill the disk.
fn frequency(busy_cores: usize, duration_s: f64) -> u32 {
    let most_hz = SAMPLES_A_SECOND * (LONGEST_S / duration_s).min(1.0) / busy_cores.max(1) as f64;
    let hz = FREQUENCIES.into_iter().find(|&hz| f64::from(hz) <= most_hz);
    hz.unwrap_or(1)
}

fn postmaster(connector: &Arc<Connector>) -> Result<Postmaster, Failure> {
    let control = Control::connect_for("profiling", connector)?;
    control.postmaster().ok_or_else(|| {
        Failure::new(format!(
            "--profile cannot find the processes of {} on this machine",
            connector.describe()
        ))
        .hint("Run rbench on the server's machine, which must run Linux, and connect without a pooler.")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slow_transactions_and_many_cores_do_not_multiply_the_samples() {
        assert_eq!([frequency(1, 1.0), frequency(2, 5.0)], [4999, 2477]);
        assert_eq!(frequency(128, 1.0), 23);
        assert_eq!(frequency(4, Profiler::needed_s(5_000.0)), 47);
    }
}
