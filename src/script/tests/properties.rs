//! Seeded properties. `RBENCH_FUZZ_CASES` sets how many mutated scripts are tried, and
//! `RBENCH_SEED` picks others.

use std::ffi::{CStr, CString};

use super::*;
use crate::script::random::{Permutation, Zipfian};

const SAMPLES: &[&str] = &[
    "\\set a random_zipfian(1, 100, 1.5) * -:v % (3 << 1)\n\\if :a > 2 and not :a is null\nselect :a;\n\\elif ~:a\n\\else\n\\endif",
    "\\set b case when 1e3 <> .5 then permute(hash(1), 7) else least(1, 2., pi()) end \\\n + -9223372036854775808",
    "select 'a''b', E'\\'', $x$ $x$, \"é\" /* /* */ */ -- c\n (1) \\; select 2 \\gset p_\n\\sleep 1ms\n\\setshell v echo :v ::w",
    "create function f() begin atomic select case 1 end; end;\n\\startpipeline\n\\syncpipeline\n\\endpipeline",
    "\u{FEFF}\\setrandom a 1 :v gaussian 2.5;\r\nBEGIN\r\nSELECT :a\r\n",
    "\\once\n\\set l list(1, 'a\"', null)\n\\endonce\n\\while :v < cardinality(:l)\nselect 1 in (:l), :'l' \\foreach p_\n\\break\n\\endforeach\n\\endwhile",
    "\\set j json_object('k', element(to_list('{1,\"\\\\\"}'), :v))\ncopy t from stdin \\copyrows\n\\row substr(:j, 2, 3), split_part(now(), '-', -1)\n\\endcopy",
    "\\set r replace(random_list(3, 1, 9), ',', '')\ncopy (select 1) to stdout;\n\\feed f 'no such' random null '\\N' types (a int, b list)\n\\include 'no such'",
    "copy t from stdin (format csv) \\copyfile 'no such'\n\\for i 1 2\n\\break\n\\endfor",
];

fn pick<'a, T>(random: &mut Random, items: &'a [T]) -> &'a T {
    &items[random.up_to(items.len() as u64 - 1) as usize]
}

fn stretch(random: &mut Random, length: usize) -> std::ops::Range<usize> {
    let start = random.up_to(length as u64) as usize;
    start..length.min(start + random.up_to(12) as usize)
}

#[test]
fn no_mutation_of_a_script_panics() {
    let setting = |name, default| std::env::var(name).map_or(default, |n| n.parse().expect(name));
    let cases = setting("RBENCH_FUZZ_CASES", 1000);
    let mut random = Random::seeded(setting("RBENCH_SEED", 1));
    let mut accepted = 0;
    for _ in 0..cases {
        let mut script = pick(&mut random, SAMPLES).as_bytes().to_vec();
        for _ in 0..=random.up_to(4) {
            let donor = pick(&mut random, SAMPLES).as_bytes();
            let patch = match random.up_to(3) {
                0 => vec![random.next_u64() as u8],
                1 => Vec::new(),
                _ => donor[stretch(&mut random, donor.len())].to_vec(),
            };
            script.splice(stretch(&mut random, script.len()), patch);
        }
        Review::new(&[source(&script)], Dialect::Auto, [].into_iter()).findings(false);
        match run_with(&script, "3") {
            Ok(_) => accepted += 1,
            Err(error) => {
                for terminal in [false, true] {
                    let shown = error.to_failure().as_shown(terminal, false).to_string();
                    assert!(
                        shown.starts_with("f:") || shown.contains("\"f\""),
                        "{shown}"
                    );
                }
            }
        }
    }
    assert!(
        (cases / 10..cases * 9 / 10).contains(&accepted),
        "{accepted} of {cases}"
    );
}

#[test]
fn a_list_gives_back_its_elements_in_any_order() {
    let mut random = Random::seeded(5);
    const PIECES: [&str; 11] = ["a", "7", "é", " ", ",", "{", "}", "\"", "\\", "NULL", "-"];
    for _ in 0..300 {
        let text = |random: &mut Random| -> String {
            (0..random.up_to(3))
                .map(|_| *pick(random, &PIECES))
                .collect()
        };
        let texts: Vec<_> = (0..random.up_to(6)).map(|_| text(&mut random)).collect();
        let numbers: Vec<_> = (0..8).map(|_| random.up_to(7) as usize).collect();
        let arguments: Vec<_> = texts.iter().map(|text| format!("'{text}'")).collect();
        let mut script = format!("\\set l list({})\n", arguments.join(", "));
        script += "\\set n debug(cardinality(text(:l)))\n";
        let mut expected = vec![format!("int {}", texts.len())];
        for number in numbers {
            script += &format!("\\set e debug(element(:l, {number}))\n");
            let element = texts.get(number.wrapping_sub(1));
            expected.push(element.map_or("null".into(), |text| format!("text {text}")));
        }
        assert_eq!(run(&script), expected, "{script}");

        let junk = format!("{{{}{}}}", text(&mut random), text(&mut random));
        let shown = run_with("\\set n debug(json_array(to_list(:v)))", &junk).unwrap();
        match shown[0].strip_prefix("text ") {
            Some(json) => drop(serde_json::from_str::<serde_json::Value>(json).expect(&junk)),
            None => assert!(shown[0].contains("as a list"), "{junk}: {shown:?}"),
        }
    }
}

#[test]
fn permute_is_a_bijection() {
    for size in 2..130 {
        let permutation = Permutation::new(size, size * 31);
        let mut images: Vec<_> = (0..size).map(|value| permutation.apply(value)).collect();
        images.sort_unstable();
        assert!(images.into_iter().eq(0..size), "size {size}");
    }
}

#[test]
fn doubles_are_written_and_read_as_the_c_library_does() {
    let printf = |format: &CStr, double: f64| {
        let mut buffer = [0u8; 64];
        // SAFETY: each format takes one double, and the length is the buffer's.
        unsafe {
            libc::snprintf(
                buffer.as_mut_ptr().cast(),
                buffer.len(),
                format.as_ptr(),
                double,
            )
        };
        CString::from(CStr::from_bytes_until_nul(&buffer).unwrap()).into_bytes()
    };
    let mut random = Random::seeded(2);
    for _ in 0..5000 {
        let digits = (random.next_u64() as i64 >> random.up_to(63)) as f64;
        let short = digits * 10f64.powi(random.up_to(30) as i32 - 22);
        for double in [short, digits / 2.0, f64::from_bits(random.next_u64())] {
            if double.is_normal() || double == 0.0 {
                let mut written = Vec::new();
                number::write_double(double, &mut written);
                assert_eq!(written, printf(c"%.15g", double), "{double:e}");
                for format in [c"%a", c"%.17g"] {
                    assert_eq!(number::parse_double(&printf(format, double)), Some(double));
                }
            }
        }
    }
}

#[test]
fn zipfians_shortcuts_change_no_value() {
    let by_formula = |count: i64, excess: f64, random: &mut Random| loop {
        let rank = random.unit().powf(-1.0 / excess).floor();
        let (ratio, first) = ((1.0 + 1.0 / rank).powf(excess), 2f64.powf(excess));
        if random.unit() * rank * (ratio - 1.0) / (first - 1.0) <= ratio / first
            && rank <= count as f64
        {
            break rank as i64 - 1;
        }
    };
    for parameter in [1.001, 1.01, 1.1, 1.5, 2.0, 7.0, 1000.0] {
        for count in [31i64, 32, 100_000, 1 << 30, i64::MAX] {
            let mut zipfian = Zipfian::new(parameter, count.ilog2() + 1);
            let (mut ours, mut theirs) = (Random::seeded(3), Random::seeded(3));
            for _ in 0..1000 {
                let expected = by_formula(count, parameter - 1.0, &mut theirs);
                assert_eq!(
                    zipfian.draw(count, &mut ours),
                    expected,
                    "{parameter} {count}"
                );
            }
        }
    }
}

/// An expression of integers and booleans, which now and then fails or reads a double.
fn integer_expression(random: &mut Random, depth: u64) -> String {
    const LEAVES: &str = ":a|:b|:b|:big|:v|0|1|-3|7|100";
    const FORMS: &str = "(_ + _)|(_ - _)|(_ * _)|(_ / _)|(_ % _)|(_ & _)|(_ # _)|(_ << _)|(_ >> _)|\
        abs(_)|mod(_, _)|hash(_)|hash_fnv1a(_, _)|least(_, _)|greatest(_, _)|permute(_, _)|\
        random(_, 200)|random_gaussian(_, 200, 2.5)|random_zipfian(_, 200, 1.1)|\
        random_exponential(_, 200, 3)|case when _ then _ else _ end|\
        case when _ > _ and not _ = _ then _ else _ end|case when _ <= _ or _ <> _ then _ else _ end";
    let choices: Vec<_> = if depth == 0 { LEAVES } else { FORMS }.split('|').collect();
    let mut pieces = choices[random.up_to(choices.len() as u64 - 1) as usize].split('_');
    let mut text = pieces.next().unwrap().to_owned();
    for piece in pieces {
        match piece.starts_with(char::is_alphabetic) {
            true => text.push('_'),
            false => {
                let depth = random.up_to(depth - 1);
                text += &integer_expression(random, depth);
            }
        }
        text += piece;
    }
    text
}

#[test]
fn the_shorter_way_for_integers_changes_no_value_error_or_later_draw() {
    let (mut random, mut values) = (Random::seeded(4), 0);
    for case in 0..600 {
        let expression = integer_expression(&mut random, 3);
        let shown = |expression: &str| {
            let script = format!(
                "\\set a -17\n\\set b 5\n\\set big 9223372036854775807\n\
                 \\set x {expression}\n\\set y debug(:x)\n\\set z debug(random(1, 1000000))"
            );
            run_with(script, ["12", "2.5"][case % 2]).unwrap()
        };
        // A branch that gives NULL keeps the expression on the stack machine.
        let expected = shown(&format!("case when true then {expression} end"));
        assert_eq!(shown(&expression), expected, "{expression}");
        values += usize::from(expected.len() == 2);
    }
    assert!((200..580).contains(&values), "{values} gave a value");
}

#[test]
fn the_shorter_way_for_fields_changes_no_row_error_or_later_draw() {
    const PIECES: [&str; 15] = [
        "'user'",
        "''",
        "'a\\b'",
        "'a\tb'",
        ":a",
        ":v",
        ":unset",
        "null",
        "1.5",
        "(:a < 0)",
        "random(1, 1000)",
        "random_string(0, 30)",
        "random_string(3, 2)",
        "random_string(2, 2, '\\x')",
        "(1 / (random(1, 4) - 1))",
    ];
    let (mut random, mut rows) = (Random::seeded(5), 0);
    for case in 0..600 {
        let count = 1 + random.up_to(3);
        let pieces = (0..count).map(|_| PIECES[random.up_to(PIECES.len() as u64 - 1) as usize]);
        let field = Vec::from_iter(pieces).join(" || ");
        let shown = |field: &str| {
            // The first command reads `:v` as a number, and a field must still get its text.
            let script = format!(
                "\\set a :v - 24\nCOPY t FROM STDIN \\copyrows\n\
                 \\row {field}, random(1, 1000000)\n\\endcopy"
            );
            run_with(script, ["007", "7"][case % 2]).unwrap()
        };
        let expected = shown(&format!("case when true then {field} end"));
        assert_eq!(shown(&field), expected, "{field}");
        rows += usize::from(expected[1].ends_with('\n'));
    }
    assert!((200..580).contains(&rows), "{rows} gave a row");
    let typed = "\\set a :v + 1\nCOPY t FROM STDIN \\copyrows\n\\row :v, :a, 'x' || :v\n\\endcopy";
    assert_eq!(run_with(typed, "007").unwrap()[1], "007\t8\tx007\n");
}
