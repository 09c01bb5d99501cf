//! Which partitions a job reads, and from where.
//!
//! The source assigns partitions itself and joins no group, so there is no rebalancing. Offsets
//! live in the checkpoint, and the group only gets a copy.

use super::client::{BRIEFLY, Consumer, count_partitions};
use super::reader::{Decoder, KafkaPosition, KafkaReader};
use super::session::{Place, Session, list, offsets_at, offsets_in};
use super::split::{Split, place_of};
use super::{Kafka, Message};
use crate::format::MAX_RECORD_BYTES;
use crate::{BoxError, Discovery, Host, Source, Timestamp};
use rdkafka::Offset;
use rdkafka::consumer::{CommitMode, Consumer as _};
use rdkafka::error::KafkaResult;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

/// Where a job starts in a topic that its checkpoint does not have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Offsets {
    /// At the oldest message that is kept.
    Earliest,
    /// After the newest message.
    Latest,
    /// At the offsets of its [group](KafkaSource::group), and at the oldest where that has none.
    Committed,
    /// At the first message of this time or later, and after the newest where there is none.
    Time(Timestamp),
}

/// Reads topics, with a watermark for each partition. Made by [`Kafka::source`] or
/// [`Kafka::messages`].
///
/// It sees only committed transactions. While brokers are down it waits, and no partition goes
/// idle. An offset that retention has removed fails the job.
#[must_use]
pub struct KafkaSource<T> {
    kafka: Kafka,
    topics: BTreeSet<String>,
    decoder: Decoder<T>,
    group: Option<String>,
    start: Offsets,
    is_bounded: bool,
    split: Split,
    discover_every: Duration,
    /// Of the topics that the checkpoint does not have. They outlast a restart, which would
    /// otherwise skip what came before the first checkpoint. Any other partition starts at 0.
    starts: HashMap<Place, KafkaPosition>,
    run: Option<Run>,
}

struct Run {
    session: Arc<Session>,
    /// How many partitions each topic had at the start.
    counts: BTreeMap<String, i32>,
}

impl<T> KafkaSource<T> {
    pub(super) fn new(
        kafka: Kafka,
        topics: BTreeSet<String>,
        decode: impl Fn(&Message<'_>) -> Result<T, BoxError> + Send + Sync + 'static,
    ) -> Self {
        KafkaSource {
            kafka,
            topics,
            decoder: Decoder { decode: Arc::new(decode), max_record_bytes: MAX_RECORD_BYTES },
            group: None,
            start: Offsets::Earliest,
            is_bounded: false,
            split: Split { index: 0, count: 1 },
            discover_every: Duration::from_secs(10),
            starts: HashMap::new(),
            run: None,
        }
    }

    /// Commits each checkpoint's offsets to this consumer group, for tools that show its lag. A
    /// commit that fails is made up for by the next.
    pub fn group(self, group: impl Into<String>) -> Self {
        KafkaSource { group: Some(group.into()), ..self }
    }

    /// Where to start with no checkpoint: at the earliest offsets by default.
    pub fn start_at(self, start: Offsets) -> Self {
        KafkaSource { start, ..self }
    }

    /// Ends at the offsets that were the latest when the job first started.
    pub fn bounded(self) -> Self {
        KafkaSource { is_bounded: true, ..self }
    }

    /// Reads only the partitions with `partition % count == index`, as one of `count` processes that
    /// each have a state directory. The topics must be keyed as the job is.
    ///
    /// A start with another split than the checkpoint's is refused, since keys would leave their
    /// state behind. So are new partitions, unless their number was and is a multiple of `count`.
    pub fn split(self, index: u32, count: u32) -> Self {
        KafkaSource { split: Split { index, count }, ..self }
    }

    /// How often to look for new partitions: every 10 s by default. They are read from their start.
    pub fn discover_every(self, discover_every: Duration) -> Self {
        KafkaSource { discover_every, ..self }
    }

    /// Makes a message with a longer value [undecodable](crate::Undecodable). The default is 16 MiB.
    pub fn max_record_bytes(mut self, bytes: usize) -> Self {
        self.decoder.max_record_bytes = bytes;
        self
    }

    fn mistake(&self) -> Option<String> {
        let Split { index, count } = self.split;
        if self.topics.is_empty() {
            Some("it has no topic".into())
        } else if index >= count {
            Some(format!("there is no split({index}, {count}): the index must be below the count"))
        } else if self.start == Offsets::Committed && self.group.is_none() {
            Some("it starts at the committed offsets, but has no `group`".into())
        } else {
            self.discover_every.is_zero().then(|| "its `discover_every` is zero".into())
        }
    }

    /// Offsets are fixed now, so that a checkpoint has them even before the first message.
    fn locate(
        &self,
        consumer: &Consumer,
        places: Vec<Place>,
    ) -> KafkaResult<HashMap<Place, KafkaPosition>> {
        if places.is_empty() {
            return Ok(HashMap::new());
        }
        let timeout = self.kafka.timeout;
        let at = |time| offsets_at(consumer, &places, time, timeout);
        let ends = at(Offset::End)?;
        let mut starts = match self.start {
            Offsets::Earliest | Offsets::Committed => at(Offset::Beginning)?,
            Offsets::Latest | Offsets::Time(_) => ends.clone(),
        };
        match self.start {
            Offsets::Committed => {
                let asked = list(places.iter().map(|place| (place, Offset::Invalid)))?;
                starts.extend(offsets_in(&consumer.committed_offsets(asked, timeout)?)?);
            }
            Offsets::Time(time) => {
                let millis = time.as_nanos().max(0).cast_unsigned().div_ceil(1_000_000);
                starts.extend(at(Offset::Offset(millis.cast_signed()))?);
            }
            Offsets::Earliest | Offsets::Latest => {}
        }
        let position = |(place, next)| {
            let end = ends.get(&place).copied().filter(|_| self.is_bounded);
            (place, KafkaPosition::starting(next, end))
        };
        Ok(starts.into_iter().map(position).collect())
    }

    fn run(&self) -> Result<&Run, BoxError> {
        Ok(self.run.as_ref().ok_or("its partitions have not been listed")?)
    }
}

impl<T: Send + 'static> Source for KafkaSource<T> {
    type Reader = KafkaReader<T>;

    fn partitions(&mut self, host: &Host, restored: &[String]) -> Result<Vec<String>, BoxError> {
        self.run = None;
        if let Some(mistake) = self.mistake() {
            return Err(mistake.into());
        }
        let group = self.group.as_deref().map(|group| ("group.id", group));
        let consumer = self.kafka.consumer(host, group.as_slice())?;
        let mut counts = BTreeMap::new();
        for topic in &self.topics {
            let poll = || while consumer.poll(Duration::from_millis(20)).is_some() {};
            counts.insert(topic.clone(), self.kafka.await_topic(consumer.client(), topic, poll)?);
        }
        self.split.check(&counts)?;
        let mut old: HashSet<_> =
            restored.iter().map(|name| place_of(name)).collect::<Result<_, _>>()?;
        old.extend(self.starts.keys().cloned());
        let old_topics: HashSet<_> = old.iter().map(|(topic, _)| topic).collect();
        let (mut names, mut unread) = (Vec::new(), Vec::new());
        for name in self.split.names(&counts) {
            let place = place_of(&name)?;
            let is_added = old_topics.contains(&place.0) && !old.contains(&place);
            names.extend((!is_added || !self.is_bounded).then_some(name));
            unread.extend((!old_topics.contains(&place.0)).then_some(place));
        }
        let starts = self.locate(&consumer, unread);
        let starts =
            starts.map_err(|error| consumer.context().explain("find where to start", error))?;
        self.run = Some(Run { session: Arc::new(Session::start(consumer, host)?), counts });
        self.starts.extend(starts);
        Ok(names)
    }

    fn open(
        &mut self,
        name: &str,
        at: Option<KafkaPosition>,
        host: &Host,
    ) -> Result<KafkaReader<T>, BoxError> {
        let (session, place) = (&self.run()?.session, place_of(name)?);
        let mut at =
            at.or(self.starts.get(&place).copied()).unwrap_or(KafkaPosition::starting(0, None));
        if !self.is_bounded {
            at.end = None;
        } else if at.end.is_none() {
            let ends = offsets_at(&session.consumer, [&place], Offset::End, self.kafka.timeout)?;
            at.end = ends.get(&place).copied();
        }
        KafkaReader::open(Arc::clone(session), place, at, &self.decoder, host)
    }

    fn discovery(&mut self) -> Option<Discovery> {
        let run = self.run.as_ref().filter(|_| !self.is_bounded)?;
        let (session, mut counts, split) =
            (Arc::clone(&run.session), run.counts.clone(), self.split);
        Some(Discovery::every(self.discover_every, move || {
            for (topic, count) in &mut counts {
                // With no answer, the next look will do.
                let Ok(now) = count_partitions(session.consumer.client(), topic, BRIEFLY) else {
                    break;
                };
                if now > *count && split.describe(now) != split.describe(*count) {
                    return Err(format!(
                        "the topic `{topic}` has grown from {count} to {now} partitions, which \
                         moves keys between the {} processes and away from their state",
                        split.count
                    )
                    .into());
                }
                *count = now.max(*count);
            }
            Ok(split.names(&counts))
        }))
    }

    fn committed(&mut self, positions: Vec<(String, KafkaPosition)>) -> Result<(), BoxError> {
        if self.group.is_some() {
            let offset = |(name, at): (String, KafkaPosition)| {
                Ok((place_of(&name)?, Offset::Offset(at.next)))
            };
            let offsets =
                positions.into_iter().map(offset).collect::<Result<Vec<_>, BoxError>>()?;
            let offsets = list(offsets.iter().map(|(place, offset)| (place, *offset)))?;
            self.run()?.session.consumer.commit(&offsets, CommitMode::Async)?;
        }
        Ok(())
    }

    fn is_live(&self) -> bool {
        !self.is_bounded
    }

    /// Reading takes no part in the group: only `committed` changes it.
    fn is_replayable(&self) -> bool {
        true
    }

    fn origin(&self, later: KafkaPosition) -> Option<KafkaPosition> {
        Some(KafkaPosition::starting(later.first, later.end))
    }
}
