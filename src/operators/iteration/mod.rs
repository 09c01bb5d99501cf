//! A loop: a head that emits new and fed-back records, a tail that feeds records back, and an exit.
//!
//! The tail puts records in a queue on its own worker and never waits, so a loop cannot deadlock.
//! The heads take new input only while those queues are short.
//!
//! A head lets a barrier into the loop and then emits nothing until the barrier reaches the tail.
//! By then every record that was on its way round is in a queue, and the queues are stored.

mod exit;
mod head;
mod rounds;
mod tail;

pub(crate) use exit::Exit;
pub(crate) use head::Head;
pub(crate) use tail::Tail;

use crate::time::Timestamp;
use rounds::Rounds;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

/// The probe that follows the last record of a loop.
const LAST_PROBE: u64 = u64::MAX;

/// What the head and the tail on one worker share.
struct Feedback<T> {
    queue: VecDeque<(Timestamp, T)>,
    /// The earliest time of a record that was fed back in this round.
    earliest: Option<Timestamp>,
    /// Whether the head waits for a barrier to reach the tail.
    is_paused: bool,
    rounds: Arc<Rounds>,
}

type SharedFeedback<T> = Rc<RefCell<Feedback<T>>>;
