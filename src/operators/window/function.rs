//! What a window keeps for a key, and how that becomes a result.

use crate::error::BoxError;
use crate::operators::Aggregate;
use crate::time::Timestamp;
use swiftrill_state::{Cell, ListState, Stored, ValueState};

/// `W` is what the function is told about the window.
pub(crate) trait WindowFunction<K, T, W>: Clone + Send + 'static {
    type Contents: Cell;
    type Output: Send + 'static;

    /// Adds a record that other windows want too.
    fn add_shared(&self, contents: &mut Self::Contents, record: &T, time: Timestamp);

    #[inline]
    fn add(&self, contents: &mut Self::Contents, record: T, time: Timestamp) {
        self.add_shared(contents, &record, time);
    }

    /// Moves what one of two sessions holds into the other, and says whether `later` now has it.
    fn merge(&self, earlier: &mut Self::Contents, later: &mut Self::Contents) -> bool;

    fn result(
        &mut self,
        key: &K,
        window: W,
        contents: &mut Self::Contents,
    ) -> Result<Self::Output, BoxError>;

    fn clear(&self, contents: &mut Self::Contents);
}

/// Keeps one accumulator.
#[derive(Clone)]
pub(crate) struct Incremental<A>(pub A);

impl<K, T, W, A: Aggregate<T>> WindowFunction<K, T, W> for Incremental<A> {
    type Contents = ValueState<A::Accumulator>;
    type Output = A::Output;

    #[inline]
    fn add_shared(&self, contents: &mut Self::Contents, record: &T, time: Timestamp) {
        self.0.add(contents.get_or_insert_with(|| self.0.empty()), record, time);
    }

    fn merge(&self, earlier: &mut Self::Contents, later: &mut Self::Contents) -> bool {
        if let Some(later) = later.get() {
            self.0.merge(earlier.get_or_insert_with(|| self.0.empty()), later);
        }
        false
    }

    #[inline]
    fn result(
        &mut self,
        _: &K,
        _: W,
        contents: &mut Self::Contents,
    ) -> Result<A::Output, BoxError> {
        self.0.result(contents.get().ok_or("a window has lost its accumulator")?)
    }

    fn clear(&self, contents: &mut Self::Contents) {
        contents.clear();
    }
}

/// Keeps every record, and shows them all to a closure.
#[derive(Clone)]
pub(crate) struct Buffered<F>(pub F);

impl<K, T: Stored + Clone, W, V: Send + 'static, F> WindowFunction<K, T, W> for Buffered<F>
where
    F: FnMut(&K, W, &[T]) -> V + Clone + Send + 'static,
{
    type Contents = ListState<T>;
    type Output = V;

    fn add_shared(&self, contents: &mut ListState<T>, record: &T, _: Timestamp) {
        contents.push(record.clone());
    }

    #[inline]
    fn add(&self, contents: &mut ListState<T>, record: T, _: Timestamp) {
        contents.push(record);
    }

    /// The shorter list moves, so a record moves only a logarithmic number of times.
    fn merge(&self, earlier: &mut ListState<T>, later: &mut ListState<T>) -> bool {
        let into_later = later.len() > earlier.len();
        let (kept, moved) = if into_later { (later, earlier) } else { (earlier, later) };
        kept.extend(moved.take());
        into_later
    }

    fn result(&mut self, key: &K, window: W, contents: &mut ListState<T>) -> Result<V, BoxError> {
        Ok((self.0)(key, window, contents.as_slice()))
    }

    fn clear(&self, contents: &mut ListState<T>) {
        contents.clear();
    }
}
