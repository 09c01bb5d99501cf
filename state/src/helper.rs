//! A thread for what would take a worker too long. It starts with its first chore.

use std::io;
use std::sync::mpsc;
use std::thread::JoinHandle;

type Chore = Box<dyn FnOnce() + Send>;

/// Starts a thread.
pub type Spawn = Box<dyn Fn(Chore) -> io::Result<JoinHandle<()>>>;

pub(crate) struct Helper {
    /// Without it, chores are done by the caller.
    spawn: Option<Spawn>,
    thread: Option<(mpsc::Sender<Chore>, JoinHandle<()>)>,
}

impl Helper {
    pub fn new(spawn: Option<Spawn>) -> Self {
        Helper { spawn, thread: None }
    }

    /// If the thread cannot be started, or has panicked, `chore` is dropped.
    pub fn run(&mut self, chore: impl FnOnce() + Send + 'static) -> io::Result<()> {
        if let Some(spawn) = self.spawn.as_ref().filter(|_| self.thread.is_none()) {
            let (chores, queue) = mpsc::channel::<Chore>();
            self.thread =
                Some((chores, spawn(Box::new(|| queue.into_iter().for_each(|it| it())))?));
        }
        match &self.thread {
            Some((chores, _)) => drop(chores.send(Box::new(chore))),
            None => chore(),
        }
        Ok(())
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        if let Some((chores, thread)) = self.thread.take() {
            drop(chores);
            // If it has panicked, whoever needed a chore has found out.
            let _ = thread.join();
        }
    }
}
