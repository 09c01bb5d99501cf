//! Tells those who wait for numbered records whether they became durable, or never will be known to.

use super::level::Level;
use super::sync::Mutex;
use std::ops::Range;
use std::sync::PoisonError;

pub(crate) struct Receipts<E> {
    /// Every number below this is either durable or void.
    settled: Level,
    /// In order. It is locked around each raise, so that a void never covers what was confirmed.
    voids: Mutex<Voids<E>>,
}

struct Voids<E> {
    ranges: Vec<(Range<u64>, E)>,
    settled: u64,
}

impl<E> Default for Receipts<E> {
    fn default() -> Self {
        let voids = Mutex::new(Voids { ranges: Vec::new(), settled: 0 });
        Receipts { settled: Level::default(), voids }
    }
}

impl<E: Clone> Receipts<E> {
    /// All numbers below `end` that are still open are durable.
    pub fn confirm(&self, end: u64) {
        self.settle(end, None);
    }

    /// All numbers below `end` that are still open may have been lost.
    pub fn void(&self, end: u64, cause: E) {
        self.settle(end, Some(cause));
    }

    fn settle(&self, end: u64, cause: Option<E>) {
        let mut voids = self.voids.lock().unwrap_or_else(PoisonError::into_inner);
        let open = voids.settled..end;
        voids.settled = voids.settled.max(end);
        voids.ranges.extend(cause.filter(|_| !open.is_empty()).map(|cause| (open, cause)));
        drop(voids);
        self.settled.raise(end);
    }

    pub fn is_awaited(&self) -> bool {
        self.settled.wanted() < u64::MAX
    }

    pub async fn settled(&self, numbers: &Range<u64>) {
        self.settled.reach(numbers.end).await;
    }

    /// There is none until all of them are settled.
    pub fn verdict(&self, numbers: &Range<u64>) -> Option<Result<(), E>> {
        let voids = self.voids.lock().unwrap_or_else(PoisonError::into_inner);
        let first = voids.ranges.partition_point(|(void, _)| void.end <= numbers.start);
        let void = voids.ranges.get(first).filter(|(void, _)| void.start < numbers.end);
        (numbers.end <= voids.settled).then(|| void.map_or(Ok(()), |(_, cause)| Err(cause.clone())))
    }
}
