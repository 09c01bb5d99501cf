//! Readers that block, and records that cannot be decoded.

use crate::support::{
    Outcome, assert_fails, assert_same, durable, volatile, wait_until, without_hanging,
};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use swiftrill::testing::SimDisk;
use swiftrill::{Emitter, ErrorKind, Host, Job, ReadStatus, Reader, Source, Threaded, Undecodable};

type Step = Arc<dyn Fn(u64, &mut Emitter<'_, u64>) -> Outcome<ReadStatus> + Send + Sync>;

/// Calls `step` with each position in turn.
#[derive(Clone)]
struct Steps {
    step: Step,
    next: u64,
    can_reread: bool,
}

fn steps(
    step: impl Fn(u64, &mut Emitter<'_, u64>) -> Outcome<ReadStatus> + Send + Sync + 'static,
) -> Steps {
    Steps { step: Arc::new(step), next: 0, can_reread: true }
}

/// The numbers below `end`, of which every hundredth is undecodable.
fn numbers(end: u64) -> Steps {
    steps(move |number, out| {
        match number {
            _ if number >= end => return Ok(ReadStatus::End),
            _ if number % 100 == 99 => {
                out.reject(Undecodable::new(number, "bad\u{1b}[2J", *b"?"))?
            }
            _ => out.emit(number),
        }
        Ok(ReadStatus::More)
    })
}

impl Source for Steps {
    type Reader = Threaded<Steps>;

    fn partitions(&mut self, _: &Host, _: &[String]) -> Outcome<Vec<String>> {
        Ok(vec!["only".into()])
    }

    fn open(&mut self, _: &str, at: Option<u64>, host: &Host) -> Outcome<Self::Reader> {
        let spawn = if self.can_reread { Threaded::spawn } else { Threaded::spawn_unrepeatable };
        spawn(Steps { next: at.unwrap_or(0), ..self.clone() }, host)
    }
}

impl Reader for Steps {
    type Record = u64;
    type Position = u64;

    fn read(&mut self, out: &mut Emitter<'_, u64>) -> Outcome<ReadStatus> {
        self.next += 1;
        (self.step)(self.next - 1, out)
    }

    fn position(&self) -> u64 {
        self.next
    }
}

#[test]
fn records_and_dead_letters_come_once_across_stops() {
    let (disk, end) = (SimDisk::new(0), 50_000);
    let (mut records, mut places) = (Vec::new(), Vec::new());
    for run in 0..4 {
        let job = Job::new(durable(&disk, 1 + run % 2));
        let (good, bad) = job.source_with_dead_letters("numbers", numbers(end));
        let (good, bad) =
            (good.collect(), bad.map(|it| it.place.parse::<u64>().unwrap()).collect());
        let running = job.start().unwrap();
        if run < 3 { running.stop() } else { running.wait() }.unwrap();
        records.extend(good.take());
        places.extend(bad.take());
    }
    let (bad, good): (Vec<_>, Vec<_>) = (0..end).partition(|number| number % 100 == 99);
    assert_same(&records, &good, "the records");
    assert_same(&places, &bad, "the dead letters");
}

#[test]
fn an_undecodable_record_fails_the_job_with_its_place_and_cause_as_plain_text() {
    let job = Job::new(volatile(1));
    job.source("numbers", numbers(200)).for_each(drop);
    let error = job.run().unwrap_err();
    assert_eq!(error.to_string(), r"source `numbers` failed: 99: bad\u{1b}[2J");
    assert_eq!(error.cause().unwrap().downcast_ref::<Undecodable>().unwrap().record, b"?");
}

#[test]
fn an_error_on_the_thread_fails_the_job() {
    let job = Job::new(volatile(1));
    job.source("broken", steps(|_, _| Err("no device".into()))).for_each(drop);
    assert_fails(job.run(), ErrorKind::Operator, "source `broken` failed: no device");
}

#[test]
fn a_panic_on_the_thread_fails_the_job() {
    let job = Job::new(volatile(1));
    job.source("broken", steps(|_, _| panic!("no device"))).for_each(drop);
    assert_fails(
        job.run(),
        ErrorKind::Operator,
        "source `broken` failed: its thread panicked: no device",
    );
}

#[test]
fn a_stop_takes_all_that_was_read_from_input_that_cannot_be_read_again() {
    let made = Arc::new(AtomicU64::new(0));
    let counter = Arc::clone(&made);
    let endless = steps(move |_, out| {
        out.emit(counter.fetch_add(1, SeqCst));
        Ok(ReadStatus::More)
    });
    let job = Job::new(volatile(1));
    let seen = job.source("pipe", Steps { can_reread: false, ..endless }).collect();
    let running = job.start().unwrap();
    wait_until(|| made.load(SeqCst) > 10_000);
    running.stop().unwrap();
    assert_same(&seen.take(), &(0..made.load(SeqCst)).collect::<Vec<_>>(), "a stop");
}

#[test]
fn a_reader_that_is_stuck_does_not_hang_the_stop() {
    let (entered, has_entered) = mpsc::channel();
    let (_release, released) = mpsc::channel::<()>();
    let released = Mutex::new(released);
    let stuck = steps(move |_, _| {
        entered.send(())?;
        Ok(released.lock().unwrap().recv().map(|()| ReadStatus::End)?)
    });
    let job = Job::new(volatile(1));
    job.source("stuck", stuck).for_each(drop);
    let running = job.start().unwrap();
    has_entered.recv().unwrap();
    without_hanging(|| running.stop().unwrap());
}
