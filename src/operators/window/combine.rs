//! The sending side of a sliced window: it aggregates before the exchange, while that pays.
//!
//! Only records whose slice is still open here are combined. The receiver's watermark is never
//! ahead of this one, so they are on time there too. Partials leave ahead of the watermark that
//! closes their slice, and ahead of every barrier, so this operator has no state to checkpoint.
//! If the window can be queried, they leave at the end of each batch, when its records would have.

use super::partials::Partials;
use super::slice_map::SliceMap;
use super::{Grid, Window};
use crate::error::{BoxError, Result};
use crate::operators::Aggregate;
use crate::operators::key_by::{Keys, Router};
use crate::operators::watermark::KeptWatermark;
use crate::runtime::{
    BATCH_RECORDS, Input, Outbox, Outputs, Setup, Signal, Stage, Stamped, Verdict,
};
use crate::time::Timestamp;
use swiftrill_state::{Key, Saver};

/// Past these, records of new keys or slices go straight on. Hot keys get in early.
const MAX_PARTIALS: usize = 1 << 17;
const MAX_SLICES: usize = 1 << 10;

/// What crosses the exchange to a sliced window.
pub(crate) enum Part<T, Accumulator> {
    Record(T),
    /// Several records of the slice that its time lies in.
    Partial(Accumulator),
}

/// Judges, a trial at a time, whether combining saves enough records to be worth a lookup.
struct Payoff {
    tried: usize,
    /// How many of those were sent on or began a partial, and so saved nothing.
    missed: usize,
    pause_left: usize,
    next_pause: usize,
}

impl Payoff {
    const TRIAL: usize = 2 * MAX_PARTIALS;
    const FIRST_PAUSE: usize = 8 * Self::TRIAL;
    const LONGEST_PAUSE: usize = 128 * Self::TRIAL;

    /// Whether to try combining the next `count` records.
    #[inline]
    fn should_try(&mut self, count: usize) -> bool {
        if self.tried >= Self::TRIAL {
            if self.missed > self.tried / 3 * 2 {
                self.pause_left = self.next_pause;
                self.next_pause = (2 * self.next_pause).min(Self::LONGEST_PAUSE);
            } else {
                self.next_pause = Self::FIRST_PAUSE;
            }
            (self.tried, self.missed) = (0, 0);
        }
        self.pause_left = self.pause_left.saturating_sub(count);
        self.tried += if self.pause_left == 0 { count } else { 0 };
        self.pause_left == 0
    }
}

/// Why partials are leaving.
#[derive(Clone, Copy)]
enum Flush {
    Watermark,
    Barrier,
}

pub(crate) struct Combine<K, T, A: Aggregate<T>> {
    keys: Keys<T, K>,
    router: Router,
    aggregate: A,
    is_order_free: bool,
    is_queried: bool,
    payoff: Payoff,
    partials: Open<K, A::Accumulator>,
    /// The places in the batch of the records that could not be combined.
    refused: Vec<usize>,
    flush: Option<Flush>,
}

/// The slices that have partials.
struct Open<K, Accumulator> {
    slices: SliceMap<Partials<K, Accumulator>>,
    count: usize,
    /// The last slice to leave. The next will likely need as much room.
    spare: Partials<K, Accumulator>,
    /// Where the keys of the batch likely are, in the slice of its first record.
    guesses: Vec<u32>,
    grid: Grid,
    watermark: Timestamp,
}

impl<K: Key, Accumulator> Open<K, Accumulator> {
    /// Adds the records to their partials, and lists the places of those that can have none.
    #[inline(never)]
    fn combine<T>(
        &mut self,
        aggregate: &impl Aggregate<T, Accumulator = Accumulator>,
        keys: &[K],
        records: &[Stamped<T>],
        refused: &mut Vec<usize>,
    ) {
        let records = &records[..keys.len()];
        self.guesses.clear();
        self.slices.at(records[0].time).inspect(|it| it.guess(keys, &mut self.guesses));
        self.guesses.resize(keys.len(), 0);
        let mut place = 0;
        while let Some(first) = records.get(place) {
            if self.slices.at(first.time).is_none() {
                self.open_slice(first.time);
            }
            let Some(&mut (slice, ref mut partials)) = self.slices.entry_at(first.time) else {
                refused.push(place);
                place += 1;
                continue;
            };
            let guesses = &self.guesses[place..];
            place += partials.add_run(aggregate, slice, &keys[place..], guesses, &records[place..]);
            let Some(record) = records.get(place).filter(|it| slice.holds(it.time)) else {
                continue;
            };
            if self.count < MAX_PARTIALS {
                let mut partial = aggregate.empty();
                aggregate.add(&mut partial, &record.value, record.time);
                partials.insert(keys[place].clone(), partial);
                self.count += 1;
            } else {
                refused.push(place);
            }
            place += 1;
        }
    }

    /// Does nothing if the watermark has closed the slice at `time`, or there is no room.
    fn open_slice(&mut self, time: Timestamp) {
        if self.count < MAX_PARTIALS
            && self.slices.len() < MAX_SLICES
            && self.grid.check(time).is_ok()
            && let Some(slice) = self.grid.slice(time).filter(|it| it.max_time() > self.watermark)
            // A partial travels at this time, which the receiver checks as it would a record's.
            && self.grid.check(slice.max_time()).is_ok()
        {
            self.slices.insert(slice, std::mem::take(&mut self.spare));
        }
    }

    /// The earliest slice, if `flush` needs it to leave.
    #[inline]
    fn due(&self, flush: Flush) -> Option<Window> {
        let first = self.slices.first();
        first.filter(|it| matches!(flush, Flush::Barrier) || it.max_time() <= self.watermark)
    }

    /// Sends a batch of a slice's partials, and lets the slice go with its last.
    fn send_some<T>(
        &mut self,
        slice: Window,
        router: &mut Router,
        out: &mut Outbox<(K, Part<T, Accumulator>)>,
    ) -> Result<(), BoxError> {
        let Some(partials) = self.slices.at_mut(slice.start) else { return Ok(()) };
        let leaving = partials.take_some(BATCH_RECORDS);
        self.count -= leaving.len();
        for (key, partial) in leaving {
            router.send(key, slice.max_time(), Part::Partial(partial), out)?;
        }
        if partials.is_empty() {
            self.spare = self.slices.remove(slice.start).unwrap_or_default();
        }
        Ok(())
    }
}

impl<K: Key, T, A: Aggregate<T>> Combine<K, T, A> {
    /// `window` names the state of the operator that this one feeds.
    pub fn new(
        keys: Keys<T, K>,
        grid: Grid,
        aggregate: A,
        window: &str,
        is_queried: bool,
        setup: &Setup<'_>,
    ) -> Result<Self> {
        // A source that is new to a restored job starts behind the window's watermark.
        let watermark = KeptWatermark::read(setup, setup.restored.catalog.id(window))?;
        Ok(Combine {
            keys,
            router: Router::default(),
            is_order_free: aggregate.is_order_free(),
            is_queried,
            aggregate,
            payoff: Payoff { tried: 0, missed: 0, pause_left: 0, next_pause: Payoff::FIRST_PAUSE },
            partials: Open {
                slices: SliceMap::default(),
                spare: Partials::default(),
                count: 0,
                guesses: Vec::new(),
                grid,
                watermark,
            },
            refused: Vec::new(),
            flush: None,
        })
    }
}

impl<K: Key, T: 'static, A: Aggregate<T>> Stage for Combine<K, T, A> {
    type In = T;
    type Out = Outbox<(K, Part<T, A::Accumulator>)>;

    fn records(
        &mut self,
        input: &mut Input<T>,
        count: usize,
        out: &mut Self::Out,
        _: &mut Saver,
    ) -> Result<(), BoxError> {
        let Combine { keys, router, aggregate, payoff, partials, refused, .. } = self;
        let looked_at = keys.look(input, count);
        if !(self.is_order_free && payoff.should_try(count)) {
            return router.send_all(keys, input, Part::Record, out);
        }
        let held = partials.count;
        partials.combine(aggregate, looked_at, input.upcoming(), refused);
        payoff.missed += partials.count - held + refused.len();
        while self.is_queried
            && let Some(slice) = partials.due(Flush::Barrier)
        {
            partials.send_some(slice, router, out)?;
        }
        if refused.is_empty() {
            keys.skip(input);
            return Ok(());
        }
        let mut refused = refused.drain(..).peekable();
        for (place, (key, Stamped { time, value })) in keys.take(input).enumerate() {
            if refused.next_if_eq(&place).is_some() {
                router.send(key, time, Part::Record(value), out)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn watermark(&mut self, watermark: Timestamp, out: &mut Self::Out) {
        self.partials.watermark = self.partials.watermark.max(watermark);
        self.flush = self.partials.due(Flush::Watermark).map(|_| Flush::Watermark);
        if self.flush.is_none() {
            out.mark(self.partials.watermark);
        }
    }

    fn signal(&mut self, signal: &Signal, _: &mut Self::Out) -> Result<Verdict, BoxError> {
        // Past an idle sender the receiver's watermark can be ahead, and a partial could be late.
        self.is_order_free &= !matches!(signal, Signal::Idle(true));
        if matches!(signal, Signal::Barrier(_) | Signal::Idle(true)) {
            self.flush = self.partials.due(Flush::Barrier).map(|_| Flush::Barrier);
        }
        Ok(if self.flush.is_some() { Verdict::Wait } else { Verdict::Pass })
    }

    fn is_busy(&self) -> bool {
        self.flush.is_some()
    }

    fn resume(&mut self, out: &mut Self::Out, _: &mut Saver) -> Result<(), BoxError> {
        let Combine { partials, router, flush, .. } = self;
        let Some(slice) = flush.and_then(|flush| partials.due(flush)) else {
            *flush = None;
            out.mark(partials.watermark);
            return Ok(());
        };
        partials.send_some(slice, router, out)
    }
}
