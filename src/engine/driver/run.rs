//! The driver of one run, from the first control query to its record.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::auditing;
use super::benchmark::{Benchmark, Update};
use super::bystanders::Recovery;
use super::cpu_meter::{CpuMeter, server_cpu};
use super::groups::{self, GroupServer};
use super::identity;
use super::shard::Membership;
use crate::base::digest::digest;
use crate::model::plan::{Procedure, Timing};
use crate::model::record::{Options, RunKind, Storm};
use crate::postgres::admin::Control;

use crate::base::event::Failure;
use crate::base::stats::seconds;
use crate::base::sys::{Postmaster, clock};
use crate::engine::observe::Observer;
use crate::engine::runner::{Reported, RunEvent, Session};
use crate::engine::scenario::{Group, Scenario, check_thresholds};
use crate::model::record::shard::Whole;
use crate::model::record::{FORMAT_VERSION, Outcome, Provenance, Record};
use crate::postgres::net::Connector;

/// What a run leaves behind.
pub struct Finished {
    pub record: Record,
    /// Why the first client that aborted did, in a line. The caller has been told of all.
    pub first_abort: Option<String>,
    /// Whether a transaction log is incomplete, which the caller has been told.
    pub log_failed: bool,
}

/// This process's part of a benchmark, once the server is ready for it.
pub(super) struct Prepared {
    benchmark: Benchmark,
    provenance: Provenance,
    /// Of a server on this machine.
    pub postmaster: Option<Postmaster>,
    /// Of the server before the run, if it is to be asked again afterwards.
    identity: Option<String>,
    membership: Option<Membership>,
    pub connector: Arc<Connector>,
    /// One for each of a plan's groups.
    servers: Vec<GroupServer>,
}

impl Benchmark {
    /// Fails only if the run cannot start: once it has, there is a result.
    pub fn run(
        &self,
        connector: &Arc<Connector>,
        mut show: impl FnMut(Update),
    ) -> Result<Finished, Failure> {
        self.prepare(connector, &mut show)?.run(show)
    }

    /// Meets the other shards, if there are any, and does all that needs a control connection.
    pub(super) fn prepare(
        &self,
        connector: &Arc<Connector>,
        show: impl FnMut(Update),
    ) -> Result<Prepared, Failure> {
        let (mut benchmark, mut membership) = (self.clone(), None);
        benchmark.plan.output.time_commands |= check_thresholds(&self.plan, &self.thresholds)?;
        if let Some(sharding) = &self.sharding {
            let whole = self.whole();
            let (plan, terms) = (&self.plan, self.terms(&whole));
            let joined =
                Membership::join(sharding, plan, whole, &terms, self.fixed_seed(), connector)?;
            if plan.own_shard().index > 0 {
                benchmark.plan.procedure.keep_to_the_load();
            }
            benchmark.plan.seed = joined.seed;
            benchmark.thresholds.clear();
            membership = Some(joined);
        }
        let (provenance, postmaster, identity) = benchmark.prepare_server(connector, show)?;
        Ok(Prepared {
            servers: GroupServer::all(&benchmark, connector)?,
            provenance,
            postmaster,
            identity,
            benchmark,
            membership,
            connector: connector.clone(),
        })
    }

    fn whole(&self) -> Whole {
        let first = &self.plan.groups[0];
        let storm = first
            .storm
            .clone()
            .filter(|_| self.plan.timing == Timing::Storm);
        // Each shard has its own procedure, threads and copy of the scripts. A storm's jobs set its
        // client ids.
        let mut shared = self.plan.stored();
        shared.procedure = Procedure::default();
        for group in &mut shared.groups {
            if group.storm.is_none() {
                group.options.jobs = 0;
            }
            group
                .scripts
                .each
                .iter_mut()
                .for_each(|script| script.name.clear());
        }
        Whole {
            clients: storm.is_none().then_some(self.plan.most_clients()),
            rate: first.options.rate,
            jobs: storm.is_some().then_some(first.options.jobs),
            storm,
            feeds: first.scripts.digest_of_feeds(),
            plan: Some(digest(&shared)),
            thresholds: self.thresholds.iter().map(ToString::to_string).collect(),
        }
    }

    fn fixed_seed(&self) -> Option<u64> {
        self.seed_is_fixed.then_some(self.plan.seed)
    }

    /// All that the shards of one run must have in common.
    fn terms(&self, whole: &Whole) -> String {
        let (version, count) = (env!("CARGO_PKG_VERSION"), self.plan.own_shard().count);
        format!("{:?}", (version, count, whole, self.fixed_seed()))
    }
}

impl Prepared {
    /// For the next run.
    pub fn set_seed(&mut self, seed: u64) {
        (self.benchmark.plan.seed, self.provenance.seed) = (seed, seed);
    }

    /// For the next run.
    pub fn set_rate(&mut self, rate: Option<f64>) {
        self.benchmark.plan.set_first_rate(rate);
    }

    pub fn scenario(&self) -> Result<Scenario, Failure> {
        let mut scenario = Scenario::of(&self.benchmark.plan)?.on(&self.connector);
        for (group, server) in scenario.groups.iter_mut().zip(&self.servers) {
            group.target = scenario.targets.len();
            scenario.targets.push(server.connector.clone());
            group.scale = server.scale.unwrap_or(self.provenance.scale);
            group.watcher = (self.benchmark.watcher.as_ref()).map(|it| it.of_group(&group.name));
        }
        Ok(scenario)
    }

    /// Runs the benchmark, and judges it.
    pub fn run(&mut self, show: impl FnMut(Update)) -> Result<Finished, Failure> {
        let scenario = self.scenario()?;
        let auditors = self.benchmark.start_audits(&scenario, &self.connector)?;
        let mut finished = self.measure(&scenario, show)?;
        finished.record.audit = auditing::finish(auditors, finished.record.started_at);
        let record = &mut finished.record;
        let is_gone = (record.views().zip(&self.servers))
            .any(|(group, it)| identity::is_gone(group, &it.connector));
        record.server_is_gone = is_gone;
        self.judge(record);
        // Clients that saw a move themselves have said more.
        if let (Some(before), []) = (&self.identity, &record.measured.moves[..]) {
            (record.warnings).extend(identity::change_since(before, &self.connector));
        }
        Ok(finished)
    }

    fn measure(
        &mut self,
        scenario: &Scenario,
        mut show: impl FnMut(Update),
    ) -> Result<Finished, Failure> {
        let opened_at = clock::now();
        let mut session = (self.benchmark).open_session(scenario, self.connector.caller())?;
        // After the clients, so as not to take a place that one of them needs.
        let observe = || Observer::start(&self.connector, opened_at);
        let mut observer = self.benchmark.plan.procedure.observe.then(observe);
        let start = match &mut self.membership {
            Some(membership) => Some(membership.await_start()?),
            // The time that the first readings took is no part of the duration.
            None => observer.is_some().then(clock::now),
        };
        // The server's time cannot be divided between groups, shards or phases.
        let plan = &self.benchmark.plan;
        let mut recovery = (plan.bystanders())
            .map(|(group, settle_s)| Recovery::new(group.options.clients, settle_s));
        let is_alone = recovery.is_none()
            && !plan.has_server_of_group()
            && (plan.phases.iter().skip_while(|it| !it.measured)).all(|it| it.measured)
            && self.membership.is_none();
        if recovery.is_some() {
            (self.connector.caller()).status("measuring the bystanders before the storm");
        }
        let mut reported = Reported::of(scenario);
        let mut meter = self.postmaster.filter(|_| is_alone).map(CpuMeter::start);
        let (mut observation, mut server_time) = (None, None);
        let mut results = session.run(&scenario.phases, start, false, |event| {
            reported.follow(&event, |event| match event {
                RunEvent::Started(0, timeline) => {
                    observer
                        .iter()
                        .for_each(|observer| observer.follow(timeline));
                    meter.iter_mut().for_each(|meter| meter.follow(timeline));
                    show(Update::Started(timeline));
                }
                RunEvent::Tick(0, tick) => show(Update::Tick(tick)),
                RunEvent::Ended(0, _) => {
                    server_time = meter.take().and_then(CpuMeter::finish);
                    observation = observer.take().map(Observer::finish);
                }
                _ => {}
            });
            (recovery.as_mut()).map_or(ControlFlow::Continue(()), |it| it.follow(&event))
        })?;
        let initial_connection_ms = session.connecting_time as f64 / 1e3;
        let log_failed = !session.close();

        let reported = results.groups.drain(..scenario.reported_groups);
        let reported: Option<Vec<_>> = reported.collect();
        let mut reported =
            reported.ok_or_else(|| Failure::new("interrupted before the run began"))?;
        let warmup_transactions = reported.iter().map(|it| it.warmup_transactions).sum();
        let timed = reported
            .iter()
            .map(|it| it.timed_until - it.timeline.start)
            .max();
        let shard =
            (self.membership.as_ref()).map(|it| it.facts(warmup_transactions, timed.map(seconds)));
        let measured = match plan.has_named_groups() {
            false => reported.remove(0).into_record(),
            true => groups::sum(plan, scenario, &self.servers, reported),
        };
        let succeeded = measured.measured.transactions.succeeded;
        let mut record = Record {
            server_cpu: server_time.and_then(|time| server_cpu(time, succeeded)),
            initial_connection_ms,
            spent_duration_connecting: start.is_none() && scenario.counts_connecting,
            observation,
            shard,
            ..measured
        };
        if let Some(observation) = &mut record.observation {
            observation.warmup_transactions = warmup_transactions;
        }
        if results.interrupted {
            record.outcome = Outcome::Interrupted;
        }
        record.client_cpu.user_s = seconds(results.cpu.0);
        record.client_cpu.system_s = seconds(results.cpu.1);
        self.describe(&scenario.groups[0], &mut record);
        if let (Some(storm), Some(recovery)) = (&mut record.storm, recovery) {
            let seen = results.groups.into_iter().flatten().next();
            storm.bystanders = seen.map(|seen| recovery.summary(seen, self.connector.caller()));
        }
        Ok(Finished {
            record,
            first_abort: results.first_abort,
            log_failed,
        })
    }

    /// Adds what was run, with this process's part of the load in place of the whole.
    pub fn describe(&self, group: &Group, record: &mut Record) {
        record.format_version = FORMAT_VERSION;
        record.provenance = self.provenance.clone();
        let plan = &self.benchmark.plan;
        record.plan = Some(plan.stored());
        if record.groups.is_empty() {
            record.options = Options::of(plan, 0);
            if let Some(storm) = &plan.groups[0].storm {
                record.kind = RunKind::Storm;
                record.storm = Some(Storm::of(plan.own_shard().part_of_storm(storm)));
            }
            groups::narrow_to_own_clients(&mut record.options, group);
            groups::add_script_texts(&mut record.measured, group);
        }
    }

    /// New connections for a run that has left its own. The server may have been restarted since.
    pub fn open_again(&mut self, scenario: &Scenario) -> Result<Session, Failure> {
        if self.postmaster.is_some_and(|it| it.cpu().is_none()) {
            self.postmaster = Control::connect_for("its processes", &self.connector)?.postmaster();
        }
        self.benchmark
            .open_session(scenario, self.connector.caller())
    }

    pub fn judge(&self, record: &mut Record) {
        record.is_compared = self.benchmark.is_compared;
        record.expected.clone_from(&self.benchmark.expected);
        record.warnings = record.find_warnings();
        record.judge(&self.benchmark.thresholds);
    }
}
