use crate::{Order, append, assert_says, durable, gzip, order, wait_until, write};
use std::fs;
use std::path::Path;
use swiftrill::files::{Csv, JsonLines, Lines, Merged};
use swiftrill::{Collected, Error, Job, Reader, Running, Source, Timestamp};
use tempfile::{TempDir, tempdir};

/// A running job, and what it has read.
pub struct Tail<T> {
    pub running: Running,
    records: Collected<T>,
}

pub fn try_start<S: Source>(
    dir: &TempDir,
    source: S,
) -> Result<Tail<<S::Reader as Reader>::Record>, Error> {
    let job = Job::new(durable(dir, 2));
    let records = job.source("files", source).collect();
    Ok(Tail { running: job.start()?, records })
}

pub fn follow(dir: &TempDir, path: &Path) -> Tail<String> {
    try_start(dir, Lines::from_files([path]).follow()).unwrap()
}

impl<T: Send + 'static> Tail<T> {
    #[track_caller]
    pub fn next(&self, count: usize) -> Vec<T> {
        let mut records = Vec::new();
        wait_until(|| {
            records.extend(self.records.take());
            records.len() >= count || self.running.has_ended()
        });
        records
    }

    /// Nothing may have been read that the test has not seen.
    #[track_caller]
    pub fn stop(self) {
        assert_eq!(self.stop_early().len(), 0);
    }

    /// Returns what had been read that the test has not seen.
    #[track_caller]
    pub fn stop_early(self) -> Vec<T> {
        self.running.stop().unwrap();
        self.records.take()
    }
}

#[test]
fn a_row_is_read_once_it_is_whole() {
    let dir = tempdir().unwrap();
    let path = write(&dir, "orders.csv", "");
    let tail = try_start(&dir, Csv::from_files::<Order>([&path]).follow()).unwrap();
    for piece in [&b"Orders\nitem;ce"[..], b"nts\n\"th\xc3", b"\xa9\n", b"\";12", b"34\nb;5"] {
        append(&path, piece);
        std::thread::sleep(swiftrill::millis(70));
    }
    assert_eq!(tail.next(1), [order("thé\n", 1234)]);
    tail.stop();
    append(&path, "6\n");
    let tail = try_start(&dir, Csv::from_files::<Order>([&path]).follow()).unwrap();
    assert_eq!(tail.next(1), [order("b", 56)]);
}

#[test]
fn no_line_is_lost_or_repeated_in_any_kind_of_rotation() {
    type Rotate = fn(&Path, &Path);
    let rotations: [Rotate; 3] = [
        |log, old| fs::rename(log, old).unwrap(),
        |log, old| fs::copy(log, old).and_then(|_| fs::write(log, "")).unwrap(),
        |log, old| {
            fs::write(old.with_extension("1.gz"), gzip(fs::read(log).unwrap())).unwrap();
            fs::remove_file(log).unwrap();
        },
    ];
    for (kind, rotate) in rotations.into_iter().enumerate() {
        for (is_running, followed) in
            [(true, "app.log"), (false, "app.log"), (true, ""), (false, "")]
        {
            let (dir, logs) = (tempdir().unwrap(), tempdir().unwrap());
            let (log, followed) = (write(&logs, "app.log", "one\n"), logs.path().join(followed));
            let tail = follow(&dir, &followed);
            assert_eq!(tail.next(1), ["one"]);
            let mut kept = Some(tail);
            kept.take_if(|_| !is_running).into_iter().for_each(Tail::stop);
            append(&log, "two\n");
            rotate(&log, &logs.path().join("app.log.1"));
            append(&log, "three, which is longer\n");
            let tail = kept.unwrap_or_else(|| follow(&dir, &followed));
            assert_eq!(tail.next(2), ["two", "three, which is longer"], "{kind} {is_running}");
            tail.stop();
            append(&log, "four\n");
            let tail = follow(&dir, &followed);
            assert_eq!(tail.next(1), ["four"], "{kind} {is_running}");
            tail.stop();
        }
    }
}

#[test]
fn generations_that_came_and_went_while_the_job_was_down_are_read_in_order() {
    let dir = tempdir().unwrap();
    let log = write(&dir, "app.log", "1\n");
    let tail = follow(&dir, &log);
    assert_eq!(tail.next(1), ["1"]);
    tail.stop();
    append(&log, "2\n");
    fs::rename(&log, dir.path().join("app.log.2")).unwrap();
    let written = |seconds| std::time::SystemTime::now() + swiftrill::secs(seconds);
    for (name, line, seconds) in [("app.log.1", "3\n", 1), ("app.log", "4\n", 2)] {
        let file = fs::File::options().write(true).open(write(&dir, name, line)).unwrap();
        file.set_modified(written(seconds)).unwrap();
    }
    assert_eq!(follow(&dir, &log).next(3), ["2", "3", "4"]);
}

#[test]
fn a_rotated_file_is_read_until_its_writer_lets_go() {
    let dir = tempdir().unwrap();
    let (log, old) = (write(&dir, "app.log", "one\n"), dir.path().join("app.log.1"));
    let tail = follow(&dir, &log);
    assert_eq!(tail.next(1), ["one"]);
    fs::rename(&log, &old).unwrap();
    append(&old, "two\nno line break");
    assert_eq!(tail.next(2), ["two", "no line break"]);
    tail.stop();
}

#[test]
fn a_followed_file_that_was_replaced_or_cut_short_is_not_read_from_a_stale_offset() {
    let dir = tempdir().unwrap();
    let log = write(&dir, "app.log", "one\ntwo\n");
    let tail = follow(&dir, &log);
    assert_eq!(tail.next(2).len(), 2);
    fs::write(&log, "a longer first line\n").unwrap();
    assert_eq!(tail.next(1), ["a longer first line"]);
    tail.stop();
    for (content, expected) in
        [("a\n", "it is shorter"), ("another and longer line\n", "different")]
    {
        fs::write(&log, content).unwrap();
        assert_says(try_start(&dir, Lines::from_files([&log]).follow()), expected);
    }
}

#[test]
fn followed_files_are_merged_and_one_that_has_caught_up_holds_nothing_back() {
    let (dir, logs) = (tempdir().unwrap(), tempdir().unwrap());
    write(&logs, "a", "10\n30\n");
    let b = write(&logs, "b", "20\n40\n50\n");
    let files = JsonLines::from_files([logs.path()]).follow();
    let tail = try_start(&dir, files.merged_by(|&t: &i64| Timestamp::from_secs(t))).unwrap();
    let progress = |all: Vec<Merged<i64>>| -> Vec<_> {
        all.iter().map(|it| (it.record, it.progress.as_millis() / 1000)).collect()
    };
    assert_eq!(progress(tail.next(5))[2..], [(30, 20), (40, 40), (50, 50)]);
    append(&b, "60\n");
    assert_eq!(progress(tail.next(1)), [(60, 60)]);
}

#[test]
fn each_file_that_arrives_in_a_watched_directory_is_read_once() {
    let (dir, inbox) = (tempdir().unwrap(), tempdir().unwrap());
    let watch = || try_start(&dir, Csv::from_files::<Order>([inbox.path()]).watch()).unwrap();
    let first = write(&inbox, "a.csv", "item,cents\na,1");
    let second = write(&inbox, "b.csv.gz", gzip("cents;item\n2;b\n"));
    let hidden = write(&inbox, ".c.csv", "item,cents\nc,3\n");
    let tail = watch();
    let mut orders = tail.next(2);
    orders.sort();
    assert_eq!(orders, [order("a", 1), order("b", 2)]);
    tail.stop();

    fs::remove_file(second).unwrap();
    let tail = watch();
    fs::rename(hidden, inbox.path().join("c.csv")).unwrap();
    assert_eq!(tail.next(1), [order("c", 3)]);
    append(&first, "0\n");
    assert_says(tail.running.wait(), "a.csv: it changed after it had rested");
}

#[test]
fn what_cannot_be_followed_stops_the_start() {
    let dir = tempdir().unwrap();
    let missing = dir.path().join("missing");
    assert_says(try_start(&dir, Lines::from_files([&missing]).follow()), "cannot follow");
    assert_says(try_start(&dir, Lines::from_files([&missing]).watch()), "cannot read");
    assert_says(try_start(&dir, Lines::from_files(["-"]).follow()), "cannot be followed");
}
