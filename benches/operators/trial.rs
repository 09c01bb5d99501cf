//! One run of a case: the same events through a job of one worker, and through a plain loop.

use crate::events::{Events, Tally, Totals};
use crate::jobs::state_dir;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use swiftrill::*;

pub type Outcome<T = ()> = Result<T, BoxError>;
pub type Case = (&'static str, fn(&mut Trial) -> Outcome);

/// Times are in nanoseconds.
pub const MICRO: u64 = 1_000;
pub const MILLI: u64 = 1_000_000;
/// How far the watermark stays behind, which is further than any event does.
pub const DELAY: u64 = 10 * MILLI;

pub fn span(nanos: u64) -> Duration {
    Duration::from_nanos(nanos)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Event {
    /// No two events have the same.
    pub time: u64,
    pub key: u64,
    /// Below 1,000.
    pub value: u64,
}

#[derive(Clone, Copy)]
pub struct Size {
    pub events: u64,
    pub keys: u64,
}

/// Events are a microsecond apart, so each moves the watermark.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Shape {
    #[default]
    InOrder,
    /// Every other event is up to 10 ms behind.
    Disordered,
    /// In order, and each with a key of its own.
    Unique,
}

#[derive(Default)]
pub struct Side {
    pub took: Duration,
    totals: Arc<Totals>,
}

impl Side {
    pub fn tally(&self) -> Tally {
        Tally::new(&self.totals)
    }

    pub fn time<R>(&mut self, work: impl FnOnce() -> Outcome<R>) -> Outcome<R> {
        let start = Instant::now();
        let outcome = work();
        self.took = start.elapsed();
        outcome
    }

    /// The number of results, and their checksum.
    pub fn answer(&self) -> (u64, u64) {
        (self.totals.results(), self.totals.checksum.load(Relaxed))
    }
}

#[derive(Clone, Copy)]
pub struct Feed {
    events: Events,
    shape: Shape,
}

impl Feed {
    #[inline]
    pub fn event(&self, number: u64) -> Event {
        let crate::events::Event { key, value, .. } = self.events.event(number);
        let time = 1_000 * MILLI + number * MICRO;
        let is_behind = self.shape == Shape::Disordered && number % 2 == 1;
        Event {
            time: if is_behind { time - value * (10 * MICRO - 1) } else { time },
            key: if self.shape == Shape::Unique { number } else { key },
            value,
        }
    }

    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Event> {
        (0..self.events.count).map(move |number| self.event(number))
    }
}

/// A case may change the size, the shape and the delay before it runs its two sides.
pub struct Trial {
    pub size: Size,
    pub shape: Shape,
    pub delay: u64,
    is_durable: bool,
    pub engine: Side,
    pub plain: Side,
}

impl Trial {
    pub fn new(size: Size, is_durable: bool) -> Self {
        let (shape, engine, plain) = Default::default();
        Trial { size, shape, delay: DELAY, is_durable, engine, plain }
    }

    pub fn feed(&self) -> Feed {
        let events = Events { count: self.size.events, keys: self.size.keys, seed: 0, skew: false };
        Feed { events, shape: self.shape }
    }

    /// Times a job from its start to its end.
    pub fn job(&mut self, build: impl FnOnce(Stream<Event>, Tally)) -> Outcome {
        self.whole_job(|_, events, tally| build(events, tally))
    }

    /// The same, for one that adds sources of its own.
    pub fn whole_job(&mut self, build: impl FnOnce(&Job, Stream<Event>, Tally)) -> Outcome {
        let (state, config, feed) = (state_dir()?, Config::new().workers(1), self.feed());
        let job = Job::new(if self.is_durable { config.state_dir(state.path()) } else { config });
        build(&job, timed_events(&job, feed, self.delay), self.engine.tally());
        self.engine.time(|| Ok(job.run().map(drop)?))
    }

    pub fn by_hand(&mut self, work: impl FnOnce(Feed, &mut Tally)) -> Outcome {
        let (feed, mut tally) = (self.feed(), self.plain.tally());
        self.plain.time(|| {
            work(feed, &mut tally);
            Ok(())
        })
    }
}

fn timed_events(job: &Job, feed: Feed, delay: u64) -> Stream<Event> {
    let time = |event: &Event| Timestamp::from_nanos(event.time.cast_signed());
    job.generate("events", feed.events.count, move |number| feed.event(number))
        .event_time(time, Watermarks::out_of_order(span(delay)))
}

pub fn by_key(events: Stream<Event>) -> Keyed<u64, Event> {
    events.key_by(|event| event.key)
}

impl Event {
    pub fn is_left(&self) -> bool {
        self.value.is_multiple_of(2)
    }
}

pub fn by_key_and_side(events: Stream<Event>) -> Keyed<u64, Either<Event, Event>> {
    events
        .map(|event| if event.is_left() { Either::Left(event) } else { Either::Right(event) })
        .key_by(|(Either::Left(event) | Either::Right(event))| event.key)
}

pub fn value(event: &Event) -> u64 {
    event.value
}
