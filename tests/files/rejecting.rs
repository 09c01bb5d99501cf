use crate::{Order, assert_says, durable, order, read, write};
use serde_json::Value;
use std::path::Path;
use swiftrill::files::{Cell, Csv, FileSource, JsonLines, Rows};
use swiftrill::{Config, Job, Undecodable};
use tempfile::tempdir;

fn read_all<T: Send + 'static>(source: FileSource<T>) -> (Vec<T>, Vec<Undecodable>) {
    let job = Job::new(Config::new().workers(2));
    let (records, rejects) = job.source_with_dead_letters("files", source);
    let (records, rejects) = (records.collect(), rejects.collect());
    job.run().unwrap();
    (records.take(), rejects.take())
}

fn line_of(reject: &Undecodable) -> u64 {
    reject.place.rsplit(' ').next().unwrap().parse().unwrap()
}

#[test]
fn each_bad_row_is_set_aside_and_takes_no_other_along() {
    let dir = tempdir().unwrap();
    let content = b"item,cents\na,1\nb,x\n\"c\nc\",3\nd\xff,4\ne,5,6\n\"f\"f,7\ng,8\n\"h,9\ni,10\n";
    let (orders, rejects) = read_all(Csv::from_files::<Order>([write(&dir, "in.csv", content)]));
    assert_eq!(orders, [order("a", 1), order("c\nc", 3), order("g", 8), order("i", 10)]);
    let found: Vec<_> =
        rejects.iter().map(|it| (line_of(it), str::from_utf8(&it.record).unwrap())).collect();
    assert_eq!(
        found,
        [(3, "b,x"), (6, "d\u{fffd},4"), (7, "e,5,6"), (8, "\"f\"f,7"), (10, "\"h,9")]
    );
    assert!(rejects[0].cause.starts_with("field `cents`"), "{}", rejects[0]);
}

#[test]
fn a_record_over_the_limit_is_passed_over_and_only_its_start_is_kept() {
    let dir = tempdir().unwrap();
    let rows = "c,3\n".repeat(50_000);
    let content = format!("item,cents\na,1\n{},2\r\n\"open,2\n{rows}d,x\n", "x".repeat(1 << 20));
    let files = Csv::from_files::<Order>([write(&dir, "in.csv", content)]).max_record_bytes(2000);
    let (orders, rejects) = read_all(files);
    assert_eq!(orders.len(), 50_001);
    assert_eq!(rejects.iter().map(line_of).collect::<Vec<_>>(), [3, 4, 50_005]);
    assert_eq!(rejects[0].record, [b'x'; 1024]);
}

#[test]
fn json_that_nests_too_deep_is_refused() {
    let dir = tempdir().unwrap();
    let nested = |depth| format!("{{\"a\":{}1{}}}\n", "[".repeat(depth), "]".repeat(depth));
    let path = write(&dir, "in.jsonl", nested(100) + &nested(100_000));
    assert_says(read(JsonLines::from_files::<Value>([&path])), "line 2: recursion");
    assert_says(read(Rows::from_files([&path], ["a"], |_| Ok(()))), "line 2: recursion");
}

#[test]
fn a_restart_repeats_and_loses_no_reject() {
    let dir = tempdir().unwrap();
    let long = "x".repeat(400_000);
    let row = |n: u64| match n % 1000 {
        500 => format!("{long},{n}\n"),
        _ if n.is_multiple_of(3) => format!("a,{n}x\n"),
        _ => format!("a,{n}\n"),
    };
    let path =
        write(&dir, "in.csv", format!("item,cents\n{}", (2..9000).map(row).collect::<String>()));
    let run = |path: &Path, workers| {
        let job = Job::new(durable(&dir, workers));
        let files = Csv::from_files::<Order>([path]).max_record_bytes(100);
        let (orders, rejects) = job.source_with_dead_letters("files", files);
        let lines = orders.map(|it| it.cents).union(rejects.map(|it| line_of(&it))).collect();
        let (running, mut seen) = (job.start().unwrap(), Vec::new());
        crate::wait_until(|| {
            seen.extend(lines.take());
            !seen.is_empty() || running.has_ended()
        });
        let has_finished = running.stop().unwrap().finished;
        (has_finished, [seen, lines.take()].concat())
    };
    let mut lines = Vec::new();
    for workers in [1, 2].into_iter().cycle() {
        let (has_finished, more) = run(&path, workers);
        lines.extend(more);
        if has_finished {
            break;
        }
    }
    lines.sort();
    assert!(lines.into_iter().eq(2..9000));
}

#[test]
fn a_line_that_differs_from_the_one_before_in_any_byte_is_judged_as_serde_json_judges_it() {
    let usual =
        r#"{"a":12.5, "s":"a long enough text to span two chunks","u":{"z":"x","n":null},"l":[0]}"#;
    let mut lines = Vec::new();
    for at in 0..usual.len() {
        for other in
            ["", " ", "\t", "0", "1", ".", "e", "-", "\"", "\\", ",", "{}", "}", "é", "null"]
        {
            for replaced in [0, 1] {
                lines.push(usual.to_owned());
                lines.push(format!("{}{other}{}", &usual[..at], &usual[at + replaced..]));
            }
        }
    }
    let dir = tempdir().unwrap();
    let path = write(&dir, "in.jsonl", lines.join("\n"));
    let (ours, _) = read_all(Rows::from_files([path], ["a", "s", "u.z", "u.n"], |row| {
        let parsed = |field| match row.get(field) {
            Cell::Json(json) => serde_json::from_str(json).unwrap(),
            _ => Value::Null,
        };
        Ok([0, 1, 2, 3].map(parsed))
    }));
    let objects = lines.iter().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let expected: Vec<_> = objects
        .map(|it| [&it["a"], &it["s"], &it["u"]["z"], &it["u"]["n"]].map(Value::clone))
        .collect();
    assert_eq!(ours.len(), expected.len());
    assert!(ours == expected);
}

#[test]
fn a_long_run_of_malformed_bytes_is_one_dead_letter() {
    let dir = tempdir().unwrap();
    let content = [&b"item,cents\n"[..], &vec![0xff; 1 << 17], ",1\né,2\n".as_bytes()].concat();
    let (orders, rejects) = read_all(Csv::from_files::<Order>([write(&dir, "in.csv", content)]));
    assert_eq!((orders, rejects.len()), (vec![order("é", 2)], 1));
}
