//! Has another thread touch the pages that tables are about to grow into, and free those that they
//! have left. The first touch of a huge page can take milliseconds.

use std::cell::RefCell;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use super::memory::{HUGE_PAGE_BYTES, Pages};
use crate::helper::{Helper, Spawn};

thread_local! {
    static CURRENT: RefCell<Weak<RefCell<Helper>>> = const { RefCell::new(Weak::new()) };
}

/// While it lives, it serves every table that grows on its thread. Its own thread is started only
/// once one of them takes megabytes.
pub struct Pager {
    _helper: Rc<RefCell<Helper>>,
}

impl Pager {
    /// Shares the thread's pager, if it has one.
    pub fn for_this_thread(spawn: Spawn) -> Self {
        let make = || Rc::new(RefCell::new(Helper::new(Some(spawn))));
        let helper = CURRENT.with_borrow(Weak::upgrade).unwrap_or_else(make);
        CURRENT.set(Rc::downgrade(&helper));
        Pager { _helper: helper }
    }
}

/// With no pager `chore` is dropped, which costs only speed.
fn hand_over(chore: impl FnOnce() + Send + 'static) {
    if let Ok(Some(helper)) = CURRENT.try_with(|current| current.borrow().upgrade()) {
        let _ = helper.borrow_mut().run(chore);
    }
}

/// Tells whether pages are still being touched.
pub(super) struct Touching(Arc<()>);

impl Touching {
    pub fn is_done(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }
}

pub(super) fn touch_ahead(pages: Pages) -> Touching {
    let touching = Touching(Arc::new(()));
    let done = Arc::clone(&touching.0);
    hand_over(move || {
        let _done = done;
        pages.populate();
    });
    touching
}

pub(super) fn free<T: Send + 'static>(items: Vec<T>) {
    if items.capacity() * size_of::<T>() >= HUGE_PAGE_BYTES {
        hand_over(|| drop(items));
    }
}
