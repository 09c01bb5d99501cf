//! Lets any thread run a closure on an operator, on the worker that owns a key.
//!
//! The queues belong to the job and not to a run, so they outlive a restart. An errand runs between
//! two of its operator's records, whether or not that has room for output.

use super::{Host, owner_of};
use crate::error::{BoxError, Error, ErrorKind, Result};
use crate::hub::Hub;
use crate::wait::{Level, Slot};
use crossbeam_queue::ArrayQueue;
use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::Waker;
use std::time::Duration;
use swiftrill_state::{Key, group_of};

/// How many errands may wait for one operator on one worker.
const WAITING_ERRANDS: usize = 1024;
const ERRANDS_PER_STEP: usize = 16;

/// It is given the operator's stage. An error fails the job.
type Errand = Box<dyn FnOnce(&mut dyn Any) -> Result<()> + Send>;

/// The way to all instances of one operator.
pub(crate) struct Errands {
    pub hub: Arc<Hub>,
    /// Names a query of this operator in an error.
    label: Arc<str>,
    is_wanted: AtomicBool,
    lanes: OnceLock<Box<[(Inbox, Waker)]>>,
    /// Reaches 1 when there are lanes.
    opened: Level,
}

/// One instance's end.
#[derive(Clone)]
pub(crate) struct Inbox(Arc<ArrayQueue<Errand>>);

impl Errands {
    pub fn new(name: &str, hub: Arc<Hub>) -> Arc<Self> {
        let (is_wanted, lanes, opened) = Default::default();
        let label = format!("the query of `{name}`").into();
        Arc::new(Errands { hub, label, is_wanted, lanes, opened })
    }

    pub fn want(&self) {
        self.is_wanted.store(true, Ordering::Relaxed);
    }

    /// Whether a handle has been taken. It is final once the job is started.
    pub fn is_wanted(&self) -> bool {
        self.is_wanted.load(Ordering::Relaxed)
    }

    pub fn inbox(&self, host: &Host) -> Option<Inbox> {
        let lane = |worker: &usize| {
            let inbox = Inbox(Arc::new(ArrayQueue::new(WAITING_ERRANDS)));
            (inbox, host.control.wakers[*worker].clone())
        };
        self.is_wanted().then(|| {
            let lanes = self.lanes.get_or_init(|| host.crew.iter().map(lane).collect());
            self.opened.raise(1);
            lanes[host.rank].0.clone()
        })
    }

    /// Runs `look` on the stage that has `key`. Its error or panic goes to the caller alone, unless
    /// it is one of storage, after which the operator's tables are of no more use.
    pub async fn ask<K: Key, R: Send + 'static>(
        &self,
        key: K,
        timeout: Duration,
        look: impl FnOnce(&mut dyn Any, &K) -> Result<R, BoxError> + Send + 'static,
    ) -> Result<R> {
        let patience = self.hub.patience(timeout);
        patience.check()?;
        let group = Error::contain(&self.label, || Ok(group_of(&key, &mut Vec::new())?))?;
        let answer = Arc::new(Slot::default());
        let (asker, label) = (Arc::downgrade(&answer), Arc::clone(&self.label));
        let errand: Errand = Box::new(move |stage| {
            let Some(answer) = asker.upgrade() else { return Ok(()) };
            match Error::contain(&label, || look(stage, &key)) {
                Err(error) if error.kind() == ErrorKind::Storage => return Err(error),
                outcome => answer.fill(outcome),
            }
            Ok(())
        });
        let asked = async {
            self.opened.reach(1).await;
            // State that is being recovered may lack what the caller has already seen.
            self.hub.recovered().await;
            self.send(group, errand)?;
            answer.take().await
        };
        patience.guard("answer", asked).await?
    }

    fn send(&self, group: u16, errand: Errand) -> Result<()> {
        let lanes = self.lanes.get().expect("it has opened");
        let (Inbox(queue), worker) = &lanes[owner_of(group, lanes.len())];
        if queue.push(errand).is_err() {
            let message =
                format!("{} is refused: {WAITING_ERRANDS} are waiting for its worker", self.label);
            return Err(Error::new(ErrorKind::Overloaded, message));
        }
        worker.wake_by_ref();
        Ok(())
    }
}

impl Inbox {
    /// Runs a few of the errands in the inbox of `stage`, and says whether there were any.
    #[inline]
    pub fn serve<S: Any>(stage: &mut S, inbox: impl Fn(&S) -> &Option<Inbox>) -> Result<bool> {
        let mut served = 0;
        while served < ERRANDS_PER_STEP
            && let Some(Inbox(queue)) = inbox(stage)
            // Unlike a pop, this look needs no fence.
            && !queue.is_empty()
            && let Some(errand) = queue.pop()
        {
            errand(stage)?;
            served += 1;
        }
        Ok(served > 0)
    }
}

/// The stage that an errand was made for.
pub(crate) fn addressee<S: Any>(stage: &mut dyn Any) -> &mut S {
    stage.downcast_mut().expect("a handle is made together with its operator")
}
