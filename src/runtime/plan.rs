//! A job as factories of operators, and what a factory is given to make one worker's instance.

use super::edge::{Edge, new_edge};
use super::exchange::{Inlet, Mesh};
use super::placement::Cpus;
use super::{Host, Input, Operator, Outbox, Output, lock};
use crate::checkpoint::{Control, Coordinator, Message, Restored, Schedule, StateSpec};
use crate::error::{BoxError, Result};
use crate::time::Clock;
use std::any::Any;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, mpsc};
use std::task::Waker;
use std::time::Duration;
use swiftrill_state::{Disk, OsDisk, StateId};

/// How a job is run. [`Config`](crate::Config) documents each field.
#[derive(Clone)]
pub(crate) struct Settings {
    pub workers: Option<usize>,
    pub pin: bool,
    pub spin: Duration,
    pub state_dir: Option<PathBuf>,
    pub checkpoint_interval: Duration,
    pub fingerprint: String,
    pub disk: Option<Arc<dyn Disk>>,
    pub clock: Arc<dyn Clock>,
}

pub(crate) type Build = Result<Box<dyn Operator>, BoxError>;
type Factory = dyn FnMut(&mut Setup<'_>) -> Build + Send;

pub(crate) struct Node {
    /// Names the operator in an error.
    pub(super) label: Arc<str>,
    pub states: Vec<StateSpec>,
    pub(super) factory: Mutex<Box<Factory>>,
}

impl Node {
    pub fn new(
        label: &str,
        states: Vec<StateSpec>,
        factory: impl FnMut(&mut Setup<'_>) -> Build + Send + 'static,
    ) -> Self {
        Node { label: label.into(), states, factory: Mutex::new(Box::new(factory)) }
    }
}

/// A checked job. Each node comes after those that feed it.
pub(crate) struct Plan {
    pub nodes: Vec<Node>,
    pub settings: Settings,
    /// The coordinator's mailbox.
    pub messages: mpsc::Sender<Message>,
}

/// A stream between nodes.
pub(crate) struct Port<T> {
    id: usize,
    fan_out: Arc<Mutex<FanOut<T>>>,
}

struct FanOut<T> {
    consumers: usize,
    copy: Option<fn(&T) -> T>,
}

impl<T> Clone for Port<T> {
    fn clone(&self) -> Self {
        Port { id: self.id, fan_out: Arc::clone(&self.fan_out) }
    }
}

impl<T> Port<T> {
    pub fn new(id: usize) -> Self {
        Port { id, fan_out: Arc::new(Mutex::new(FanOut { consumers: 0, copy: None })) }
    }

    pub fn allow_fan_out(&self, copy: fn(&T) -> T) {
        lock(&self.fan_out).copy = Some(copy);
    }

    /// Counts one more consumer, unless its records could not be copied for it.
    pub fn add_consumer(&self) -> bool {
        let mut fan_out = lock(&self.fan_out);
        fan_out.consumers += 1;
        fan_out.consumers == 1 || fan_out.copy.is_some()
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Owner {
    Node(usize),
    Port(usize),
}

/// One run of a plan, while its workers are being built.
pub(super) struct Launch {
    pub plan: Arc<Plan>,
    pub restored: Restored,
    pub control: Arc<Control>,
    background: Cpus,
    shared: Mutex<HashMap<Owner, Box<dyn Any + Send>>>,
}

impl Launch {
    /// Opens the state directory, for as many workers as there are `wakers`.
    pub fn open(
        plan: Arc<Plan>,
        wakers: Vec<Waker>,
        background: Cpus,
    ) -> Result<(Launch, Coordinator)> {
        let Settings { state_dir, fingerprint, disk, clock, .. } = &plan.settings;
        let declared: Vec<StateSpec> =
            plan.nodes.iter().flat_map(|node| node.states.clone()).collect();
        let (store, restored) = match state_dir {
            Some(dir) => {
                let disk = disk.clone().unwrap_or_else(|| Arc::new(OsDisk::new()));
                let (store, restored) = Restored::open(disk, dir, fingerprint, &declared)?;
                (Some(store), restored)
            }
            None => (None, Restored::nothing(&declared)?),
        };
        let control = Arc::new(Control::new(wakers));
        let schedule =
            Schedule { clock: Arc::clone(clock), interval: plan.settings.checkpoint_interval };
        let coordinator =
            Coordinator::new(store, &restored, fingerprint, Arc::clone(&control), schedule)?;
        Ok((Launch { plan, restored, control, background, shared: Mutex::default() }, coordinator))
    }
}

/// What a factory builds its operator from.
pub(crate) struct Setup<'a> {
    pub host: Host,
    pub restored: &'a Restored,
    pub label: Arc<str>,
    /// The ids of the states that the node declared, in that order.
    pub states: Arc<[StateId]>,
    /// A source adds itself here.
    pub sources: usize,
    pub(super) node: usize,
    launch: &'a Launch,
    /// For each port, the edges that no consumer has taken yet.
    edges: HashMap<usize, Box<dyn Any>>,
}

impl<'a> Setup<'a> {
    pub(super) fn new(launch: &'a Launch, worker: usize) -> Self {
        let Launch { restored, control, background, .. } = launch;
        let (control, background) = (Arc::clone(control), background.clone());
        let host = Host { worker, origin: restored.origin, background, control };
        let (label, states, edges) = Default::default();
        Setup { host, restored, label, states, sources: 0, node: 0, launch, edges }
    }

    pub fn output<T: 'static>(&mut self, port: &Port<T>) -> Output<T> {
        let FanOut { consumers, copy } = *lock(&port.fan_out);
        let edges: Vec<Edge<T>> = (0..consumers).map(|_| new_edge()).collect();
        self.edges.insert(port.id, Box::new(edges.clone()));
        Output::new(edges, copy)
    }

    pub fn input<T: 'static>(&mut self, port: &Port<T>) -> Input<T> {
        let edges = self.edges.get_mut(&port.id).and_then(|it| it.downcast_mut::<Vec<Edge<T>>>());
        Input::new(
            edges.and_then(Vec::pop).expect("the producer was built, and counted this consumer"),
        )
    }

    /// Lends what all workers' instances of this node share. The first to ask makes it.
    pub fn shared<S: Send + 'static, R>(
        &self,
        make: impl FnOnce() -> Result<S, BoxError>,
        borrow: impl FnOnce(&mut S) -> R,
    ) -> Result<R, BoxError> {
        self.shared_by(Owner::Node(self.node), make, borrow)
    }

    fn shared_by<S: Send + 'static, R>(
        &self,
        owner: Owner,
        make: impl FnOnce() -> Result<S, BoxError>,
        borrow: impl FnOnce(&mut S) -> R,
    ) -> Result<R, BoxError> {
        let mut all = lock(&self.launch.shared);
        let shared = match all.entry(owner) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Box::new(make()?)),
        };
        Ok(borrow(shared.downcast_mut().expect("an owner shares one type")))
    }

    /// This worker's sending end of the exchange that feeds `port`.
    pub fn outbox<T: Send + 'static>(&self, port: &Port<T>) -> Result<Outbox<T>, BoxError> {
        self.mesh(port, |mesh, worker| mesh.outboxes[worker].take().expect("it has one sender"))
    }

    /// This worker's receiving ends of the exchange that feeds `port`.
    pub fn inlets<T: Send + 'static>(&self, port: &Port<T>) -> Result<Vec<Inlet<T>>, BoxError> {
        self.mesh(port, |mesh, worker| std::mem::take(&mut mesh.inlets[worker]))
    }

    fn mesh<T: Send + 'static, R>(
        &self,
        port: &Port<T>,
        take: impl FnOnce(&mut Mesh<T>, usize) -> R,
    ) -> Result<R, BoxError> {
        let make = || Ok(Mesh::new(&self.host.control.wakers));
        self.shared_by(Owner::Port(port.id), make, |mesh| take(mesh, self.host.worker))
    }
}
