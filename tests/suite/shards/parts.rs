//! The shards together do what one process would.

use nix::sys::resource::Resource;

use super::{merge, merged, run_shards, trivial};
use crate::support::{Cmd, Database, Target, number_at, rbench};

const INSERT: &str = "\\set r random(1, 1000000000)
INSERT INTO made VALUES (:client_id, :r, :default_seed, :random_seed);";

fn database_for_rows() -> Database {
    let db = Database::empty();
    db.query("CREATE TABLE made (client int, r bigint, default_seed bigint, random_seed bigint)");
    db
}

fn take_rows(db: &Database) -> String {
    db.query("SELECT * FROM made ORDER BY 1, 2; TRUNCATE made")
}

#[test]
fn shards_agree_on_a_seed_and_insert_the_rows_of_one_process() {
    let db = database_for_rows();
    let command = || rbench().on(&db).script(INSERT).words("-n -c 7 -t 5");
    let shards = run_shards(3, |index| command().words(format!("-j {}", index + 1)));
    let (result, together) = (merged(&shards), take_rows(&db));
    assert_eq!(together.lines().count(), 35);

    let seed = result["provenance"]["seed"].as_str().unwrap();
    command().args(["--random-seed", seed]).run().succeeds();
    assert_eq!(take_rows(&db), together);
    let clients = |index: usize| number_at(&shards[index].result("-"), "options.clients");
    assert_eq!([0, 1, 2].map(clients), [3.0, 2.0, 2.0]);
    let report = merge(&shards).run();
    report
        .stdout_has("number of clients: 7\nnumber of threads: 5\n")
        .stdout_has("actually processed: 35/35\n");
}

/// Notes the client, a row of `keys.csv`, which has the keys from 1 to `rows`, and a number.
fn with_unique_keys(command: Cmd, rows: usize) -> Cmd {
    let keys: String = (1..=rows).map(|key| format!("{key}\n")).collect();
    command.file("keys.csv", format!("key\n{keys}")).script(
        "\\feed keys keys.csv unique\n\\next keys\n\\set number sequence()
         INSERT INTO made VALUES (:client_id, :key, :number);",
    )
}

#[test]
fn each_unique_row_and_each_number_of_a_sequence_is_used_once() {
    let db = database_for_rows();
    let command = |_| with_unique_keys(rbench().on(&db), 23).words("-n -c 5 -t 10");
    let result = merged(&run_shards(3, command));
    assert_eq!(result["transactions"]["succeeded"], 23);
    assert_eq!(result["clients_out_of_rows"], 5);
    let expected = (1..=23).map(|key| format!("{} {key} {key}", (key - 1) % 5));
    assert_eq!(
        db.query("SELECT concat_ws(' ', client, r, default_seed) FROM made ORDER BY r"),
        expected.collect::<Vec<_>>().join("\n")
    );
}

#[test]
fn each_shards_jobs_have_random_streams_of_their_own() {
    let db = database_for_rows();
    let note = |which| {
        format!("\\set r random(1, 1000000)\nINSERT INTO made VALUES (:client_id, :r, {which});")
    };
    let command = || {
        let scripts = rbench().on(&db).script(note(0)).script(note(1));
        scripts.words("-n -c 2 -j 2 -t 40 --random-seed=5")
    };
    run_shards(2, |_| command());
    let choices = |client| {
        db.query(&format!(
            "SELECT default_seed FROM made WHERE client = {client} ORDER BY ctid"
        ))
    };
    assert_ne!(choices(0), choices(1));
    let together = take_rows(&db);
    command().run().succeeds();
    assert_eq!(take_rows(&db), together);
}

#[test]
fn the_rate_is_shared_as_the_clients_are() {
    let db = Database::empty();
    let shards = run_shards(2, |_| {
        rbench()
            .on(&db)
            .script("SELECT 1;")
            .words("-n -c 3 -R 300 -T 1 --warmup 100ms")
    });
    for (shard, rate) in shards.iter().zip([200.0, 100.0]) {
        let result = shard.result("-");
        assert_eq!(number_at(&result, "options.rate"), rate);
        let due = number_at(&result, "transactions.succeeded") + number_at(&result, "backlog");
        assert!((due - rate).abs() < 6.0 * rate.sqrt(), "{due} for {rate}");
    }
    assert_eq!(merged(&shards)["options"]["rate"], 300.0);
}

#[test]
fn only_shard_0_vacuums_and_before_anyone_starts() {
    let db = Database::with_tables();
    let shards = run_shards(3, |_| rbench().on(&db).words("-c 3 -t 4 -v"));
    shards[0].stderr_has("starting vacuum");
    shards[1].lacks("starting vacuum");
    shards[2].lacks("starting vacuum");
    assert_eq!(db.count("SELECT count(*) FROM pgbench_history"), 12);
}

#[test]
fn a_storm_is_shared_and_merged() {
    let db = database_for_rows();
    let storm = |shape: &str, rows| {
        let command = || rbench().on(&db).words(format!("storm {shape}"));
        run_shards(2, |_| with_unique_keys(command(), rows))
    };
    let burst = storm("--burst 7", 6);
    assert_eq!(
        db.query("SELECT array_agg(r ORDER BY client) FROM made; TRUNCATE made"),
        "{1,2,3,4,5,6}"
    );
    assert_eq!(burst[1].result("-")["storm"]["shape"]["size"], 3);
    let report = merge(&burst).run();
    report
        .succeeds()
        .stdout_has("a burst of 7 connections")
        .stdout_has("arrivals served: 6 of 7\narrivals that found no unique row: 1\n");
    let partial = merge(&burst[..1]).arg("--partial").run();
    partial.stdout_has("a burst of 4 connections");

    // There are rows enough for the arrivals, though not for every place in the pools.
    let steady = storm("--connect-rate 30 -T 500ms -j 2 --random-seed=1", 50);
    assert_eq!(steady[0].result("-")["storm"]["shape"]["to"], 15.0);
    let whole = merged(&steady);
    assert_eq!(whole["storm"]["shape"]["to"], 30.0);
    assert_eq!(whole["clients_out_of_rows"], 0);
    let keys = db.count("SELECT count(DISTINCT r) FROM made");
    assert!(keys > 4 && whole["transactions"]["succeeded"] == keys);
}

#[test]
fn a_shard_needs_descriptors_for_its_own_clients_only() {
    let db = Database::empty();
    let soon = db.query("SELECT extract(epoch FROM now()) + 3");
    let command = trivial(&db).words(format!("-c 5000 --shard 999/1000 --start-at {soon}"));
    let output = command.limit(Resource::RLIMIT_NOFILE, 100, 100).run();
    output
        .succeeds()
        .stdout_has("number of clients: 5\n")
        .stdout_has("shard: 999/1000");
}

#[test]
fn a_launcher_gives_the_rank_and_files_are_named_by_it() {
    let db = Database::empty();
    let shards = [0, 1].map(|rank| {
        let command = trivial(&db).words("--shard auto -l --json=r{shard}.json");
        let pod = command.env("JOB_COMPLETION_INDEX", rank.to_string());
        pod.env("RBENCH_SHARDS", "2").spawn()
    });
    for (rank, shard) in shards.into_iter().enumerate() {
        let output = shard.wait();
        let result = output.succeeds().result(&format!("r{rank}.json"));
        assert_eq!(result["shard"]["index"], rank);
        output.file(&format!("pgbench_log.shard{rank}.{}", output.pid));
    }
}

#[test]
fn results_that_would_be_lost_are_warned_of_before_the_run() {
    let under = |[rank, count]: [&str; 2], file: &str| {
        let command = rbench().env(rank, "0").env(count, "2");
        let output = command.words("--shard auto --json").arg(file).run();
        output.exits(1).stderr_has("-c 1 is too few");
        output
    };
    let (mpi, pod) = (
        ["PMI_RANK", "PMI_SIZE"],
        ["JOB_COMPLETION_INDEX", "RBENCH_SHARDS"],
    );
    under(mpi, "-").stderr_has("may mix the shards' results");
    under(mpi, "r.json").stderr_has("will overwrite");
    under(mpi, "r{shard}.json").lacks("warning");
    under(pod, "-").lacks("warning");
}

#[test]
fn what_cannot_be_shared_is_refused() {
    for (words, message) in [
        (
            "--shard 3/3",
            "numbered from 0 to 2, so there is no shard 3",
        ),
        ("--shard 0/0", "a run has 1 to 4096 shards"),
        ("--shard 1", "neither \"auto\" nor a part such as 0/3"),
        ("--shard auto", "no launcher has set one of"),
        ("--shard 0/3 -c 2", "-c 2 is too few for 3 shards"),
        ("--shard 0/1 --temp-server", "each shard would have its own"),
        ("--shard 0/1 -i", "cannot be used in initialization"),
        (
            "--shard 0/1 --start-at noon",
            "not a time in seconds since 1970",
        ),
        ("--start-at 5", "allowed only with --shard"),
        (
            "storm --shard 0/3 --burst 2",
            "--burst 2 is too few for 3 shards",
        ),
        (
            "storm --shard 0/2 --burst 9 --bystanders 1",
            "--shard cannot be used with",
        ),
    ] {
        rbench().words(words).run().exits(1).stderr_has(message);
    }
}
