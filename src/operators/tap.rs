//! Stands in for a sink in an offline run, and hands its records to the caller.

use crate::error::BoxError;
use crate::runtime::{Input, Output, Stage, lock};
use std::sync::{Arc, Mutex};
use swiftrill_state::Saver;

type Each<T> = dyn FnMut(T) -> Result<(), BoxError> + Send;

/// All workers share the one function.
pub(crate) struct Tap<T>(Arc<Mutex<Each<T>>>);

impl<T> Tap<T> {
    pub fn new(each: impl FnMut(T) -> Result<(), BoxError> + Send + 'static) -> Self {
        Tap(Arc::new(Mutex::new(each)))
    }
}

impl<T> Clone for Tap<T> {
    fn clone(&self) -> Self {
        Tap(Arc::clone(&self.0))
    }
}

impl<T: 'static> Stage for Tap<T> {
    type In = T;
    type Out = Output<()>;

    fn records(
        &mut self,
        input: &mut Input<T>,
        count: usize,
        _: &mut Self::Out,
        _: &mut Saver,
    ) -> Result<(), BoxError> {
        input.records().take(count).map(|record| record.value).try_for_each(&mut *lock(&self.0))
    }
}
