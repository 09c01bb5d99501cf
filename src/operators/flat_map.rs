//! Turns each record into any number. The iterator is resumed as room allows.

use crate::error::BoxError;
use crate::runtime::{BATCH_RECORDS, Input, Output, Stage, Stamped};
use crate::time::Timestamp;
use std::marker::PhantomData;
use swiftrill_state::Saver;

pub(crate) struct FlatMap<T, I: IntoIterator, F> {
    function: F,
    unfinished: Option<(Timestamp, I::IntoIter)>,
    input: PhantomData<fn(T)>,
}

impl<T, I: IntoIterator, F> FlatMap<T, I, F> {
    pub fn new(function: F) -> Self {
        FlatMap { function, unfinished: None, input: PhantomData }
    }

    /// Emits until `items` ends or the batch is full.
    #[inline]
    fn expand(&mut self, time: Timestamp, mut items: I::IntoIter, out: &mut Output<I::Item>) {
        while out.records().len() < BATCH_RECORDS {
            let Some(item) = items.next() else { return };
            out.push(time, item);
        }
        self.unfinished = Some((time, items));
    }
}

impl<T: 'static, I: IntoIterator + 'static, F: FnMut(T) -> I + 'static> Stage for FlatMap<T, I, F> {
    type In = T;
    type Out = Output<I::Item>;

    fn records(
        &mut self,
        input: &mut Input<T>,
        count: usize,
        out: &mut Self::Out,
        _: &mut Saver,
    ) -> Result<(), BoxError> {
        for Stamped { time, value } in input.records().take(count) {
            let items = (self.function)(value).into_iter();
            self.expand(time, items, out);
            if self.is_busy() {
                break;
            }
        }
        Ok(())
    }

    fn is_busy(&self) -> bool {
        self.unfinished.is_some()
    }

    fn resume(&mut self, out: &mut Self::Out, _: &mut Saver) -> Result<(), BoxError> {
        if let Some((time, items)) = self.unfinished.take() {
            self.expand(time, items, out);
        }
        Ok(())
    }
}
