//! Whoever asks gets the first reply or the job's failure, and is never left waiting.

use crate::level::Level;
use crate::slot::Slot;
use crate::{crowded_model, model, spawn};
use futures_util::future::{Either, select};
use loom::future::block_on;
use loom::sync::Arc;
use std::pin::pin;

#[derive(Default)]
struct Call {
    reply: Slot<u8>,
    failures: Level,
}

impl Call {
    /// As a patience guards a wait: the reply wins if both are there.
    fn wait(&self) -> Option<u8> {
        match block_on(select(pin!(self.reply.take()), self.failures.reach(1))) {
            Either::Left((reply, _)) => Some(reply),
            Either::Right(_) => None,
        }
    }
}

#[test]
fn a_reply_wakes_its_waiter() {
    model(|| {
        let call = Arc::new(Call::default());
        spawn(&call, |it| it.reply.fill(1));
        assert_eq!(call.wait(), Some(1));
    });
}

#[test]
fn a_failure_wakes_a_waiter_that_gets_no_reply() {
    model(|| {
        let call = Arc::new(Call::default());
        spawn(&call, |it| it.failures.raise(1));
        assert_eq!(call.wait(), None);
    });
}

#[test]
fn a_reply_that_loses_to_a_failure_is_still_whole() {
    crowded_model(|| {
        let call = Arc::new(Call::default());
        spawn(&call, |it| it.reply.fill(1));
        spawn(&call, |it| it.failures.raise(1));
        assert_eq!(call.wait().unwrap_or_else(|| block_on(call.reply.take())), 1);
    });
}

#[test]
fn the_first_reply_wins() {
    model(|| {
        let call = Arc::new(Call::default());
        spawn(&call, |it| it.reply.fill(1));
        let second = spawn(&call, |it| {
            let is_too_late = !it.reply.is_empty();
            it.reply.fill(2);
            is_too_late
        });
        let reply = block_on(call.reply.take());
        assert!(reply == 1 || !second.join().unwrap());
    });
}
