//! Feeds a sink's writer, and ties its output to the checkpoint.

use crate::checkpoint::{Control, Message, Prepared, Snapshot};
use crate::connectors::{Sink, Writer};
use crate::error::{BoxError, Error};
use crate::runtime::{Input, Output, Setup, Stage, Stateful, lock};
use std::sync::{Arc, Mutex, mpsc};
use swiftrill_state::{Saver, StateId};

pub(crate) struct Writing<T, S: Sink<T>> {
    writer: S::Writer,
    sink: Arc<Mutex<S>>,
    label: Arc<str>,
    state: StateId,
    worker: usize,
    last_barrier: u64,
    /// Whether it has asked for the checkpoint after `last_barrier`.
    has_asked: bool,
    control: Arc<Control>,
    coordinator: mpsc::Sender<Message>,
}

impl<T, S: Sink<T>> Writing<T, S> {
    pub fn open(sink: &Arc<Mutex<S>>, setup: &Setup<'_>) -> Result<Self, BoxError> {
        let (state, host) = (setup.states[0], &setup.host);
        let recover = || {
            let pending = setup.restored.kept(state)?.into_iter().map(|(_, receipt)| receipt);
            lock(sink).recover(pending.collect(), host)
        };
        setup.shared(recover, |()| ())?;
        let (writer, label) = (lock(sink).open(host)?, Arc::clone(&setup.label));
        Ok(Writing {
            writer,
            sink: Arc::clone(sink),
            label,
            state,
            worker: host.worker(),
            last_barrier: 0,
            has_asked: false,
            control: Arc::clone(&host.control),
            coordinator: setup.coordinator(),
        })
    }
}

impl<T: 'static, S: Sink<T>> Stage for Writing<T, S> {
    type In = T;
    type Out = Output<()>;

    fn records(
        &mut self,
        input: &mut Input<T>,
        count: usize,
        _: &mut Self::Out,
        _: &mut Saver,
    ) -> Result<(), BoxError> {
        input.records().take(count).try_for_each(|record| self.writer.write(record.value))
    }

    fn is_ready(&mut self) -> Result<bool, BoxError> {
        let must_wait =
            self.writer.is_full() && self.control.barrier_after(self.last_barrier).is_none();
        if must_wait && !std::mem::replace(&mut self.has_asked, true) {
            // A coordinator that has hung up is ending the job.
            let _ = self.coordinator.send(Message::Checkpoint(mpsc::channel().0));
        }
        Ok(self.writer.is_ready()? && !must_wait)
    }

    fn state(&mut self) -> Option<&mut dyn Stateful> {
        Some(self)
    }
}

impl<T: 'static, S: Sink<T>> Stateful for Writing<T, S> {
    fn begin_snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        if snapshot.barrier.is_last {
            self.writer.finish();
        }
        (self.last_barrier, self.has_asked) = (snapshot.barrier.id, false);
        let Some(output) = self.writer.hand_over(snapshot.barrier.id)? else { return Ok(()) };
        let (sink, label) = (Arc::clone(&self.sink), Arc::clone(&self.label));
        let (state, key) = (self.state, self.worker.to_string());
        snapshot.outputs.push(Box::new(move || {
            let (encoded, receipt) = Error::contain(&label, || {
                let receipt = lock(&sink).prepare(output)?;
                Ok((Snapshot::encode(state, &key, &receipt)?, receipt))
            })?;
            let commit = move || Error::contain(&label, || lock(&sink).commit(receipt));
            Ok(Prepared { receipt: encoded, commit: Box::new(commit) })
        }));
        Ok(())
    }
}
