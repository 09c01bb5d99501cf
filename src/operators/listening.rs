//! Gives a process function a second input, the broadcast, and checkpoints the state built from it.
//!
//! The broadcast's watermarks count for nothing, but its barriers and fences are aligned with the main
//! input's.

use super::broadcast::{BroadcastProcess, KeyedBroadcastProcess, Sharing};
use super::context::{Context, ProcessOut};
use super::keyed::KeyedStage;
use super::loading::Loading;
use super::process::RunsProcess;
use super::state::State;
use super::unkeyed::Unkeyed;
use super::unkeyed_log::UnkeyedLog;
use crate::checkpoint::Snapshot;
use crate::error::{BoxError, Result};
use crate::metrics::Census;
use crate::runtime::{
    BATCH_RECORDS, Input, Next, Outputs, Setup, Signal, Stage, Stateful, StepContext, Verdict,
    is_ahead,
};
use crate::time::Timestamp;
use std::sync::Arc;
use swiftrill_state::{Cell, CodecError, Key, Record, Relief, Saver};

/// A stage that can take broadcast records of type `B`.
pub(crate) trait Listener<B>: Stage + Stateful {
    type Shared: Cell;

    fn shared(&mut self) -> &mut Self::Shared;

    /// Returns the record if the keys are to see it too.
    fn hear(&mut self, record: B, out: &mut Self::Out) -> Result<Option<B>, BoxError>;

    /// Shows it to some more keys, and says whether that was all.
    fn visit_some(
        &mut self,
        _record: &B,
        _out: &mut Self::Out,
        _saver: &mut Saver,
    ) -> Result<bool, BoxError> {
        Ok(true)
    }
}

impl<T: 'static, B: 'static, P> Listener<B> for Unkeyed<T, Sharing<P, P::Shared, B>>
where
    P: BroadcastProcess<T, B>,
{
    type Shared = P::Shared;

    fn shared(&mut self) -> &mut P::Shared {
        &mut self.function.shared
    }

    fn hear(&mut self, record: B, out: &mut Self::Out) -> Result<Option<B>, BoxError> {
        self.with_call(|Sharing { function, shared, .. }, call| {
            function.on_broadcast(record, shared, &mut Context::new(call, out)).map(|()| None)
        })
    }
}

impl<K: Key, T: 'static, B: Clone + 'static, P, S, L> Listener<B> for KeyedStage<K, T, L>
where
    P: KeyedBroadcastProcess<K, T, B, Shared = S>,
    S: State + Send,
    L: RunsProcess<K, T, Function = Sharing<P, S, B>, Out = ProcessOut<P::Output>>,
{
    type Shared = P::Shared;

    fn shared(&mut self) -> &mut P::Shared {
        &mut self.logic.function().shared
    }

    fn hear(&mut self, record: B, out: &mut Self::Out) -> Result<Option<B>, BoxError> {
        self.with_call(|logic, call| {
            let Sharing { function, shared, .. } = logic.function();
            let for_keys = function.concerns_keys(&record).then(|| record.clone());
            function.on_broadcast(record, shared, &mut Context::new(call, out)).map(|()| for_keys)
        })
    }

    fn visit_some(
        &mut self,
        record: &B,
        out: &mut Self::Out,
        saver: &mut Saver,
    ) -> Result<bool, BoxError> {
        KeyedStage::visit_some(self, out, saver, |logic, call, cell, out| {
            logic.with_state(cell, |Sharing { function, shared, .. }, state| {
                // A key whose state has gone stays in the table for a while.
                if state.is_clear() {
                    return Ok(());
                }
                function.on_key(record, shared, state, &mut Context::new(call, out))
            })
        })
    }
}

pub(crate) struct Listening<S, B> {
    stage: S,
    broadcast: Input<B>,
    /// Is there while the main input waits for the broadcast to catch up or end.
    loading: Option<Arc<Loading>>,
    /// Nothing is emitted before the main input's start has passed.
    has_started: bool,
    /// The broadcast's barrier has come, and the main input's has yet to pass.
    is_aligning: bool,
    fences: Fences,
    visit: Option<B>,
    log: UnkeyedLog,
    /// Every worker has the same state, so only one stores it.
    is_storing: bool,
}

#[derive(Default)]
struct Fences {
    main: u64,
    broadcast: u64,
    passed: u64,
}

impl Fences {
    fn pass_on(&mut self, out: &mut impl Outputs) {
        let least = self.main.min(self.broadcast);
        if least > std::mem::replace(&mut self.passed, least) {
            out.signal(Signal::Fence(least));
        }
    }
}

impl<B, S: Listener<B>> Listening<S, B> {
    /// The node's last states are those of the shared cell.
    pub fn new(
        stage: S,
        broadcast: Input<B>,
        loads_first: bool,
        setup: &Setup<'_>,
    ) -> Result<Self, BoxError> {
        let states = &setup.states[setup.states.len() - S::Shared::PARTS..];
        Ok(Listening {
            stage,
            broadcast,
            loading: loads_first.then(|| Loading::begin(setup)).transpose()?,
            has_started: false,
            is_aligning: false,
            fences: Fences::default(),
            visit: None,
            log: UnkeyedLog::new(states, setup),
            is_storing: setup.host.worker() == 0,
        })
    }
}

impl<B: 'static, S: Listener<B>> Stage for Listening<S, B> {
    type In = S::In;
    type Out = S::Out;

    fn records(
        &mut self,
        input: &mut Input<S::In>,
        count: usize,
        out: &mut S::Out,
        saver: &mut Saver,
    ) -> Result<(), BoxError> {
        self.stage.records(input, count, out, saver)
    }

    fn watermark(&mut self, watermark: Timestamp, out: &mut S::Out) {
        self.stage.watermark(watermark, out);
    }

    fn signal(&mut self, signal: &Signal, out: &mut S::Out) -> Result<Verdict, BoxError> {
        self.has_started = true;
        if let Signal::Fence(fence) = *signal {
            self.fences.main = fence;
            self.fences.pass_on(out);
            return Ok(if is_ahead(fence, self.fences.broadcast) {
                Verdict::Wait
            } else {
                Verdict::Consume
            });
        }
        let is_barrier = matches!(signal, Signal::Barrier(_));
        if is_barrier && !self.is_aligning {
            return Ok(Verdict::Wait);
        }
        let verdict = self.stage.signal(signal, out)?;
        self.is_aligning &= !(is_barrier && matches!(verdict, Verdict::Pass));
        Ok(verdict)
    }

    fn poll(&mut self, out: &mut S::Out, cx: &mut StepContext<'_>) -> Result<bool, BoxError> {
        let mut heard = 0;
        while heard < BATCH_RECORDS
            && self.has_started
            && !(self.is_aligning || self.visit.is_some() || out.is_flooded())
            && (self.loading.is_some() || !is_ahead(self.fences.broadcast, self.fences.main))
            && let Some(next) = self.broadcast.next()
        {
            heard += 1;
            match next {
                Next::Records(_) => {
                    let record = self.broadcast.records().next().expect("it was announced");
                    self.visit = self.stage.hear(record.value, out)?;
                    self.stage.shared().settle(0, self.log.is_durable());
                }
                Next::Mark(Timestamp::MAX) | Next::Signal(Signal::Quiet(_)) => {
                    self.loading.take().into_iter().for_each(Loading::end);
                }
                Next::Signal(Signal::Barrier(_)) => self.is_aligning = true,
                Next::Signal(Signal::Fence(fence)) => {
                    self.fences.broadcast = fence;
                    self.fences.pass_on(out);
                }
                Next::Mark(_) | Next::Signal(_) => {}
            }
        }
        Ok(self.stage.poll(out, cx)? || heard > 0)
    }

    fn answer(&mut self) -> Result<bool, BoxError> {
        self.stage.answer()
    }

    fn is_full(&self) -> bool {
        self.loading.is_some() || self.stage.is_full()
    }

    fn is_busy(&self) -> bool {
        self.visit.is_some() || self.stage.is_busy()
    }

    fn resume(&mut self, out: &mut S::Out, saver: &mut Saver) -> Result<(), BoxError> {
        let Some(record) = &self.visit else { return self.stage.resume(out, saver) };
        if self.stage.visit_some(record, out, saver)? {
            self.visit = None;
        }
        Ok(())
    }

    fn state(&mut self) -> Option<&mut dyn Stateful> {
        Some(self)
    }
}

impl<B, S: Listener<B>> Stateful for Listening<S, B> {
    fn prepare_load(&mut self, records: &[Record<'_>]) -> Result<()> {
        self.stage.prepare_load(records)
    }

    fn load_all(&mut self, records: &[Record<'_>]) -> Result<(), (usize, CodecError)> {
        for (place, record) in records.iter().enumerate() {
            if let Some((_, change)) = self.log.read(record).map_err(|cause| (place, cause))? {
                self.stage.shared().load(change).map_err(|cause| (place, cause))?;
            }
        }
        // It passes over the records of states that are not its own.
        self.stage.load_all(records)
    }

    fn loaded(&mut self) -> Result<(), BoxError> {
        self.stage.loaded()
    }

    fn begin_snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        if self.is_storing {
            self.log.save(0, self.stage.shared(), snapshot)?;
        }
        self.stage.begin_snapshot(snapshot)
    }

    fn census(&mut self) -> Census<'_> {
        self.stage.census()
    }

    fn relieve(&mut self, saver: &mut Saver, may_log_changes: bool) -> Result<Relief> {
        self.stage.relieve(saver, may_log_changes)
    }

    fn save_some(&mut self, limit: usize, saver: &mut Saver) -> bool {
        self.stage.save_some(limit, saver)
    }
}
