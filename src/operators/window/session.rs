//! Session windows, and where a window that merges lands among the others of its key.

use super::assigners::checked;
use super::{Assigner, Window, Windows, out_of_range};
use crate::error::BoxError;
use crate::time::{Timestamp, ticks};
use std::sync::Arc;
use std::time::Duration;

/// Windows that last while a key's records keep coming, and end one gap after the last.
/// Records exactly a gap apart share a session.
pub struct Session<T> {
    gap: Gap<T>,
    pub(super) max_length: Option<Duration>,
}

enum Gap<T> {
    /// With its ticks, cut to the maximum length.
    Fixed(Duration, i64),
    Dynamic(Arc<dyn Fn(&T) -> Duration + Send + Sync>),
}

impl<T> Session<T> {
    /// The same gap for every record.
    pub fn with_gap(gap: Duration) -> Self {
        Session { gap: Gap::Fixed(gap, ticks(gap)), max_length: None }
    }

    /// A gap for each record. A gap of zero fails the job.
    pub fn with_dynamic_gap(gap: impl Fn(&T) -> Duration + Send + Sync + 'static) -> Self {
        Session { gap: Gap::Dynamic(Arc::new(gap)), max_length: None }
    }

    /// Ends a session at most this long after its start. A record at or after that end begins the
    /// next one.
    ///
    /// Sessions are never split, and never overlap. So where a record out of order reaches a
    /// later session, and the two together would be too long, its own ends where that one starts.
    pub fn max_length(mut self, length: Duration) -> Self {
        if let Gap::Fixed(gap, cut) = &mut self.gap {
            *cut = ticks(length.min(*gap));
        }
        Session { max_length: Some(length), ..self }
    }

    /// The session of a record that has no others near it.
    #[inline(always)]
    pub(super) fn window_of(&self, record: &T, time: Timestamp) -> Result<Window, BoxError> {
        let gap = match &self.gap {
            Gap::Fixed(_, cut) => *cut,
            Gap::Dynamic(gap) => ticks(gap(record).min(self.max_length.unwrap_or(Duration::MAX))),
        };
        let end = time.plus(gap);
        if gap == 0 {
            return Err(format!("the event at {time} has a session gap of zero").into());
        }
        if gap == i64::MAX || time == Timestamp::MIN || end == Timestamp::MAX {
            return Err(out_of_range(time));
        }
        Ok(Window { start: time, end })
    }

    pub(super) fn describe(&self) -> String {
        let limit = self.max_length.map(|length| format!(", at most {length:?} long"));
        let limit = limit.unwrap_or_default();
        match self.gap {
            Gap::Fixed(gap, _) => format!("sessions with a gap of {gap:?}{limit}"),
            Gap::Dynamic(_) => format!("sessions with a dynamic gap{limit}"),
        }
    }
}

impl<T> Clone for Session<T> {
    fn clone(&self) -> Self {
        let gap = match &self.gap {
            &Gap::Fixed(gap, cut) => Gap::Fixed(gap, cut),
            Gap::Dynamic(gap) => Gap::Dynamic(Arc::clone(gap)),
        };
        Session { gap, max_length: self.max_length }
    }
}

impl<T> From<Session<T>> for Windows<T> {
    fn from(session: Session<T>) -> Self {
        let gap = if let Gap::Fixed(gap, _) = session.gap { Some(gap) } else { None };
        let mut lengths = [("gap", gap), ("maximum length", session.max_length)].into_iter();
        let mistake = lengths.find_map(|(what, length)| checked(what, length?).err());
        Windows(mistake.map_or(Ok(Assigner::Session(session)), Err))
    }
}

/// The window that a record ends up in, and the run of open windows that it takes in.
pub(super) struct Joined {
    pub window: Window,
    /// The first of the run, unless `count` is zero.
    pub first: Window,
    pub count: usize,
}

/// Joins a record's `own` window with the open ones that it overlaps or touches. Those do not
/// overlap each other, and `first_from` gives the first that ends at or after a time.
#[inline(always)]
pub(super) fn join(
    own: Window,
    max_length: Option<Duration>,
    first_from: impl Fn(Timestamp) -> Option<Window>,
) -> Joined {
    let mut next = first_from(own.start);
    if let Some(length) = max_length
        && let Some(before) = next.filter(|it| it.end == own.start)
    {
        let after = first_from(own.start.plus(1));
        let is_full = before.start + length <= own.start;
        if is_full || after.is_some_and(|it| it.start == own.start) {
            next = after;
        }
    }
    let start = next.map_or(own.start, |it| it.start.min(own.start));
    let limit = max_length.map_or(Timestamp::MAX, |length| start + length);
    let (mut end, first, mut count) = (own.end.min(limit), next.unwrap_or(Window::EMPTY), 0);
    while let Some(touched) = next.filter(|it| it.start <= end) {
        if touched.end > limit {
            end = touched.start;
            break;
        }
        count += 1;
        if touched.end >= end {
            end = touched.end;
            break;
        }
        next = first_from(touched.end.plus(1));
    }
    Joined { window: Window { start, end }, first, count }
}
