//! A dump on a server that rbench made has its database's locale and settings, and `-U`'s role.

use std::sync::LazyLock;

use super::builds::build;
use super::*;
use crate::support::{Endpoint, Installation, Repository, Server, Version, program};

static SOURCE: LazyLock<Server> = LazyLock::new(|| {
    let server = Server::builder().start();
    server.query(
        r#"CREATE ROLE app LOGIN; CREATE ROLE "the owner" LOGIN; CREATE ROLE staff;
        CREATE ROLE clerk LOGIN IN ROLE staff; ALTER ROLE clerk SET work_mem = '9MB'"#,
    );
    let create = |name: &str, options: &str, sql: &str| {
        server.query(&format!(
            r#"CREATE DATABASE "{name}" TEMPLATE template0 OWNER "the owner" {options}"#
        ));
        database(&server, name).query(sql);
    };
    create(
        "my shop",
        "ENCODING 'UTF8' LOCALE_PROVIDER icu ICU_LOCALE 'en-US' ICU_RULES '&z < q\n&y < p' CONNECTION LIMIT 0",
        r#"CREATE TABLE words AS SELECT 'abc' || n AS word FROM generate_series(1000, 9999) n;
        CREATE INDEX ON words (word);
        COMMENT ON DATABASE "my shop" IS E'a\nshop';
        ALTER DATABASE "my shop" SET work_mem = '7MB';
        ALTER DATABASE "my shop" SET shop.motto = E'it''s\nopen'"#,
    );
    create(
        "tenants",
        "",
        r#"CREATE SCHEMA s AUTHORIZATION "the owner"; GRANT USAGE ON SCHEMA s TO PUBLIC;
        CREATE TABLE s.docs AS SELECT generate_series(1, 10) AS tenant;
        ALTER TABLE s.docs OWNER TO "the owner", ENABLE ROW LEVEL SECURITY;
        GRANT SELECT, UPDATE ON s.docs TO app, clerk;
        CREATE POLICY own ON s.docs TO app USING (tenant = current_setting('shop.tenant')::int);
        CREATE POLICY half ON s.docs TO staff USING (tenant > 5);
        ALTER ROLE app IN DATABASE tenants SET shop.tenant = 3;
        ALTER ROLE app IN DATABASE tenants SET search_path = s, public;
        ALTER ROLE app IN DATABASE tenants SET random_page_cost = 1.5"#,
    );
    create(
        "archive",
        "ENCODING 'LATIN1' LOCALE 'C'",
        "CREATE TABLE towns AS SELECT 'K' || chr(246) || 'ln' AS name;
        ALTER DATABASE archive SET default_transaction_read_only = on",
    );
    server
});

/// Under the C locale the index would serve the pattern, and capitals would come first.
const IS_THE_SHOP: &str = "DO $$DECLARE plan text; BEGIN
    EXECUTE 'EXPLAIN SELECT * FROM words WHERE word LIKE ''abc100%''' INTO plan;
    ASSERT plan LIKE 'Seq Scan%' AND 'a' < 'B' AND 'z' < 'q' AND 'y' < 'p';
    ASSERT current_setting('work_mem') = '7MB' AND current_setting('shop.motto') = E'it''s\\nopen';
    END$$;";

fn database(server: &Server, name: &str) -> Endpoint {
    Endpoint {
        database: name.into(),
        ..server.endpoint()
    }
}

/// The command, which sets up what pg_dump writes of that database.
fn with_dump(command: Cmd, name: &str, options: &str) -> Cmd {
    let pg_dump = program(Installation::any().bindir().join("pg_dump"));
    let pg_dump = pg_dump.on(&database(&SOURCE, name)).words(options);
    let file = command.dir().join(name);
    pg_dump.arg("-f").arg(file).run().succeeds();
    command.args(["--setup", name])
}

fn temporary_of(installation: &Installation) -> Cmd {
    let bindir = installation.quick_bindir().display();
    // An old release's own pg_restore cannot read the archives.
    let path = format!(
        "{}:/usr/bin:/bin",
        Installation::any().quick_bindir().display()
    );
    rbench()
        .words(format!("--temp-server={bindir} -I t -n -t 1"))
        .env("PATH", path)
}

fn temporary() -> Cmd {
    temporary_of(Installation::any())
}

fn holds(condition: &str) -> String {
    format!("SELECT 1 / ({condition})::int;")
}

fn sees(rows: u32) -> String {
    holds(&format!("(SELECT count(*) FROM s.docs) = {rows}"))
}

#[test]
fn a_dump_keeps_its_locale_and_settings() {
    for format in [
        "-Fc",
        "-Ft",
        "-Fd",
        "--create --clean --quote-all-identifiers",
    ] {
        let run = with_dump(temporary(), "my shop", format).script(IS_THE_SHOP);
        let out = run.words("--json run.json").run();
        assert_eq!(out.succeeds().processed(), 1, "{format}");
        let record: Value = serde_json::from_str(&out.file("run.json")).unwrap();
        check_schema(&record, "result.schema.json");
        let locale = &record["provenance"]["server"]["login"]["locale"];
        assert_eq!(locale, r#"ICU en-US with the rules "&z < q\n&y < p""#);
    }
}

#[test]
fn kept_data_of_another_locale_is_not_used() {
    let store = crate::support::scratch_dir();
    let keep = format!("--keep-data={}", store.path().display());
    let plain = temporary().arg(&keep).script(holds("'B' < 'a'"));
    plain.run().succeeds();
    for loads in [true, false] {
        let out = with_dump(temporary().arg(&keep), "my shop", "-Fc");
        let out = out.script(IS_THE_SHOP).run();
        assert_eq!(out.succeeds().stderr.contains("to keep"), loads);
    }
}

#[test]
fn an_old_build_gets_the_encoding_and_a_read_only_database_loads() {
    let Some(old) = Installation::of(Version::Pg95) else {
        return;
    };
    let script = holds(
        "(SELECT octet_length(name) FROM towns) = 4 \
        AND current_setting('transaction_read_only') = 'on'",
    );
    let run = with_dump(temporary_of(old), "archive", "-Fc").script(script);
    let run = run.file("more.sql", "CREATE TABLE more ()");
    run.words("--setup more.sql").run().succeeds();
}

#[test]
fn an_old_release_s_archive_loads_with_its_own_programs() {
    let (Some(old), Some(server)) = (
        Installation::of(Version::Pg95),
        Server::builder_for(Version::Pg95),
    ) else {
        return;
    };
    let server = server.start();
    server.query(
        "CREATE DATABASE old TEMPLATE template0 ENCODING 'LATIN2' LC_COLLATE 'C' LC_CTYPE 'C'",
    );
    let run = temporary_of(old).script(holds("getdatabaseencoding() = 'LATIN2'"));
    let pg_dump = program(old.bindir().join("pg_dump")).on(&database(&server, "old"));
    pg_dump
        .words("-Fc -f")
        .arg(run.dir().join("dump"))
        .run()
        .succeeds();
    run.words("--setup dump").run().succeeds();
}

#[test]
fn what_a_build_cannot_provide_is_an_error() {
    let Some(old) = Installation::of(Version::Pg13) else {
        return;
    };
    let out = with_dump(temporary_of(old), "my shop", "-Fc").run();
    (out.exits(1).stderr_has("unrecognized option")).stderr_has(
        "like the database of \"my shop\", which has --encoding=UTF8 --locale-provider=icu",
    );

    let read_only = "default_transaction_read_only TO 'on'";
    for (recorded, edited, cause) in [
        (
            "LOCALE = 'C'",
            "LOCALE = 'xx_YY'",
            "invalid locale name \"xx_YY\"",
        ),
        (
            read_only,
            "enable_memoize TO 'on'",
            "parameter \"enable_memoize\"",
        ),
        (
            read_only,
            "default_tablespace TO 'ssd'",
            "cannot provide the default_tablespace",
        ),
    ] {
        let run = with_dump(temporary_of(old), "archive", "--create -E UTF8");
        let text = std::fs::read_to_string(run.dir().join("archive")).unwrap();
        let out = run.file("archive", text.replace(recorded, edited)).run();
        out.exits(1).stderr_has(cause);
    }
}

#[test]
fn nothing_that_a_dump_leaves_open_is_guessed() {
    for (name, format, options, problem) in [
        (
            "tenants",
            "-Fc",
            "",
            "has row security, which does not apply to a superuser",
        ),
        (
            "tenants",
            "-Fc",
            "-U ap",
            "the role \"ap\", but no --setup file has it",
        ),
    ] {
        let sweep = quick("sweep").arg(build("pg", Installation::any()));
        for command in [temporary(), sweep] {
            let out = with_dump(command, name, format).words(options).run();
            out.exits(1).stderr_has(problem).lacks("starting");
        }
    }
    let both = with_dump(with_dump(temporary(), "archive", "-Fc"), "my shop", "-Fc");
    both.run()
        .exits(1)
        .stderr_has("differ in locale or encoding");
}

#[test]
fn what_the_user_gives_overrides_the_dump_and_says_so() {
    let script = holds("'B' < 'a' AND current_setting('work_mem') = '3MB'");
    let run = with_dump(temporary(), "my shop", "-Fc").script(script);
    let out = run.words("--initdb=--locale=C --set Work_Mem=3MB").run();
    (out.succeeds())
        .stderr_has("--initdb overrides what \"my shop\" records: --locale-provider=icu")
        .stderr_has("the given work_mem overrides the one that \"my shop\" records");

    let run = temporary().file("s.sql", "ALTER DATABASE postgres SET work_mem = '8MB'");
    let out = run.words("--setup s.sql --set work_mem=3MB").run();
    out.exits(1).stderr_has("which would override --set");
}

#[test]
fn row_security_applies_as_it_does_to_the_role() {
    for (role, format, rows) in [
        ("app", "--create", 1),
        ("the owner", "-Fc", 10),
        ("postgres", "-Fc", 10),
    ] {
        let run = with_dump(temporary(), "tenants", format).args(["-U", role]);
        run.script(sees(rows)).run().succeeds();
    }
}

#[test]
fn memberships_come_from_a_dump_of_the_roles() {
    let script = sees(5) + &holds("current_setting('work_mem') = '9MB'");
    let run = || {
        with_dump(temporary(), "tenants", "-Fc")
            .words("-U clerk")
            .script(&script)
    };
    (run().run().exits(1)).stderr_has("\"clerk\" would see no row of s.docs");

    let pg_dumpall = program(Installation::any().bindir().join("pg_dumpall")).on(&*SOURCE);
    let roles = pg_dumpall.words("--roles-only --no-role-passwords").run();
    let run = run().file("roles", &roles.succeeds().stdout);
    run.words("--setup roles").run().succeeds();
}

#[test]
fn a_single_run_vacuums_observes_and_audits_for_an_ordinary_role() {
    let bindir = Installation::any().quick_bindir().display();
    let run = rbench().words(format!("--temp-server={bindir} -U app -T 300ms"));
    let run = run.file("s.sql", "CREATE ROLE app LOGIN");
    let out = run.words("--setup s.sql --observe --audit").run();
    (out.succeeds().lacks("permission denied")).lacks("pg_read_all_stats");
}

#[test]
fn a_comparison_measures_as_the_role_and_keeps_house_as_the_superuser() {
    let Some(old) = Installation::of(Version::Pg13) else {
        return;
    };
    let script = sees(1)
        + "UPDATE docs SET tenant = tenant;"
        + &holds("current_setting('random_page_cost') = '1.5'");
    let compare = quick("compare").args([build("old", old), build("new", Installation::any())]);
    let out = (with_dump(compare, "tenants", "-Fc").script(script))
        .words("-U app -I t --rounds 2 --set fsync=off --set dynamic_library_path=/none:$libdir")
        .words("--vary track_io_timing=off,on --reset reset.sql")
        .file("reset.sql", "ANALYZE docs; CHECKPOINT")
        .run();
    let study = saved(&out);
    assert_eq!(run_counts(&study), [[2, 2]; 2], "{}", out.stderr);
    assert_eq!(study["targets"][0]["login"]["role"], "app");
    (out.stdout_has("role app, locale C").lacks("was refused")).lacks("pg_read_all_stats");
}

#[test]
fn a_bisection_measures_each_commit_with_the_dump_s_locale_and_role() {
    let (repository, bindir) = (Repository::new(), Installation::any().bindir().display());
    let real = format!("ln -s '{bindir}' \"$RBENCH_PREFIX/bin\"; exit");
    repository.commit("first", &[("before", &real)]);
    repository.commit("second", &[]);
    let bisect = with_dump(repository.rbench("bisect"), "my shop", "-Fc");
    let out = (bisect.file(
        "s.sql",
        "CREATE ROLE app LOGIN; ALTER DATABASE postgres OWNER TO app",
    ))
    .script(holds("'a' < 'B' AND current_user = 'app'") + "SELECT pg_sleep(0.02);")
    .words("--setup s.sql -U app --good HEAD~ --bad HEAD -I t -n --set fsync=off")
    .words("-T 40ms --warmup 0 --rounds 2 --tolerance 90 --json out.json")
    .run();
    let found: Value = serde_json::from_str(&out.file("out.json")).unwrap();
    let ends = &found["measurements"][0];
    assert!(
        ends["difference_percent"]["value"].is_number() && ends["error"].is_null(),
        "{found}"
    );
    out.lacks("division by zero");
}

#[test]
fn a_dump_without_a_locale_says_what_it_is_measured_under() {
    let out = with_dump(temporary(), "my shop", "-Fp")
        .script("SELECT 1;")
        .run();
    out.succeeds()
        .stderr_has("so it is measured under C and UTF8");
}
