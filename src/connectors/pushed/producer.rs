//! The handle for the one hottest thread.

use super::load::Load;
use super::offer::{Offer, Ring};
use super::{Input, PushError};
use crate::checkpoint::Ticket;
use std::fmt;
use std::time::Duration;

/// Pushes as an [`Input`] does, from one thread, through an SPSC ring that no other handle shares.
///
/// Its records keep their order, but have none among those of other handles. A journalled input
/// has one order for all its handles, so there a producer shares their queue.
///
/// ```
/// use swiftrill::{Config, Job};
///
/// let job = Job::new(Config::new());
/// let (ticks, stream) = job.volatile_input::<u64>("ticks");
/// let seen = stream.collect();
/// let running = job.start()?;
///
/// let mut producer = ticks.producer();
/// std::thread::spawn(move || (0..3).try_for_each(|tick| producer.push(tick).map(drop)))
///     .join()
///     .unwrap()?;
/// running.stop()?;
/// assert_eq!(seen.take(), [0, 1, 2]);
/// # Ok::<(), swiftrill::BoxError>(())
/// ```
pub struct Producer<T> {
    ring: Option<Ring<T>>,
    input: Input<T>,
}

impl<T> Producer<T> {
    pub(super) fn new(input: Input<T>) -> Self {
        Producer { ring: input.0.journalled.is_none().then(|| input.0.add_ring()), input }
    }

    #[inline]
    fn offer<L: Load<T>>(&mut self, load: L) -> Offer<'_, T, L> {
        Offer::new(&self.input.0, self.ring.as_mut(), load)
    }

    /// As [`Input::push`].
    #[inline]
    pub fn push(&mut self, record: T) -> Result<Ticket, PushError<T>> {
        self.offer(Some(record)).block()
    }

    /// As [`Input::try_push`].
    #[inline]
    pub fn try_push(&mut self, record: T) -> Result<Ticket, PushError<T>> {
        self.offer(Some(record)).attempt()
    }

    /// As [`Input::push_async`].
    pub async fn push_async(&mut self, record: T) -> Result<Ticket, PushError<T>> {
        let Producer { ring, input: Input(ingress) } = self;
        let patience = ingress.hub.patience(Duration::MAX);
        Offer::new(ingress, ring.as_mut(), Some(record)).persist(&patience).await
    }

    /// As [`Input::push_all`].
    pub fn push_all(&mut self, records: Vec<T>) -> Result<Ticket, PushError<Vec<T>>> {
        self.offer(records.into_iter()).block()
    }
}

impl<T> Drop for Producer<T> {
    fn drop(&mut self) {
        self.ring.iter().for_each(|(_, lane)| lane.close());
    }
}

impl<T> fmt::Debug for Producer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Producer").field(&self.input).finish()
    }
}
