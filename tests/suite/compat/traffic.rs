//! Under one seed, every connection sends the very bytes that pgbench's does.

use super::case::{Case, agree, agree_in, run, script};
use crate::support::Database;

fn seeded(args: &str) -> Case {
    run("--random-seed=2024 -t 5").with(args)
}

/// Several transactions of each script, from two clients on one thread, in every mode.
fn scripts_agree(scripts: &[&str]) {
    let case = |text: &&str| {
        script(text)
            .with("-c 2 -t 4 -r -D word=abc -D padded=007")
            .interleaved()
    };
    agree(scripts.iter().map(case).flat_map(Case::in_all_modes));
}

#[test]
fn builtins() {
    let cases = [
        "-b tpcb-like -c 3 -r",
        "-N -c 5 -j 2 -n",
        "-S -c 4 -j 4 -n",
        "-C -c 2 -j 2 -t 2 -n",
        // Clients of one thread share its stream for choosing scripts, so each gets a thread.
        "-b tpcb@2 -b simple@3 -b select -c 3 -j 3 -r -n",
    ];
    agree_in(
        &Database::with_tables(),
        cases.map(seeded).into_iter().flat_map(Case::in_all_modes),
    );
}

#[test]
fn preparation_of_the_database() {
    let db = Database::with_tables();
    let custom = || seeded("-f s.sql").file("s.sql", "SELECT :scale;");
    let cases = [
        seeded("-S -v").shows("starting vacuum pgbench_accounts...end."),
        seeded("-S -v -n"),
        seeded("-S -s 7").shows("scale option ignored, using count from pgbench_branches table (1)"),
        seeded("-S -n -D scale=3"),
        seeded("-S -n -s 1"),
        custom().shows("starting vacuum...end."),
        custom().with("-n -s 7").shows("scaling factor: 7"),
        custom().with("-n -s 7 -D scale=9"),
        custom().with("-n -s 7 -b select-only@0").shows("scale option ignored"),
        seeded("-S -n").after("DELETE FROM pgbench_branches WHERE bid > 1; INSERT INTO pgbench_branches VALUES (2), (3)").shows("scaling factor: 3"),
        seeded("-S -n").after("TRUNCATE pgbench_branches").shows("empty range given to random"),
    ];
    agree_in(&db, cases);
}

#[test]
fn partitioned_and_missing_tables() {
    let only_branches = "CREATE TABLE IF NOT EXISTS pgbench_branches AS SELECT 1 AS bid";
    let range = "DROP TABLE IF EXISTS pgbench_accounts;
        CREATE TABLE pgbench_accounts (aid int, abalance int) PARTITION BY RANGE (aid);
        CREATE TABLE part PARTITION OF pgbench_accounts DEFAULT";
    let hash = "DROP TABLE pgbench_accounts;
        CREATE TABLE pgbench_accounts (aid int, abalance int) PARTITION BY HASH (aid)";
    let list = "DROP TABLE pgbench_accounts;
        CREATE TABLE pgbench_accounts (aid int, abalance int) PARTITION BY LIST (aid)";
    agree([
        seeded("-S").shows("Perhaps you need to do initialization"),
        seeded("-v -f s.sql")
            .file("s.sql", "SELECT 1")
            .shows("ignoring this error and continuing anyway"),
        seeded("-S")
            .after(only_branches)
            .shows("no pgbench_accounts table found"),
        seeded("-S -n")
            .after(range)
            .shows("partition method: range\npartitions: 1"),
        seeded("-S -n")
            .after(hash)
            .shows("partition method: hash\npartitions: 0"),
        seeded("-S -n")
            .after(list)
            .shows("unexpected partition method: \"l\""),
    ]);
}

#[test]
fn random_values() {
    scripts_agree(&[
        r"\set a random(1, 1000000)
\set b random_gaussian(1, 1000, 2.5)
\set c random_exponential(-50, 1000, 3)
\set d random_zipfian(1, 100000, 1.2)
\set e permute(:a, 1000003)
\set f hash(:a) # hash_fnv1a(:b, 11) # hash_murmur2(:c)
\set g random(-9223372036854775807, -1)
SELECT :a::int8, :b::int8, :c::int8, :d::int8, :e::int8, :f::numeric, :g::numeric;
SELECT :client_id::int, :random_seed::int8, :default_seed::numeric, :scale::int;",
        r"\set a random(1, 9) > random(1, 9) or random(0, 1) = 1
\set b case when random(0, 1) = 0 then random(1, 10) else random(100, 110) * 0.5 end
SELECT :a::bool, :b::float8;",
    ]);
}

#[test]
fn seeds() {
    let drawing = |args| {
        run("-n -t 2 -f s.sql").with(args).file(
            "s.sql",
            "\\set a random(1, 999999)\nSELECT :a, :default_seed;",
        )
    };
    agree([
        drawing("")
            .env("PGBENCH_RANDOM_SEED", "17")
            .shows("setting random seed to 17"),
        drawing("--random-seed=5")
            .env("PGBENCH_RANDOM_SEED", "17")
            .shows("seed to 5"),
        drawing("--random-seed=1 --random-seed=0"),
        drawing("--random-seed=18446744073709551615"),
        drawing("--random-seed=-3"),
        drawing("--random-seed=7 -D default_seed=4 -c 3 -j 2 -f s.sql@0"),
        drawing("--random-seed=7 -c 7 -j 3"),
        drawing("--random-seed=7 -c 2 -j 9").shows("number of threads: 2"),
        script("SELECT :client_id, :random_seed;").with("-c 2 -D client_id=9 -D random_seed=8"),
    ]);
}

#[test]
fn substitution() {
    scripts_agree(&[
        r"\set i -5
\set d 1e15 / 3
\set small 0.00001
\set yes true
\set copy :padded
SELECT :i::int, :i::int, :d::float8, :small::float8, :yes::bool, :padded::int, :copy::int, length('é');",
        "SELECT 1 AS\n  two_lines -- a comment; with a semicolon\n;\n/* nested /* ; */ */ SELECT $q$ ; \\ $q$, E'\\';';\n;",
        "\\set été 3\nSELECT (ARRAY[1, 2, 3])[1\\:2], :été::int",
    ]);
    agree([
        script("\\set n null\nSELECT ':word :missing ::word', :n, 1-:minus\n;")
            .with("-D word=abc -D minus=-1"),
        script("\\set n null\nSELECT :word::text, :missing::text, :n::text;")
            .with("-M extended -D word=a=b"),
        script("SELECT 1 \\; SELECT 2 \\; \\;\nSELECT 3;").with("-r"),
        script(&format!("SELECT 0{};", " + :scale".repeat(255))).with("-M prepared -r"),
        script(&format!("SELECT length('{}');", "x".repeat(1 << 20))).with("-t 2 -r"),
        script(
            "SELECT repeat('x', 300000), g FROM generate_series(1, 9) g; SELECT generate_series(1, 30000);",
        ),
    ]);
}

#[test]
fn conditionals_and_sleeps() {
    scripts_agree(&[r"\set n random(0, 3)
\if :n = 0
  SELECT 'zero';
\elif :n < random(1, 4)
  \if random(0, 1)
    SELECT 'inner';
  \else
    \sleep 100 us
  \endif
\elif false
  \if 1 / 0
    SELECT 'never';
  \endif
\else
  BEGIN;
  SELECT :n::int;
  \sleep :n ms
  END;
\endif
\sleep 0
SELECT 'last';"]);
}

#[test]
fn captured_results() {
    scripts_agree(&[
        r"\set n random(1, 100)
SELECT :n::int + 1 AS next, 'text' AS t, 1.50 AS d, true AS b, NULL AS nothing \gset
SELECT :next::int * 2 AS next; \gset p_
\set sum case when :b then :p_next + :d end
SELECT :sum::float8, :d::numeric, :next::int;
SELECT g AS last FROM generate_series(1, :n) g \aset
SELECT 0 AS last WHERE false \aset
SELECT :last::int;",
        r"CREATE TEMP TABLE IF NOT EXISTS t (id serial);
INSERT INTO t DEFAULT VALUES RETURNING id \gset
SELECT :id::int, notice('hello');",
    ]);
    agree([
        script("SELECT 1 AS a \\; SELECT 2 AS b \\gset\nSELECT ':a :b';"),
        script(
            "SELECT 1 AS a \\; SELECT 2 AS b WHERE false \\; SET x.y = 1 \\; SELECT 3 AS c \\aset x\nSELECT ':xa :xb :xc';",
        ),
        script("SELECT 1 AS a, 2 AS a, NULL AS b, 3 AS \"Unused\" \\gset\nSELECT ':a [:b]';"),
    ]);
}

#[test]
fn shell_commands() {
    scripts_agree(&[r"\set n random(1, 50)
\setshell twice expr :n + :n
\shell test :twice -gt 0
SELECT :twice::int;"]);
    agree([
        script("\\set d 1.5\n\\shell echo :d ::d x:d :word\nSELECT 1;")
            .with("-D word=abc -r")
            .shows("1.5 :d x:d abc"),
        script("\\shell echo to stderr >&2").shows("to stderr"),
        script("\\setshell n echo ' 12 '; echo 13\nSELECT :n;"),
        script("\\setshell n echo 4294967298\nSELECT :n;"),
        script("\\setshell n echo 5; exit 3\nSELECT :n;"),
        script("\\setshell n echo\nSELECT :n;"),
    ]);
}

#[test]
fn reconnecting_clients_keep_their_variables() {
    let counting =
        script("\\set n :n + 1\nSELECT :n::int, :client_id::int;").with("-C -c 2 -t 3 -D n=0");
    let without_sql = script("\\set n 1").with("-C -t 2");
    agree(counting.in_all_modes().chain([without_sql]));
}
