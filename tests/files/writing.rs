use crate::{Order, assert_says, committed, durable, names_in, order, write};
use std::fs;
use std::path::{Path, PathBuf};
use swiftrill::files::{Csv, FileSink, JsonLines};
use swiftrill::{BoxError, Config, Error, Host, Job, Report, Sink, Writer};
use tempfile::{TempDir, tempdir};

fn copy(config: Config, paths: &[PathBuf], sink: impl Sink<Order>) -> Result<Report, Error> {
    let job = Job::new(config);
    job.source("orders", Csv::from_files(paths)).sink("out", sink);
    job.run()
}

fn two_files(dir: &TempDir) -> [PathBuf; 2] {
    [write(dir, "a.csv", "item,cents\na,1\n"), write(dir, "b.csv", "item,cents\nb,2\n")]
}

/// A file sink that dies between the checkpoint and the commit.
struct NeverCommits(FileSink<Order>);

type Receipt = <FileSink<Order> as Sink<Order>>::Receipt;

impl Sink<Order> for NeverCommits {
    type Writer = <FileSink<Order> as Sink<Order>>::Writer;
    type Receipt = Receipt;

    fn recover(&mut self, pending: Vec<Receipt>, host: &Host) -> Result<(), BoxError> {
        self.0.recover(pending, host)
    }

    fn open(&mut self, host: &Host) -> Result<Self::Writer, BoxError> {
        self.0.open(host)
    }

    fn prepare(
        &mut self,
        part: <Self::Writer as Writer<Order>>::Output,
    ) -> Result<Receipt, BoxError> {
        self.0.prepare(part)
    }

    fn commit(&mut self, _: Receipt) -> Result<(), BoxError> {
        Err("crashed".into())
    }
}

fn crash_before_commit(dir: &TempDir, paths: &[PathBuf], out: &Path) {
    assert_says(copy(durable(dir, 2), paths, NeverCommits(JsonLines::to_dir(out))), "crashed");
    assert_eq!(committed(out), []);
}

#[test]
fn a_crash_between_checkpoint_and_commit_loses_nothing_across_a_rescale() {
    let dir = tempdir().unwrap();
    let (paths, out) = (two_files(&dir), dir.path().join("out"));
    crash_before_commit(&dir, &paths, &out);
    for workers in [1, 3] {
        copy(durable(&dir, workers), &paths, JsonLines::to_dir(&out)).unwrap();
        assert_eq!(committed(&out), [order("a", 1), order("b", 2)]);
    }
}

#[test]
fn a_job_leaves_the_files_of_another_alone() {
    let dir = tempdir().unwrap();
    let (paths, out) = (two_files(&dir), dir.path().join("out"));
    crash_before_commit(&dir, &paths, &out);
    copy(Config::new(), &paths[..1], JsonLines::to_dir(&out)).unwrap();
    copy(durable(&dir, 2), &paths, JsonLines::to_dir(&out)).unwrap();
    assert_eq!(committed(&out), [order("a", 1), order("a", 1), order("b", 2)]);
}

#[test]
fn prepared_output_that_was_damaged_is_not_published() {
    let dir = tempdir().unwrap();
    let (paths, out) = (two_files(&dir), dir.path().join("out"));
    crash_before_commit(&dir, &paths, &out);
    for name in names_in(&out) {
        fs::write(out.join(name), "{").unwrap();
    }
    assert_says(copy(durable(&dir, 2), &paths, JsonLines::to_dir(&out)), "were written to it");
}

#[test]
fn output_that_a_consumer_took_is_not_written_again() {
    let dir = tempdir().unwrap();
    let (paths, out) = (two_files(&dir), dir.path().join("out"));
    copy(durable(&dir, 2), &paths, JsonLines::to_dir(&out)).unwrap();
    for name in names_in(&out) {
        fs::remove_file(out.join(name)).unwrap();
    }
    copy(durable(&dir, 2), &paths, JsonLines::to_dir(&out)).unwrap();
    assert_eq!(names_in(&out), [""; 0]);
}

#[test]
fn a_failed_run_without_state_leaves_nothing_behind() {
    let dir = tempdir().unwrap();
    let rows = "some long enough item,1\n".repeat(30_000);
    let path = write(&dir, "in.csv", format!("item,cents\n{rows}b,x\n"));
    let out = dir.path().join("out");
    assert_says(copy(Config::new(), &[path], JsonLines::to_dir(&out)), "line 30002");
    assert_eq!(names_in(&out), [""; 0]);
}

#[test]
fn two_sinks_of_a_job_cannot_share_a_directory() {
    let dir = tempdir().unwrap();
    let job = Job::new(Config::new());
    for (name, path) in ["a", "b"].into_iter().zip(two_files(&dir)) {
        job.source(name, Csv::from_files::<Order>([path]))
            .sink(&format!("{name}-out"), JsonLines::to_dir(dir.path().join("out")));
    }
    assert_says(job.run(), "another sink of this job writes here");
}

#[test]
fn existing_output_is_never_overwritten() {
    let dir = tempdir().unwrap();
    let (paths, out) = (two_files(&dir), dir.path().join("out"));
    crash_before_commit(&dir, &paths, &out);
    let hidden = out.join(&names_in(&out)[0]);
    let prepared = fs::read(&hidden).unwrap();
    copy(durable(&dir, 2), &paths, JsonLines::to_dir(&out)).unwrap();
    fs::write(hidden, prepared).unwrap();
    assert_says(copy(durable(&dir, 2), &paths, JsonLines::to_dir(&out)), "never overwritten");
}
