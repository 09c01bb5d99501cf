//! The very files of `src/wait`, in every interleaving with a few preemptions.
//!
//! A lost wake-up leaves a thread asleep for good, which loom, whose waits never time out, reports
//! as a deadlock.

#[path = "../../src/wait/door.rs"]
mod door;
#[path = "../../src/wait/level.rs"]
mod level;
#[path = "../../src/wait/parker.rs"]
mod parker;
#[path = "../../src/wait/receipts.rs"]
mod receipts;
#[path = "../../src/wait/slot.rs"]
mod slot;

mod parking;
mod replies;
mod shutdown;
mod tickets;

use loom::sync::Arc;
use loom::thread::JoinHandle;

/// Those files take their primitives from here.
mod sync {
    pub use loom::sync::{Condvar, Mutex, atomic};

    pub struct AtomicWaker(loom::future::AtomicWaker);

    impl AtomicWaker {
        pub fn new() -> Self {
            AtomicWaker(loom::future::AtomicWaker::new())
        }

        pub fn register(&self, waker: &std::task::Waker) {
            self.0.register_by_ref(waker);
        }

        pub fn wake(&self) {
            self.0.wake();
        }
    }
}

fn model(scenario: impl Fn() + Send + Sync + 'static) {
    model_within(3, scenario);
}

/// Three threads that take locks have too many interleavings for a third preemption.
fn crowded_model(scenario: impl Fn() + Send + Sync + 'static) {
    model_within(2, scenario);
}

fn model_within(preemptions: usize, scenario: impl Fn() + Send + Sync + 'static) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(preemptions);
    model.check(scenario);
}

fn spawn<S: 'static, R: 'static>(
    shared: &Arc<S>,
    act: impl FnOnce(&S) -> R + 'static,
) -> JoinHandle<R> {
    let shared = Arc::clone(shared);
    loom::thread::spawn(move || act(&shared))
}
