//! `\include`.

use super::check::check;
use super::running;
use crate::support::Mock;

#[test]
fn an_included_file_has_its_own_directory_and_its_own_last_command() {
    let mock = Mock::builder().start();
    let script = "SELECT 0 \\include 'lib/a.sql'\nSELECT '\n\\include none';";
    let output = running(&mock, script, "-t 1 --json=r.json")
        .file(
            "lib/a.sql",
            "\u{FEFF}\\feed f f.csv random\r\n\\next f\r\n\\include b.sql\r\nSELECT 2 -- end",
        )
        .file("lib/b.sql", "SELECT :v")
        .file("lib/f.csv", "v\n1\n")
        .run();
    let queries = mock.queries();
    assert_eq!(
        Vec::from_iter(
            queries[queries.len() - 4..]
                .iter()
                .map(|sql| sql.trim_end())
        ),
        [
            "SELECT 0",
            "SELECT 1",
            "SELECT 2 -- end",
            "SELECT '\n\\include none';"
        ]
    );
    let result = output.succeeds().result("r.json");
    assert!(
        result["scripts"][0]["text"]
            .as_str()
            .unwrap()
            .contains("SELECT :v")
    );
}

#[test]
fn a_mistake_is_placed_in_the_file_that_has_it() {
    let script = "\\set a 1\n\\include 'a.sql'\n\\set c :nothing";
    let output = check(script)
        .file("a.sql", "\n\n\\set b radnom(1)\nSELECT 1")
        .run();
    output
        .exits(1)
        .stderr_has("error: a.sql:3:8: unexpected function")
        .stderr_has("error: s.sql:3:8: nothing sets");

    let mock = Mock::builder().start();
    let run = running(&mock, script, "")
        .file("a.sql", "\n\\sett b 1")
        .run();
    run.exits(1).stderr_has("error: a.sql:2: invalid command");
}

#[test]
fn what_cannot_be_included_is_refused() {
    let many = "\\include c.sql\n".repeat(1000);
    for (contents, message) in [
        (
            "\n\\include none.sql",
            "a.sql:2:10: could not include \"none.sql\": No such file",
        ),
        ("\\include s.sql", "it includes itself"),
        (
            "SELECT 'open;",
            "a.sql:1:1: the included file ends inside a quote",
        ),
        ("SELECT 1;\0", "line 1: the file contains a NUL"),
        ("\\include /dev/zero", "larger than 32 MiB"),
        (&many, "may include 1000 files"),
    ] {
        let command = check("\\include a.sql\nSELECT 2;").file("a.sql", contents);
        command.file("c.sql", "").run().exits(1).stderr_has(message);
    }
}

#[test]
fn no_result_overwrites_an_included_or_a_copied_file() {
    let mock = Mock::builder().start();
    let contents = "COPY t FROM STDIN \\copyfile 'rows'";
    for name in ["a.sql", "rows"] {
        let command = running(&mock, "\\include a.sql", &format!("--json={name}"));
        let output = command.file("a.sql", contents).file("rows", contents).run();
        assert_eq!(output.exits(1).file(name), contents);
    }
    assert_eq!(mock.connections(), 0);
}
