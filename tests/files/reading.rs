use crate::{Order, assert_says, gzip, order, read, utf16, write};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::sync::Once;
use swiftrill::Error;
use swiftrill::files::{Cell, Csv, JsonLines, Rows};
use tempfile::tempdir;

fn read_csv(content: impl AsRef<[u8]>) -> Result<Vec<Order>, Error> {
    let dir = tempdir().unwrap();
    read(Csv::from_files([write(&dir, "in.csv", content)]))
}

#[test]
fn csv_as_people_save_it_reads_as_the_clean_file() {
    let clean = "item,cents\nthé,350\ncake,420\n";
    let saved: [Vec<u8>; _] = [
        clean.into(),
        utf16(clean),
        format!("\u{feff}{clean}").into(),
        clean.trim_end().into(),
        clean.replace('\n', "\r\n").into(),
        clean.replace('\n', "\r").into(),
        clean.replace(',', ";").into(),
        clean.replace(',', "\t").into(),
        clean.replace(',', " , ").into(),
        clean.replace('\n', ",\n").into(),
        clean.replace('\n', "\n\n  \n,\n").into(),
        format!("Orders, 12\" plates, cups\n\"Q1\" only,\n\n{clean}").into(),
        clean.replace("cake", "item,cents\ncake").into(),
        gzip(clean),
        gzip(utf16(clean)),
        [gzip(&clean.as_bytes()[..14]), gzip(&clean.as_bytes()[14..])].concat(),
        format!("sep=,\n{clean}").into(),
        "CENTS ,Note, Item\n350,,thé\n420,x,cake\n".into(),
        "\"item\",\"cents\"\r\n\"thé\", \"350\"\r\n\"cake\" ,\"420\"".into(),
    ];
    for content in saved {
        let shown = String::from_utf8_lossy(&content).into_owned();
        let orders = read_csv(content).unwrap_or_else(|error| panic!("{shown:?}: {error}"));
        assert_eq!(orders, [order("thé", 350), order("cake", 420)], "{shown:?}");
    }
}

#[test]
fn quoted_line_breaks_survive_wherever_a_block_ends() {
    let item = |n: u64| format!(" \"{n}\",\r\n{}\n", "é".repeat(n as usize % 300));
    let orders: Vec<_> = (0..3000).map(|n| order(&item(n), n)).collect();
    let rows =
        orders.iter().map(|o| format!("{},\"{}\"\r\n", o.cents, o.item.replace('"', "\"\"")));
    assert_eq!(read_csv(format!("cents,item\r\n{}", rows.collect::<String>())).unwrap(), orders);
}

#[test]
fn a_bad_row_is_named_with_its_line_and_cause() {
    for (content, expected) in [
        ("item,cents\n\"a\nb\",1\n\nc,x\n", "in.csv, line 5: field `cents`: cannot read \"x\""),
        ("item,cents\ra,1\rb\r", "line 3: the header has 2 cells, this row has 1"),
        ("item,cents\na,1,234\n", "line 2: the header has 2 cells, this row has 3"),
        ("item,cents,\na,1,234\n", "line 2: the header has 2 cells, this row has 3"),
        ("cents,item\n1,\"a\n2,b\n", "line 2: a quote opens a cell, and none closes it"),
        ("cents,item\n1,\"a\n2,\"b\n", "line 2: a quoted cell goes on after its closing quote"),
        ("a,b\n1,2\n", "line 1: the header has no `item`, `cents`; it has `a`, `b`"),
        ("item,price\na,2\n", "line 2: missing field `cents`"),
        ("item,cents,cents\na,1,2\n", "columns 2 and 3 are both named `cents`"),
        ("cake,1\nitem,cents\ntea,2\n", "line 1: this row looks like data"),
    ] {
        assert_says(read_csv(content), expected);
    }
    assert_says(read_csv(b"item,cents\na,1\nth\xe9,2\n"), "line 3: this is not UTF-8");
}

#[test]
fn errors_of_serde_types_name_the_field() {
    #[derive(Deserialize)]
    struct Visit {
        #[serde(rename = "from")]
        _from: std::net::IpAddr,
    }
    let dir = tempdir().unwrap();
    let csv = write(&dir, "in.csv", "n,From\n1,nowhere\n");
    assert_says(read(Csv::from_files::<Visit>([csv])), "line 2: field `From`");
    let json = write(&dir, "in.jsonl", "{\"from\":\"::1\"}\r\n\r\n{\"from\":7}\r\n");
    assert_says(read(JsonLines::from_files::<Visit>([json])), "line 3: field `from`");
}

#[test]
fn a_map_takes_every_column() {
    let dir = tempdir().unwrap();
    let rows = read(Csv::from_files([write(&dir, "in.csv", "a;b\n1;2\n")])).unwrap();
    let expected: BTreeMap<String, u8> = [("a".into(), 1), ("b".into(), 2)].into();
    assert_eq!(vec![expected], rows as Vec<BTreeMap<_, _>>);
}

#[test]
fn a_named_encoding_is_decoded() {
    let dir = tempdir().unwrap();
    let path = write(&dir, "in.csv", b"item,cents\nth\xe9,2\n");
    let files = || Csv::from_files::<Order>([&path]);
    assert_eq!(read(files().encoding("windows-1252")).unwrap(), [order("thé", 2)]);
    assert_says(read(files().encoding("klingon")), "unknown encoding `klingon`");
}

#[test]
fn a_record_over_the_limit_is_refused() {
    let dir = tempdir().unwrap();
    for len in [200, 1 << 20] {
        let path = write(&dir, "in.csv", format!("item,cents\na,1\n{},2\n", "x".repeat(len)));
        let files = Csv::from_files::<Order>([path]).max_record_bytes(100);
        assert_says(read(files), "line 3: the record is longer than the limit of 100 bytes");
    }
}

#[test]
fn files_that_cannot_be_read_stop_the_start() {
    let dir = tempdir().unwrap();
    let path = write(&dir, "in.csv", "item,cents\n");
    let respelled = dir.path().join("./in.csv");
    assert_says(read(Csv::from_files::<Order>([path, respelled])), "given twice");
    assert_says(read(Csv::from_files::<Order>([dir.path().join("*.tsv")])), "no file is there");
    assert_says(read(Csv::from_files::<Order>([dir.path().join("no.csv")])), "cannot read");
}

#[test]
fn more_files_than_a_process_may_open_are_read() {
    let dir = tempdir().unwrap();
    let file = |n| write(&dir, &format!("{n}.csv"), format!("item,cents\na,{n}\n"));
    let mut paths: Vec<_> = (0..1500).map(file).collect();
    paths.push(write(&dir, "empty.csv", ""));
    let mut orders = read(Csv::from_files::<Order>(paths)).unwrap();
    orders.sort();
    assert_eq!(orders, (0..1500).map(|n| order("a", n)).collect::<Vec<_>>());
}

#[test]
fn a_dynamic_field_may_be_missing_from_some_rows_but_not_from_all() {
    let dir = tempdir().unwrap();
    let path = write(&dir, "in.log", "{\"a\":1}\n{\"a\":2,\"b\":null}\n{\"b\":[3]}\n");
    let present = |field| Rows::from_files([&path], [field], |row| Ok(row.get(0) != Cell::Missing));
    assert_eq!(read(present("b")).unwrap(), [false, false, true]);
    assert_says(read(present("c")), "has `c`; the rows have `a`, `b`");
}

#[test]
fn a_decoder_that_panics_fails_the_job() {
    let dir = tempdir().unwrap();
    let rows = Rows::from_files::<()>([write(&dir, "in.csv", "a\n1\n")], ["a"], |_| panic!("bug"));
    assert_says(read(rows), "decoding a row panicked");
}

#[test]
fn a_byte_order_mark_overrides_the_named_encoding() {
    let dir = tempdir().unwrap();
    let clean = "item,cents\nthé,2\n";
    for content in [format!("\u{feff}{clean}").into_bytes(), utf16(clean)] {
        let files = Csv::from_files::<Order>([write(&dir, "in.csv", content)]);
        assert_eq!(read(files.encoding("windows-1252")).unwrap(), [order("thé", 2)]);
    }
}

#[test]
fn a_file_that_is_saved_over_while_being_read_stops_the_job() {
    let dir = tempdir().unwrap();
    let content = |digit| format!("n\n{}", format!("{digit:01000}\n").repeat(5000));
    let path = write(&dir, "in.csv", content(1));
    let open = || File::options().write(true).open(&path).unwrap();
    // File times are coarse, and the two writes must not share one.
    open().set_modified(std::time::UNIX_EPOCH).unwrap();
    let (file, once) = (open(), Once::new());
    let rows = Rows::from_files([&path], ["n"], move |_| {
        once.call_once(|| (&file).write_all(content(2).as_bytes()).unwrap());
        Ok(())
    });
    assert_says(read(rows), "in.csv: it changed while being read");
}

#[test]
fn a_table_above_the_header_is_not_skipped_as_a_title() {
    for first in ["item,shop\ntea,north\n", "Item;Shop\ntea;north\n"] {
        let joined = format!("{first}item,shop,cents\ncake,south,420\n");
        assert_says(read_csv(joined), "line 1: this row is a header, and so is line 3");
    }
    let titled = "Item,all\n\nitem,shop,cents\ncake,south,420\n";
    assert_eq!(read_csv(titled).unwrap(), [order("cake", 420)]);
}

#[test]
fn rows_above_the_header_of_one_column_are_not_skipped_as_a_title() {
    let dir = tempdir().unwrap();
    let times =
        |content| read(Rows::from_files([write(&dir, "in.csv", content)], ["t"], |_| Ok(())));
    assert_says(times("2024-01-01\n2024-01-02\nt\n"), "line 1: this row looks like data");
    assert_eq!(times("Visits\nt\n2024-01-01\n").unwrap().len(), 1);
}

#[test]
fn cells_are_split_as_the_csv_crate_splits_them() {
    // Some differ from a delimiter in one bit, which a search by words could mistake.
    let pieces =
        ["a", "12345678", "-", "¬", "»", ":", "é", ",", ";", "\t", "|", "\"", "\n", "\r\n"];
    let mut random = fastrand::Rng::with_seed(1);
    let dir = tempdir().unwrap();
    for delimiter in *b",;\t|" {
        let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
        writer.write_record(["a", "b", "c"]).unwrap();
        for row in 0..8000 {
            let choices = if row % 2 == 0 { &pieces[..7] } else { &pieces[..] };
            let cells = [1, 0, 0].map(|least| {
                let piece = |_| choices[random.usize(..choices.len())];
                let inner: Vec<_> = (0..row % 7).map(piece).collect();
                // Spaces around a bare cell are dropped on purpose, so there are none.
                if inner.len() + least == 0 {
                    String::new()
                } else {
                    format!("{}x", inner.concat().trim_start())
                }
            });
            writer.write_record(cells).unwrap();
        }
        let bytes = writer.into_inner().unwrap();
        let mut reader = csv::ReaderBuilder::new().delimiter(delimiter).from_reader(&bytes[..]);
        let expected: Vec<[String; 3]> = reader.deserialize().map(Result::unwrap).collect();
        let ours = read(Csv::from_files::<[String; 3]>([write(&dir, "in.csv", &bytes)])).unwrap();
        assert!(ours == expected, "under {:?}", char::from(delimiter));
    }
}

#[test]
fn damaged_text_is_never_passed_on() {
    let lone_surrogate = [&utf16("item,cents\na,1\nb")[..], &[0x00, 0xd8], &utf16(",2\n")[2..]];
    assert_says(read_csv(lone_surrogate.concat()), "line 3: this is not UTF-8 text, or is damaged");
    let half_a_character = [&utf16("item,cents\na,1")[..], b"2"].concat();
    assert_says(read_csv(half_a_character), "line 2: this is not UTF-8 text, or is damaged");
    assert_says(read_csv(b"item,c\xe9nts\na,1\n"), "line 1: this is not UTF-8");
    let packed = gzip("item,cents\na,1\n");
    assert_says(read_csv(&packed[..packed.len() - 3]), "cannot read");
    assert_eq!(read_csv("item,cents\n\u{fffd},1\n").unwrap(), [order("\u{fffd}", 1)]);
}

#[test]
fn a_nested_field_is_found_by_its_path_unless_a_name_has_the_dot() {
    let dir = tempdir().unwrap();
    let rows = r#"{"user": {"zip": 1, "geo": {"lat": "n\u00e9"}}}
        {"user.zip": 2, "user": {"zip": 3}}
        {"user": {"zip": 4}, "user.zip": 5}
        {"user": null, "zip": 6}
        {"user": [{"zip": 7}]}"#;
    let path = write(&dir, "in.jsonl", rows);
    let texts =
        |field| read(Rows::from_files([&path], [field], |row| Ok(row.get(0).text()?.into_owned())));
    assert_eq!(texts("user.zip").unwrap(), ["1", "2", "5", "", ""]);
    assert_eq!(texts("user.geo.lat").unwrap(), ["né", "", "", "", ""]);
    assert_eq!(texts("user.geo").unwrap()[0], r#"{"lat": "n\u00e9"}"#);
    assert_says(texts("user.city"), "has `user.city`; the rows have `user`, `user.geo.lat`");
}

#[test]
fn each_dot_of_a_path_may_be_in_a_name_or_between_two() {
    let dir = tempdir().unwrap();
    let rows = r#"{"u": {"a": {"b": 1}}}
        {"u.a": {"b": 2}}
        {"u.a": {"b": 3}}
        {"u": {"a.b": 4}}
        {"u.a.b": 5}
        {"u": {"a": {"c": 0}}, "u.a": {"b": 6}}"#;
    let texts = |rows: &str, field: &str| {
        let path = write(&dir, "in.jsonl", rows);
        read(Rows::from_files([&path], [field], |row| Ok(row.get(0).text()?.into_owned())))
    };
    assert_eq!(texts(rows, "u.a.b").unwrap(), ["1", "2", "3", "4", "5", "6"]);
    assert_says(texts(r#"{"U.A": {"b": 1}}"#, "u.a.b"), "only in another letter case");
    let half = ["a"; 30].join(".");
    let deep = format!(r#"{{"{half}": {{"{half}": 7}}}}"#);
    assert_eq!(texts(&deep, &format!("{half}.{half}")).unwrap(), ["7"]);
}
