//! `--setup` with what pg_dump writes, and with SQL that cannot run in a transaction.

use std::sync::LazyLock;

use super::builds::build;
use super::*;
use crate::support::{Database, Installation, Signal, Version, program, wait_until};

/// Fails unless the rows are whole and have statistics.
const HAS_ROWS: &str = "SELECT 1 / (count(*) = 3)::int FROM notes WHERE body IS NOT NULL;\n\
    SELECT 1 / (count(*) = 1)::int FROM notes WHERE body = 'SET transaction_timeout = 0;';\n\
    SELECT 1 / count(*) FROM pg_stats WHERE tablename = 'notes';";

static SHOP: LazyLock<Database> = LazyLock::new(|| {
    let db = Database::empty();
    db.query(
        r#"CREATE ROLE "dump's owner"; CREATE ROLE dump_reader;
        CREATE TABLE notes (body text); ALTER TABLE notes OWNER TO "dump's owner";
        INSERT INTO notes VALUES ('SET transaction_timeout = 0;'), ('\connect x'), ('é');
        GRANT SELECT ON notes TO dump_reader; CREATE POLICY p ON notes TO dump_reader USING (true);
        CREATE TABLE pgbench_tellers (tid int);"#,
    );
    db
});

/// The command, with a dump of the shop in its directory, named `dump`.
fn with_dump(command: Cmd, options: &str) -> Cmd {
    let pg_dump = program(Installation::any().bindir().join("pg_dump")).on(&*SHOP);
    let file = command.dir().join("dump");
    pg_dump.words(options).arg("-f").arg(file).run().succeeds();
    command.script(HAS_ROWS)
}

fn temporary() -> Cmd {
    let bindir = Installation::any().quick_bindir().display();
    rbench().words(format!("--temp-server={bindir} -I t -n -t 1"))
}

#[test]
fn every_format_loads_into_a_temporary_server() {
    for format in ["-Fp -Z1", "-Ft", "-Fd"] {
        let out = with_dump(temporary(), format).words("--setup dump").run();
        assert_eq!(out.succeeds().processed(), 1, "{format}");
    }
}

#[test]
fn a_new_dump_loads_into_an_old_build() {
    let Some(old) = Installation::of(Version::Pg95) else {
        return;
    };
    for format in ["-Fp", "-Fc"] {
        let builds = [build("old", old), build("new", Installation::any())];
        let sweep = quick("sweep").args(builds).words("--rounds 1 -I t");
        let out = with_dump(sweep, format).words("--setup dump").run();
        assert_eq!(run_counts(&saved(out.succeeds())), [[1, 1]], "{format}");
    }
}

#[test]
fn a_dump_that_would_not_arrive_whole_is_refused() {
    let db = Database::empty();
    let sweep = || {
        quick("sweep")
            .on(&db)
            .words("--rounds 1 --setup server:dump")
    };
    let out = with_dump(sweep(), "--create").run();
    out.exits(2).stderr_has("goes to another database, in line");

    let cut = with_dump(sweep(), "-Fp");
    let text = std::fs::read_to_string(cut.dir().join("dump")).unwrap();
    let out = cut.file("dump", &text[..text.find('é').unwrap()]).run();
    out.exits(2).stderr_has("the dump \"dump\" is cut short");
    assert_eq!(db.count("SELECT count(*) FROM pg_stat_user_tables"), 0);

    let out = sweep().file("dump", "PGDMP\x01").run();
    (out.exits(2)).stderr_has("pg_restore could not read \"dump\"");
}

#[test]
fn sql_may_be_of_the_kind_that_cannot_run_in_a_transaction() {
    let db = Database::empty();
    let sweep = |sql| {
        let sweep = quick("sweep").on(&db).script("SELECT FROM t;");
        (sweep.file("s.sql", sql).words("--setup s.sql --rounds 1")).run()
    };
    sweep(
        "CREATE TABLE t (a int);\nCOPY t FROM stdin;\n7\n\\.\nCREATE INDEX CONCURRENTLY i ON t (a)",
    )
    .succeeds();
    assert_eq!(db.query("SELECT a, 'i'::regclass FROM t"), "7|i");

    (sweep("VACUUM t;\nBEGIN;").exits(2)).stderr_has("--setup left a transaction open");
    let out = sweep("VACUUM t;\n\nCREATE ROLE r PASSWORD 'x' 'hunter2';");
    (out.exits(2).lacks("hunter2")).stderr_has("could not run \"s.sql\": line 3: ERROR");
}

#[test]
fn a_file_that_must_be_unpacked_is_refused_with_the_program_for_it() {
    let packed = rbench().file("dump", b"\x28\xB5\x2F\xFD\0");
    let out = packed.words("--temp-server --setup dump").run();
    out.exits(1).stderr_has("unpack it with zstdcat");
}

#[test]
fn a_single_run_sets_up_only_a_temporary_server() {
    let out = rbench().file("s.sql", "").words("--setup s.sql").run();
    (out.exits(1)).stderr_has("--setup is allowed only with --temp-server");
}

#[test]
fn an_interrupt_ends_the_wait_for_a_pg_restore_that_hangs() {
    let db = Database::empty();
    // It lists the archive, and then hangs: at once, or after it has given the schema.
    let schema = "*--schema-only*) echo '-- PostgreSQL database dump complete'; exit ;;";
    for case in ["", schema] {
        let hangs = format!(
            "#!/bin/sh\ncase \"$*\" in --list*) exit ;; {case} esac\n: >hanging; exec sleep 600"
        );
        let sweep = (quick("sweep").on(&db).script("SELECT 1;"))
            .file("dump", "PGDMP")
            .file("pg_restore", hangs);
        let directory = sweep.dir().to_owned();
        let chmod = program("chmod").arg("+x").arg(directory.join("pg_restore"));
        chmod.run().succeeds();
        let path = format!(
            "{}:{}:/usr/bin:/bin",
            directory.display(),
            Installation::any().quick_bindir().display()
        );
        let running = sweep.env("PATH", path).words("--setup server:dump").spawn();
        wait_until("pg_restore hangs", || directory.join("hanging").exists());
        running.signal(Signal::SIGINT);
        running.wait().exits(130);
    }
}
