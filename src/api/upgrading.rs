//! What a job says about the state that its earlier versions left.

use super::Job;
use crate::checkpoint::{Change, Migration};
use std::sync::Arc;
use swiftrill_state::{
    CodecError, Key, Layout, Stored, decode_key, decode_value, encode_key, encode_value,
};

impl Job {
    /// Converts the values of `state` from the version before to `version`, at the start. A state
    /// begins at version 0, and one that is at `version` already is left alone.
    ///
    /// The values are a list's items, a map's values, an aggregate's accumulators, a source's
    /// positions, a sink's receipts, or the records that an operator holds.
    ///
    /// ```
    /// use swiftrill::testing::SimDisk;
    /// use swiftrill::{Config, Job};
    ///
    /// let config = Config::new().state_dir("state").disk(SimDisk::new(0));
    /// let job = Job::new(config.clone());
    /// let (cents, stream) = job.input::<u64>("orders");
    /// stream.key_by(|_| ()).sum("sales", |cents| *cents).for_each(drop);
    /// let running = job.start()?;
    /// cents.push(250)?;
    /// running.stop()?;
    ///
    /// let job = Job::new(config);
    /// let (euros, stream) = job.input::<f64>("orders");
    /// let sales = stream.key_by(|_| ()).reduce("sales", |sum, euros| sum + euros).collect();
    /// job.migrate("sales", 1, |cents: u64| cents as f64 / 100.0);
    /// let running = job.start()?;
    /// euros.push(1.0)?;
    /// running.stop()?;
    /// assert_eq!(sales.take(), [3.5]);
    /// # Ok::<(), swiftrill::BoxError>(())
    /// ```
    pub fn migrate<Old: Stored, New: Stored>(
        &self,
        state: &str,
        version: u32,
        convert: impl Fn(Old) -> New + Send + Sync + 'static,
    ) {
        let migration = Migration {
            from: Layout::of::<Old>(),
            to: Layout::of::<New>(),
            convert: Arc::new(move |old, out| encode_value(&convert(decode_value(old)?), out)),
        };
        self.graph.change(state, Change::Version(version, Some(migration)));
    }

    /// Says that `state` is at `version`, in place of migrations that are no longer needed.
    pub fn state_version(&self, state: &str, version: u32) {
        self.graph.change(state, Change::Version(version, None));
    }

    /// Converts the keys of an operator's states at the start, if they are still of the type `Old`.
    ///
    /// `revert` must undo `convert`. That proves that no two keys become one.
    ///
    /// ```
    /// # let job = swiftrill::Job::new(swiftrill::Config::new());
    /// job.migrate_keys("sales", |id: &u32| u64::from(*id), |id| *id as u32);
    /// ```
    pub fn migrate_keys<Old: Key, New: Key>(
        &self,
        operator: &str,
        convert: impl Fn(&Old) -> New + Send + Sync + 'static,
        revert: impl Fn(&New) -> Old + Send + Sync + 'static,
    ) {
        let convert = move |old: &[u8], out: &mut Vec<u8>| {
            let old: Old = decode_key(old)?;
            let new = convert(&old);
            if revert(&new) != old {
                return Err(CodecError::other("reverting its new key gives another"));
            }
            encode_key(&new, out)
        };
        let (from, to) = (Layout::default().keyed_by::<Old>(), Layout::default().keyed_by::<New>());
        self.graph
            .change(operator, Change::Keys(Migration { from, to, convert: Arc::new(convert) }));
    }

    /// Deletes a state that no operator claims any more, if it is there. An operator's name covers
    /// all its unclaimed states.
    ///
    /// ```
    /// # let job = swiftrill::Job::new(swiftrill::Config::new());
    /// job.drop_state("hourly-sales");
    /// job.keep_dormant("fraud.scores");
    /// ```
    pub fn drop_state(&self, name: &str) {
        self.graph.change(name, Change::Drop);
    }

    /// Keeps a state that no operator claims in every checkpoint, unread and unchanged, for a later
    /// job that claims it again. An operator's name covers all its unclaimed states.
    pub fn keep_dormant(&self, name: &str) {
        self.graph.change(name, Change::KeepDormant);
    }
}
