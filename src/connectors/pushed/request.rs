//! An event on its way through the job, with the way back to whoever asked.

use crate::hub::after_step;
use crate::wait::Slot;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

pub(super) enum Outcome<R> {
    Reply(R),
    Duplicate,
    Dropped,
}

pub(super) struct Pending<R> {
    pub outcome: Slot<Outcome<R>>,
    responders: AtomicUsize,
}

/// An event `T` whose sender waits for a reply `R`. It derefs to the event.
///
/// It can go through any operator. Clones share the way back, and the first reply wins. Only the
/// event is stored, so after a crash nobody is waiting, and a reply does nothing.
#[derive(Debug)]
pub struct Request<T, R: 'static> {
    event: T,
    responder: Responder<R>,
}

/// The way back of a [`Request`], apart from its event. When the last clone is dropped with no
/// reply, the sender is told so at once.
pub struct Responder<R: 'static>(Option<Arc<Pending<R>>>);

impl<T, R> Request<T, R> {
    pub(super) fn asked(event: T) -> (Self, Arc<Pending<R>>) {
        let pending = Arc::new(Pending { outcome: Slot::default(), responders: 1.into() });
        (Request { event, responder: Responder(Some(Arc::clone(&pending))) }, pending)
    }

    pub(super) fn unasked(event: T) -> Self {
        Request { event, responder: Responder(None) }
    }

    pub(super) fn refuse(self) {
        self.responder.0.iter().for_each(|pending| pending.outcome.fill(Outcome::Duplicate));
    }

    /// Gives the sender its answer. It never waits.
    pub fn reply(&self, reply: R) {
        self.responder.reply(reply);
    }

    /// Replaces the event, and keeps the way back.
    pub fn map<U>(self, map: impl FnOnce(T) -> U) -> Request<U, R> {
        Request { event: map(self.event), responder: self.responder }
    }

    /// The event, and the way back.
    pub fn into_parts(self) -> (T, Responder<R>) {
        (self.event, self.responder)
    }
}

impl<R> Responder<R> {
    /// As [`Request::reply`].
    pub fn reply(&self, reply: R) {
        if let Some(pending) = &self.0 {
            pending.outcome.fill(Outcome::Reply(reply));
        }
    }
}

impl<R> Clone for Responder<R> {
    fn clone(&self) -> Self {
        self.0.iter().for_each(|it| _ = it.responders.fetch_add(1, Ordering::Relaxed));
        Responder(self.0.clone())
    }
}

impl<R> Drop for Responder<R> {
    fn drop(&mut self) {
        if let Some(pending) = self.0.take()
            && pending.responders.fetch_sub(1, Ordering::AcqRel) == 1
            && pending.outcome.is_empty()
        {
            after_step(move || pending.outcome.fill(Outcome::Dropped));
        }
    }
}

impl<R> fmt::Debug for Responder<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Responder").finish_non_exhaustive()
    }
}

impl<T: Clone, R> Clone for Request<T, R> {
    fn clone(&self) -> Self {
        Request { event: self.event.clone(), responder: self.responder.clone() }
    }
}

impl<T, R> Deref for Request<T, R> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.event
    }
}

impl<T, R> DerefMut for Request<T, R> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.event
    }
}

impl<T: Serialize, R> Serialize for Request<T, R> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.event.serialize(serializer)
    }
}

impl<'de, T: Deserialize<'de>, R> Deserialize<'de> for Request<T, R> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::deserialize(deserializer).map(Request::unasked)
    }
}
