//! The differential tests: rbench, called as `pgbench`, does just what pgbench 18 does.

mod case;
mod diagnostics;
mod options;
mod pipelines;
mod reports;
mod retries;
mod traffic;
