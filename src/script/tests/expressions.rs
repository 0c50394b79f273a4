//! Every expected value here is what pgbench 18 gives, unless a test says otherwise.

use super::*;

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    for (expression, expected) in cases {
        let shown = run(format!("\\set x debug({expression})"));
        assert_eq!(shown.join(", "), *expected, "{expression}");
    }
}

#[test]
fn random_values_are_pgbenchs() {
    for (call, expected) in [
        ("random(1,1000000)", &[43449, 405784, 199427][..]),
        ("random_gaussian(1,1000,2.5)", &[463, 404, 724]),
        ("random_exponential(1,1000,3)", &[14, 153, 67]),
        ("random_zipfian(1,1000,1.2)", &[1, 34, 1, 100]),
        (":default_seed", &[7663206095445783714]),
        ("hash_murmur2(-3,11)", &[-1009284840064363823]),
        ("hash_fnv1a(-3,11)", &[-7537314043980463836]),
        ("permute(-3,1000,11)", &[877i64, 877]),
    ] {
        let shown = run(format!("\\set x debug({call})\n").repeat(expected.len()));
        let expected: Vec<_> = expected.iter().map(|int| format!("int {int}")).collect();
        assert_eq!(shown, expected, "{call}");
    }
}

#[test]
fn thread_streams_are_pgbenchs() {
    let mut base = Random::seeded(2024);
    let [_, _, mut choice, mut throttle, mut sampling] =
        std::array::from_fn(|_| Random::seeded(base.next_u64()));
    let choices = std::array::from_fn(|_| u8::from(choice.up_to(4) >= 2));
    assert_eq!(choices, [1, 1, 1, 1, 0, 1, 1, 0]);
    assert_eq!(
        std::array::from_fn(|_| throttle.poisson_gap(1000.0)),
        [764, 667, 445, 105]
    );
    let logged: Vec<_> = (1..=10).filter(|_| sampling.unit() <= 0.5).collect();
    assert_eq!(logged, [1, 3, 6, 7, 8]);
}

#[test]
fn precedence() {
    check(&[
        ("1|2&4", "int 0"),
        ("~1+2", "int -4"),
        ("2*~1+2", "int -8"),
        ("1+2*3-4/2", "int 5"),
        ("not 1 = 2 and true", "boolean true"),
        ("1 = 1 is true", "boolean true"),
        ("1 is null is not null", "boolean true"),
        ("- - 1 - -1", "int 2"),
    ]);
}

#[test]
fn numbers() {
    check(&[
        ("int(2.5) + int(3.5)", "int 6"),
        ("7.5 % 5", "int 3"),
        ("pow(2, 3)", "double 8"),
        ("1/0.0", "double Infinity"),
        ("1 << 65", "int 2"),
        ("abs(-9223372036854775808)", "int -9223372036854775808"),
        ("-9223372036854775808 % -1", "int 0"),
        ("abs(0.0 * -1)", "double -0"),
        ("least(1, 0.0/0)", "double NaN"),
        ("greatest(0.0/0, 1)", "double 1"),
        ("1e15", "double 1e+15"),
        (".00001", "double 1e-05"),
        ("pi()", "double 3.14159265358979"),
    ]);
}

#[test]
fn order_and_laziness() {
    check(&[
        ("debug(1) > debug(2)", "int 2, int 1, boolean false"),
        ("debug(1) < debug(2)", "int 1, int 2, boolean true"),
        ("false and 1/0", "boolean false"),
        ("null or true", "null"),
        (
            "case when 0 then 1/0 when 0.5 then 2 else 1/0 end + 1",
            "int 3",
        ),
        ("case when null then 1 end", "null"),
        (":unset + debug(1)", "undefined variable \"unset\""),
    ]);
}

#[test]
fn failures() {
    check(&[
        ("5 or 0", "cannot coerce int to boolean"),
        ("true and 1.5", "cannot coerce double to boolean"),
        ("true = true", "cannot coerce boolean to int"),
        ("true + 1.0", "cannot coerce boolean to double"),
        ("9223372036854775807 + 1", "bigint add out of range"),
        ("- -9223372036854775808", "bigint sub out of range"),
        ("-9223372036854775808 / -1", "bigint div out of range"),
        ("1 % 0", "division by zero"),
        ("int(0.0/0)", "double to int overflow for NaN"),
        ("random(2, 1)", "empty range given to random"),
        (
            "random(0, 9223372036854775807)",
            "random range is too large",
        ),
        (
            "least(debug(1),2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,debug(7))",
            "int 1, too many function arguments, maximum is 16",
        ),
    ]);
}

#[test]
fn what_pgbench_loops_on_or_makes_up_is_an_error() {
    check(&[
        (
            "random_zipfian(1, 9, 0.0/0)",
            "zipfian parameter must be in range [1.001, 1000] (not NaN)",
        ),
        ("abs(true)", "cannot coerce boolean to double"),
    ]);
}

#[test]
fn text_is_typed_on_use_and_kept_for_sql() {
    for (text, expected) in [
        ("007", "int 7"),
        (" +1", "int 1"),
        ("NuLL", "null"),
        ("of", "boolean false"),
        ("Ye", "boolean true"),
        ("0x1.8p1", "double 3"),
        ("-inf", "double -Infinity"),
    ] {
        let shown = run_with("\\set x debug(:v)\n<:v>", text).unwrap();
        assert_eq!(shown, [expected, &format!("<{text}>")]);
    }
    assert!(run_with("\\set x :v\nunreached", "").unwrap().is_empty());
    for text in ["o", "1 ", "1e999", "1e-320", "+ 1", "."] {
        let shown = run_with("\\set x :v", text).unwrap();
        assert_eq!(
            shown,
            [format!("malformed variable \"v\" value: \"{text}\"")]
        );
    }
}

#[test]
fn long_chains_need_no_stack() {
    let terms = 30_000;
    check(&[
        (&vec!["random(1,1)"; terms / 10].join("+"), "int 3000"),
        (&vec!["1"; terms].join("+"), "int 30000"),
        (&("~".repeat(terms) + "5"), "int 5"),
        (
            &format!("case {}else 7 end", "when 0 then 0 ".repeat(terms / 10)),
            "int 7",
        ),
    ]);
}

#[test]
fn nesting_is_limited() {
    let nested = |depth| format!("\\set x {}1{}", "debug(".repeat(depth), ")".repeat(depth));
    assert_eq!(run(nested(200)).len(), 200);
    let refusal = compiled(nested(201)).unwrap_err().to_failure().to_string();
    assert!(refusal.starts_with("f:1: expression is nested more than 200 levels deep"));
}
