//! An aggregate over a whole job, which any of its functions can add to.

use super::Aggregate;
use crate::checkpoint::{Restored, Share, Snapshot, Tally};
use crate::error::{BoxError, Result};
use crate::runtime::lock;
use crate::time::Timestamp;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use swiftrill_state::{Layout, Progress, StateId, Stored, encode_value};

/// Up to this many workers never wait for one another.
const SHARDS: usize = 32;

/// A counter, sum, minimum, histogram or any other [`Aggregate`] of values `T` over a whole job.
///
/// [`Job::accumulator`](crate::Job::accumulator) makes it. Clone it into the job's functions, and
/// read it from any thread while the job runs, or from the [`Report`](crate::Report). It is part
/// of the checkpoints, so what a function adds on its worker counts once, across crashes too.
///
/// ```
/// use swiftrill::{Config, Job, count, max};
///
/// let job = Job::new(Config::new());
/// let lines = job.accumulator("line-count", count());
/// let longest = job.accumulator("longest", max(|length: &usize| *length));
/// let handles = (lines.clone(), longest.clone());
/// job.iter("lines", ["a swift", "little rill"]).for_each(move |line| {
///     handles.0.add(());
///     handles.1.add(line.len());
/// });
/// let report = job.run()?;
/// assert_eq!(report.accumulator::<u64>("line-count"), Some(2));
/// assert_eq!(longest.get()?, Some(11));
/// # Ok::<(), swiftrill::BoxError>(())
/// ```
pub struct Accumulator<T, R>(Arc<dyn Accumulating<T, R>>);

trait Accumulating<T, R>: Send + Sync {
    fn add(&self, value: &T);
    fn get(&self) -> Result<Option<R>, BoxError>;
}

impl<T: 'static, R: Stored> Accumulator<T, R> {
    pub(crate) fn new(
        name: &str,
        aggregate: impl Aggregate<T, Output = R>,
    ) -> (Self, Arc<dyn Tally>) {
        let shard = |_| Shard(Mutex::new((aggregate.clone(), [None, None])));
        let shards = Arc::new(Shards {
            name: name.into(),
            shards: (0..SHARDS).map(shard).collect(),
            closed: Mutex::new((aggregate, None)),
            has_run: false.into(),
            values: PhantomData,
        });
        (Accumulator(Arc::clone(&shards) as _), shards)
    }

    /// Adds a value.
    pub fn add(&self, value: T) {
        self.0.add(&value);
    }

    /// The result so far, unless nothing has been added.
    ///
    /// # Errors
    ///
    /// That of the aggregate, such as a sum that does not fit its type.
    pub fn get(&self) -> Result<Option<R>, BoxError> {
        self.0.get()
    }
}

impl<T, R> Clone for Accumulator<T, R> {
    fn clone(&self) -> Self {
        Accumulator(Arc::clone(&self.0))
    }
}

#[repr(align(128))]
struct Shard<A, V>(Mutex<(A, [Option<V>; 2])>);

struct Shards<T, A: Aggregate<T>> {
    name: String,
    shards: Vec<Shard<A, A::Accumulator>>,
    /// What the checkpoints so far cover. It is locked before any shard.
    closed: Mutex<(A, Option<A::Accumulator>)>,
    has_run: AtomicBool,
    values: PhantomData<fn(T)>,
}

fn merge<T, A: Aggregate<T>>(
    aggregate: &A,
    into: &mut Option<A::Accumulator>,
    part: &Option<A::Accumulator>,
) {
    if let Some(part) = part {
        aggregate.merge(into.get_or_insert_with(|| aggregate.empty()), part);
    }
}

impl<T, A: Aggregate<T>> Accumulating<T, A::Output> for Shards<T, A> {
    fn add(&self, value: &T) {
        let Share { worker, half } = Share::current();
        let (aggregate, halves) = &mut *lock(&self.shards[worker % SHARDS].0);
        aggregate.add(halves[half].get_or_insert_with(|| aggregate.empty()), value, Timestamp::MIN);
    }

    fn get(&self) -> Result<Option<A::Output>, BoxError> {
        let (aggregate, closed) = &*lock(&self.closed);
        let mut whole = None;
        merge(aggregate, &mut whole, closed);
        for shard in &self.shards {
            lock(&shard.0).1.iter().for_each(|half| merge(aggregate, &mut whole, half));
        }
        whole.map(|whole| aggregate.result(&whole)).transpose()
    }
}

impl<T, A: Aggregate<T, Output: Stored>> Tally for Shards<T, A> {
    fn name(&self) -> &str {
        &self.name
    }

    fn layout(&self) -> Layout {
        Layout::of::<A::Accumulator>()
    }

    fn restore(&self, restored: &Restored, state: StateId) -> Result<()> {
        // A run that has failed may have left additions that no checkpoint covers.
        if self.has_run.swap(true, Ordering::Relaxed) {
            self.shards.iter().for_each(|shard| lock(&shard.0).1 = [None, None]);
        }
        lock(&self.closed).1 = restored.kept(state)?.pop().map(|(_, total)| total);
        Ok(())
    }

    fn close(&self, half: usize, state: StateId) -> Result<Option<Progress>, BoxError> {
        let (aggregate, closed) = &mut *lock(&self.closed);
        for shard in &self.shards {
            let part = lock(&shard.0).1[half].take();
            merge(aggregate, closed, &part);
        }
        closed.as_ref().map(|total| Snapshot::encode(state, "", total)).transpose()
    }

    fn result(&self) -> Result<Option<Vec<u8>>, BoxError> {
        let Some(result) = self.get()? else { return Ok(None) };
        let mut bytes = Vec::new();
        encode_value(&result, &mut bytes)?;
        Ok(Some(bytes))
    }
}
