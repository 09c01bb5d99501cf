//! Runs a future on the calling thread.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::Thread;
use std::time::{Duration, Instant};

/// About what a wake-up costs. Most answers of a job come sooner.
const SPIN: Duration = Duration::from_micros(20);

struct Sleeper {
    is_woken: AtomicBool,
    thread: Thread,
}

impl Sleeper {
    fn new() -> Arc<Self> {
        Arc::new(Sleeper { is_woken: false.into(), thread: std::thread::current() })
    }
}

impl Wake for Sleeper {
    fn wake(self: Arc<Self>) {
        self.is_woken.store(true, Ordering::Release);
        self.thread.unpark();
    }
}

pub(crate) fn block_on<F: Future>(future: F) -> F::Output {
    thread_local! {
        static SLEEPER: Arc<Sleeper> = Sleeper::new();
    }
    // A handle may be used by the destructor of another thread-local.
    let sleeper = SLEEPER.try_with(Arc::clone).unwrap_or_else(|_| Sleeper::new());
    let (waker, mut future) = (Waker::from(Arc::clone(&sleeper)), pin!(future));
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return output;
        }
        let since = Instant::now();
        while !sleeper.is_woken.load(Ordering::Relaxed) {
            if since.elapsed() < SPIN { std::hint::spin_loop() } else { std::thread::park() }
        }
        sleeper.is_woken.swap(false, Ordering::Acquire);
    }
}
