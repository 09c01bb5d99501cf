//! Evictors, which remove records from a window around each firing.

use super::Window;
use crate::time::Timestamp;
use std::time::Duration;
use swiftrill_state::ListState;

/// Removes records from a window for good, before or after its function sees them.
///
/// ```
/// use swiftrill::*;
///
/// /// Leaves out the readings that are far from the latest.
/// struct Outliers;
///
/// impl Evictor<i32> for Outliers {
///     fn before(&self, records: &mut WindowRecords<'_, i32>, _: Window) {
///         let Some((_, &latest)) = records.iter().next_back() else { return };
///         records.retain(|_, reading| reading.abs_diff(latest) < 10);
///     }
/// }
///
/// let job = Job::new(Config::new());
/// let kept = job
///     .iter("readings", [20, 90, 22, 21])
///     .window_all(Global)
///     .evictor(Outliers)
///     .apply("kept", |_, _, readings| readings.to_vec())
///     .results()
///     .collect();
/// job.run()?;
/// assert_eq!(kept.take()[0].value, [20, 22, 21]);
/// # Ok::<(), Error>(())
/// ```
pub trait Evictor<T>: Send + Sync + 'static {
    /// Called when a window with any record fires, ahead of its function.
    fn before(&self, _records: &mut WindowRecords<'_, T>, _window: Window) {}

    /// Called when the function has returned.
    fn after(&self, _records: &mut WindowRecords<'_, T>, _window: Window) {}
}

/// The records of a window, with their times, in the order of their arrival.
pub struct WindowRecords<'a, T> {
    pub(super) records: &'a mut ListState<T>,
    pub(super) times: &'a mut ListState<Timestamp>,
}

impl<T> WindowRecords<'_, T> {
    /// The number of records.
    pub fn len(&self) -> usize {
        self.records.len()
    }

    /// Whether there are no records.
    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    /// Each record with its time.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (Timestamp, &T)> + ExactSizeIterator {
        self.times.iter().copied().zip(self.records.iter())
    }

    /// Removes all but the last `count` records.
    pub fn keep_last(&mut self, count: usize) {
        for _ in count..self.len() {
            self.records.pop_front();
            self.times.pop_front();
        }
    }

    /// Removes the records that `keep` refuses. It sees each once, in order.
    pub fn retain(&mut self, mut keep: impl FnMut(Timestamp, &T) -> bool) {
        // Removing from the front costs a checkpoint less than writing the rest anew.
        let refused = self.iter().take_while(|(time, record)| !keep(*time, record)).count();
        self.keep_last(self.len() - refused);
        let Some(kept) = self.iter().skip(1).position(|(time, record)| !keep(time, record)) else {
            return;
        };
        let all = self.times.take().into_iter().zip(self.records.take());
        for (place, (time, record)) in all.enumerate() {
            if place <= kept || (place > kept + 1 && keep(time, &record)) {
                self.times.push(time);
                self.records.push(record);
            }
        }
    }
}

/// Keeps the records that arrived last.
#[derive(Clone, Copy, Debug)]
pub struct CountEvictor(usize);

impl CountEvictor {
    /// Keeps `count` records.
    pub fn of(count: usize) -> Self {
        CountEvictor(count)
    }

    /// Evicts after the function, and not before it.
    pub fn after_function<T>(self) -> impl Evictor<T> {
        Afterwards(self)
    }
}

impl<T> Evictor<T> for CountEvictor {
    fn before(&self, records: &mut WindowRecords<'_, T>, _: Window) {
        records.keep_last(self.0);
    }
}

/// Keeps the records with the latest times.
#[derive(Clone, Copy, Debug)]
pub struct TimeEvictor(Duration);

impl TimeEvictor {
    /// Keeps the records that are less than `span` older than the window's latest.
    pub fn of(span: Duration) -> Self {
        TimeEvictor(span)
    }

    /// Evicts after the function, and not before it.
    pub fn after_function<T>(self) -> impl Evictor<T> {
        Afterwards(self)
    }
}

impl<T> Evictor<T> for TimeEvictor {
    fn before(&self, records: &mut WindowRecords<'_, T>, _: Window) {
        let Some(&latest) = records.times.iter().max() else { return };
        records.retain(|time, _| latest.since(time) < self.0);
    }
}

struct Afterwards<E>(E);

impl<T, E: Evictor<T>> Evictor<T> for Afterwards<E> {
    fn after(&self, records: &mut WindowRecords<'_, T>, window: Window) {
        self.0.before(records, window);
    }
}
