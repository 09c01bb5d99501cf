//! What a process function is being called for, and where its output goes.

use super::keyed::Call;
use super::side_output::{OutputTag, Sides};
use crate::runtime::Output;
use crate::time::Timestamp;

/// A process function's main output, and its side outputs.
pub(crate) type ProcessOut<O> = (Output<O>, Sides);

/// What a process function is being called for, and where its output goes.
///
/// A function on a stream with no key has the key `()`.
pub struct Context<'a, K, O> {
    call: Call<'a, K>,
    out: &'a mut ProcessOut<O>,
}

impl<'a, K, O> Context<'a, K, O> {
    #[inline]
    pub(super) fn new(call: Call<'a, K>, out: &'a mut ProcessOut<O>) -> Self {
        Context { call, out }
    }

    /// The key of the record or timer.
    #[inline]
    pub fn key(&self) -> &'a K {
        self.call.key
    }

    /// The time of the record or timer. It is [`Timestamp::MIN`] for a record with no event time.
    #[inline]
    pub fn time(&self) -> Timestamp {
        self.call.time
    }

    /// The current watermark, which is [`Timestamp::MIN`] until there is one.
    #[inline]
    pub fn watermark(&self) -> Timestamp {
        self.call.watermark
    }

    /// The processing time. It never runs backwards, also across a restart.
    pub fn now(&self) -> Timestamp {
        self.call.now()
    }

    /// Emits a record with the event time of the record or timer being handled. Where there is
    /// none, as for a processing timer or a broadcast record, it gets one just after the watermark.
    #[inline]
    pub fn emit(&mut self, record: O) {
        self.out.0.push(self.call.stamp, record);
    }

    /// Emits a record to a [side output](crate::Stream::side_output), if the job has taken that.
    pub fn emit_to<S: 'static>(&mut self, tag: OutputTag<S>, record: S) {
        self.out.1.push(tag, self.call.stamp, record);
    }
}
