//! Timestamps, watermarks, timers and the clock.

mod clock;
mod timeline;
mod timer_queue;
mod timers;
mod timestamp;
mod watermarks;

pub use clock::{Clock, SimClock, SystemClock};
pub(crate) use timeline::Timeline;
pub(crate) use timer_queue::{Alarm, TimerQueue};
pub use timers::Timers;
pub(crate) use timestamp::ticks;
pub use timestamp::{Timestamp, hours, millis, mins, secs};
pub use watermarks::Watermarks;
pub(crate) use watermarks::{Lowest, Strategy};
