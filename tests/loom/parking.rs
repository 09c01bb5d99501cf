//! The park and wake protocol loses no wake-up.
//!
//! Work is published with relaxed operations, so that only the parker's own fences order anything.

use crate::model;
use crate::parker::Parker;
use loom::sync::Arc;
use loom::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

/// Each waker publishes that many items, one by one, while the worker parks until it has them all.
fn check(items_of_wakers: &'static [usize]) {
    model(move || {
        let parker = Arc::new(Parker::default());
        let spawn_waker = |&items: &usize| {
            let queue = Arc::new(AtomicUsize::new(0));
            let (parker, published) = (Arc::clone(&parker), Arc::clone(&queue));
            loom::thread::spawn(move || {
                for item in 1..=items {
                    published.store(item, Relaxed);
                    parker.unpark();
                }
            });
            queue
        };
        let queues: Vec<_> = items_of_wakers.iter().map(spawn_waker).collect();
        let (mut taken, total) = (0, items_of_wakers.iter().sum());
        while taken < total {
            parker.park(|| {
                let published = queues.iter().map(|queue| queue.load(Relaxed)).sum();
                let has_work = std::mem::replace(&mut taken, published) < published;
                if has_work { Duration::ZERO } else { Duration::MAX }
            });
        }
        assert_eq!(taken, total);
    });
}

#[test]
fn work_published_while_the_worker_parks_wakes_it() {
    check(&[1]);
}

#[test]
fn a_worker_that_parks_again_is_woken_again() {
    check(&[3]);
}

#[test]
fn neither_of_two_wakers_is_lost() {
    check(&[1, 1]);
}
