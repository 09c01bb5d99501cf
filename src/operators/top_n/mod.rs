//! The best keys of each window.
//!
//! Each worker picks its candidates ([`Preselect`]), and the worker that owns a window ranks them.

mod board;
mod preselect;

pub(crate) use board::Rules;
pub(crate) use preselect::{Candidate, Preselect};

use super::derived::Derived;
use super::keyed::{Call, KeyedLogic};
use super::window::{Timing, Window, WindowResult, emit};
use crate::error::BoxError;
use crate::runtime::Output;
use crate::time::{Alarm, Timestamp};
use board::Order;
use swiftrill_state::{Key, MapState, Stored, ValueState};

/// A window's best keys with their values, the best first.
pub type Ranking<K, V> = WindowResult<(), Vec<(K, V)>>;

#[derive(Clone)]
pub(crate) struct Rank<F> {
    rules: Rules<F>,
    late_records: u64,
}

impl<F> Rank<F> {
    pub fn new(rules: Rules<F>) -> Self {
        Rank { rules, late_records: 0 }
    }
}

impl<K, V, S, F> KeyedLogic<Window, Candidate<K, V>> for Rank<F>
where
    K: Key + Ord,
    V: Stored + Clone,
    S: PartialOrd + 'static,
    F: Fn(&V) -> S + 'static,
{
    /// The keys' values, and the time at which the window next fires or is discarded.
    type Cell = (Derived<(Alarm, Order<S, K>)>, MapState<K, V>, ValueState<Timestamp>);
    type Out = (Output<Ranking<K, V>>, Output<WindowResult<K, V>>);

    fn on_record(
        &mut self,
        call: Call<'_, Window>,
        Candidate { result, is_late }: Candidate<K, V>,
        (Derived((_, order)), values, due): &mut Self::Cell,
        (rankings, late): &mut Self::Out,
    ) -> Result<(), BoxError> {
        let (window, cleanup_time) = (*call.key, self.rules.cleanup_time(*call.key));
        // While a sender is idle, the watermark here moves past its own.
        if is_late || cleanup_time <= call.watermark {
            self.late_records += 1;
            late.push(call.time, result);
            return Ok(());
        }
        let WindowResult { key, value, .. } = result;
        if window.max_time() > call.watermark {
            due.get_or_insert_with(|| window.max_time());
            self.rules.enter(order, values, key, value);
            return Ok(());
        }
        due.get_or_insert_with(|| cleanup_time);
        let was_ranked = self.rules.is_ranked(order, values, &key);
        self.rules.enter(order, values, key.clone(), value);
        if was_ranked || self.rules.is_ranked(order, values, &key) {
            emit(rankings, (), window, self.rules.ranking(order, values), Timing::Correction);
        }
        Ok(())
    }

    fn timer<'c>(
        &self,
        (Derived((alarm, _)), _, due): &'c mut Self::Cell,
        _: Timestamp,
    ) -> Option<(&'c mut Alarm, Option<Timestamp>)> {
        Some((alarm, due.get().copied()))
    }

    fn on_timer(
        &mut self,
        call: Call<'_, Window>,
        (Derived((_, order)), values, due): &mut Self::Cell,
        (rankings, _): &mut Self::Out,
    ) -> Result<(), BoxError> {
        let (window, cleanup_time) = (*call.key, self.rules.cleanup_time(*call.key));
        if call.time == window.max_time() {
            emit(rankings, (), window, self.rules.ranking(order, values), Timing::OnTime);
        }
        if call.time < cleanup_time {
            due.set(cleanup_time);
        } else {
            *order = Order::default();
            values.clear();
            due.clear();
        }
        Ok(())
    }

    fn take_late_count(&mut self) -> u64 {
        std::mem::take(&mut self.late_records)
    }
}
