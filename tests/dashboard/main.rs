//! The dashboard, Prometheus text, the plan and the lifecycle's events.
//!
//! The tests that need `chromium` or `promtool` on the path are ignored.

mod browser;
#[cfg(feature = "cli")]
mod command;
mod events;
mod page;
mod plan;
mod prometheus;
mod server;

use serde_json::Value;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};
use swiftrill::{Config, Input, Job, Running, Timestamp, Tumbling, Watermarks, count, secs};

/// It would mean something in HTML, a label, Mermaid, Markdown or a terminal.
const ODD_NAME: &str = "<img src=x onerror=\"alert(1)\">\\ `a`]\n\u{1b}[2J";
const ODD_KEY: &str = "<b id=key>&amp;</b>";
const SECRET: &str = "hunter2";

/// Counts words by ten seconds of event time, and keeps the last secret of each.
struct Words {
    input: Input<(i64, String)>,
    running: Running,
    address: SocketAddr,
    _state: tempfile::TempDir,
}

impl Words {
    fn start(config: Config) -> Words {
        let state = tempfile::tempdir().unwrap();
        let job = Job::new(config.workers(2).state_dir(state.path().join(SECRET)).dashboard(0));
        let (input, words) = job.volatile_input::<(i64, String)>("words");
        let (counter, gauge) = (job.counter(ODD_NAME), job.gauge("depth"));
        let words = words
            .event_time(|word| Timestamp::from_secs(word.0), Watermarks::out_of_order(secs(0)))
            .map(move |(_, word)| {
                assert!(word != "fail", "{SECRET}");
                counter.add(1);
                gauge.set(f64::INFINITY);
                word
            });
        let keyed = words.clone().key_by(String::clone);
        keyed.window(Tumbling::of(secs(10))).aggregate("counts", count()).results().for_each(drop);
        words.key_by(String::clone).reduce(ODD_NAME, |_, _| SECRET.to_owned()).for_each(drop);
        let running = job.start().unwrap();
        Words { input, address: running.dashboard_address().unwrap(), running, _state: state }
    }

    /// Returns once they have been processed.
    fn push(&self, second: i64, word: &str, times: usize) {
        (0..times).for_each(|_| _ = self.input.push((second, word.into())).unwrap());
        self.running.checkpoint().unwrap();
    }
}

struct Answer {
    status: u16,
    head: String,
    body: String,
}

fn send(address: SocketAddr, request: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.write_all(request.as_bytes()).unwrap();
    stream
}

fn read(mut stream: TcpStream) -> Answer {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    let (head, body) = text.split_once("\r\n\r\n").unwrap();
    Answer { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
}

fn request(address: SocketAddr, path: &str) -> TcpStream {
    send(address, &format!("GET {path} HTTP/1.1\r\nHost: {address}\r\n\r\n"))
}

fn get(address: SocketAddr, path: &str) -> Answer {
    read(request(address, path))
}

fn json(answer: Answer) -> Value {
    serde_json::from_str(&answer.body).unwrap()
}

#[track_caller]
fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < secs(120), "never: {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}
