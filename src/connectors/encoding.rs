//! A writer that encodes records at once, so that what waits for delivery is bounded in bytes.

use super::background::Stop;
use super::background::lock;
use super::outlet::{Outlet, Undelivered};
use crate::{BoxError, Host, Writer};
use std::sync::{Arc, Mutex};

/// The job is held back once this much waits behind the batch that is being delivered.
const WAITING_BYTES: usize = 4 << 20;

type Append<T> = dyn Fn(&T, &mut Vec<u8>) -> Result<(), BoxError> + Send;

pub struct EncodingOutlet<T> {
    append: Box<Append<T>>,
    gathered: Vec<u8>,
    waiting: Arc<Mutex<Vec<u8>>>,
    /// It gets a token after each addition to `waiting`, and so tells when that is delivered.
    outlet: Outlet<()>,
}

impl<T> EncodingOutlet<T> {
    /// `deliver` gets what `append` has written for any number of whole records.
    pub(super) fn spawn(
        host: &Host,
        append: impl Fn(&T, &mut Vec<u8>) -> Result<(), BoxError> + Send + 'static,
        mut deliver: impl FnMut(&[u8], &Stop) -> Result<(), BoxError> + Send + 'static,
    ) -> Result<Self, BoxError> {
        let waiting = Arc::<Mutex<Vec<u8>>>::default();
        let (theirs, worker, mut batch) = (Arc::clone(&waiting), host.waker(), Vec::new());
        let outlet = Outlet::spawn(host, usize::MAX, move |_, stop| {
            batch.clear();
            std::mem::swap(&mut batch, &mut *lock(&theirs));
            if batch.len() >= WAITING_BYTES {
                worker.wake_by_ref();
            }
            deliver(&batch, stop)
        })?;
        Ok(EncodingOutlet { append: Box::new(append), gathered: Vec::new(), waiting, outlet })
    }

    /// Says how many bytes wait now.
    fn pass_on(&mut self) -> Result<usize, BoxError> {
        let mut waiting = lock(&self.waiting);
        if !self.gathered.is_empty() {
            waiting.append(&mut self.gathered);
            self.outlet.write(())?;
        }
        Ok(waiting.len())
    }
}

impl<T: 'static> Writer<T> for EncodingOutlet<T> {
    type Output = Undelivered;

    fn is_ready(&mut self) -> Result<bool, BoxError> {
        let waiting = self.pass_on()?;
        Ok(self.outlet.is_ready()? && waiting < WAITING_BYTES)
    }

    #[inline]
    fn write(&mut self, record: T) -> Result<(), BoxError> {
        let start = self.gathered.len();
        (self.append)(&record, &mut self.gathered).inspect_err(|_| self.gathered.truncate(start))
    }

    fn hand_over(&mut self, checkpoint: u64) -> Result<Option<Undelivered>, BoxError> {
        self.pass_on()?;
        self.outlet.hand_over(checkpoint)
    }
}
