//! What the code in a worker's step can know of that step, with no handle passed to it.

use std::cell::{Cell, RefCell};

type Postponed = Box<dyn FnOnce()>;

thread_local! {
    static IS_IN_STEP: Cell<bool> = const { Cell::new(false) };
    static IS_REPLAYING: Cell<bool> = const { Cell::new(false) };
    static HAS_POSTPONED: Cell<bool> = const { Cell::new(false) };
    static POSTPONED: RefCell<Vec<Postponed>> = const { RefCell::new(Vec::new()) };
}

/// Whether the record in hand comes from a replay of the journal, so that the caller may have seen
/// it before a crash. It is `false` outside a job's functions.
///
/// An event that was journalled but not processed before the crash is replayed too. So skip only
/// what may be lost, such as a notification that would be stale by now.
///
/// ```
/// use swiftrill::testing::Harness;
/// use swiftrill::{Job, is_replaying};
///
/// let mut harness = Harness::new();
/// let job = Job::new(harness.config());
/// let (numbers, stream) = job.input::<u64>("numbers");
/// let seen = stream.map(|number| (number, is_replaying())).collect();
///
/// harness.start(job)?;
/// harness.push(&numbers, 1)?;
/// harness.crash();
/// harness.restore()?;
/// harness.push(&numbers, 2)?;
/// assert_eq!(seen.take(), [(1, false), (1, true), (2, false)]);
/// # Ok::<(), swiftrill::BoxError>(())
/// ```
#[inline]
pub fn is_replaying() -> bool {
    IS_REPLAYING.get()
}

/// Does `act` when the step has ended, or now if there is none. What user code drops as it fails
/// must not be reported before the failure is.
pub(crate) fn after_step(act: impl FnOnce() + 'static) {
    if !IS_IN_STEP.get() {
        return act();
    }
    HAS_POSTPONED.set(true);
    POSTPONED.with_borrow_mut(|postponed| postponed.push(Box::new(act)));
}

/// A worker's step, on this thread, until it is dropped.
pub(crate) struct Turn(());

impl Turn {
    #[inline]
    pub fn begin() -> Self {
        IS_IN_STEP.set(true);
        Turn(())
    }

    #[inline]
    pub fn set_replaying(&self, is_replaying: bool) {
        IS_REPLAYING.set(is_replaying);
    }
}

impl Drop for Turn {
    #[inline]
    fn drop(&mut self) {
        IS_IN_STEP.set(false);
        IS_REPLAYING.set(false);
        if HAS_POSTPONED.replace(false) {
            POSTPONED.take().into_iter().for_each(|act| act());
        }
    }
}
