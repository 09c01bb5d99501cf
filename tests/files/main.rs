//! The file source and sink, through the public API.

mod following;
mod inputs;
mod large;
mod reading;
mod rejecting;
mod rerunning;
mod resuming;
mod rolling;
mod rotating;
mod round_trips;
mod writing;

use serde::{Deserialize, Serialize};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use swiftrill::files::FileSource;
use swiftrill::{Config, Error, Job};
use tempfile::TempDir;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Order {
    item: String,
    cents: u64,
}

fn order(item: &str, cents: u64) -> Order {
    Order { item: item.into(), cents }
}

fn write(dir: &TempDir, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let path = dir.path().join(name);
    fs::write(&path, content).unwrap();
    path
}

fn append(path: &Path, content: impl AsRef<[u8]>) {
    let mut file = fs::File::options().append(true).create(true).open(path).unwrap();
    file.write_all(content.as_ref()).unwrap();
}

fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(content.as_ref()).unwrap();
    packed.finish().unwrap()
}

fn read<T: Send + 'static>(source: FileSource<T>) -> Result<Vec<T>, Error> {
    let job = Job::new(Config::new().workers(2));
    let records = job.source("files", source).collect();
    job.run().map(|_| records.take())
}

fn durable(dir: &TempDir, workers: usize) -> Config {
    Config::new().workers(workers).state_dir(dir.path().join("state"))
}

#[track_caller]
fn wait_until(mut is_so: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_so() {
        assert!(started.elapsed() < Duration::from_secs(60), "it never came to that");
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn names_in(dir: &Path) -> Vec<String> {
    let entries = fs::read_dir(dir).into_iter().flatten();
    let mut names: Vec<_> =
        entries.map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// The committed records, sorted.
fn committed(dir: &Path) -> Vec<Order> {
    let mut orders = Vec::new();
    for name in names_in(dir).iter().filter(|name| name.ends_with(".jsonl")) {
        let text = fs::read_to_string(dir.join(name)).unwrap();
        orders.extend(text.lines().map(|line| serde_json::from_str::<Order>(line).unwrap()));
    }
    orders.sort();
    orders
}

#[track_caller]
fn assert_says<T>(result: Result<T, swiftrill::Error>, expected: &str) {
    let message = result.err().expect("the job should have failed").to_string();
    assert!(message.contains(expected), "{message:?} should contain {expected:?}");
}
