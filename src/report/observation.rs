use crate::record::Record;

pub fn text(_record: &Record) -> String {
    String::new()
}
