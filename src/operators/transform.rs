//! Turns each record into at most one: map, filter_map, for_each and their kin.

use crate::error::BoxError;
use crate::runtime::{Input, Output, Stage, Stamped};
use crate::time::Timestamp;
use std::marker::PhantomData;
use swiftrill_state::Saver;

pub(crate) struct Transform<T, U, F> {
    function: F,
    types: PhantomData<fn(T) -> U>,
}

impl<T, U, F> Transform<T, U, F> {
    pub fn new(function: F) -> Self {
        Transform { function, types: PhantomData }
    }
}

impl<T: 'static, U: 'static, F> Stage for Transform<T, U, F>
where
    F: FnMut(T, Timestamp) -> Result<Option<U>, BoxError> + 'static,
{
    type In = T;
    type Out = Output<U>;

    fn records(
        &mut self,
        input: &mut Input<T>,
        count: usize,
        out: &mut Output<U>,
        _: &mut Saver,
    ) -> Result<(), BoxError> {
        for Stamped { time, value } in input.records().take(count) {
            if let Some(value) = (self.function)(value, time)? {
                out.push(time, value);
            }
        }
        Ok(())
    }
}
