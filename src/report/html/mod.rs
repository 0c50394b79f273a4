//! One offline page.

use crate::record::Record;

pub fn of_run(_record: &Record) -> String {
    String::new()
}
