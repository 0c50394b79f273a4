//! The server's errors and notices, as libpq prints them.

use super::*;

#[test]
fn errors_point_at_their_place() {
    let db = Database::empty();
    let padding = "1, ".repeat(40);
    let statements = [
        "SELECT\n\t1,\n\tmissing;".to_owned(),
        format!("SELECT missing, {padding} 1;"),
        format!("SELECT {padding} missing, {padding} 1;"),
        format!("SELECT {padding} missing;"),
        format!("SELECT '{}', 'é', missing, {padding} 1;", "界".repeat(41)),
        "SELECT 1 +".to_owned(),
        "DO 'BEGIN PERFORM missing; END';".to_owned(),
    ];
    for sql in statements {
        let output = like_pgbench(&sql, |command| {
            command.on(&db).env("PGCLIENTENCODING", "UTF8")
        });
        output.exits(2).stderr_has("^\n");
    }
}

#[test]
fn a_notice_during_start_up_is_shown() {
    let db = Database::empty();
    let output = like_pgbench("SELECT 1", |command| {
        let long_name = format!("application_name={}", "x".repeat(70));
        command.on(&db).arg(long_name)
    });
    output.succeeds().stderr_has("NOTICE:  identifier");
}
