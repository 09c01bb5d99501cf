//! Handles that read one key's state in a running job, from any thread.

use crate::error::{BoxError, Result};
use crate::operators::ttl::Viewable;
use crate::runtime::Errands;
use crate::time::Timestamp;
use std::any::Any;
use std::sync::Arc;
use std::time::Duration;
use swiftrill_state::Key;

type ShowValue<K, V> = dyn Fn(&mut dyn Any, &K) -> Result<Option<V>, BoxError> + Send + Sync;
type ShowState<K, S> = dyn Fn(&mut dyn Any, &K, &mut dyn FnMut(&S, &[Timestamp])) -> Result<(), BoxError>
    + Send
    + Sync;

/// Reads a key's rolling value, or its open windows. [`Stream::query`](crate::Stream::query) makes
/// it, and clones can be used from any thread or task.
///
/// An answer includes every event that the operator has processed, and so every event for which
/// the caller has seen a result from downstream of it. It need not include one that has only been
/// pushed, and it may include some that no checkpoint has yet.
///
/// ```
/// use swiftrill::{Config, Job, secs};
///
/// let job = Job::new(Config::new());
/// let (payments, stream) = job.input::<(char, u64)>("payments");
/// let totals = stream.key_by(|paid| paid.0).sum("totals", |paid| paid.1);
/// let total = totals.query::<char, u64>();
/// let mut totals = totals.output(16);
///
/// let running = job.start()?;
/// payments.push(('a', 5))?;
/// totals.recv()?;
/// assert_eq!(total.get('a', secs(30))?, Some(5));
/// assert_eq!(total.get('b', secs(30))?, None);
/// running.stop()?;
/// # Ok::<(), swiftrill::BoxError>(())
/// ```
pub struct Query<K, V> {
    pub(super) errands: Arc<Errands>,
    pub(super) show: Arc<ShowValue<K, V>>,
}

impl<K: Key, V: Send + 'static> Query<K, V> {
    /// The value of `key`, or `None` if it has no state. While the job is recovering, it waits.
    ///
    /// # Errors
    ///
    /// [`Timeout`](crate::ErrorKind::Timeout), [`Overloaded`](crate::ErrorKind::Overloaded), the
    /// job's error, or [`Ended`](crate::ErrorKind::Ended). An error or a panic in your aggregate
    /// is returned too, and does not fail the job.
    pub async fn get_async(&self, key: K, timeout: Duration) -> Result<Option<V>> {
        let show = Arc::clone(&self.show);
        self.errands.ask(key, timeout, move |stage, key| show(stage, key)).await
    }

    /// The blocking form of [`get_async`](Self::get_async).
    ///
    /// # Errors
    ///
    /// Also [`WouldBlock`](crate::ErrorKind::WouldBlock), on a thread that runs the job.
    pub fn get(&self, key: K, timeout: Duration) -> Result<Option<V>> {
        self.errands.hub.block_on(self.get_async(key, timeout))?
    }
}

/// Reads a key's state in a process function, with the guarantees of a [`Query`].
/// [`Stream::query_state`](crate::Stream::query_state) makes it.
///
/// ```
/// use swiftrill::{Config, Job, ListState, secs};
///
/// let job = Job::new(Config::new());
/// let (visits, stream) = job.input::<(char, u32)>("visits");
/// let noted = stream.key_by(|it| it.0).process_fn("pages", |it, pages: &mut ListState<u32>, cx| {
///     pages.push(it.1);
///     cx.emit(());
///     Ok(())
/// });
/// let pages = noted.query_state::<char, ListState<u32>>();
/// let mut noted = noted.output(16);
///
/// let running = job.start()?;
/// visits.push(('a', 404))?;
/// noted.recv()?;
/// assert_eq!(pages.read('a', secs(30), |pages| pages.len())?, Some(1));
/// running.stop()?;
/// # Ok::<(), swiftrill::BoxError>(())
/// ```
pub struct StateQuery<K, S> {
    pub(super) errands: Arc<Errands>,
    pub(super) show: Arc<ShowState<K, S>>,
}

impl<K: Key, S: Viewable> StateQuery<K, S> {
    /// What `read` makes of the state of `key`, or `None` if it has none. `read` runs on the
    /// worker, so it should be quick and must not block.
    ///
    /// # Errors
    ///
    /// Those of [`Query::get_async`]. A panic in `read` is returned, and does not fail the job.
    pub async fn read_async<R: Send + 'static>(
        &self,
        key: K,
        timeout: Duration,
        read: impl for<'a> FnOnce(S::View<'a>) -> R + Send + 'static,
    ) -> Result<Option<R>> {
        let show = Arc::clone(&self.show);
        let look = move |stage: &mut dyn Any, key: &K| {
            let (mut read, mut answer) = (Some(read), None);
            show(stage, key, &mut |state, expired| {
                if let (view, true) = state.view(&mut expired.iter()) {
                    answer = read.take().map(|read| read(view));
                }
            })?;
            Ok(answer)
        };
        self.errands.ask(key, timeout, look).await
    }

    /// The blocking form of [`read_async`](Self::read_async).
    ///
    /// # Errors
    ///
    /// Also [`WouldBlock`](crate::ErrorKind::WouldBlock), on a thread that runs the job.
    pub fn read<R: Send + 'static>(
        &self,
        key: K,
        timeout: Duration,
        read: impl for<'a> FnOnce(S::View<'a>) -> R + Send + 'static,
    ) -> Result<Option<R>> {
        self.errands.hub.block_on(self.read_async(key, timeout, read))?
    }
}

macro_rules! handle {
    ($($query:ident),+) => {$(
        impl<K, V> Clone for $query<K, V> {
            fn clone(&self) -> Self {
                $query { errands: Arc::clone(&self.errands), show: Arc::clone(&self.show) }
            }
        }

        impl<K, V> std::fmt::Debug for $query<K, V> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($query)).finish_non_exhaustive()
            }
        }
    )+};
}

handle!(Query, StateQuery);
