use super::*;

fn refusal(script: impl AsRef<[u8]>, terminal: bool) -> String {
    compiled(script)
        .unwrap_err()
        .to_failure()
        .as_shown(terminal, false)
        .to_string()
}

#[test]
fn semicolons_that_end_nothing() {
    for sql in [
        "select ';', \";\", E'\\';', $$;$$, $a$;$$;$a$ -- ;\n /* ; /* ; */ ; */;",
        "select (;);",
        "select $1.e'\\';';",
        "select a$b$, $1;",
        "select E'a'\n'\\';';",
        "create or replace function f() begin atomic select case when a then b end; end;",
    ] {
        assert_eq!(run(format!(" -- a\n {sql} next")), [sql, "next"]);
    }
    assert_eq!(
        run("begin; a \\; b\\:c; 'open; \\x"),
        ["begin;", "a ; b:c;", "'open; \\x"]
    );
}

#[test]
fn deep_comments_and_parentheses_need_no_stack() {
    let sql = ["/*", "*/", "(;", ")"]
        .map(|mark| mark.repeat(10_000))
        .concat()
        + ";";
    assert_eq!(run(format!("{sql}next")), [&sql, "next"]);
}

#[test]
fn substitution_is_blind() {
    let shown = run_with("select ':v', 1::v, :v:v, :vv, :1", ":v").unwrap();
    assert_eq!(shown, ["select ':v', 1::v, :v:v, :vv, :1"]);
    assert_eq!(
        run_with("':v', 1::v, :v:v", "7").unwrap(),
        ["'7', 1::v, 77"]
    );

    let program = compiled(b"select '\xE9', :a, :\xE9, :a::int").unwrap();
    let Op::Sql(sql) = &program.commands[0].op else {
        panic!("not SQL")
    };
    assert_eq!(sql.parameterized(), b"select '\xE9', $1, $2, $3::int");
    assert_eq!(sql.references[0].slot, sql.references[2].slot);
}

#[test]
fn each_branch_can_be_taken() {
    let script =
        "\\if :v = 1\na\n\\elif :v < 4\n\\if :v = 2\nb\n\\else\nc\n\\endif\n\\else\nd\n\\endif\ne";
    for (value, branch) in [("1", "a\n"), ("2", "b\n"), ("3", "c\n"), ("4", "d\n")] {
        assert_eq!(run_with(script, value).unwrap(), [branch, "e"]);
    }
}

#[test]
fn sleeps_and_shell_lines() {
    let script = "\\sleep 5ms\n\\SLEEP :v US\n\\sleep 3600\n\\shell echo :v ::v a:v";
    assert_eq!(
        run_with(script, "1.9").unwrap(),
        ["5000", "1", "3600000000", "echo 1.9 :v a:v"]
    );
}

#[test]
fn the_old_dialect_is_recognised() {
    let old = "\\setrandom 1st 1 1000000;\nBEGIN\n\n-- note\nSELECT :1st, '1:2'; SELECT 2\nEND;";
    assert_eq!(run(old), ["BEGIN", "SELECT 43449, '1:2'; SELECT 2", "END;"]);
    assert_eq!(
        compiled(old).unwrap().warnings,
        ["f:1: \\setrandom reads \"1000000;\" as 1000000"]
    );

    assert_eq!(
        run("\\setrandom a 1 1000 GAUSSIAN 2.5\nSELECT :a\nFROM t;"),
        ["SELECT 463\nFROM t;"]
    );
    assert_eq!(
        run("\\setrandom a 1 1000 exponential 3\nSELECT (\nSELECT :a);"),
        ["SELECT (\nSELECT 14);"]
    );
    assert_eq!(run("-- \\setrandom\nBEGIN\nEND"), ["BEGIN\nEND"]);
}

#[test]
fn an_old_script_may_have_a_statement_on_two_lines() {
    let commands = |sql: &str| run(format!("\\setrandom k 1 9\n{sql}")).len();
    for sql in [
        "INSERT INTO t (a)\nVALUES (:k);",
        "INSERT INTO t (a) -- values\nSELECT :k;",
        "INSERT INTO t VALUES (1) ON CONFLICT (a)\nDO NOTHING;",
        "INSERT INTO t\nSELECT :k;",
        "UPDATE t\nSET a = :k;",
        "WITH w AS (SELECT 1)\nSELECT :k;",
        "WITH w AS (SELECT 1) UPDATE t\nSET a = :k;",
        "SELECT 1 UNION ALL\nSELECT :k;",
        "SELECT a FROM t FOR\nUPDATE;",
        "SELECT CASE WHEN a THEN b\nEND;",
        "EXPLAIN (ANALYZE)\nSELECT :k;",
        "ALTER TABLE t\nSET (fillfactor = 50);",
    ] {
        assert_eq!(commands(sql), 1, "{sql}");
    }
    for sql in [
        "INSERT INTO t VALUES (:k)\nSELECT 1",
        "INSERT INTO t (SELECT :k)\nSELECT 1",
        "UPDATE t SET a = :k\nSET b = on",
        "SELECT a FROM t FOR UPDATE\nDISCARD ALL",
        "WITH w AS (SELECT 1) SELECT a FROM t FOR UPDATE\nEND",
    ] {
        assert_eq!(commands(sql), 2, "{sql}");
    }
}

#[test]
fn a_pipe_gets_pgbenchs_lines() {
    assert_eq!(
        refusal("\n\\set x 1 + foo(2)", false),
        "f:2: unexpected function name (foo) in command \"set\"\n\\set x 1 + foo(2)\n             ^ error found here"
    );
}

#[test]
fn a_terminal_gets_the_place_and_a_suggestion() {
    let expected = "\
f:3:6: unexpected function name (radnom)
  |
3 | :é + radnom(1, 2)
  |      ^^^^^^
  |
  = help: there is no such function; did you mean random?";
    assert_eq!(
        refusal("select 1;\n\\set x \\\n:é + radnom(1, 2)", true),
        expected
    );

    for (script, advice) in [
        ("\\slep 1", "did you mean \\sleep?"),
        ("\\set x scale * 2", "a variable is written :scale"),
        ("\\set x 1;", "without a semicolon"),
        ("\\set x hash()", "hash(value, [seed])"),
        ("\\set x (1", "expected an operator or \")\""),
        ("\\if 1 < 2 < 3", "cannot be chained"),
        ("select 1;\n\\if 1\nselect 2;", "2 | \\if 1"),
    ] {
        let shown = refusal(script, true);
        assert!(shown.contains(advice), "{shown}");
    }
}
