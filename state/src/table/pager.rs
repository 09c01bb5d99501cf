//! Has another thread touch the pages that tables are about to grow into, and free those that they
//! have left. The first touch of a huge page can take milliseconds.

use std::cell::RefCell;
use std::rc::{Rc, Weak};
use std::sync::{self, Arc};

use super::memory::{HUGE_PAGE_BYTES, Pages, random_access_vec};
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

/// The answer dangles once the pages have been touched.
pub(super) fn touch_ahead(pages: Pages) -> sync::Weak<()> {
    let touching = Arc::new(());
    let answer = Arc::downgrade(&touching);
    hand_over(move || {
        let _touching = touching;
        pages.populate();
    });
    answer
}

/// An empty vector that is being made ready for use.
pub(super) struct Room<T> {
    pub items: Vec<T>,
    /// How many of its slots have been handed to the pager.
    asked: usize,
    touching: sync::Weak<()>,
}

impl<T> Room<T> {
    pub fn new(capacity: usize) -> Self {
        let asked = if capacity * size_of::<T>() < HUGE_PAGE_BYTES { capacity } else { 0 };
        Room { items: random_access_vec(capacity), asked, touching: sync::Weak::new() }
    }

    /// Says whether it is ready. It asks for a few pages at a time, so that other tables get theirs.
    pub fn prepare_some(&mut self) -> bool {
        if self.touching.strong_count() > 0 {
            return false;
        }
        let left = self.items.spare_capacity_mut().get(self.asked..).unwrap_or_default();
        let piece = &left[..left.len().min(2 * HUGE_PAGE_BYTES / size_of::<T>())];
        if !piece.is_empty() {
            (self.asked, self.touching) = (self.asked + piece.len(), touch_ahead(Pages::of(piece)));
        }
        piece.is_empty()
    }
}

pub(super) fn free<T: Send + 'static>(items: Vec<T>) {
    if items.capacity() * size_of::<T>() >= HUGE_PAGE_BYTES {
        hand_over(|| drop(items));
    }
}
