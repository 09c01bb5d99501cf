//! Wakes tasks at their deadlines, with no async runtime.
//!
//! Its thread starts with the first wait, and does nothing else. So a deadline holds even when
//! every other thread is stuck.

use super::{Level, lock};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst, fence};
use std::sync::{Arc, Mutex};
use std::task::{Poll, ready};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// A moment by one timer: nanoseconds since it was made.
#[derive(Clone, Copy)]
pub(crate) struct Due(u64);

const NEVER: u64 = u64::MAX;

pub(crate) struct Timer {
    dial: Arc<Dial>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

struct Dial {
    made: Instant,
    passed: Level,
    /// When the thread means to wake. Waits that end early leave it, so that few must wake the thread.
    planned: AtomicU64,
}

impl Dial {
    fn after(&self, wait: Duration) -> u64 {
        self.made.elapsed().saturating_add(wait).as_nanos().try_into().unwrap_or(NEVER)
    }

    fn run(&self) {
        while self.passed.get() < NEVER {
            let now = self.after(Duration::ZERO);
            match self.planned.load(SeqCst) {
                planned if planned > now => {
                    std::thread::park_timeout(Duration::from_nanos(planned - now));
                }
                _ => {
                    self.planned.store(NEVER, SeqCst);
                    self.passed.raise(now);
                    fence(SeqCst);
                    self.planned.fetch_min(self.passed.wanted(), SeqCst);
                }
            }
        }
    }
}

impl Default for Timer {
    fn default() -> Self {
        let dial = Dial { made: Instant::now(), passed: Level::default(), planned: NEVER.into() };
        Timer { dial: Arc::new(dial), thread: Mutex::new(None) }
    }
}

impl Timer {
    pub fn after(&self, wait: Duration) -> Due {
        Due(if wait == Duration::MAX { NEVER } else { self.dial.after(wait) })
    }

    /// Also ends when the timer is stopped.
    pub async fn sleep_until(&self, Due(due): Due) -> std::io::Result<()> {
        if due == NEVER {
            return std::future::pending().await;
        }
        let mut passed = self.dial.passed.reach(due);
        std::future::poll_fn(|cx| {
            let polled = std::pin::Pin::new(&mut passed).poll(cx);
            if polled.is_pending() && self.dial.planned.fetch_min(due, SeqCst) > due {
                self.rouse().inspect_err(|_| self.dial.planned.store(NEVER, SeqCst))?;
            }
            ready!(polled);
            Poll::Ready(Ok(()))
        })
        .await
    }

    fn rouse(&self) -> std::io::Result<()> {
        let mut thread = lock(&self.thread);
        if let Some(thread) = &*thread {
            thread.thread().unpark();
        } else if self.dial.passed.get() < NEVER {
            let dial = Arc::clone(&self.dial);
            let builder = std::thread::Builder::new().name("swiftrill-timer".into());
            *thread = Some(builder.spawn(move || dial.run())?);
        }
        Ok(())
    }

    pub fn stop(&self) {
        self.dial.passed.raise(NEVER);
        let thread = lock(&self.thread).take();
        // A waker can drop anything, and so may bring the timer's own thread here.
        if let Some(thread) = thread.filter(|it| it.thread().id() != std::thread::current().id()) {
            thread.thread().unpark();
            // Only a waker of the host's can have panicked.
            let _ = thread.join();
        }
    }
}
