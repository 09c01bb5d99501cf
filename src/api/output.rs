//! Streams that the host reads through a handle.

use super::Stream;
use crate::connectors::{Outlet, Output};
use crate::operators::delivery::Delivery;
use crate::runtime::staged;
use std::sync::Arc;

/// The queue is allocated whole, so a capacity meant as "no limit" must not reach the allocator.
const MOST_BYTES: usize = 1 << 30;

impl<T: Send + 'static> Stream<T> {
    /// Hands the records to the host, through a queue of `capacity` records.
    ///
    /// A full queue holds the job back, checkpoints included, and nothing is lost. While the job
    /// replays its journal, and once it is told to stop or drain, the queue takes all that comes,
    /// so it can be read afterwards.
    pub fn output(self, capacity: usize) -> Output<T> {
        self.deliver(capacity, false)
    }

    /// As [`output`](Self::output), but it never holds the job back: a full queue drops its oldest
    /// record, and [counts](Output::dropped) it.
    pub fn lossy_output(self, capacity: usize) -> Output<T> {
        self.deliver(capacity, true)
    }

    fn deliver(self, mut capacity: usize, drops_oldest: bool) -> Output<T> {
        let (label, most) = (self.label("output"), MOST_BYTES / size_of::<(usize, T)>());
        if !(1..=most).contains(&capacity) {
            self.graph
                .mistake(format!("{label} has room for {capacity}, and can have 1 to {most}"));
            capacity = 1;
        }
        let outlet = Arc::new(Outlet::new(capacity, drops_oldest));
        let output = Output::new(Arc::clone(&outlet), self.graph.hub());
        drop(self.then(&label, Vec::new(), move |input, out, setup| {
            Ok(staged(input, Delivery::new(&outlet, &setup.host), out))
        }));
        output
    }
}
