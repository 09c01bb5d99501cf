//! Pushing into a job that runs on the caller's thread.

use crate::checkpoint::Ticket;
use crate::connectors::{CallError, Input, PushError, Requester};
use crate::runtime::Inline;
use std::time::Duration;

impl Inline {
    /// Pushes `record`, and runs the job until all that follows from it has been done.
    ///
    /// It returns sooner only if the job must wait for something outside: an async request, a sink
    /// that is not ready, or an output that is full.
    ///
    /// # Errors
    ///
    /// If the record is refused, which includes a queue that such a wait has filled. Or if the job
    /// has failed, on this record or before.
    #[inline]
    pub fn push<T>(&mut self, input: &Input<T>, record: T) -> Result<Ticket, CallError<T>> {
        if let Err(error) = self.check_owns(&input.0.hub) {
            return Err(PushError::Failed(record, error).into());
        }
        let ticket = match input.try_push(record) {
            Err(PushError::Full(record)) => {
                // If this fails, so does the push.
                let _ = self.flow(|| true);
                input.try_push(record)?
            }
            pushed => pushed?,
        };
        let lane = &input.0.lane;
        let (admitted, _) = lane.door.0.admitted();
        self.flow(|| lane.taken() >= admitted).map_err(CallError::MayHaveCounted)?;
        Ok(ticket)
    }

    /// As [`Requester::ask`].
    pub fn ask<T, R>(
        &mut self,
        requester: &Requester<T, R>,
        event: T,
        timeout: Duration,
    ) -> Result<R, CallError<T>> {
        self.block_on(requester.ask_async(event, timeout))
    }
}
