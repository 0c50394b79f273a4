//! The connections that share the work.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use super::Options;
use crate::admin::Control;
use crate::event::Failure;
use crate::net::{self, Connector};

const CANCEL_LIMIT: Duration = Duration::from_secs(2);

/// One connection or more.
pub struct Crew(Vec<Control>);

/// One piece of shared work, as the connection that took it sees it.
pub struct Task<'a> {
    pub index: u64,
    first_failure: &'a OnceLock<Failure>,
}

impl Task<'_> {
    /// Whether another connection has failed, so that going on is pointless.
    pub fn is_abandoned(&self) -> bool {
        self.first_failure.get().is_some()
    }
}

impl Crew {
    /// Opens every connection, so that a refusal comes before anything is dropped.
    pub fn connect(connector: &Arc<Connector>, options: &Options) -> Result<Crew, Failure> {
        let jobs = options.jobs.max(1);
        let connect = |number| {
            let mut control = Control::connect(connector).map_err(|error| {
                error.to_failure().then(match number {
                    1 => "could not create connection for initialization".to_owned(),
                    _ => {
                        format!("could not create connection {number} of {jobs} for initialization")
                    }
                })
            })?;
            control.set_quiet(options.silent);
            Ok(control)
        };
        (1..=jobs).map(connect).collect::<Result<_, _>>().map(Crew)
    }

    /// The connection for work that is not shared.
    pub fn leader(&mut self) -> &mut Control {
        &mut self.0[0]
    }

    pub fn is_alone(&self) -> bool {
        self.0.len() == 1
    }

    /// Runs `count` tasks, each on the next free connection, in order. The first failure cancels
    /// the others' statements and is the result.
    pub fn share(
        &mut self,
        count: u64,
        work: impl Fn(&mut Control, &Task) -> Result<(), Failure> + Sync,
    ) -> Result<(), Failure> {
        let jobs = self.0.len();
        let cancel_keys: Vec<_> = self.0.iter().map(|c| c.session().cancel.clone()).collect();
        let next = AtomicU64::new(0);
        let first_failure = OnceLock::new();

        let fail = |number: usize, mut failure: Failure| {
            if jobs > 1 {
                failure = failure.then(format!(
                    "worker {number} of {jobs} failed: the tables are incomplete"
                ));
            }
            if first_failure.set(failure).is_ok() && jobs > 1 {
                net::cancel_all(&cancel_keys, CANCEL_LIMIT);
            }
        };
        let serve = |number: usize, control: &mut Control| {
            loop {
                let task = Task {
                    index: next.fetch_add(1, Ordering::Relaxed),
                    first_failure: &first_failure,
                };
                if task.index >= count || task.is_abandoned() {
                    break;
                }
                if let Err(failure) = work(control, &task) {
                    fail(number, failure);
                }
            }
        };
        thread::scope(|scope| {
            for (number, control) in (1..).zip(&mut self.0) {
                let worker = move || serve(number, control);
                if let Err(error) = thread::Builder::new().spawn_scoped(scope, worker) {
                    fail(number, Failure::io("could not create thread", &error));
                }
            }
        });
        first_failure.into_inner().map_or(Ok(()), Err)
    }

    /// Runs independent statements; a crew of one runs them in order.
    pub fn execute_all(&mut self, statements: &[String]) -> Result<(), Failure> {
        self.share(statements.len() as u64, |control, task| {
            execute(control, &statements[task.index as usize])
        })
    }
}

pub fn execute(control: &mut Control, sql: &str) -> Result<(), Failure> {
    control.execute(sql).map_err(|error| error.to_failure(sql))
}

/// The rows of a query, with NULL as empty text.
pub fn query(
    control: &mut Control,
    sql: &str,
    parameters: &[&str],
) -> Result<Vec<Vec<String>>, Failure> {
    let rows = control
        .query_with(sql, parameters)
        .map_err(|error| error.to_failure(sql))?;
    let texts = |row: Vec<Option<String>>| row.into_iter().map(Option::unwrap_or_default).collect();
    Ok(rows.into_iter().map(texts).collect())
}
