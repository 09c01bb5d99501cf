use crate::{Order, assert_says, committed, names_in, order, utf16, write};
use std::path::Path;
use std::time::Duration;
use swiftrill::files::{Csv, JsonLines};
use swiftrill::{BoxError, Config, Error, Job, Report, Timestamp, millis};
use tempfile::{TempDir, tempdir};

const ROWS: u64 = 40_000;

/// Each row takes two lines.
fn content() -> String {
    let rows: String = (0..ROWS).map(|n| format!("\"a\r\né\",{n}\r\n")).collect();
    format!("item,cents\r\n{rows}")
}

/// Copies `path` to `out`. If `interrupt`ed, it goes slowly and fails after its first commit.
fn copy(dir: &TempDir, path: &Path, workers: usize, interrupt: bool) -> Result<Report, Error> {
    let config = Config::new().workers(workers).state_dir(dir.path().join("state"));
    let job = Job::new(config.checkpoint_every(millis(5)));
    let out = dir.path().join("out");
    let watched = out.clone();
    job.source("orders", Csv::from_files([path]))
        .try_map(move |order: Order| {
            if interrupt && order.cents.is_multiple_of(100) {
                if names_in(&watched).iter().any(|name| name.ends_with(".jsonl")) {
                    return Err(BoxError::from("interrupted"));
                }
                std::thread::sleep(Duration::from_millis(20));
            }
            Ok(order)
        })
        .sink("out", JsonLines::to_dir(out));
    job.run()
}

#[test]
fn an_interrupted_copy_resumes_under_another_spelling_and_worker_count() {
    for bytes in [content().into_bytes(), utf16(&content())] {
        let dir = tempdir().unwrap();
        let path = write(&dir, "in.csv", bytes);
        assert_says(copy(&dir, &path, 1, true), "interrupted");
        let report = copy(&dir, &dir.path().join("out/../in.csv"), 3, false).unwrap();
        assert!(report.restored.is_some());
        let out = dir.path().join("out");
        assert!(committed(&out).into_iter().eq((0..ROWS).map(|n| order("a\r\né", n))));
        assert!(names_in(&out).iter().all(|name| !name.starts_with('.')));
    }
}

#[test]
fn a_bad_row_keeps_its_line_number_after_a_restart_and_can_be_mended() {
    let dir = tempdir().unwrap();
    let path = write(&dir, "in.csv", content() + "b,x\r\n");
    assert_says(copy(&dir, &path, 1, true), "interrupted");
    assert_says(copy(&dir, &path, 1, false), &format!("line {}:", 2 * ROWS + 2));
    write(&dir, "in.csv", content() + "b,7\r\n");
    copy(&dir, &path, 1, false).unwrap();
    assert_eq!(committed(&dir.path().join("out")).len() as u64, ROWS + 1);
}

#[test]
fn a_file_that_changed_is_refused() {
    let dir = tempdir().unwrap();
    let original = "item,cents\na,1\nb,2\nc,3";
    let path = write(&dir, "in.csv", original);
    copy(&dir, &path, 1, false).unwrap();
    for (changed, expected) in [
        ("item,cents\na,1\nb,9\nc,3", "the part that was already read is different"),
        ("cents,item\na,1\nb,2\nc,3", "the part that was already read is different"),
        ("item,cents\na,1\n", "it is shorter"),
        ("", "it is shorter"),
        ("item,cents\na,1\nb,2\nc,30", "it has grown"),
    ] {
        write(&dir, "in.csv", changed);
        assert_says(copy(&dir, &path, 1, false), expected);
    }
    write(&dir, "in.csv", original);
    copy(&dir, &path, 2, false).unwrap();
    assert_eq!(committed(&dir.path().join("out")), [order("a", 1), order("b", 2), order("c", 3)]);
}

#[test]
fn a_merged_file_may_lose_some_of_its_unread_rows_but_not_all() {
    let dir = tempdir().unwrap();
    let rows = |count: usize| write(&dir, "in.jsonl", "1\n".repeat(count));
    let start = |path| {
        let job = Job::new(Config::new().workers(1).state_dir(dir.path().join("state")));
        let files = JsonLines::from_files([path]).merged_by(|&t: &i64| Timestamp::from_secs(t));
        let (seen, first) = std::sync::mpsc::channel();
        job.source("times", files).for_each(move |_| {
            if seen.send(()).is_ok() {
                std::thread::sleep(Duration::from_micros(100));
            }
        });
        (job.start().unwrap(), first)
    };
    let (running, first) = start(rows(1_000_000));
    first.recv().unwrap();
    let read = running.stop().unwrap().records_read;
    assert_says(start(rows(read as usize)).0.wait(), "all its unread rows are gone");
    assert_eq!(start(rows(read as usize + 1)).0.wait().unwrap().records_read, read + 1);
}
