//! What a window keeps for a key, and how that becomes results.

use super::{Evictor, WindowContext, WindowRecords};
use crate::error::BoxError;
use crate::operators::Aggregate;
use crate::time::Timestamp;
use std::sync::Arc;
use swiftrill_state::{Cell, Key, ListState, Stored, ValueState};

/// What a window keeps of its records.
pub(crate) trait Contents: Cell {
    /// The names of its states. The first is the operator's own.
    const NAMES: &[&str] = &[""];

    fn is_empty(&self) -> bool;

    fn purge(&mut self);
}

impl<A: Stored> Contents for ValueState<A> {
    #[inline]
    fn is_empty(&self) -> bool {
        self.get().is_none()
    }

    fn purge(&mut self) {
        self.clear();
    }
}

impl<T: Stored> Contents for ListState<T> {
    #[inline]
    fn is_empty(&self) -> bool {
        ListState::is_empty(self)
    }

    fn purge(&mut self) {
        self.clear();
    }
}

/// The times are apart, so that a function can have the records as a slice.
type Timed<T> = (ListState<T>, ListState<Timestamp>);

impl<T: Stored> Contents for Timed<T> {
    const NAMES: &[&str] = &["", "times"];

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn purge(&mut self) {
        self.0.clear();
        self.1.clear();
    }
}

/// A window function whose results have values of type `V`.
pub(crate) trait WindowFunction<K, T, V>: Clone + Send + 'static {
    type Contents: Contents;
    /// What a query sees of them.
    type Shown: Send + 'static;

    /// Adds a record that other windows want too.
    fn add_shared(&self, contents: &mut Self::Contents, record: &T, time: Timestamp);

    #[inline]
    fn add(&self, contents: &mut Self::Contents, record: T, time: Timestamp) {
        self.add_shared(contents, &record, time);
    }

    /// Moves what one of two sessions holds into the other, and says whether `later` now has it.
    fn merge(&self, earlier: &mut Self::Contents, later: &mut Self::Contents) -> bool;

    /// There is nothing to show of empty contents.
    fn show(&self, contents: &Self::Contents) -> Result<Option<Self::Shown>, BoxError>;

    /// Emits the results of contents that are not empty.
    fn fire(
        &mut self,
        contents: &mut Self::Contents,
        cx: &mut WindowContext<'_, K, V>,
    ) -> Result<(), BoxError>;
}

/// Keeps one accumulator, and shows its result to a closure.
#[derive(Clone)]
pub(crate) struct Incremental<A, F>(pub A, pub F);

impl<K, T, V, A: Aggregate<T>, F> WindowFunction<K, T, V> for Incremental<A, F>
where
    F: FnMut(A::Output, &mut WindowContext<'_, K, V>) -> Result<(), BoxError>,
    F: Clone + Send + 'static,
{
    type Contents = ValueState<A::Accumulator>;
    type Shown = A::Output;

    fn show(&self, contents: &Self::Contents) -> Result<Option<A::Output>, BoxError> {
        contents.get().map(|accumulator| self.0.result(accumulator)).transpose()
    }

    #[inline]
    fn add_shared(&self, contents: &mut Self::Contents, record: &T, time: Timestamp) {
        self.0.add(contents.get_or_insert_with(|| self.0.empty()), record, time);
    }

    fn merge(&self, earlier: &mut Self::Contents, later: &mut Self::Contents) -> bool {
        match (earlier.get_mut(), later.get()) {
            (Some(earlier), Some(later)) => self.0.merge(earlier, later),
            (None, _) => return true,
            (_, None) => {}
        }
        false
    }

    #[inline]
    fn fire(
        &mut self,
        contents: &mut Self::Contents,
        cx: &mut WindowContext<'_, K, V>,
    ) -> Result<(), BoxError> {
        contents.get().map_or(Ok(()), |accumulator| (self.1)(self.0.result(accumulator)?, cx))
    }
}

/// The shorter list moves, so a record moves only a logarithmic number of times.
fn merge_lists<T>(earlier: &mut ListState<T>, later: &mut ListState<T>) -> bool {
    let into_later = later.len() > earlier.len();
    let (kept, moved) = if into_later { (later, earlier) } else { (earlier, later) };
    kept.extend(moved.take());
    into_later
}

fn copy_of<T: Clone>(records: &ListState<T>) -> Option<Vec<T>> {
    (!records.is_empty()).then(|| records.iter().cloned().collect())
}

/// Keeps every record, and shows them all to a closure.
#[derive(Clone)]
pub(crate) struct Buffered<F>(pub F);

impl<K, T: Stored + Clone, V, F> WindowFunction<K, T, V> for Buffered<F>
where
    F: FnMut(&[T], &mut WindowContext<'_, K, V>) -> Result<(), BoxError>,
    F: Clone + Send + 'static,
{
    type Contents = ListState<T>;
    type Shown = Vec<T>;

    fn show(&self, records: &ListState<T>) -> Result<Option<Vec<T>>, BoxError> {
        Ok(copy_of(records))
    }

    fn add_shared(&self, contents: &mut ListState<T>, record: &T, _: Timestamp) {
        contents.push(record.clone());
    }

    #[inline]
    fn add(&self, contents: &mut ListState<T>, record: T, _: Timestamp) {
        contents.push(record);
    }

    fn merge(&self, earlier: &mut ListState<T>, later: &mut ListState<T>) -> bool {
        merge_lists(earlier, later)
    }

    fn fire(
        &mut self,
        contents: &mut ListState<T>,
        cx: &mut WindowContext<'_, K, V>,
    ) -> Result<(), BoxError> {
        (self.0)(contents.as_slice(), cx)
    }
}

/// Keeps every record with its time, and shows a closure those that an evictor leaves.
#[derive(Clone)]
pub(crate) struct Evicting<T, F>(pub Arc<dyn Evictor<T>>, pub F);

impl<K: Key, T: Stored + Clone, V, F> WindowFunction<K, T, V> for Evicting<T, F>
where
    F: FnMut(&[T], &[Timestamp], &mut WindowContext<'_, K, V>) -> Result<(), BoxError>,
    F: Clone + Send + 'static,
{
    type Contents = Timed<T>;
    type Shown = Vec<T>;

    fn show(&self, (records, _): &Timed<T>) -> Result<Option<Vec<T>>, BoxError> {
        Ok(copy_of(records))
    }

    fn add_shared(&self, contents: &mut Timed<T>, record: &T, time: Timestamp) {
        self.add(contents, record.clone(), time);
    }

    #[inline]
    fn add(&self, (records, times): &mut Timed<T>, record: T, time: Timestamp) {
        records.push(record);
        times.push(time);
    }

    fn merge(&self, earlier: &mut Timed<T>, later: &mut Timed<T>) -> bool {
        merge_lists(&mut earlier.1, &mut later.1);
        merge_lists(&mut earlier.0, &mut later.0)
    }

    fn fire(
        &mut self,
        (records, times): &mut Timed<T>,
        cx: &mut WindowContext<'_, K, V>,
    ) -> Result<(), BoxError> {
        self.0.before(&mut WindowRecords { records, times }, cx.window());
        (self.1)(records.as_slice(), times.as_slice(), cx)?;
        self.0.after(&mut WindowRecords { records, times }, cx.window());
        Ok(())
    }
}

/// The result of an aggregate over records with their times.
pub(crate) fn fold<'a, T: 'a, A: Aggregate<T>>(
    aggregate: &A,
    records: impl Iterator<Item = (Timestamp, &'a T)>,
) -> Result<A::Output, BoxError> {
    let mut accumulator = aggregate.empty();
    records.for_each(|(time, record)| aggregate.add(&mut accumulator, record, time));
    aggregate.result(&accumulator)
}
