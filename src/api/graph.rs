//! The job while it is being put together, and the mistakes found in it so far.

use super::outline::outline;
use super::rerun::StandIns;
use crate::checkpoint::{Change, Changes, Declared, Inputs, Journal, Message, StateSpec, Tally};
use crate::error::{Error, ErrorKind, Result};
use crate::hub::Hub;
use crate::operators::heartbeat::Pulse;
use crate::runtime::{ChainId, Node, Plan, Port, Settings, Workers, lock};
use std::collections::HashSet;
use std::sync::{Arc, Mutex, mpsc};

#[derive(Clone)]
pub(super) struct Graph(Arc<Mutex<Parts>>);

#[derive(Default)]
struct Parts {
    is_batch: bool,
    hub: Arc<Hub>,
    stand_ins: Option<Arc<StandIns>>,
    nodes: Vec<Node>,
    chains: Vec<Chain>,
    tallies: Vec<Arc<dyn Tally>>,
    /// Each with what the operators downstream ask of it.
    inputs: Vec<(Declared, Arc<Mutex<Pulse>>)>,
    changes: Changes,
    ids: usize,
    names: HashSet<String>,
    /// The loops whose bodies have been built.
    closed_loops: Vec<usize>,
    mistakes: Vec<String>,
    /// Once the job has been started: where to report a stream that is used too late.
    started: Option<mpsc::Sender<Message>>,
}

enum Chain {
    Anywhere,
    /// With the name of the stream on which that was asked for.
    Confined(Workers, Arc<str>),
    /// It has met that other chain, and is now part of it.
    Within(ChainId),
}

impl Parts {
    fn root(&self, mut chain: ChainId) -> ChainId {
        while let Chain::Within(other) = self.chains[chain] {
            chain = other;
        }
        chain
    }

    fn workers(&self, chain: ChainId) -> Option<&Workers> {
        match &self.chains[self.root(chain)] {
            Chain::Confined(workers, _) => Some(workers),
            _ => None,
        }
    }

    fn take_inputs(&mut self, journal: &Arc<Journal>) -> Inputs {
        let cast =
            |(it, pulse): (Declared, Arc<Mutex<Pulse>>)| Declared { role: lock(&pulse).role, ..it };
        Inputs { journal: Arc::clone(journal), declared: self.inputs.drain(..).map(cast).collect() }
    }

    /// Failing the job is better than leaving out part of it in silence.
    fn is_open_for(&self, label: &str) -> bool {
        let Some(job) = &self.started else { return true };
        let _ = job.send(Message::Failed(invalid(&format!("{label} was added after the start"))));
        false
    }
}

fn invalid(mistakes: &str) -> Error {
    Error::new(ErrorKind::InvalidJob, format!("invalid job: {mistakes}"))
}

impl Graph {
    pub fn new(is_batch: bool) -> Self {
        Graph(Arc::new(Mutex::new(Parts { is_batch, ..Parts::default() })))
    }

    pub fn is_batch(&self) -> bool {
        lock(&self.0).is_batch
    }

    pub fn hub(&self) -> Arc<Hub> {
        Arc::clone(&lock(&self.0).hub)
    }

    /// What takes the place of the job's sources and sinks, if it runs offline.
    pub fn stand_ins(&self) -> Option<Arc<StandIns>> {
        lock(&self.0).stand_ins.clone()
    }

    pub fn take_offline(&self, stand_ins: &Arc<StandIns>) {
        lock(&self.0).stand_ins = Some(Arc::clone(stand_ins));
    }

    pub fn is(&self, other: &Graph) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub fn mistake(&self, mistake: String) {
        lock(&self.0).mistakes.push(mistake);
    }

    /// Fails the job if it has been started, for something that is no node.
    pub fn refuse_if_started(&self, label: &str) {
        lock(&self.0).is_open_for(label);
    }

    pub fn id(&self) -> usize {
        let mut parts = lock(&self.0);
        parts.ids += 1;
        parts.ids
    }

    pub fn port<T>(&self) -> Port<T> {
        Port::new(self.id())
    }

    pub fn chain(&self) -> ChainId {
        let chains = &mut lock(&self.0).chains;
        chains.push(Chain::Anywhere);
        chains.len() - 1
    }

    pub fn confine(&self, chain: ChainId, workers: Workers, origin: &Arc<str>) {
        let mut parts = lock(&self.0);
        if parts.is_open_for("a confinement")
            && parts.workers(chain).is_some_and(|it| *it != workers)
        {
            let mistake =
                format!("the chain of `{origin}` is confined twice: `rebalance` begins another");
            parts.mistakes.push(mistake);
        }
        let root = parts.root(chain);
        parts.chains[root] = Chain::Confined(workers, Arc::clone(origin));
    }

    pub fn is_confined(&self, chain: ChainId) -> bool {
        lock(&self.0).workers(chain).is_some()
    }

    /// Makes two chains one if they are on the same workers, and says whether they are.
    pub fn join(&self, chain: ChainId, other: ChainId) -> bool {
        let mut parts = lock(&self.0);
        let (chain, other) = (parts.root(chain), parts.root(other));
        let are_together = parts.workers(chain) == parts.workers(other);
        if are_together && chain != other {
            parts.chains[other] = Chain::Within(chain);
        }
        are_together
    }

    pub fn close_loop(&self, id: usize) {
        lock(&self.0).closed_loops.push(id);
    }

    pub fn is_closed(&self, loop_id: usize) -> bool {
        lock(&self.0).closed_loops.contains(&loop_id)
    }

    pub fn add_tally(&self, tally: Arc<dyn Tally>) {
        lock(&self.0).tallies.push(tally);
    }

    /// `make` is given the input's number in the journal, should it be journalled.
    pub fn add_input<R>(
        &self,
        pulse: &Arc<Mutex<Pulse>>,
        make: impl FnOnce(u32) -> (Declared, R),
    ) -> R {
        let inputs = &mut lock(&self.0).inputs;
        let (declared, made) =
            make(inputs.iter().filter(|it| it.0.events.is_some()).count() as u32);
        inputs.push((declared, Arc::clone(pulse)));
        made
    }

    pub fn change(&self, name: &str, change: Change) {
        lock(&self.0).changes.0.push((name.into(), change));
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

    pub fn add(&self, node: Node) {
        let mut parts = lock(&self.0);
        if parts.is_open_for(&node.label) {
            parts.nodes.push(node);
        }
    }

    /// The states of the operators so far, and what is said of their versions.
    pub fn declared(&self) -> (Vec<StateSpec>, Changes) {
        let parts = lock(&self.0);
        (parts.nodes.iter().flat_map(|node| node.states.clone()).collect(), parts.changes.clone())
    }

    /// Hands over the nodes. No more can be added.
    pub fn seal(
        &self,
        settings: Settings,
        journal: &Arc<Journal>,
        messages: mpsc::Sender<Message>,
    ) -> Result<Plan> {
        let mut parts = lock(&self.0);
        parts.started = Some(messages.clone());
        let misplaced = parts.chains.iter().filter_map(|chain| {
            let Chain::Confined(workers, origin) = chain else { return None };
            Some(format!("the chain of `{origin}` {}", workers.mistake(&settings.cores)?))
        });
        let mut mistakes: Vec<_> = parts.mistakes.iter().cloned().chain(misplaced).collect();
        let chains = (0..parts.chains.len()).map(|it| parts.workers(it).cloned()).collect();
        let (mut nodes, tallies) =
            (std::mem::take(&mut parts.nodes), std::mem::take(&mut parts.tallies));
        let outlines = outline(&mut nodes, |chain| parts.root(chain));
        let changes = std::mem::take(&mut parts.changes);
        let inputs = Arc::new(parts.take_inputs(journal));
        drop(parts);
        let plan = Plan {
            nodes,
            outlines,
            chains,
            tallies,
            changes,
            settings,
            inputs,
            hub: self.hub(),
            messages,
        };
        let events = plan.inputs.journalled().map(|(_, spec)| spec.clone());
        mistakes.extend(
            plan.changes.mistakes(&plan.states().into_iter().chain(events).collect::<Vec<_>>()),
        );
        let error = match (plan.nodes.is_empty(), mistakes.is_empty()) {
            (false, true) => return Ok(plan),
            (true, true) => invalid("it has no source"),
            (_, false) => invalid(&mistakes.join("; ")),
        };
        plan.inputs.end(Err(error.clone()));
        Err(error)
    }

    /// Ends a job that will never run, and drops its factories.
    pub fn abandon(&self, journal: &Arc<Journal>) {
        let mut parts = lock(&self.0);
        if parts.started.is_none() {
            let abandoned = (parts.take_inputs(journal), std::mem::take(&mut parts.nodes));
            drop(parts);
            drop(abandoned);
        }
    }
}
