//! Counts the batches that leave an operator, and now and then samples one.

use super::{Batch, Signal};
use crate::metrics::{Meter, Nanos, Registry, Role, WorkerMeter};
use crate::wait::try_lock;
use std::sync::Arc;

/// Of each batch of late records.
const LATE_SAMPLED: u64 = 8;

/// Encodes the key of a record that has come through an exchange, and says whether it could.
pub(super) type KeyOf<T> = fn(&T, &mut Vec<u8>) -> bool;

pub(super) struct Tap<T> {
    meter: Arc<Meter>,
    role: Role,
    sampler: Box<Sampler<T>>,
}

pub(super) struct Sampler<T> {
    pub registry: Arc<Registry>,
    pub worker: Arc<WorkerMeter>,
    pub is_source: bool,
    pub key_of: Option<KeyOf<T>>,
    pub key: Vec<u8>,
    pub random: fastrand::Rng,
}

impl<T> Tap<T> {
    pub fn new(meter: &Arc<Meter>, role: Role, sampler: Sampler<T>) -> Self {
        if role == Role::Late {
            meter.lateness.get_or_init(Box::default);
            meter.port(role).wanted.set(LATE_SAMPLED);
        }
        meter.port(role).set_watermark(crate::time::Timestamp::MIN);
        meter.port(role).is_idle.set(0);
        Tap { meter: Arc::clone(meter), role, sampler: Box::new(sampler) }
    }

    #[inline(always)]
    pub fn count(&mut self, batch: &mut Batch<T>) {
        if self.meter.port(self.role).wanted.get() > 0 && !batch.records.is_empty() {
            self.sample(batch);
        }
        let port = self.meter.port(self.role);
        port.records.add(batch.records.len() as u64);
        if let Some(mark) = batch.marks.last() {
            port.set_watermark(mark.watermark);
        }
        if let Some(Signal::Idle(is_idle)) = batch.signal {
            port.is_idle.set(is_idle.into());
        }
    }

    #[cold]
    #[inline(never)]
    fn sample(&mut self, batch: &mut Batch<T>) {
        let (port, sampler) = (self.meter.port(self.role), &mut *self.sampler);
        let (count, wanted) = (batch.records.len(), port.wanted.get() as usize);
        // One from each stretch of the batch, and at random, so that no period in the input shows.
        let stride = count.div_ceil(wanted);
        let places = (0..count).step_by(stride);
        let places = places.map(|from| sampler.random.usize(from..count.min(from + stride)));
        if let Some(lateness) = self.meter.lateness.get().filter(|_| self.role == Role::Late) {
            for place in places {
                let marks = &batch.marks[..batch.marks.partition_point(|it| it.after <= place)];
                let watermark = marks.last().map_or(port.watermark(), |it| it.watermark);
                lateness.record(watermark.since(batch.records[place].time).as_nanos() as u64);
            }
            return;
        }
        port.wanted.set(0);
        if sampler.is_source && batch.signal.is_none() {
            batch.signal = Some(Signal::Latency(sampler.registry.now()));
        }
        if let Some((key_of, mut sample)) = sampler.key_of.zip(try_lock(&self.meter.key_sample)) {
            for place in places {
                sampler.key.clear();
                if key_of(&batch.records[place].value, &mut sampler.key) {
                    sample.add(&sampler.key);
                }
            }
        }
    }

    /// A marker has come to an output that nothing reads.
    #[cold]
    pub fn arrive(&self, sent: Nanos) {
        let Sampler { registry, worker, .. } = &*self.sampler;
        if self.role == Role::Main {
            worker.latency.record(registry.now().saturating_sub(sent));
        }
    }
}
