use crate::{Sandbox, field};
use std::process::Stdio;

const SALES: &str = "\
t,shop,price,note
2024-01-01 10:00:30,a,0.1,second
2024-01-01 10:00:00,a,0.2,007
2024-01-01 10:00:30,a,,third
2024-01-01 10:00:10,,5,12.50
2024-01-01 10:07:00,a,,
";

#[test]
fn a_result_has_the_window_the_keys_and_each_aggregate() {
    let sandbox = Sandbox::with(&[("s.csv", SALES)]);
    for workers in [1, 2, 4] {
        let (lines, stderr) = sandbox.run(&format!(
            "s.csv --time t --key shop --tumble 5m --last note --first note --mean price \
             --max price --min price --sum price --count --workers {workers}"
        ));
        let window = |start, end| {
            format!(
                r#""window_start":"2024-01-01T{start}:00Z","window_end":"2024-01-01T{end}:00Z""#
            )
        };
        let (first, second) = (window("10:00", "10:05"), window("10:05", "10:10"));
        let expected = [
            (&first, r#""","count":1"#, ["5", "5", "5", "5", "12.50", "12.50"]),
            (&first, r#""a","count":3"#, ["0.3", "0.1", "0.2", "0.15", "\"007\"", "\"third\""]),
            (&second, r#""a","count":1"#, ["null"; 6]),
        ]
        .map(|(window, key, [sum, min, max, mean, first, last])| {
            format!(
                "{{{window},\"shop\":{key},\"sum_price\":{sum},\"min_price\":{min},\
                 \"max_price\":{max},\"mean_price\":{mean},\"first_note\":{first},\
                 \"last_note\":{last}}}"
            )
        });
        assert_eq!(lines, expected);
        assert_eq!(stderr, "5 rows read, 0 late\n");
    }
}

#[test]
fn without_keys_or_aggregates_all_rows_are_counted_together() {
    let sandbox = Sandbox::with(&[("s.csv", SALES)]);
    let counts = |window| {
        let lines = sandbox.run(&format!("s.csv --time t {window}")).0;
        lines.iter().map(|line| field(line, "count").as_u64().unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(counts("--tumble 1d"), [5]);
    assert_eq!(counts("--slide 10m/5m"), [4, 5, 1]);
    assert_eq!(counts("--session 15s"), [2, 2, 1]);
}

#[test]
fn sums_lose_no_digit() {
    let huge = "170141183460469231731687303715884105727";
    for (values, sum) in [
        (&["9007199254740993", "2"][..], "9007199254740995"),
        (&["9223372036854775807", "9223372036854775807"], "18446744073709551614"),
        (&[huge, "1"], "170141183460469231731687303715884105728"),
        (&["0.30000000000000004", "1.5E+3", "-2e-2"], "1500.28000000000000004"),
        (&["1e40", "1e-7", "-1e40"], "0.0000001"),
        (&["1e40", "-1e40"], "0"),
        (&["-.5", "+0.25", "1."], "0.75"),
        (&["1.50", "-2.50"], "-1"),
    ] {
        let rows: String = values.iter().map(|value| format!("2024-01-01,{value}\n")).collect();
        let sandbox = Sandbox::with(&[("n.csv", &format!("t,n\n{rows}"))]);
        let values = sandbox.values("n.csv --time t --tumble 1h --sum n");
        assert_eq!(values, [format!("{{\"sum_n\":{sum}}}")]);
    }
}

#[test]
fn json_values_keep_their_types_and_nulls_are_skipped() {
    let rows = r#"{"t":1700000000000,"k":"é","j":1,"n":1.5,"v":{"a":[1]}}
        {"t":"2023-11-14T23:13:21+01:00","k":"\u00e9","j":1,"n":"2","v":true}
        {"t":1700000002000,"k":"é","j":1,"n":null}
        {"t":1700000003000,"j":"1"}"#;
    let sandbox = Sandbox::with(&[("e.jsonl", rows)]);
    assert_eq!(
        sandbox.values("e.jsonl --time t --key k --key j --tumble 1h --mean n --first v --last v"),
        [
            r#"{"k":"é","j":1,"mean_n":1.75,"first_v":{"a":[1]},"last_v":true}"#,
            r#"{"k":null,"j":"1","mean_n":null,"first_v":null,"last_v":null}"#,
        ]
    );
}

#[test]
fn ties_go_by_the_order_of_the_files() {
    let files =
        [("a.csv", "t,v\n2024-01-01,a1\n2024-01-01,a2\n"), ("b.csv", "v;t\nb;2024-01-01\n")];
    let sandbox = Sandbox::with(&files);
    let query = "--time t --tumble 1h --first v --last v --workers 2";
    assert_eq!(
        sandbox.values(&format!("a.csv b.csv {query}")),
        [r#"{"first_v":"a1","last_v":"b"}"#]
    );
    assert_eq!(
        sandbox.values(&format!("b.csv a.csv {query}")),
        [r#"{"first_v":"b","last_v":"a2"}"#]
    );
}

#[test]
fn a_row_is_late_by_its_own_file_and_is_kept_whole() {
    let csv = "t,Other Field\n1000,a\n25000,b\n2000,\"c,\nd\"\n";
    let json =
        "{\"t\":3000}\n{\"t\":14999}\n{\"t\":4000}\n{\"t\":15000}\n{\"t\": 5000, \"x\": [1]}\n";
    let files = [("a.csv", csv), ("b.jsonl", json), ("c.csv", "t\n0\n"), ("d.csv", "t\n")];
    for workers in [1, 2, 4] {
        let sandbox = Sandbox::with(&files);
        let (_, stderr) = sandbox.run(&format!(
            "a.csv b.jsonl c.csv d.csv --time t --epoch ms --tumble 10s --max-delay 5s --late late \
             --out out --workers {workers}"
        ));
        assert_eq!(stderr, "9 rows read, 2 late\n");
        let late = [r#"{"t": 5000, "x": [1]}"#, r#"{"t":"2000","Other Field":"c,\nd"}"#];
        assert_eq!(sandbox.committed("late"), late);
        assert_eq!(field(&sandbox.committed("out")[0], "count"), 4);
    }
}

#[test]
fn a_row_within_the_lateness_corrects_its_result() {
    let sandbox = Sandbox::with(&[("a.csv", "t\n1\n12\n2\n30\n3\n")]);
    let query = "a.csv --time t --epoch s --tumble 10s --max-delay 0s --lateness 5s";
    let (lines, stderr) = sandbox.run(query);
    assert_eq!(lines.iter().map(|line| field(line, "count")).collect::<Vec<_>>(), [1, 2, 1, 1]);
    assert!(stderr.contains("1 late and left out"), "{stderr}");
}

#[test]
fn a_mistake_in_the_command_exits_with_2() {
    let sandbox = Sandbox::with(&[("s.csv", SALES)]);
    for (args, expected) in [
        ("", "--tumble"),
        ("--tumble 5m --session 1m", "cannot be used with"),
        ("--tumble 0s", "more than zero"),
        ("--tumble 20000d", "over fifty years"),
        ("--tumble 5", "expected a duration"),
        ("--tumble 1month", "vary in length"),
        ("--slide 1m/10m", "the size comes first"),
        ("--tumble 5m --workers 0", "--workers"),
        ("--tumble 5m --zone Mars/Olympus", "expected a zone"),
        ("--tumble 5m --key count", "two fields named `count`"),
        ("--tumble 5m --key sum_price --sum price", "two fields named `sum_price`"),
        ("--tumble 5m --out x --late ./y/../x/", "must be different directories"),
        ("--tumble 5m --out s.csv", "--out takes a directory"),
        ("--tumble 5m --state s.csv", "--state takes a directory"),
    ] {
        sandbox.fails(&format!("s.csv --time t {args}"), 2, expected);
    }
}

#[test]
fn bad_input_exits_with_1_and_commits_nothing() {
    let json = "{\"t\":\"2024-01-01\",\"n\":1}\n{\"n\":2}\n";
    let sandbox = Sandbox::with(&[("s.csv", SALES), ("e.jsonl", json), ("a.json", "[\n{}\n]\n")]);
    for (args, expected) in [
        ("s.csv --sum note", "s.csv, line 2: field `note`: \"second\" is not a number"),
        ("s.csv --key store", "no `store`; it has `t`, `shop`, `price`, `note`"),
        ("e.jsonl --sum m", "no row of e.jsonl has `m`; the rows have `n`, `t`"),
        ("e.jsonl", "e.jsonl, line 2: field `t`: the row has no time"),
        ("a.json", "each line must be one whole JSON object"),
        ("none.csv", "cannot read none.csv"),
    ] {
        sandbox.fails(&format!("{args} --time t --tumble 5m --out out"), 1, expected);
        assert_eq!(sandbox.names_in("out"), [""; 0]);
    }
}

#[test]
fn a_second_run_into_one_directory_is_pointed_out() {
    let sandbox = Sandbox::with(&[("s.csv", SALES)]);
    let run = || sandbox.run("s.csv --time t --tumble 1d --out out").1;
    assert!(!run().contains("earlier run"));
    assert!(run().contains("out also holds the output of an earlier run"));
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let rows: String = (0..20_000).map(|second| format!("{second}\n")).collect();
    let sandbox = Sandbox::with(&[("a.csv", &format!("t\n{rows}"))]);
    let mut command = sandbox.command("a.csv --time t --epoch s --tumble 1s");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}

#[test]
fn a_closed_pipe_is_a_failure_if_late_rows_were_to_be_kept() {
    let rows: String = (0..20_000).map(|second| format!("{second}\n")).collect();
    let sandbox = Sandbox::with(&[("a.csv", &format!("t\n{rows}0\n"))]);
    let mut command =
        sandbox.command("a.csv --time t --epoch s --tumble 1s --max-delay 0s --late late");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write to standard output"));
}

#[test]
fn a_session_that_another_file_keeps_open_takes_a_row_behind_the_watermark() {
    let sandbox = Sandbox::with(&[("a.csv", "t\n0\n30\n5\n"), ("b.csv", "t\n5\n14\n23\n32\n")]);
    let query = "--time t --epoch s --session 10s --max-delay 0s";
    assert!(sandbox.run(&format!("a.csv {query}")).1.contains(", 1 late"));
    assert!(sandbox.run(&format!("a.csv b.csv {query}")).1.contains(", 0 late"));
}
