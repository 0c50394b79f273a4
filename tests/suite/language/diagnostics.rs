//! Every message that a script can draw from pgbench, provoked in both programs.

use bstr::ByteSlice;

use super::*;

#[track_caller]
fn check(code: i32, options: &[&str], cases: &[(&str, &str)]) {
    let server = agreeable_server();
    for (script, message) in cases {
        let Some(both) = agreed(script.as_bytes(), options, &server) else {
            return;
        };
        assert!(
            both.code == Some(code) && both.stderr.contains_str(message),
            "{script:?}: {both:?}"
        );
    }
}

#[test]
fn mistakes_in_expressions() {
    #[rustfmt::skip]
    check(1, &[], &[
        ("\\set x", "syntax error"),
        ("\\set x 1 +\n", "syntax error"),
        ("\n\n\\SET x 1 + \\\n 2 345 6\nselect 1;", ":3: syntax error in command \"SET\""),
        ("\\if 1 < 2 <= 3", "syntax error"),
        ("\\elif 1 is not 1", "syntax error"),
        ("\\set x 1 -9223372036854775808", "syntax error"),
        ("\\set x 1;", "unexpected character (;)"),
        ("\\set x 1 1 $ ! 2", "unexpected character (!)"),
        ("\\set x é + (", "unexpected function name (é)"),
        ("\\set x ABS(1, 2) 3", "unexpected number of arguments (abs)"),
        ("\\set x hash()", "unexpected number of arguments (hash)"),
        ("\\set x permute(1, 2, 3, 4)", "unexpected number of arguments (permute)"),
        ("\\set x least()", "at least one argument expected"),
        ("\\set x 99999999999999999999", "bigint constant overflow"),
        ("\\set x 1e999", "double constant overflow"),
        ("\\set x 1e-320", "double constant overflow"),
    ]);
}

#[test]
fn mistakes_in_commands() {
    #[rustfmt::skip]
    check(1, &[], &[
        ("-- nothing\n\\\n", "empty command list"),
        ("/* a\nb */ \\Foo bar", ":2: invalid command"),
        ("\\set", "missing argument"),
        ("\\sleep", "missing argument"),
        ("\\setshell x", "missing argument"),
        ("\\shell", "missing command"),
        ("\\sleep 1 us 3", "too many arguments"),
        (&format!("\\shell{}", " :".repeat(256)), "too many arguments"),
        ("select 1 \\gset a b", "too many arguments"),
        ("\\sleep 1ms s", "invalid sleep time, must be an integer"),
        ("\\sleep x\\\n us", "invalid sleep time, must be an integer"),
        ("\\sleep 1.5", "unrecognized time unit"),
        ("\\else x", "unexpected argument"),
        ("\\startpipeline x", "unexpected argument"),
        ("\\gset", "must follow an SQL command"),
        ("\\set x 1\n\n\n\\aset", "must follow an SQL command"),
        ("select 1 \\gset\n\\gset", "must follow an SQL command"),
        ("\\elif 1", "\\elif without matching \\if"),
        ("\\else", "\\else without matching \\if"),
        ("select 1 \\gset\n\\endif", "\\endif without matching \\if"),
        ("\\if 1\n\\else\n\\elif 1", "\\elif after \\else"),
        ("\\if 1\n\\else\n\\else", "\\else after \\else"),
        ("\\if 1\n\\if 1\n\\endif", "\\if without matching \\endif"),
    ]);
    check(
        1,
        &["-Mextended"],
        &[(&":a ".repeat(256), "statement has too many arguments")],
    );
}

#[test]
fn failures_while_running() {
    #[rustfmt::skip]
    check(2, &["-Dword=abc", "-Dlong=99999999999999999999", "-Dsign=-"], &[
        ("\\set x :unset", "undefined variable"),
        ("\\if :word\n\\endif", "malformed variable"),
        ("\\if 0\n\\elif :long\n\\endif", "out of range for type bigint"),
        ("\\set x :sign", "invalid input syntax for type bigint"),
        ("\\SET 1x debug(1)", "invalid variable name"),
        ("\\set x 1 or 0", "cannot coerce int to boolean"),
        ("\\set x true + 1", "cannot coerce boolean to int"),
        ("\\set x sqrt(true)", "cannot coerce boolean to double"),
        ("\\set x int(1e30)", "double to int overflow"),
        ("\\set x int(-1e300)", "double to int overflow"),
        ("\\set x 9223372036854775807 + 1", "bigint add out of range"),
        ("\\set x -9223372036854775807 - 2", "bigint sub out of range"),
        ("\\set x 9223372036854775807 * 2", "bigint mul out of range"),
        ("\\set x -9223372036854775808 / -1", "bigint div out of range"),
        ("\\set x 1 / 0", "division by zero"),
        (&format!("\\set x least(0{})", ", 0".repeat(16)), "too many function arguments"),
        ("\\set x random(2, 1)", "empty range"),
        ("\\set x random(-1, 9223372036854775807)", "range is too large"),
        ("\\set x random_gaussian(1, 2, 1.5)", "gaussian parameter"),
        ("\\set x random_zipfian(1, 2, 1)", "zipfian parameter"),
        ("\\set x random_exponential(1, 2, -1/0.0)", "exponential parameter"),
        ("\\set x permute(1, 0)", "permute size parameter"),
        ("\\SLEEP :unset", "undefined variable"),
        ("\\sleep :word us", "invalid sleep time"),
        ("\\shell true :unset", "undefined variable"),
        ("\\setshell 1x echo 1", "invalid variable name"),
        (&format!("\\shell true {}", "a".repeat(250)), "shell command is too long"),
    ]);
}

#[test]
fn oddities_that_are_no_mistake() {
    #[rustfmt::skip]
    check(0, &[], &[
        ("\\ set x debug(abs(,1))", "int 1"),
        ("\\set x debug(1=1and false or 2isnull)", "boolean false"),
        ("\\sleep -\n\\sleep -5\n\\set x debug(0)", "int 0"),
        (&format!("\\shell true {}\n\\set x debug(0)", "a".repeat(249)), "int 0"),
    ]);
}

#[test]
fn a_terminal_is_shown_the_place_before_any_connection() {
    let out = rbench()
        .script("select 1;\n\\set x radnom(1, 9)\n")
        .env("NO_COLOR", "1")
        .on_terminal()
        .run();
    out.exits(1)
        .stdout_has("script.sql:2:8: unexpected function name (radnom)")
        .stdout_has("did you mean random?")
        .lacks("connection");
}
