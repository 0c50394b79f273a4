//! What `--setup` may do, and to which server.

use crate::support::{
    Cmd, Database, Installation, Output, PgBouncer, PoolMode, Signal, Target, program, rbench,
    wait_until,
};

const QUICK: &str = "-n -T 30ms --warmup 0";

fn sweep(target: &impl Target) -> Cmd {
    let sweep = rbench().arg("sweep").on(target).script("SELECT 1;");
    sweep.words(QUICK).words("--rounds 1")
}

fn set_up(target: &impl Target, sql: impl AsRef<[u8]>) -> Output {
    sweep(target)
        .file("s.sql", sql)
        .words("--setup s.sql")
        .run()
}

fn temporary() -> Cmd {
    let bindir = Installation::any().quick_bindir().display();
    rbench().words(format!("--temp-server={bindir} -I t -n -t 1"))
}

/// Of a database whose table `item` has the one row 7.
fn dump(options: &str) -> Vec<u8> {
    let db = Database::empty();
    db.query("CREATE TABLE item (id int PRIMARY KEY); INSERT INTO item VALUES (7)");
    let pg_dump = program(Installation::any().bindir().join("pg_dump")).on(&db);
    let output = pg_dump.words(options).words("-f dump").run();
    std::fs::read(output.succeeds().dir().join("dump")).unwrap()
}

#[test]
fn a_dump_reaches_a_running_server_only_under_its_name() {
    let db = Database::empty();
    db.query("CREATE TABLE item (id int PRIMARY KEY); INSERT INTO item VALUES (1), (2)");
    let clean = String::from_utf8(dump("--clean")).unwrap();
    let bare = clean.lines().filter(|line| !line.starts_with("--"));
    let bare = Vec::from_iter(bare).join("\n");
    let build = format!(
        "--build=new={}",
        Installation::any().quick_bindir().display()
    );
    let compare = || {
        let targets = [format!("--server=now={}", db.conninfo()), build.clone()];
        rbench().arg("compare").args(targets).script("SELECT 1;")
    };
    let plan = "format_version = 1\nsetup = 'dump'";
    for command in [
        compare().words("--setup dump"),
        compare().file("a", dump("-Fc")).words("--setup a"),
        compare().file("bare", bare).words("--setup bare"),
        compare().file("s.sql", "\\i dump").words("--setup s.sql"),
        compare().stdin(&clean).words("--setup -"),
        compare().file("p.toml", plan).words("--plan p.toml"),
        compare().words("--reset dump"),
        sweep(&db).words("--setup dump"),
    ] {
        let output = command.file("dump", &clean).run();
        assert_ne!(output.code, Some(0));
        output.stderr_has("would be loaded into the running server");
        assert_eq!(db.count("SELECT sum(id) FROM item"), 3);
    }
    let named = sweep(&db).file("dump", &clean).words("--setup server:dump");
    named.run().succeeds();
    assert_eq!(db.query("TABLE item"), "7");
}

#[test]
fn a_dump_of_the_public_schema_loads_into_a_new_server() {
    for options in ["-Fc -n public", "--clean -n public"] {
        let command = temporary().file("dump", dump(options));
        let command = command.script("SELECT id FROM item \\gset\n\\assert :id = 7");
        assert_eq!(
            command.words("--setup dump").run().succeeds().processed(),
            1
        );
    }
}

#[test]
fn sql_loads_as_with_psql() {
    let db = Database::empty();
    set_up(&db, include_bytes!("../../fixtures/setup/latin1.sql")).succeeds();
    assert_eq!(db.query("TABLE item"), "Köln");
    set_up(&db, "select 'CREATE TABLE made AS SELECT 5' \\gexec").succeeds();
    assert_eq!(db.query("TABLE made"), "5");
    set_up(&db, format!("\\c {}\nDELETE FROM made;", db.name())).succeeds();
    assert_eq!(db.query("TABLE made"), "");
}

#[test]
fn sql_for_another_database_is_refused_before_any_file_is_loaded() {
    let db = Database::empty();
    for command in [sweep(&db), temporary().script("SELECT 1;")] {
        let output = (command.file("first.sql", "CREATE TABLE first ()"))
            .file("s.sql", include_str!("../../fixtures/setup/other-db.sql"))
            .words("--setup first.sql --setup s.sql")
            .run();
        (output.exits(1)).stderr_has("goes to another database, in line 3 of \"s.sql\"");
    }
    assert_eq!(db.count("SELECT count(*) FROM pg_stat_user_tables"), 0);
    let stores = "SELECT count(*) FROM pg_database WHERE datname = 'store'";
    assert_eq!(db.count(stores), 0);
}

#[test]
fn alter_system_is_refused_before_anything_is_loaded() {
    let db = Database::empty();
    let alter = "alter /* all */ SYSTEM SET log_temp_files = 12345";
    for (command, option, sql) in [
        (
            sweep(&db),
            "--setup",
            format!("CREATE TABLE t ();\n{alter}"),
        ),
        (sweep(&db), "--setup", format!("\nSELECT '{alter}' \\gexec")),
        (sweep(&db), "--reset", format!("\n{alter}")),
        (temporary(), "--setup", format!("\n{alter}")),
    ] {
        let output = command.file("s.sql", sql).args([option, "s.sql"]).run();
        (output.exits(1)).stderr_has("not allowed, in line 2 of \"s.sql\"; use --set");
    }
    assert_eq!(db.count("SELECT count(*) FROM pg_stat_user_tables"), 0);
    let written = "SELECT count(*) FROM pg_file_settings WHERE setting = '12345'";
    assert_eq!(db.count(written), 0);
    set_up(&db, format!("SELECT '{alter}'; -- {alter}")).succeeds();
}

#[test]
fn a_setting_that_cannot_reach_the_clients_is_refused() {
    let db = Database::empty();
    let targets = ["old", "new"].map(|name| format!("--server={name}={}", db.conninfo()));
    let compare = rbench().arg("compare").args(targets).script("SELECT 1;");
    let output = (compare.file("set.sql", "SET enable_indexscan=off"))
        .words(QUICK)
        .words("--setup new:set.sql --rounds 2")
        .run();
    assert_ne!(output.code, Some(0));
    (output.lacks("equivalent")).stderr_has("sets \"enable_indexscan\" only for its own session");

    for (sql, name) in [
        (
            "SET enable_indexscan = off; ANALYZE pg_am",
            "enable_indexscan",
        ),
        ("VACUUM pg_am; SET work_mem = '77MB'", "work_mem"),
        ("VACUUM pg_am; SET app.mode = 'new'", "app.mode"),
        ("SELECT set_config('app.mode', 'new', false)", "app.mode"),
        ("DO $$BEGIN SET work_mem = '77MB'; END$$", "work_mem"),
    ] {
        (set_up(&db, sql).exits(2))
            .stderr_has(&format!("sets \"{name}\" only for its own session"))
            .stderr_has("use --set");
    }
    let reset = sweep(&db).file("r.sql", "SET work_mem = '77MB'");
    (reset.words("--reset r.sql").run().exits(2)).stderr_has("--reset sets \"work_mem\"");
}

#[test]
fn a_setting_may_serve_the_later_statements_of_its_file() {
    let db = Database::empty();
    for sql in [
        "CREATE SCHEMA s; SET search_path = s; SET maintenance_work_mem = '77MB'; CREATE TABLE t (a int)",
        "SET enable_nestloop = off; INSERT INTO s.t SELECT 1; VACUUM s.t; SET enable_sort = on",
        "DO $$BEGIN SET work_mem = '77MB'; UPDATE s.t SET a = 1; END$$",
        "SET app.mode = 'load'; SET enable_seqscan = off; RESET ALL",
    ] {
        set_up(&db, sql).succeeds();
    }
    assert_eq!(db.query("TABLE s.t"), "1");
}

#[test]
fn no_file_leaves_a_setting_in_a_poolers_sessions() {
    let db = Database::empty();
    let Some(pooler) = PgBouncer::start(&db, PoolMode::Transaction) else {
        return;
    };
    let sql = "SET work_mem = '77MB'; SELECT 1";
    for (option, file) in [
        ("--setup=f", sql.into()),
        ("--reset=f", sql.into()),
        ("--setup=server:f", dump("-Fc")),
    ] {
        let output = sweep(&pooler).file("f", file).arg(option).run();
        (output.exits(1)).stderr_has("would stay in the pooler's sessions");
    }
    set_up(&pooler, sql.replace("SET", "SET LOCAL")).succeeds();
    let output = sweep(&pooler).words("--set work_mem=77MB").run();
    assert_ne!(output.code, Some(0));
    assert_eq!(pooler.query("SHOW work_mem"), db.query("SHOW work_mem"));
}

#[test]
fn an_interrupt_cancels_the_statement_that_psql_runs() {
    let db = Database::empty();
    let sql = "\\set seconds 600\nSELECT pg_sleep(:seconds);";
    let running = sweep(&db).file("s.sql", sql).words("--setup s.sql").spawn();
    let sleepers = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() \
        AND state = 'active' AND query LIKE 'SELECT pg_sleep(600)%'";
    wait_until("the statement runs", || db.count(sleepers) == 1);
    running.signal(Signal::SIGINT);
    running.wait().exits(130);
    wait_until("the statement has ended", || db.count(sleepers) == 0);
}
