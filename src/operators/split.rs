//! Sends each record's outcome to one of two streams: the results, or the failures.

use crate::error::BoxError;
use crate::runtime::{Input, Output, Stage, Stamped};
use std::marker::PhantomData;
use swiftrill_state::Saver;

pub(crate) struct Split<T, U, E, F>(pub F, pub PhantomData<fn(T) -> (U, E)>);

impl<T: 'static, U: 'static, E: 'static, F> Stage for Split<T, U, E, F>
where
    F: FnMut(T) -> Result<Option<U>, E> + 'static,
{
    type In = T;
    type Out = (Output<U>, Output<E>);

    fn records(
        &mut self,
        input: &mut Input<T>,
        count: usize,
        (results, failures): &mut Self::Out,
        _: &mut Saver,
    ) -> Result<(), BoxError> {
        for Stamped { time, value } in input.records().take(count) {
            match (self.0)(value) {
                Ok(Some(result)) => results.push(time, result),
                Ok(None) => {}
                Err(failure) => failures.push(time, failure),
            }
        }
        Ok(())
    }
}
