//! A job's own source in an offline run: each partition yields just as much as the recorded run had
//! read by then. The source is never told of a commit, and is opened only if it has records to give.

use super::{Count, Discovery, Emitter, ReadStatus, Reader, Source, Steady};
use crate::error::BoxError;
use crate::runtime::{BATCH_RECORDS, Host, lock};
use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;
use swiftrill_state::decode_value;

/// What one partition is to yield. The counts are from its beginning.
pub(crate) struct Ration {
    pub first: Count,
    pub last: Count,
    /// The last checkpoint that has the partition.
    pub last_seen: u64,
    /// The encoded position after the last, if that is known.
    pub position: Option<Vec<u8>>,
    /// How far it may go for now, and whether it ends there.
    pub allowed: Mutex<(Count, bool)>,
}

impl Ration {
    /// As far as the partition goes.
    pub const ALL: Count = Count(0, u64::MAX);

    fn whole() -> Arc<Self> {
        let allowed = Mutex::new((Self::ALL, true));
        let (first, last_seen, position) = Default::default();
        Arc::new(Ration { first, last: Self::ALL, last_seen, position, allowed })
    }

    pub fn has_records(&self) -> bool {
        self.last.total() > self.first.total()
    }
}

pub(crate) struct Rations {
    pub partitions: BTreeMap<String, Arc<Ration>>,
    /// Whether the source outlasts its partitions.
    pub may_grow: bool,
}

pub(crate) struct Rationed<S> {
    pub source: S,
    /// If they are not set by the start, the source is read to its end.
    pub rations: Arc<OnceLock<Rations>>,
}

impl<S: Source> Source for Rationed<S> {
    type Reader = RationedReader<S::Reader>;

    fn partitions(&mut self, host: &Host, restored: &[String]) -> Result<Vec<String>, BoxError> {
        let Some(Rations { partitions, .. }) = self.rations.get() else {
            return self.source.partitions(host, restored);
        };
        let recorded = Vec::from_iter(partitions.keys().cloned());
        if !partitions.values().any(|it| it.has_records()) {
            return Ok(recorded);
        }
        // The source's own order decides which worker reads which.
        let mut names = self.source.partitions(host, &recorded)?;
        names.retain(|name| partitions.contains_key(name));
        let listed: HashSet<String> = names.iter().cloned().collect();
        for name in recorded.into_iter().filter(|name| !listed.contains(name)) {
            if partitions[&name].has_records() {
                return Err(format!("it no longer has `{name}`, whose records are needed").into());
            }
            names.push(name);
        }
        Ok(names)
    }

    fn open(
        &mut self,
        name: &str,
        at: Option<<S::Reader as Reader>::Position>,
        host: &Host,
    ) -> Result<Self::Reader, BoxError> {
        let ration =
            self.rations.get().map_or_else(Ration::whole, |it| Arc::clone(&it.partitions[name]));
        let last = ration.position.as_deref().map(decode_value).transpose();
        let last = last
            .map_err(|cause| format!("the last position of `{name}` has another type: {cause}"))?;
        let at = at.or_else(|| self.source.origin(last?));
        let reader = ration.has_records().then(|| self.source.open(name, at, host)).transpose()?;
        let (name, steady, read) = (name.into(), reader.map(Steady::new), ration.first);
        Ok(RationedReader { name, steady, read, ration })
    }

    fn discovery(&mut self) -> Option<Discovery> {
        let names =
            Vec::from_iter(self.rations.get().filter(|it| it.may_grow)?.partitions.keys().cloned());
        Some(Discovery::every(Duration::MAX, move || Ok(names.clone())))
    }
}

pub(crate) struct RationedReader<R: Reader> {
    name: String,
    /// There is none if it has nothing to yield.
    steady: Option<Steady<R>>,
    read: Count,
    ration: Arc<Ration>,
}

impl<R: Reader> RationedReader<R> {
    fn left(&self, allowed: Count) -> usize {
        usize::try_from(allowed.total().saturating_sub(self.read.total())).unwrap_or(usize::MAX)
    }
}

impl<R: Reader> Reader for RationedReader<R> {
    type Record = R::Record;
    type Position = R::Position;

    fn read(&mut self, out: &mut Emitter<'_, R::Record>) -> Result<ReadStatus, BoxError> {
        let (allowed, ends) = *lock(&self.ration.allowed);
        let wanted = self.left(allowed).min(BATCH_RECORDS);
        let Some(steady) = self.steady.as_mut().filter(|_| wanted > 0) else {
            return Ok(if ends { ReadStatus::End } else { ReadStatus::Pending });
        };
        let (name, read) = (&self.name, self.read.total());
        let count = steady
            .fill(wanted)
            .map_err(|cause| format!("`{name}` cannot be read past {read} records: {cause}"))?;
        if count < wanted && allowed != Ration::ALL {
            let (has, had) = (read + count as u64, allowed.total());
            return Err(format!("`{name}` has {has} records, and the job had read {had}").into());
        }
        // A batch does not say where its rejects lie among its records, but the checkpoint says how
        // many came before it. A decoder that has been mended may have fewer, or more.
        let recorded = usize::try_from(allowed.1.saturating_sub(self.read.1)).unwrap_or(usize::MAX);
        let rejects = recorded.min(steady.rejects.len()).min(count);
        let records = (count - rejects).min(steady.records.len());
        out.emit_all(steady.records.drain(..records).map(|record| record.value));
        steady.rejects.drain(..count - records).try_for_each(|record| out.reject(record))?;
        self.read.add(records, count - records);
        Ok(if count < wanted { ReadStatus::End } else { ReadStatus::More })
    }

    /// The only checkpoint comes when all has been read.
    fn position(&self) -> R::Position {
        match (&self.ration.position, &self.steady) {
            (Some(position), _) => decode_value(position).expect("it was decoded as it was opened"),
            (None, steady) => steady.as_ref().expect("it is read whole").reader.position(),
        }
    }

    fn wind_down(&mut self, out: &mut Emitter<'_, R::Record>) -> Result<ReadStatus, BoxError> {
        self.read(out).map(|it| if it == ReadStatus::More { it } else { ReadStatus::End })
    }
}
