//! Setting variables from a data file.

use super::feed::Feed;
use super::value::{Kind, Value};
use super::{Slot, Stream, Variables};

/// A `\next`.
#[derive(Clone, Debug)]
pub struct Next {
    pub feed: Feed,
    /// The variable of each column.
    pub(super) slots: Vec<Slot>,
}

impl Next {
    /// Sets the variables from the client's next row. False if it has had all its unique rows.
    pub fn take_row(&self, variables: &mut Variables, stream: &mut Stream, clients: u32) -> bool {
        let Some(row) = self.feed.next_row(stream, clients) else {
            return false;
        };
        for (slot, (kind, cell)) in self.slots.iter().zip(row) {
            match kind {
                Kind::Null => variables.set(*slot, Value::NULL),
                _ => variables.set_textual(*slot, kind, cell),
            }
        }
        true
    }
}
