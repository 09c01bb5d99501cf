//! Shows a key's cell to a query. The cell stays where it is, in the table or the spill, unchanged.

use super::{KeyedLogic, KeyedStage};
use crate::error::{BoxError, Error};
use crate::operators::process::{KeyedProcess, RunsProcess};
use crate::operators::watermark::KeptWatermark;
use crate::runtime::{Errands, Setup, addressee};
use crate::time::{Clock, Timestamp};
use std::any::Any;
use swiftrill_state::Key;

/// Logic whose cell stands for one value.
pub(crate) trait ShowsValue<K, T>: KeyedLogic<K, T> {
    type Value: Send + 'static;

    fn value(
        &self,
        cell: &Self::Cell,
        watermark: Timestamp,
    ) -> Result<Option<Self::Value>, BoxError>;
}

/// Is given a process function, a key's state, and for each expiring part of that the latest stamp
/// that has expired.
pub(crate) type Viewer<'a, P, S> = &'a mut dyn FnMut(&P, &S, &[Timestamp]);

/// Calls the viewer once, if the stage has the key.
pub(crate) type ShowState<K, P, S> = fn(&mut dyn Any, &K, Viewer<'_, P, S>) -> Result<(), BoxError>;

impl<K: Key, T: 'static, L: KeyedLogic<K, T>> KeyedStage<K, T, L> {
    pub fn answering(self, errands: &Errands, setup: &Setup<'_>) -> Self {
        KeyedStage { inbox: errands.inbox(&setup.host), ..self }
    }

    fn peek(
        stage: &mut dyn Any,
        key: &K,
        mut look: impl FnMut(&L, &L::Cell, &KeptWatermark, &dyn Clock),
    ) -> Result<(), BoxError> {
        let KeyedStage { logic, table, watermark, clock, .. } = addressee::<Self>(stage);
        let look = |_, cell: &_| look(logic, cell, watermark, &**clock);
        Ok(table.peek(std::iter::once(key), look).map_err(Error::from)?)
    }

    pub fn show_value(stage: &mut dyn Any, key: &K) -> Result<Option<L::Value>, BoxError>
    where
        L: ShowsValue<K, T>,
    {
        let mut value = Ok(None);
        Self::peek(stage, key, |logic, cell, watermark, _| {
            value = logic.value(cell, watermark.current);
        })?;
        value
    }

    pub fn show_state(
        stage: &mut dyn Any,
        key: &K,
        viewer: Viewer<'_, L::Function, <L::Function as KeyedProcess<K, T>>::State>,
    ) -> Result<(), BoxError>
    where
        L: RunsProcess<K, T>,
    {
        Self::peek(stage, key, |logic, cell, watermark, clock| {
            logic.show(cell, watermark, clock, viewer);
        })
    }
}
