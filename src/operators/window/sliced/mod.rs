//! The sliced window path: a table for each slice of time, shared by all windows that cover it.
//!
//! A record updates one entry, however many windows hold it, and a window merges its slices when
//! it fires. A slice lives until its last window's cleanup, and leaves the log as one record.

mod closing;
mod showing;

use super::combine::Part;
use super::merger::Merger;
use super::result::emit;
use super::slices::{Held, Slices};
use super::{Grid, Lateness, Timing, Window, WindowOut};
use crate::checkpoint::Snapshot;
use crate::error::{BoxError, Result};
use crate::metrics::Census;
use crate::operators::Aggregate;
use crate::operators::lookahead::Lookahead;
use crate::operators::watermark::KeptWatermark;
use crate::runtime::{BATCH_RECORDS, Inbox, Input, Outputs, Setup, Stage, Stamped, Stateful};
use crate::time::Timestamp;
use closing::Closing;
use std::rc::Rc;
use swiftrill_state::{
    CodecError, Key, Memory, Probe, Record, Relief, Saver, Table, Usage, decode_key,
};

type Message<K, T, A> = (K, Part<T, <A as Aggregate<T>>::Accumulator>);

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
    merger: Merger<K, A::Accumulator>,
    lookahead: Lookahead,
    /// How many of the upcoming records are known to have no entry in the spill.
    warmed: usize,
    memory: Option<Rc<Memory>>,
    merger_usage: Usage,
    inbox: Option<Inbox>,
}

impl<K: Key, T, A: Aggregate<T>> Sliced<K, T, A> {
    pub fn new(
        grid: Grid,
        lateness: Lateness,
        aggregate: A,
        inbox: Option<Inbox>,
        out: &mut impl Outputs,
        setup: &Setup<'_>,
    ) -> Result<Self> {
        let watermark = KeptWatermark::restore(setup, out)?;
        Ok(Sliced {
            aggregate,
            grid,
            lateness,
            slices: Slices::new(setup.states[0], setup.memory),
            warmed: 0,
            memory: setup.memory.cloned(),
            merger_usage: Usage::default(),
            inbox,
            fired_through: watermark.current,
            watermark,
            next_due: Timestamp::MIN,
            closing: None,
            merger: Merger::new(),
            lookahead: Lookahead::default(),
        })
    }

    /// Takes a record that is behind the watermark, or is the first of its slice.
    #[inline(never)]
    fn add_unusual(
        &mut self,
        probe: Probe,
        Stamped { time, value: (key, part) }: Stamped<Message<K, T, A>>,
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
        self.merger.invalidate(time);
        let has_fired = |window: &Window| window.max_time() <= watermark;
        let mut fired = self.grid.windows(time).take_while(has_fired).peekable();
        let fired_key = fired.peek().map(|_| key.clone());
        let aggregate = &self.aggregate;
        let (_, table) = self.slices.table_at(time).expect("the slice was just opened");
        add(aggregate, table, probe, Stamped { time, value: (key, part) }, saver);
        table.account(&[probe]);

        let Some(key) = fired_key else { return Ok(()) };
        if self.slices.may_be_cold() {
            let start = self.grid.first_window(time).start;
            let span = Window { start, end: watermark.plus(1).min(self.grid.last_end(time)) };
            let starts: Vec<_> = self.slices.within(span).map(|(slice, _)| slice.start).collect();
            self.slices.warm(starts.into_iter().map(|start| (start, &key)))?;
        }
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
            emit(results, key.clone(), window, value, Timing::Correction);
        }
        Ok(())
    }
}

/// Adds records to one slice's table while they lie in `span` and more than `left_after` remain.
#[inline(never)]
fn add_run<K: Key, T, A: Aggregate<T>>(
    aggregate: &A,
    records: &mut std::vec::IntoIter<Stamped<Message<K, T, A>>>,
    left_after: usize,
    span: Window,
    table: &mut Table<K, Held<A::Accumulator>>,
    lookahead: &mut Lookahead,
    saver: &mut Saver,
) {
    for _ in left_after..records.len() {
        if !records.as_slice().first().is_some_and(|next| span.holds(next.time)) {
            return;
        }
        let Some(message) = records.next() else { return };
        let probe = lookahead.advance(Some(&*table));
        add(aggregate, table, probe, message, saver);
    }
}

#[inline(always)]
fn add<K: Key, T, A: Aggregate<T>>(
    aggregate: &A,
    table: &mut Table<K, Held<A::Accumulator>>,
    probe: Probe,
    Stamped { time, value: (key, part) }: Stamped<Message<K, T, A>>,
    saver: &mut Saver,
) {
    let empty = || Held(aggregate.empty());
    table.update(probe, key, empty, saver, |_, _, Held(held)| match &part {
        Part::Record(record) => aggregate.add(held, record, time),
        Part::Partial(partial) => aggregate.merge(held, partial),
    });
}

impl<K: Key, T: 'static, A: Aggregate<T>> Stage for Sliced<K, T, A> {
    type In = Message<K, T, A>;
    type Out = WindowOut<K, A::Output, T>;

    fn records(
        &mut self,
        input: &mut Input<Self::In>,
        count: usize,
        out: &mut Self::Out,
        saver: &mut Saver,
    ) -> Result<(), BoxError> {
        self.lookahead.cover(input.upcoming());
        let waiting = input.upcoming().len();
        if self.warmed < count && self.slices.may_be_cold() {
            self.warmed = waiting.min(BATCH_RECORDS);
            let upcoming = input.upcoming()[..self.warmed].iter();
            self.slices.warm(upcoming.map(|record| (record.time, &record.value.0)))?;
        }
        let left_after = waiting - count;
        while let Some(first) =
            input.upcoming().first().filter(|_| input.upcoming().len() > left_after)
        {
            let slice =
                self.slices.table_at(first.time).filter(|_| first.time > self.watermark.current);
            if let Some((slice, table)) = slice {
                // What is ahead of the watermark is in no window that has fired.
                let span =
                    Window { start: slice.start.max(self.watermark.current.plus(1)), ..slice };
                let before = input.upcoming().len();
                add_run(
                    &self.aggregate,
                    input.records(),
                    left_after,
                    span,
                    table,
                    &mut self.lookahead,
                    saver,
                );
                table.account(self.lookahead.last(before - input.upcoming().len()));
            } else if let Some(record) = input.records().next() {
                let probe = self.lookahead.advance(self.slices.entries_at(record.time));
                self.add_unusual(probe, record, out, saver)?;
                if out.is_flooded() {
                    break;
                }
            }
        }
        self.warmed = self.warmed.saturating_sub(waiting - input.upcoming().len());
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

    #[inline]
    fn answer(&mut self) -> Result<bool, BoxError> {
        Ok(Inbox::serve(self, |stage| &stage.inbox)?)
    }

    fn is_busy(&self) -> bool {
        self.closing.is_some()
    }

    fn resume(&mut self, out: &mut Self::Out, saver: &mut Saver) -> Result<(), BoxError> {
        self.close_some(out, saver)
    }

    fn state(&mut self) -> Option<&mut dyn Stateful> {
        Some(self)
    }
}

impl<K: Key, T: 'static, A: Aggregate<T>> Stateful for Sliced<K, T, A> {
    fn prepare_load(&mut self, records: &[Record<'_>]) -> Result<()> {
        if !self.slices.may_be_cold() {
            return Ok(());
        }
        // A key that cannot be read is reported by `load`.
        let place = |record: &Record<'_>| {
            let Record::Put { address, .. } = record else { return None };
            Some((Window::of_namespace(address.namespace?).start, decode_key(address.key).ok()?))
        };
        let places: Vec<(Timestamp, K)> = records.iter().filter_map(place).collect();
        self.slices.warm(places.iter().map(|(start, key)| (*start, key)))
    }

    fn relieve(&mut self, saver: &mut Saver, may_log_changes: bool) -> Result<Relief> {
        // Firing walks the tables, and would miss an entry that left one or moved.
        if self.closing.is_some() {
            return Ok(Relief::NONE);
        }
        if self.merger_usage.used > 0 {
            self.merger = Merger::new();
            self.report_merger();
        }
        self.warmed = 0;
        self.slices.relieve(saver, may_log_changes)
    }

    fn load(&mut self, record: &Record<'_>) -> Result<(), CodecError> {
        self.slices.load(record, &self.lookahead.prober)
    }

    fn census(&mut self) -> Census<'_> {
        Census { size: self.slices.size(), ..Census::default() }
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
