//! Nothing that one client waits for holds up another on its thread. In each test one client waits
//! until the other has got ahead, so a thread that blocked would never finish.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::support::{Database, Mock, Reply, Target, rbench, wait_until};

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
