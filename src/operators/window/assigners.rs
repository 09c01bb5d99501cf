//! The shapes of windows.

use super::calendar::Periods;
use super::{Grid, Session, Window};
use crate::error::BoxError;
use crate::time::{Timestamp, ticks};
use std::sync::Arc;
use std::time::Duration;

/// Keeps window arithmetic inside the range of a timestamp.
const MAX_LENGTH: Duration = Duration::from_secs(50 * 366 * 24 * 3600);

/// Windows of one size, back to back, aligned to the start of 1970.
#[derive(Clone, Copy, Debug)]
pub struct Tumbling(Sliding);

impl Tumbling {
    /// Windows of `size`.
    pub fn of(size: Duration) -> Self {
        Tumbling(Sliding::of(size, size))
    }

    /// Starts the windows this much later. To start them earlier, give the rest of the size.
    pub fn offset(self, offset: Duration) -> Self {
        Tumbling(self.0.offset(offset))
    }
}

/// Windows of one size that start at even steps, aligned to the start of 1970.
#[derive(Clone, Copy, Debug)]
pub struct Sliding {
    size: Duration,
    slide: Duration,
    offset: Duration,
}

impl Sliding {
    /// Windows of `size`, one starting every `slide`. If that is the longer, the records between
    /// two windows are dropped.
    pub fn of(size: Duration, slide: Duration) -> Self {
        Sliding { size, slide, offset: Duration::ZERO }
    }

    /// Starts the windows this much later. To start them earlier, give the rest of the slide.
    pub fn offset(self, offset: Duration) -> Self {
        Sliding { offset, ..self }
    }
}

/// One window for all of a key's records, [`Window::GLOBAL`], which needs no timestamps.
///
/// It ends when the input does, so it usually has a [`Trigger`](crate::Trigger) of its own.
#[derive(Clone, Copy, Debug)]
pub struct Global;

/// A shape of window that you write, for [`Windows::custom`].
///
/// ```
/// use swiftrill::*;
///
/// /// The minute so far, every 20 seconds.
/// struct Cumulative;
///
/// impl<T> WindowAssigner<T> for Cumulative {
///     fn assign(&self, _: &T, time: Timestamp, windows: &mut Vec<Window>) -> Result<(), BoxError> {
///         let start = Timestamp::from_secs(time.as_millis().div_euclid(60_000) * 60);
///         let all = [20, 40, 60].map(|length| Window { start, end: start + secs(length) });
///         windows.extend(all.into_iter().filter(|window| time < window.end));
///         Ok(())
///     }
/// }
///
/// let job = Job::new(Config::new());
/// let counts = job
///     .iter("clicks", [5, 25, 30, 55])
///     .event_time(|second| Timestamp::from_secs(*second), Watermarks::out_of_order(secs(0)))
///     .window_all(Windows::custom(Cumulative))
///     .aggregate("so-far", count())
///     .results()
///     .map(|it| it.value)
///     .collect();
/// job.run()?;
/// assert_eq!(counts.take(), [1, 3, 4]);
/// # Ok::<(), Error>(())
/// ```
pub trait WindowAssigner<T>: Send + Sync + 'static {
    /// Adds the record's windows, in any order, to the empty `windows`. An error fails the job,
    /// and so does a window that is empty or reaches an end of time.
    fn assign(
        &self,
        record: &T,
        time: Timestamp,
        windows: &mut Vec<Window>,
    ) -> Result<(), BoxError>;

    /// Whether a key's windows become one where they overlap or touch, as sessions do.
    fn is_merging(&self) -> bool {
        false
    }

    /// Says what the stored windows depend on: a state directory that was written with other
    /// settings is refused. An error is a mistake in the job.
    fn settings(&self) -> Result<String, BoxError> {
        Ok("custom windows".into())
    }
}

/// Any shape of window: [`Tumbling`], [`Sliding`], [`Session`], [`Calendar`](crate::Calendar) and
/// [`Global`] convert into it.
pub struct Windows<T>(pub(crate) Result<Assigner<T>, String>);

impl<T> Windows<T> {
    /// The windows that `assigner` gives each record.
    pub fn custom(assigner: impl WindowAssigner<T>) -> Self {
        let (settings, is_merging) = (assigner.settings(), assigner.is_merging());
        Windows(settings.map_err(|mistake| mistake.to_string()).map(|settings| {
            Assigner::Custom(Custom { assigner: Arc::new(assigner), settings, is_merging })
        }))
    }
}

pub(crate) enum Assigner<T> {
    Aligned(Grid),
    Session(Session<T>),
    Calendar(Periods),
    Global,
    Custom(Custom<T>),
}

pub(crate) struct Custom<T> {
    assigner: Arc<dyn WindowAssigner<T>>,
    settings: String,
    is_merging: bool,
}

impl<T: 'static> Custom<T> {
    pub fn assign(
        &self,
        record: &T,
        time: Timestamp,
        windows: &mut Vec<Window>,
    ) -> Result<(), BoxError> {
        self.assigner.assign(record, time, windows)?;
        for window in windows {
            if window.start == Timestamp::MIN || window.end == Timestamp::MAX {
                return Err(super::out_of_range(time));
            }
            if window.start >= window.end {
                return Err(format!("the event at {time} has the empty window {window}").into());
            }
        }
        Ok(())
    }
}

impl<T> Assigner<T> {
    #[inline]
    pub fn is_merging(&self) -> bool {
        matches!(self, Assigner::Session(_) | Assigner::Custom(Custom { is_merging: true, .. }))
    }

    /// What stored windows depend on.
    pub fn describe(&self) -> String {
        match self {
            Assigner::Aligned(grid) => grid.describe(),
            Assigner::Session(session) => session.describe(),
            Assigner::Calendar(periods) => periods.describe(),
            Assigner::Global => "the global window".into(),
            Assigner::Custom(custom) if custom.is_merging => {
                format!("{}, merging", custom.settings)
            }
            Assigner::Custom(custom) => custom.settings.clone(),
        }
    }
}

impl<T> Clone for Assigner<T> {
    fn clone(&self) -> Self {
        match self {
            Assigner::Aligned(grid) => Assigner::Aligned(*grid),
            Assigner::Session(session) => Assigner::Session(session.clone()),
            Assigner::Calendar(periods) => Assigner::Calendar(periods.clone()),
            Assigner::Global => Assigner::Global,
            Assigner::Custom(custom) => Assigner::Custom(Custom {
                assigner: Arc::clone(&custom.assigner),
                settings: custom.settings.clone(),
                is_merging: custom.is_merging,
            }),
        }
    }
}

pub(super) fn checked(what: &str, length: Duration) -> Result<i64, String> {
    if length.is_zero() || length > MAX_LENGTH {
        return Err(format!(
            "its {what} is {length:?}, and must be above zero and at most 50 years"
        ));
    }
    Ok(ticks(length))
}

impl<T> From<Sliding> for Windows<T> {
    fn from(Sliding { size, slide, offset }: Sliding) -> Self {
        Windows(checked("size", size).and_then(|size| {
            Ok(Assigner::Aligned(Grid::new(size, checked("slide", slide)?, ticks(offset))))
        }))
    }
}

impl<T> From<Tumbling> for Windows<T> {
    fn from(Tumbling(sliding): Tumbling) -> Self {
        sliding.into()
    }
}

impl<T> From<Global> for Windows<T> {
    fn from(Global: Global) -> Self {
        Windows(Ok(Assigner::Global))
    }
}
