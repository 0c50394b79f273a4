//! With pgbench's options, `-i` says, sends and makes what pgbench does.

use super::snapshot;
use crate::support::{
    Cmd, Database, Proxy, Server, Target, Version, mask_timings, pgbench, rbench_as_pgbench,
};

#[derive(Debug, PartialEq)]
struct Outcome {
    code: Option<i32>,
    stdout: String,
    stderr: String,
    /// Without the rows, which pgbench sends one to a message.
    statements: Vec<String>,
    tables: Option<String>,
}

fn outcome(command: Cmd, target: &impl Target, proxy: &Proxy, arguments: &[&str]) -> Outcome {
    target.query(
        "drop table if exists pgbench_accounts, pgbench_branches, pgbench_history, pgbench_tellers",
    );
    let output = command.on(proxy).arg("-i").args(arguments).run();
    let mut statements: Vec<_> = proxy.take().iter().flat_map(|r| r.messages()).collect();
    statements.retain(|message| message.starts_with(['Q', 'P']));
    Outcome {
        code: output.code,
        tables: (output.code == Some(0)).then(|| snapshot(target)),
        stderr: mask_timings(&output.stderr),
        stdout: output.stdout,
        statements,
    }
}

#[track_caller]
fn assert_alike(target: &impl Target, arguments: &[&str], code: i32) {
    let Some(pgbench) = pgbench() else { return };
    let proxy = Proxy::start(target);
    let theirs = outcome(pgbench, target, &proxy, arguments);
    assert_eq!(theirs.code, Some(code), "{theirs:#?}");
    let ours = outcome(rbench_as_pgbench(), target, &proxy, arguments);
    assert!(ours == theirs, "{arguments:?}\n{ours:#?}\n{theirs:#?}");
}

#[track_caller]
fn assert_all_alike(target: &impl Target, lines: &[&str], code: i32) {
    for line in lines {
        assert_alike(target, &line.split_whitespace().collect::<Vec<_>>(), code);
    }
}

#[test]
fn plain_tables() {
    let lines = ["--foreign-keys", "-I dtGv -n -F 50 --unlogged-tables"];
    assert_all_alike(&Database::empty(), &lines, 0);
}

#[test]
fn partitions() {
    let lines = [
        "-q --partitions=3 --unlogged-tables -F 90",
        "-I dtpf --partitions=2 --partition-method=hash",
        "-I dt --partitions=1",
    ];
    assert_all_alike(&Database::empty(), &lines, 0);
}

#[test]
fn keys_are_bigint_from_scale_20000() {
    let db = Database::empty();
    let key = "select atttypid::regtype from pg_attribute \
               where attrelid = 'pgbench_accounts'::regclass and attname = 'aid'";
    for (options, expected) in [
        ("-s 19999", "integer"),
        ("-s 20000", "bigint"),
        ("-s 2147483647 --partitions=3", "bigint"),
    ] {
        let line = format!("-I dt {options}");
        assert_all_alike(&db, &[&line], 0);
        rbench_as_pgbench()
            .on(&db)
            .arg("-i")
            .words(line)
            .run()
            .succeeds();
        assert_eq!(db.query(key), expected);
    }
}

#[test]
fn steps_may_repeat_and_have_spaces() {
    let db = Database::empty();
    assert_alike(&db, &["-I", " d t  d t v p f", "--foreign-keys"], 0);
}

#[test]
fn tablespace_names_stay_text() {
    let server = Server::builder().start();
    let directory = server.owned_dir("space");
    server.query(&format!(
        r#"create tablespace "a ""b; c" location '{}'"#,
        directory.display()
    ));
    let names = [r#"--tablespace=a "b; c"#, r#"--index-tablespace=a "b; c"#];
    assert_alike(&server, &["-Idtp", names[0], names[1]], 0);
    assert_alike(&server, &["-Idtp", "--partitions=2", names[0]], 0);
}

#[test]
fn errors() {
    let db = Database::empty();
    let lines = [
        "-I dx",
        "-I g",
        "-I v",
        "-I tt",
        "-I tpp",
        "--tablespace=nowhere",
        "no_such_database",
    ];
    assert_all_alike(&db, &lines, 1);
    assert_alike(&db, &["-I", ""], 1);
}

#[test]
fn postgresql_13() {
    let Some(server) = Server::builder_for(Version::Pg13) else {
        return;
    };
    assert_all_alike(&server.start(), &["-I dtgp --partitions=2"], 0);
}

#[test]
fn postgresql_9_5() {
    let Some(server) = Server::builder_for(Version::Pg95) else {
        return;
    };
    let server = server.start();
    assert_all_alike(&server, &["--foreign-keys"], 0);
    assert_all_alike(&server, &["--partitions=2"], 1);
}
