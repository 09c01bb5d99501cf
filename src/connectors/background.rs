//! A connector's thread, which ends when its handle is dropped.

use crate::Host;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// How long a thread gets to notice that it should stop. One that is stuck cannot be ended.
pub(crate) const PATIENCE: Duration = Duration::from_secs(2);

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
