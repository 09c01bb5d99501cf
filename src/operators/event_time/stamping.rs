//! Stamps a batch's records, and puts the watermarks that they lead to between them.

use super::EventTime;
use crate::error::BoxError;
use crate::runtime::{Batch, Mark, Stamped};
use crate::time::{Strategy, Timestamp};

impl<T: 'static, F: FnMut(&T) -> Timestamp> EventTime<T, F> {
    pub(super) fn stamp(&mut self, batch: &mut Batch<T>) -> Result<(), BoxError> {
        self.horizon.begin_batch();
        let (mut place, mut diverted) = (0, 0);
        loop {
            // No event before this time can move the watermark.
            let quiet_until = match self.strategy {
                Strategy::Trailing(lag) => self.watermarks.current().plus(lag).plus(1),
                Strategy::Generated(..) => Timestamp::MIN.plus(1),
                Strategy::AtEnd => Timestamp::MAX,
            };
            let suspect = self.horizon.first_suspect();
            let rest = &mut batch.records[place..];
            place += stamp_quiet(rest, &mut self.time_of, quiet_until.min(suspect));
            let Some(Stamped { time, value }) = batch.records.get(place) else { break };
            place += 1;
            if rank(*time) >= rank(suspect) && self.is_future(*time)? {
                diverted += usize::from(self.diverts);
                continue;
            }
            let raised = match &self.strategy {
                Strategy::Trailing(lag) => Some(time.plus(-lag)),
                Strategy::Generated(..) => {
                    self.generators[self.watermarks.reading()].on_event(value, *time)
                }
                Strategy::AtEnd => None,
            };
            if let Some(watermark) = raised.and_then(|raised| self.watermarks.raise(raised)) {
                batch.marks.push(Mark { after: place - diverted, watermark });
            }
        }
        if diverted > 0 {
            // The horizon moves at most once in a batch, before the first record is diverted.
            let first_future = self.horizon.first_suspect();
            self.out.1.records().extend(batch.records.extract_if(.., |it| it.time >= first_future));
        }
        Ok(())
    }

    #[cold]
    fn is_future(&mut self, time: Timestamp) -> Result<bool, BoxError> {
        let is_future = self.horizon.is_future(time, &*self.clock);
        if (time == Timestamp::MIN || time == Timestamp::MAX) && !(is_future && self.diverts) {
            return Err("an event's time is outside the years 1677 to 2262: check its unit".into());
        }
        Ok(is_future)
    }
}

/// `MIN` wraps around to the top, so that one comparison finds both it and the times past a bound.
#[inline]
fn rank(time: Timestamp) -> u64 {
    time.as_nanos().wrapping_add(i64::MAX).cast_unsigned()
}

/// Stamps records up to and including the first whose time is `MIN` or not before `until`, and
/// says how many came before that one.
#[inline]
fn stamp_quiet<T>(
    records: &mut [Stamped<T>],
    time_of: &mut impl FnMut(&T) -> Timestamp,
    until: Timestamp,
) -> usize {
    let until = rank(until);
    let loud = records.iter_mut().position(|record| {
        record.time = time_of(&record.value);
        rank(record.time) >= until
    });
    loud.unwrap_or(records.len())
}
