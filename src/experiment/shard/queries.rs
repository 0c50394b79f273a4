use crate::admin::Control;
use crate::event::Failure;

/// The rows of a query whose columns are all integers.
pub fn integers(control: &mut Control, sql: &str) -> Result<Vec<Vec<i64>>, Failure> {
    let rows = control.query(sql).map_err(|error| error.to_failure(sql))?;
    let integer = |field: Option<String>| field?.parse().ok();
    let rows = rows
        .into_iter()
        .map(|row| row.into_iter().map(integer).collect());
    let rows: Option<_> = rows.collect();
    rows.ok_or_else(|| unexpected_answer(sql))
}

pub fn integer(control: &mut Control, sql: &str) -> Result<i64, Failure> {
    let first = integers(control, sql)?.into_iter().flatten().next();
    first.ok_or_else(|| unexpected_answer(sql))
}

fn unexpected_answer(sql: &str) -> Failure {
    Failure::new("the server's answer is not a number").detail(format!("Query was: {sql}"))
}
