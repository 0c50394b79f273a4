//! Builds that no package has, imitated with wrappers around real ones.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use bstr::ByteSlice;

use super::{Tmp, study, write_program};
use crate::support::{Installation, Version, rbench, warning_codes};

/// A directory whose `initdb` and `postgres` run these shell commands, and then the real ones.
pub fn wrapped(real: &Path, initdb: &str, postgres: &str) -> Tmp {
    let bin = Tmp::named("bin", 0o755);
    for (name, first) in [("initdb", initdb), ("postgres", postgres)] {
        let real = real.display();
        let script = format!("#!/bin/sh\nreal='{real}'\n{first}\nexec \"$real/{name}\" \"$@\"\n");
        write_program(&bin.path.join(name), script);
    }
    bin
}

/// It has the options of 8.4's, and leaves 8.4's `pg_stat_activity`.
const INITDB_84: &str = r#"for word; do case $word in
    --help) echo '-A, --auth=METHOD  -D, --pgdata=DATADIR  -n, --noclean'; exit ;;
    --version) echo 'initdb (PostgreSQL) 8.4.22'; exit ;;
    -N | -k | --auth-* | --*sync | --*checksums) echo "initdb: invalid option $word"; exit 1 ;;
esac; done
"$real/initdb" -N "$@" || exit
"$real/postgres" --single -F -O -j -D data postgres <<'SQL' || exit
alter view pg_catalog.pg_stat_activity rename to pg_later_activity;
create view pg_catalog.pg_stat_activity as select datid, datname, pid as procpid, usesysid, usename,
    case state when 'idle' then '<IDLE>' when 'idle in transaction' then '<IDLE> in transaction'
    else query end as current_query, waiting, xact_start, query_start, backend_start
    from pg_catalog.pg_later_activity;
alter function pg_catalog.pg_is_in_recovery() rename to pg_later_recovery;
SQL
for file in data/PG_VERSION data/base/*/PG_VERSION; do echo 8.4 >"$file"; done
exit"#;

/// A copy of 9.5's server that calls itself 8.4, and lacks the settings that came later.
fn server_of_84(real: &Path) -> Tmp {
    let prefix = Tmp::named("prefix", 0o755);
    let mut program = fs::read(real.join("postgres")).unwrap();
    let version = regex::bytes::Regex::new(r"([\x00 ])9\.5(\.\d+[\x00\n])").unwrap();
    program = version.replace_all(&program, &b"${1}8.4${2}"[..]).into();
    for name in [
        "application_name",
        "lock_timeout",
        "unix_socket_directories",
    ] {
        let other = name.replace('_', "x");
        program = program.replace(format!("{name}\0"), format!("{other}\0"));
    }
    fs::create_dir(prefix.path.join("bin")).unwrap();
    write_program(&prefix.path.join("bin/postgres"), program);
    for name in ["lib", "share"] {
        symlink(real.with_file_name(name), prefix.path.join(name)).unwrap();
    }
    prefix
}

#[test]
fn release_8_4_is_created_loaded_watched_and_cleared_up_between_runs() {
    let Some(real) = Installation::of(Version::Pg95) else {
        return;
    };
    let (tmp, server) = (Tmp::new(), server_of_84(real.bindir()));
    let postgres = format!("real='{}/bin'", server.path.display());
    let old = wrapped(real.bindir(), INITDB_84, &postgres);
    let sweep = rbench().arg("sweep").env("TMPDIR", &tmp.path);
    let (out, json) = study(
        (sweep.arg(format!("--build=old={}", old.path.display())))
            .script("INSERT INTO pgbench_history (tid) SELECT 1 FROM pg_sleep(0.05);")
            .words("-I dt -T 500ms --rounds 2 --keep-cluster --initdb=--no-data-checksums")
            .words("--set log_statement=all --set fsync=off"),
    );
    out.succeeds();
    assert!(
        json["targets"][0]["version"]
            .as_str()
            .unwrap()
            .starts_with("8.4.")
    );
    assert!(!warning_codes(&json).contains(&"not-reset"), "{out}");
    let run = &json["cells"][0]["results"][0]["runs"][0];
    assert!(run["observation"]["samples"].as_u64() > Some(0), "{run}");

    let log = fs::read_to_string(tmp.entries()[0].join("server.log")).unwrap();
    assert!(log.contains("statement: truncate pgbench_history"));
    // 9.5 takes these, so only the log can show that they were not sent.
    for later in [
        "select from",
        "select where",
        "relpersistence",
        " filter (where",
    ] {
        assert!(!log.to_lowercase().contains(later), "{later}");
    }
    for column in ["pid", "state", "query"] {
        assert!(
            !log.contains(&format!("column \"{column}\" does not exist")),
            "{log}"
        );
    }
}

#[test]
fn builds_that_were_compiled_differently_are_warned_of() {
    let Some(real) = Installation::of(Version::Pg95) else {
        return;
    };
    let builds = [
        ("plain", "", "-O2"),
        ("debug", "'--enable-debug'", "-g -Og"),
    ];
    let builds = builds.map(|(name, configure, cflags)| {
        let bin = wrapped(real.bindir(), "", "");
        let answers = format!("--configure) echo \"{configure}\" ;; --cflags) echo {cflags} ;;");
        let script = format!("#!/bin/sh\ncase $1 in {answers} esac\n");
        write_program(&bin.path.join("pg_config"), script);
        (format!("--build={name}={}", bin.path.display()), bin)
    });
    let sweep = rbench().arg("sweep").script("SELECT 1;");
    let sweep = sweep.args(builds.iter().map(|(option, _)| option));
    let (out, json) = study(sweep.words("-I d -T 30ms --rounds 1 --no-observe"));
    assert!(warning_codes(&json).contains(&"unlike-builds"), "{out}");
    out.stdout_has("--enable-debug on debug").stdout_has("-Og");
}
