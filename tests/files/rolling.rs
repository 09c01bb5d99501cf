use crate::{Order, assert_says, committed, durable, names_in, order, read};
use std::fs;
use std::path::Path;
use swiftrill::files::{Csv, FileSink, JsonLines, Lines};
use swiftrill::testing::{SimClock, Simulation};
use swiftrill::{Config, Error, Input, Job, Start, Timestamp, hours, mins};
use tempfile::tempdir;

fn write_all<T: Clone + Send + 'static>(records: Vec<T>, sink: FileSink<T>) -> Result<(), Error> {
    let job = Job::new(Config::new().workers(1));
    job.iter("records", records).sink("out", sink);
    job.run().map(drop)
}

fn contents(dir: &Path) -> Vec<String> {
    let shown = names_in(dir).into_iter().filter(|name| !name.starts_with('.'));
    shown.map(|name| fs::read_to_string(dir.join(name)).unwrap()).collect()
}

/// Keeps its files open for ten minutes. Dropping the simulation is a crash.
fn start(config: Config, out: &Path) -> (Input<Order>, Simulation) {
    let job = Job::new(config);
    let (input, orders) = job.volatile_input("orders");
    orders.rebalance().sink("out", JsonLines::to_dir(out).roll_after(mins(10)));
    (input, job.simulate(0).unwrap())
}

#[test]
fn a_file_is_closed_at_its_size_and_the_next_has_the_header_too() {
    let dir = tempdir().unwrap();
    let orders = (1..=5).map(|n| order("a", n)).collect();
    write_all(orders, Csv::to_dir(dir.path()).roll_at_bytes(19)).unwrap();
    let expected = ["item,cents\na,1\na,2\n", "item,cents\na,3\na,4\n", "item,cents\na,5\n"];
    assert_eq!(contents(dir.path()), expected);
}

#[test]
fn a_file_stays_hidden_over_checkpoints_until_it_is_old_enough_or_the_run_ends() {
    let (dir, clock) = (tempdir().unwrap(), SimClock::default());
    let out = dir.path().join("out");
    let (input, mut job) = start(durable(&dir, 1).clock(clock.clone()), &out);
    for cents in [1, 2] {
        input.push(order("a", cents)).unwrap();
        job.checkpoint().unwrap();
        assert_eq!(committed(&out), []);
        clock.advance(mins(5));
    }
    job.checkpoint().unwrap();
    assert_eq!((committed(&out).len(), contents(&out).len()), (2, 1));
    input.push(order("a", 3)).unwrap();
    job.stop().unwrap();
    assert_eq!((committed(&out).len(), names_in(&out).len()), (3, 2));
}

#[test]
fn after_a_crash_and_a_rescale_open_files_are_published_as_the_checkpoint_had_them() {
    let dir = tempdir().unwrap();
    let out = dir.path().join("out");
    let config = |workers| durable(&dir, workers).clock(SimClock::default());
    let mut expected = Vec::new();
    for (round, workers) in (0..).zip([3, 1, 2]) {
        let (input, mut job) = start(config(workers), &out);
        assert_eq!(committed(&out), expected);
        for cents in round * 10..round * 10 + 10 {
            input.push(order("kept", cents)).unwrap();
            expected.push(order("kept", cents));
            job.checkpoint().unwrap();
        }
        job.checkpoint().unwrap();
        drop(job);
        // What the writers had added by the time of the crash.
        let open = names_in(&out).into_iter().filter(|name| name.ends_with(".tmp"));
        open.for_each(|name| crate::append(&out.join(name), "{\"item\":\"torn"));
    }
    start(config(1), &out).1.stop().unwrap();
    assert_eq!(committed(&out), expected);
    assert!(names_in(&out).iter().all(|name| !name.starts_with('.')));
}

#[test]
fn a_job_that_starts_from_a_running_one_leaves_its_open_files_alone() {
    let (dir, fork) = (tempdir().unwrap(), tempdir().unwrap());
    let out = dir.path().join("out");
    let (input, mut job) = start(durable(&dir, 1).clock(SimClock::default()), &out);
    input.push(order("a", 1)).unwrap();
    job.checkpoint().unwrap();
    let from = Start::dir(dir.path().join("state"));
    start(durable(&fork, 1).clock(SimClock::default()).start_from(from), &out).1.stop().unwrap();
    input.push(order("a", 2)).unwrap();
    job.stop().unwrap();
    assert_eq!(committed(&out), [order("a", 1), order("a", 2)]);
}

#[test]
fn records_go_to_the_bucket_of_their_time() {
    let dir = tempdir().unwrap();
    let files = Lines::to_dir(dir.path()).bucket_by_time(hours(1), |&s| Timestamp::from_secs(s));
    write_all(vec![3600, -1, 3599, 7199], files).unwrap();
    let buckets = names_in(dir.path());
    assert_eq!(buckets, ["1969-12-31T230000Z", "1970-01-01T000000Z", "1970-01-01T010000Z"]);
    assert_eq!(contents(&dir.path().join(&buckets[2])), ["3600\n7199\n"]);
}

#[test]
fn a_bucket_name_cannot_leave_the_directory_or_meet_another() {
    let dir = tempdir().unwrap();
    let out = dir.path().join("out");
    let names = ["", "%", ".", "..", "../up", "/etc", "a/b", "a%2Fb", "a\\b", "\0\n", "é", "x=1.5"];
    let orders: Vec<_> = names.iter().map(|name| order(name, 1)).collect();
    let files = || JsonLines::to_dir(&out).bucket_by(|order: &Order| order.item.clone());
    write_all(orders, files()).unwrap();
    assert_eq!(names_in(dir.path()), ["out"]);
    assert_eq!(names_in(&out).len(), names.len());
    assert_eq!(committed(&out.join("%2E.%2Fup")), [order("../up", 1)]);
    assert_eq!(read(JsonLines::from_files::<Order>([&out])).unwrap().len(), names.len());
    assert_says(write_all(vec![order(&"é".repeat(50), 1)], files()), "a name of over 255 bytes");
}

#[test]
fn mistakes_in_what_is_written_stop_the_job() {
    let dir = tempdir().unwrap();
    assert_says(write_all(vec!["a\nb"], Lines::to_dir(dir.path())), "it has a line break");
    assert_says(write_all(vec![vec![1], vec![1, 2]], Csv::to_dir(dir.path())), "cannot write");
    let never = Lines::to_dir(dir.path()).bucket_by_time(hours(0), |_| Timestamp::MIN);
    assert_says(write_all(vec![1], never), "a size of zero");
    assert_eq!(names_in(dir.path()), [""; 0]);
}
