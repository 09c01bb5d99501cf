//! Looks for a source's new partitions on a thread, and deals them out to the workers in turn.
//!
//! A name is dealt once, until the worker that has it says that it has forgotten it.

use crate::connectors::{Background, Discovery, Stop};
use crate::error::{BoxError, Error};
use crate::runtime::Host;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, mpsc};

/// What one look has found for one worker.
#[derive(Default)]
pub(super) struct News {
    pub added: Vec<String>,
    /// The worker's partitions that were not listed.
    pub missing: HashSet<String>,
}

/// One worker's end.
pub(super) struct Subscription {
    pub news: mpsc::Receiver<Result<News, Error>>,
    pub forgotten: mpsc::Sender<String>,
    _thread: Arc<Background>,
}

struct Dealer {
    owners: HashMap<String, usize>,
    dealt: usize,
    forgotten: mpsc::Receiver<String>,
    workers: Vec<mpsc::Sender<Result<News, Error>>>,
    host: Host,
}

/// `owners` has the worker of each partition that the run starts with.
pub(super) fn start(
    discovery: Discovery,
    owners: HashMap<String, usize>,
    label: Arc<str>,
    host: &Host,
) -> Result<Vec<Subscription>, BoxError> {
    let (workers, receivers): (_, Vec<_>) = (0..host.workers()).map(|_| mpsc::channel()).unzip();
    let (forget, forgotten) = mpsc::channel();
    let dealer = Dealer { dealt: owners.len(), owners, forgotten, workers, host: host.clone() };
    let work = move |stop: &Stop| dealer.run(discovery, &label, stop);
    let thread = Arc::new(Background::spawn(host, "swiftrill-find", work)?);
    let subscribe =
        |news| Subscription { news, forgotten: forget.clone(), _thread: Arc::clone(&thread) };
    Ok(receivers.into_iter().map(subscribe).collect())
}

impl Dealer {
    fn run(mut self, Discovery { period, mut list }: Discovery, label: &str, stop: &Stop) {
        while stop.sleep(period) {
            // This comes first, or a list from before a partition went would bring it back.
            self.forgotten.try_iter().for_each(|name| _ = self.owners.remove(&name));
            match Error::contain(label, &mut list) {
                Ok(names) => self.deal(names),
                Err(error) => return self.send([Err(error)]),
            }
        }
    }

    fn deal(&mut self, names: Vec<String>) {
        let mut all: Vec<_> = self.workers.iter().map(|_| News::default()).collect();
        let listed: HashSet<_> = names.iter().collect();
        for (name, owner) in self.owners.iter().filter(|(name, _)| !listed.contains(name)) {
            all[*owner].missing.insert(name.clone());
        }
        for name in names {
            self.owners.entry(name).or_insert_with_key(|name| {
                let owner = self.dealt % all.len();
                self.dealt += 1;
                all[owner].added.push(name.clone());
                owner
            });
        }
        if all.iter().any(|news| !news.added.is_empty() || !news.missing.is_empty()) {
            self.send(all.into_iter().map(Ok));
        }
    }

    fn send(&self, messages: impl IntoIterator<Item = Result<News, Error>>) {
        // A worker that has hung up is ending.
        self.workers.iter().zip(messages).for_each(|(worker, message)| _ = worker.send(message));
        self.host.control.wake_all();
    }
}
