//! Text, and the functions and commands that pgbench lacks.

use super::*;

/// `:v` holds `007`, as if from `-D` or `\gset`.
fn shown(expression: &str) -> String {
    let shown = run_with(format!("\\set x debug({expression})"), "007");
    shown.unwrap().join(", ")
}

#[test]
fn values() {
    for (expression, expected) in [
        (r"'it''s \ é'", r"text it's \ é"),
        ("'a' || 1 + 2 || true || 1.5", "text a3true1.5"),
        ("'a' || null", "null"),
        ("'#' || :v", "text #007"),
        ("length('é') + :v", "int 8"),
        ("text(:v) = '7'", "boolean false"),
        ("'10' < '9' and 'a' >= 'a' and 'a' <> 'A'", "boolean true"),
        ("'null' is null", "boolean false"),
        ("int('12') + double('0.5')", "double 12.5"),
        ("case when 1 = 2 then 'a' else 'b' end", "text b"),
        (
            "lpad(7, 3, '0') || rpad('é', 4, 'xy') || '|'",
            "text 007éxyx|",
        ),
        (
            "lpad('ééé', 2) || lpad('a', 2) || rpad('b', -1)",
            "text éé a",
        ),
        (
            "format('%05d|%-3s|%3s|%.2f|%x|%%', -12, 'é', 1, 2, 255)",
            "text -0012|é  |  1|2.00|ff|%",
        ),
        ("format('%s', null)", "null"),
        ("choice(null)", "null"),
        (
            "substr('aébc', 2, 2) || substr('abc', -1, 3) || substr('abc', 9)",
            "text éba",
        ),
        (
            "replace('aaa', 'aa', 'b') || replace(:v, '', 'x')",
            "text ba007",
        ),
        (
            "split_part('a,b,c', ',', -2) || split_part('a', ',', -2) || split_part('d', '', -1)",
            "text bd",
        ),
        ("now()", "text 1970-01-01 00:00:00.000000+00"),
        (
            r#"list(1, null, 'a"', :v, '1', true)"#,
            r#"list {1,NULL,"a\"",007,"1",true}"#,
        ),
        ("random_list(3, 5, 5)", "list {5,5,5}"),
        (
            "cardinality(list()) || cardinality('{ a , NULL }')",
            "text 02",
        ),
        ("element(list(4, 5), 2) + element('{1}', 1)", "int 6"),
        (
            "element(list(4), 0) is null and element(list(4), 2) is null",
            "boolean true",
        ),
        (
            "json_object('a\t', :v, 1, json_array(null, 1, to_list('{-1.5e3,1.,\"2\"}')))",
            r#"text {"a\u0009":"007","1":[null,1,[-1.5e3,"1.","2"]]}"#,
        ),
        (
            "json_array(exp(1000), element('{12}', 1))",
            r#"text ["Infinity",12]"#,
        ),
        ("sequence() || sequence() || sequence()", "text 123"),
        ("random_string(2, 2, 'é')", "text éé"),
        (
            "random_timestamp('2024-01-31 12:00+01', '2024-01-31T11:00:00Z')",
            "text 2024-01-31 11:00:00.000000+00",
        ),
    ] {
        assert_eq!(shown(expression), expected, "{expression}");
    }
}

#[test]
fn bad_arguments_are_named() {
    for (expression, expected) in [
        ("'1' + 1", "cannot use the text \"1\" where a number"),
        ("'a' = 1", "cannot use the text \"a\" where a number"),
        ("int('x')", "cannot use the text \"x\" as a number"),
        ("format('%')", "format knows %s"),
        ("format('%s')", "too few arguments"),
        ("format('', 1)", "too many arguments"),
        ("lpad('', 99999999999)", "longer than 16 MiB"),
        ("random_string(5, 1)", "empty range"),
        ("random_string(-1, 1)", "must not be negative"),
        ("random_string(1, 1, '')", "not empty"),
        (
            "random_timestamp('01/02/2024', '2025-01-01')",
            "invalid timestamp \"01/02/2024\"",
        ),
        ("substr('a', 1, -1)", "must not be negative"),
        ("split_part('a', ',', 0)", "from 1"),
        (
            "replace(lpad('', 9999), ' ', lpad('', 9999))",
            "longer than 16 MiB",
        ),
        ("json_object(null, 1)", "must not be NULL"),
        ("random_list(-1, 1, 2)", "0 to 1000000 elements"),
        ("cardinality(:v)", "cannot use the text \"007\" as a list"),
        ("list(1) + 1", "cannot use the text \"{1}\""),
        ("random_vector(0)", "1 to 16000 dimensions"),
        ("nurand(9223372036854775807, 1, 2)", "too large"),
        ("random_gamma(0, 1)", "greater than zero"),
        ("random_pareto(1, -1)", "greater than zero"),
        ("random_lognormal(0, -1)", "must not be negative"),
        ("random_lognormal(exp(1000), 1)", "must be finite"),
        ("random_poisson(0)", "above 0"),
        ("weighted_choice('a', 0)", "not all zero"),
        ("weighted_choice('a', 2, 'b', -1)", "not negative"),
    ] {
        let message = shown(expression);
        assert!(message.contains(expected), "{expression}: {message}");
    }
}

#[test]
fn text_that_keeps_doubling_ends_in_a_message() {
    let script = format!("\\set s 'x'\n{}", "\\set s :s || :s\n".repeat(40));
    assert_eq!(run(script), ["text is longer than 16 MiB"]);
}

#[test]
fn an_expression_of_pgbenchs_still_refuses_text() {
    for expression in [":v", ":v = :v", "debug(:v)"] {
        let shown = run_with(format!("\\set x {expression}"), "abc").unwrap();
        assert_eq!(shown, ["malformed variable \"v\" value: \"abc\""]);
    }
}

#[test]
fn quoted_variables_are_replaced_outside_quotes_and_comments() {
    for (sql, expected) in [
        (r#"SELECT :'v', :"v""#, r#"SELECT 'a''"\', "a'""\""#),
        (
            "\\set n 5\n\\set z null\nSELECT :'n',:'z'",
            "SELECT '5', NULL ",
        ),
    ] {
        assert_eq!(run_with(sql, r#"a'"\"#).unwrap(), [expected]);
    }
    for sql in [
        r#"SELECT ':"v"', ":'v'", $$:'v'$$ /* :'v' */ -- :'v'"#,
        r#"SELECT JSON_OBJECT('a':'v', 'b':"v"), 1::"v", :'unset'"#,
        r#"SELECT json_object('a' :'v', k:"v", f(1) /* c */ :'v'), json_objectagg("k" :"v")"#,
        r#"SELECT a[1:"v"], a[:"v"], a[low :"v"], (ARRAY[1])[f(2):"v"], ARRAY[a[1:"v"]]"#,
    ] {
        assert_eq!(run_with(sql, "x").unwrap(), [sql]);
    }
}

#[test]
fn quoted_variables_are_replaced_wherever_sql_has_no_colon_of_its_own() {
    for sql in [
        r#"ARRAY[[:"v"], [:'v']], j[:'v'], a[1 + :"v"], a[1 : :"v"]"#,
        r#"JSON_OBJECT(:'v' : :'v', 'k' VALUE :'v', 'l' : f(date :'v')), count(*) :"v""#,
    ] {
        let expected = sql.replace(":'v'", "'x'").replace(":\"v\"", "\"x\"");
        assert_eq!(run_with(sql, "x").unwrap(), [expected]);
    }
}
