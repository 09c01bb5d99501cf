//! Windows, on two paths that give the same results.
//!
//! The sliced path takes tumbling windows with any aggregate, and sliding windows with an
//! order-free one, on the default trigger: a table for each slice of time, and no timer for a key.
//! The general path takes the rest: each key has its own windows and its own timer.

mod assigners;
mod calendar;
pub(crate) mod combine;
pub(crate) mod count;
pub(crate) mod emitted;
mod evictor;
mod firings;
pub(crate) mod function;
mod gatherer;
pub(crate) mod general;
mod grid;
mod merger;
mod panes;
mod partials;
mod result;
pub(crate) mod schedule;
mod session;
mod slice_map;
pub(crate) mod sliced;
mod slices;
mod trigger;
pub(crate) mod triggered;
mod triggers;

pub(crate) use assigners::Assigner;
pub use assigners::{Global, Sliding, Tumbling, WindowAssigner, Windows};
pub use calendar::Calendar;
pub use evictor::{CountEvictor, Evictor, TimeEvictor, WindowRecords};
pub(crate) use firings::{Firings, Series};
pub(crate) use grid::Grid;
pub(crate) use panes::{Nothing, Panes, Scheduled};
pub(crate) use result::emit;
pub use result::{Replaced, Timing, WindowContext, WindowResult};
pub use session::Session;
pub use trigger::{Trigger, TriggerContext, TriggerResult};
pub use triggers::{
    ContinuousEventTimeTrigger, ContinuousProcessingTimeTrigger, CountTrigger, DefaultTrigger,
    PurgingTrigger,
};

use crate::error::BoxError;
use crate::runtime::Output;
use crate::time::Timestamp;
use serde::{Deserialize, Serialize};
use std::fmt;
use swiftrill_state::Namespace;

/// A span of event time, which holds its start and not its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Window {
    /// The first instant in the window.
    pub start: Timestamp,
    /// The first instant after it.
    pub end: Timestamp,
}

impl Window {
    /// All of time: the one window of [`Global`].
    pub const GLOBAL: Window = Window { start: Timestamp::MIN, end: Timestamp::MAX };

    /// No real window is empty, so this stands for none, in less room than an `Option`.
    const EMPTY: Window = Window { start: Timestamp::MIN, end: Timestamp::MIN };

    /// The last instant in the window. The window fires when the watermark reaches it, and its
    /// results have it as their time.
    #[inline]
    pub fn max_time(self) -> Timestamp {
        self.end.plus(-1)
    }

    #[inline]
    fn holds(self, time: Timestamp) -> bool {
        // One comparison, where the obvious way takes two.
        let offset = |time: Timestamp| time.as_nanos().wrapping_sub(self.start.as_nanos()) as u64;
        offset(time) < offset(self.end)
    }

    fn namespace(self) -> Namespace {
        Namespace { start: self.start.as_nanos(), end: self.end.as_nanos() }
    }

    pub(crate) fn of_namespace(Namespace { start, end }: Namespace) -> Window {
        Window { start: Timestamp::from_nanos(start), end: Timestamp::from_nanos(end) }
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}, {})", self.start, self.end)
    }
}

/// A window operator's results, and its late records.
pub(crate) type WindowOut<K, V, T> = (Output<WindowResult<K, V>>, Output<T>);

/// What a query sees of a key's windows, by their ends.
pub(crate) type OpenWindows<V> = Vec<(Window, V)>;

#[cold]
fn out_of_range(time: Timestamp) -> BoxError {
    format!("the windows of an event at {time} reach outside the years 1677 to 2262").into()
}

/// The allowed lateness, and the count of the records that came later still.
pub(crate) struct Lateness {
    ticks: i64,
    late_records: u64,
}

impl Lateness {
    pub fn new(ticks: i64) -> Self {
        Lateness { ticks, late_records: 0 }
    }

    /// The watermark at which a window is discarded.
    #[inline]
    fn cleanup_time(&self, window_end: Timestamp) -> Timestamp {
        window_end.plus(-1).plus(self.ticks)
    }

    #[inline]
    fn is_window_late(&self, window_end: Timestamp, watermark: Timestamp) -> bool {
        self.cleanup_time(window_end) <= watermark
    }

    /// Deals with a record that no window took. One that merely falls between windows is not late.
    fn reject<T>(
        &mut self,
        time: Timestamp,
        record: T,
        watermark: Timestamp,
        late: &mut Output<T>,
    ) {
        if time.plus(self.ticks) <= watermark {
            self.late_records += 1;
            late.push(time, record);
        }
    }

    fn take_count(&mut self) -> u64 {
        std::mem::take(&mut self.late_records)
    }
}
