//! What can be said about an input as it is added to a job.

use super::{Item, Request};
use crate::time::Timestamp;
use std::sync::Arc;
use std::time::Duration;
use swiftrill_state::{
    CodecError, Key, Layout, Pushed, Stored, decode_value, encode_key, encode_value,
};

type Encode<T> = dyn Fn(&T, &mut Vec<u8>) -> Result<(), CodecError> + Send + Sync;
type Decode<T> = dyn Fn(&[u8]) -> Result<T, CodecError> + Send + Sync;

/// How an input's events are journalled.
pub(crate) struct Codec<T> {
    pub encode: Box<Encode<T>>,
    decode: Box<Decode<T>>,
    pub layout: Layout,
}

impl<T> Codec<T> {
    /// What was pushed, from its journalled form.
    pub fn item(&self, pushed: Pushed<'_>) -> Result<Item<T>, CodecError> {
        match pushed {
            Pushed::Event(event) => (self.decode)(event).map(Item::Record),
            Pushed::Watermark(watermark) => Ok(Item::Watermark(Timestamp::from_nanos(watermark))),
        }
    }
}

pub(crate) struct Idempotency<T> {
    pub encode_key: Arc<Encode<T>>,
    pub horizon: Duration,
    /// Disposes of an event whose key has been seen.
    pub refuse: fn(T),
}

/// An input's name, and how it treats what is pushed. A name alone stands for
/// [`InputOptions::new`].
///
/// ```
/// use swiftrill::{Config, InputOptions, Job, mins};
///
/// let job = Job::new(Config::new());
/// let options = InputOptions::new("payments").idempotent(|(id, _): &(u64, u32)| *id, mins(10));
/// let (payments, stream) = job.input(options);
/// let cents = stream.map(|(_, cents)| cents).collect();
///
/// let running = job.start()?;
/// payments.push_all(vec![(1, 500), (2, 300), (1, 500)])?;
/// running.stop()?;
/// assert_eq!(cents.take(), [500, 300]);
/// # Ok::<(), swiftrill::BoxError>(())
/// ```
#[must_use]
pub struct InputOptions<T> {
    pub(crate) name: String,
    pub(crate) capacity: usize,
    pub(crate) codec: Option<Codec<T>>,
    pub(crate) idempotency: Option<Idempotency<T>>,
}

impl<T: 'static> InputOptions<T> {
    /// An input that is journalled, if its job has a state directory.
    pub fn new(name: &str) -> Self
    where
        T: Stored,
    {
        let (encode, decode) = (Box::new(encode_value::<T>), Box::new(decode_value::<T>));
        let codec = Some(Codec { encode, decode, layout: Layout::of::<T>() });
        InputOptions { codec, ..Self::volatile(name) }
    }

    /// An input with no journal, for a caller that can replay by itself or can bear the loss.
    /// After a crash or a restart, the job has only the records before its last checkpoint.
    pub fn volatile(name: &str) -> Self {
        InputOptions { name: name.into(), capacity: 8192, codec: None, idempotency: None }
    }

    /// How many records its queue holds, and each producer's ring: 8,192 by default, and at most
    /// 2²⁴.
    pub fn capacity(self, capacity: usize) -> Self {
        InputOptions { capacity, ..self }
    }

    /// Passes over an event that arrives within `horizon` of an earlier one with the same `key`,
    /// across crashes and restarts too. An event whose key is `None` always counts.
    ///
    /// The keys of one horizon are kept in memory, and in the state `NAME.keys`.
    pub fn idempotent<K: Key>(
        self,
        key: impl Fn(&T) -> K + Send + Sync + 'static,
        horizon: Duration,
    ) -> Self {
        let encode_key = Arc::new(move |event: &T, out: &mut _| encode_key(&key(event), out));
        InputOptions {
            idempotency: Some(Idempotency { encode_key, horizon, refuse: drop }),
            ..self
        }
    }

    /// The same options, for these events in requests.
    pub(crate) fn for_requests<R: 'static>(self) -> InputOptions<Request<T, R>> {
        let codec = self.codec.map(|Codec { encode, decode, layout }| Codec {
            encode: Box::new(move |request: &Request<T, R>, out: &mut _| encode(request, out)),
            decode: Box::new(move |bytes: &_| decode(bytes).map(Request::unasked)),
            layout,
        });
        let idempotency = self.idempotency.map(|Idempotency { encode_key, horizon, .. }| {
            let encode_key = move |request: &Request<T, R>, out: &mut _| encode_key(request, out);
            Idempotency { encode_key: Arc::new(encode_key), horizon, refuse: Request::refuse }
        });
        InputOptions { name: self.name, capacity: self.capacity, codec, idempotency }
    }
}

impl<T: Stored> From<&str> for InputOptions<T> {
    fn from(name: &str) -> Self {
        InputOptions::new(name)
    }
}
