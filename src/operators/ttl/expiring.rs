//! The cell that pairs a state with its stamps, and what the engine asks of it.

use super::StateTtl;
use crate::operators::state::State;
use crate::time::Timestamp;
use swiftrill_state::{Cell, Change, CodecError, EntryWriter, Layout, Save};

/// What a checkpoint calls the stamps.
pub(crate) const STAMPS_KIND: &str = "ttl";

/// What one alarm removes, so that a large key's expiry takes many short calls.
pub(super) const ELEMENTS_AT_A_TIME: usize = 16;

/// The stamp of what was stored without a TTL, or written before there was any event time. It
/// cannot expire, and gets a real stamp at the first chance.
pub(super) const UNDATED: Timestamp = Timestamp::MIN;

/// A [`ValueState`](crate::ValueState), [`ListState`](crate::ListState),
/// [`MapState`](crate::MapState), [`ReducingState`](crate::ReducingState) or
/// [`AggregatingState`](crate::AggregatingState) whose contents expire.
///
/// [`Keyed::state_ttl`](crate::Keyed::state_ttl) says when. Reads take `&mut self`, since they may
/// [refresh](StateTtl::refresh_on_read) what they return.
///
/// ```
/// use swiftrill::*;
///
/// let job = Job::new(Config::new().workers(1));
/// let greeted = job
///     .iter("visits", [('a', 0), ('a', 5), ('b', 70), ('a', 80)])
///     .event_time(|visit| Timestamp::from_secs(visit.1), Watermarks::out_of_order(secs(0)))
///     .key_by(|visit| visit.0)
///     .state_ttl(StateTtl::event_time(mins(1)))
///     .process_fn("greet", |visit, seen: &mut Expiring<ValueState<()>>, cx| {
///         if seen.get().is_none() {
///             cx.emit(visit);
///         }
///         seen.set(());
///         Ok(())
///     })
///     .collect();
/// job.run()?;
/// assert_eq!(greeted.take(), [('a', 0), ('b', 70), ('a', 80)]);
/// # Ok::<(), Error>(())
/// ```
pub struct Expiring<S: Expirable> {
    pub(super) stored: (S, S::Stamps),
    pub(super) index: S::Index,
    /// The stamp for what the present call refreshes.
    pub(super) stamp: Timestamp,
    pub(super) refreshes_on_read: bool,
    is_index_stale: bool,
}

/// A kind of state that can be [`Expiring`].
pub trait Expirable: State {
    #[doc(hidden)]
    type Stamps: Cell;
    /// What follows from the state and its stamps, and is not stored.
    #[doc(hidden)]
    type Index: Default;

    /// The stamps may be missing, or left from other contents, if a run had no TTL.
    #[doc(hidden)]
    fn index(&self, _stamps: &Self::Stamps) -> Self::Index {
        Self::Index::default()
    }

    #[doc(hidden)]
    fn elements(&self) -> usize {
        1
    }

    #[doc(hidden)]
    fn oldest(this: &Expiring<Self>) -> Option<Timestamp>;

    #[doc(hidden)]
    fn remove_oldest(this: &mut Expiring<Self>);

    #[doc(hidden)]
    fn refresh_oldest(this: &mut Expiring<Self>);
}

/// An expiring part of a key's state, as the engine sees it.
pub trait Ages {
    /// Removes up to `limit` elements that have expired at `now`. Refreshes then give `stamp`.
    /// Returns how many it has removed.
    fn age(&mut self, ttl: StateTtl, now: Timestamp, stamp: Timestamp, limit: usize) -> u64;

    /// Whether it has been told a time, which one that user code has just made has not.
    fn knows_time(&self) -> bool;

    /// When it next needs to be aged.
    fn due(&mut self, ttl: StateTtl) -> Option<Timestamp>;
}

impl<S: Expirable> Expiring<S> {
    #[inline]
    fn oldest(&mut self) -> Option<Timestamp> {
        if self.is_index_stale {
            (self.index, self.is_index_stale) = (self.stored.0.index(&self.stored.1), false);
        }
        S::oldest(self)
    }
}

impl<S: Expirable> Ages for Expiring<S> {
    #[inline]
    fn age(&mut self, ttl: StateTtl, now: Timestamp, stamp: Timestamp, limit: usize) -> u64 {
        (self.stamp, self.refreshes_on_read) = (stamp, ttl.refreshes_on_read);
        let mut removed = 0;
        for _ in 0..limit {
            match self.oldest() {
                Some(UNDATED) if self.knows_time() => S::refresh_oldest(self),
                Some(UNDATED) => break,
                Some(oldest) if oldest <= ttl.expired_at(now) => {
                    S::remove_oldest(self);
                    removed += 1;
                }
                _ => break,
            }
        }
        removed
    }

    #[inline]
    fn knows_time(&self) -> bool {
        self.stamp != UNDATED
    }

    #[inline]
    fn due(&mut self, ttl: StateTtl) -> Option<Timestamp> {
        Some(match self.oldest()? {
            UNDATED => Timestamp::MIN.plus(1),
            // A record that came before the alarm would have to remove them all in one call.
            oldest if self.stored.0.elements() > ELEMENTS_AT_A_TIME => ttl.expiry(oldest)?,
            oldest => ttl.round_up(ttl.expiry(oldest)?),
        })
    }
}

impl<S: Expirable> Default for Expiring<S> {
    fn default() -> Self {
        let (stored, index) = Default::default();
        Expiring { stored, index, stamp: UNDATED, refreshes_on_read: false, is_index_stale: false }
    }
}

impl<S: Expirable> Save for Expiring<S> {
    #[inline]
    fn save(&mut self, out: &mut EntryWriter<'_>) {
        self.stored.save(out);
    }

    #[inline]
    fn is_vacant(&self) -> bool {
        self.stored.is_vacant()
    }

    fn dump(&self, out: &mut EntryWriter<'_>) {
        self.stored.dump(out);
    }

    /// The index holds what the stamps do, in another order.
    fn heap_bytes(&self) -> usize {
        self.stored.heap_bytes() + self.stored.1.heap_bytes()
    }

    #[inline]
    fn prefetch_heap(&self) {
        self.stored.prefetch_heap();
    }
}

impl<S: Expirable> Cell for Expiring<S> {
    const PARTS: usize = 2;

    fn layout(part: usize) -> Layout {
        <(S, S::Stamps)>::layout(part)
    }

    fn kinds(kinds: &mut Vec<&'static str>) {
        S::kinds(kinds);
        kinds.push(STAMPS_KIND);
    }

    fn load(&mut self, change: Change<'_>) -> Result<(), CodecError> {
        self.is_index_stale = true;
        self.stored.load(change)
    }

    #[inline]
    fn settle(&mut self, part: u8, may_hold: bool) {
        self.stored.settle(part, may_hold);
    }
}

impl<S: Expirable> State for Expiring<S> {
    const EXPIRING: usize = 1;

    fn is_clear(&self) -> bool {
        self.stored.0.is_clear()
    }

    #[inline]
    fn each_expiring(&mut self, each: &mut impl FnMut(&mut dyn Ages)) {
        each(self);
    }
}
