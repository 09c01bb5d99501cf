//! A job as factories of operators.

use super::tap::KeyOf;
use super::{ChainId, LongestStep, Operator, Restart, Setup, Workers, lock};
use crate::checkpoint::{Changes, Inputs, Message, Policy, StateSpec, Tally};
use crate::error::BoxError;
use crate::hub::Hub;
use crate::metrics::{Outline, Registry, Role};
use crate::time::Clock;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;
use swiftrill_state::{Disk, Key, encode_key};

/// How a job is run. [`Config`](crate::Config) documents each field.
#[derive(Clone)]
pub(crate) struct Settings {
    pub workers: Option<usize>,
    /// Empty unless the user has named them.
    pub cores: Vec<usize>,
    pub pin: bool,
    pub spin: Duration,
    pub longest_step: Option<LongestStep>,
    pub state_dir: Option<PathBuf>,
    pub checkpoints: Policy,
    pub restart: Option<Restart>,
    pub lock_patience: Duration,
    pub is_exactly_once: bool,
    pub is_batch: bool,
    /// Whether it is a re-execution or a backtest, whose clock stands still while it has work.
    pub is_offline: bool,
    pub memory_bytes: Option<usize>,
    pub fingerprint: String,
    pub compacts_eagerly: bool,
    #[cfg(feature = "dashboard")]
    pub dashboard: Option<String>,
    pub disk: Option<Arc<dyn Disk>>,
    pub clock: Arc<dyn Clock>,
}

pub(crate) type Build = Result<Box<dyn Operator>, BoxError>;
type Factory = dyn FnMut(&mut Setup<'_>) -> Build + Send;

pub(crate) struct Node {
    /// Names the operator in an error.
    pub label: Arc<str>,
    pub chain: ChainId,
    /// Its id in the metrics, once the job is sealed.
    pub operator: usize,
    /// Whether a live source feeds it.
    pub is_live: bool,
    pub states: Vec<StateSpec>,
    pub gate_of: Option<Exchange>,
    pub(super) factory: Mutex<Box<Factory>>,
}

impl Node {
    pub fn new(
        label: &str,
        chain: ChainId,
        states: Vec<StateSpec>,
        factory: impl FnMut(&mut Setup<'_>) -> Build + Send + 'static,
    ) -> Self {
        Node {
            label: label.into(),
            chain,
            states,
            operator: 0,
            is_live: false,
            gate_of: None,
            factory: Mutex::new(Box::new(factory)),
        }
    }
}

/// A checked job. Each node comes after those that feed it.
pub(crate) struct Plan {
    pub nodes: Vec<Node>,
    pub outlines: Vec<Outline>,
    /// For each chain: its workers, unless it has all.
    pub chains: Vec<Option<Workers>>,
    pub tallies: Vec<Arc<dyn Tally>>,
    pub changes: Changes,
    pub settings: Settings,
    pub inputs: Arc<Inputs>,
    pub hub: Arc<Hub>,
    /// The coordinator's mailbox.
    pub messages: mpsc::Sender<Message>,
}

impl Plan {
    /// `cores` has an entry for each worker.
    pub(super) fn start_metrics(
        &self,
        cores: impl Iterator<Item = Option<usize>>,
        is_inline: bool,
    ) {
        let Settings { clock, checkpoints, .. } = &self.settings;
        let registry = Registry::new(&self.outlines, cores, clock, checkpoints.interval, is_inline);
        self.hub.metrics.start(registry);
    }

    /// Every state that the job declares.
    pub fn states(&self) -> Vec<StateSpec> {
        let tally = |it: &Arc<dyn Tally>| StateSpec::kept(it.name(), "accumulator", it.layout());
        let of_nodes = self.nodes.iter().flat_map(|node| node.states.clone());
        of_nodes.chain(self.tallies.iter().map(tally)).collect()
    }
}

/// A stream between nodes.
pub(crate) struct Port<T> {
    pub(super) id: usize,
    pub(super) fan_out: Arc<Mutex<FanOut<T>>>,
}

pub(super) struct FanOut<T> {
    pub consumers: usize,
    pub copy: Option<fn(&T) -> T>,
    pub role: Role,
    pub key_of: Option<KeyOf<T>>,
}

impl<T> Clone for Port<T> {
    fn clone(&self) -> Self {
        Port { id: self.id, fan_out: Arc::clone(&self.fan_out) }
    }
}

impl<T> Port<T> {
    pub fn new(id: usize) -> Self {
        let fan_out = FanOut { consumers: 0, copy: None, role: Role::Main, key_of: None };
        Port { id, fan_out: Arc::new(Mutex::new(fan_out)) }
    }

    /// Says what the metrics count its records as.
    pub fn carrying(self, role: Role) -> Self {
        lock(&self.fan_out).role = role;
        self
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

impl<K: Key, M> Port<(K, M)> {
    /// Has the metrics look for hot keys in it.
    pub fn sample_keys(&self) {
        lock(&self.fan_out).key_of = Some(|(key, _), out| encode_key(key, out).is_ok());
    }
}

/// The rings from one chain to the start of another.
#[derive(Clone, Copy)]
pub(crate) struct Exchange {
    pub id: usize,
    pub from: ChainId,
    pub to: ChainId,
}
