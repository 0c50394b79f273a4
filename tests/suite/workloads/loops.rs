//! `\while`, `\foreach` and `\break`.

use super::check::{check, finds};
use super::{MODES, running};
use crate::support::{Database, Mock, Target};

#[test]
fn a_break_leaves_only_the_innermost_loop() {
    let script = r"\set n 0
        \while :n < 3
          \set n :n + 1
          \for i 1 9
            \if :i > :n
              \break
            \endif
            SELECT :n, :i;
          \endfor
          \if :n = 2
            \break
          \endif
        \endwhile
        \while :n < 2
          \set n :n / 0
        \endwhile
        SELECT :n;";
    let mock = Mock::builder().start();
    running(&mock, script, "-t 1").run().succeeds();
    let expected = ["1, 1", "2, 1", "2, 2", "2"].map(|list| format!("SELECT {list};"));
    assert_eq!(mock.queries(), expected);
}

#[test]
fn foreach_nests_and_its_body_may_do_anything() {
    let script = r"BEGIN;
        SELECT n, repeat('é''s', n) AS word FROM generate_series(0, 3) n \foreach
          SELECT generate_series(1, :n) AS n \foreach inner_
            \if :inner_n = 3
              \break
            \endif
            INSERT INTO t VALUES (:n, :inner_n, :'word') RETURNING a + b AS sum \gset
            \assert :sum = :n + :inner_n
          \endforeach
        \endforeach
        COMMIT;";
    let db = Database::empty();
    db.query("CREATE TABLE t (a int, b int, word text)");
    for mode in MODES {
        let output = running(&db, script, &format!("-c 2 -t 2 -r -M {mode}")).run();
        assert_eq!(output.succeeds().processed(), 4);
        let rows = "SELECT a, b, count(*) FROM t WHERE word = repeat('é''s', a) \
            GROUP BY a, b ORDER BY a, b; TRUNCATE t";
        assert_eq!(db.query(rows), "1|1|4\n2|1|4\n2|2|4\n3|1|4\n3|2|4");
    }
}

#[test]
fn foreach_takes_rows_up_to_its_limit_and_says_what_it_cannot_take() {
    let db = Database::empty();
    let run = |query: &str| {
        let script = format!(
            "\\set sum 0\n{query} \\foreach\n\\set sum :sum + :n\n\\endforeach\n\\assert :sum = 5000050000"
        );
        running(&db, script, "-t 1").run()
    };
    assert_eq!(
        run("SELECT generate_series(1, 100000) AS n")
            .succeeds()
            .processed(),
        1
    );
    for (query, reason) in [
        (
            "SELECT generate_series(1, 100001) AS n",
            "at most 100000 rows and 64 MiB",
        ),
        (
            "SELECT repeat('x', 1000000) AS n FROM generate_series(1, 70)",
            "64 MiB",
        ),
        ("SELECT 1 AS n \\; SET work_mem = 1000", "needs a query"),
        ("SELECT 1", "\"?column?\" cannot name a variable"),
    ] {
        run(query).exits(2).stderr_has(reason);
    }
}

#[test]
fn check_knows_the_loops() {
    for (script, code, finding) in [
        (
            "\\break",
            1,
            ("error: s.sql:1:1: \\break outside a loop", "innermost"),
        ),
        (
            "\\while random(0, 1)",
            1,
            ("error: s.sql:1:1: \\while without", "\\endwhile"),
        ),
        (
            "\\while :mor\n\\set more 0\n\\break\n\\endwhile",
            1,
            ("error: s.sql:1:8: nothing sets", ":more?"),
        ),
        (
            "\\foreach\n\\endforeach",
            1,
            ("error: s.sql:1:1: \\foreach must follow", "query"),
        ),
        (
            "\\set n 1\n\\while :n\n\\set m 0\n\\endwhile",
            0,
            ("warning: s.sql:2:1: nothing in this loop", "\\break"),
        ),
        (
            "\\startpipeline\nSELECT 1 AS n \\foreach\n\\endforeach\n\\endpipeline",
            1,
            (
                "error: s.sql:2:1: \\foreach is not allowed",
                "out of the pipeline",
            ),
        ),
        (
            "\\for i 1 2\nBEGIN;\n\\if :i = 1\n\\break\n\\endif\nCOMMIT;\n\\endfor",
            0,
            (
                "warning: s.sql:2:1: this transaction may still be open",
                "COMMIT",
            ),
        ),
        (
            "\\for i 1 2\n\\startpipeline\n\\break\n\\endpipeline\n\\endfor",
            1,
            ("error: s.sql:3:1: \\break leaves", "\\endpipeline"),
        ),
    ] {
        finds(script, code, &[finding]);
    }
    let script = "SELECT id FROM t \\foreach\nSELECT :id;\n\\endforeach\n\
        \\set more 1\n\\while :more\nSELECT more FROM t \\gset\n\\endwhile";
    let output = check(script).arg("--show=1").run();
    output
        .stderr_has("0 errors, 0 warnings")
        .stdout_has("-- for each row:\nSELECT 1;\n");
    assert_eq!(output.stdout.matches("SELECT more").count(), 1);
}
