//! Windows of so many records of a key, whatever their times.

use super::function::WindowFunction;
use crate::error::BoxError;
use crate::operators::Aggregate;
use crate::operators::keyed::{Call, KeyedLogic};
use crate::runtime::Output;
use crate::time::Timestamp;
use swiftrill_state::{Key, ListState, Stored, ValueState};

pub(crate) struct Counted<F, Contents> {
    pub size: u64,
    /// Fires on every so many records.
    pub every: u64,
    pub function: F,
    /// For sliding windows: drops the records that have slid out. Without it, firing empties.
    pub evict: Option<fn(&mut Contents, u64)>,
}

impl<K: Key, T, F: WindowFunction<K, T, ()>> KeyedLogic<K, T> for Counted<F, F::Contents> {
    type Cell = (F::Contents, ValueState<u64>);
    type Out = Output<(K, F::Output)>;

    fn on_record(
        &mut self,
        call: Call<'_, K>,
        record: T,
        (contents, seen): &mut Self::Cell,
        out: &mut Self::Out,
    ) -> Result<(), BoxError> {
        self.function.add(contents, record, call.time);
        self.evict.iter().for_each(|evict| evict(contents, self.size));
        let count = seen.get_or_default();
        *count += 1;
        if *count == self.every {
            seen.clear();
            out.push(call.time, (call.key.clone(), self.function.result(call.key, (), contents)?));
            if self.evict.is_none() {
                self.function.clear(contents);
            }
        }
        Ok(())
    }
}

/// Keeps the records with their times, and aggregates them anew for each firing.
#[derive(Clone)]
pub(crate) struct Refolded<A>(pub A);

impl<K, T: Stored + Clone, A: Aggregate<T>> WindowFunction<K, T, ()> for Refolded<A> {
    type Contents = ListState<(Timestamp, T)>;
    type Output = A::Output;

    fn add_shared(&self, contents: &mut Self::Contents, record: &T, time: Timestamp) {
        contents.push((time, record.clone()));
    }

    fn merge(&self, earlier: &mut Self::Contents, later: &mut Self::Contents) -> bool {
        earlier.extend(later.take());
        false
    }

    fn result(
        &mut self,
        _: &K,
        (): (),
        contents: &mut Self::Contents,
    ) -> Result<A::Output, BoxError> {
        let mut accumulator = self.0.empty();
        contents.iter().for_each(|(time, record)| self.0.add(&mut accumulator, record, *time));
        self.0.result(&accumulator)
    }

    fn clear(&self, contents: &mut Self::Contents) {
        contents.clear();
    }
}
