//! The sending side of a sliced window: it aggregates before the exchange, while that pays.
//!
//! Only records whose slice is still open here are combined. The receiver's watermark is never
//! ahead of this one, so they are on time there too. Partials leave ahead of the watermark that
//! closes their slice, and ahead of every barrier, so this operator has no state to checkpoint.

use super::Grid;
use super::slice_map::SliceMap;
use crate::error::{BoxError, Result};
use crate::operators::Aggregate;
use crate::operators::key_by::{Keys, Router};
use crate::operators::watermark::KeptWatermark;
use crate::runtime::{BATCH_RECORDS, Input, Outbox, Outputs, Setup, Stage, Stamped};
use crate::time::Timestamp;
use swiftrill_state::{Key, KeyMap, Prober, Saver};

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
    prober: Prober,
    flush: Option<Flush>,
}

struct Partials<K, Accumulator> {
    slices: SliceMap<KeyMap<K, Accumulator>>,
    spare: Option<KeyMap<K, Accumulator>>,
    count: usize,
    grid: Grid,
    watermark: Timestamp,
}

impl<K: Key, Accumulator> Partials<K, Accumulator> {
    #[cold]
    fn open_slice(&mut self, time: Timestamp) -> Option<&mut KeyMap<K, Accumulator>> {
        self.grid.check(time).ok().filter(|()| self.slices.len() < MAX_SLICES)?;
        let slice = self.grid.slice(time).filter(|slice| slice.max_time() > self.watermark)?;
        Some(self.slices.insert(slice, self.spare.take().unwrap_or_default()))
    }

    /// The earliest slice, if `flush` needs it to leave.
    #[inline]
    fn due(&self, flush: Flush) -> Option<super::Window> {
        let first = self.slices.first();
        first.filter(|it| matches!(flush, Flush::Barrier) || it.max_time() <= self.watermark)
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
                spare: None,
                count: 0,
                grid,
                watermark,
            },
            prober: Prober::default(),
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
        let Combine { keys, router, aggregate, payoff, partials, prober, .. } = self;
        if !(self.is_order_free && payoff.should_try(count)) {
            for (key, Stamped { time, value }) in keys.take(input, count) {
                router.send(key, time, Part::Record(value), out)?;
            }
            return Ok(());
        }
        for (key, Stamped { time, value }) in keys.take(input, count) {
            let probe = prober.probe(&key);
            let slice = partials.slices.at_mut(time);
            if let Some(partial) = slice.and_then(|slice| slice.find_mut(probe, &key)) {
                aggregate.add(partial, &value, time);
                continue;
            }
            payoff.missed += 1;
            let slice = match partials.slices.at_mut(time) {
                _ if partials.count >= MAX_PARTIALS => None,
                None => partials.open_slice(time),
                slice => slice,
            };
            if let Some(slice) = slice {
                let mut partial = aggregate.empty();
                aggregate.add(&mut partial, &value, time);
                slice.insert(probe, key, partial);
                partials.count += 1;
            } else {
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

    fn before_barrier(&mut self) {
        self.flush = Some(Flush::Barrier);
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
        let map = partials.slices.at_mut(slice.start).expect("it is the first");
        let mut failure = None;
        let is_empty = map.drain_some(BATCH_RECORDS, |key, partial| {
            partials.count -= 1;
            if let Err(error) = router.send(key, slice.max_time(), Part::Partial(partial), out) {
                failure = Some(error);
            }
        });
        if is_empty {
            partials.spare = partials.slices.remove(slice.start);
        }
        failure.map_or(Ok(()), Err)
    }
}
