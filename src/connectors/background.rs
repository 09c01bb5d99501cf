//! A connector's thread, which ends when its handle is dropped.

use crate::{BoxError, Host};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// How long a thread gets to notice that it should stop. One that is stuck cannot be ended.
pub(crate) const PATIENCE: Duration = Duration::from_secs(2);

const FIRST_BACKOFF: Duration = Duration::from_millis(50);
const LONGEST_BACKOFF: Duration = Duration::from_secs(5);

/// A thread's panic reaches the job as its error, so a poisoned lock tells nothing more.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Turns a panic of a thread's work into its error.
pub(super) fn contain(work: impl FnOnce() -> Result<(), BoxError>) -> Result<(), BoxError> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| match panic.downcast::<String>() {
        Ok(text) => format!("its thread panicked: {text}"),
        Err(other) => {
            format!("its thread panicked: {}", other.downcast_ref().unwrap_or(&"no message"))
        }
    })?
}

/// The message of an error, with its causes.
pub(super) fn describe(error: BoxError) -> String {
    let causes = std::iter::successors(error.source(), |cause| cause.source());
    causes.map(ToString::to_string).fold(error.to_string(), |message, cause| {
        if message.contains(&cause) { message } else { format!("{message}: {cause}") }
    })
}

/// The pauses between the attempts that follow a failure. Each is twice the last.
pub(super) struct Backoff {
    began: Instant,
    next: Duration,
    retry_for: Duration,
}

impl Backoff {
    pub fn new(retry_for: Duration) -> Self {
        Backoff { began: Instant::now(), next: FIRST_BACKOFF, retry_for }
    }

    /// How long to wait after `failure`, or the error to give up with.
    pub fn after(&mut self, failure: BoxError) -> Result<Duration, BoxError> {
        let Some(left) = self.retry_for.checked_sub(self.began.elapsed()) else {
            return Err(format!("gave up after {:?}: {}", self.retry_for, describe(failure)).into());
        };
        let pause = self.next.min(left);
        self.next = LONGEST_BACKOFF.min(2 * self.next);
        Ok(pause)
    }
}

/// Tells a thread whether it should stop.
#[derive(Clone, Default)]
pub(crate) struct Stop(Arc<AtomicBool>);

impl Stop {
    pub fn is_due(&self) -> bool {
        self.0.load(Acquire)
    }

    /// Sleeps, on the thread that this belongs to, and says whether it should go on.
    pub fn sleep(&self, duration: Duration) -> bool {
        let began = Instant::now();
        while !self.is_due() && began.elapsed() < duration {
            std::thread::park_timeout(duration.saturating_sub(began.elapsed()));
        }
        !self.is_due()
    }

    /// For a wait that the stop has cut short.
    pub fn check(&self) -> Result<(), BoxError> {
        if self.is_due() { Err("the job has ended".into()) } else { Ok(()) }
    }

    /// Calls `attempt` until it succeeds, for up to `retry_for` after its first failure. Its outer
    /// error is final.
    pub fn retry(
        &self,
        retry_for: Duration,
        mut attempt: impl FnMut() -> Result<Result<(), BoxError>, BoxError>,
    ) -> Result<(), BoxError> {
        let mut backoff = None;
        while let Err(failure) = attempt()? {
            self.sleep(backoff.get_or_insert_with(|| Backoff::new(retry_for)).after(failure)?);
            self.check()?;
        }
        Ok(())
    }
}

pub(crate) struct Background {
    stop: Stop,
    thread: Option<JoinHandle<()>>,
    /// Hangs up when the thread ends.
    alive: Mutex<mpsc::Receiver<()>>,
}

impl Background {
    pub fn spawn(
        host: &Host,
        name: &str,
        work: impl FnOnce(&Stop) + Send + 'static,
    ) -> std::io::Result<Self> {
        let (stop, (lives, alive)) = (Stop::default(), mpsc::channel());
        let seen = stop.clone();
        let thread = host.spawn(name, move || {
            let _lives = lives;
            work(&seen);
        })?;
        Ok(Background { stop, thread: Some(thread), alive: Mutex::new(alive) })
    }

    /// Makes the thread's next or present `park` return.
    pub fn unpark(&self) {
        self.thread.iter().for_each(|handle| handle.thread().unpark());
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.stop.0.store(true, Release);
        self.unpark();
        let alive = self.alive.get_mut().unwrap_or_else(PoisonError::into_inner);
        if alive.recv_timeout(PATIENCE) == Err(mpsc::RecvTimeoutError::Disconnected) {
            drop(self.thread.take().map(JoinHandle::join));
        }
    }
}
