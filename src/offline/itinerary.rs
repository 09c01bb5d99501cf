//! How a job got from one checkpoint to a later one: how far it had read at each on the way.

use super::{Datum, Overview, Shape, StateDir, missing};
use crate::connectors::{Count, Ration, Rations};
use crate::error::{Error, ErrorKind, Result};
use crate::operators::source::Bookmark;
use crate::runtime::lock;
use serde::de::IgnoredAny;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use swiftrill_state::{Progress, StateInfo, decode_value};

pub(crate) struct Itinerary {
    /// There is none for empty state.
    pub from: Option<Stop>,
    /// Oldest first, and ending with the goal.
    pub stops: Vec<Stop>,
}

/// One checkpoint on the way.
pub(crate) struct Stop(pub Overview);

impl Stop {
    pub fn states(&self) -> &[StateInfo] {
        self.0.outline.states()
    }

    fn source(&self, name: &str) -> Option<&StateInfo> {
        self.states().iter().find(|it| it.name == name && it.kind == "source")
    }

    fn bookmarks(&self, source: &str) -> Result<Vec<(&Progress, Bookmark<IgnoredAny>)>> {
        let state = self.source(source).map(|it| it.id);
        let pieces = self.0.outline.summary().progress.iter().filter(|it| Some(it.state) == state);
        let decoded = pieces.map(|piece| Ok((piece, decode_value(&piece.value)?)));
        decoded.collect::<Result<_, super::CodecError>>().map_err(|cause| {
            let problem = format!("checkpoint {} has no position of `{source}`", self.0.id());
            Error::new(ErrorKind::Storage, problem).caused_by(cause)
        })
    }

    /// How many records an input had taken, and whether it had ended.
    pub fn input(&self, name: &str) -> (u64, bool) {
        let position = self.0.positions().find(|it| it.source == name);
        position.map_or((0, false), |it| (it.position.decode().unwrap_or(0), it.has_ended))
    }

    /// Lets the partitions of a source go as far as they had.
    pub fn allow(&self, source: &str, rations: &Rations) -> Result<()> {
        let bookmarks = self.bookmarks(source)?.into_iter();
        let bookmarks: BTreeMap<_, _> = bookmarks.map(|(piece, it)| (&piece.key, it)).collect();
        for (name, ration) in &rations.partitions {
            match bookmarks.get(name) {
                Some(it) => *lock(&ration.allowed) = (it.read, it.has_ended),
                None if self.0.id() > ration.last_seen => {
                    *lock(&ration.allowed) = (ration.last, true)
                }
                None => {}
            }
        }
        Ok(())
    }
}

impl Itinerary {
    pub fn new(dir: &StateDir, from: Option<Overview>, to: &Overview) -> Result<Self> {
        let first = from.as_ref().map_or(0, Overview::id);
        missing::order(first, to.id())?;
        if let Some((next, target)) = to.outline.parted_from(first) {
            let start = from.map_or("empty state".into(), |it| format!("checkpoint {}", it.id()));
            let (reason, way_out) = match target {
                Some(id) => (format!("was rewound to {id}"), format!("{id} or earlier, or ")),
                None => ("started from another directory".into(), String::new()),
            };
            let problem = format!(
                "checkpoint {} does not follow from {start}, since the job {reason} before {next}; \
                 start from {way_out}{next} or later",
                to.id()
            );
            return Err(Error::new(ErrorKind::IncompatibleState, problem));
        }
        let mut ids = dir.ids()?;
        ids.retain(|id| first < *id && *id < to.id() && to.outline.parted_from(*id).is_none());
        let stops = dir.overviews(ids, true)?.into_iter().chain([to.clone()]).map(Stop).collect();
        Ok(Itinerary { from: from.map(Stop), stops })
    }

    pub fn goal(&self) -> &Stop {
        self.stops.last().expect("the goal is a stop")
    }

    /// How many records an input took on the way.
    pub fn records_of(&self, input: &str) -> u64 {
        let before = self.from.as_ref().map_or(0, |it| it.input(input).0);
        self.goal().input(input).0.saturating_sub(before)
    }

    /// What a source read on the way. There is nothing to go by if the job did not have it.
    pub fn rations(&self, source: &str, is_live: bool) -> Result<Option<Rations>> {
        if self.goal().source(source).is_none() && !is_live {
            return Ok(None);
        }
        let (mut found, mut may_grow) = (BTreeMap::<&str, (Count, _, _)>::new(), false);
        let stops = self.from.iter().map(|it| (it, true));
        for (stop, is_first) in stops.chain(self.stops.iter().map(|it| (it, false))) {
            for (piece, bookmark) in stop.bookmarks(source)? {
                may_grow |= bookmark.may_grow;
                let first = found.get(&piece.key[..]).map_or(Count::default(), |it| it.0);
                let first = if is_first { bookmark.read } else { first };
                found.insert(&piece.key, (first, (stop.0.id(), piece), bookmark));
            }
        }
        let ration =
            |(name, (first, (id, piece), last)): (&str, (_, (_, &Progress), Bookmark<_>))| {
                // A partition is forgotten only after its end, which no checkpoint may have seen.
                let is_cut = last.has_ended || id == self.goal().0.id();
                let position = Datum::new(&piece.value, &Shape::Any).field("position");
                let ration = Ration {
                    first,
                    last: if is_cut { last.read } else { Ration::ALL },
                    last_seen: id,
                    position: position.map(|it| it.bytes().to_vec()),
                    allowed: Mutex::new((first, false)),
                };
                (name.to_owned(), Arc::new(ration))
            };
        let may_grow = may_grow || is_live && found.is_empty();
        Ok(Some(Rations { partitions: found.into_iter().map(ration).collect(), may_grow }))
    }
}
