//! One job with every kind of stored record, run with one type and then with another.

use crate::rig::assert_refused;
use crate::support::{Outcome, at, durable, ticks};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex};
use swiftrill::testing::SimDisk;
use swiftrill::*;

/// Every state that holds a [`Payload`].
const STATES: [&str; 12] = [
    "value.state",
    "list.state",
    "map.state",
    "slices",
    "sessions",
    "held",
    "rules.shared",
    "tally",
    "source",
    "sink",
    "requests",
    "loop",
];

trait Payload: Stored + Clone + Sync {
    fn new(n: u32) -> Self;
    fn n(&self) -> u32;
}

macro_rules! payload {
    ($name:ident, $n:ident, $fields:tt) => {
        #[derive(Clone, Default, Serialize, Deserialize)]
        struct $name $fields

        impl Payload for $name {
            fn new($n: u32) -> Self {
                $name { $n, ..Self::default() }
            }

            fn n(&self) -> u32 {
                self.$n
            }
        }
    };
}

payload!(First, n, { lost: bool, other: u32, n: u32 });
payload!(Evolved, n, { n: u32, #[serde(default)] gained: String, other: u32 });
payload!(Renamed, count, { #[serde(default)] count: u32, other: u32 });

/// The highest number that came out of each state.
#[derive(Clone, Default)]
struct Seen(Arc<Mutex<BTreeMap<&'static str, u32>>>);

impl Seen {
    fn note<'p, P: Payload>(&self, state: &'static str, held: impl IntoIterator<Item = &'p P>) {
        let mut seen = self.0.lock().unwrap();
        for payload in held {
            let highest = seen.entry(state).or_default();
            *highest = payload.n().max(*highest);
        }
    }
}

/// Every kind of function at once. What it stores is its number.
#[derive(Clone)]
struct Part<P>(Seen, u32, PhantomData<P>);

impl<P: Payload> Source for Part<P> {
    type Reader = Self;

    fn partitions(&mut self, _: &Host, _: &[String]) -> Outcome<Vec<String>> {
        Ok(vec!["only".into()])
    }

    fn open(&mut self, _: &str, position: Option<P>, _: &Host) -> Outcome<Self> {
        self.0.note("source", &position);
        Ok(self.clone())
    }
}

impl<P: Payload> Reader for Part<P> {
    type Record = ();
    type Position = P;

    fn read(&mut self, _: &mut Emitter<'_, ()>) -> Outcome<ReadStatus> {
        Ok(ReadStatus::Pending)
    }

    fn position(&self) -> P {
        P::new(self.1)
    }
}

impl<P: Payload> Sink<P> for Part<P> {
    type Writer = Self;
    type Receipt = P;

    fn recover(&mut self, pending: Vec<P>, _: &Host) -> Outcome {
        self.0.note("sink", &pending);
        Ok(())
    }

    fn open(&mut self, _: &Host) -> Outcome<Self> {
        Ok(self.clone())
    }

    fn prepare(&mut self, (): ()) -> Outcome<P> {
        Ok(P::new(self.1))
    }

    fn commit(&mut self, _: P) -> Outcome {
        Ok(())
    }
}

impl<P: Payload> Writer<P> for Part<P> {
    type Output = ();

    fn write(&mut self, _: P) -> Outcome {
        Ok(())
    }

    fn hand_over(&mut self, _: u64) -> Outcome<Option<()>> {
        Ok(Some(()))
    }
}

impl<P: Payload> Process<P> for Part<P> {
    type Item = P;
    type Output = ();

    fn on_record(
        &mut self,
        record: P,
        held: &mut ListState<P>,
        _: &mut Context<'_, (), ()>,
    ) -> Outcome {
        self.0.note("held", held.iter());
        held.push(record);
        Ok(())
    }
}

impl<P: Payload> BroadcastProcess<P, P> for Part<P> {
    type Shared = ValueState<P>;
    type Output = ();

    fn on_broadcast(
        &mut self,
        rule: P,
        held: &mut ValueState<P>,
        _: &mut Context<'_, (), ()>,
    ) -> Outcome {
        self.0.note("rules.shared", held.get());
        held.set(rule);
        Ok(())
    }

    fn on_record(&mut self, _: P, _: &ValueState<P>, _: &mut Context<'_, (), ()>) -> Outcome {
        Ok(())
    }
}

impl<P: Payload> Aggregate<P> for Part<P> {
    type Accumulator = P;
    type Output = P;

    fn empty(&self) -> P {
        P::new(0)
    }

    fn add(&self, highest: &mut P, record: &P, _: Timestamp) {
        self.merge(highest, record);
    }

    fn merge(&self, highest: &mut P, other: &P) {
        *highest = P::new(highest.n().max(other.n()));
    }

    fn result(&self, highest: &P) -> Outcome<P> {
        Ok(highest.clone())
    }
}

fn add_keyed<P: Payload>(records: &Stream<P>, seen: &Seen) {
    let keyed = records.clone().key_by(|_| 'k');
    let [values, lists, maps] = [seen; 3].map(Seen::clone);
    type Cx<'a> = Context<'a, char, ()>;
    let value = move |record, held: &mut ValueState<P>, _: &mut Cx<'_>| {
        values.note("value.state", held.get());
        held.set(record);
        Ok(())
    };
    let list = move |record, held: &mut ListState<P>, _: &mut Cx<'_>| {
        lists.note("list.state", held.iter());
        held.push(record);
        Ok(())
    };
    let map = move |record, held: &mut MapState<u8, P>, _: &mut Cx<'_>| {
        maps.note("map.state", &held.insert(1, record));
        Ok(())
    };
    keyed.clone().process_fn("value", value).for_each(drop);
    keyed.clone().process_fn("list", list).for_each(drop);
    keyed.process_fn("map", map).for_each(drop);
}

/// The first run leaves the number 7 in every state. A later one gives the states in which it is.
fn run<P: Payload>(
    disk: &SimDisk,
    is_first: bool,
    declare: impl FnOnce(&Job),
) -> Result<Vec<u32>, Error> {
    let (job, seen) = (Job::new(durable(disk, if is_first { 1 } else { 2 })), Seen::default());
    let part = Part::<P>(seen.clone(), if is_first { 7 } else { 0 }, PhantomData);
    let note = |state| {
        let seen = seen.clone();
        move |payload: P| seen.note(state, [&payload])
    };
    let (input, times) = job.volatile_input::<i64>("input");
    let timed = times.event_time(|time| at(*time), Watermarks::out_of_order(ticks(50)));
    let records = timed.map(move |_| P::new(if is_first { 7 } else { 0 }));

    add_keyed(&records, &seen);
    let slices =
        records.clone().window_all(Tumbling::of(ticks(10))).aggregate("slices", part.clone());
    slices.results().map(|it| it.value).for_each(note("slices"));
    let sessions = records
        .clone()
        .window_all(Session::with_gap(ticks(10)))
        .aggregate("sessions", part.clone());
    sessions.results().map(|it| it.value).for_each(note("sessions"));
    records.clone().process("held", part.clone()).for_each(drop);
    records.clone().process_with("rules", records.clone().broadcast(), part.clone()).for_each(drop);
    let tally = job.accumulator("tally", part.clone());
    records.clone().for_each(move |record| tally.add(record));
    job.source("source", part.clone()).for_each(drop);
    records.clone().sink("sink", part);

    // In the first run no request is answered, and nothing leaves the loop.
    let tasks = Mutex::new(Vec::new());
    let spawn = move |task: Task| match is_first {
        true => tasks.lock().unwrap().push(task),
        false => drop(
            std::pin::pin!(task)
                .poll(&mut std::task::Context::from_waker(std::task::Waker::noop())),
        ),
    };
    let echo = |record| async move { Ok::<P, BoxError>(record) };
    let answers = records.clone().map_async("requests", AsyncIo::new(spawn, secs(1)), echo);
    answers.map(|it| it.ok().unwrap()).for_each(note("requests"));
    let body =
        |it: Stream<P>| (it.clone().filter(move |_| is_first), it.filter(move |_| !is_first));
    records.iterate("loop", body).for_each(note("loop"));

    declare(&job);
    let mut simulation = job.simulate(0)?;
    // The session grows after it is first logged, so it also stores its bounds.
    for time in [1, 5] {
        input.push(time).unwrap();
        simulation.checkpoint()?;
    }
    let report = if is_first { simulation.stop() } else { simulation.drain() }?;
    seen.note("tally", &report.accumulator::<P>("tally"));
    let seen = seen.0.lock().unwrap();
    Ok(STATES.iter().map(|state| seen.get(state).copied().unwrap_or(0)).collect())
}

fn filled() -> SimDisk {
    let disk = SimDisk::new(0);
    run::<First>(&disk, true, |_| {}).unwrap();
    disk
}

fn migrate(job: &Job, state: &str) {
    job.migrate(state, 1, |old: First| Renamed::new(old.n + 1));
}

#[test]
fn a_struct_can_gain_lose_and_reorder_fields() -> Outcome {
    assert_eq!(run::<Evolved>(&filled(), false, |_| {})?, [7; STATES.len()]);
    Ok(())
}

#[test]
fn a_migration_reaches_each() -> Outcome {
    let all = |job: &Job| STATES.iter().for_each(|state| migrate(job, state));
    assert_eq!(run::<Renamed>(&filled(), false, all)?, [8; STATES.len()]);
    Ok(())
}

#[test]
fn a_renamed_field_is_found_in_each() {
    let disk = filled();
    for state in STATES {
        let others =
            |job: &Job| STATES.iter().filter(|it| **it != state).for_each(|it| migrate(job, it));
        let words = [&format!("state `{state}`"), "lost the field `n` and gained `count`"];
        assert_refused(&disk, || run::<Renamed>(&disk, false, others), &words);
    }
}

#[test]
fn each_comes_back_after_being_dormant() -> Outcome {
    let disk = filled();
    for _ in 0..3 {
        let job = Job::new(durable(&disk, 3).compact_eagerly());
        let (input, numbers) = job.volatile_input::<u8>("other");
        numbers.key_by(|n| *n).sum("sum", |n| *n).for_each(drop);
        let operators = STATES.iter().filter_map(|state| state.split('.').next());
        operators.chain(["input"]).for_each(|name| job.keep_dormant(name));
        let simulation = job.simulate(0)?;
        input.push(1)?;
        simulation.stop()?;
    }
    let rolled_back = |job: &Job| ["other", "sum"].iter().for_each(|name| job.drop_state(name));
    assert_eq!(run::<Evolved>(&disk, false, rolled_back)?, [7; STATES.len()]);
    Ok(())
}
