//! Logs that are rotated more than once between two looks.

use crate::following::{Tail, follow, try_start};
use crate::{Order, append, assert_says, gzip, order, write};
use std::fs;
use std::path::{Path, PathBuf};
use swiftrill::files::Csv;
use tempfile::{TempDir, tempdir};

/// How a log becomes its first copy, and the ending of the copies' names.
type Rotation = (fn(&Path, &Path), &'static str);

const RENAME: Rotation = (|log, copy| fs::rename(log, copy).unwrap(), "");
const ROTATIONS: [Rotation; 4] = [
    RENAME,
    (|log, copy| fs::copy(log, copy).and_then(|_| fs::write(log, "")).unwrap(), ""),
    (|log, copy| pack(log, copy).and_then(|()| fs::remove_file(log)).unwrap(), ".gz"),
    (|log, copy| pack(log, copy).and_then(|()| fs::write(log, "")).unwrap(), ".gz"),
];

fn pack(log: &Path, copy: &Path) -> std::io::Result<()> {
    fs::write(copy, gzip(fs::read(log)?))
}

fn rotate(log: &Path, (first_copy, ending): Rotation, kept: usize) {
    let copy = |number| PathBuf::from(format!("{}.{number}{ending}", log.display()));
    for number in (1..kept).rev().filter(|number| copy(*number).exists()) {
        fs::rename(copy(number), copy(number + 1)).unwrap();
    }
    first_copy(log, &copy(1));
}

#[test]
fn every_generation_is_read_once_and_in_order() {
    let lines: Vec<_> = (1..=5).map(|number| format!("line {number}")).collect();
    for (kind, rotation) in ROTATIONS.into_iter().enumerate() {
        for followed in ["app.log", ""] {
            let (dir, logs) = (tempdir().unwrap(), tempdir().unwrap());
            let log = write(&logs, "app.log", "first\n");
            let tail = follow(&dir, &logs.path().join(followed));
            assert_eq!(tail.next(1), ["first"]);
            for line in &lines {
                append(&log, format!("{line}\n"));
                rotate(&log, rotation, 9);
            }
            append(&log, "last\n");
            let read = tail.next(6);
            assert_eq!(read, [&lines[..], &["last".into()]].concat(), "{kind} {followed:?}");
            tail.stop();
            append(&log, "again\n");
            assert_eq!(follow(&dir, &logs.path().join(followed)).next(1), ["again"], "{kind}");
        }
    }
}

#[test]
fn a_copy_that_is_packed_later_is_not_read_again() {
    let dir = tempdir().unwrap();
    let (log, old) = (write(&dir, "app.log", "one\n"), write(&dir, "app.log.1", "history\n"));
    let tail = follow(&dir, &log);
    assert_eq!(tail.next(1), ["one"]);
    for (number, line) in [(2, "two"), (3, "three")] {
        pack(&old, &dir.path().join(format!("app.log.{number}.gz"))).unwrap();
        fs::rename(&log, &old).unwrap();
        append(&log, format!("{line}\n"));
        assert_eq!(tail.next(1), [line]);
    }
    tail.stop();
}

#[test]
fn generations_that_are_gone_before_a_look_stop_the_job() {
    let (dir, logs) = (tempdir().unwrap(), tempdir().unwrap());
    let (current, next) = (logs.path().join("current"), logs.path().join("next"));
    fs::create_dir(&current).and_then(|()| fs::create_dir(&next)).unwrap();
    let link = logs.path().join("link");
    std::os::unix::fs::symlink(&current, &link).unwrap();
    append(&current.join("app.log"), "1\n");
    let tail = follow(&dir, &link.join("app.log"));
    assert_eq!(tail.next(1), ["1"]);
    for line in ["2\n", "3\n"] {
        append(&next.join("app.log"), line);
        rotate(&next.join("app.log"), RENAME, 1);
    }
    append(&next.join("app.log"), "4\n");
    // One rename shows all of that at once, so no look can fall in between.
    std::os::unix::fs::symlink(&next, logs.path().join("new")).unwrap();
    fs::rename(logs.path().join("new"), &link).unwrap();
    assert_says(tail.running.wait(), "rotated several times between two looks");
}

#[test]
fn a_log_that_was_empty_at_the_checkpoint_loses_nothing_to_a_rotation() {
    for (kind, rotation) in ROTATIONS.into_iter().enumerate() {
        let dir = tempdir().unwrap();
        let log = write(&dir, "app.log", "");
        follow(&dir, &log).stop();
        // The clock of files is coarse.
        std::thread::sleep(swiftrill::millis(30));
        append(&log, "one\n");
        rotate(&log, rotation, 9);
        append(&log, "two\n");
        assert_eq!(follow(&dir, &log).next(2), ["one", "two"], "{kind}");
    }
}

#[test]
fn rotations_that_race_with_the_looks_lose_and_repeat_nothing() {
    let race = |kind: usize| {
        let (dir, mut random) = (tempdir().unwrap(), fastrand::Rng::with_seed(kind as u64));
        let log = write(&dir, "app.log", "");
        let tail = follow(&dir, &log);
        let lines: Vec<_> = (0..60).map(|number| format!("line {number:02}")).collect();
        for pair in lines.chunks(2) {
            for line in pair {
                append(&log, format!("{line}\n"));
                std::thread::sleep(swiftrill::millis(random.u64(..25)));
            }
            rotate(&log, ROTATIONS[kind], lines.len());
        }
        let mut read = tail.next(lines.len());
        tail.stop();
        read.sort();
        assert_eq!(read, lines, "{kind}");
    };
    std::thread::scope(|scope| {
        (0..ROTATIONS.len()).for_each(|kind| drop(scope.spawn(move || race(kind))));
    });
}

#[test]
fn a_second_restart_does_not_read_the_generations_since_the_first_again() {
    let dir = tempdir().unwrap();
    let log = write(&dir, "app.log", "one\n");
    let turn = |line: &str| {
        rotate(&log, ROTATIONS[1], 9);
        append(&log, format!("{line}\n"));
    };
    let tail = follow(&dir, &log);
    assert_eq!(tail.next(1), ["one"]);
    tail.stop();
    turn("two");
    let tail = follow(&dir, &log);
    assert_eq!(tail.next(1), ["two"]);
    turn("three");
    assert_eq!(tail.next(1), ["three"]);
    tail.stop();
    append(&log, "four\n");
    assert_eq!(follow(&dir, &log).next(1), ["four"]);
}

const HEADER: &str = "item,cents\n";

fn follow_orders(dir: &TempDir, log: &Path) -> Tail<Order> {
    try_start(dir, Csv::from_files([log]).follow()).unwrap()
}

/// Gives each of `rotated` a generation of its own, and leaves the log with only its header.
fn rotate_orders(log: &Path, rotation: Rotation, rotated: std::ops::Range<u64>) {
    for cents in rotated {
        append(log, format!("tea,{cents}\n"));
        rotate(log, rotation, 9);
        append(log, HEADER);
    }
}

#[test]
fn a_log_that_had_only_its_header_loses_nothing_to_a_rotation() {
    let check = |kind: usize, is_down: bool| {
        let dir = tempdir().unwrap();
        let log = write(&dir, "app.csv", HEADER);
        let mut tail = follow_orders(&dir, &log);
        for rotated in [0..1, 1..4, 4..5] {
            if is_down {
                tail.stop();
                // The clock of files is coarse.
                std::thread::sleep(swiftrill::millis(30));
                rotate_orders(&log, ROTATIONS[kind], rotated.clone());
                tail = follow_orders(&dir, &log);
            } else {
                std::thread::sleep(swiftrill::millis(30));
                rotate_orders(&log, ROTATIONS[kind], rotated.clone());
            }
            let expected: Vec<_> = rotated.map(|cents| order("tea", cents)).collect();
            assert_eq!(tail.next(expected.len()), expected, "{kind} {is_down}");
        }
        tail.stop();
        append(&log, "last,9\n");
        assert_eq!(follow_orders(&dir, &log).next(1), [order("last", 9)], "{kind} {is_down}");
    };
    std::thread::scope(|scope| {
        for kind in 0..ROTATIONS.len() {
            for is_down in [true, false] {
                scope.spawn(move || check(kind, is_down));
            }
        }
    });
}

#[test]
fn a_copy_of_a_log_that_was_not_cut_short_is_not_read() {
    let dir = tempdir().unwrap();
    let log = write(&dir, "app.csv", HEADER);
    follow_orders(&dir, &log).stop();
    std::thread::sleep(swiftrill::millis(30));
    append(&log, "tea,1\n");
    fs::copy(&log, dir.path().join("app.csv.1")).unwrap();
    append(&log, "tea,2\n");
    let tail = follow_orders(&dir, &log);
    assert_eq!(tail.next(2), [order("tea", 1), order("tea", 2)]);
    fs::copy(&log, dir.path().join("app.csv.2")).unwrap();
    append(&log, "tea,3\n");
    assert_eq!(tail.next(1), [order("tea", 3)]);
    tail.stop();
}

#[test]
fn a_header_in_every_generation_does_not_confuse_the_looks() {
    let race = |kind: usize| {
        let (dir, mut random) = (tempdir().unwrap(), fastrand::Rng::with_seed(kind as u64));
        let log = write(&dir, "app.csv", HEADER);
        let tail = follow_orders(&dir, &log);
        for cents in 0..30 {
            std::thread::sleep(swiftrill::millis(random.u64(..50)));
            append(&log, format!("tea,{cents}\n"));
            rotate(&log, ROTATIONS[kind], 30);
            append(&log, HEADER);
        }
        let mut read = tail.next(30);
        tail.stop();
        read.sort();
        assert_eq!(read, Vec::from_iter((0..30).map(|cents| order("tea", cents))), "{kind}");
    };
    std::thread::scope(|scope| {
        (0..ROTATIONS.len()).for_each(|kind| drop(scope.spawn(move || race(kind))));
    });
}

#[test]
fn a_log_that_was_waiting_its_turn_is_not_taken_for_the_next_with_that_header() {
    const BACKLOG: usize = 200_000;
    let (dir, logs) = (tempdir().unwrap(), tempdir().unwrap());
    write(&logs, "a.csv", HEADER.to_owned() + &"old,0\n".repeat(BACKLOG));
    let log = write(&logs, "b.csv", format!("{HEADER}tea,1\n"));
    let written = fs::metadata(&log).unwrap().modified().unwrap();
    let tail = follow_orders(&dir, logs.path());
    let mut read = tail.next(1);
    read.extend(tail.stop_early());

    rotate(&log, ROTATIONS[2], 9);
    // As gzip does.
    fs::File::open(logs.path().join("b.csv.1.gz")).unwrap().set_modified(written).unwrap();
    append(&log, format!("{HEADER}tea,2\n"));
    let tail = follow_orders(&dir, logs.path());
    while read.last() != Some(&order("tea", 2)) && !tail.running.has_ended() {
        read.extend(tail.next(1));
    }
    assert_eq!(read[BACKLOG..], [order("tea", 1), order("tea", 2)]);
}
