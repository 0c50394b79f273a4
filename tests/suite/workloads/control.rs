//! `\for`, `\assert` and `\rollback`.

use super::{MODES, running};
use crate::support::{Database, Mock, Signal, Target, number_at, wait_until};

#[test]
fn loops_are_inclusive_and_nest() {
    let script = r"\set n 2
        \for i -1 :n - 1
          \for j (:i + 1) 1
            SELECT :i, :j;
            \set j 99
          \endfor
        \endfor
        \for i 9223372036854775807 9223372036854775807
          SELECT :i;
        \endfor";
    let mock = Mock::builder().start();
    running(&mock, script, "-t 1").run().succeeds();
    let expected = ["-1, 0", "-1, 1", "0, 1", "9223372036854775807"];
    assert_eq!(
        mock.queries(),
        expected.map(|list| format!("SELECT {list};"))
    );
}

#[test]
fn a_loop_fills_a_pipeline() {
    let script = r"\startpipeline
        \for i 1 1000
          \set s 'row ' || :i
          INSERT INTO t VALUES (:i, :'s', txid_current());
          \if :i % 400 = 0
            \syncpipeline
          \endif
        \endfor
        \endpipeline";
    let db = Database::empty();
    db.query("CREATE TABLE t (i int, s text, transaction int8)");
    for mode in ["extended", "prepared"] {
        running(&db, script, &format!("-t 2 -r -M {mode}"))
            .run()
            .succeeds();
        let totals =
            "SELECT sum(i), count(DISTINCT transaction) FROM t WHERE s = 'row ' || i; TRUNCATE t";
        assert_eq!(db.query(totals), "1001000|6");
    }
}

#[test]
fn an_endless_loop_lets_others_work_and_heeds_a_signal() {
    for body in ["", "\\set s random_string(10000, 10000)"] {
        let script = format!(
            "\\if :client_id = 0\n\\for i 1 9223372036854775807\n{body}\n\\endfor\n\\endif\nSELECT 'work';"
        );
        let mock = Mock::builder().start();
        let run = running(&mock, script, "-c 2 -T 600").spawn();
        wait_until("the other client works", || mock.queries_with("work") > 100);
        run.signal(Signal::SIGINT);
        assert!(run.wait().exits(130).processed() >= 100);
    }
}

#[test]
fn assertions_and_rollbacks_undo_the_transaction_and_are_counted_apart() {
    let script = r"\set n sequence()
        BEGIN;
        INSERT INTO t VALUES (:n) RETURNING n % 5 AS rest \gset
        \assert :rest <> 0 'number ' || :n || ' is round'
        \if :rest <= 2
          \rollback
        \endif
        COMMIT;";
    let db = Database::empty();
    db.query("CREATE TABLE t (n int)");
    for mode in MODES {
        let options = format!("-t 10 -M {mode} --max-tries=3 --failures-detailed -l --json=r.json");
        let output = running(&db, script, &options).run();
        output
            .succeeds()
            .stdout_has("actually processed: 4/10")
            .stdout_has("number of assertion failures: 2 (20.000%)")
            .stdout_has("number of transactions rolled back: 4 (40.000%)")
            .stderr_has("failed an assertion in command 3 of script 0: number 5 is round")
            .lacks("number 10 is round");
        let result = output.result("r.json");
        let counts = ["failed", "failures.assertion", "rolled_back", "retried"]
            .map(|name| number_at(&result, &format!("transactions.{name}")));
        assert_eq!(counts, [2.0, 2.0, 4.0, 0.0]);
        let log = &output.files("pgbench_log")[0].1;
        let logged = [" assertion ", " rollback "].map(|word| log.matches(word).count());
        assert_eq!(logged, [2, 4]);
        assert_eq!(
            db.query("SELECT n FROM t ORDER BY n; TRUNCATE t"),
            "3\n4\n8\n9"
        );
    }
}

#[test]
fn an_open_pipeline_is_dropped_by_an_assertion_and_refuses_a_rollback() {
    let db = Database::empty();
    db.query("CREATE TABLE t (n int)");
    let run = |command: &str| {
        let script = format!(
            "\\set n sequence()\n\\startpipeline\nINSERT INTO t VALUES (:n);\n{command}\n\\endpipeline"
        );
        running(&db, script, "-t 3 -M prepared").run()
    };
    run("\\assert :n <> 2 two is out")
        .succeeds()
        .stderr_has("two is out");
    run("\\rollback")
        .exits(2)
        .stderr_has("\\rollback is not allowed in pipeline mode");
    assert_eq!(db.query("SELECT n FROM t ORDER BY n"), "1\n3");
}
