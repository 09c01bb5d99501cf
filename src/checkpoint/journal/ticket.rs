//! What a push returns, and what settles it.

use crate::error::{Error, ErrorKind, Result};
use crate::hub::{Hub, Patience};
use crate::wait::{self, Parker, Receipts};
use std::fmt;
use std::ops::Range;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// Settles the tickets of the journal, or those of one queue of a volatile input.
pub(crate) struct Issuer {
    pub receipts: Receipts<Error>,
    pub hub: Arc<Hub>,
    /// The journal's thread, which writes at once for someone who waits.
    scribe: Option<Arc<Parker>>,
    /// Whether no ticket is settled unless a worker takes a step.
    pub needs_workers: AtomicBool,
}

impl Issuer {
    pub fn new(hub: &Arc<Hub>, is_stored: bool, scribe: Option<Arc<Parker>>) -> Arc<Self> {
        let receipts = Receipts::default();
        if !is_stored {
            let problem =
                "a push can be durable only with a state directory: set `Config::state_dir`";
            receipts.void(u64::MAX, Error::new(ErrorKind::InvalidJob, problem));
        }
        Arc::new(Issuer { receipts, hub: Arc::clone(hub), scribe, needs_workers: true.into() })
    }
}

/// Stands for one push. Wait on it, or await it, to know that the push will survive a power cut.
/// Dropping it changes nothing.
///
/// A journalled push is durable once the journal is synced. One sync serves all who wait, and
/// covers every earlier push into the job's journalled inputs, so wait for the last of a series. A
/// volatile push is durable with the checkpoint that covers it.
///
/// ```
/// use swiftrill::{Config, Job};
///
/// let dir = tempfile::tempdir()?;
/// let job = Job::new(Config::new().state_dir(dir.path()));
/// let (orders, _) = job.input::<u64>("orders");
/// let running = job.start()?;
///
/// let ticket = orders.push(42)?;
/// ticket.wait()?;
/// assert!(ticket.is_durable());
/// # Ok::<(), swiftrill::BoxError>(())
/// ```
#[derive(Clone)]
pub struct Ticket {
    issuer: Arc<Issuer>,
    numbers: Range<u64>,
}

impl Ticket {
    #[inline]
    pub(crate) fn new(issuer: &Arc<Issuer>, numbers: Range<u64>) -> Self {
        Ticket { issuer: Arc::clone(issuer), numbers }
    }

    /// Whether the push is known to be durable by now.
    pub fn is_durable(&self) -> bool {
        matches!(self.issuer.receipts.verdict(&self.numbers), Some(Ok(())))
    }

    /// Waits until the push is durable, for as long as the disk takes.
    ///
    /// # Errors
    ///
    /// The job's error, if it failed or ended first. The push may then have counted or not. A job
    /// with no state directory makes nothing durable.
    pub fn wait(&self) -> Result<()> {
        self.wait_within(Duration::MAX)
    }

    /// As [`wait`](Self::wait), for at most `timeout`.
    ///
    /// # Errors
    ///
    /// Also [`ErrorKind::Timeout`], after which the ticket can be waited on again.
    pub fn wait_within(&self, timeout: Duration) -> Result<()> {
        let (hub, durable) = (&self.issuer.hub, self.durable_within(timeout));
        // The thread of an inline job can wait for that of the journal.
        let needs_job = self.issuer.needs_workers.load(Ordering::Acquire) || hub.is_simulated();
        if needs_job { hub.block_on(durable)? } else { wait::block_on(durable) }
    }

    /// The async form of [`wait_within`](Self::wait_within).
    pub async fn durable_within(&self, timeout: Duration) -> Result<()> {
        self.durable(&self.issuer.hub.patience(timeout)).await
    }

    pub(crate) async fn durable(&self, patience: &Patience<'_>) -> Result<()> {
        let Issuer { receipts, scribe, .. } = &*self.issuer;
        let mut settled = pin!(receipts.settled(&self.numbers));
        let settled = std::future::poll_fn(|cx| {
            let polled = settled.as_mut().poll(cx);
            scribe.iter().filter(|_| polled.is_pending()).for_each(|scribe| scribe.unpark());
            polled
        });
        // A failure settles it too, once the journal has written what it can.
        patience.through_restarts().guard("sync of the push", settled).await?;
        receipts.verdict(&self.numbers).expect("it is settled")
    }
}

impl IntoFuture for Ticket {
    type Output = Result<()>;
    type IntoFuture = Pin<Box<dyn Future<Output = Result<()>> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move { self.durable_within(Duration::MAX).await })
    }
}

impl fmt::Debug for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ticket").field("is_durable", &self.is_durable()).finish_non_exhaustive()
    }
}
