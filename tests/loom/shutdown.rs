//! A push is either refused or read, and a close wakes a pusher that waits for room.

use crate::door::{Door, Refused};
use crate::level::Level;
use crate::{model, spawn};
use loom::future::block_on;
use loom::sync::Arc;
use loom::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// The parts of an input's lane, used in the same order. The queue is only its length.
#[derive(Default)]
struct Lane {
    door: Door,
    limit: Level,
    queued: AtomicU64,
    has_failed: AtomicBool,
}

impl Lane {
    fn with_room(room: u64) -> Arc<Self> {
        let lane = Lane::default();
        lane.limit.raise(room);
        Arc::new(lane)
    }

    /// Says whether the record was accepted.
    fn push(&self) -> bool {
        loop {
            let limit = self.limit.get();
            match self.door.admit(1, limit) {
                Ok(_) => break,
                Err(Refused::Closed) => return false,
                Err(Refused::Full) => block_on(self.limit.reach(limit.saturating_add(1))),
            }
        }
        self.queued.fetch_add(1, Relaxed);
        true
    }

    fn close(&self) {
        self.door.close();
        self.limit.raise(u64::MAX);
    }
}

#[test]
fn the_count_at_the_close_is_that_of_the_pushes_that_were_not_refused() {
    model(|| {
        let lane = Lane::with_room(2);
        let pushers = [spawn(&lane, Lane::push), spawn(&lane, Lane::push)];
        lane.close();
        let (to_read, is_final) = lane.door.admitted();
        let accepted: u64 = pushers.into_iter().map(|it| u64::from(it.join().unwrap())).sum();
        assert_eq!((to_read, is_final, lane.queued.load(Relaxed)), (accepted, true, accepted));
    });
}

#[test]
fn a_close_wakes_a_pusher_that_waits_for_room_and_refuses_it() {
    model(|| {
        let lane = Lane::with_room(0);
        spawn(&lane, Lane::close);
        assert!(!lane.push());
    });
}

#[test]
fn room_wakes_a_pusher_that_waits_for_it() {
    model(|| {
        let lane = Lane::with_room(0);
        spawn(&lane, |it| it.limit.raise(1));
        assert!(lane.push());
    });
}

#[test]
fn whoever_finds_it_closed_sees_why() {
    model(|| {
        let lane = Lane::with_room(1);
        spawn(&lane, |it| {
            it.has_failed.store(true, Relaxed);
            it.close();
        });
        let (_, is_closed) = lane.door.admitted();
        assert!(!is_closed || lane.has_failed.load(Relaxed));
    });
}
