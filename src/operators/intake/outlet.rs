//! Turns what was pushed into a stream, in the same way live and in a replay.

use super::seen::Seen;
use crate::connectors::Item;
use crate::error::BoxError;
use crate::runtime::{BATCH_RECORDS, Output, Outputs, Signal};
use crate::time::{Timestamp, end_of_second};

pub(super) struct Outlet<T> {
    pub out: Output<T>,
    pub seen: Option<Seen<T>>,
    /// The last fence, which is `u64::MAX` where there are no more.
    pub fence: u64,
    /// The arrivals up to this have been announced.
    pub announced: Timestamp,
    pub records_read: u64,
    /// How much more this step may emit.
    pub room: usize,
    pub has_worked: bool,
}

impl<T: 'static> Outlet<T> {
    #[inline]
    pub fn begin_step(&mut self) {
        (self.room, self.has_worked) = (BATCH_RECORDS, false);
    }

    /// A signal ends a batch, so several can fill the edge.
    pub fn signal(&mut self, signal: Signal) {
        self.out.signal(signal);
        self.has_worked = true;
        if !self.out.has_room() {
            self.room = 0;
        }
    }

    #[inline]
    pub fn enter_epoch(&mut self, epoch: u64) {
        if epoch > self.fence {
            self.fence = epoch;
            self.signal(Signal::Fence(epoch));
        }
    }

    #[inline]
    pub fn emit(&mut self, item: Item<T>, arrived: Timestamp) -> Result<(), BoxError> {
        (self.room, self.has_worked) = (self.room.saturating_sub(1), true);
        if arrived > self.announced {
            self.announced = end_of_second(arrived);
            self.signal(Signal::Arrival(arrived));
        }
        let record = match item {
            Item::Record(record) => record,
            Item::Watermark(watermark) => {
                self.signal(Signal::Watermark(watermark));
                return Ok(());
            }
        };
        if let Some(seen) = &mut self.seen
            && !seen.admit(&record, arrived)?
        {
            (seen.rule.refuse)(record);
            return Ok(());
        }
        self.records_read += 1;
        self.out.push(Timestamp::MIN, record);
        Ok(())
    }
}
