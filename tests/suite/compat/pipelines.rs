//! `\startpipeline`, `\syncpipeline` and `\endpipeline`.

use super::case::{Case, agree, script};

fn agree_in_extended_modes(cases: impl IntoIterator<Item = Case>) {
    agree(
        cases
            .into_iter()
            .flat_map(|case| case.in_modes(&["extended", "prepared"])),
    );
}

/// A script from its commands, in which `<`, `|` and `>` start, sync and end a pipeline.
pub fn pipeline(commands: &[&str]) -> Case {
    let spell = |command: &&str| match *command {
        "<" => "\\startpipeline\n".to_owned(),
        "|" => "\\syncpipeline\n".to_owned(),
        ">" => "\\endpipeline\n".to_owned(),
        other => format!("{other}\n"),
    };
    script(&commands.iter().map(spell).collect::<String>())
}

const DRAW: &str = "\\set n random(1, 100)";
const SELECT: &str = "SELECT :n::int;";

#[test]
fn traffic() {
    let scripts: [&[&str]; 8] = [
        &["<", DRAW, SELECT, DRAW, SELECT, ">"],
        &["<", ">"],
        &["<", "|", "|", ">"],
        &[
            DRAW, "<", SELECT, "|", SELECT, "|", "|", SELECT, ">", SELECT,
        ],
        &[
            DRAW, "<", "BEGIN;", SELECT, ">", SELECT, "<", SELECT, "END;", ">",
        ],
        &[
            "<",
            DRAW,
            "\\if :n > 50",
            SELECT,
            "\\else",
            "SELECT 'else';",
            "\\endif",
            ">",
        ],
        &[
            DRAW,
            "<",
            SELECT,
            "\\sleep 1 ms",
            "\\shell true",
            SELECT,
            ";",
            ">",
        ],
        &[
            DRAW,
            "\\if :n > 50",
            "<",
            "\\endif",
            SELECT,
            "\\if :n > 50",
            ">",
            "\\endif",
        ],
    ];
    let cases = scripts.map(|commands| pipeline(commands).with("-c 2 -t 3 -r"));
    let reconnecting = pipeline(scripts[0]).with("-C -t 2");
    let with_notices = pipeline(&["<", "SELECT notice('one');", "SELECT notice('two');", ">"]);
    agree_in_extended_modes(cases.into_iter().chain([reconnecting, with_notices]));
}

#[test]
fn misuse() {
    agree([pipeline(&["<", "SELECT 1;", ">"])
        .shows("cannot use pipeline mode with the simple query protocol")]);
    agree_in_extended_modes([
        pipeline(&["<", "<", ">"]).shows("already in pipeline mode"),
        pipeline(&[">"]).shows("(endpipeline) of script 0; not in pipeline mode"),
        pipeline(&["|"]).shows("(syncpipeline) of script 0; not in pipeline mode"),
        pipeline(&["<"])
            .with("-t 2")
            .shows("end of script reached with pipeline open"),
        pipeline(&["<", "SELECT 1;", "|"]).shows("end of script reached with pipeline open"),
        pipeline(&["<", "SELECT 1 AS a \\gset", ">"])
            .shows("\\gset is not allowed in pipeline mode"),
        pipeline(&["<", "SELECT 1 AS a \\aset", ">"])
            .shows("\\aset is not allowed in pipeline mode"),
        pipeline(&["<", "BEGIN;", ">"]).shows("without completing the last transaction"),
    ]);
}

#[test]
fn errors() {
    agree_in_extended_modes([
        pipeline(&["<", "SELECT 1;", "SELECT 1 / 0;", "SELECT 2;", ">"]).shows("division by zero"),
        pipeline(&[
            "<",
            "SELECT 1;",
            "|",
            "SELECT nothing;",
            "|",
            "SELECT 2;",
            ">",
        ])
        .shows("does not exist"),
        pipeline(&["<", "SELECT 1;", "\\set n 1 / 0", ">"]).shows("division by zero"),
        pipeline(&["<", "SELECT 1;", "VACUUM;", ">"]).shows("VACUUM cannot"),
        pipeline(&["<", "SET LOCAL work_mem = '1MB';", "SELECT 1;", ">"])
            .shows("WARNING:  SET LOCAL"),
        pipeline(&["<", "COPY (SELECT 1) TO STDOUT;", ">"]).shows("COPY is not supported"),
    ]);
}

/// Far more than the sockets hold, in both directions: a client that did not read while writing would hang.
#[test]
fn a_hundred_thousand_statements() {
    let statements = "SELECT 'enough text to fill the buffers';\n".repeat(100_000);
    agree([pipeline(&["<", &statements, ">"])
        .with("-M extended")
        .shows("processed: 1/1")]);
}

#[test]
fn transaction_blocks() {
    let table = "CREATE TEMP TABLE t (a int UNIQUE DEFERRABLE INITIALLY DEFERRED);";
    agree_in_extended_modes([
        pipeline(&[table, "<", "INSERT INTO t VALUES (1), (1);", ">"]).shows("duplicate key"),
        pipeline(&[
            table,
            "<",
            "INSERT INTO t VALUES (1), (1);",
            "|",
            "SELECT 1;",
            ">",
        ])
        .shows("duplicate key"),
        pipeline(&[table, "<", "LOCK t;", "SELECT 1;", ">"])
            .shows("can only be used in transaction blocks"),
        pipeline(&[table, "<", "SELECT 1;", "LOCK t;", ">"]),
        pipeline(&["<", "SELECT 1;", "|", "|", "SELECT 1 / 0;", ">"]).shows("division by zero"),
        pipeline(&[
            "<",
            "BEGIN;",
            "SAVEPOINT s;",
            "ROLLBACK TO s;",
            "COMMIT;",
            "COMMIT;",
            ">",
        ])
        .shows("WARNING"),
        pipeline(&["<", "SELECT 1 \\; SELECT 2;", ">"]).shows("multiple commands"),
    ]);
}
