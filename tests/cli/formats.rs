use crate::{Sandbox, field};

const HOUR: &str = "2024-01-01T00:00:00Z,2024-01-01T01:00:00Z";

#[test]
fn csv_results_have_a_header_and_keep_text_from_being_a_formula() {
    let rows = "t,=k,n\n2024-01-01,=1+1,-2\n2024-01-01,\"a,\"\"b\",\n2024-01-01,'=x,3\n";
    let sandbox = Sandbox::with(&[("a.csv", rows)]);
    let query = "a.csv --time t --key =k --tumble 1h --sum n --out-format csv";
    let expected = [
        format!("{HOUR},\"''=x\",3"),
        format!("{HOUR},\"'=1+1\",-2"),
        format!("{HOUR},\"a,\"\"b\","),
        "window_start,window_end,\"'=k\",sum_n".to_owned(),
    ];
    assert_eq!(sandbox.run(query).0, expected);
    assert!(sandbox.command(query).output().unwrap().stdout.starts_with(b"window_start,"));

    sandbox.run(&format!("{query} --out out"));
    assert!(sandbox.names_in("out").iter().all(|name| name.ends_with(".csv")));
    let again = sandbox.run("out --time window_start --key =k --tumble 1h").0;
    let keys: Vec<_> = again.iter().map(|line| field(line, "=k")).collect();
    assert_eq!(keys, ["'=x", "=1+1", "a,\"b"]);
}

#[test]
fn the_format_flag_overrides_the_name() {
    let sandbox = Sandbox::with(&[("a.json", "t\n2024-01-01\n"), ("b.csv", "[]\n")]);
    assert_eq!(sandbox.values("a.json --format csv --time t --tumble 1h"), ["{\"count\":1}"]);
    sandbox.fails("b.csv --format jsonl --time t --tumble 1h", 1, "one whole JSON object");
}

#[test]
fn an_array_of_objects_is_not_taken_for_csv() {
    let sandbox = Sandbox::with(&[("export", "[\n  {\"t\": 1, \"n\": 2}\n]\n")]);
    sandbox.fails("export --time t --tumble 1h", 1, "each line must be one whole JSON object");
}

#[test]
fn nested_fields_serve_as_time_key_and_value() {
    let row = r#"{"at":{"utc":"2024-01-01"},"user":{"zip":"02134"},"cart":{"sum":{"net":1.5}}}"#;
    let sandbox = Sandbox::with(&[("a.jsonl", &format!("{row}\n{row}\n"))]);
    assert_eq!(
        sandbox.values("a.jsonl --time at.utc --key user.zip --sum cart.sum.net --tumble 1h"),
        [r#"{"user.zip":"02134","sum_cart.sum.net":3}"#]
    );
}

#[test]
fn keys_are_one_whichever_way_an_accent_is_stored_and_lookalikes_are_pointed_out() {
    let sandbox = Sandbox::with(&[
        ("a.csv", "t,k\n2024-01-01,café\n2024-01-01,cafe\u{301}\n"),
        ("b.csv", "t,k\n2024-01-01,Café\n"),
    ]);
    let query = "--time t --key k --tumble 1h";
    assert_eq!(sandbox.values(&format!("a.csv {query}")), [r#"{"k":"café","count":2}"#]);
    let (lines, stderr) = sandbox.run(&format!("*.csv {query}"));
    assert_eq!(lines.len(), 2);
    assert!(stderr.contains("the keys \"Café\" and \"café\" look alike"), "{stderr}");
}

#[test]
fn rejected_rows_are_kept_with_their_place_and_cause() {
    let sandbox = Sandbox::with(&[("a.csv", "t,n\n2024-01-01,1\n2024-01-01,x\n2024-01-01,2\n")]);
    let query = "a.csv --time t --tumble 1h --sum n --out out --state state";
    sandbox.fails(query, 1, "line 3");
    for _ in 0..2 {
        let stderr = sandbox.run(&format!("{query} --rejects bad")).1;
        assert!(stderr.contains("2 rows read, 0 late, 1 rejected"), "{stderr}");
        assert_eq!(field(&sandbox.committed("out")[0], "sum_n"), 3);
        let [reject] = &sandbox.committed("bad")[..] else { panic!("one row is bad") };
        assert_eq!(field(reject, "place"), "a.csv, line 3");
        assert_eq!(field(reject, "record"), "2024-01-01,x");
    }
}

#[test]
fn control_characters_in_the_input_do_not_reach_a_message() {
    let sandbox = Sandbox::with(&[("\x1b[2J.csv", "u\n1\n")]);
    sandbox.fails(". --time t --tumble 1h", 1, "\\u001b[2J.csv, line 1");
}

#[test]
fn output_may_not_be_among_the_input() {
    let sandbox = Sandbox::with(&[("a.csv", "t\n2024-01-01\n")]);
    sandbox.fails(". --time t --tumble 1h --out out", 2, "--out is inside .");
    sandbox.run(". --time t --tumble 1h --out .out");
    sandbox.fails("**/*.jsonl --time t --tumble 1h --late late", 2, "--late is inside **/*.jsonl");
    sandbox.fails("* --time t --tumble 1h --state s", 2, "--state is inside *");
    sandbox.run("**/*.csv --time t --tumble 1h --out out");
}

#[test]
fn a_json_name_may_be_written_with_escapes() {
    let rows = ["gr\\u00f6", "gr\\u00f6", "grö"].map(|name| format!("{{\"t\":1,\"{name}\":2}}\n"));
    let sandbox = Sandbox::with(&[("a.jsonl", &rows.concat())]);
    assert_eq!(sandbox.values("a.jsonl --time t --tumble 1h --sum grö"), ["{\"sum_grö\":6}"]);
}

#[test]
fn joined_files_are_read_unless_their_columns_differ() {
    let sandbox = Sandbox::with(&[
        ("same.csv", "\u{feff}t,a\n1,1\n\u{feff}T,A\n1,2\n"),
        ("same.jsonl", "\u{feff}{\"t\":1,\"a\":1}\n\u{feff}{\"t\":1,\"a\":2}\n"),
        ("other.csv", "t,a,b\n1,1,10\nt,b,a\n1,10,2\n"),
    ]);
    let query = "--time t --tumble 1h --sum a";
    for name in ["same.csv", "same.jsonl"] {
        assert_eq!(sandbox.values(&format!("{name} {query}")), ["{\"sum_a\":3}"]);
    }
    sandbox.fails(
        &format!("other.csv {query} --rejects r"),
        1,
        "line 3: this row is another header",
    );
}
