//! Whoever waits on a ticket is woken, and gets one verdict that never changes.

use crate::level::Level;
use crate::receipts::Receipts;
use crate::{crowded_model, model, spawn};
use loom::future::block_on;
use loom::sync::Arc;
use loom::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::ops::Range;
use std::pin::pin;
use std::task::{Context, Waker};

type Tickets = Receipts<&'static str>;

fn wait(receipts: &Tickets, numbers: Range<u64>) -> Result<(), &'static str> {
    block_on(receipts.settled(&numbers));
    receipts.verdict(&numbers).expect("it is settled")
}

#[test]
fn a_confirmation_wakes_its_waiter() {
    model(|| {
        let receipts = Arc::new(Tickets::default());
        spawn(&receipts, |it| (1..=2).for_each(|end| it.confirm(end)));
        assert_eq!(wait(&receipts, 1..2), Ok(()));
    });
}

#[test]
fn a_void_takes_nothing_back_and_a_later_confirmation_does_not_undo_it() {
    model(|| {
        let receipts = Arc::new(Tickets::default());
        spawn(&receipts, |it| {
            it.confirm(1);
            it.void(2, "failed");
            it.confirm(3);
        });
        assert_eq!(wait(&receipts, 0..1), Ok(()));
        assert_eq!(wait(&receipts, 1..3), Err("failed"));
        assert_eq!(wait(&receipts, 2..3), Ok(()));
    });
}

#[test]
fn a_race_of_a_confirmation_and_a_void_has_one_winner() {
    crowded_model(|| {
        let receipts = Arc::new(Tickets::default());
        let settlers = [
            spawn(&receipts, |it| it.confirm(1)),
            spawn(&receipts, |it| it.void(u64::MAX, "ended")),
        ];
        let verdict = wait(&receipts, 0..1);
        settlers.into_iter().for_each(|it| it.join().unwrap());
        assert_eq!(receipts.verdict(&(0..1)), Some(verdict));
        assert_eq!(receipts.verdict(&(1..2)), Some(Err("ended")));
    });
}

#[test]
fn a_waiter_that_gives_up_leaves_nothing_and_hides_no_other() {
    crowded_model(|| {
        let receipts = Arc::new(Tickets::default());
        let gives_up = |it: &Tickets| {
            let _ = pin!(it.settled(&(0..1))).poll(&mut Context::from_waker(Waker::noop()));
        };
        let others = [spawn(&receipts, gives_up), spawn(&receipts, |it| it.confirm(2))];
        assert_eq!(wait(&receipts, 1..2), Ok(()));
        others.into_iter().for_each(|it| it.join().unwrap());
        assert!(!receipts.is_awaited());
    });
}

#[test]
fn whoever_sees_a_level_sees_what_came_before_its_raise() {
    model(|| {
        let shared = Arc::new((Level::default(), AtomicBool::new(false)));
        spawn(&shared, |(level, is_done)| {
            is_done.store(true, Relaxed);
            level.raise(1);
        });
        block_on(shared.0.reach(1));
        assert!(shared.1.load(Relaxed));
    });
}
