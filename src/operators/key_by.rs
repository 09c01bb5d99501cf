//! Sends each record, with its key, to the worker that owns the key's group.

use crate::error::BoxError;
use crate::runtime::{Input, Outbox, Stage, Stamped, owner_of};
use crate::time::Timestamp;
use swiftrill_state::{Key, Saver, group_of};

/// A key function, wrapped to take a batch so that hiding its type costs one call for each.
pub(crate) trait KeyFunction<T, K>: Send {
    fn extract(&mut self, records: &[Stamped<T>], keys: &mut Vec<K>);
    fn duplicate(&self) -> Box<dyn KeyFunction<T, K>>;
}

impl<T, K, F: FnMut(&T) -> K + Clone + Send + 'static> KeyFunction<T, K> for F {
    fn extract(&mut self, records: &[Stamped<T>], keys: &mut Vec<K>) {
        keys.extend(records.iter().map(|record| self(&record.value)));
    }

    fn duplicate(&self) -> Box<dyn KeyFunction<T, K>> {
        Box::new(self.clone())
    }
}

/// Pairs records with their keys.
pub(crate) struct Keys<T, K> {
    function: Box<dyn KeyFunction<T, K>>,
    keys: Vec<K>,
}

impl<T, K> Keys<T, K> {
    pub fn new(function: &dyn KeyFunction<T, K>) -> Self {
        Keys { function: function.duplicate(), keys: Vec::new() }
    }

    #[inline]
    pub fn take(
        &mut self,
        input: &mut Input<T>,
        count: usize,
    ) -> impl Iterator<Item = (K, Stamped<T>)> {
        self.function.extract(&input.upcoming()[..count], &mut self.keys);
        self.keys.drain(..).zip(input.take(count))
    }
}

#[derive(Default)]
pub(crate) struct Router {
    scratch: Vec<u8>,
}

impl Router {
    #[inline(always)]
    pub fn send<K: Key, M>(
        &mut self,
        key: K,
        time: Timestamp,
        message: M,
        out: &mut Outbox<(K, M)>,
    ) -> Result<(), BoxError> {
        // Even a lone worker encodes the key: one that cannot be stored is refused on arrival.
        let group = group_of(&key, &mut self.scratch)?;
        out.push(owner_of(group, out.workers()), time, (key, message));
        Ok(())
    }
}

pub(crate) struct KeyBy<T, K> {
    keys: Keys<T, K>,
    router: Router,
}

impl<T, K> KeyBy<T, K> {
    pub fn new(keys: Keys<T, K>) -> Self {
        KeyBy { keys, router: Router::default() }
    }
}

impl<T: 'static, K: Key> Stage for KeyBy<T, K> {
    type In = T;
    type Out = Outbox<(K, T)>;

    fn records(
        &mut self,
        input: &mut Input<T>,
        count: usize,
        out: &mut Self::Out,
        _: &mut Saver,
    ) -> Result<(), BoxError> {
        for (key, Stamped { time, value }) in self.keys.take(input, count) {
            self.router.send(key, time, value, out)?;
        }
        Ok(())
    }
}
