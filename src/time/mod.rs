//! Timestamps, watermarks, timers and the clock.

mod clock;
mod horizon;
mod lowest;
mod timeline;
mod timer_queue;
mod timers;
mod timestamp;
mod watermarks;

pub use clock::{Clock, SimClock, SystemClock};
pub(crate) use clock::{Resumed, Rewound};
pub(crate) use horizon::{Horizon, end_of_second};
pub(crate) use lowest::Lowest;
pub(crate) use timeline::Timeline;
pub(crate) use timer_queue::{Alarm, TimerQueue};
pub(crate) use timers::TimeDomain;
pub use timers::{EventTime, ProcessingTime, ProcessingTimers, Timers};
pub(crate) use timestamp::ticks;
pub use timestamp::{Timestamp, hours, millis, mins, secs};
pub(crate) use watermarks::{AnyGenerator, QuietRules, Strategy};
pub use watermarks::{WatermarkGenerator, Watermarks};
