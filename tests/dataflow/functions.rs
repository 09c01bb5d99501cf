//! Opening and closing, and side outputs.

use crate::rig::crashing;
use crate::support::*;
use std::sync::{Arc, Mutex};
use swiftrill::testing::SimDisk;
use swiftrill::*;

/// Notes each call, and fails the one that it is told to.
#[derive(Clone, Default)]
struct Diary {
    calls: Arc<Mutex<Vec<String>>>,
    fails: &'static str,
}

impl Diary {
    fn note(&self, call: &str) -> Outcome {
        self.calls.lock().unwrap().push(call.into());
        if call == self.fails { Err("no luck".into()) } else { Ok(()) }
    }

    fn run(&self, disk: &SimDisk) -> Result<Vec<String>, Error> {
        feed(durable(disk, 1), [1], |it| {
            it.key_by(|n| *n).process("diary", self.clone()).for_each(drop)
        })?;
        Ok(std::mem::take(&mut self.calls.lock().unwrap()))
    }
}

impl KeyedProcess<u8, u8> for Diary {
    type State = ValueState<u8>;
    type Output = ();

    fn open(&mut self, host: &Host) -> Outcome {
        self.note(if host.is_restored() { "reopen" } else { "open" })
    }

    fn on_record(
        &mut self,
        _: u8,
        seen: &mut ValueState<u8>,
        _: &mut Context<'_, u8, ()>,
    ) -> Outcome {
        *seen.get_or_default() += 1;
        self.note(&format!("record {}", seen.get().unwrap()))
    }

    fn close(&mut self) -> Outcome {
        self.note("close")
    }
}

#[test]
fn a_function_is_opened_and_closed_once_in_each_run() {
    let (disk, diary) = (SimDisk::new(0), Diary::default());
    assert_eq!(diary.run(&disk).unwrap(), ["open", "record 1", "close"]);
    assert_eq!(diary.run(&disk).unwrap(), ["reopen", "record 2", "close"]);
}

#[test]
fn an_error_in_open_or_close_is_the_jobs_and_commits_nothing() {
    let disk = SimDisk::new(0);
    for fails in ["open", "close"] {
        let outcome = Diary { fails, ..Diary::default() }.run(&disk);
        assert_fails(outcome, ErrorKind::Operator, "operator `diary` failed: no luck");
    }
    assert_eq!(Diary::default().run(&disk).unwrap(), ["open", "record 1", "close"]);
}

const ODD: OutputTag<i64> = OutputTag::new("odd");
const NOTES: OutputTag<String> = OutputTag::new("notes");

fn evens(numbers: Stream<i64>) -> Stream<i64> {
    numbers.key_by(|n| n % 7).process_fn("evens", |n, _: &mut ValueState<()>, cx| {
        if n % 2 == 0 {
            cx.emit(n)
        } else {
            cx.emit_to(ODD, n)
        }
        cx.emit_to(NOTES, "nobody takes these".into());
        Ok(())
    })
}

#[test]
fn a_side_output_has_times_watermarks_and_barriers_like_the_main_one() {
    for seed in seeds(10) {
        let counts = crashing(seed, |job| {
            let evens = evens(in_order(job.iter("numbers", 0..10_000)));
            let both = evens.side_output(ODD).map(|_| 1u64).union(evens.map(|_| 1000));
            let sums =
                both.window_all(Tumbling::of(ticks(100))).aggregate("sums", sum(|n: &u64| *n));
            sums.results().map(|it| it.value)
        });
        assert_eq!(counts, [50_050; 100], "seed {seed}");
    }
}

#[test]
fn a_side_output_that_is_taken_wrongly_is_an_error() {
    let outcome = finish(volatile(1), |job| {
        let evens = evens(job.iter("numbers", [1]));
        drop((evens.side_output(ODD), evens.side_output(ODD), evens.map(|n| n).side_output(NOTES)));
    });
    let message = "invalid job: the side output `odd` of `evens` is taken twice: take it once, \
        and clone it; the side output `notes` after `evens` is not taken straight from a process function";
    assert_fails(outcome, ErrorKind::InvalidJob, message);

    let outcome = finish(volatile(1), |job| {
        drop(evens(job.iter("numbers", [1])).side_output(OutputTag::<u8>::new("odd")));
    });
    let message =
        "operator `evens` panicked: the side output `odd` was taken with another type than i64";
    assert_fails(outcome, ErrorKind::Operator, message);
}
