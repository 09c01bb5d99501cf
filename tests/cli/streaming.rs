use crate::{Sandbox, field};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

const QUERY: &str = "--time t --epoch s --tumble 10s";

/// A command that runs, and is killed if the test fails.
struct Live(Child);

impl Live {
    fn start(sandbox: &Sandbox, args: &str) -> Self {
        let mut command = sandbox.command(&format!("{args} {QUERY}"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Live(command.spawn().unwrap())
    }

    fn send(&mut self, text: &str) {
        self.0.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    fn next_count(&mut self) -> u64 {
        field(&next_line(self.0.stdout.as_mut().unwrap()), "count").as_u64().unwrap()
    }

    fn next_message(&mut self) -> String {
        next_line(self.0.stderr.as_mut().unwrap())
    }

    fn interrupt(&self) {
        let kill = format!("kill -INT {}", self.0.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// Closes standard input, and returns the exit status.
    fn end(&mut self) -> Option<i32> {
        self.0.wait().unwrap().code()
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

fn next_line(stream: impl std::io::Read) -> String {
    BufReader::with_capacity(1, stream).lines().next().unwrap().unwrap()
}

fn append(sandbox: &Sandbox, name: &str, text: &str) {
    let file = File::options().append(true).create(true).open(sandbox.0.path().join(name));
    file.unwrap().write_all(text.as_bytes()).unwrap();
}

/// The sum of the committed counts, once it has reached `least`.
fn wait_for_rows(sandbox: &Sandbox, least: u64) -> u64 {
    let started = Instant::now();
    loop {
        let lines = sandbox.committed("out");
        let rows = lines.iter().map(|line| field(line, "count").as_u64().unwrap()).sum();
        if rows >= least || started.elapsed() > Duration::from_secs(60) {
            return rows;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[test]
fn a_window_of_standard_input_is_printed_as_soon_as_it_closes() {
    for (header, rows) in [("t\n", "1\n2\n11\n"), ("", "{\"t\":1}\n{\"t\":2}\n{\"t\":11}\n")] {
        let sandbox = Sandbox::with(&[]);
        let mut live = Live::start(&sandbox, "- --max-delay 0s");
        live.send(header);
        live.send(rows);
        assert_eq!(live.next_count(), 2);
        assert_eq!((live.end(), live.next_count()), (Some(0), 1));
    }
}

#[test]
fn standard_input_that_stays_open_asks_for_a_delay() {
    let sandbox = Sandbox::with(&[]);
    let mut live = Live::start(&sandbox, "-");
    live.send("t\n1\n");
    assert!(live.next_message().contains("--max-delay"));
    assert_eq!((live.end(), live.next_count()), (Some(0), 1));
}

#[test]
fn a_field_that_no_row_of_standard_input_has_is_an_error() {
    let sandbox = Sandbox::with(&[]);
    let mut live = Live::start(&sandbox, "- --sum m");
    live.send("{\"t\":1,\"n\":2}\n");
    assert_eq!(live.end(), Some(1));
    assert!(live.next_message().contains("no row of standard input has `m`"));
}

#[test]
fn a_field_that_no_arriving_row_has_is_a_warning_and_then_an_error() {
    let row = "{\"t\":1,\"n\":2}\n";
    for mode in ["--follow", "--watch"] {
        let sandbox = Sandbox::with(&[]);
        let mut live = Live::start(&sandbox, &format!(". {mode} --max-delay 0s --sum m"));
        // By now a follower has started, as a rule. If not, it refuses to.
        std::thread::sleep(Duration::from_millis(300));
        sandbox.write("a.jsonl", row);
        assert!(live.next_message().contains("has `m`; the rows have `n`, `t`"));
        sandbox.write("b.jsonl", &row.repeat(1000));
        assert_eq!(live.end(), Some(1));
    }
}

#[test]
fn standard_input_resumes_if_the_same_text_is_piped_again() {
    let sandbox = Sandbox::with(&[]);
    let start =
        || Live::start(&sandbox, "- --max-delay 0s --state s --out out --checkpoint-every 10ms");
    let mut killed = start();
    killed.send("t\n1\n2\n11\n");
    assert_eq!(wait_for_rows(&sandbox, 2), 2);
    drop(killed);
    for (text, code) in [("t\n12\n13\n14\n", 1), ("t\n1\n2\n11\n12\n", 0)] {
        let mut again = start();
        again.send(text);
        assert_eq!(again.end(), Some(code));
    }
    assert_eq!(wait_for_rows(&sandbox, 4), 4);
}

#[test]
fn endless_input_needs_a_delay() {
    let sandbox = Sandbox::with(&[("a.csv", "t\n")]);
    sandbox.fails(&format!("a.csv --follow {QUERY}"), 2, "--max-delay 10s");
    sandbox.fails(&format!(". --watch {QUERY}"), 2, "--max-delay 10s");
    sandbox.fails(&format!("a.csv --follow --max-delay 1s --out o {QUERY}"), 2, "needs --state");
    sandbox.fails(&format!("- --follow --max-delay 1s {QUERY}"), 2, "leave out --follow");
}

#[test]
fn with_no_state_an_interrupt_prints_the_open_windows() {
    let sandbox = Sandbox::with(&[("a.csv", "t\n1\n")]);
    let mut live = Live::start(&sandbox, "a.csv --follow --max-delay 0s");
    append(&sandbox, "a.csv", "2\n11\n");
    assert_eq!(live.next_count(), 2);
    live.interrupt();
    assert_eq!((live.end(), live.next_count()), (Some(0), 1));
}

#[test]
fn an_idle_input_closes_its_last_window_by_the_clock() {
    let sandbox = Sandbox::with(&[("a.csv", "t\n9.9\n")]);
    let _live = Live::start(
        &sandbox,
        "a.csv --follow --max-delay 0s --idle 10ms --state s --out out --checkpoint-every 10ms",
    );
    assert_eq!(wait_for_rows(&sandbox, 1), 1);
}

#[test]
fn a_watched_directory_gives_results_as_files_arrive() {
    let sandbox = Sandbox::with(&[]);
    let mut live = Live::start(&sandbox, ". --watch --max-delay 0s");
    sandbox.write("a.csv", "t\n1\n2\n11");
    assert_eq!(live.next_count(), 2);
}

#[test]
fn a_followed_log_counts_each_row_once_through_kills_rotations_and_rescales() {
    const ROUNDS: u64 = 8;
    let sandbox = Sandbox::with(&[("app.log", "")]);
    let start = |workers| {
        let durable = "--state s --out out --checkpoint-every 10ms --roll-after 30ms";
        Live::start(
            &sandbox,
            &format!("app.log --follow --max-delay 0s {durable} --workers {workers}"),
        )
    };
    let rows = |seconds: std::ops::Range<u64>| -> String {
        seconds.map(|second| format!("{{\"t\":{second}}}\n")).collect()
    };
    for round in 0..ROUNDS {
        let (live, first) = (start(1 + round % 3), round * 1000);
        append(&sandbox, "app.log", &rows(first..first + 505));
        wait_for_rows(&sandbox, first + 500);
        append(&sandbox, "app.log", &rows(first + 505..first + 800));
        let path = |name: &str| sandbox.0.path().join(name);
        fs::rename(path("app.log"), path(&format!("app.log-{round}"))).unwrap();
        append(&sandbox, "app.log", &rows(first + 800..first + 1000));
        std::thread::sleep(Duration::from_millis(round * 13));
        drop(live);
    }
    let mut live = start(2);
    append(&sandbox, "app.log", &rows(ROUNDS * 1000..ROUNDS * 1000 + 1));
    wait_for_rows(&sandbox, ROUNDS * 1000);
    live.interrupt();
    assert_eq!(live.end(), Some(0));
    assert!(live.next_message().starts_with("8001 rows read, 0 late"));
    assert_eq!(wait_for_rows(&sandbox, 0), ROUNDS * 1000);
}

#[test]
fn a_busy_pipe_with_a_name_asks_for_a_delay_too() {
    let sandbox = Sandbox::with(&[]);
    let mut live = Live::start(&sandbox, "/dev/stdin");
    let messages = live.0.stderr.take().unwrap();
    let asked = std::thread::spawn(move || next_line(messages));
    let row = format!("{{\"t\":1,\"padding\":\"{}\"}}\n", "x".repeat(300_000));
    while !asked.is_finished() {
        live.send(&row);
        std::thread::sleep(Duration::from_millis(100));
    }
    assert!(asked.join().unwrap().contains("--max-delay"));
}

#[test]
fn in_a_pipe_only_the_rows_above_settle_a_decimal_mark_even_after_a_restart() {
    let sandbox = Sandbox::with(&[]);
    let mut live = Live::start(&sandbox, "- --sum n --max-delay 0s");
    live.send("t;n\n1;1.234\n2;0,5\n");
    assert_eq!(live.end(), Some(1));
    assert!(live.next_message().contains("line 2: field `n`: \"1.234\" has a point that may"));

    let durable = "- --sum n --max-delay 0s --count --state s --out out --checkpoint-every 10ms";
    let mut killed = Live::start(&sandbox, durable);
    killed.send("t;n\n1;0,5\n11;1\n");
    assert_eq!(wait_for_rows(&sandbox, 1), 1);
    drop(killed);
    let mut again = Live::start(&sandbox, durable);
    again.send("t;n\n1;0,5\n11;1\n12;1.234\n");
    assert_eq!(again.end(), Some(0));
    assert_eq!(field(&sandbox.committed("out")[1], "sum_n"), 1235);
}
