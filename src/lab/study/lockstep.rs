//! A round of fixed work: every target runs the same transactions, and they take turns after each.

use std::time::{Duration, Instant};

use super::meters::{CoreWaitMeter, MemoryMeter, ServerUsage, with_new_backends};
use super::slices::{Participant, open};
use super::state::StudyDriver;
use super::timed_runs::Measured;
use super::whole_run;
use crate::base::event::Failure;
use crate::base::stats::paired::turns;
use crate::base::stats::{Micros, micros};
use crate::base::sys::Postmaster;
use crate::engine::driver::turns::RunInTurns;
use crate::lab::timed_control::WORK_FACTOR;

/// Quick transactions are not each shown, since drawing a line takes longer than they do.
const STATUS_INTERVAL: Duration = Duration::from_millis(100);

/// A target's run, and what has been read of its server so far.
struct Stepper<'p> {
    participant: &'p Participant,
    run: RunInTurns,
    /// The server, if it is a build's.
    build: Option<Postmaster>,
    /// The server's processes that serve its clients.
    backends: Vec<i32>,
    /// From the first measured step until the clients leave.
    memory: Option<MemoryMeter>,
    core_wait: Option<CoreWaitMeter>,
    usage: ServerUsage,
}

impl StudyDriver<'_> {
    /// One that fails leaves the others to go on.
    pub(super) fn measure_in_lockstep<'p>(
        &mut self,
        cell: usize,
        participants: &'p [Participant],
        steps: u64,
        seed: u64,
    ) -> Vec<Measured> {
        let (spec, cells) = (self.spec, self.cells);
        let plan = &cells[cell].benchmark.plan;
        // What comes between two transactions must be in neither's counters.
        let reconnects = spec.prepares_transactions();
        // Several clients wait for each other's cores, and a running server may have a CPU quota.
        // Those waits are the target's own.
        let nets_waits = plan.most_clients() == 1 && spec.has_only_builds();
        let start = |participant: &'p Participant| {
            let postmaster = self.servers[participant.target].postmaster();
            let (mut run, backends) = with_new_backends(postmaster, || open(participant))?;
            match reconnects {
                true => run.disconnect(),
                false if plan.procedure.observe => run.observe(),
                false => {}
            }
            Ok(Stepper {
                participant,
                run,
                build: postmaster.filter(|_| self.servers[participant.target].target.is_build()),
                backends,
                memory: None,
                core_wait: None,
                usage: ServerUsage::default(),
            })
        };
        let mut steppers: Vec<Result<Stepper, Failure>> = participants.iter().map(start).collect();
        let limit = micros(spec.answer_limit().as_secs_f64() * f64::from(WORK_FACTOR));
        let (began, mut measured) = (Instant::now(), 0);
        let warmup_s = plan.warmup_s * participants.len() as f64;
        let (mut next_status, mut last_cycle) = (began, None::<Instant>);
        for cycle in 0.. {
            // All targets have as many uncounted steps, so their values stay the same.
            let is_measured = began.elapsed().as_secs_f64() >= warmup_s;
            measured += u64::from(is_measured);
            let goes_on = steppers.iter().flatten().any(|it| it.run.can_go_on());
            if measured > steps || !goes_on || self.caller.check().is_err() {
                break;
            }
            let now = Instant::now();
            let are_quick =
                (last_cycle.replace(now)).is_some_and(|last| now - last < CoreWaitMeter::SPAN / 2);
            let is_shown = now >= next_status;
            if is_shown {
                next_status = now + STATUS_INTERVAL;
            }
            for index in turns(steppers.len(), cycle, seed) {
                let Some(stepper) = steppers[index]
                    .as_mut()
                    .ok()
                    .filter(|it| it.run.can_go_on())
                else {
                    continue;
                };
                if is_shown {
                    let name = &self.study.targets[stepper.participant.target].name;
                    self.caller
                        .status(format!("{name}: transaction {measured} of {steps}"));
                }
                let mut step = || {
                    if reconnects {
                        self.prepare_step(cell, stepper, is_measured)?;
                    }
                    match is_measured {
                        true => stepper.take_step(limit, nets_waits, spec.is_cold)?,
                        false => stepper.run.warm_up(limit).map(drop)?,
                    }
                    // No meter spans another target's slow step, in which its own server may work.
                    if !are_quick
                        || stepper
                            .core_wait
                            .as_ref()
                            .is_some_and(CoreWaitMeter::is_due)
                    {
                        stepper.read_core_wait();
                    }
                    if reconnects {
                        stepper.read_meters();
                        stepper.run.disconnect();
                    }
                    Ok(())
                };
                if let Err(failure) = step() {
                    steppers[index] = Err(failure);
                }
            }
        }
        self.caller.status("");
        (steppers.iter_mut().flatten()).for_each(|it| {
            it.read_meters();
            it.run.close();
        });
        let finish = |stepper: Result<Stepper, Failure>| {
            let Stepper { run, usage, .. } = stepper?;
            Ok((whole_run::counted(run.finish())?, usage))
        };
        steppers.into_iter().map(finish).collect()
    }

    /// For a run besides the rounds. Only timed work has had `--reset` when its target is ready.
    pub(super) fn reset_for_fixed_work(&self, participant: &Participant) -> Result<(), Failure> {
        match self.study.design.transactions {
            Some(_) => self.servers[participant.target].reset(&participant.connector),
            None => Ok(()),
        }
    }

    fn prepare_step(
        &mut self,
        cell: usize,
        stepper: &mut Stepper,
        is_measured: bool,
    ) -> Result<(), Failure> {
        let Participant {
            target, connector, ..
        } = stepper.participant;
        self.servers[*target].prepare_transaction(&self.cells[cell].stage, connector)?;
        let postmaster = self.servers[*target].postmaster();
        // It may have been restarted.
        stepper.build = stepper.build.and(postmaster);
        (_, stepper.backends) = with_new_backends(postmaster, || stepper.run.reconnect())?;
        if is_measured && stepper.participant.benchmark.plan.procedure.observe {
            stepper.run.observe();
        }
        Ok(())
    }
}

impl Stepper<'_> {
    /// While the backends still live.
    fn read_meters(&mut self) {
        self.read_core_wait();
        let peak = (self.memory.take()).and_then(|meter| meter.finish().peak_memory_bytes);
        self.usage.peak_memory_bytes = peak.max(self.usage.peak_memory_bytes);
    }

    fn read_core_wait(&mut self) {
        let waited_s = self.core_wait.take().and_then(CoreWaitMeter::finish);
        self.usage.core_wait_s += waited_s.unwrap_or(0.0);
    }

    fn take_step(&mut self, limit: Micros, nets_waits: bool, is_cold: bool) -> Result<(), Failure> {
        let build = self.build;
        let bytes_read = || build.filter(|_| is_cold)?.bytes_read();
        let (read_before, before_s) = (bytes_read(), self.run.elapsed_s());
        self.memory.get_or_insert_with(|| MemoryMeter::start(build));
        if let (Some(build), None, true) = (build, &self.core_wait, nets_waits) {
            self.core_wait = CoreWaitMeter::start(build, &self.backends);
        }
        let mut step = || (self.run.take_turn(limit)).map(|()| self.run.elapsed_s() - before_s);
        match &mut self.core_wait {
            Some(meter) => meter.time(step)?,
            None => step().map(drop)?,
        }
        if let Some((before, after)) = read_before.zip(bytes_read()) {
            *self.usage.disk_read_bytes.get_or_insert(0) += after.saturating_sub(before);
        }
        Ok(())
    }
}
