//! The file source and sink, through the public API.

mod reading;
mod resuming;
mod writing;

use serde::{Deserialize, Serialize};
use std::fs;
use std::path::{Path, PathBuf};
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
