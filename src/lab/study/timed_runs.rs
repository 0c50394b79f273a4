//! Runs that last for a time: in slices, or whole.

use super::meters::{MemoryMeter, ServerUsage};
use super::slices::{self, Participant};
use super::state::StudyDriver;
use super::whole_run;
use crate::base::event::Failure;
use crate::model::record::Record;

/// A target's run.
pub type Measured = Result<(Record, ServerUsage), Failure>;

impl StudyDriver<'_> {
    pub(super) fn measure_in_slices(
        &self,
        participants: &mut [Participant],
        slice_s: f64,
        seed: u64,
    ) -> Vec<Measured> {
        let prepared = Vec::from_iter(participants.iter_mut().map(|it| self.warm_up_and_reset(it)));
        let meters = Vec::from_iter(participants.iter().map(|it| self.memory_meter(it)));
        let each = (self.countdown)
            .during(|| slices::measure(participants, slice_s, seed))
            .into_iter()
            .zip(meters)
            .zip(prepared);
        each.map(|((record, meter), prepared)| Ok((prepared.and(record)?, meter.finish())))
            .collect()
    }

    pub(super) fn measure_whole(
        &self,
        mut participant: Participant,
        run: impl FnOnce(&Participant) -> Result<Record, Failure>,
    ) -> Measured {
        self.warm_up_and_reset(&mut participant)?;
        let meter = self.memory_meter(&participant);
        Ok((self.countdown.during(|| run(&participant))?, meter.finish()))
    }

    fn memory_meter(&self, participant: &Participant) -> MemoryMeter {
        let server = &self.servers[participant.target];
        MemoryMeter::start(server.postmaster().filter(|_| server.target.is_build()))
    }

    /// The warm-up would use up what `--reset` prepares. So it is then a run of its own, which the
    /// files follow.
    fn warm_up_and_reset(&self, participant: &mut Participant) -> Result<(), Failure> {
        let plan = &mut participant.benchmark.plan;
        if self.spec.reset.is_empty() || plan.warmup_s == 0.0 {
            return Ok(());
        }
        let warmup_s = std::mem::take(&mut plan.warmup_s);
        let mut warmup = participant.benchmark.clone();
        warmup.plan.cut_to(warmup_s);
        (warmup.plan.seed, warmup.plan.procedure.observe) = (!warmup.plan.seed, false);
        warmup.thresholds.clear();
        let finished = (self.countdown).during(|| warmup.run(&participant.connector, |_| {}))?;
        // Nothing need end within a warm-up, but a client that aborts or hangs in it is a failure.
        if finished.first_abort.is_some() || finished.record.measured.cancelled > 0 {
            whole_run::counted(finished)?;
            return Err(Failure::new(
                "a transaction of the warm-up outlasted --grace",
            ));
        }
        self.servers[participant.target].reset(&participant.connector)
    }
}
