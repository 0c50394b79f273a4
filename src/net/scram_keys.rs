//! SCRAM keys, derived once for each password, salt and iteration count.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use super::task::{Task, lock};
use crate::conninfo::Secret;
use crate::wire::scram::{Challenge, Keys};

/// A pooler may make up a new salt for every connection.
const CAPACITY: usize = 64;

pub type Derivation = Arc<Task<Result<Keys, String>>>;

#[derive(Default)]
pub struct KeyCache(Mutex<VecDeque<(Secret, Challenge, Derivation)>>);

impl KeyCache {
    /// Attempts that ask while the keys are being derived share that work too.
    pub fn get(&self, password: &Secret, challenge: Challenge) -> Derivation {
        let mut entries = lock(&self.0);
        let mut known = entries.iter();
        if let Some((.., keys)) = known.find(|(p, c, _)| *c == challenge && p == password) {
            return Arc::clone(keys);
        }
        let keys = derive(password, challenge.clone());
        entries.truncate(CAPACITY - 1);
        entries.push_front((password.clone(), challenge, Arc::clone(&keys)));
        keys
    }
}

pub fn derive(password: &Secret, challenge: Challenge) -> Derivation {
    let password = password.clone();
    Task::compute(move || Keys::derive(password.expose(), &challenge))
}
