//! Turns what every worker has cut into a checkpoint, and commits it and its output in order.

use super::{Coordinator, InFlight};
use crate::checkpoint::{Barrier, Catalog, Snapshot};
use crate::error::{Error, ErrorKind, Result};
use crate::hub::Awaited;
use crate::lifecycle;
use crate::metrics::Stage;
use swiftrill_state::{Progress, Store, Summary};

impl Coordinator {
    fn close_tallies(&mut self, barrier: Barrier, progress: &mut Vec<Progress>) -> Result<()> {
        for tally in &self.tallies {
            let (name, state) = (tally.name(), self.catalog.id(tally.name()));
            Error::contain(&format!("accumulator `{name}`"), || {
                if barrier.is_last {
                    // What a function adds as it closes, or another thread, may be in either half.
                    tally.close(self.half ^ 1, state)?;
                    self.report.accumulators.extend(tally.result()?.map(|it| (name.into(), it)));
                }
                progress.extend(tally.close(self.half, state)?);
                Ok(())
            })?;
        }
        self.half ^= 1;
        Ok(())
    }

    fn wait_for(&self, next: Awaited) -> Result<()> {
        self.schedule.metrics.advance_checkpoint(match next {
            Awaited::Workers(_) => Stage::Workers,
            Awaited::Prepare => Stage::Preparing,
            Awaited::Disk => Stage::Syncing,
            Awaited::Commit => Stage::Committing,
        });
        self.deadline.wait_for(next)
    }

    pub(super) fn complete(&mut self, barrier: Barrier, gathered: InFlight) -> Result<()> {
        let (mut progress, mut commits) = (self.dormant.clone(), Vec::new());
        let (mut notices, mut confirmations) = (Vec::new(), Vec::new());
        self.wait_for(Awaited::Prepare)?;
        for snapshot in gathered.snapshots {
            self.totals.records_read += snapshot.counted.records_read;
            self.totals.late_records += snapshot.counted.late_records;
            progress.extend(snapshot.progress);
            notices.extend(snapshot.notices);
            confirmations.extend(snapshot.confirmations);
            for prepare in snapshot.outputs {
                let prepared = prepare()?;
                progress.push(prepared.receipt);
                commits.push(prepared.commit);
            }
        }
        let totals = Snapshot::encode(Catalog::TOTALS, "", &self.totals);
        progress.push(totals.map_err(|cause| Error::new(ErrorKind::Storage, "").caused_by(cause))?);
        self.close_tallies(barrier, &mut progress)?;
        progress.sort();

        // The input can also end between a request to stop and its barrier.
        let has_ended = barrier.is_last && self.workers_reading == 0;
        self.report.finished = has_ended || self.committed.finished;
        self.wait_for(Awaited::Disk)?;
        let scribe = self.schedule.scribe.as_ref();
        let summary = Summary {
            journal: scribe.map_or(Ok(self.schedule.journal_end), |it| it.cover(gathered.cut))?,
            finished: self.report.finished,
            states: self.catalog.states().to_vec(),
            progress,
            ..self.committed.clone()
        };
        if let Some(store) = &mut self.store {
            // A finished job that is run again differs only in that it has no receipts.
            let same = summary == self.committed
                || self.committed.finished && summary.states == self.committed.states;
            let has_news = store.has_increment() || store.has_compacted() || store.has_new_start();
            if !same || has_news || !commits.is_empty() {
                let time = self.schedule.processing_clock.now().as_nanos();
                self.committed = Summary { id: barrier.id, time, ..summary };
                store.commit(self.committed.clone())?;
                self.report.checkpoints += 1;
            }
        }
        scribe.iter().for_each(|scribe| scribe.committed());
        confirmations.into_iter().for_each(|confirm| confirm());
        self.wait_for(Awaited::Commit)?;
        commits.into_iter().try_for_each(|commit| commit())?;
        notices.into_iter().try_for_each(|notify| notify())?;
        self.wait_for(Awaited::Disk)?;
        if let Some(store) = &mut self.store {
            store.prune()?;
            self.report.last_checkpoint = Some(self.committed.id);
        }
        self.deadline.end()?;
        let stored_bytes = self.store.as_ref().map_or(0, Store::stored_bytes);
        self.schedule
            .metrics
            .complete_checkpoint(std::mem::take(&mut self.appended_bytes), stored_bytes);
        if self.unfinished.take() == Some(self.committed.id) {
            let took = self.schedule.clock.now().since(gathered.began);
            lifecycle::checkpoint_completed(barrier.id, took);
        }
        let rested = self.schedule.clock.now() + self.schedule.policy.pause;
        self.control.set_next_barrier(self.control.next_barrier().max(rested));
        self.control.end_deferral();
        gathered.deferred.into_iter().try_for_each(|block| self.append(block))?;
        self.done = barrier.is_last;
        let too_late = if self.done { std::mem::take(&mut self.requests) } else { Vec::new() };
        for reply in gathered.replies.into_iter().chain(too_late) {
            // The caller may have stopped waiting.
            let _ = reply.send(self.committed.id);
        }
        Ok(())
    }
}
