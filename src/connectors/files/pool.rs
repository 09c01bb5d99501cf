//! The threads that do a connector's blocking work.
//!
//! Tasks start in the order they were given. The queue itself has no limit: each caller bounds how
//! many tasks it has outstanding.

use crate::connectors::background::lock;
use crate::{BoxError, Host};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

type Task = Box<dyn FnOnce() + Send>;

/// Dropping it finishes the queued tasks and joins the threads.
pub(super) struct Pool {
    tasks: Option<Sender<Task>>,
    threads: Vec<JoinHandle<()>>,
}

impl Pool {
    pub fn start(host: &Host, name: &str, threads: usize) -> Result<Self, BoxError> {
        let (tasks, queue) = mpsc::channel();
        let queue = Arc::new(Mutex::new(queue));
        let mut pool = Pool { tasks: Some(tasks), threads: Vec::new() };
        for _ in 0..threads {
            let queue = Arc::clone(&queue);
            let thread = host.spawn(name, move || {
                while let Some(task) = next_task(&queue) {
                    task();
                }
            });
            pool.threads.push(thread.map_err(|e| format!("cannot start the {name} thread: {e}"))?);
        }
        Ok(pool)
    }

    pub fn run(&self, task: impl FnOnce() + Send + 'static) -> Result<(), BoxError> {
        let sent = self.tasks.as_ref().and_then(|tasks| tasks.send(Box::new(task)).ok());
        sent.ok_or_else(|| "the file threads have stopped".into())
    }
}

fn next_task(queue: &Mutex<Receiver<Task>>) -> Option<Task> {
    lock(queue).recv().ok()
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.tasks = None;
        for thread in self.threads.drain(..) {
            // A panic has already reached whoever waited for its task.
            let _ = thread.join();
        }
    }
}
