//! Where sources and inputs stop and end, and which cannot be read again.

use crate::event::Event;
use crate::functions::Rules;
use crate::numbers::{Cursor, Numbers};
use crate::rig::{Rig, fails, is_equal, sum_up, summing};
use crate::support::Outcome;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use swiftrill::*;

/// A live source that notes what is done to it.
#[derive(Clone)]
struct Feed {
    numbers: Numbers,
    is_replayable: bool,
    calls: Arc<Mutex<Vec<&'static str>>>,
}

impl Feed {
    fn new(count: u64, per_read: u64, is_replayable: bool) -> Self {
        let numbers = Numbers { count, partitions: 2, per_read, ends: false };
        Feed { numbers, is_replayable, calls: Arc::default() }
    }

    fn job(&self) -> impl FnOnce(&Job) {
        |job| sum_up(job.source("feed", self.clone())).for_each(drop)
    }
}

impl Source for Feed {
    type Reader = Cursor;

    fn partitions(&mut self, host: &Host, restored: &[String]) -> Outcome<Vec<String>> {
        self.calls.lock().unwrap().push("list");
        self.numbers.partitions(host, restored)
    }

    fn open(&mut self, name: &str, at: Option<u64>, host: &Host) -> Outcome<Cursor> {
        self.calls.lock().unwrap().push("open");
        self.numbers.open(name, at, host)
    }

    fn committed(&mut self, _: Vec<(String, u64)>) -> Outcome<()> {
        self.calls.lock().unwrap().push("commit");
        Ok(())
    }

    fn is_live(&self) -> bool {
        true
    }

    fn is_replayable(&self) -> bool {
        self.is_replayable
    }
}

/// A checkpoint after 5 records, and one after 18.
fn record_feed(rig: &Rig) -> [u64; 2] {
    [5, 18].map(|count| {
        let (mut simulation, ()) = rig.start(Feed::new(count, 3, true).job());
        simulation.settle().unwrap();
        simulation.checkpoint().unwrap()
    })
}

#[test]
fn a_source_stops_within_a_batch_and_is_never_told_of_a_commit() {
    let rig = Rig::new();
    let ([first, _], grown) = (record_feed(&rig), Feed::new(5_000, 700, true));
    is_equal(rig.rerun().from(first).keep("kept"), grown.job());
    assert_eq!(*grown.calls.lock().unwrap(), ["list", "open", "open"]);

    let next = rig.with(|it| it.state_dir("next").start_from(Start::dir("kept")));
    let (mut simulation, read) = next.start(|job| {
        job.drop_state("sums");
        job.source("feed", Feed::new(20, 1, true)).collect()
    });
    simulation.settle().unwrap();
    assert_eq!(read.take(), [18, 19]);
}

#[test]
fn a_source_that_is_not_replayable_is_never_opened() {
    let rig = Rig::new();
    let ([first, second], socket) = (record_feed(&rig), Feed::new(18, 1, false));
    let expected = "the source `feed` had records, and is not replayable";
    fails(rig.rerun().from(first).run(socket.job()), ErrorKind::NotFound, expected);
    is_equal(rig.rerun().from(second), socket.job());
    assert_eq!(*socket.calls.lock().unwrap(), [""; 0]);
}

#[test]
fn a_source_that_has_lost_records_is_an_error() {
    let rig = Rig::new();
    let reading = |count| move |job: &Job| sum_up(job.iter("numbers", 0..count)).for_each(drop);
    rig.start(reading(9)).0.wait().unwrap();
    let expected = "on the way to checkpoint 1, source `numbers` failed: `items` has 7 records, and \
                    the job had read 9";
    fails(rig.rerun().run(reading(7)), ErrorKind::Operator, expected);
    is_equal(rig.rerun(), reading(12));
}

#[test]
fn a_volatile_input_must_have_been_silent() {
    let rig = Rig::new();
    let both = |job: &Job| {
        let (volatile, others) = job.volatile_input::<u64>("others");
        let (journalled, numbers) = job.input::<u64>("numbers");
        sum_up(numbers.union(others)).for_each(drop);
        (volatile, journalled)
    };
    let first = rig.record(|job| both(job).0, &[&[1, 2]])[0];
    rig.record(|job| both(job).1, &[&[3]]);
    is_equal(rig.rerun().from(first), both);
    let expected = "the input `others` took 2 records, and kept no journal";
    fails(rig.rerun().run(both), ErrorKind::NotFound, expected);
    let journalling = |job: &Job| (job.input::<u64>("others").0, summing(job));
    fails(rig.rerun().run(journalling), ErrorKind::NotFound, expected);
}

#[test]
fn an_input_ends_where_it_had_ended_and_repeats_are_passed_over() {
    let rig = Rig::new();
    let build = |job: &Job| {
        let [(left, a), (right, b)] = ["left", "right"].map(|name| {
            let options = InputOptions::new(name).idempotent(|second: &i64| *second, mins(1));
            let (input, seconds) = job.input(options);
            (input, seconds.event_time(|it| Timestamp::from_secs(*it), Watermarks::monotonic()))
        });
        let counts = a.union(b).window_all(Tumbling::of(secs(10))).aggregate("counts", count());
        (left, right, counts.results().map(|it| it.value).collect())
    };
    let (mut simulation, (left, right, _)) = rig.start(build);
    left.push_all(vec![1, 2]).unwrap();
    right.push_all(vec![3, 3]).unwrap();
    right.push_watermark(Timestamp::from_secs(15)).unwrap();
    let open = simulation.checkpoint().unwrap();
    left.close();
    right.push_all(vec![3, 16]).unwrap();
    simulation.settle().unwrap();
    let half = simulation.checkpoint().unwrap();
    simulation.drain().unwrap();

    assert_eq!(is_equal(rig.rerun().to(open), build).2.take(), [0; 0]);
    assert_eq!(is_equal(rig.rerun().from(open).to(half), build).2.take(), [3]);
    assert_eq!(is_equal(rig.rerun().from(half), build).2.take(), [1]);
}

/// Two checkpoints in the midst of a source that reads on a thread, which is then run again.
fn check_midway<S: Source<Reader: Reader<Record = u64>>>(source: impl Fn() -> S) {
    let rig = Rig::new();
    let build = |job: &Job| {
        let (numbers, dead_letters) = job.source_with_dead_letters("numbers", source());
        dead_letters.key_by(|_| ()).sum("bad", |_| 1).for_each(drop);
        sum_up(numbers).collect()
    };
    let (mut simulation, read) = rig.start(build);
    let ids = [(); 2].map(|()| {
        while read.take().is_empty() {
            simulation.step().unwrap();
        }
        let id = simulation.checkpoint().unwrap();
        read.take();
        id
    });
    assert!(!simulation.stop().unwrap().finished);
    is_equal(rig.rerun().to(ids[0]), build);
    is_equal(rig.with(|it| it.workers(3)).rerun().from(ids[0]).to(ids[1]), build);
}

/// The next of endless numbers, of which some are rejected. Each reader has larger batches.
#[derive(Clone)]
struct Patchy(u64, Arc<AtomicU64>);

impl Source for Patchy {
    type Reader = Threaded<Patchy>;

    fn partitions(&mut self, _: &Host, _: &[String]) -> Outcome<Vec<String>> {
        Ok(vec!["only".into()])
    }

    fn open(&mut self, _: &str, at: Option<u64>, host: &Host) -> Outcome<Self::Reader> {
        let batch = self.1.fetch_add(131, Ordering::Relaxed);
        Threaded::spawn(Patchy(at.unwrap_or(0), Arc::new(batch.into())), host)
    }
}

impl Reader for Patchy {
    type Record = u64;
    type Position = u64;

    fn read(&mut self, out: &mut Emitter<'_, u64>) -> Outcome<ReadStatus> {
        for _ in 0..self.1.load(Ordering::Relaxed) {
            self.0 += 1;
            match self.0 % 7 {
                0 => out.reject(Undecodable::new(self.0, "unlucky", []))?,
                _ => out.emit(self.0),
            }
        }
        Ok(ReadStatus::More)
    }

    fn position(&self) -> u64 {
        self.0
    }
}

#[test]
fn records_and_dead_letters_are_both_cut_where_the_checkpoint_was() {
    let patchy = Patchy(0, Arc::new(300.into()));
    check_midway(|| patchy.clone());
}

#[cfg(feature = "files")]
#[test]
fn a_file_is_read_up_to_the_checkpoint() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("numbers.jsonl");
    std::fs::write(&path, String::from_iter((0..100_000).map(|it| format!("{it}\n")))).unwrap();
    check_midway(|| files::JsonLines::from_files([&path]));
}

#[test]
fn a_pushed_broadcast_keeps_its_place_among_the_events() {
    let rig = Rig::new().with(|it| it.workers(3));
    let build = |job: &Job| {
        let ((rules, ruling), (events, main)) = (job.input("rules"), job.input::<Event>("events"));
        let ruled = main.rebalance().process_with("ruled", ruling.broadcast().load_first(), Rules);
        ruled.key_by(|event| event.key).sum("sums", |event| event.value).for_each(drop);
        (rules, events)
    };
    let (mut simulation, (rules, events)) = rig.start(build);
    let ids = [0, 50].map(|first| {
        for number in first..first + 50 {
            events.push(Event::numbered(number, 5, 0)).unwrap();
            if number % 7 == 0 {
                rules.push(number).unwrap();
            }
        }
        simulation.checkpoint().unwrap()
    });
    is_equal(rig.rerun(), build);
    is_equal(rig.with(|it| it.workers(2)).rerun().from(ids[0]), build);
}
