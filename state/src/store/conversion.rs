//! Makes new records from the live ones of some states, without changing the directory.
//!
//! They wait in a scratch file that has no name any more, and become part of the log only by
//! being appended and committed, like any others. So a crash before that commit undoes them.

use std::sync::atomic::AtomicBool;

use super::{Checkpoint, Store};
use crate::error::{Error, Result};
use crate::log::{ALL_GROUPS, Block, LogWriter, Record, SegmentWriter, StateId, decode};

impl Store {
    /// Gives `convert` each live put of `states` in the newest checkpoint, in each key's order.
    /// Returns what it logged as a checkpoint of its own, if it logged anything.
    ///
    /// # Errors
    ///
    /// The first error of `convert`, [`Error::Damaged`] or [`Error::Io`].
    pub fn convert<E: From<Error>>(
        &mut self,
        states: &[StateId],
        mut convert: impl FnMut(Record<'_>, &mut LogWriter) -> Result<(), E>,
    ) -> Result<Option<Checkpoint>, E> {
        let Some(summary) = self.latest.as_ref().map(|it| it.summary.clone()) else {
            return Ok(None);
        };
        let others = summary.states.iter().map(|it| it.id).filter(|id| !states.contains(id));
        let Some(log) = self.merge(others.collect()) else { return Ok(None) };
        let (output, scratch) = (self.new_segment_id(), self.new_segment_id());
        let path = self.dir.path();
        let write = || {
            let mut segment = SegmentWriter::create(self.dir.disk(), path, output)?;
            let mut writer = LogWriter::new(ALL_GROUPS);
            log.run(scratch, &AtomicBool::new(false), |_, put| {
                convert(decode(put).expect("it was decoded before").record, &mut writer)?;
                if let Some(block) = writer.take_full() {
                    segment.append(block)?;
                    segment.take_written().into_iter().for_each(|block| writer.recycle(block));
                }
                Ok::<_, E>(())
            })?;
            writer.flush().map_or(Ok(()), |block| segment.append(block))?;
            segment.flush()?;
            let extent = Some(segment.unsynced()).filter(|extent| extent.bytes() > 0);
            Ok::<_, E>(extent.map(|extent| log.open(vec![extent])).transpose()?)
        };
        let converted = { write }();
        // The map outlives the name.
        let removed = [output, scratch].iter().try_for_each(|it| self.dir.remove(&it.path(path)));
        let converted = converted?.map(|log| Checkpoint { summary, log });
        Ok(removed.map(|()| converted)?)
    }

    /// Appends all the records of `checkpoint`.
    ///
    /// # Errors
    ///
    /// Those of [`append`](Self::append), and [`Error::Damaged`].
    pub fn append_all(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        for source in checkpoint.blocks()? {
            let mut block = self.take_written().unwrap_or_else(|| Block::new(&ALL_GROUPS));
            block.reset(&source.groups());
            block.push_encoded(source.groups().end - 1, checkpoint.log.payload(&source)?);
            self.append(block)?;
        }
        Ok(())
    }
}
