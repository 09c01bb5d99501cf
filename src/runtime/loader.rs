//! Gets the log of a restore to the workers' operators.
//!
//! Operators cannot leave their worker, so only the worker fills their tables. A private pool does
//! all the rest ahead of it: it faults a block in, verifies it, frames its records and sorts them
//! by worker and operator, once however many workers the block is for.
//!
//! A block is given to the pool when it is among the next few of every worker that needs it, which
//! bounds the memory. The oldest block that is still needed always is, so nobody waits for ever.

use super::crew::Crew;
use super::placement::{Cpus, parallelism};
use super::{Plan, lock, owner_of};
use crate::checkpoint::{Control, Phase, Restored};
use crate::error::{Error, ErrorKind, Result};
use rayon_core::{ThreadPool, ThreadPoolBuilder};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;
use swiftrill_state::{BlockRef, Checkpoint, Picked, Record, UNKEYED_GROUP};

/// A smaller log is read sooner than threads are started.
const POOL_FROM_BYTES: u64 = 1 << 20;
/// How many blocks are made ready ahead of a worker.
const BLOCKS_AHEAD: usize = 32;
/// Few enough to stay in the cache while they are loaded.
const RECORDS_AT_A_TIME: usize = 1024;
/// How often a waiting worker looks whether another has failed the job.
const PATIENCE: Duration = Duration::from_millis(20);

/// The operator that has some state.
#[derive(Clone)]
struct Route {
    node: usize,
    crew: Crew,
}

/// The records of one block for one worker's instance of a node.
struct Share {
    worker: usize,
    node: usize,
    records: Picked,
}

struct Source {
    log: Arc<Checkpoint>,
    block: BlockRef,
    /// How many of its workers it is still too far ahead of.
    not_near: AtomicUsize,
    /// Empty until the pool is done with it, and once a worker has taken its error.
    shares: Mutex<Option<Result<Vec<Share>>>>,
    is_ready: Condvar,
}

struct Shared {
    sources: Vec<Source>,
    /// By the id of the state. There is none for a dormant or dropped one.
    routes: Vec<Option<Route>>,
}

pub(super) struct Loader {
    shared: Arc<Shared>,
    /// For each worker, the sources that may have records for it.
    needs: Vec<Vec<usize>>,
    pool: Option<ThreadPool>,
    threads: Vec<JoinHandle<()>>,
}

/// The ranks in a crew of that size whose workers get records of `groups`.
#[inline]
fn ranks(groups: &Range<u16>, workers: usize) -> Range<usize> {
    if groups.end > UNKEYED_GROUP {
        return 0..workers;
    }
    owner_of(groups.start, workers)..owner_of(groups.end - 1, workers) + 1
}

impl Loader {
    /// Without a pool, each worker reads its blocks itself, and the workers can take turns.
    pub fn new(restored: &Restored, plan: &Plan, crews: &[Crew], workers: usize) -> Result<Self> {
        let mut routes = Vec::new();
        for (place, node) in plan.nodes.iter().enumerate() {
            for id in node.states.iter().map(|it| restored.catalog.id(&it.name).0 as usize) {
                routes.resize(routes.len().max(id + 1), None);
                routes[id] = Some(Route { node: place, crew: Arc::clone(&crews[node.chain]) });
            }
        }
        let mut crews: Vec<&Crew> = routes.iter().flatten().map(|route| &route.crew).collect();
        crews.sort();
        crews.dedup();
        let (mut sources, mut needs) = (Vec::new(), vec![Vec::new(); workers]);
        for log in restored.logs() {
            for block in log.blocks()? {
                let mut readers = 0;
                for &worker in crews.iter().flat_map(|it| &it[ranks(&block.groups(), it.len())]) {
                    if needs[worker].last() != Some(&sources.len()) {
                        needs[worker].push(sources.len());
                        readers += 1;
                    }
                }
                let (log, (shares, is_ready)) = (Arc::clone(log), Default::default());
                sources.push(Source { log, block, not_near: readers.into(), shares, is_ready });
            }
        }
        Ok(Loader {
            shared: Arc::new(Shared { sources, routes }),
            needs,
            pool: None,
            threads: vec![],
        })
    }

    /// Starts the pool, unless the log is tiny. Every worker must then load at the same time.
    pub fn start_pool(&mut self, cpus: &Cpus) -> Result<()> {
        if self.shared.sources.iter().map(|it| it.block.bytes()).sum::<u64>() < POOL_FROM_BYTES {
            return Ok(());
        }
        // One thread outruns a worker, and a second covers its waits for the disk.
        let pool = ThreadPoolBuilder::new().num_threads(parallelism().min(2 * self.needs.len()));
        let pool = pool.spawn_handler(|thread| {
            cpus.spawn("swiftrill-load", || thread.run()).map(|it| self.threads.push(it))
        });
        self.pool =
            Some(pool.build().map_err(|cause| Error::no_thread(std::io::Error::other(cause)))?);
        Ok(())
    }

    /// Gives `load` all the records for `worker`: some of one node's at a time, oldest first.
    pub fn load(
        &self,
        worker: usize,
        control: &Control,
        mut load: impl FnMut(usize, &[Record<'_>]) -> Result<()>,
    ) -> Result<()> {
        let (needs, mut records) = (&self.needs[worker], Vec::with_capacity(RECORDS_AT_A_TIME));
        let mut ahead = needs.iter();
        ahead.by_ref().take(BLOCKS_AHEAD).for_each(|source| self.approach(*source));
        for source in needs.iter().map(|source| &self.shared.sources[*source]) {
            let shares = match self.pool {
                Some(_) => source.wait_for(worker, control)?,
                None => self.shared.split(source, |it| it == worker)?,
            };
            ahead.next().into_iter().for_each(|source| self.approach(*source));
            for share in shares {
                let mut picked = source.log.records(&share.records)?.peekable();
                while picked.peek().is_some() {
                    records.clear();
                    records.extend(picked.by_ref().take(RECORDS_AT_A_TIME));
                    load(share.node, &records)?;
                }
            }
        }
        Ok(())
    }

    /// Notes that a source is among the next few of one of its workers.
    fn approach(&self, source: usize) {
        if let Some(pool) = &self.pool
            && self.shared.sources[source].not_near.fetch_sub(1, Ordering::Relaxed) == 1
        {
            let shared = Arc::clone(&self.shared);
            pool.spawn_fifo(move || {
                let source = &shared.sources[source];
                let shares = Error::contain("the restore", || Ok(shared.split(source, |_| true)?));
                *lock(&source.shares) = Some(shares);
                source.is_ready.notify_all();
            });
        }
    }
}

impl Drop for Loader {
    fn drop(&mut self) {
        self.pool = None;
        // Every task contains its own panic.
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

impl Shared {
    /// Verifies a block, and deals its records to those of their workers that are `wanted`.
    fn split(&self, source: &Source, wanted: impl Fn(usize) -> bool) -> Result<Vec<Share>> {
        let mut shares: Vec<Share> = Vec::new();
        // For each node that has come up, the place in `shares` of each rank's.
        let mut places: Vec<Vec<Option<usize>>> = Vec::new();
        source.log.verify(&source.block, |record, spot| {
            let Some(Some(Route { node, crew })) = self.routes.get(record.state().0 as usize)
            else {
                return;
            };
            if places.len() <= *node {
                places.resize(node + 1, Vec::new());
            }
            let places = &mut places[*node];
            if places.is_empty() {
                places.resize(crew.len(), None);
            }
            for rank in ranks(&record.groups(), crew.len()).filter(|rank| wanted(crew[*rank])) {
                let place = *places[rank].get_or_insert_with(|| {
                    shares.push(Share {
                        worker: crew[rank],
                        node: *node,
                        records: Picked::beside(spot),
                    });
                    shares.len() - 1
                });
                shares[place].records.push(spot);
            }
        })?;
        Ok(shares)
    }
}

impl Source {
    fn wait_for(&self, worker: usize, control: &Control) -> Result<Vec<Share>> {
        let mut slot = lock(&self.shares);
        while control.phase() != Phase::Exiting {
            if let Some(mut shares) = slot.take().transpose()? {
                let own = shares.extract_if(.., |share| share.worker == worker).collect();
                shares.shrink_to_fit();
                *slot = Some(Ok(shares));
                return Ok(own);
            }
            let waited = self.is_ready.wait_timeout(slot, PATIENCE);
            slot = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
        Err(Error::new(ErrorKind::Ended, "the job ended during its restore"))
    }
}
