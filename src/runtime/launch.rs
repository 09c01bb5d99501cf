//! What a factory is given to make one worker's instance of an operator.

use super::budget::Budget;
use super::crew::Crew;
use super::edge::{Edge, new_edge};
use super::exchange::{Inlet, Mesh};
use super::loader::Loader;
use super::placement::Cpus;
use super::plan::FanOut;
use super::tap::{Sampler, Tap};
use super::{Exchange, Host, Input, Outbox, Output, Plan, Port, Settings, lock};
use crate::checkpoint::{Control, Replay, Restored};
use crate::error::BoxError;
use crate::metrics::{Meter, OperatorKind};
use crate::time::Clock;
use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use swiftrill_state::{Memory, Pager, Scratch, Spawn, StateId};

#[derive(PartialEq, Eq, Hash)]
pub(super) enum Owner {
    Node(usize),
    Exchange(usize),
    Group(TypeId, String),
}

/// One run of a plan, while its workers are being built.
pub(super) struct Launch {
    pub plan: Arc<Plan>,
    pub restored: Restored,
    pub loader: Loader,
    pub control: Arc<Control>,
    pub clock: Arc<dyn Clock>,
    pub replay: Option<Arc<Replay>>,
    pub crews: Vec<Crew>,
    pub budget: Budget,
    /// There is none in a simulation, which has no threads.
    pub background: Option<Cpus>,
    pub shared: Mutex<HashMap<Owner, Box<dyn Any + Send>>>,
}

impl Launch {
    /// Whether one worker is its only sender and its only receiver, so that it needs no gate.
    fn is_local(&self, Exchange { from, to, .. }: Exchange) -> bool {
        self.crews[from].len() == 1 && self.crews[from] == self.crews[to]
    }

    fn spawn(&self, name: &'static str) -> Option<Spawn> {
        self.background
            .clone()
            .map(|cpus| -> Spawn { Box::new(move |work| cpus.spawn(name, work)) })
    }

    pub fn pager(&self) -> Option<Pager> {
        self.spawn("swiftrill-pages").map(Pager::for_this_thread)
    }

    /// A worker's share of the budget, if there is a directory to spill to.
    pub fn memory(&self, worker: usize) -> Option<Memory> {
        let (state_dir, disk) = (&self.plan.settings.state_dir, self.plan.settings.disk());
        let spawn = self.spawn("swiftrill-spill");
        let scratch =
            Scratch { disk, path: state_dir.as_ref()?.join(format!(".spill-{worker}")), spawn };
        Some(Memory::new(self.budget.worker_bytes(self.control.wakers.len()), scratch))
    }
}

/// What one worker's factories hand on to those that come after them.
#[derive(Default)]
pub(super) struct Wiring {
    /// By the id of a port, the edges that no consumer has taken yet. Or what `Setup::leave` left.
    parts: HashMap<usize, Box<dyn Any>>,
    /// By the id of a port, the operator that writes to it.
    producers: HashMap<usize, usize>,
    pub unfinished: usize,
}

/// What a factory builds its operator from.
pub(crate) struct Setup<'a> {
    pub host: Host,
    pub settings: &'a Settings,
    pub restored: &'a Restored,
    pub label: Arc<str>,
    /// The ids of the states that the node declared, in that order.
    pub states: Arc<[StateId]>,
    /// What its tables count against.
    pub memory: Option<&'a Rc<Memory>>,
    pub(super) meter: Arc<Meter>,
    node: usize,
    launch: &'a Launch,
    wiring: &'a mut Wiring,
}

impl<'a> Setup<'a> {
    /// There is none if the worker does not run that node.
    pub(super) fn new(
        launch: &'a Launch,
        worker: usize,
        node: usize,
        wiring: &'a mut Wiring,
        memory: Option<&'a Rc<Memory>>,
    ) -> Option<Self> {
        let Launch { plan, restored, .. } = launch;
        if plan.nodes[node].gate_of.is_some_and(|exchange| launch.is_local(exchange)) {
            return None;
        }
        let crew = Arc::clone(&launch.crews[plan.nodes[node].chain]);
        let host = Host {
            rank: crew.binary_search(&worker).ok()?,
            crew,
            clock: Arc::clone(&launch.clock),
            origin: restored.origin,
            background: launch.background.clone().unwrap_or_default(),
            control: Arc::clone(&launch.control),
            hub: Arc::clone(&plan.hub),
        };
        let label = Arc::clone(&plan.nodes[node].label);
        let states = plan.nodes[node].states.iter().map(|it| restored.catalog.id(&it.name));
        let (states, settings) = (states.collect(), &plan.settings);
        let meter = plan.hub.metrics.registry().workers[worker].operator(plan.nodes[node].operator);
        Some(Setup { host, settings, restored, label, states, memory, meter, node, launch, wiring })
    }

    pub fn coordinator(&self) -> std::sync::mpsc::Sender<crate::checkpoint::Message> {
        self.launch.plan.messages.clone()
    }

    /// The job does not finish before this operator has counted itself off in the agenda.
    pub fn hold_job_open(&mut self) {
        self.wiring.unfinished += 1;
    }

    pub fn output<T: 'static>(&mut self, port: &Port<T>) -> Output<T> {
        let FanOut { consumers, copy, role, key_of } = *lock(&port.fan_out);
        let edges: Vec<Edge<T>> = (0..consumers).map(|_| new_edge()).collect();
        self.leave(port.id, edges.clone());
        let (plan, worker) = (&self.launch.plan, self.host.job_wide_worker());
        let (operator, registry) = (plan.nodes[self.node].operator, plan.hub.metrics.registry());
        self.wiring.producers.insert(port.id, operator);
        let sampler = Sampler {
            registry: Arc::clone(registry),
            worker: Arc::clone(&registry.workers[worker]),
            is_source: plan.outlines[operator].kind == OperatorKind::Source,
            key_of,
            key: Vec::new(),
            random: fastrand::Rng::with_seed(worker as u64),
        };
        let finish = self.replay().filter(|_| consumers == 0);
        Output::new(
            edges,
            copy,
            finish.map(|replay| replay.finish(&self.launch.control, &self.launch.plan.messages)),
            Tap::new(&self.meter, role, sampler),
        )
    }

    pub fn replay(&self) -> Option<&Arc<Replay>> {
        self.launch.replay.as_ref()
    }

    /// Whether the order of pushes into different inputs must be kept.
    pub fn is_ordered(&self) -> bool {
        self.launch.plan.inputs.is_ordered()
    }

    /// Whether this run has [fences](super::Signal::Fence).
    pub fn is_fenced(&self) -> bool {
        self.is_ordered() || self.replay().is_some()
    }

    pub fn input<T: 'static>(&mut self, port: &Port<T>) -> Input<T> {
        let edge = self.left::<Vec<Edge<T>>>(port.id).pop().expect("this consumer was counted");
        let Plan { hub, nodes, .. } = &*self.launch.plan;
        hub.metrics.registry().connect(self.wiring.producers[&port.id], nodes[self.node].operator);
        Input::new(edge, Arc::clone(&self.meter))
    }

    /// Leaves something for a later node on this worker, under an id from the graph.
    pub fn leave(&mut self, id: usize, part: impl Any) {
        self.wiring.parts.insert(id, Box::new(part));
    }

    /// What an earlier node on this worker has left.
    pub fn left<P: Any>(&mut self, id: usize) -> &mut P {
        let part = self.wiring.parts.get_mut(&id).and_then(|part| part.downcast_mut());
        part.expect("the earlier node was built on this worker")
    }

    /// Lends what all workers' instances of this node share. The first to ask makes it.
    pub fn shared<S: Send + 'static, R>(
        &self,
        make: impl FnOnce() -> Result<S, BoxError>,
        borrow: impl FnOnce(&mut S) -> R,
    ) -> Result<R, BoxError> {
        self.shared_by(Owner::Node(self.node), make, borrow)
    }

    /// What all nodes share that ask for this type under this name.
    pub fn group<S: Send + Sync + 'static>(
        &self,
        name: &str,
        make: impl FnOnce() -> S,
    ) -> Result<Arc<S>, BoxError> {
        let owner = Owner::Group(TypeId::of::<S>(), name.into());
        self.shared_by(owner, || Ok(Arc::new(make())), |it| Arc::clone(it))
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

    /// This worker's sending end of an exchange, whose receivers' gates write to `port`.
    pub fn outbox<T: Send + 'static>(
        &mut self,
        exchange: Exchange,
        port: &Port<T>,
    ) -> Result<Outbox<T>, BoxError> {
        let lanes = self.mesh(exchange, |mesh, rank| std::mem::take(&mut mesh.lanes[rank]))?;
        Ok(Outbox::new(lanes, self.launch.is_local(exchange).then(|| self.output(port))))
    }

    /// This worker's receiving ends of an exchange.
    pub fn inlets<T: Send + 'static>(&self, exchange: Exchange) -> Result<Vec<Inlet<T>>, BoxError> {
        self.mesh(exchange, |mesh, rank| std::mem::take(&mut mesh.inlets[rank]))
    }

    fn mesh<T: Send + 'static, R>(
        &self,
        Exchange { id, from, to }: Exchange,
        take: impl FnOnce(&mut Mesh<T>, usize) -> R,
    ) -> Result<R, BoxError> {
        let Launch { crews, control, .. } = self.launch;
        let make = || Ok(Mesh::new(&crews[from], &crews[to], &control.wakers));
        self.shared_by(Owner::Exchange(id), make, |mesh| take(mesh, self.host.rank))
    }
}
