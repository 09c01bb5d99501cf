//! Keeps the records that a function accepts.

use crate::error::BoxError;
use crate::runtime::{Input, Output, Stage, Stamped};
use std::marker::PhantomData;
use swiftrill_state::Saver;

pub(crate) struct Filter<T, F> {
    keep: F,
    records: PhantomData<fn(T)>,
}

impl<T, F> Filter<T, F> {
    pub fn new(keep: F) -> Self {
        Filter { keep, records: PhantomData }
    }
}

#[inline(never)]
fn filter<T>(
    keep: &mut impl FnMut(&T) -> Result<bool, BoxError>,
    records: &mut std::vec::IntoIter<Stamped<T>>,
    count: usize,
    out: &mut Vec<Stamped<T>>,
) -> Result<(), BoxError> {
    // To write a small record and take it back costs less than a branch that cannot be predicted.
    let is_cheap = !std::mem::needs_drop::<T>() && size_of::<T>() <= 128;
    for record in records.take(count) {
        let is_kept = keep(&record.value)?;
        if is_cheap || is_kept {
            let len = out.len() + usize::from(is_kept);
            out.push(record);
            out.truncate(len);
        }
    }
    Ok(())
}

impl<T: 'static, F: FnMut(&T) -> Result<bool, BoxError> + 'static> Stage for Filter<T, F> {
    type In = T;
    type Out = Output<T>;

    fn records(
        &mut self,
        input: &mut Input<T>,
        count: usize,
        out: &mut Output<T>,
        _: &mut Saver,
    ) -> Result<(), BoxError> {
        filter(&mut self.keep, input.records(), count, out.records())
    }
}
