//! What a process function can declare as its state.

use super::ttl::Ages;
use crate::time::{ProcessingTimers, Timers};
use swiftrill_state::{Cell, Key, ListState, MapState, Stored, ValueState};

/// The state of one key: a [`ValueState`], a [`ListState`], a [`MapState`], [`Timers`] or
/// [`ProcessingTimers`], an [`Expiring`](crate::Expiring) state, or a tuple of up to six of them.
pub trait State: Cell {
    /// How many of its parts expire. Each of those is two states to a checkpoint.
    #[doc(hidden)]
    const EXPIRING: usize = 0;

    /// Calls `each` for those parts, in order.
    #[doc(hidden)]
    #[inline]
    fn each_expiring(&mut self, _each: &mut impl FnMut(&mut dyn Ages)) {}

    /// Whether it holds nothing.
    #[doc(hidden)]
    fn is_clear(&self) -> bool;

    /// The event-time timers among its parts.
    #[doc(hidden)]
    #[inline]
    fn timers(&mut self) -> Option<&mut Timers> {
        None
    }

    /// The processing-time timers among its parts.
    #[doc(hidden)]
    #[inline]
    fn processing_timers(&mut self) -> Option<&mut ProcessingTimers> {
        None
    }
}

impl<T: Stored> State for ValueState<T> {
    fn is_clear(&self) -> bool {
        self.get().is_none()
    }
}

impl<T: Stored> State for ListState<T> {
    fn is_clear(&self) -> bool {
        self.is_empty()
    }
}

impl<K: Key + Ord, V: Stored> State for MapState<K, V> {
    fn is_clear(&self) -> bool {
        self.is_empty()
    }
}

impl State for Timers {
    fn is_clear(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    fn timers(&mut self) -> Option<&mut Timers> {
        Some(self)
    }
}

impl State for ProcessingTimers {
    fn is_clear(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    fn processing_timers(&mut self) -> Option<&mut ProcessingTimers> {
        Some(self)
    }
}

macro_rules! tuple_state {
    ($($part:ident $place:tt),+) => {
        impl<$($part: State),+> State for ($($part,)+) {
            const EXPIRING: usize = 0 $(+ $part::EXPIRING)+;

            #[inline]
            fn each_expiring(&mut self, each: &mut impl FnMut(&mut dyn Ages)) {
                $(self.$place.each_expiring(each);)+
            }

            fn is_clear(&self) -> bool {
                $(self.$place.is_clear())&&+
            }

            #[inline]
            fn timers(&mut self) -> Option<&mut Timers> {
                None$(.or(self.$place.timers()))+
            }

            #[inline]
            fn processing_timers(&mut self) -> Option<&mut ProcessingTimers> {
                None$(.or(self.$place.processing_timers()))+
            }
        }
    };
}

tuple_state!(A 0, B 1);
tuple_state!(A 0, B 1, C 2);
tuple_state!(A 0, B 1, C 2, D 3);
tuple_state!(A 0, B 1, C 2, D 3, E 4);
tuple_state!(A 0, B 1, C 2, D 3, E 4, F 5);
