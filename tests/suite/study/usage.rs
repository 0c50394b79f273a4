//! Bad usage stops `git bisect run`: it must never pass for a verdict.

use super::*;

#[test]
fn bad_usage_exits_with_128_and_names_the_cause() {
    for (options, cause) in [
        ("--nonsense", "unrecognized option"),
        ("extra", "too many command-line arguments"),
        ("--build a=again", "two targets are named \"a\""),
        ("--server c=", "empty connection string"),
        ("--server c=nonsense=1", "invalid connection option"),
        ("--rounds 1", "two or more rounds"),
        ("-c 8..1", "\"8..1\" is not a number of clients"),
        ("-c 1..5000 --vary scale=1,2,3", "15000 cells are too many"),
        ("-T 0", "at least 1ms"),
        ("--tolerance 100", "not a percentage"),
        ("--metric speed", "not tps, cpu or a percentile"),
        ("--set c:work_mem=1MB", "no target has that name"),
        (
            "--set work_mem=1MB --vary Work_Mem=2MB",
            "both set and varied",
        ),
        ("--set b:max_connections=5 -c 5", "6 connections are needed"),
        ("--vary tables=temporary", "expected logged or unlogged"),
        ("-M prepared --vary protocol=simple", "both set and varied"),
        ("--vary rate=1 --vary rate=2", "varied twice"),
        ("-d mydb", "only for a sweep"),
        ("--vary scale=1,1", "missing or repeated"),
        ("--vary clients=1,2", "Give -c a list"),
        (
            "--vary workload=absent.sql",
            "could not open file \"absent.sql\"",
        ),
        ("--vary workload=dilip -S", "cannot be used with -b"),
        ("--setup absent.sql", "could not read file \"absent.sql\""),
        ("--csv nowhere/out.csv", "could not write file"),
        ("--csv study.json", "must not name the same file"),
    ] {
        let baseline = builds::build("a", crate::support::Installation::any());
        let out = quick("compare")
            .arg(baseline)
            .words("--build b=unbuilt")
            .words(options)
            .run();
        out.exits(128).stderr_has(cause).lacks("runs to go");
    }
    quick("compare")
        .words("--build a=x")
        .run()
        .exits(128)
        .stderr_has("two or more targets");
}
