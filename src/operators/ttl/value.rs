//! The expiring states that hold one value, and so have one stamp.

use super::expiring::{Expirable, Expiring, UNDATED};
use crate::error::BoxError;
use crate::operators::Aggregate;
use crate::operators::folding_state::{AggregatingState, ReducingState};
use crate::operators::state::State;
use crate::time::Timestamp;
use swiftrill_state::{Stored, ValueState};

/// The stamp and the state are apart, so that a refresh does not log the value again.
impl<S: Expirable<Stamps = ValueState<Timestamp>>> Expiring<S> {
    #[inline]
    fn refresh(&mut self) {
        let (_, stamp) = &mut self.stored;
        if stamp.get().is_none_or(|held| *held < self.stamp) {
            stamp.set(self.stamp);
        }
    }

    #[inline]
    fn read(&mut self) -> &S {
        if self.refreshes_on_read && !self.is_clear() {
            self.refresh();
        }
        &self.stored.0
    }

    /// The state, for a change that leaves a value in it.
    #[inline]
    pub(crate) fn write(&mut self) -> &mut S {
        self.refresh();
        &mut self.stored.0
    }

    /// The state, for a change that empties it.
    #[inline]
    fn unstamp(&mut self) -> &mut S {
        self.stored.1.clear();
        &mut self.stored.0
    }
}

macro_rules! with_one_stamp {
    ($($state:ident),+) => {$(
        impl<T: Stored> Expiring<$state<T>> {
            /// Removes the value.
            pub fn clear(&mut self) {
                self.unstamp().clear();
            }
        }

        impl<T: Stored> Expirable for $state<T> {
            type Stamps = ValueState<Timestamp>;
            type Index = ();

            #[inline]
            fn oldest(this: &Expiring<Self>) -> Option<Timestamp> {
                this.stored.1.get().copied().or((!this.is_clear()).then_some(UNDATED))
            }

            fn remove_oldest(this: &mut Expiring<Self>) {
                this.clear();
            }

            fn refresh_oldest(this: &mut Expiring<Self>) {
                this.refresh();
            }
        }
    )+};
}

with_one_stamp!(ValueState, ReducingState, AggregatingState);

impl<T: Stored> Expiring<ValueState<T>> {
    /// The value.
    #[inline]
    pub fn get(&mut self) -> Option<&T> {
        self.read().get()
    }

    /// The value, to change it in place. This counts as a write.
    #[inline]
    pub fn get_mut(&mut self) -> Option<&mut T> {
        if self.is_clear() { None } else { self.write().get_mut() }
    }

    /// The value, which is first set to `initial()` if there is none. This counts as a write.
    #[inline]
    pub fn get_or_insert_with(&mut self, initial: impl FnOnce() -> T) -> &mut T {
        self.write().get_or_insert_with(initial)
    }

    /// The value, which is first set to its default if there is none. This counts as a write.
    #[inline]
    pub fn get_or_default(&mut self) -> &mut T
    where
        T: Default,
    {
        self.write().get_or_default()
    }

    /// Replaces the value.
    #[inline]
    pub fn set(&mut self, value: T) {
        self.write().set(value);
    }

    /// Removes the value and returns it.
    #[inline]
    pub fn take(&mut self) -> Option<T> {
        self.unstamp().take()
    }
}

impl<T: Stored> Expiring<ReducingState<T>> {
    /// As [`ReducingState::add`]. It refreshes the whole reduction.
    #[inline]
    pub fn add(&mut self, value: T, combine: impl FnOnce(T, T) -> T) {
        self.write().add(value, combine);
    }

    /// The reduction, unless nothing has been added since it expired.
    #[inline]
    pub fn get(&mut self) -> Option<&T> {
        self.read().get()
    }

    /// Removes the reduction and returns it.
    #[inline]
    pub fn take(&mut self) -> Option<T> {
        self.unstamp().take()
    }
}

impl<Accumulator: Stored> Expiring<AggregatingState<Accumulator>> {
    /// As [`AggregatingState::add`]. It refreshes the whole accumulator.
    #[inline]
    pub fn add<T, A>(&mut self, aggregate: &A, record: &T, time: Timestamp)
    where
        A: Aggregate<T, Accumulator = Accumulator>,
    {
        self.write().add(aggregate, record, time);
    }

    /// As [`AggregatingState::get`].
    #[inline]
    pub fn get<T, A>(&mut self, aggregate: &A) -> Result<Option<A::Output>, BoxError>
    where
        A: Aggregate<T, Accumulator = Accumulator>,
    {
        self.read().get(aggregate)
    }
}
