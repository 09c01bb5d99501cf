//! The handle that sends an event and waits for the job's answer to it.

use super::request::Outcome;
use super::{CallError, Input, PushError, Request};
use crate::checkpoint::Ticket;
use crate::error::{Error, ErrorKind};
use std::fmt;
use std::time::Duration;

/// Sends events `T` into a job, and gets its reply `R` to each. Clone it for each thread or task.
///
/// With a journal, a reply is given only once its event is durable, so the job forgets nothing
/// that it has answered.
///
/// ```
/// use swiftrill::{Config, Job, ValueState, secs};
///
/// let job = Job::new(Config::new());
/// let (deposits, requests) = job.requests::<(char, u64), u64>("deposits");
/// let _ = requests.key_by(|deposit| deposit.0).process_fn::<_, ()>(
///     "balances",
///     |deposit, balance: &mut ValueState<u64>, _| {
///         let new = balance.get().unwrap_or(&0) + deposit.1;
///         balance.set(new);
///         deposit.reply(new);
///         Ok(())
///     },
/// );
///
/// let running = job.start()?;
/// assert_eq!(deposits.ask(('a', 5), secs(10))?, 5);
/// assert_eq!(deposits.ask(('a', 2), secs(10))?, 7);
/// # Ok::<(), swiftrill::BoxError>(())
/// ```
pub struct Requester<T, R: 'static> {
    pub(crate) input: Input<Request<T, R>>,
    waits_for_journal: bool,
}

fn event_of<T, R>(refusal: PushError<Request<T, R>>) -> PushError<T> {
    refusal.map(|request| request.into_parts().0)
}

impl<T, R> Requester<T, R> {
    pub(crate) fn new(input: Input<Request<T, R>>) -> Self {
        let waits_for_journal = input.0.journalled.is_some() && input.0.journal.is_stored;
        Requester { input, waits_for_journal }
    }

    /// A handle that gets its replies without waiting for the disk. A crash can then make the job
    /// forget an event that it has answered in the last few milliseconds.
    pub fn without_journal_wait(&self) -> Self {
        Requester { input: self.input.clone(), waits_for_journal: false }
    }

    /// Sends `event`, and waits up to `timeout` for room, for the reply and for the journal.
    ///
    /// # Errors
    ///
    /// [`CallError`] tells whether the event has counted. A thread that the job needs is refused
    /// with [`PushError::Failed`]: see [`Inline::ask`](crate::Inline::ask).
    pub fn ask(&self, event: T, timeout: Duration) -> Result<R, CallError<T>> {
        let hub = &self.input.0.hub;
        if hub.is_own_thread() {
            return Err(PushError::Failed(event, crate::hub::would_block()).into());
        }
        crate::wait::block_on(self.ask_async(event, timeout))
    }

    /// The async form of [`ask`](Self::ask), for any runtime. If it is dropped before it is ready,
    /// the event may have counted.
    pub async fn ask_async(&self, event: T, timeout: Duration) -> Result<R, CallError<T>> {
        let patience = self.input.0.hub.patience(timeout);
        let (request, pending) = Request::asked(event);
        let ticket = self.input.offer(Some(request)).persist(&patience).await.map_err(event_of)?;
        let settle = async {
            let outcome = patience.guard("reply", pending.outcome.take()).await?;
            if matches!(outcome, Outcome::Dropped) {
                patience.check()?;
                if self.input.0.hub.is_cancelled() {
                    return Err(Error::new(ErrorKind::Ended, "the job was cancelled"));
                }
            }
            if self.waits_for_journal {
                ticket.durable(&patience).await?;
            }
            Ok(outcome)
        };
        match settle.await.map_err(CallError::MayHaveCounted)? {
            Outcome::Reply(reply) => Ok(reply),
            Outcome::Duplicate => Err(CallError::Duplicate),
            Outcome::Dropped => Err(CallError::Unanswered),
        }
    }

    /// Sends `event` with nobody waiting for its reply, as [`Input::push`] does.
    pub fn tell(&self, event: T) -> Result<Ticket, PushError<T>> {
        self.input.push(Request::unasked(event)).map_err(event_of)
    }

    /// The input behind it, to close it or to push a watermark.
    pub fn input(&self) -> &Input<Request<T, R>> {
        &self.input
    }
}

impl<T, R> Clone for Requester<T, R> {
    fn clone(&self) -> Self {
        Requester { input: self.input.clone(), waits_for_journal: self.waits_for_journal }
    }
}

impl<T, R> fmt::Debug for Requester<T, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Requester").field(&self.input).finish()
    }
}
