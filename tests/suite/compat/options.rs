//! The command line: getopt's habits, and every refusal.

use super::case::{Case, agree, run, script};
use crate::support::{Database, Target, pgbench, rbench, rbench_as_pgbench};

fn refusals(table: &[(&str, &str)]) -> Vec<Case> {
    table
        .iter()
        .map(|(args, message)| run(args).shows(message))
        .collect()
}

#[test]
fn malformed_command_lines() {
    agree(refusals(&[
        ("--no-such-option", "unrecognized option"),
        ("--no-such=1", "unrecognized option"),
        ("-z", "invalid option -- 'z'"),
        ("-nz", "invalid option -- 'z'"),
        ("-c", "option requires an argument"),
        ("--client", "requires an argument"),
        ("--cli", "option '--client' requires an argument"),
        ("--connect=yes", "doesn't allow an argument"),
        ("--part=1", "is ambiguous"),
        ("--r", "is ambiguous"),
        ("--vers", "unrecognized option"),
        ("-n -V", "invalid option"),
        ("-n --help", "Try \"pgbench --help\""),
        ("-n -?", "Try \"pgbench --help\""),
        (
            "one two three",
            "too many command-line arguments (first is \"two\")",
        ),
        (
            "-d one two",
            "too many command-line arguments (first is \"two\")",
        ),
        (
            "-- one -n",
            "too many command-line arguments (first is \"-n\")",
        ),
        ("-c 0 -z", "must be in range"),
        ("-z -c 0", "invalid option"),
    ]));
}

#[test]
fn bad_integers() {
    let options = [
        "-c",
        "-j",
        "-s",
        "-t",
        "-T",
        "-P",
        "-F",
        "--partitions",
        "--aggregate-interval",
    ];
    let cases = options.into_iter().flat_map(|option| {
        let refusal = |value: &str, message| run(option).with(value).shows(message);
        [
            refusal("x", "invalid value"),
            refusal("-1", "must be in range"),
            refusal("2147483648", "must be in range"),
        ]
    });
    agree(cases.chain(refusals(&[
        ("-c 0", "must be in range"),
        ("-c ''", "must be in range"),
        ("-c 1.5", "invalid value"),
        ("-c 0x10", "invalid value"),
        ("-c=2", "invalid value \"=2\""),
        ("-T 0", "must be in range"),
        ("-t 99999999999999999999", "must be in range"),
        ("-i -F 9", "must be in range 10..100"),
        ("-i -F 101", "must be in range 10..100"),
        ("-c 2000000000", "open files"),
    ])));
}

#[test]
fn bad_values() {
    let mut cases = refusals(&[
        ("-M fast", "invalid query mode (-M): \"fast\""),
        ("-M Simple", "invalid query mode"),
        ("-M prep", "invalid query mode"),
        ("-R 0", "invalid rate limit"),
        ("-R -1", "invalid rate limit"),
        ("-R x", "invalid rate limit"),
        ("-L 0", "invalid latency limit"),
        ("-L x", "invalid latency limit"),
        ("--sampling-rate=0", "invalid sampling rate"),
        ("--sampling-rate=1.1", "invalid sampling rate"),
        ("--max-tries=-1", "invalid number of maximum tries"),
        ("--max-tries=x", "an unlimited number of transaction tries"),
        ("-D a", "invalid variable definition: \"a\""),
        ("-D =1", "invalid variable definition"),
        ("-D a=", "invalid variable definition"),
        ("-D a.b=1", "invalid variable name: \"a.b\""),
        ("-D 1a=1", "invalid variable name"),
        (
            "--random-seed=x",
            "error while setting random seed from --random-seed option",
        ),
        ("--random-seed=1x", "unrecognized random seed option"),
        ("--random-seed=", "unrecognized random seed option"),
        ("-i -I dx", "unrecognized initialization step \"x\""),
        ("-i -I ''", "no initialization steps specified"),
        ("-i --partition-method=list", "invalid partition method"),
    ]);
    cases.push(
        run("-n")
            .env("PGBENCH_RANDOM_SEED", "x")
            .shows("from PGBENCH_RANDOM_SEED environment variable"),
    );
    agree(cases);
}

#[test]
fn bad_combinations() {
    let benchmarking = [
        "-c 2",
        "-C",
        "-D a=1",
        "-b select-only",
        "-S",
        "-N",
        "-L 1",
        "-l",
        "-M simple",
        "-P 1",
        "-r",
        "-R 1",
        "-t 1",
        "-T 1",
        "-v",
        "--sampling-rate=1",
        "--aggregate-interval=1",
        "--progress-timestamp",
        "--log-prefix=x",
        "--random-seed=1",
        "--failures-detailed",
        "--max-tries=1",
        "--verbose-errors",
        "--exit-on-abort",
    ];
    let initializing = [
        "-F 50",
        "-I d",
        "-q",
        "--foreign-keys",
        "--unlogged-tables",
        "--tablespace=x",
        "--index-tablespace=x",
        "--partitions=0",
        "--partition-method=HASH",
    ];
    let benchmarking = benchmarking.map(|option| {
        run("-i")
            .with(option)
            .shows("cannot be used in initialization (-i) mode")
    });
    let initializing =
        initializing.map(|option| run(option).shows("cannot be used in benchmarking mode"));
    agree(
        benchmarking
            .into_iter()
            .chain(initializing)
            .chain(refusals(&[
                (
                    "-i --partition-method=hash",
                    "requires greater than zero --partitions",
                ),
                ("-t 1 -T 1", "not both"),
                (
                    "--sampling-rate=0.5",
                    "allowed only when logging transactions",
                ),
                (
                    "-l --sampling-rate=0.5 --aggregate-interval=1",
                    "cannot be used at the same time",
                ),
                (
                    "--aggregate-interval=1",
                    "only when actually logging transactions",
                ),
                (
                    "--log-prefix=x",
                    "log file prefix (--log-prefix) is allowed only",
                ),
                (
                    "-l -T 1 --aggregate-interval=2",
                    "must not be higher than test duration",
                ),
                (
                    "-l -T 5 --aggregate-interval=2",
                    "must be a multiple of aggregation interval",
                ),
                ("--progress-timestamp", "allowed only under --progress"),
                ("--max-tries=0", "an unlimited number of transaction tries"),
                ("-q -t 1 -T 1 one two", "too many command-line arguments"),
            ])),
    );
}

#[test]
fn choice_of_scripts() {
    let mut cases = refusals(&[
        ("-b list", "Available builtin scripts:"),
        ("-c 2 -b list -z", "Available builtin scripts:"),
        ("-b nothing", "no builtin script found for name \"nothing\""),
        ("-b s", "ambiguous builtin name: 2 builtin scripts"),
        ("-b select-only@x", "invalid weight specification: @x"),
        ("-b select-only@", "invalid weight specification"),
        ("-b select-only@-1", "weight specification out of range"),
        (
            "-b select-only@2147483648",
            "weight specification out of range",
        ),
        (
            "-b select-only@0 -b tpcb-like@0",
            "total script weight must not be zero",
        ),
        (
            "--show-script=tpcb",
            "-- tpcb-like: <builtin: TPC-B (sort of)>",
        ),
        ("--show-script simple-update", "-- simple-update"),
        ("--show-script se", "-- select-only"),
        ("--show-script=nothing", "no builtin script found"),
        ("-f missing.sql", "could not open file \"missing.sql\""),
        ("-f missing.sql -c 0", "could not open file"),
        ("-f .", "could not read file \".\""),
        ("-f -", "empty command list for script \"-\""),
        (&"-S ".repeat(129), "at most 128 SQL scripts are allowed"),
    ]);
    let many_parameters = script(&format!("SELECT 0{};", " + :scale".repeat(256)));
    cases.push(
        many_parameters
            .with("-M extended")
            .shows("statement has too many arguments (maximum is 255)"),
    );
    agree(cases);
}

#[test]
fn accepted_spellings() {
    let select = |args| script("SELECT ':a';").with(args);
    agree([
        script("SELECT 1;").with("-rnc2 -t2 -Mprepared -Cj2 -fscript.sql@0"),
        select(
            "--client=2 --jobs 2 --transactions=2 --define a=1 --no-vacuum --report-per-command --scale 3",
        ),
        select(
            "--cl=2 --tr 2 --prot simple --report --fail --verb --exit --max=2 --lat 50000 --rat 9000",
        ),
        select(
            "--connect --log --log-prefix log --sampling-rate 1 --progress 100 --progress-timestamp --file script.sql",
        ),
        select("-c 3 -c 2 -t 5 -t 1 -M prepared -M simple -D a=1 -D a=2"),
        select("-c +2 -t 02 -R 5e3x -L 50000ms --max-tries=2x"),
        select("-c").arg(" 2 "),
        select("postgres -t 2"),
        select("-d postgres"),
        select("--dbname=postgres --username postgres --host 127.0.0.1"),
        select("-- postgres"),
        select("").arg("dbname=postgres application_name=mine"),
        select("")
            .env("PGBENCH_RANDOM_SEED", "")
            .shows("unrecognized random seed option"),
        select("")
            .env("PGAPPNAME", "mine")
            .env("PGOPTIONS", "-c work_mem=1MB"),
    ]);
}

#[test]
fn coloured_messages() {
    let failing = || {
        script("\\set a 1 / 0")
            .env("PG_COLOR", "always")
            .shows("\x1b[")
    };
    agree([
        failing(),
        failing().with("-c 0"),
        failing().with("-S"),
        failing().env("PG_COLORS", "error=32:locus=4"),
        run("-z").env("PG_COLOR", "auto").shows("pgbench: hint: "),
    ]);
}

#[test]
fn a_script_can_come_from_stdin() {
    let db = Database::empty();
    let output = rbench()
        .on(&db)
        .words("-n -t 1 -f -")
        .stdin("CREATE TABLE made AS SELECT 7;")
        .run();
    output.succeeds().stdout_has("transaction type: -\n");
    assert_eq!(db.count("TABLE made"), 7);
}

#[test]
fn version_under_either_name() {
    for option in ["-V", "--version"] {
        let output = rbench_as_pgbench().arg(option).run();
        output.succeeds().stdout_has(env!("CARGO_PKG_VERSION"));
        assert!(
            output.stdout.starts_with("pgbench (PostgreSQL) 18"),
            "{output}"
        );
        assert!(
            rbench()
                .arg(option)
                .run()
                .succeeds()
                .stdout
                .starts_with("rbench ")
        );
    }
}

#[test]
fn help_has_every_heading_and_option_of_pgbench() {
    let Some(pgbench) = pgbench() else { return };
    let reference = pgbench.arg("--help").run().stdout;
    let headings = reference
        .lines()
        .filter(|line| line.ends_with(':') && !line.starts_with(' '));
    let option_lines = reference.lines().filter(|line| line.starts_with("  -"));
    let words = option_lines.flat_map(|line| line.split([' ', ',', '=']));
    let expected: Vec<_> = headings
        .chain(words.filter(|word| word.starts_with('-')))
        .collect();
    assert!(expected.len() > 70, "{expected:?}");
    for option in ["--help", "-?"] {
        let help = rbench_as_pgbench().arg(option).run();
        help.succeeds()
            .stdout_has("a benchmarking tool for PostgreSQL")
            .stdout_has("Report bugs to");
        for text in &expected {
            help.stdout_has(text);
        }
    }
}
