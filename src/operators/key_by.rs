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

    /// Finds the keys of the next `count` records.
    #[inline]
    pub fn look(&mut self, input: &Input<T>, count: usize) -> &[K] {
        self.function.extract(&input.upcoming()[..count], &mut self.keys);
        &self.keys
    }

    /// Takes the records that were looked at.
    #[inline]
    pub fn take(&mut self, input: &mut Input<T>) -> impl Iterator<Item = (K, Stamped<T>)> {
        self.keys.drain(..).zip(input.records())
    }

    /// Drops the records that were looked at, of which there is at least one.
    #[inline]
    pub fn skip(&mut self, input: &mut Input<T>) {
        input.records().nth(self.keys.len() - 1);
        self.keys.clear();
    }
}

#[derive(Default)]
pub(crate) struct Router {
    scratch: Vec<u8>,
    owners: Vec<u16>,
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
        out.push(self.owner(&key, out.workers())?, time, (key, message));
        Ok(())
    }

    /// Sends the records whose keys were looked at. They are hashed first, in a loop of their own,
    /// or the processor would wait for each hash to learn where the last record was written.
    #[inline(never)]
    pub fn send_all<T, K: Key, M>(
        &mut self,
        keys: &mut Keys<T, K>,
        input: &mut Input<T>,
        message: impl Fn(T) -> M,
        out: &mut Outbox<(K, M)>,
    ) -> Result<(), BoxError> {
        let mut owners = std::mem::take(&mut self.owners);
        owners.resize(keys.keys.len(), 0);
        for (owner, key) in owners.iter_mut().zip(&keys.keys) {
            *owner = self.owner(key, out.workers())? as u16;
        }
        for (owner, (key, Stamped { time, value })) in owners.iter().zip(keys.take(input)) {
            out.push(usize::from(*owner), time, (key, message(value)));
        }
        self.owners = owners;
        Ok(())
    }

    #[inline(always)]
    fn owner(&mut self, key: &impl Key, workers: usize) -> Result<usize, BoxError> {
        // Even a lone worker encodes the key: one that cannot be stored is refused on arrival.
        Ok(owner_of(group_of(key, &mut self.scratch)?, workers))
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
        self.keys.look(input, count);
        self.router.send_all(&mut self.keys, input, |record| record, out)
    }
}
