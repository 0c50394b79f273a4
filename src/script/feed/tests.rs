use bstr::ByteSlice;
use proptest::prelude::*;
use sha2::{Digest, Sha256};

use super::{Format, Table};

/// The header and the rows, with `|` between cells and `/` between rows.
fn contents(table: &Table) -> String {
    let rows = (0..table.rows()).map(|index| bstr::join("|", table.row(index)));
    let all = [bstr::join("|", &table.columns)].into_iter().chain(rows);
    bstr::join("/", all).to_str_lossy().into_owned()
}

#[test]
fn saved_forms_give_the_rows_of_the_clean_file() {
    let clean = "id,full_name\n007,\"Zoë, \"\"Z\"\"\"\n1.50,a;b\n";
    let utf16 = format!("\u{FEFF}{clean}");
    let utf16: Vec<u8> = utf16.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let files = [
        clean,
        clean.trim_end(),
        &format!("\u{FEFF}{}", clean.replace('\n', "\r\n")),
        &clean.replace('\n', "\r"),
        &clean.replace('\n', ",,\n,,,\n\n"),
        &format!("sep=,\n{clean}"),
        &format!("sep=,\n{clean}").replace('\n', "\r\n"),
        "id;full name\n007;\"Zoë, \"\"Z\"\"\"\n1.50;\"a;b\"\n",
        "\"id\"\t\"full name\"\n007\tZoë, \"Z\"\n1.50\ta;b\n",
    ];
    for file in files.map(str::as_bytes).into_iter().chain([&utf16[..]]) {
        let table = Table::parse(file, &Format::default()).unwrap();
        let expected = "id|full_name/007|Zoë, \"Z\"/1.50|a;b";
        assert_eq!(contents(&table), expected, "{:?}", file.as_bstr());
    }
}

#[test]
fn cells_stay_as_typed() {
    for (file, expected) in [
        ("a;b\n1,5;2,5\n", "a|b/1,5|2,5"),
        ("a,b\n x ,\n\"1\n2\",NULL\n", "a|b/ x |/1\n2|NULL"),
        ("a,b\r\n\"1\r\n2\",\"\n\"\r\n", "a|b/1\r\n2|\n"),
        ("word\n\"x;y\"\n", "word/x;y"),
        ("word\nz\nx;y\n", "word/z/x;y"),
        ("a,b\n,kg\nTotal,2\n", "a|b/|kg/Total|2"),
        (
            "name\nAnn\n\"Lee, Bo\"\n\"Ng, \"\"C\"\"\"\n",
            "name/Ann/Lee, Bo/Ng, \"C\"",
        ),
    ] {
        assert_eq!(
            contents(&Table::parse(file.as_bytes(), &Format::default()).unwrap()),
            expected
        );
    }
}

#[test]
fn what_is_assumed_is_told() {
    for (file, doubt) in [
        (
            &b"a, b\n1, 2\n"[..],
            "line 1 has a blank after each delimiter",
        ),
        (b"a,b\n1,\xE9\n", "line 2 is not UTF-8"),
    ] {
        let doubts = Table::parse(file, &Format::default()).unwrap().doubts;
        assert!(
            matches!(&doubts[..], [only] if only.contains(doubt)),
            "{doubts:?}"
        );
    }
}

#[test]
fn a_refusal_names_the_cause() {
    for (file, cause) in [
        ("", "it is empty"),
        ("a,b\n", "no rows below the header"),
        ("PK\x03\x04", "it is a workbook"),
        ("1,2\n3,4\n", "the first row must be a header"),
        ("a,a\n1,2\n", "two columns called \"a\""),
        ("a,b\n1,2\n\n3\n", "line 4 has 1 cell(s)"),
        ("a,b\r\n\"\r\n\",2\r\n\r\n3\r\n", "line 5 has 1 cell(s)"),
        (
            "Title\na,b\n1,2\n",
            "the header on line 1 (\"Title\") does not",
        ),
        (
            "Title,\n,\na,b\n",
            "the header on line 1 (\"Title\") does not",
        ),
        (
            "Title\n\na;b\n1;2\n",
            "the header on line 1 (\"Title\") is not",
        ),
        ("price\n1,5\n", "line 2 has a value in column 2"),
        ("a,b\n1,2\n3,4,5\n", "line 3 has a value in column 3"),
        ("a,b\n1,\"2\n3,4\n", "line 2 opens a quote"),
        ("a,b\n1,2\na,b\n", "line 3 repeats the header"),
        ("a,b\n1,\0\n", "line 2: the file contains a NUL"),
        (
            "My words\nword\nx\n",
            "line 1 (\"My words\") may be a title",
        ),
    ] {
        let message = Table::parse(file.as_bytes(), &Format::default()).unwrap_err();
        assert!(message.contains(cause), "{file:?}: {message}");
    }
}

#[test]
fn a_given_delimiter_settles_the_layout() {
    for (file, delimiter, expected) in [
        ("price\n1,5\n2,5\n", b';', "price/1,5/2,5"),
        ("tags\na;b\nc;d\n", b'\t', "tags/a;b/c;d"),
        ("a|b\n1,5|x;y\n", b'|', "a|b/1,5|x;y"),
    ] {
        let format = Format {
            delimiter: Some(delimiter),
            ..Format::default()
        };
        let table = Table::parse(file.as_bytes(), &format).unwrap();
        assert_eq!(contents(&table), expected);
    }
}

#[test]
fn with_a_delimiter_and_types_every_line_below_the_first_is_data() {
    let format = Format {
        delimiter: Some(b','),
        types: Some(Vec::new()),
        null: None,
    };
    for (file, expected) in [
        ("a,b\nkg,\n,\na,b\nTotal,1\n", "a|b/kg|/|/a|b/Total|1"),
        ("a\n\"\"\n \n\nb\n", "a// /b"),
    ] {
        let table = Table::parse(file.as_bytes(), &format).unwrap();
        assert_eq!((contents(&table), table.doubts), (expected.into(), vec![]));
    }
}

#[test]
fn every_row_of_a_long_file_is_found_and_digested_as_in_stored_results() {
    let values = Vec::from_iter((0..5_000).map(|number| number.to_string()));
    let file = format!("n\n{}\n", values.join("\n"));
    let table = Table::parse_in_pieces(&mut file.as_bytes(), &Format::default(), 500).unwrap();
    assert_eq!(contents(&table), format!("n/{}", values.join("/")));
    let mut digest = Sha256::new();
    table.add_to(&mut digest);
    let stored = Sha256::digest(format!("{}\0[[110]]", values.join("\0")));
    assert_eq!(digest.finalize(), stored);
}

/// Mostly sound rows of two cells.
fn odd_row() -> impl Strategy<Value = Vec<u8>> {
    let sound: [&[u8]; 10] = [
        b"1,2\n",
        b"1,2\r\n",
        b"x\"y,\r",
        b"\n",
        b",\n",
        b"\"1,5\",N\n",
        b"\"\n3\na,b\n\"\"\",\"\r\n\"\n",
        b"\xEF\xBB\xBF\"z\",4\n",
        b"\xE9,5\n",
        b"N,6,\n",
    ];
    let faulty: [&[u8]; 4] = [b"7\n", b"a,b\n", b"8,9,10\n", b"11,\"12\n"];
    let one_of = |rows: &[&'static [u8]]| prop::sample::select(rows.to_vec());
    prop_oneof![50 => one_of(&sound), 1 => one_of(&faulty)].prop_map(<[u8]>::to_vec)
}

proptest! {
    #[test]
    fn rows_warnings_and_errors_do_not_depend_on_where_a_file_is_divided(
        rows in prop::collection::vec(odd_row(), 0..40),
        piece_bytes in 1..20usize,
    ) {
        let file = [&b"a,b\n"[..], &rows.concat()].concat();
        let format = Format { delimiter: Some(b','), null: Some(b"N".into()), types: None };
        let read = |bytes| {
            let table = Table::parse_in_pieces(&mut &file[..], &format, bytes)?;
            Ok::<_, String>((contents(&table), table.doubts, table.unfit_to_paste))
        };
        prop_assert_eq!(read(piece_bytes), read(file.len()));
    }
}
