use crate::{Sandbox, field};
use std::fmt::Write;
use std::process::Stdio;
use std::time::{Duration, Instant};

const ROWS_PER_FILE: u64 = 20_000;

struct Random(u64);

impl Random {
    fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) % bound
    }
}

/// Two files whose rows are up to a minute out of order.
fn events(random: &mut Random) -> Sandbox {
    let (mut csv, mut json) = ("t,k,n\n".to_owned(), String::new());
    for row in 0..ROWS_PER_FILE {
        let mut draw = || {
            let time = 1_700_000_000_000 + row * 100 - random.below(40).pow(3);
            (time, random.below(50), format!("{}e-{}", random.below(100_000), random.below(45)))
        };
        let ((t, k, n), (u, j, m)) = (draw(), draw());
        writeln!(csv, "{t},k{k},{n}").unwrap();
        writeln!(json, r#"{{"t":{u},"k":"k{j}","n":{m}}}"#).unwrap();
    }
    Sandbox::with(&[("a.csv", &csv), ("b.jsonl", &json)])
}

/// Kills the command at random moments until it ends, and compares with a run that was left alone.
fn check_kills(seed: u64, window: &str) -> Sandbox {
    let mut random = Random(seed);
    let sandbox = events(&mut random);
    let query =
        format!("a.csv b.jsonl --time t --key k --count --sum n --first n --last t {window}");
    let started = Instant::now();
    let (expected, summary) = sandbox.run(&format!("{query} --late expected-late --workers 1"));
    let mut patience = started.elapsed() / 4;

    let durable = format!("{query} --out out --late late --state state --checkpoint-every 10ms");
    loop {
        let mut command = sandbox.command(&format!("{durable} --workers {}", 1 + random.below(4)));
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        std::thread::sleep(patience * random.below(100) as u32 / 100);
        child.kill().unwrap();
        let output = child.wait_with_output().unwrap();
        if let Some(code) = output.status.code() {
            assert_eq!(code, 0, "{}", String::from_utf8_lossy(&output.stderr));
            break;
        }
        patience += patience / 10 + Duration::from_millis(1);
    }
    assert!(sandbox.committed("out") == expected, "the results differ");
    assert!(
        sandbox.committed("late") == sandbox.committed("expected-late"),
        "the late rows differ"
    );

    let names = || [sandbox.names_in("out"), sandbox.names_in("late")].concat();
    let before = names();
    assert!(before.iter().all(|name| name.ends_with(".jsonl")), "{before:?}");
    assert!(sandbox.run(&durable).1.starts_with(summary.trim_end()));
    assert_eq!(names(), before);
    sandbox
}

#[test]
fn killed_runs_give_each_result_once() {
    let results = check_kills(1, "--tumble 1m").committed("out");
    let rows: u64 = results.iter().map(|line| field(line, "count").as_u64().unwrap()).sum();
    assert_eq!(rows, 2 * ROWS_PER_FILE);
}

#[test]
fn killed_runs_find_the_same_rows_late() {
    let sandbox = check_kills(2, "--slide 20s/10s --max-delay 5s --lateness 2s");
    assert!(!sandbox.committed("late").is_empty());
}

#[test]
fn killed_runs_merge_the_same_sessions() {
    check_kills(3, "--session 3s --max-delay 30s");
}

#[test]
fn state_is_for_one_query_on_one_input() {
    let rows = "t,n\n2024-01-01,1\n";
    let sandbox = Sandbox::with(&[("a.csv", rows), ("b.csv", rows)]);
    let common = "--time t --state state";
    sandbox.run(&format!("a.csv --tumble 1h --out out {common}"));
    let before = sandbox.committed("out");
    sandbox.run(&format!("./a.csv --tumble 60m --count --out out/ --workers 3 {common}"));
    for other in [
        "a.csv --tumble 2h --out out",
        "a.csv --tumble 1h --out out --sum n",
        "a.csv --tumble 1h --out out --zone Asia/Tokyo",
        "a.csv --tumble 1h --out out --max-delay 1s",
        "a.csv --tumble 1h --out elsewhere",
        "a.csv b.csv --tumble 1h --out out",
    ] {
        sandbox.fails(&format!("{other} {common}"), 1, "--tumble 1h --count");
    }
    sandbox.write("a.csv", "t,n\n2024-01-02,1\n");
    sandbox.fails(
        &format!("a.csv --tumble 1h --out out {common}"),
        1,
        "a.csv: the file has changed",
    );
    assert_eq!(sandbox.committed("out"), before);
}

#[test]
fn many_files_are_told_apart_in_a_short_message() {
    let sandbox = Sandbox::with(&[]);
    let mut names: Vec<_> = (0..200).map(|n| format!("{n}.csv")).collect();
    names.iter().for_each(|name| sandbox.write(name, "t\n2024-01-01\n"));
    let query =
        |names: &[String]| format!("{} --time t --tumble 1h --state state", names.join(" "));
    sandbox.run(&query(&names));
    sandbox.run(&query(&names));
    names.swap(100, 101);
    sandbox.fails(&query(&names), 1, "and 197 more");
    assert!(sandbox.command(&query(&names)).output().unwrap().stderr.len() < 2000);
}

#[test]
fn damaged_state_has_a_way_out_in_the_terms_of_the_command() {
    let sandbox = Sandbox::with(&[("a.csv", "t\n2024-01-01\n")]);
    let query = "a.csv --time t --tumble 1h --state state";
    sandbox.run(query);
    let newest = sandbox.names_in("state").into_iter().rfind(|name| name.ends_with(".manifest"));
    sandbox.write(&format!("state/{}", newest.unwrap()), "torn");
    sandbox.fails(
        query,
        1,
        "); put the file back, or start again with new directories for --state",
    );
}
