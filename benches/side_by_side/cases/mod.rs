//! The benchmarks, in the table's order.

mod client_alone;
mod loading;
mod real_server;

use crate::harness::Bench;
use crate::table::Row;

pub struct Case {
    pub name: &'static str,
    pub about: &'static str,
    pub run: fn(&Bench) -> Vec<Row>,
}

const fn case(name: &'static str, about: &'static str, run: fn(&Bench) -> Vec<Row>) -> Case {
    Case { name, about, run }
}

pub fn all() -> impl Iterator<Item = &'static Case> {
    [client_alone::CASES, real_server::CASES, loading::CASES]
        .into_iter()
        .flatten()
}
