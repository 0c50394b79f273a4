//! NULL, lists and typed feeds on their way to the server.

use super::check::check;
use super::{MODES, running};
use crate::support::{Database, Target};

const FEED: &str = r"\feed f 'f.csv' sequential delimiter ',' null '\N' \
    types (n int, note text, tags list)
    \next f
";

#[test]
fn null_reaches_sql_from_every_source_and_can_be_tested() {
    let script = FEED.to_owned()
        + r"SELECT NULL::int AS missing, '' AS empty, 'abc' AS word \gset
        \set copy choice(:missing)
        \set both :missing IS NULL AND :word NOTNULL
        \assert :both
        \assert :missing IS NULL AND :copy IS NULL AND :empty IS NOT NULL AND :missing = ''
        \if :note IS NULL
          \set tested 'null'
        \else
          \set tested 'text'
        \endif
        SELECT NULL::text AS each \foreach
          \assert :each IS NULL
          INSERT INTO t VALUES (:'n', :'note', :'tested', :'missing', :'copy', :'empty', :'each');
        \endforeach";
    let db = Database::empty();
    db.query("CREATE TABLE t (n int, note text, tested text, a int, b int, c text, d text)");
    for mode in MODES {
        let command = running(&db, &script, &format!("-t 4 -M {mode}"));
        let file = "n,note,tags\n1,\\N,{}\n2,,{}\n3,NULL,{}\n\\N,note,\\N\n";
        let output = command.file("f.csv", file).run();
        assert_eq!(output.succeeds().processed(), 4, "{output}");
        assert_eq!(
            db.query("SELECT t::text FROM t ORDER BY n; TRUNCATE t"),
            "(1,,null,,,\"\",)\n(2,\"\",text,,,\"\",)\n(3,NULL,text,,,\"\",)\n(,note,text,,,\"\",)"
        );
    }
}

#[test]
fn a_list_is_that_many_values_or_one_array() {
    let script = FEED.to_owned()
        + r"INSERT INTO t SELECT :n, ARRAY[:tags]::text[], :'tags', '007' IN (:tags);
        \for i 1 cardinality(:tags)
          \set tag element(:tags, :i)
          UPDATE t SET looped = array_append(looped, :'tag') WHERE n = :n;
        \endfor";
    let file = r#"n,note,tags
1,,"{007,""it's"",""a,\""b\\"", NULL ,""NULL"",""""}"
2,,{7}
3,,{}
"#;
    let db = Database::empty();
    db.query("CREATE TABLE t (n int, spread text[], whole text[], has bool, looped text[])");
    for (mode, conforming) in MODES
        .map(|it| (it, "on"))
        .into_iter()
        .chain([("simple", "off")])
    {
        let command = running(&db, &script, &format!("-t 3 -M {mode}")).file("f.csv", file);
        let setting = format!("-c standard_conforming_strings={conforming}");
        command.env("PGOPTIONS", setting).run().succeeds();
        let first = r#"{007,it's,"a,\"b\\",NULL,"NULL",""}"#;
        assert_eq!(
            db.query("SELECT * FROM t ORDER BY n; TRUNCATE t"),
            format!("1|{first}|{first}|t|{first}\n2|{{7}}|{{7}}|f|{{7}}\n3|{{NULL}}|{{}}||")
        );
    }
}

#[test]
fn a_statement_is_prepared_once_for_each_length_of_its_list() {
    let script = r"\set ids random_list(2 + sequence() % 3, 1, 1)
        SELECT count(*) AS found FROM generate_series(1, 5) n WHERE n IN (:ids) \gset
        \startpipeline
        SELECT 1 / (cardinality(ARRAY[:ids]::int[]) - 1);
        \endpipeline
        SELECT count(*) AS shapes FROM pg_prepared_statements WHERE statement ~ 'n [I]N \(\$1, ' \gset
        \assert :found = 1 AND :shapes = least(3, :turn)
        \set turn :turn + 1";
    let output = running(&Database::empty(), script, "-t 9 -M prepared -D turn=1").run();
    assert_eq!(output.succeeds().processed(), 9, "{output}");
}

#[test]
fn a_list_may_have_as_many_elements_as_the_protocol_has_parameters() {
    let db = Database::empty();
    let script = "\\set ids random_list(:n, 1, 9)\nSELECT 1 WHERE 5 IN (:ids);";
    let run = |count: u32| running(&db, script, &format!("-t 1 -M extended -D n={count}")).run();
    run(65_535).succeeds();
    run(65_536)
        .exits(2)
        .stderr_has("65536 parameters")
        .stderr_has("ANY(:'name')");
}

#[test]
fn the_server_agrees_with_the_functions() {
    let script = r#"\set s random_string(0, 8, 'ab,é"\')
        \set part random_string(0, 2, 'a,')
        \set from random(-2, 9)
        \set count random(0, 5)
        \set n random(1, 4)
        \set cut substr(:s, :from, :count) || '|' || substr(:s, :from)
        \set replaced replace(:s, :part, 'xé')
        \set field split_part(:s, :part, :n)
        \set json json_object('s', :s, :n, json_array(:n, NULL, true, list(:s, 1.5), json_object()))
        \set now now()
        SELECT :'cut' = substr(:'s', :from::int, :count::int) || '|' || substr(:'s', :from::int)
           AND :'replaced' = replace(:'s', :'part', 'xé')
           AND :'field' = split_part(:'s', :'part', :n)
           AND :'json'::jsonb = jsonb_build_object('s', :'s'::text, :n::int,
                 jsonb_build_array(:n::int, NULL, true, jsonb_build_array(:'s'::text, 1.5), '{}'::jsonb))
           AND :'now'::timestamptz BETWEEN now() - interval '1 minute' AND now() + interval '1 second' AS agrees \gset
        \assert :agrees 'for ' || :s || ' and ' || :part"#;
    let output = running(
        &Database::empty(),
        script,
        "-t 300 -M prepared --random-seed=1",
    )
    .run();
    assert_eq!(output.succeeds().processed(), 300, "{output}");
}

#[test]
fn a_feed_that_is_not_as_declared_is_refused_with_the_place() {
    for (clauses, file, message) in [
        (
            "types (n int)",
            "n\n1\n1.5\n",
            "line 3 has \"1.5\" in column n, which is not an integer",
        ),
        ("types (n double)", "n\nyes\n", "which is not a number"),
        ("types (n list)", "n\n\"{1,{2}}\"\n", "which is not a list"),
        ("types (m int)", "n\n1\n", "no column \"m\""),
        (
            "types (n integer)",
            "n\n1\n",
            "s.sql:1:31: unrecognized type",
        ),
        ("types n int", "n\n1\n", "invalid list of types"),
        ("null NA", "n\n1\n", "must be in single quotes"),
    ] {
        let script = format!("\\feed f f.csv random {clauses}\n\\next f");
        check(&script)
            .file("f.csv", file)
            .run()
            .exits(1)
            .stderr_has(message);
    }
    let pasted = check("\\feed f f.csv random null 'NA'\n\\next f\nSELECT :n;");
    let output = pasted.file("f.csv", "n\nNA\n1\n").run();
    output
        .succeeds()
        .stderr_has("line 2 has a NULL in column 1")
        .stderr_has("0 errors, 1 warning");
}
