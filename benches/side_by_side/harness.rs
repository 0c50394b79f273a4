//! Alternating rounds, and their medians.

use crate::machine::Machine;
use crate::support::{Cmd, Output, pgbench, rbench};

#[derive(Clone, Copy, PartialEq)]
pub enum Driver {
    Pgbench,
    Rbench,
}

pub const BOTH: [Driver; 2] = [Driver::Pgbench, Driver::Rbench];

impl Driver {
    pub fn command(self) -> Cmd {
        let command = match self {
            Self::Pgbench => pgbench().expect("checked at start"),
            Self::Rbench => rbench(),
        };
        command.time_limit(std::time::Duration::from_secs(3600))
    }
}

pub struct Bench {
    pub rounds: u32,
    pub seconds: u32,
    pub machine: Machine,
}

/// One contender's results, one a round.
pub struct Samples<T>(Vec<T>);

impl<T> Samples<T> {
    pub fn median(&self, figure: impl Fn(&T) -> f64) -> f64 {
        let mut values: Vec<f64> = self.0.iter().map(figure).collect();
        values.sort_by(f64::total_cmp);
        (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
    }
}

impl Bench {
    /// Runs each contender once a round. They take turns at going first, so that drift hits all alike.
    pub fn alternate<C: Copy, T, const N: usize>(
        &self,
        contenders: [C; N],
        mut run: impl FnMut(C) -> T,
    ) -> [Samples<T>; N] {
        let mut results = contenders.map(|_| Samples(Vec::new()));
        for round in 0..self.rounds as usize {
            for turn in (0..N).map(|turn| (turn + round) % N) {
                results[turn].0.push(run(contenders[turn]));
            }
        }
        results
    }

    /// Runs a client to its end, alone on its core.
    pub fn run(&self, client: Cmd) -> Output {
        let output = self
            .machine
            .beside_client(|| self.machine.pin_client(client).run());
        output.succeeds();
        output
    }

    /// A run of the chosen length, without vacuuming.
    pub fn timed(&self, driver: Driver) -> Cmd {
        driver.command().words(format!("-n -T {}", self.seconds))
    }
}

/// Seconds of CPU a transaction, start-up included: for runs with few clients.
pub fn cpu_per_transaction(output: &Output) -> f64 {
    output.cpu.as_secs_f64() / output.processed() as f64
}
