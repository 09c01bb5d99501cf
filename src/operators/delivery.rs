//! Puts a stream's records into the queue of an output, and holds the stream back while it is full.

use crate::connectors::Outlet;
use crate::error::BoxError;
use crate::runtime::{Host, Input, Output, Signal, Stage, StepContext, Verdict};
use crate::time::Timestamp;
use std::sync::Arc;
use std::time::Duration;
use swiftrill_state::Saver;

/// How long a full output waits for its first read, while the host waits for the job's end.
const FIRST_READ_PATIENCE: Duration = Duration::from_secs(30);

pub(crate) struct Delivery<T> {
    outlet: Arc<Outlet<T>>,
    /// It has found no room, and nothing passes it.
    refused: Option<T>,
    gives_up_at: Option<Timestamp>,
    /// Whether a replay may exceed the capacity. Restarts in a row must not pile theirs up.
    takes_replay: bool,
    host: Host,
}

impl<T> Delivery<T> {
    pub fn new(outlet: &Arc<Outlet<T>>, host: &Host) -> Self {
        Delivery {
            outlet: Arc::clone(outlet),
            refused: None,
            gives_up_at: None,
            takes_replay: !outlet.has_surplus(),
            host: host.clone(),
        }
    }

    fn deliver(&mut self, mut records: impl Iterator<Item = T>) {
        // A host that waits for the job to be ready, or to stop, may read only after that.
        let Host { hub, control, .. } = &self.host;
        let awaits_ready =
            self.takes_replay && control.is_replaying() && !self.outlet.has_been_read();
        let may_wait = !(hub.is_ending() || awaits_ready);
        let mut has_delivered = false;
        self.refused = records
            .try_for_each(|record| {
                self.outlet.offer(record, may_wait).map(|()| has_delivered = true)
            })
            .err();
        if has_delivered {
            self.outlet.reader.wake();
        }
    }

    /// A host that means to read after `run` or `wait` has returned would wait for ever.
    fn check_for_reader(&mut self, cx: &mut StepContext<'_>) -> Result<(), BoxError> {
        if self.outlet.has_been_read() || !self.host.hub.is_awaited() {
            return Ok(());
        }
        let now = self.host.now();
        let deadline = *self.gives_up_at.get_or_insert(now + FIRST_READ_PATIENCE);
        cx.agenda.wake_at(deadline);
        if now < deadline {
            return Ok(());
        }
        Err(format!(
            "it has been full for {FIRST_READ_PATIENCE:?} and never been read, so the job cannot \
             end: read it between `start` and `wait`, or use `collect`"
        )
        .into())
    }
}

impl<T: 'static> Stage for Delivery<T> {
    type In = T;
    type Out = Output<()>;

    fn records(
        &mut self,
        input: &mut Input<T>,
        count: usize,
        _: &mut Self::Out,
        _: &mut Saver,
    ) -> Result<(), BoxError> {
        self.deliver(input.records().take(count).map(|record| record.value));
        Ok(())
    }

    fn signal(&mut self, _: &Signal, _: &mut Self::Out) -> Result<Verdict, BoxError> {
        Ok(if self.is_full() { Verdict::Wait } else { Verdict::Pass })
    }

    fn poll(&mut self, _: &mut Self::Out, cx: &mut StepContext<'_>) -> Result<bool, BoxError> {
        let Some(record) = self.refused.take() else { return Ok(false) };
        self.deliver(std::iter::once(record));
        if self.is_full() {
            self.check_for_reader(cx)?;
        }
        Ok(!self.is_full())
    }

    fn is_full(&self) -> bool {
        self.refused.is_some()
    }
}
