//! How a plan file is read. Its one target is a build that is not there, so no server is needed.

use serde_json::{Value, json};

use crate::support::{Output, rbench};

const TARGET: &str = "\n[target]\nname = 15\nbuild = 'absent'\n";

fn sweep(plan: &str, words: &str) -> Output {
    let command = rbench().file("p.toml", format!("format_version = 1\n{plan}"));
    let command = command.file("two-lines.sql", "SELECT 'a\n\\b';");
    command
        .words("sweep --plan p.toml --json study.json")
        .words(words)
        .run()
}

fn cells(output: &Output) -> Vec<Value> {
    let study: Value = serde_json::from_str(&output.exits(2).file("study.json")).unwrap();
    study["cells"].as_array().unwrap().clone()
}

#[test]
fn values_keep_their_order_and_their_spelling() {
    let plan = "clients = [2, '4/2']\nno-vacuum = true\nfile = 'two-lines.sql'\nbuiltin = ['select-only']\n\
        [vary]\nz.cost = [1.0, 1.10]\njit = false\nz.a = 1_000";
    let cells = cells(&sweep(&format!("{plan}{TARGET}"), ""));
    let factors = [("z.cost", "1.10"), ("z.a", "1000"), ("jit", "false")];
    let factors = factors.map(|(key, value)| json!({"key": key, "value": value}));
    assert_eq!(cells.len(), 4);
    assert_eq!(
        (&cells[3]["clients"], &cells[3]["factors"]),
        (&json!(4), &json!(factors))
    );
    assert_eq!(cells[0]["scripts"][0], "two-lines.sql");
}

#[test]
fn a_variation_on_the_command_line_takes_the_place_of_the_plans() {
    let plan = format!("protocol = 'simple'\n[vary]\nrate = [1, 2]\njit = ['on', 'off']{TARGET}");
    let cells = cells(&sweep(&plan, "--vary protocol=prepared --vary rate=3"));
    let factors = [("rate", "3"), ("jit", "off"), ("protocol", "prepared")];
    let factors = factors.map(|(key, value)| json!({"key": key, "value": value}));
    assert_eq!((cells.len(), &cells[1]["factors"]), (2, &json!(factors)));
}

#[test]
fn a_later_plan_overrides_an_earlier_one() {
    let base = format!("format_version = 1\nclient = 7\nselect_only = true{TARGET}");
    let command = rbench().file("base.toml", base);
    let command = command.file("more.toml", "format_version = 1\nclient = 9");
    let words = "sweep --plan base.toml --plan more.toml --json study.json";
    let cells = cells(&command.words(words).run());
    assert_eq!(cells[0]["clients"], 9);
    assert_eq!(cells[0]["scripts"], json!(["<builtin: select only>"]));
}

#[test]
fn the_command_lines_dialect_is_the_plans_too() {
    let plan = format!("file = 'two-lines.sql'\ndialect = 'legacy'{TARGET}");
    sweep(&plan, "").exits(1).stderr_has("two-lines.sql:2");
    assert_eq!(cells(&sweep(&plan, "--dialect=modern")).len(), 1);
}

#[test]
fn a_refusal_names_the_line_and_the_key_but_no_password() {
    for (plan, cause, place) in [
        (
            "\nrate = 'fast'",
            "invalid rate limit",
            "line 3. The key is \"rate\".",
        ),
        (
            "time = 1979-05-27",
            "expected a string",
            "line 2. The key is \"time\".",
        ),
        (
            "[set]\na.b = 1\na.c = []",
            "expected a string",
            "line 4. The key is \"a.c\".",
        ),
        (
            "[define]\n'1a' = 1",
            "invalid variable name",
            "line 3. The key is \"1a\".",
        ),
        (
            "[vary]\njit = 1\nJIT = 2",
            "varied twice",
            "line 4. The key is \"JIT\".",
        ),
        (
            "target = 'password=hunter2'",
            "expected a table",
            "line 2. The key is \"target\".",
        ),
        (
            "set = ['password=hunter2']",
            "expected a table",
            "line 2. The key is \"set\".",
        ),
        ("[[targets]]", "Perhaps you meant \"target\"", "line 2."),
        (
            "json = 'x'",
            "not a key of a plan",
            "line 2. The key is \"json\".",
        ),
        ("rounds =\u{a0}3", "a no-break space (U+00A0)", "line 2."),
        ("time = '1\u{a0}0s'", "a no-break space (U+00A0)", "line 2."),
        ("time = “10s”", "a typographic quote (U+201C)", "line 2."),
    ] {
        let output = sweep(plan, "");
        output.exits(1).stderr_has(cause).lacks("hunter2");
        output.stderr_has(&format!("In plan \"p.toml\", {place}"));
    }
}

#[test]
fn scripts_keep_the_order_of_their_keys() {
    let plan = "skip_some_updates = true\nfile = 'two-lines.sql'\nbuiltin = 'select-only'";
    let scripts = [
        "<builtin: simple update>",
        "two-lines.sql",
        "<builtin: select only>",
    ];
    let cells = cells(&sweep(&format!("{plan}{TARGET}"), ""));
    assert_eq!(cells[0]["scripts"], json!(scripts));
}

#[test]
fn the_later_spelling_of_a_key_wins() {
    for (plan, clients) in [
        ("client = 2\nclients = 3", 3),
        ("clients = 3\nclient = 2", 2),
    ] {
        let cells = cells(&sweep(&format!("{plan}{TARGET}"), ""));
        assert_eq!((cells.len(), &cells[0]["clients"]), (1, &json!(clients)));
    }
}

#[test]
fn the_value_of_another_commands_key_is_not_read() {
    let output = sweep(&format!("progress = [1, 2]\nlog = 'yes'{TARGET}"), "");
    assert_eq!(cells(&output).len(), 1);
    output.stderr_has("no use of these keys of plan \"p.toml\": log, progress");
}

#[test]
fn a_value_of_the_wrong_type_is_named_by_its_key_and_never_shown() {
    let (group, phase) = ("[[group]]\nname = 'a'\n", "[[phase]]\nname = 'p'\n");
    for (table, entry, cause) in [
        ("\n\n", "no-vacuum = 'hunter2'", "must be true or false"),
        ("\n\n", "scale = { a = 'hunter2' }", "expected a string"),
        ("\n\n", "keep_data = ['hunter2']", "expected a string"),
        ("\n\n", "keep_data = 2025-01-31", "expected a string"),
        ("\n\n", "options = 'hunter2'", "not a key of a plan"),
        ("\n\n", "group = ['hunter2']", "expected a table"),
        (group, "connect = ['hunter2']", "must be true or false"),
        (group, "file = [['hunter2']]", "expected a string"),
        (phase, "measured = 'hunter2'", "must be true or false"),
        (phase, "rate = ['hunter2']", "expected a string"),
    ] {
        let key = entry.split(' ').next().unwrap();
        let output = sweep(&format!("{table}{entry}"), "");
        output.exits(1).stderr_has(cause).lacks("hunter2");
        output.stderr_has(&format!("line 4. The key is \"{key}\"."));
    }
}
