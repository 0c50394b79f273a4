//! Without `--make`, in a repository whose `configure` and `Makefile` stand in for PostgreSQL's.

use std::fs;
use std::path::PathBuf;

use super::*;
use crate::support::{find_program, number_at, program, skip, write_program};

const CONFIGURE: &str = r##"#!/bin/sh
: "
  --without-readline
  --without-icu
  --with-lz4
"
prefix=${1#--prefix=}
echo "$CFLAGS $*" > "$prefix/configured"
echo "#define PREFIX \"$prefix\"" > config.h
"##;

/// `place` prints the prefix that was compiled into it, and a number from a header.
const MAKEFILE: &str = "all: place.o number.o\n\t$(CC) place.o number.o -o place\n\
    %.o: %.c\n\t$(CC) -g -I$(CURDIR)/first -I$(CURDIR)/src/include -c $<\n\
    install:\n\tcp place $(DESTDIR)$(RBENCH_PREFIX)\n\t";
const PLACE: &str = "#include <stdio.h>\n#include \"config.h\"\nint number(void);\n\
    int main(void) { printf(\"%s %d\", PREFIX, number()); return 0; }\n";
const NUMBER: &str = "#include <postgres.h>\nint number(void) { return NUMBER; }\n";

/// With one commit, `change 0`.
fn postgresql() -> Repository {
    let repository = Repository::new();
    for directory in ["src/include", "contrib", "first"] {
        fs::create_dir_all(repository.path().join(directory)).unwrap();
    }
    write_program(&repository.path().join("configure"), CONFIGURE);
    let files = [
        (
            "Makefile",
            &*format!("{MAKEFILE}{}\n", install(&repository)),
        ),
        (
            "contrib/Makefile",
            "install:\n\ttouch $(RBENCH_PREFIX)/contrib\n",
        ),
        ("src/include/postgres.h", "#define NUMBER 1\n"),
        ("place.c", PLACE),
        ("number.c", NUMBER),
        ("options", "-c t.nap=4"),
    ];
    repository.commit("change 0", &files);
    repository
}

fn install(repository: &Repository) -> String {
    repository.make().replace("--make=", "")
}

/// On a machine whose pkg-config finds every library.
fn without_make(command: &str, repository: &Repository) -> Cmd {
    (rbench().arg(command).script(NAP))
        .arg(format!("--repo={}", repository.path().display()))
        .arg(format!("--build-cache={}", repository.cache().display()))
        .words("-I dt -n -T 20ms --warmup 0 --slice off --no-observe --set fsync=off")
        .words("--tolerance 40 --json out.json")
        .env("SUDO_USER", "nobody")
        .env("PKG_CONFIG", "true")
        .time_limit(std::time::Duration::from_secs(600))
}

fn sweep(repository: &Repository, revisions: &str) -> Cmd {
    without_make("sweep", repository).words(format!("--rounds 1 {revisions}"))
}

fn study(output: &Output) -> Value {
    let json = serde_json::from_str(&output.file("out.json")).unwrap();
    check_schema(&json, "study.schema.json");
    json
}

fn prefix(study: &Value, target: usize) -> PathBuf {
    study["targets"][target]["build"].as_str().unwrap().into()
}

fn configured(study: &Value, target: usize) -> String {
    let prefix = prefix(study, target);
    let text = fs::read_to_string(prefix.join("configured")).unwrap();
    text.replace(prefix.to_str().unwrap(), "PREFIX")
}

#[test]
fn a_search_builds_by_itself_and_says_who_and_where_the_time_went() {
    let repository = postgresql();
    let nap = [("options", "-c t.nap=40")];
    repository.commit("slow", &nap);
    let author = [
        "--author=Zoë <z@example.invalid>",
        "--date=2015-06-07T12:00:00Z",
    ];
    repository.git(&[&["commit", "-q", "--amend", "--no-edit"], &author[..]].concat());
    repository.commit("later", &[]);
    repository.git(&["tag", "-a", "-m", "release", "v1", "HEAD~2"]);
    repository.git(&["tag", "v2"]);
    let out = (without_make("bisect", &repository))
        .words("--good v1 --bad v2 --html page.html")
        .run();
    let json = saved(out.succeeds());
    assert_eq!(each(&json["culprits"], "subject"), ["slow"]);
    let (report, page) = (unwrapped(&out), out.file("page.html"));
    assert!(
        report.contains("Author: Zoë - Date: 2015-06-07 - Subject: slow"),
        "{out}"
    );
    let top = page.split("<h2>").nth(1).unwrap();
    for phrase in [
        "[v1] (change 0)",
        "[v2] (later)",
        "Zoë",
        "2015-06-07",
        "--enable-debug",
        "building 3 commits (checking out ",
        "on loading and all else",
    ] {
        assert!(report.contains(phrase), "{phrase}\n{out}");
        assert!(top.contains(phrase), "{phrase}\n{top}");
    }
    let compiler = program("cc").arg("--version").run();
    let make = json["design"]["make"].as_str().unwrap();
    assert!(
        make.ends_with(compiler.stdout.lines().next().unwrap()),
        "{make}"
    );
}

#[test]
fn revisions_get_the_libraries_that_the_machine_has_and_all_of_them_know() {
    let repository = postgresql();
    let older = CONFIGURE.replace("  --with-lz4\n", "");
    repository.commit("no lz4", &[("configure", &older)]);
    let out = (sweep(&repository, "--rev a=HEAD~ --rev b=HEAD"))
        .env("CFLAGS", "-O0")
        .env("DESTDIR", "elsewhere")
        .run();
    let json = study(out.succeeds());
    let both = configured(&json, 0);
    assert_eq!(both, configured(&json, 1));
    assert!(both.starts_with("-O2 ") && !both.contains("-O0"), "{both}");
    assert!(
        both.ends_with("--enable-debug --without-readline --with-icu\n"),
        "{both}"
    );
    assert!(prefix(&json, 1).join("contrib").exists());
    let compiler = json["targets"][0]["compilation"]["compiler"]
        .as_str()
        .unwrap();
    assert!(!compiler.ends_with("-bit"), "{compiler}");
    assert!(
        unwrapped(&out).contains(&format!("compiler: {compiler}")),
        "{out}"
    );

    // Neither may take the build above for its own.
    for (pkg_config, end) in [
        ("true", "--with-icu --with-lz4\n"),
        ("false", "--without-icu\n"),
    ] {
        let alone = sweep(&repository, "--rev a=HEAD~").env("PKG_CONFIG", pkg_config);
        let options = configured(&study(alone.run().succeeds()), 0);
        assert!(options.ends_with(end), "{options}");
    }
}

#[test]
fn ccache_shares_what_is_alike_but_no_prefix_and_no_hidden_header() {
    if find_program("ccache").is_none() {
        return skip("ccache");
    }
    let repository = postgresql();
    repository.commit("neighbour", &[]);
    repository.commit("hides", &[("first/postgres.h", "#define NUMBER 2\n")]);
    let own = "--make=./configure --prefix=\"$RBENCH_PREFIX\" && make CC='ccache cc' all install";
    for make in [None, Some(own)] {
        let revisions = "--rev a=HEAD~2 --rev b=HEAD~ --rev c=HEAD";
        let out = sweep(&repository, revisions).args(make).run();
        let json = study(out.succeeds());
        for (target, (hits, number)) in [(0.0, 1), (1.0, 1), (0.0, 2)].into_iter().enumerate() {
            let path = format!("targets.{target}.revision.build.ccache.hits");
            assert_eq!(number_at(&json, &path), hits, "{out}");
            let prefix = prefix(&json, target);
            let printed = program(prefix.join("place")).run().stdout;
            assert_eq!(printed, format!("{} {number}", prefix.display()));
        }
        assert!(unwrapped(&out).contains("ccache had 1 of 6 files"), "{out}");
    }
}

#[test]
fn two_commands_that_build_at_once_each_get_their_own_commits() {
    let repository = postgresql();
    repository.commit("two", &[("src/include/postgres.h", "#define NUMBER 2\n")]);
    repository.commit("three", &[("src/include/postgres.h", "#define NUMBER 3\n")]);
    let running = ["HEAD~2", "HEAD~"].map(|own| {
        let sweep = sweep(&repository, &format!("--rev own={own} --rev shared=HEAD"));
        sweep
            .env("CCACHE_DIR", repository.cache().join("ccache"))
            .spawn()
    });
    for (running, own) in running.into_iter().zip([1, 2]) {
        let json = study(running.wait().succeeds());
        for (target, number) in [(0, own), (1, 3)] {
            let prefix = prefix(&json, target);
            let printed = program(prefix.join("place")).run().stdout;
            assert_eq!(printed, format!("{} {number}", prefix.display()));
        }
    }
    assert_eq!(repository.built().len(), 3);
}

#[test]
fn a_failed_tree_is_kept_and_a_broken_contrib_module_is_only_a_warning() {
    let repository = postgresql();
    repository.commit("module", &[("contrib/Makefile", "install:\n\tfalse\n")]);
    repository.commit("broken", &[("number.c", "a typo")]);
    let compare = without_make("compare", &repository);
    let out = compare.words("--rev a=HEAD~ --rev b=HEAD").run();
    (out.exits(125).stderr_has("a typo")).stderr_has("a part of contrib did not build for a");
    let [built, failed] = [0, 1].map(|it| prefix(&study(&out), it).with_file_name("source"));
    out.stderr_has(&format!("its tree is kept in \"{}\"", failed.display()));
    assert!(failed.join("config.h").exists() && !built.exists());
}

#[test]
fn meson_builds_all_revisions_if_one_has_no_configure() {
    let repository = postgresql();
    let options = ("meson_options.txt", "option('icu', type: 'feature')");
    repository.commit("both", &[("meson.build", "project()"), options]);
    repository.git(&["rm", "-q", "configure"]);
    repository.commit("only Meson", &[]);
    let tools = crate::support::scratch_dir();
    let meson = "#!/bin/sh\n[ $1 != setup ] || echo \"$*\" > \"$RBENCH_PREFIX/configured\"";
    let ninja = format!(
        "#!/bin/sh\n[ \"$3\" != install ] || {}",
        install(&repository)
    );
    write_program(&tools.path().join("meson"), meson);
    write_program(&tools.path().join("ninja"), &ninja);
    let path = format!(
        "{}:{}",
        tools.path().display(),
        std::env::var("PATH").unwrap()
    );
    let run = |revisions| sweep(&repository, revisions).env("PATH", &path).run();
    let json = study(run("--rev a=HEAD~ --rev b=HEAD").succeeds());
    for target in [0, 1] {
        assert_eq!(
            configured(&json, target),
            "setup build --prefix=PREFIX --buildtype=debugoptimized --auto-features=disabled -Dicu=enabled\n"
        );
    }
    (run("--rev a=HEAD~2 --rev b=HEAD").exits(1))
        .stderr_has("no way to build all of the revisions alike");
}

#[test]
fn a_compiler_that_refuses_old_c_is_told_to_accept_it() {
    let repository = postgresql();
    let cc = "cc -Werror=implicit-int -Dbool=_Bool";
    let out = sweep(&repository, "--rev a=HEAD").env("CC", cc).run();
    let options = configured(&study(out.succeeds()), 0);
    assert!(options.contains("-Wno-error=implicit-int"), "{options}");
    // It would not help this compiler.
    assert!(!options.contains("-std="), "{options}");
}

#[test]
fn what_is_missing_is_named_before_anything_is_built() {
    let other = history(&[4]);
    (sweep(&other, "--rev a=HEAD").run().exits(1)).stderr_has("builds only PostgreSQL");
    let repository = postgresql();
    let out = sweep(&repository, "--rev a=HEAD")
        .env("CC", "no-such-cc")
        .run();
    out.exits(1).stderr_has("the C compiler \"no-such-cc\"");
    assert!(repository.built().is_empty());
}
