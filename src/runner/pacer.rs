//! When transactions are due: a function of the pacing and the seed, never of the server.

use crate::scenario::Pacing;
use crate::script::Random;
use crate::stats::{Micros, NEVER};

/// One job's share of a group's schedule.
pub struct Pacer {
    process: Process,
    /// When the schedule begins.
    start: Micros,
    /// How far it has been handed out, in the time that this would take at the peak rate.
    position: Micros,
}

enum Process {
    Poisson {
        random: Random,
        /// At the peak rate, with all the job's clients, and with those that have started.
        full_gap: f64,
        mean_gap: f64,
        /// The first rate as a share of the peak, and its change in a microsecond.
        first: f64,
        slope: f64,
    },
    Burst {
        size: u64,
        /// Of the burst at `position`.
        left: u64,
        every: Micros,
    },
}

impl Pacer {
    /// `None` for a closed loop.
    pub fn new(pacing: Pacing, job: usize, jobs: usize, random: Random) -> Option<Self> {
        let process = match pacing {
            Pacing::Closed => return None,
            Pacing::Poisson { from, to, over } => {
                let peak = from.max(to);
                let mean_gap = 1e6 / peak * jobs as f64;
                Process::Poisson {
                    random,
                    full_gap: mean_gap,
                    mean_gap,
                    first: from / peak,
                    slope: if from == to {
                        0.0
                    } else {
                        (to - from) / peak / over as f64
                    },
                }
            }
            Pacing::Burst { size, every } => Process::Burst {
                size: share(size as usize, job, jobs) as u64,
                left: 0,
                every: every.unwrap_or(NEVER),
            },
        };
        Some(Pacer {
            process,
            start: NEVER,
            position: 0,
        })
    }

    pub fn start_at(&mut self, start: Micros) {
        (self.start, self.position) = (start, 0);
        if let Process::Burst { size, left, .. } = &mut self.process {
            *left = *size;
        }
    }

    /// In a ramp, each client brings its share of the rate with it.
    pub fn set_share_of_rate(&mut self, share: f64) {
        if let Process::Poisson {
            full_gap, mean_gap, ..
        } = &mut self.process
        {
            *mean_gap = *full_gap / share;
        }
    }

    /// Hands out the next time of the schedule, which is [`NEVER`] after the last.
    #[inline]
    pub fn next(&mut self) -> Micros {
        let offset = match &mut self.process {
            Process::Poisson {
                random,
                mean_gap,
                first,
                slope,
                ..
            } => {
                self.position = self.position.saturating_add(random.poisson_gap(*mean_gap));
                time_at(self.position, *first, *slope)
            }
            Process::Burst { size: 0, .. } => NEVER,
            Process::Burst { size, left, every } => {
                let time = self.position;
                *left -= 1;
                if *left == 0 {
                    (self.position, *left) = (time.saturating_add(*every), *size);
                }
                time
            }
        };
        self.start.saturating_add(offset).min(NEVER)
    }

    /// How many were due before `end` and not handed out. At a rate it is the average, since
    /// there may be too many to draw.
    pub fn backlog(&self, end: Micros) -> u64 {
        let end = (end - self.start).max(0);
        match self.process {
            Process::Poisson { mean_gap, .. } => {
                (self.position_at(end).saturating_sub(self.position) as f64 / mean_gap) as u64
            }
            Process::Burst { .. } if end <= self.position => 0,
            Process::Burst { size, left, every } => {
                left + size * ((end - 1 - self.position) / every) as u64
            }
        }
    }

    /// Forgets what was due at a rate before `time`.
    pub fn drop_backlog(&mut self, time: Micros) {
        if let Process::Poisson { .. } = self.process {
            self.position = self.position.max(self.position_at(time - self.start));
        }
    }

    fn position_at(&self, offset: Micros) -> Micros {
        match self.process {
            Process::Poisson { first, slope, .. } if slope != 0.0 => {
                let offset = offset as f64;
                (first * offset + slope * offset * offset / 2.0) as Micros
            }
            _ => offset,
        }
    }
}

/// Solves first * t + slope * t^2 / 2 = position.
#[inline]
fn time_at(position: Micros, first: f64, slope: f64) -> Micros {
    if slope == 0.0 || position == 0 {
        return position;
    }
    let position = position as f64;
    match first.powi(2) + 2.0 * slope * position {
        // The rate has fallen to zero.
        ..0.0 => NEVER,
        square => (2.0 * position / (first + square.sqrt())) as Micros,
    }
}

/// One job's part of `total`. The first jobs take what does not divide.
pub fn share(total: usize, job: usize, jobs: usize) -> usize {
    (total + jobs - 1 - job) / jobs
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::SECOND;

    fn started(pacing: Pacing, job: usize, jobs: usize) -> Pacer {
        let mut pacer = Pacer::new(pacing, job, jobs, Random::seeded(7)).unwrap();
        pacer.start_at(0);
        pacer
    }

    fn times(mut pacer: Pacer, end: Micros) -> Vec<Micros> {
        std::iter::from_fn(|| Some(pacer.next()).filter(|&time| time < end)).collect()
    }

    fn rates(from: f64, to: f64) -> Pacing {
        let over = 10 * SECOND;
        Pacing::Poisson { from, to, over }
    }

    #[test]
    fn shares_of_a_burst_add_up_and_repeat() {
        let burst = |size, every| Pacing::Burst { size, every };
        let sizes = (0..7).map(|job| times(started(burst(5, None), job, 7), NEVER).len());
        assert_eq!(sizes.collect::<Vec<_>>(), [1, 1, 1, 1, 1, 0, 0]);
        let repeated = started(burst(2, Some(500_000)), 0, 1);
        assert_eq!(times(repeated, SECOND), [0, 0, 500_000, 500_000]);
    }

    #[test]
    fn a_rate_is_followed_in_either_direction() {
        for (from, to, in_first_half) in [
            (1000.0, 1000.0, 5000.0),
            (0.0, 2000.0, 2500.0),
            (2000.0, 0.0, 7500.0),
        ] {
            let times = times(started(rates(from, to), 0, 1), 10 * SECOND);
            let early = times.partition_point(|&time| time < 5 * SECOND) as f64;
            assert!(times.is_sorted());
            assert!(times.len().abs_diff(10_000) < 400, "{} in all", times.len());
            assert!((early - in_first_half).abs() < 300.0, "{early} early");
        }
    }

    #[test]
    fn what_was_due_and_not_taken_is_the_backlog() {
        let (size, every) = (10, Some(SECOND));
        let mut bursts = started(Pacing::Burst { size, every }, 0, 1);
        bursts.next();
        assert_eq!(bursts.backlog(3 * SECOND), 29);
        assert_eq!(started(rates(0.0, 200.0), 0, 1).backlog(5 * SECOND), 250);
        assert_eq!(started(rates(0.0, 200.0), 0, 1).backlog(-5 * SECOND), 0);
        let mut steady = started(rates(100.0, 100.0), 0, 1);
        assert_eq!(steady.backlog(2 * SECOND), 200);
        steady.drop_backlog(SECOND);
        assert_eq!(steady.backlog(2 * SECOND), 100);
    }
}
