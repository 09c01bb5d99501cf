//! The job whose state the checkpoints hold. It has every operator that stores anything.
//!
//! Its names, types and settings are part of the stored checkpoints. So add to it, and change
//! nothing but how it is spelled.

use crate::rig::Buffer;
use crate::support::Outcome;
use std::fmt::Debug;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::Waker;
use swiftrill::*;

/// A key, and an event time in seconds.
pub type Event = (char, i64);

/// All output, each line with the name of the operator that it came from.
#[derive(Clone, Default)]
pub struct Lines(pub Arc<Mutex<Vec<String>>>);

impl Lines {
    pub fn add(&self, name: &str, output: impl Debug) {
        self.0.lock().unwrap().push(format!("{name} {output:?}"));
    }

    fn show<T: Debug + Send + 'static>(&self, name: &'static str, stream: Stream<T>) {
        let lines = self.clone();
        stream.for_each(move |output| lines.add(name, output));
    }

    fn windows<V: Debug + Send + 'static>(
        &self,
        name: &'static str,
        of: Stream<WindowResult<char, V>>,
    ) {
        self.show(name, of.map(|it| (it.key, second(it.window.start), it.value)));
    }
}

/// It shows the receipts that a restore hands it.
impl Sink<u8> for Lines {
    type Writer = Buffer<u8>;
    type Receipt = Vec<u8>;

    fn recover(&mut self, receipts: Vec<Vec<u8>>, _: &Host) -> Outcome {
        receipts.iter().for_each(|receipt| self.add("receipt", receipt));
        Ok(())
    }

    fn open(&mut self, host: &Host) -> Outcome<Buffer<u8>> {
        crate::rig::Committed::new().open(host)
    }

    fn prepare(&mut self, output: Vec<u8>) -> Outcome<Vec<u8>> {
        Ok(output)
    }

    fn commit(&mut self, _: Vec<u8>) -> Outcome {
        Ok(())
    }
}

fn second(time: Timestamp) -> i64 {
    time.as_millis() / 1_000
}

/// Has each plain state, both kinds of timer, and broadcast state.
#[derive(Clone)]
struct Plain;

type Cx<'a, K> = Context<'a, K, String>;

impl KeyedBroadcastProcess<char, Event, u8> for Plain {
    type Shared = ListState<u8>;
    type State = (ValueState<i64>, ListState<i64>, MapState<i64, String>, Timers, ProcessingTimers);
    type Output = String;
    const STATE_NAMES: &[&str] = &["value", "list", "map", "timers", "processing-timers"];

    fn on_broadcast(&mut self, rule: u8, rules: &mut ListState<u8>, _: &mut Cx<'_, ()>) -> Outcome {
        rules.push(rule);
        Ok(())
    }

    fn on_record(
        &mut self,
        (key, time): Event,
        rules: &ListState<u8>,
        (value, list, map, timers, processing_timers): &mut Self::State,
        cx: &mut Cx<'_, char>,
    ) -> Outcome {
        let (rules, entries) = (Vec::from_iter(rules.iter()), Vec::from_iter(map.iter()));
        cx.emit(format!("{key} {rules:?} {:?} {:?} {entries:?}", value.get(), list.as_slice()));
        value.set(time);
        list.push(time);
        map.insert(time, key.into());
        if list.len() > 2 {
            list.pop_front().and_then(|oldest| map.remove(&oldest));
        }
        timers.register(cx.time() + secs(5));
        processing_timers.register(cx.now() + secs(8));
        Ok(())
    }

    fn on_timer(
        &mut self,
        _: &ListState<u8>,
        _: &mut Self::State,
        cx: &mut Cx<'_, char>,
    ) -> Outcome {
        cx.emit(format!("{} timer {}", cx.key(), second(cx.time())));
        Ok(())
    }

    fn on_processing_timer(
        &mut self,
        _: &ListState<u8>,
        _: &mut Self::State,
        cx: &mut Cx<'_, char>,
    ) -> Outcome {
        cx.emit(format!("{} processing timer {}", cx.key(), second(cx.time())));
        Ok(())
    }
}

/// Holds every record in its operator state until the end.
#[derive(Clone)]
struct Hold;

impl Process<Event> for Hold {
    type Item = Event;
    type Output = Event;

    fn on_record(
        &mut self,
        event: Event,
        held: &mut ListState<Event>,
        _: &mut Context<'_, (), Event>,
    ) -> Outcome {
        held.push(event);
        Ok(())
    }

    fn on_end(&mut self, held: &mut ListState<Event>, cx: &mut Context<'_, (), Event>) -> Outcome {
        held.take().into_iter().for_each(|event| cx.emit(event));
        Ok(())
    }
}

fn add_expiring(keyed: impl Fn() -> Keyed<char, Event>, lines: &Lines) {
    let by_clock = || keyed().state_ttl(StateTtl::processing_time(secs(8)));
    lines.show("ttl-value", by_clock().aggregate("ttl-value", count()));
    let list = by_clock().process_fn("ttl-list", |it, held: &mut Expiring<ListState<i64>>, cx| {
        held.push(it.1);
        cx.emit((it.0, held.as_slice().to_vec()));
        Ok(())
    });
    lines.show("ttl-list", list);
    let by_events = keyed().state_ttl(StateTtl::event_time(secs(9)));
    let map = by_events.process_fn("ttl-map", |it, held: &mut Expiring<MapState<i64, ()>>, cx| {
        held.insert(it.1, ());
        cx.emit((it.0, Vec::from_iter(held.iter().map(|(time, ())| *time))));
        Ok(())
    });
    lines.show("ttl-map", map);
}

fn add_windows(keyed: impl Fn() -> Keyed<char, Event>, lines: &Lines) {
    let times = |_: &char, _, events: &[Event]| Vec::from_iter(events.iter().map(|it| it.1));
    let tens = || keyed().window(Tumbling::of(secs(10)));
    let sliding = keyed().window(Sliding::of(secs(20), secs(10)));
    lines.windows("sliced", sliding.aggregate("sliced", count()).results());
    let sessions = keyed().window(Session::with_gap(secs(5))).allowed_lateness(secs(5));
    lines.windows("sessions", sessions.aggregate("sessions", count()).results());
    let evicting = tens().evictor(CountEvictor::of(2));
    lines.windows("evicting", evicting.apply("evicting", times).results());
    let early = tens().trigger(ContinuousEventTimeTrigger::of(secs(4)));
    lines.windows("triggered", early.aggregate("triggered", count()).results());
    lines.show("counted", keyed().count_window(3).aggregate("counted", sum(|it: &Event| it.1)));

    let pairs = keyed().window(Tumbling::of(secs(2))).aggregate("pairs", count()).results();
    lines.windows("filled", pairs.clone().fill_gaps("filled", 1, |_| 0));
    let top = pairs.updating_top_n("top", 1, secs(10), |count| *count).results();
    lines.show("top", top.map(|it| (second(it.window.start), it.value)));
}

fn add_joins(events: &Stream<Event>, lines: &Lines) {
    let of = |key| events.clone().filter(move |it| it.0 == key);
    let sides = || of('a').connect(of('b')).key_by(|_| (), |_| ());
    let bounds = Offset::ZERO..=Offset::after(secs(5));
    let near = sides().interval_join("interval", bounds, |pair| (pair.left.1, pair.right.1));
    lines.show("interval", near.results());
    let as_of = sides().as_of_join("as-of", |left, right| (left.1, right.map(|it| it.1)));
    lines.show("as-of", as_of.results());
    let table = sides().table_join("table", |it| Some(it.1), |left, row| (left.1, row.copied()));
    lines.show("table", table);
}

/// While `is_stuck`, requests get no answer and the loop never ends, so a checkpoint holds both.
fn add_in_flight(numbers: Stream<u8>, is_stuck: bool, lines: &Lines) {
    let spawn = move |task: Task| match is_stuck {
        true => std::mem::forget(task),
        false => _ = pin!(task).poll(&mut std::task::Context::from_waker(Waker::noop())),
    };
    let request = |number| async move { Ok::<_, BoxError>(number + 1) };
    let answers = numbers.clone().map_async("requests", AsyncIo::new(spawn, hours(1)), request);
    lines.show("requests", answers.map(Result::ok));
    let looped = numbers.clone().iterate("loop", |numbers| {
        (numbers.clone().filter(move |_| is_stuck), numbers.filter(move |_| !is_stuck))
    });
    lines.show("loop", looped);
    numbers.sink("sink", lines.clone());
}

/// Returns the input for events, and that for records that are to be caught in flight.
pub fn build(job: &Job, is_stuck: bool, lines: &Lines) -> (Input<Event>, Input<u8>) {
    let ((input, events), (last_input, numbers)) = (job.input("events"), job.input("numbers"));
    let time_of = |it: &Event| Timestamp::from_secs(it.1);
    let events = events.event_time(time_of, Watermarks::out_of_order(secs(2)));
    let keyed = || events.clone().key_by(|it| it.0);

    let rules = job.iter("rules", [7, 8]).broadcast().load_first();
    lines.show("plain", keyed().process_with("plain", rules, Plain));
    lines.show("held", events.clone().process("held", Hold));
    lines.show("sum", keyed().sum("sum", |it| it.1));
    lines.show("sorted", keyed().sort_by_time("sorted").results());
    lines.show("unique", keyed().deduplicate("unique", secs(4)).results());
    lines.show("trailing", keyed().trailing(secs(10)).aggregate("trailing", count()).results());
    let three = Pattern::begin("events").times(3).within(secs(20));
    lines.show("pattern", keyed().pattern("pattern", three).matches().map(Match::into_events));
    let seen = job.accumulator("seen", count());
    events.clone().for_each(move |_| seen.add(()));

    add_expiring(keyed, lines);
    add_windows(keyed, lines);
    add_joins(&events, lines);
    add_in_flight(numbers, is_stuck, lines);
    (input, last_input)
}
