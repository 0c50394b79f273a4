//! `:'name'` and `:"name"`: text arrives as it is.

use super::{MODES, running};
use crate::support::{Database, Target};

fn hex(text: &str) -> String {
    text.bytes().map(|byte| format!("{byte:02x}")).collect()
}

/// Empties the table `t`, and returns the UTF-8 of its texts in hexadecimal.
fn take_texts(db: &Database) -> Vec<String> {
    let rows = db
        .query("SELECT 'x' || encode(convert_to(v, 'UTF8'), 'hex') FROM t ORDER BY id; TRUNCATE t");
    rows.lines().map(|row| row[1..].to_owned()).collect()
}

fn with_table() -> Database {
    let db = Database::empty();
    db.query("CREATE TABLE t (id serial, v text)");
    db
}

#[test]
fn text_from_every_source_arrives_unchanged() {
    const TEXT: &str = r#"'); it's "x" \' \\ \n :v $1 $$ -- /* é表𝄞 \"#;
    let script = format!(
        "\\feed f 'f.csv' sequential
        \\next f
        \\set literal '{}'
        \\set empty ''
        SELECT :'literal'::text AS captured \\gset
        INSERT INTO t (v) VALUES (:'literal'), (:'defined'), (:'cell'), (:'captured'), (:'empty');",
        TEXT.replace('\'', "''")
    );
    let db = with_table();
    for mode in MODES {
        for conforming in ["on", "off"] {
            running(&db, &script, &format!("-t 1 -M {mode}"))
                .arg(format!("-Ddefined={TEXT}"))
                .file(
                    "f.csv",
                    format!("cell\n\"{}\"\n", TEXT.replace('"', "\"\"")),
                )
                .env(
                    "PGOPTIONS",
                    format!("-c standard_conforming_strings={conforming}"),
                )
                .run()
                .succeeds()
                .lacks("WARNING");
            let expected = [TEXT, TEXT, TEXT, TEXT, ""].map(hex);
            assert_eq!(take_texts(&db), expected, "{mode} {conforming}");
        }
    }
}

#[test]
fn a_second_byte_that_looks_like_a_backslash_is_none() {
    let cases: [(&str, &[u8], &str); 5] = [
        ("SJIS", b"\x95\x5C\\\x95\x5C'\xB1\\\x95\x5C", "表\\表'ｱ\\表"),
        ("BIG5", b"\xB3\x5C\\'\xB3\x5C", "許\\'許"),
        ("GBK", b"\x81\x5C\\'\x81\x5C", "乗\\'乗"),
        ("GB18030", b"\x81\x30\x84\x36\\'\x81\x5C", "¥\\'乗"),
        ("LATIN1", b"\xE9\\'\xE9", "é\\'é"),
    ];
    // The server announces each change, and quoting has to follow it in mid-script.
    let script = "SET standard_conforming_strings = on;
        INSERT INTO t (v) VALUES (:'v');
        SET standard_conforming_strings = off;
        INSERT INTO t (v) VALUES (:'v');";
    let db = with_table();
    for (encoding, bytes, text) in cases {
        let script = [b"\\feed f 'f.csv' random\n\\next f\n", script.as_bytes()].concat();
        for mode in MODES {
            running(&db, &script, &format!("-t 1 -M {mode}"))
                .file("f.csv", [b"v\n", bytes].concat())
                .env("PGCLIENTENCODING", encoding)
                .run()
                .succeeds();
        }
        assert_eq!(take_texts(&db), [text; 6].map(hex), "{encoding}");
    }
}

#[test]
fn identifiers_may_be_fixed_or_change_with_each_statement() {
    let script = r#"\for i 1 2
        \set table 'T "é'' ' || :i
        \set nothing NULL
        INSERT INTO :"table" (:"column") VALUES (:i), (:'nothing');
        \endfor
        INSERT INTO t (:"column") VALUES (3);"#;
    let db = Database::empty();
    for table in [r#""T ""é' 1""#, r#""T ""é' 2""#, "t"] {
        db.query(&format!(r#"CREATE TABLE {table} ("A""b" int)"#));
    }
    for mode in MODES {
        let options = format!("-t 2 -M {mode} -D column=A\"b");
        running(&db, script, &options).run().succeeds();
    }
    let totals = r#"SELECT (SELECT sum("A""b") FROM "T ""é' 1"), (SELECT sum("A""b") FROM t),
        sum("A""b"), count(*) - count("A""b") FROM "T ""é' 2""#;
    assert_eq!(db.query(totals), "6|18|12|6");
}

#[test]
fn a_colon_that_is_sqls_own_stays() {
    let script = r#"SELECT (ARRAY[5, 6, 7])[1:"n"] = '{5,6}' AS ok FROM (SELECT 2 n) t \gset
        \assert :ok"#;
    let db = Database::empty();
    for mode in MODES {
        let output = running(&db, script, &format!("-t 1 -M {mode}")).run();
        assert_eq!(output.succeeds().processed(), 1);
    }
}
