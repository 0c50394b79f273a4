//! A server with a known behaviour, and its account.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Condvar, Mutex};
use std::thread::sleep;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::support::{Mock, Reply};

pub const SCRIPT: &str = "SELECT 'work', :client_id;";
pub const SQLSTATE: &str = "22012";

/// Times are in seconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Behaviour {
    pub service: f64,
    pub login: f64,
    pub rows: usize,
    /// Every so many queries, one takes this much longer.
    pub stall: Option<(usize, f64)>,
    pub fails_every: Option<usize>,
    /// How many queries are served at once.
    pub pool: Option<usize>,
    /// How many connections are served, each from its first query until it closes.
    pub session_pool: Option<usize>,
}

/// One of the script's queries. Times are in seconds since 1970.
#[derive(Clone, Copy, Debug)]
pub struct Served {
    pub client: usize,
    /// When the client last heard from the server before it sent this one.
    pub not_before: f64,
    pub arrived: f64,
    pub answered: f64,
    pub failed: bool,
}

#[derive(Default)]
struct Account {
    arrivals: usize,
    /// By connection.
    last_heard: HashMap<usize, f64>,
    pool_free_at: Vec<f64>,
    in_session_pool: HashSet<usize>,
    served: Vec<Served>,
}

pub struct KnownServer {
    pub mock: Mock,
    account: Arc<Mutex<Account>>,
}

pub fn now() -> f64 {
    let since = SystemTime::now().duration_since(UNIX_EPOCH);
    since.unwrap().as_secs_f64()
}

fn pause(seconds: f64) {
    sleep(Duration::from_secs_f64(seconds.max(0.0)));
}

impl Account {
    /// When a query that has just arrived is to be answered, and whether with an error.
    fn admit(&mut self, behaviour: &Behaviour, arrived: f64) -> (f64, bool) {
        self.arrivals += 1;
        let is_due = |every: usize| self.arrivals.is_multiple_of(every);
        let stall = behaviour.stall.filter(|&(every, _)| is_due(every));
        let fails = behaviour.fails_every.is_some_and(is_due);
        let length = behaviour.service + stall.map_or(0.0, |(_, length)| length);
        let Some(free_at) = self.pool_free_at.iter_mut().min_by(|a, b| a.total_cmp(b)) else {
            return (arrived + length, fails);
        };
        *free_at = free_at.max(arrived) + length;
        (*free_at, fails)
    }
}

impl KnownServer {
    pub fn start(behaviour: Behaviour) -> Self {
        let account = Arc::new(Mutex::new(Account {
            pool_free_at: vec![0.0; behaviour.pool.unwrap_or(0)],
            ..Account::default()
        }));
        let (of_logins, of_queries) = (account.clone(), account.clone());
        let (of_leavers, left) = (account.clone(), Arc::new(Condvar::new()));
        let someone_left = left.clone();
        let mock = Mock::builder()
            .on_disconnect(move |connection| {
                (of_leavers.lock().unwrap().in_session_pool).remove(&connection);
                left.notify_all();
            })
            .on_connect(move |connection| {
                pause(behaviour.login);
                (of_logins.lock().unwrap().last_heard).insert(connection, now());
                None
            })
            .on_query(move |query| {
                let arrived = now();
                if query.sql.contains("clock_timestamp") {
                    return Reply::rows(&["now"], &[&[&format!("{:.0}", arrived * 1e6)]]);
                }
                let Some(client) = query.sql.strip_prefix("SELECT 'work', ") else {
                    return Reply::rows(&["none"], &[]);
                };
                let must_wait = |account: &mut Account| {
                    let served = &account.in_session_pool;
                    behaviour.session_pool == Some(served.len())
                        && !served.contains(&query.connection)
                };
                let account = someone_left.wait_while(of_queries.lock().unwrap(), must_wait);
                let mut account = account.unwrap();
                account.in_session_pool.insert(query.connection);
                let (due, failed) = account.admit(&behaviour, now());
                drop(account);
                pause(due - now());
                let (mut account, answered) = (of_queries.lock().unwrap(), now());
                let heard = account.last_heard.insert(query.connection, answered);
                account.served.push(Served {
                    client: client.trim_end_matches(';').parse().unwrap(),
                    not_before: heard.unwrap(),
                    arrived,
                    answered,
                    failed,
                });
                match failed {
                    true => Reply::error(SQLSTATE, "division by zero"),
                    false => Reply::rows(&["value"], &vec![&["1"][..]; behaviour.rows]),
                }
            })
            .start();
        KnownServer { mock, account }
    }

    /// In the order of the answers.
    pub fn served(&self) -> Vec<Served> {
        self.account.lock().unwrap().served.clone()
    }
}
