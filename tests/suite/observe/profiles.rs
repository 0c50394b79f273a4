//! `--profile`, with the real perf.

use std::sync::LazyLock;
use std::time::Duration;

use parking_lot::{RwLock, RwLockReadGuard};
use serde_json::Value;

use crate::support::{Cmd, Database, Installation, Mock, Output, Reply};
use crate::support::{FIXTURES, assert_kept, check_schema, number_at, program, rbench, skip};

/// All of a user's perfs share one allowance of locked memory, which one test needs for itself.
static LOCKED_MEMORY: RwLock<()> = RwLock::new(());

/// A share of that allowance, if perf works.
fn perf() -> Option<RwLockReadGuard<'static, ()>> {
    let share = LOCKED_MEMORY.read();
    has_perf().then_some(share)
}

/// `false` after announcing the skip.
fn has_perf() -> bool {
    static WORKS: LazyLock<bool> = LazyLock::new(|| {
        let script = "perf record -a -e cpu-clock -o perf.data true";
        program("/bin/sh").args(["-c", script]).run().code == Some(0)
    });
    if !*WORKS {
        skip("Linux perf, and the permission to use it");
    }
    *WORKS
}

fn functions(list: &Value) -> Vec<&str> {
    let of_server = list
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["kernel"] == false);
    of_server
        .map(|it| it["function"].as_str().unwrap())
        .collect()
}

#[test]
fn a_single_run_gives_microseconds_by_function_for_backends_that_come_and_go() {
    let Some(_share) = perf() else {
        return;
    };
    let db = Database::empty();
    let out = (rbench()
        .on(&db)
        .script("SELECT count(md5(n::text)) FROM generate_series(1, 5000) n;"))
    .words("-n -C -t 20 --stacks=stacks.txt --json=result.json --html=page.html")
    .run();
    assert_eq!(out.succeeds().stdout_has("server function").processed(), 20);
    let profile = &out.result("result.json")["profile"];
    assert!(
        functions(&profile["functions"])
            .iter()
            .any(|name| name.contains("md5"))
    );

    let total_us = number_at(profile, "server_us") + number_at(profile, "kernel_us");
    let stacks = out.file("stacks.txt");
    let nanoseconds = stacks
        .lines()
        .map(|line| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap());
    let share = nanoseconds.sum::<f64>() / 1e3 / total_us;
    assert!((0.9..1.01).contains(&share), "{share}");
    assert!(stacks.contains(";InitPostgres;") && out.file("page.html").contains("Flame graph"));

    let renamed = out.file("result.json").replace("md5", r#"\"><b id=x>;"#);
    let report = (rbench().file("result.json", renamed))
        .words("report result.json --html=page.html --stacks=stacks.txt")
        .run();
    let page = report.succeeds().file("page.html");
    assert!(page.contains("&lt;b id=x&gt;") && !page.contains("<b id=x"));
    assert!(report.file("stacks.txt").contains("<b id=x>_"));
}

#[test]
fn an_ordinary_user_profiles_a_server_of_their_own() {
    let Some(_share) = perf() else {
        return;
    };
    let level = std::fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap();
    if level.trim().parse::<i32>().unwrap() > 2 {
        return skip("kernel.perf_event_paranoid at 2 or less");
    }
    let bindir = Installation::any().quick_bindir().display();
    let out = (rbench().as_ordinary_user())
        .arg(format!("--temp-server={bindir}"))
        .script("SELECT count(md5(n::text)) FROM generate_series(1, 5000) n;")
        .words("-I dt -n -t 1 --set fsync=off --stacks=stacks.txt")
        .run();
    assert!(out.succeeds().file("stacks.txt").contains(";md5_text;"));
    let is_sampled = !out.stderr.contains("perf may not sample the kernel");
    assert_eq!(out.stdout.contains("of it in kernel"), is_sampled, "{out}");
}

#[test]
fn a_comparison_names_the_module_that_only_one_target_loads_and_nothing_for_an_equal_one() {
    let Some(_share) = perf() else {
        return;
    };
    let bindir = Installation::any().quick_bindir().display();
    let builds = ["base", "same", "tracked"].map(|name| format!("--build={name}={bindir}"));
    let out = (rbench().arg("compare").args(builds))
        .words("--set tracked:shared_preload_libraries=pg_stat_statements")
        // The module has a large share of tiny statements, so short rounds have enough samples of it.
        .script("DO $$ BEGIN FOR i IN 1..500 LOOP PERFORM; END LOOP; END $$;")
        .words("--set tracked:pg_stat_statements.track=all --set fsync=off -I dt -n")
        .words("-T 60ms --warmup 0 --slice off --rounds 2 --profile --json=study.json --stacks=stacks.txt")
        .time_limit(Duration::from_secs(400))
        .run();
    let study: Value = serde_json::from_str(&out.file("study.json")).unwrap();
    check_schema(&study, "study.schema.json");
    let grown = |target: usize| &study["cells"][0]["results"][target]["profile"]["grown"];
    assert_eq!(grown(1), &Value::Array(Vec::new()));
    assert_eq!(
        &study["cells"][0]["results"][1]["profile"]["shrunk"],
        grown(1)
    );
    let is_its_own = |name: &&str| name.starts_with("pgss_") || name.contains("umble");
    assert!(functions(grown(2)).iter().take(5).any(is_its_own), "{out}");
    (out.stdout_has("No function grew or shrank beyond its noise.")).stdout_has("[new]");
    assert!(out.file("stacks.txt").contains("\ntracked;"));
}

#[test]
fn what_is_missing_is_said_before_anything_is_measured() {
    let bindir = Installation::any().quick_bindir().display();
    let refused = |command: Cmd, message| {
        let out = command.script("SELECT 1;").arg("--profile").run();
        assert_eq!((out.stderr_has(message).lacks("loading")).stdout, "");
    };
    let compare = || rbench().words(format!("compare --build=a={bindir} --build=b={bindir}"));
    refused(compare().env("PATH", "/nonexistent"), "Install Linux perf");

    let forbidden = compare().file("perf", "#!/bin/sh\necho 'Access is limited.' >&2; exit 255");
    let directory = forbidden.dir().to_owned();
    program("chmod")
        .arg("+x")
        .arg(directory.join("perf"))
        .run()
        .succeeds();
    let repository = crate::support::Repository::new();
    (["good", "bad"].iter()).for_each(|subject| repository.commit(subject, &[("options", "")]));
    let path = format!("{}:{}", directory.display(), std::env::var("PATH").unwrap());
    for command in [
        repository.rbench("bisect").words("--good HEAD~ --bad HEAD"),
        repository.rbench("sweep").words("--rev a=HEAD"),
    ] {
        refused(command.env("PATH", &path), "kernel.perf_event_paranoid");
    }
    assert!(repository.built().is_empty());
    refused(
        forbidden.env("PATH", directory),
        "kernel.perf_event_paranoid",
    );

    let elsewhere = Mock::answering(|_| Reply::ok());
    refused(rbench().on(&elsewhere), "cannot find the processes of");
}

/// Of a commit that changes how many rows are hashed.
fn profiled_bisection(rows: [u32; 2], ends: &str) -> Output {
    let repository = crate::support::Repository::new();
    for (subject, rows) in ["parent", "culprit"].into_iter().zip(rows) {
        repository.commit(subject, &[("options", &format!("-c t.rows={rows}"))]);
    }
    let script =
        "SELECT count(md5(n::text)) FROM generate_series(1, current_setting('t.rows')::int) n;";
    let out = (repository.rbench("bisect").script(script).words(ends))
        .words("-I dt -n -T 60ms --warmup 0 --slice off --set fsync=off")
        .words("--json=hunt.json --stacks=stacks.txt --html=page.html")
        .time_limit(Duration::from_secs(600))
        .run();
    let hunt: Value = serde_json::from_str(&out.succeeds().file("hunt.json")).unwrap();
    check_schema(&hunt, "bisect.schema.json");
    let profiles = [0, 1]
        .map(|index| &hunt["measurements"][index]["study"]["cells"][0]["results"][1]["profile"]);
    assert_eq!(profiles.map(Value::is_object), [false, true]);
    assert!(out.file("stacks.txt").contains("md5_text"), "{out}");
    out
}

/// Whether the lead is of that kind, and a row for md5 has a change with that sign.
#[track_caller]
fn assert_md5_changed(out: &Output, noun: &str, sign: char) {
    let (lead, tables) = out.stdout.split_once("server function").unwrap();
    let lead = Vec::from_iter(lead.split_whitespace()).join(" ");
    assert!(lead.contains(&format!("of the {noun} of")), "{out}");
    let row = tables.lines().find(|line| line.contains("md5"));
    assert!(
        row.is_some_and(|row| row.contains(&format!(" {sign}"))),
        "{out}"
    );
}

#[test]
fn a_bisection_profiles_only_its_culprit() {
    if let Some(_share) = perf() {
        let out = profiled_bisection([500, 10_000], "--good HEAD~ --bad HEAD");
        assert_md5_changed(&out, "growth", '+');
    }
}

#[test]
fn the_profile_of_a_bisected_gain_has_what_shrank() {
    if let Some(_share) = perf() {
        let out = profiled_bisection([10_000, 500], "--good HEAD --bad HEAD~");
        assert_md5_changed(&out, "saving", '-');
        assert!(out.file("page.html").contains("Flame graph of"));
    }
}

#[test]
fn a_profile_of_release_0_1_claims_only_what_was_measured() {
    let path = format!("{FIXTURES}/profile-f013f87.json");
    let out = (rbench().args(["report", &path]))
        .words("--json=again.json --html=page.html")
        .run();
    let parsed = |text: String| serde_json::from_str::<Value>(&text).unwrap();
    let saved = parsed(std::fs::read_to_string(path).unwrap());
    assert_kept(&saved, &parsed(out.file("again.json")), "profile");
    // An ordinary user made it, who could not sample the kernel.
    out.stdout_has("pgss_store")
        .lacks("in kernel")
        .lacks("shrank");
    assert_eq!(out.file("page.html").matches("<script").count(), 1);
}

#[test]
fn perf_is_tried_once_for_all_builds_and_revisions() {
    let repository = crate::support::Repository::new();
    repository.commit("only", &[("options", "")]);
    let perf = "#!/bin/sh\necho \"$1\" >>\"${0%/*}/calls\"; echo; read -r _; exit 0";
    let compare = repository.rbench("compare").file("perf", perf);
    let directory = compare.dir().to_owned();
    let chmod = program("chmod").arg("+x").arg(directory.join("perf"));
    chmod.run().succeeds();
    let path = format!("{}:{}", directory.display(), std::env::var("PATH").unwrap());
    // There is nothing to resume, so the study ends once it has its profilers.
    let out = (compare.env("PATH", path).script("SELECT 1;"))
        .words("--rev a=HEAD --rev b=HEAD --profile --resume")
        .run();
    assert_eq!(out.stderr_has("cannot resume").file("calls"), "record\n");
}

#[cfg(target_os = "linux")]
#[test]
fn a_process_that_may_lock_little_memory_profiles_with_a_smaller_buffer() {
    use std::os::unix::process::CommandExt;
    const CAP_IPC_LOCK: libc::c_ulong = 14;
    let _all = LOCKED_MEMORY.write();
    if !has_perf() {
        return;
    }
    let db = Database::empty();
    let drop_capability = || {
        // SAFETY: a system call without pointers. It fails only for a user who lacks the capability.
        unsafe { libc::prctl(libc::PR_CAPBSET_DROP, CAP_IPC_LOCK, 0, 0, 0) };
        Ok(())
    };
    let out = (rbench().on(&db))
        .script("SELECT count(md5(n::text)) FROM generate_series(1, 5000) n;")
        .limit(
            nix::sys::resource::Resource::RLIMIT_MEMLOCK,
            64 << 10,
            64 << 10,
        )
        // SAFETY: it allocates nothing.
        .adjust(move |command| _ = unsafe { command.pre_exec(drop_capability) })
        .words("-n -t 20 --profile --json=result.json")
        .run();
    assert!(number_at(&out.succeeds().result("result.json"), "profile.server_us") > 0.0);
}
