//! Requests to other systems.

use super::Stream;
use crate::checkpoint::StateSpec;
use crate::error::BoxError;
use crate::operators::async_io::{AsyncIo, InFlight, KEPT_RECORDS, Launcher, RequestError};
use crate::runtime::staged;
use std::sync::Arc;
use swiftrill_state::{Layout, Stored};

impl<T: Stored + Clone> Stream<T> {
    /// Makes a request for each record, on the host's executor, and emits one outcome for it: the
    /// answer, or the record and why it has none. To fail the job on that, follow with
    /// `try_map(|outcome| outcome)`. A panic in a request fails the job.
    ///
    /// Checkpoints store the records that have no outcome yet, and a restore makes their requests
    /// again, so a request should be safe to repeat. Without a state directory, a stop waits for
    /// them.
    ///
    /// ```
    /// use swiftrill::{AsyncIo, BoxError, Config, Job, millis, secs};
    ///
    /// let runtime = tokio::runtime::Runtime::new()?;
    /// let handle = runtime.handle().clone();
    /// let lookups = AsyncIo::new(move |task| handle.spawn(task), secs(30)).retry(3, millis(10));
    ///
    /// let job = Job::new(Config::new());
    /// let names = job
    ///     .iter("ids", [2, 1])
    ///     .map_async("names", lookups, |id: u64| async move {
    ///         tokio::time::sleep(millis(id)).await;
    ///         Ok::<_, BoxError>(format!("user {id}"))
    ///     })
    ///     .try_map(|outcome| outcome)
    ///     .collect();
    /// job.run()?;
    /// assert_eq!(names.take(), ["user 2", "user 1"]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn map_async<U: Send + 'static, E: Into<BoxError>, R>(
        self,
        name: &str,
        options: AsyncIo,
        request: impl Fn(T) -> R + Send + Sync + 'static,
    ) -> Stream<Result<U, RequestError<T>>>
    where
        R: Future<Output = Result<U, E>> + Send,
    {
        let (label, request) = (format!("operator `{name}`"), Arc::new(request));
        self.graph.claim(name);
        if let Some(mistake) = options.mistake() {
            self.graph.mistake(format!("{label} {mistake}"));
        }
        let states =
            vec![StateSpec::kept(name, "requests", Layout::of::<T>().inside(KEPT_RECORDS))];
        let mut outcomes = self.then(&label, states, move |input, out, setup| {
            let launcher = Launcher::new(&request, &options, setup);
            Ok(staged(input, InFlight::new(launcher, options.clone(), setup)?, out))
        });
        outcomes.lineage.has_partitions = false;
        outcomes.named(name)
    }
}
