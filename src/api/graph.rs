//! The job while it is being put together, and the mistakes found in it so far.

use crate::checkpoint::{Message, StateSpec};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::{Build, Node, Port, Setup, lock};
use std::collections::HashSet;
use std::sync::{Arc, Mutex, mpsc};

#[derive(Clone, Default)]
pub(super) struct Graph(Arc<Mutex<Parts>>);

#[derive(Default)]
struct Parts {
    nodes: Vec<Node>,
    ids: usize,
    names: HashSet<String>,
    mistakes: Vec<String>,
    /// Once the job has been started: where to report a stream that is used too late.
    started: Option<mpsc::Sender<Message>>,
}

fn invalid(mistakes: &str) -> Error {
    Error::new(ErrorKind::InvalidJob, format!("invalid job: {mistakes}"))
}

impl Graph {
    pub fn is(&self, other: &Graph) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub fn mistake(&self, mistake: String) {
        lock(&self.0).mistakes.push(mistake);
    }

    pub fn port<T>(&self) -> Port<T> {
        let mut parts = lock(&self.0);
        parts.ids += 1;
        Port::new(parts.ids)
    }

    /// Takes a name that the user gave. Dots are kept for the names that derive from it.
    pub fn claim(&self, name: &str) {
        if name.is_empty() || name.contains('.') {
            self.mistake(format!("the name `{name}` is empty or has a dot in it"));
        } else if !self.claim_derived(name) {
            self.mistake(format!("two operators are named `{name}`, and state is found by name"));
        }
    }

    /// Takes a name that derives from one of the user's, and says whether it was free.
    pub fn claim_derived(&self, name: &str) -> bool {
        lock(&self.0).names.insert(name.into())
    }

    pub fn add(
        &self,
        label: &str,
        states: Vec<StateSpec>,
        factory: impl FnMut(&mut Setup<'_>) -> Build + Send + 'static,
    ) {
        let mut parts = lock(&self.0);
        match &parts.started {
            // Failing the job is better than leaving out part of it in silence.
            Some(job) => drop(
                job.send(Message::Failed(invalid(&format!("{label} was added after the start")))),
            ),
            None => parts.nodes.push(Node::new(label, states, factory)),
        }
    }

    /// Hands over the nodes. No more can be added.
    pub fn seal(&self, messages: mpsc::Sender<Message>) -> Result<Vec<Node>> {
        let mut parts = lock(&self.0);
        parts.started = Some(messages);
        let (nodes, mistakes) = (std::mem::take(&mut parts.nodes), parts.mistakes.join("; "));
        drop(parts);
        match (nodes.is_empty(), mistakes.is_empty()) {
            (false, true) => Ok(nodes),
            (true, true) => Err(invalid("it has no source")),
            (_, false) => Err(invalid(&mistakes)),
        }
    }

    /// Drops the factories of a job that will never run, which closes its inputs.
    pub fn abandon(&self) {
        let nodes = std::mem::take(&mut lock(&self.0).nodes);
        drop(nodes);
    }
}
