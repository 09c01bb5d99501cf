//! Sends records to other workers by a rule that needs no key.

use crate::error::BoxError;
use crate::runtime::{Input, Outbox, Stage, Stamped};
use crate::time::Timestamp;
use std::marker::PhantomData;
use swiftrill_state::Saver;

pub(crate) struct Route<T, F> {
    send: F,
    records: PhantomData<fn(T)>,
}

impl<T, F: FnMut(Timestamp, T, &mut Outbox<T>) -> Result<(), BoxError>> Route<T, F> {
    pub fn new(send: F) -> Self {
        Route { send, records: PhantomData }
    }
}

impl<T: 'static, F> Stage for Route<T, F>
where
    F: FnMut(Timestamp, T, &mut Outbox<T>) -> Result<(), BoxError> + 'static,
{
    type In = T;
    type Out = Outbox<T>;

    fn records(
        &mut self,
        input: &mut Input<T>,
        count: usize,
        out: &mut Outbox<T>,
        _: &mut Saver,
    ) -> Result<(), BoxError> {
        let mut records = input.records().take(count);
        records.try_for_each(|Stamped { time, value }| (self.send)(time, value, out))
    }
}
