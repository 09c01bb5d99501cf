//! The sending side of a sliced window: it aggregates before the exchange, while that pays.
//!
//! Only records whose slice is still open here are combined. The receiver's watermark is never
//! ahead of this one, so they are on time there too. Partials leave ahead of the watermark that
//! closes their slice, and ahead of every barrier, so this operator has no state to checkpoint.

use super::slice_map::SliceMap;
use super::{Grid, Window};
use crate::error::{BoxError, Result};
use crate::operators::Aggregate;
use crate::operators::key_by::{Keys, Router};
use crate::operators::watermark::KeptWatermark;
use crate::runtime::{BATCH_RECORDS, Input, Outbox, Outputs, Setup, Stage, Stamped};
use crate::time::Timestamp;
use ahash::AHashMap;
use std::collections::hash_map;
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
    payoff: Payoff,
    partials: Partials<K, A::Accumulator>,
    /// The places in the batch of the records that found no partial.
    misses: Vec<usize>,
    flush: Option<Flush>,
    /// The slice that is leaving: its last instant, and the partials still to go.
    leaving: Option<(Timestamp, hash_map::IntoIter<K, A::Accumulator>)>,
}

/// These maps are capped to stay in cache, where a plain one beats the prefetching kind.
struct Partials<K, Accumulator> {
    slices: SliceMap<AHashMap<K, Accumulator>>,
    count: usize,
    /// The size of the last slice to leave. The next will likely need as much room.
    expected: usize,
    grid: Grid,
    watermark: Timestamp,
}

impl<K: Key, Accumulator> Partials<K, Accumulator> {
    /// Adds each record that has a partial already, and lists the others.
    #[inline(never)]
    fn add_hits<T>(
        &mut self,
        aggregate: &impl Aggregate<T, Accumulator = Accumulator>,
        keys: &[K],
        records: &[Stamped<T>],
        misses: &mut Vec<usize>,
    ) {
        let records = &records[..keys.len()];
        let mut place = 0;
        while let Some(first) = records.get(place) {
            let Some(&mut (slice, ref mut partials)) = self.slices.entry_at(first.time) else {
                misses.push(place);
                place += 1;
                continue;
            };
            while let Some(record) = records.get(place).filter(|it| slice.holds(it.time)) {
                match partials.get_mut(&keys[place]) {
                    Some(partial) => aggregate.add(partial, &record.value, record.time),
                    None => misses.push(place),
                }
                place += 1;
            }
        }
    }

    /// The partials at `time`, if its slice is open and there is room for one more.
    fn with_room(&mut self, time: Timestamp) -> Option<&mut AHashMap<K, Accumulator>> {
        if self.count >= MAX_PARTIALS {
            return None;
        }
        if self.slices.at(time).is_none() {
            self.grid.check(time).ok().filter(|()| self.slices.len() < MAX_SLICES)?;
            let slice = self.grid.slice(time).filter(|slice| slice.max_time() > self.watermark)?;
            // A partial travels at this time, which the receiver checks as it would a record's.
            self.grid.check(slice.max_time()).ok()?;
            self.slices.insert(slice, AHashMap::with_capacity(std::mem::take(&mut self.expected)));
        }
        self.slices.at_mut(time)
    }

    /// The earliest slice, if `flush` needs it to leave.
    #[inline]
    fn due(&self, flush: Flush) -> Option<Window> {
        let first = self.slices.first();
        first.filter(|it| matches!(flush, Flush::Barrier) || it.max_time() <= self.watermark)
    }

    fn remove(&mut self, slice: Window) -> AHashMap<K, Accumulator> {
        let partials = self.slices.remove(slice.start).unwrap_or_default();
        self.count -= partials.len();
        self.expected = partials.len();
        partials
    }
}

impl<K: Key, T, A: Aggregate<T>> Combine<K, T, A> {
    /// `window` names the state of the operator that this one feeds.
    pub fn new(
        keys: Keys<T, K>,
        grid: Grid,
        aggregate: A,
        window: &str,
        setup: &Setup<'_>,
    ) -> Result<Self> {
        // A source that is new to a restored job starts behind the window's watermark.
        let watermark = KeptWatermark::read(setup, setup.restored.catalog.id(window))?;
        Ok(Combine {
            keys,
            router: Router::default(),
            is_order_free: aggregate.is_order_free(),
            aggregate,
            payoff: Payoff { tried: 0, missed: 0, pause_left: 0, next_pause: Payoff::FIRST_PAUSE },
            partials: Partials {
                slices: SliceMap::default(),
                expected: 0,
                count: 0,
                grid,
                watermark,
            },
            misses: Vec::new(),
            leaving: None,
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
        let Combine { keys, router, aggregate, payoff, partials, misses, .. } = self;
        let looked_at = keys.look(input, count);
        if !(self.is_order_free && payoff.should_try(count)) {
            for (key, Stamped { time, value }) in keys.take(input) {
                router.send(key, time, Part::Record(value), out)?;
            }
            return Ok(());
        }
        partials.add_hits(aggregate, looked_at, input.upcoming(), misses);
        if misses.is_empty() {
            keys.skip(input);
            return Ok(());
        }
        payoff.missed += misses.len();
        let mut misses = misses.drain(..).peekable();
        for (place, (key, Stamped { time, value })) in keys.take(input).enumerate() {
            if misses.next_if_eq(&place).is_none() {
                continue;
            }
            let Some(slice) = partials.with_room(time) else {
                router.send(key, time, Part::Record(value), out)?;
                continue;
            };
            let before = slice.len();
            aggregate.add(slice.entry(key).or_insert_with(|| aggregate.empty()), &value, time);
            partials.count += slice.len() - before;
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

    fn before_barrier(&mut self) {
        self.flush = Some(Flush::Barrier);
    }

    fn is_busy(&self) -> bool {
        self.flush.is_some()
    }

    fn resume(&mut self, out: &mut Self::Out, _: &mut Saver) -> Result<(), BoxError> {
        let Combine { partials, router, flush, leaving, .. } = self;
        if let Some((time, rest)) = leaving.as_mut().filter(|(_, rest)| rest.len() > 0) {
            for (key, partial) in rest.take(BATCH_RECORDS) {
                router.send(key, *time, Part::Partial(partial), out)?;
            }
        } else if let Some(slice) = flush.and_then(|flush| partials.due(flush)) {
            *leaving = Some((slice.max_time(), partials.remove(slice).into_iter()));
        } else {
            (*flush, *leaving) = (None, None);
            out.mark(partials.watermark);
        }
        Ok(())
    }
}
