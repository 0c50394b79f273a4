//! What the tests stand on: real servers, mock servers, and a runner for the programs under test.
//!
//! ```ignore
//! let db = Database::with_tables();
//! let out = rbench().on(&db).script("SELECT 1;").words("-n -t 5").run();
//! out.succeeds().stdout_has("actually processed: 5/5");
//! assert_eq!(db.query("SELECT count(*) FROM pgbench_history"), "0");
//!
//! // Without pgbench 18 this says that the test is skipped; under CI it fails.
//! let Some(pgbench) = pgbench() else { return };
//! ```
//!
//! Every file and process made here is gone once the test process ends, however it ends.
#![allow(
    dead_code,
    unused_imports,
    reason = "the benchmarks include this module, and use a part"
)]

mod backend;
mod certificate;
mod cleanup;
mod command;
mod daemon;
mod database;
mod endpoint;
mod installation;
mod json;
mod kdc;
mod listener;
mod mock;
mod output;
mod pooler;
mod process;
mod proxy;
mod repository;
mod server;

use std::time::{Duration, Instant};

pub use certificate::Certificate;
pub use cleanup::scratch_dir;
pub use command::{Cmd, pgbench, program, rbench, rbench_as_pgbench, write_program};
pub use daemon::free_port;
pub use database::Database;
pub use endpoint::{Endpoint, Target};
pub use installation::{Installation, Version, find_program, skip};
pub use json::{FIXTURES, assert_kept, check_schema, number_at, warning_codes};
pub use kdc::Kdc;
pub use mock::{Mock, MockBuilder, Phase, Query, Reply};
pub use nix::sys::signal::Signal;
pub use output::{Output, mask_timings};
pub use pooler::{PgBouncer, PoolMode};
pub use process::Running;
pub use proxy::{Proxy, Recording};
pub use repository::Repository;
pub use server::{Server, ServerBuilder};

/// Wire messages, for tests that play the server by hand.
pub mod wire {
    pub use super::backend::*;
}

/// How long anything that should happen soon may take on a busy machine.
const PATIENCE: Duration = Duration::from_secs(60);

/// Polls until `condition` holds, and fails the test if it never does.
#[track_caller]
pub fn wait_until(what: &str, condition: impl FnMut() -> bool) {
    assert!(
        holds_within(PATIENCE, condition),
        "gave up waiting until {what}"
    );
}

fn holds_within(limit: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > limit {
            return false;
        }
        let pause = start.elapsed() / 10;
        std::thread::sleep(pause.clamp(Duration::from_micros(500), Duration::from_millis(20)));
    }
    true
}
