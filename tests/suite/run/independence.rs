//! Nothing that one client waits for holds up another on its thread. In each test one client waits
//! until the other has got ahead, so a thread that blocked would never finish.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::support::{Database, Mock, Reply, Target, program, rbench, wait_until};

#[test]
fn a_slow_connect_holds_up_no_one() {
    let queries = Arc::new(AtomicUsize::new(0));
    let seen = queries.clone();
    let mock = Mock::builder()
        .on_connect(move |number| {
            // Number 0 is the control connection.
            if number == 1 {
                wait_until("the other client is done", || seen.load(SeqCst) >= 5);
            }
            None
        })
        .on_query(move |_| {
            queries.fetch_add(1, SeqCst);
            Reply::ok()
        })
        .start();
    let output = rbench()
        .on(&mock)
        .script("SELECT 1;")
        .words("-n -C -c 2 -j 1 -t 5")
        .run();
    output.succeeds().stdout_has("processed: 10/10");
}

#[test]
fn a_slow_prepare_holds_up_no_one() {
    let db = Database::empty();
    db.query("CREATE TABLE gate (); CREATE SEQUENCE locked");
    // Client 1 cannot prepare its statement until client 0 has gone on to commit.
    let script = r"\if :client_id = 0
  BEGIN;
  LOCK gate;
  SELECT nextval('locked');
  DO $$ BEGIN WHILE NOT EXISTS (SELECT FROM pg_locks WHERE relation = 'gate'::regclass AND NOT granted)
    LOOP PERFORM pg_sleep(0.005); END LOOP; END $$;
  END;
\else
  DO $$ BEGIN WHILE NOT (SELECT is_called FROM locked) LOOP PERFORM pg_sleep(0.005); END LOOP; END $$;
  SELECT FROM gate;
\endif";
    let output = rbench()
        .on(&db)
        .script(script)
        .words("-n -M prepared -c 2 -j 1 -t 1")
        .run();
    output.succeeds().stdout_has("processed: 2/2");
}

#[test]
fn a_slow_shell_command_holds_up_no_one() {
    let mock = Mock::builder().start();
    let script = r"\if :client_id = 0
  \shell until test -e done; do sleep 0.01; done
\else
  SELECT 1;
  \shell touch done
\endif";
    let output = rbench()
        .on(&mock)
        .script(script)
        .words("-n -c 2 -j 1 -t 1")
        .run();
    output.succeeds().stdout_has("processed: 2/2");
}

#[test]
fn a_stalled_disk_under_the_log_holds_up_no_one() {
    let mock = Mock::builder().start();
    // The log is a pipe that is not read until the last query has arrived.
    let launcher = r#"mkfifo pgbench_log.$$ && echo ready && exec "$0" "$@""#;
    let command = program("sh").args(["-c", launcher, env!("CARGO_BIN_EXE_rbench")]);
    let running = command
        .on(&mock)
        .script("SELECT 1;")
        .words("-n -l -c 2 -t 4000")
        .spawn();
    running.wait_for("ready");
    let log = running.dir().join(format!("pgbench_log.{}", running.pid()));
    let _idle_reader = File::options()
        .read(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(&log)
        .unwrap();
    wait_until("every query has arrived", || {
        mock.queries_with("SELECT 1;") == 8000
    });
    assert_eq!(program("cat").arg(log).run().stdout.lines().count(), 8000);
    running.wait().succeeds();
}
