//! The one consumer that all of a source's readers share, and the thread that serves it.
//!
//! librdkafka says when a partition has reached its end, but not that it has since lost touch with
//! it. So the thread keeps asking for the partitions' ends, and doubts them while it gets no answer.

use super::client::{BRIEFLY, Consumer};
use crate::connectors::background::lock;
use crate::connectors::background::{Background, Stop};
use crate::{BoxError, Host};
use rdkafka::consumer::Consumer as _;
use rdkafka::error::KafkaResult;
use rdkafka::{Offset, TopicPartitionList};
use std::collections::HashMap;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock};
use std::task::Waker;
use std::time::Duration;

const PROBE_PERIOD: Duration = Duration::from_millis(250);

/// A topic and one of its partitions.
pub(super) type Place = (String, i32);

/// What the thread knows of a partition, for its reader.
pub(super) struct Watch {
    pub place: Place,
    /// The offset that the reader has got to, past transaction markers and aborted messages too.
    pub passed: AtomicI64,
    /// Whether it may have messages that the consumer cannot get at.
    pub is_doubtful: AtomicBool,
    /// Where its log ends, by the last answer.
    pub log_end: AtomicI64,
    /// How many answers there have been.
    pub answers: AtomicU64,
    pub worker: Waker,
}

#[derive(Default)]
struct Shared {
    watches: Mutex<Vec<Arc<Watch>>>,
    failure: OnceLock<String>,
}

pub(super) struct Session {
    /// It is dropped first, so that it is the thread which waits for it to close.
    pub consumer: Arc<Consumer>,
    /// Whether a log that has lost messages is read from its beginning, and fails no job.
    pub accepts_loss: bool,
    shared: Arc<Shared>,
    _thread: Background,
}

impl Session {
    pub fn start(consumer: Consumer, accepts_loss: bool, host: &Host) -> Result<Self, BoxError> {
        let (consumer, shared) = (Arc::new(consumer), Arc::<Shared>::default());
        let (theirs, seen) = (Arc::clone(&consumer), Arc::clone(&shared));
        let thread =
            Background::spawn(host, "swiftrill-kafka", move |stop| serve(&theirs, &seen, stop))?;
        Ok(Session { consumer, accepts_loss, shared, _thread: thread })
    }

    pub fn watch(&self, place: Place, offset: i64, worker: Waker) -> Arc<Watch> {
        let watch = Arc::new(Watch {
            place,
            passed: offset.into(),
            is_doubtful: false.into(),
            log_end: 0.into(),
            answers: 0.into(),
            worker,
        });
        lock(&self.shared.watches).push(Arc::clone(&watch));
        watch
    }

    #[inline]
    pub fn check(&self) -> Result<(), BoxError> {
        self.shared.failure.get().map_or(Ok(()), |failure| Err(failure.as_str().into()))
    }
}

pub(super) fn list<'a>(
    offsets: impl IntoIterator<Item = (&'a Place, Offset)>,
) -> KafkaResult<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for ((topic, partition), offset) in offsets {
        list.add_partition(topic, *partition).set_offset(offset)?;
    }
    Ok(list)
}

/// The partitions of an answer that have an offset.
pub(super) fn offsets_in(list: &TopicPartitionList) -> KafkaResult<HashMap<Place, i64>> {
    let mut offsets = HashMap::new();
    for element in list.elements() {
        element.error()?;
        if let Offset::Offset(offset) = element.offset() {
            offsets.insert((element.topic().into(), element.partition()), offset);
        }
    }
    Ok(offsets)
}

/// Asks for each partition's first offset at `time`, which may also be `Beginning` or `End`.
pub(super) fn offsets_at<'a>(
    consumer: &Consumer,
    places: impl IntoIterator<Item = &'a Place>,
    time: Offset,
    timeout: Duration,
) -> KafkaResult<HashMap<Place, i64>> {
    let asked = list(places.into_iter().map(|place| (place, time)))?;
    if asked.count() == 0 {
        return Ok(HashMap::new());
    }
    offsets_in(&consumer.offsets_for_times(asked, timeout)?)
}

fn serve(consumer: &Consumer, shared: &Shared, stop: &Stop) {
    // The ends at the first answer after a doubt. A partition is trusted again once it is there.
    let mut targets = None;
    while stop.sleep(PROBE_PERIOD) {
        while let Some(event) = consumer.poll(Duration::ZERO) {
            if event.is_ok() {
                shared
                    .failure
                    .get_or_init(|| "a message has bypassed its partition's queue".into());
            }
        }
        if let Some((_, reason)) = consumer.client().fatal_error() {
            shared.failure.get_or_init(|| reason);
        }
        let watches = lock(&shared.watches).clone();
        let places = watches.iter().map(|watch| &watch.place);
        let ends = offsets_at(consumer, places, Offset::End, BRIEFLY);
        match ends {
            Ok(ends) => {
                for watch in &watches {
                    if let Some(end) = ends.get(&watch.place) {
                        watch.log_end.store(*end, Release);
                        watch.answers.fetch_add(1, Release);
                    }
                }
                targets.get_or_insert(ends);
            }
            Err(_) => {
                targets = None;
                watches.iter().for_each(|watch| watch.is_doubtful.store(true, Release));
            }
        }
        let positions = consumer.position().and_then(|list| offsets_in(&list)).unwrap_or_default();
        for watch in watches {
            if let Some(position) = positions.get(&watch.place) {
                watch.passed.store(*position, Release);
            }
            let target =
                targets.as_ref().map(|ends: &HashMap<_, _>| ends.get(&watch.place).copied());
            if target.is_some_and(|end| end <= Some(watch.passed.load(Acquire))) {
                watch.is_doubtful.store(false, Release);
            }
            watch.worker.wake_by_ref();
        }
    }
}
