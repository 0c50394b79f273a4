//! The rows of the result.

use std::fmt;

pub const HEADER: &str =
    "| Case | pgbench 18 | rbench | Floor | Result | Target |\n|---|--:|--:|--:|---|---|";

#[derive(Clone, Copy)]
pub enum Unit {
    Seconds,
    Bytes,
    PerSecond,
    Factor,
    Percent,
}

impl Unit {
    pub fn show(self, value: f64) -> String {
        let (value, suffix) = match self {
            Self::Seconds if value < 1e-3 => (value * 1e6, " µs"),
            Self::Seconds if value < 1.0 => (value * 1e3, " ms"),
            Self::Seconds => (value, " s"),
            Self::Bytes => (value / 1e3, " kB"),
            Self::PerSecond => (value, "/s"),
            Self::Factor => (value, "x"),
            Self::Percent => return format!("{value:.0}%"),
        };
        let decimals = [100.0, 10.0, 1.0]
            .iter()
            .filter(|&&step| value < step)
            .count();
        format!("{value:.decimals$}{suffix}")
    }
}

pub struct Row {
    case: String,
    unit: Unit,
    pgbench: Option<f64>,
    rbench: f64,
    floor: Option<f64>,
    results: Vec<String>,
    /// Each with whether it is met.
    targets: Vec<(String, bool)>,
}

impl Row {
    pub fn new(case: impl Into<String>, unit: Unit, [pgbench, rbench]: [f64; 2]) -> Self {
        Self {
            pgbench: Some(pgbench),
            ..Self::alone(case, unit, rbench)
        }
    }

    /// For what pgbench cannot do.
    pub fn alone(case: impl Into<String>, unit: Unit, rbench: f64) -> Self {
        Self {
            case: case.into(),
            unit,
            pgbench: None,
            rbench,
            floor: None,
            results: Vec::new(),
            targets: Vec::new(),
        }
    }

    pub fn floor(self, floor: f64) -> Self {
        Self {
            floor: Some(floor),
            ..self
        }
    }

    /// Shows how many times better than pgbench rbench does, and holds that to a target if given.
    pub fn advantage(self, target: impl Into<Option<f64>>) -> Self {
        let pgbench = self.pgbench.expect("the row has pgbench's figure");
        let ratio = match self.unit {
            Unit::PerSecond => self.rbench / pgbench,
            _ => pgbench / self.rbench,
        };
        let row = self.result(format!("{ratio:.2}x"));
        match target.into() {
            Some(target) => row.target(format!("{target}x"), ratio >= target),
            None => row,
        }
    }

    /// Shows rbench as a multiple of the floor, and holds that to a limit if given.
    pub fn over_floor(self, limit: impl Into<Option<f64>>) -> Self {
        let ratio = self.rbench / self.floor.expect("the row has a floor");
        let row = self.result(format!("{ratio:.2}x the floor"));
        match limit.into() {
            Some(limit) => row.target(format!("within {limit}x of the floor"), ratio <= limit),
            None => row,
        }
    }

    pub fn at_most(self, limit: f64) -> Self {
        let (target, met) = (
            format!("at most {}", self.unit.show(limit)),
            self.rbench <= limit,
        );
        self.target(target, met)
    }

    pub fn result(mut self, text: String) -> Self {
        self.results.push(text);
        self
    }

    pub fn target(mut self, text: impl Into<String>, met: bool) -> Self {
        self.targets.push((text.into(), met));
        self
    }

    pub fn is_missed(&self) -> bool {
        self.targets.iter().any(|(_, met)| !met)
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let verdict = |(text, met): &(String, bool)| {
            format!("{text}: {}", if *met { "met" } else { "**missed**" })
        };
        let show = |value: Option<f64>| value.map(|it| self.unit.show(it)).unwrap_or_default();
        let cells = [
            self.case.clone(),
            show(self.pgbench),
            self.unit.show(self.rbench),
            show(self.floor),
            self.results.join("; "),
            self.targets
                .iter()
                .map(verdict)
                .collect::<Vec<_>>()
                .join("; "),
        ];
        write!(f, "| {} |", cells.join(" | "))
    }
}
