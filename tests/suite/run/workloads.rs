//! The well-known command lines, shortened.

use crate::support::{Database, Mock, Output, Proxy, Server, Target, rbench};

/// Each TPC-B transaction adds one amount to an account, a teller and a branch, and notes it in the history.
#[track_caller]
fn assert_books_balance(db: &impl Target, output: &Output) {
    let processed = output
        .succeeds()
        .stdout_has("failed transactions: 0 ")
        .processed();
    assert!(processed > 0, "{output}");
    assert_eq!(db.count("SELECT count(*) FROM pgbench_history"), processed);
    let sums = db.query(
        "SELECT sum(delta) FROM pgbench_history; SELECT sum(abalance) FROM pgbench_accounts;
         SELECT sum(tbalance) FROM pgbench_tellers; SELECT sum(bbalance) FROM pgbench_branches",
    );
    let sums: Vec<_> = sums.lines().collect();
    assert_eq!(sums, [sums[0]; 4]);
}

/// A server of their own keeps these from using up the shared one's connections.
#[test]
fn hundreds_of_clients_keep_the_books() {
    let server = Server::builder().set("max_connections", 420).start();
    let cases = [
        (
            "-j 80 -c 80 -T 1",
            "number of clients: 80\nnumber of threads: 80\n",
        ),
        ("-j 20 -c 400 -t 1", "processed: 400/400\n"),
        (
            "-c 128 -j 128 -M prepared postgres -t 2",
            "processed: 256/256\n",
        ),
    ];
    for (options, line) in cases {
        server.create_tables(&server);
        let output = rbench().on(&server).words(options).run();
        assert_books_balance(&server, output.stdout_has(line));
    }
}

#[test]
fn retried_serialization_failures_keep_the_books() {
    let db = Database::with_tables();
    let command = rbench()
        .on(&db)
        .env("PGOPTIONS", "-c default_transaction_isolation=serializable");
    let output = command
        .words("-c 4 -j 2 -t 25 -M extended --max-tries=1000")
        .run();
    assert_books_balance(&db, &output);
    assert!(output.number("total number of retries:") > 0.0, "{output}");
}

#[test]
fn a_real_deadlock_is_retried() {
    let db = Database::empty();
    // Each client takes its own lock, waits until the other has too, and asks for that one.
    let script = r"\set tries :tries + 1
BEGIN;
SELECT pg_advisory_xact_lock(:client_id);
\if :tries = 1
  SELECT nextval('arrivals');
  DO $$ BEGIN WHILE (SELECT last_value FROM arrivals) < 2 LOOP PERFORM pg_sleep(0.005); END LOOP; END $$;
  SELECT pg_advisory_xact_lock(1 - :client_id);
\endif
END;";
    db.query("CREATE SEQUENCE arrivals");
    let output = rbench()
        .on(&db)
        .script(script)
        .words("-n -c 2 -t 1 -D tries=0 --max-tries=2")
        .run();
    output
        .succeeds()
        .stdout_has("processed: 2/2")
        .stdout_has("total number of retries: 1\n");
}

#[test]
fn select_only_with_a_connection_a_transaction() {
    let db = Database::with_tables();
    let output = rbench()
        .on(&db.tcp())
        .words("-s 100 -j 2 -c 6 -r -C -S")
        .run();
    output
        .succeeds()
        .stderr_has("scale option ignored")
        .stdout_has("scaling factor: 1\n");
    output
        .stdout_has("processed: 60/60")
        .stdout_has("(including reconnection times)");
    output.stdout_has(" SELECT abalance FROM pgbench_accounts WHERE aid = :aid;");
    assert!(output.number("average connection time =") > 0.0, "{output}");
}

#[test]
fn dilip_locks_rows_of_unlogged_tables() {
    let db = Database::empty();
    rbench()
        .on(&db)
        .words("-i -q --unlogged-tables")
        .run()
        .succeeds();
    let output = rbench()
        .on(&db)
        .words("-b dilip -c 8 -j 2 -t 20 -M prepared -r")
        .run();
    output
        .succeeds()
        .stdout_has("processed: 160/160")
        .stdout_has("SAVEPOINT");
    assert_eq!(
        db.query("SELECT relpersistence FROM pg_class WHERE relname = 'pgbench_accounts'"),
        "u"
    );
    // A row that has been locked keeps the locker's id in xmax.
    let locked = |table| {
        db.count(&format!(
            "SELECT count(*) FROM {table} WHERE xmax::text <> '0'"
        ))
    };
    assert!((150..=160).contains(&locked("pgbench_accounts")));
    assert!(locked("pgbench_tellers") >= 9);
}

#[test]
fn a_script_for_pgbench_9_5_runs_unchanged() {
    let db = Database::with_tables();
    let script = r"\set naccounts 100000 * :scale
\setrandom aid 1 :naccounts
SELECT abalance FROM pgbench_accounts WHERE aid = :aid;
";
    let proxy = Proxy::start(&db);
    let output = rbench().on(&proxy).script(script).words("-c 2 -t 50").run();
    output.succeeds().stdout_has("processed: 100/100");
    let messages: Vec<_> = proxy
        .take()
        .iter()
        .flat_map(|recording| recording.messages())
        .collect();
    let account = |message: &String| {
        message
            .split_once("aid = ")?
            .1
            .split(';')
            .next()?
            .parse()
            .ok()
    };
    let accounts: std::collections::BTreeSet<u32> = messages.iter().filter_map(account).collect();
    assert!(
        accounts.len() > 90 && accounts.iter().all(|aid| (1..=100_000).contains(aid)),
        "{accounts:?}"
    );
}

#[test]
fn rates_and_latencies_follow_from_what_happened() {
    let db = Database::empty();
    let output = rbench()
        .on(&db)
        .script("SELECT pg_sleep(0.02);")
        .words("-n -c 2 -T 1 -P 100 -l")
        .run();
    let log = output
        .succeeds()
        .file(&format!("pgbench_log.{}", output.pid));
    let latencies: Vec<f64> = log
        .lines()
        .map(|line| line.split(' ').nth(2).unwrap().parse().unwrap())
        .collect();
    assert_eq!(latencies.len() as i64, output.processed());
    assert!(latencies.iter().all(|&micros| micros >= 20_000.0), "{log}");
    let mean_ms = latencies.iter().sum::<f64>() / latencies.len() as f64 / 1000.0;
    assert!(
        (output.number("latency average =") - mean_ms).abs() < 0.01,
        "{mean_ms}\n{output}"
    );
    let seconds = output.processed() as f64 / output.number("tps =");
    assert!(
        seconds >= mean_ms * latencies.len() as f64 / 2000.0 * 0.99,
        "{output}"
    );
    assert!(seconds <= output.elapsed.as_secs_f64(), "{output}");
}

#[test]
fn a_script_error_is_placed_before_any_connection() {
    let mock = Mock::builder().start();
    let command = || rbench().on(&mock).script("SELECT 1;\n\\set a 1 + * 2\n");
    command()
        .run()
        .exits(1)
        .stderr_has("script.sql:2: syntax error");
    command()
        .on_terminal()
        .run()
        .exits(1)
        .stdout_has("script.sql:2:12");
    assert_eq!(mock.connections(), 0);
}

#[test]
fn missing_tables_come_with_the_remedy() {
    let db = Database::empty();
    let output = rbench().on(&db).on_terminal().run();
    output
        .exits(1)
        .stdout_has(db.name())
        .stdout_has("Run rbench -i");
}
