//! An iterator as a source of one partition, whose position is the number of items taken.

use super::{Emitter, ReadStatus, Reader, Source};
use crate::error::BoxError;
use crate::runtime::Host;

pub(crate) struct Iter<I>(pub I);

pub(crate) struct IterReader<I> {
    items: I,
    taken: u64,
}

impl<I> Source for Iter<I>
where
    I: IntoIterator<Item: Send> + Clone + Send + 'static,
{
    type Reader = IterReader<I::IntoIter>;

    fn partitions(&mut self, _: &Host, _: &[String]) -> Result<Vec<String>, BoxError> {
        Ok(vec!["items".into()])
    }

    fn open(&mut self, _: &str, taken: Option<u64>, _: &Host) -> Result<Self::Reader, BoxError> {
        let (mut items, taken) = (self.0.clone().into_iter(), taken.unwrap_or(0));
        if taken > 0 && items.nth(usize::try_from(taken - 1)?).is_none() {
            return Err(format!("it has fewer than the {taken} items that the state counts").into());
        }
        Ok(IterReader { items, taken })
    }
}

impl<I: Iterator<Item: Send> + 'static> Reader for IterReader<I> {
    type Record = I::Item;
    type Position = u64;

    fn read(&mut self, out: &mut Emitter<'_, I::Item>) -> Result<ReadStatus, BoxError> {
        let room = out.room();
        out.emit_all(self.items.by_ref().take(room));
        self.taken += (room - out.room()) as u64;
        Ok(if out.room() == 0 { ReadStatus::More } else { ReadStatus::End })
    }

    fn position(&self) -> u64 {
        self.taken
    }
}
