//! The sliced window path: a table for each slice of time, shared by all windows that cover it.
//!
//! A record updates one entry, however many windows hold it, and a window merges its slices when
//! it fires. A slice lives until its last window's cleanup, and leaves the log as one record.

use super::combine::Part;
use super::slices::{Held, Slices};
use super::{Grid, Lateness, Window, WindowOut, emit};
use crate::checkpoint::Snapshot;
use crate::error::{BoxError, Result};
use crate::operators::Aggregate;
use crate::operators::lookahead::Lookahead;
use crate::operators::watermark::KeptWatermark;
use crate::runtime::{BATCH_RECORDS, Input, Outputs, Setup, Stage, Stamped, Stateful};
use crate::time::Timestamp;
use swiftrill_state::{CodecError, EntryId, Key, KeyMap, Probe, Record, Saver};

/// How far the work for a watermark has got.
enum Closing {
    /// Looking for the next window to fire or slice to discard.
    Next,
    /// Merging `window`, from entry `from` of the first slice at or after `slice`.
    Merging {
        window: Window,
        slice: Timestamp,
        from: EntryId,
    },
    EmittingMerged {
        window: Window,
    },
    /// Firing a window that has only the one slice.
    Emitting {
        window: Window,
        slice: Timestamp,
        from: EntryId,
    },
}

pub(crate) struct Sliced<K, T, A: Aggregate<T>> {
    aggregate: A,
    grid: Grid,
    lateness: Lateness,
    slices: Slices<K, A::Accumulator>,
    watermark: KeptWatermark,
    /// Every window whose last instant is at or before this has fired.
    fired_through: Timestamp,
    /// No watermark below this has anything to do.
    next_due: Timestamp,
    closing: Option<Closing>,
    merged: KeyMap<K, A::Accumulator>,
    merge_lookahead: Lookahead,
    lookahead: Lookahead,
}

impl<K: Key, T, A: Aggregate<T>> Sliced<K, T, A> {
    pub fn new(
        grid: Grid,
        lateness: Lateness,
        aggregate: A,
        out: &mut impl Outputs,
        setup: &Setup<'_>,
    ) -> Result<Self> {
        let watermark = KeptWatermark::restore(setup, out)?;
        Ok(Sliced {
            aggregate,
            grid,
            lateness,
            slices: Slices::new(setup.states[0]),
            fired_through: watermark.current,
            watermark,
            next_due: Timestamp::MIN,
            closing: None,
            merged: KeyMap::new(),
            merge_lookahead: Lookahead::default(),
            lookahead: Lookahead::default(),
        })
    }

    /// Takes a record that is behind the watermark, or is the first of its slice.
    #[inline(never)]
    fn add_unusual(
        &mut self,
        probe: Probe,
        Stamped { time, value: (key, part) }: Stamped<(K, Part<T, A::Accumulator>)>,
        (results, late): &mut WindowOut<K, A::Output, T>,
        saver: &mut Saver,
    ) -> Result<(), BoxError> {
        self.grid.check(time)?;
        let watermark = self.watermark.current;
        let is_live =
            |_: &Window| !self.lateness.is_window_late(self.grid.last_end(time), watermark);
        let Some(slice) = self.grid.slice(time).filter(is_live) else {
            let Part::Record(record) = part else { unreachable!("a partial's slice is open") };
            self.lateness.reject(time, record, watermark, late);
            return Ok(());
        };
        if self.slices.open(slice) {
            self.next_due = Timestamp::MIN;
        }
        let has_fired = |window: &Window| window.max_time() <= watermark;
        let mut fired = self.grid.windows(time).take_while(has_fired).peekable();
        let fired_key = fired.peek().map(|_| key.clone());
        let aggregate = &self.aggregate;
        let held = self.slices.accumulator(time, probe, key, || aggregate.empty(), saver);
        add(aggregate, held.ok().expect("the slice was just opened"), &part, time);

        let Some(key) = fired_key else { return Ok(()) };
        for window in fired.filter(|window| !self.lateness.is_window_late(window.end, watermark)) {
            let mut parts = self.slices.within(window).filter_map(|(_, entries)| {
                entries.get(entries.find(probe, &key)?).map(|(_, Held(part))| part)
            });
            let value = if self.grid.overlaps() {
                let mut whole = aggregate.empty();
                parts.for_each(|part| aggregate.merge(&mut whole, part));
                aggregate.result(&whole)?
            } else {
                aggregate.result(parts.next().expect("the record was just added"))?
            };
            emit(results, key.clone(), window, value);
        }
        Ok(())
    }

    /// The first window that has not fired and has a slice.
    fn next_window(&self) -> Option<Window> {
        let open = self.grid.first_open_window(self.fired_through)?;
        let (slice, _) = self.slices.within(Window { end: Timestamp::MAX, ..open }).next()?;
        Some(if slice.start < open.end { open } else { self.grid.first_window(slice.start) })
    }

    /// Starts on the next window or slice that the watermark has reached, or forwards it.
    fn close_next(&mut self, out: &mut impl Outputs, saver: &mut Saver) -> Option<Closing> {
        let watermark = self.watermark.current;
        let window = self.next_window();
        let fire_time = window.map_or(Timestamp::MAX, Window::max_time);
        let cleanup_time =
            |slice: Window| self.lateness.cleanup_time(self.grid.last_end(slice.start));
        let cleanup_time = self.slices.first().map(cleanup_time);
        // A slice's windows all fire by its cleanup time, so a tie goes to the window.
        if cleanup_time
            .is_some_and(|time| time <= watermark && (window.is_none() || time < fire_time))
        {
            self.slices.discard_first(BATCH_RECORDS, saver);
            return Some(Closing::Next);
        }
        let Some(window) = window.filter(|_| fire_time <= watermark) else {
            self.fired_through = watermark;
            self.next_due = fire_time.min(cleanup_time.unwrap_or(Timestamp::MAX));
            out.mark(watermark);
            return None;
        };
        self.fired_through = fire_time;
        let mut slices = self.slices.within(window).map(|(slice, _)| slice.start);
        let slice = slices.next().expect("the window has a slice");
        Some(match slices.next() {
            Some(_) => Closing::Merging { window, slice, from: 0 },
            None => Closing::Emitting { window, slice, from: 0 },
        })
    }

    fn merge_some(&mut self, window: Window, slice: Timestamp, from: EntryId) -> Closing {
        let Some((slice, entries)) = self.slices.within(Window { start: slice, ..window }).next()
        else {
            return Closing::EmittingMerged { window };
        };
        let (ids, rest) = next_ids(entries, from);
        let parts = ids.filter_map(|id| entries.get(id));
        self.merge_lookahead.begin(parts.clone().map(|(key, _)| key), |_| Some(&self.merged));
        for (key, Held(part)) in parts {
            let probe = self.merge_lookahead.advance(|_| Some(&self.merged));
            if let Some(whole) = self.merged.find_mut(probe, key) {
                self.aggregate.merge(whole, part);
            } else {
                let mut whole = self.aggregate.empty();
                self.aggregate.merge(&mut whole, part);
                self.merged.insert(probe, key.clone(), whole);
            }
        }
        match rest {
            Some(from) => Closing::Merging { window, slice: slice.start, from },
            None => Closing::Merging { window, slice: slice.end, from: 0 },
        }
    }
}

/// A batch of ids from `from` on, and where the next one starts.
fn next_ids<K: Key, V>(
    entries: &KeyMap<K, V>,
    from: EntryId,
) -> (std::ops::Range<EntryId>, Option<EntryId>) {
    let end = from.saturating_add(BATCH_RECORDS as EntryId).min(entries.id_bound());
    (from..end, (end < entries.id_bound()).then_some(end))
}

#[inline(always)]
fn add<T, A: Aggregate<T>>(
    aggregate: &A,
    held: &mut A::Accumulator,
    part: &Part<T, A::Accumulator>,
    time: Timestamp,
) {
    match part {
        Part::Record(record) => aggregate.add(held, record, time),
        Part::Partial(partial) => aggregate.merge(held, partial),
    }
}

impl<K: Key, T: 'static, A: Aggregate<T>> Stage for Sliced<K, T, A> {
    type In = (K, Part<T, A::Accumulator>);
    type Out = WindowOut<K, A::Output, T>;

    fn records(
        &mut self,
        input: &mut Input<Self::In>,
        count: usize,
        out: &mut Self::Out,
        saver: &mut Saver,
    ) -> Result<(), BoxError> {
        if self.lookahead.left() == 0 {
            let batch = input.upcoming();
            let keys = batch.iter().take(4 * BATCH_RECORDS).map(|it| &it.value.0);
            self.lookahead.begin(keys, |place| self.slices.entries_at(batch[place].time));
        }
        for _ in 0..count.min(self.lookahead.left()) {
            // A neighbour's slice is a good enough guess for a hint.
            let Some(Stamped { time, value: (mut key, part) }) = input.records().next() else {
                break;
            };
            let map = self.slices.entries_at(time);
            let probe = self.lookahead.advance(|_| map);
            if time > self.watermark.current {
                match self.slices.accumulator(time, probe, key, || self.aggregate.empty(), saver) {
                    Ok(held) => {
                        add(&self.aggregate, held, &part, time);
                        continue;
                    }
                    Err(unused) => key = unused,
                }
            }
            self.add_unusual(probe, Stamped { time, value: (key, part) }, out, saver)?;
        }
        Ok(())
    }

    #[inline]
    fn watermark(&mut self, watermark: Timestamp, out: &mut Self::Out) {
        if !self.watermark.advance(watermark) {
            return;
        }
        if watermark < self.next_due {
            self.fired_through = watermark;
            out.mark(watermark);
        } else {
            self.closing = Some(Closing::Next);
        }
    }

    fn is_busy(&self) -> bool {
        self.closing.is_some()
    }

    fn resume(&mut self, out: &mut Self::Out, saver: &mut Saver) -> Result<(), BoxError> {
        self.closing = match self.closing {
            None | Some(Closing::Next) => self.close_next(out, saver),
            Some(Closing::Merging { window, slice, from }) => {
                Some(self.merge_some(window, slice, from))
            }
            Some(Closing::EmittingMerged { window }) => {
                let mut failure = None;
                let is_done = self.merged.drain_some(BATCH_RECORDS, |key, whole| {
                    match self.aggregate.result(&whole) {
                        Ok(value) => emit(&mut out.0, key, window, value),
                        Err(error) => failure = Some(error),
                    }
                });
                failure.map_or(Ok(()), Err)?;
                Some(if is_done { Closing::Next } else { Closing::EmittingMerged { window } })
            }
            Some(Closing::Emitting { window, slice, from }) => {
                let entries = self.slices.entries_at(slice).expect("it outlives its windows");
                let (ids, rest) = next_ids(entries, from);
                for (key, Held(whole)) in ids.filter_map(|id| entries.get(id)) {
                    emit(&mut out.0, key.clone(), window, self.aggregate.result(whole)?);
                }
                Some(rest.map_or(Closing::Next, |from| Closing::Emitting { window, slice, from }))
            }
        };
        Ok(())
    }

    fn state(&mut self) -> Option<&mut dyn Stateful> {
        Some(self)
    }
}

impl<K: Key, T, A: Aggregate<T>> Stateful for Sliced<K, T, A> {
    fn load(&mut self, record: &Record<'_>) -> Result<(), CodecError> {
        self.slices.load(record, &self.lookahead.prober)
    }

    fn begin_snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        snapshot.counted.late_records += self.lateness.take_count();
        self.slices.begin_snapshot();
        self.watermark.keep(snapshot)
    }

    fn save_some(&mut self, limit: usize, saver: &mut Saver) -> bool {
        self.slices.save_some(limit, saver)
    }
}
