//! The shapes of event-time windows.

use super::Grid;
use crate::time::ticks;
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

/// Windows that last while a key's records keep coming, and end one gap after the last.
/// Records exactly a gap apart share a session.
pub struct Session<T>(Gap<T>);

pub(crate) enum Gap<T> {
    Fixed(Duration),
    Dynamic(Arc<dyn Fn(&T) -> Duration + Send + Sync>),
}

impl<T> Session<T> {
    /// The same gap for every record.
    pub fn with_gap(gap: Duration) -> Self {
        Session(Gap::Fixed(gap))
    }

    /// A gap for each record. A gap of zero fails the job.
    pub fn with_dynamic_gap(gap: impl Fn(&T) -> Duration + Send + Sync + 'static) -> Self {
        Session(Gap::Dynamic(Arc::new(gap)))
    }
}

/// Any shape of window: [`Tumbling`], [`Sliding`] and [`Session`] convert into it.
pub struct Windows<T>(pub(crate) Result<Assigner<T>, String>);

pub(crate) enum Assigner<T> {
    Aligned(Grid),
    Session(Gap<T>),
}

impl<T> Assigner<T> {
    /// What stored windows depend on.
    pub fn describe(&self) -> String {
        match self {
            Assigner::Aligned(grid) => grid.describe(),
            Assigner::Session(Gap::Fixed(gap)) => format!("sessions with a gap of {gap:?}"),
            Assigner::Session(Gap::Dynamic(_)) => "sessions with a dynamic gap".into(),
        }
    }
}

impl<T> Clone for Assigner<T> {
    fn clone(&self) -> Self {
        match self {
            Assigner::Aligned(grid) => Assigner::Aligned(*grid),
            Assigner::Session(Gap::Fixed(gap)) => Assigner::Session(Gap::Fixed(*gap)),
            Assigner::Session(Gap::Dynamic(gap)) => {
                Assigner::Session(Gap::Dynamic(Arc::clone(gap)))
            }
        }
    }
}

fn checked(what: &str, length: Duration) -> Result<i64, String> {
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

impl<T> From<Session<T>> for Windows<T> {
    fn from(Session(gap): Session<T>) -> Self {
        let checked = match &gap {
            Gap::Fixed(length) => checked("gap", *length).map(drop),
            Gap::Dynamic(_) => Ok(()),
        };
        Windows(checked.map(|()| Assigner::Session(gap)))
    }
}
