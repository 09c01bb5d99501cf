//! Windows of so many records of a key, whatever their times.
//!
//! A global window with a count trigger gives the same values, but also has bounds and a timer in
//! each key's cell, and results with no useful time.

use crate::error::BoxError;
use crate::operators::keyed::{Call, KeyedLogic};
use crate::runtime::Output;
use crate::time::Timestamp;
use std::marker::PhantomData;
use swiftrill_state::{Cell, Key, ValueState};

pub(crate) struct Counted<Contents, Add, Fire> {
    /// Fires on every so many records.
    pub every: u64,
    pub add: Add,
    pub fire: Fire,
    pub contents: PhantomData<fn() -> Contents>,
}

impl<K: Key, T, V: 'static, Contents: Cell, Add, Fire> KeyedLogic<K, T>
    for Counted<Contents, Add, Fire>
where
    Add: FnMut(&mut Contents, T, Timestamp) + 'static,
    Fire: FnMut(&K, &mut Contents) -> Result<V, BoxError> + 'static,
{
    type Cell = (Contents, ValueState<u64>);
    type Out = Output<(K, V)>;

    fn on_record(
        &mut self,
        call: Call<'_, K>,
        record: T,
        (contents, seen): &mut Self::Cell,
        out: &mut Self::Out,
    ) -> Result<(), BoxError> {
        (self.add)(contents, record, call.time);
        let count = seen.get_or_default();
        *count += 1;
        if *count == self.every {
            seen.clear();
            out.push(call.time, (call.key.clone(), (self.fire)(call.key, contents)?));
        }
        Ok(())
    }
}
