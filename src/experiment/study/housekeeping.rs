//! Between runs: doing at once the work that a server would otherwise do in another's turn.

use std::collections::{BTreeMap, BTreeSet};
use std::thread;
use std::time::{Duration, Instant};

use super::plan::Spec;
use super::{answer, is_pooled, one_line, run_file};
use crate::admin::{Control, QueryError};
use crate::event::Failure;

/// It moves whenever a transaction that wrote has ended, and asking does not move it.
const WRITE_MARK: &str = "select pg_catalog.txid_snapshot_xmax(pg_catalog.txid_current_snapshot())";

const ROWS_CHANGED: &str = "select relid::pg_catalog.regclass, relname, n_tup_ins + n_tup_upd + n_tup_del \
    from pg_catalog.pg_stat_user_tables where schemaname !~ '^pg_temp'";

/// The last run's backends, which report their statistics as they exit.
const STRAGGLERS: &str = "datname = pg_catalog.current_database() \
    and application_name = pg_catalog.current_setting('application_name')";
const STRAGGLER_LIMIT: Duration = Duration::from_secs(1);
const AUTOVACUUM: &str = "query like 'autovacuum:%'";
const AUTOVACUUM_LIMIT: Duration = Duration::from_secs(60);
/// Longer than autovacuum takes to give way.
const LOCK_LIMIT: &str = "set lock_timeout = '5s'";
const POLL_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Default)]
pub struct Housekeeping {
    /// As they were when the server was last at rest.
    write_mark: Option<String>,
    rows_changed: BTreeMap<String, String>,
    /// What could not be done.
    pub troubles: BTreeSet<String>,
}

impl Housekeeping {
    /// The next settling does all its work.
    pub fn forget_writes(&mut self) {
        self.write_mark = None;
    }

    pub fn settle(&mut self, control: &mut Control, plan: &Spec) -> Result<(), Failure> {
        // A pooler's backends do not exit, and would keep a setting for its other clients.
        let is_direct = !is_pooled(control);
        if is_direct {
            wait_until_gone(control, STRAGGLERS, STRAGGLER_LIMIT);
        }
        plan.reset
            .iter()
            .try_for_each(|sql| run_file(control, sql))?;
        if is_direct {
            self.attempt(control, LOCK_LIMIT)?;
        }
        let mark = answer(control, WRITE_MARK).ok();
        if mark.is_some() && mark == self.write_mark {
            return Ok(());
        }
        if !plan.tables.no_vacuum {
            self.vacuum(control)?;
        }
        if !wait_until_gone(control, AUTOVACUUM, AUTOVACUUM_LIMIT) {
            let trouble = "autovacuum was still at work after a minute's wait, and may have slowed some runs.";
            self.troubles.insert(trouble.to_owned());
        }
        self.attempt(control, "checkpoint")?;
        self.write_mark = answer(control, WRITE_MARK).ok();
        Ok(())
    }

    /// Of the tables that runs change. Without dead rows or stale statistics, autovacuum stays away.
    fn vacuum(&mut self, control: &mut Control) -> Result<(), Failure> {
        for row in control.query(ROWS_CHANGED).unwrap_or_default() {
            let [Some(table), Some(name), Some(changed)] = &row[..] else {
                continue;
            };
            let before = self.rows_changed.insert(table.clone(), changed.clone());
            if table == "pgbench_history" {
                self.attempt(control, "truncate pgbench_history")?;
            }
            // Before PostgreSQL 15 the counts come late, so they are not relied on alone.
            let is_standard = name.starts_with("pgbench_") && name == table;
            if is_standard || before.is_some_and(|before| before != *changed) {
                self.attempt(control, &format!("vacuum analyze {table}"))?;
            }
        }
        Ok(())
    }

    /// A refusal, for want of a privilege or on a standby, is worth a warning and no more.
    fn attempt(&mut self, control: &mut Control, sql: &str) -> Result<(), Failure> {
        match control.execute(sql) {
            Err(QueryError::Server { text, .. }) => {
                self.troubles.insert(format!(
                    "\"{sql}\" was refused, so one run's work may fall into another's turn: {}",
                    one_line(&text)
                ));
                Ok(())
            }
            outcome => outcome.map_err(|error| error.to_failure(sql)),
        }
    }
}

/// False if some other process still meets the condition when the time is up.
fn wait_until_gone(control: &mut Control, condition: &str, limit: Duration) -> bool {
    let any = format!(
        "select exists (select from pg_catalog.pg_stat_activity \
         where pid <> pg_catalog.pg_backend_pid() and {condition})"
    );
    let start = Instant::now();
    while answer(control, &any).is_ok_and(|exists| exists == "t") {
        if start.elapsed() > limit {
            return false;
        }
        thread::sleep(POLL_INTERVAL);
    }
    true
}
