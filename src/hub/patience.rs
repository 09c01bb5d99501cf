//! How long one call of the host waits.

use super::{ENDED, Hub};
use crate::error::{Error, ErrorKind, Result};
use crate::wait::Due;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

/// Lasts until its timeout, or until the job next fails or ends.
pub(crate) struct Patience<'a> {
    hub: &'a Hub,
    timeout: Duration,
    due: Due,
    /// The count of failures that ends it.
    failure: u64,
}

impl Hub {
    /// Take it before the request is sent, so that no failure in between goes unseen.
    /// [`Duration::MAX`] is no timeout.
    pub fn patience(&self, timeout: Duration) -> Patience<'_> {
        let due = self.timer.after(if self.is_simulated() { Duration::MAX } else { timeout });
        Patience { hub: self, timeout, due, failure: self.failures.get().saturating_add(1) }
    }
}

impl Patience<'_> {
    /// The job's error, if it has failed or ended since this began.
    pub fn check(&self) -> Result<()> {
        if self.hub.failures.get() < self.failure { Ok(()) } else { Err(self.hub.error()) }
    }

    /// The same patience, which a failure that the job restarts from does not end.
    pub fn through_restarts(&self) -> Self {
        Patience { failure: ENDED, ..*self }
    }

    /// Waits for `future`, which wins if it is ready too. `what` completes "no ... came".
    pub async fn guard<F: Future>(&self, what: &str, future: F) -> Result<F::Output> {
        let (mut future, mut failed) = (pin!(future), pin!(self.hub.failures.reach(self.failure)));
        let mut passed = pin!(self.hub.timer.sleep_until(self.due));
        std::future::poll_fn(|cx| {
            if let Poll::Ready(output) = future.as_mut().poll(cx) {
                return Poll::Ready(Ok(output));
            }
            let passed = passed.as_mut().poll(cx);
            // After the timer, which the job's end stops.
            if failed.as_mut().poll(cx).is_ready() {
                return Poll::Ready(Err(self.hub.error()));
            }
            passed.map(|slept| {
                slept.map_err(Error::no_thread)?;
                let message = format!("no {what} came within {:?}", self.timeout);
                Err(Error::new(ErrorKind::Timeout, message))
            })
        })
        .await
    }
}
