//! When a storm's connections arrive: a function of the shape and the seed, never of the server.

use crate::record::Shape;
use crate::script::Random;
use crate::stats::{Micros, NEVER, micros};

/// One of several equal shares of a storm.
pub(super) struct Arrivals {
    process: Process,
    duration_s: f64,
    /// The next arrival, since the start; [`NEVER`] after the last.
    next: Micros,
}

enum Process {
    Burst {
        size: u64,
        left: u64,
        every: Micros,
    },
    /// A Poisson process of rate 1, stretched so that its rate goes from `from` to `to`.
    Poisson {
        from: f64,
        to: f64,
        position: f64,
        random: Random,
    },
}

impl Arrivals {
    pub fn new(
        shape: Shape,
        duration_s: Option<f64>,
        (share, shares): (usize, usize),
        random: Random,
    ) -> Self {
        let process = match shape {
            Shape::Burst { size, every_s } => {
                let size = (size + (shares - 1 - share) as u64) / shares as u64;
                Process::Burst {
                    size,
                    left: size,
                    every: every_s.map_or(NEVER, micros),
                }
            }
            Shape::Rate { from, to } => Process::Poisson {
                from: from / shares as f64,
                to: to / shares as f64,
                position: 0.0,
                random,
            },
        };
        let mut arrivals = Arrivals {
            process,
            duration_s: duration_s.unwrap_or(f64::INFINITY),
            next: 0,
        };
        match arrivals.process {
            Process::Burst { size: 0, .. } => arrivals.next = NEVER,
            Process::Burst { .. } => {}
            Process::Poisson { .. } => arrivals.advance(),
        }
        arrivals
    }

    pub fn next(&self) -> Micros {
        self.next
    }

    pub fn advance(&mut self) {
        match &mut self.process {
            Process::Burst { size, left, every } => {
                *left -= 1;
                if *left == 0 {
                    *left = *size;
                    self.next += *every;
                }
            }
            Process::Poisson {
                from,
                to,
                position,
                random,
            } => {
                *position -= (1.0 - random.unit()).ln();
                // Solves from * t + slope * t^2 / 2 = position, in the form that survives slope = 0.
                let slope = (*to - *from) / self.duration_s;
                let time =
                    2.0 * *position / (*from + (from.powi(2) + 2.0 * slope * *position).sqrt());
                self.next = if time.is_nan() { NEVER } else { micros(time) };
            }
        }
        if self.next >= micros(self.duration_s) {
            self.next = NEVER;
        }
    }

    /// Ends the arrivals, and returns how many were due by `end` (on average, for a rate).
    pub fn abandon(&mut self, end: Micros) -> u64 {
        let next = std::mem::replace(&mut self.next, NEVER);
        let end = end.min(micros(self.duration_s) - 1);
        if next > end {
            return 0;
        }
        match self.process {
            Process::Burst { size, left, every } => left + size * ((end - next) / every) as u64,
            Process::Poisson {
                from, to, position, ..
            } => {
                let time = end as f64 / 1e6;
                let due = from * time + (to - from) / self.duration_s * time * time / 2.0;
                1 + (due - position) as u64
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn all(shape: Shape, duration_s: Option<f64>, share: (usize, usize)) -> Vec<Micros> {
        let mut arrivals = Arrivals::new(shape, duration_s, share, Random::seeded(7));
        std::iter::from_fn(|| {
            let next = Some(arrivals.next()).filter(|&next| next < NEVER)?;
            arrivals.advance();
            Some(next)
        })
        .collect()
    }

    #[test]
    fn shares_of_a_burst_add_up_and_repeat_until_the_end() {
        let once = Shape::Burst {
            size: 5,
            every_s: None,
        };
        let sizes: Vec<usize> = (0..7)
            .map(|share| all(once, None, (share, 7)).len())
            .collect();
        assert_eq!(sizes, [1, 1, 1, 1, 1, 0, 0]);
        let repeated = Shape::Burst {
            size: 2,
            every_s: Some(0.5),
        };
        assert_eq!(all(repeated, Some(1.0), (0, 1)), [0, 0, 500_000, 500_000]);
    }

    #[test]
    fn a_ramp_follows_its_rate_in_either_direction() {
        for (from, to, in_first_half) in [
            (1000.0, 1000.0, 5000.0),
            (0.0, 2000.0, 2500.0),
            (2000.0, 0.0, 7500.0),
        ] {
            let times = all(Shape::Rate { from, to }, Some(10.0), (0, 1));
            let early = times.partition_point(|&time| time < 5_000_000) as f64;
            assert!(times.is_sorted());
            assert!(
                (times.len() as f64 - 10_000.0).abs() < 400.0,
                "{} in all",
                times.len()
            );
            assert!((early - in_first_half).abs() < 300.0, "{early} early");
        }
    }

    #[test]
    fn what_was_due_and_not_taken_is_counted() {
        let mut bursts = Arrivals::new(
            Shape::Burst {
                size: 10,
                every_s: Some(1.0),
            },
            Some(3.0),
            (0, 1),
            Random::seeded(7),
        );
        bursts.advance();
        assert_eq!(bursts.abandon(3_000_000), 29);
        let mut steady = Arrivals::new(
            Shape::Rate {
                from: 100.0,
                to: 100.0,
            },
            Some(3.0),
            (0, 1),
            Random::seeded(7),
        );
        assert!((195..=201).contains(&steady.abandon(2_000_000)));
    }
}
