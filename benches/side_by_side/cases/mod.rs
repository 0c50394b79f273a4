//! The benchmarks, in the table's order.

mod client_alone;
mod features;
mod fixed_work;
mod hunts;
mod importing;
mod interfaces;
mod loading;
mod passes;
mod peers;
mod real_server;
mod replaying;
mod storms;
mod verdicts;

use crate::harness::Bench;
use crate::table::Row;

pub struct Case {
    pub name: &'static str,
    pub about: &'static str,
    pub run: fn(&Bench) -> Vec<Row>,
    pub runs_by_default: bool,
    pub needs_source_build: bool,
}

impl Case {
    const fn only_when_named(self) -> Case {
        Case {
            runs_by_default: false,
            ..self
        }
    }

    const fn on_source_build(self) -> Case {
        Case {
            needs_source_build: true,
            ..self
        }
    }
}

const fn case(name: &'static str, about: &'static str, run: fn(&Bench) -> Vec<Row>) -> Case {
    Case {
        name,
        about,
        run,
        runs_by_default: true,
        needs_source_build: false,
    }
}

/// One that takes minutes, and so runs only when it is named.
const fn slow_case(name: &'static str, about: &'static str, run: fn(&Bench) -> Vec<Row>) -> Case {
    case(name, about, run).only_when_named()
}

pub fn all() -> impl Iterator<Item = &'static Case> {
    [
        client_alone::CASES,
        real_server::CASES,
        peers::CASES,
        loading::CASES,
        features::CASES,
        interfaces::CASES,
        importing::CASES,
        replaying::CASES,
        storms::CASES,
        passes::CASES,
        verdicts::CASES,
        fixed_work::CASES,
        hunts::CASES,
    ]
    .into_iter()
    .flatten()
}
