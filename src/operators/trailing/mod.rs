//! The trailing window: for each event, the aggregate of its key's last span of time.
//!
//! A key stores one accumulator for each distinct event time, and nothing else. The partial
//! aggregates over those are derived, and are built when they are first asked for: [`Stacks`]
//! while the key's events come in order, and [`Trees`] for one span after an event that did not.
//!
//! Accumulators are always merged in time order, so an aggregate need not be order-free.

mod stacks;
mod trees;

use super::Aggregate;
use super::derived::Derived;
use super::expiry::Expiry;
use super::keyed::{Call, KeyedLogic, ShowsValue};
use crate::error::BoxError;
use crate::runtime::Output;
use crate::time::{Alarm, Timestamp};
use stacks::Stacks;
use std::ops::RangeInclusive;
use swiftrill_state::MapState;
use trees::Trees;

/// Up to this many entries are merged one by one, with no partial aggregate over them.
const FEW: usize = 8;

type Entries<Accumulator> = MapState<Timestamp, Accumulator>;
type Times = RangeInclusive<Timestamp>;

/// Merges the entries within `times` into `whole`, one by one.
fn merge_each<T, A: Aggregate<T>>(
    aggregate: &A,
    entries: &Entries<A::Accumulator>,
    times: Times,
    whole: &mut A::Accumulator,
) {
    entries.range(times).for_each(|(_, entry)| aggregate.merge(whole, entry));
}

pub(crate) struct Partials<Accumulator> {
    stacks: Option<Stacks<Accumulator>>,
    trees: Trees<Accumulator>,
    /// The time of the last entry.
    newest: Timestamp,
    /// Stacks are not built again before this time, by which the window has turned over. So no
    /// entry is stacked twice.
    disordered_until: Timestamp,
}

#[derive(Clone)]
pub(crate) struct TrailingWindow<A> {
    aggregate: A,
    span_ticks: i64,
    lateness: Expiry,
    retention: Expiry,
    late_records: u64,
}

impl<A> TrailingWindow<A> {
    pub fn new(aggregate: A, span_ticks: i64, lateness_ticks: i64) -> Self {
        let (lateness, retention) =
            (Expiry(lateness_ticks), Expiry(span_ticks.saturating_add(lateness_ticks)));
        TrailingWindow { aggregate, span_ticks, lateness, retention, late_records: 0 }
    }

    #[inline]
    fn add<T>(
        &self,
        record: &T,
        time: Timestamp,
        entries: &mut Entries<A::Accumulator>,
        partials: &mut Option<Box<Partials<A::Accumulator>>>,
    ) where
        A: Aggregate<T>,
    {
        let aggregate = &self.aggregate;
        aggregate.add(entries.get_or_insert_with(time, || aggregate.empty()), record, time);
        if partials.is_none() && entries.len() <= FEW {
            return;
        }
        let partials = partials.get_or_insert_with(|| {
            let trees = Trees::new(self.span_ticks);
            let newest = entries.last().map_or(time, |(newest, _)| *newest);
            Box::new(Partials { stacks: None, trees, newest, disordered_until: Timestamp::MIN })
        });
        partials.trees.invalidate(time);
        let newest = partials.newest.max(time);
        partials.newest = newest;
        if time < newest {
            (partials.stacks, partials.disordered_until) = (None, newest.plus(self.span_ticks));
        } else if let Some(stacks) = &mut partials.stacks {
            aggregate.add(&mut stacks.recent, record, time);
        }
    }

    /// The accumulator of the window that ends with the event just added.
    #[inline]
    fn window_to<T>(
        &self,
        time: Timestamp,
        entries: &Entries<A::Accumulator>,
        partials: Option<&mut Partials<A::Accumulator>>,
    ) -> A::Accumulator
    where
        A: Aggregate<T>,
    {
        let (aggregate, times) = (&self.aggregate, time.plus(1 - self.span_ticks)..=time);
        let mut whole = aggregate.empty();
        match partials {
            None => merge_each(aggregate, entries, times, &mut whole),
            Some(partials) if time < partials.disordered_until => {
                partials.trees.merge_into(aggregate, entries, times, &mut whole);
            }
            Some(Partials { stacks, .. }) => {
                let stacks = stacks.get_or_insert_with(|| Stacks::new(aggregate.empty()));
                stacks.merge_into(aggregate, entries, times, &mut whole);
            }
        }
        whole
    }
}

impl<K, T: 'static, A: Aggregate<T>> KeyedLogic<K, T> for TrailingWindow<A> {
    type Cell = (Derived<(Alarm, Option<Box<Partials<A::Accumulator>>>)>, Entries<A::Accumulator>);
    type Out = (Output<(T, A::Output)>, Output<T>);

    #[inline]
    fn on_record(
        &mut self,
        Call { time, watermark, .. }: Call<'_, K>,
        record: T,
        (Derived((_, partials)), entries): &mut Self::Cell,
        (results, late): &mut Self::Out,
    ) -> Result<(), BoxError> {
        if !self.retention.has_expired(time, watermark) {
            self.add(&record, time, entries, partials);
        }
        if self.lateness.has_expired(time, watermark) {
            self.late_records += 1;
            late.push(time, record);
        } else {
            let whole = self.window_to(time, entries, partials.as_deref_mut());
            results.push(time, (record, self.aggregate.result(&whole)?));
        }
        Ok(())
    }

    #[inline]
    fn timer<'c>(
        &self,
        (Derived((alarm, _)), entries): &'c mut Self::Cell,
        _: Timestamp,
    ) -> Option<(&'c mut Alarm, Option<Timestamp>)> {
        Some((alarm, self.retention.timer(entries)))
    }

    fn on_timer(
        &mut self,
        call: Call<'_, K>,
        (Derived((_, partials)), entries): &mut Self::Cell,
        _: &mut Self::Out,
    ) -> Result<(), BoxError> {
        self.retention.remove_some(entries, call.time);
        match (entries.first(), partials.as_deref_mut()) {
            (Some((oldest, _)), Some(partials)) => partials.trees.discard_before(*oldest),
            _ => *partials = None,
        }
        Ok(())
    }

    fn take_late_count(&mut self) -> u64 {
        std::mem::take(&mut self.late_records)
    }
}

impl<K, T: 'static, A: Aggregate<T>> ShowsValue<K, T> for TrailingWindow<A> {
    type Value = A::Output;

    /// It merges the entries one by one, since asking the partial aggregates would change them.
    fn value(
        &self,
        (_, entries): &Self::Cell,
        watermark: Timestamp,
    ) -> Result<Option<A::Output>, BoxError> {
        let Some((&newest, _)) = entries.last() else { return Ok(None) };
        let start = newest.max(watermark).plus(1 - self.span_ticks);
        if newest < start {
            return Ok(None);
        }
        let mut whole = self.aggregate.empty();
        merge_each(&self.aggregate, entries, start..=newest, &mut whole);
        self.aggregate.result(&whole).map(Some)
    }
}
