//! Adds results for the empty tumbling windows that follow a key's last real one.
//!
//! A result waits for the watermark to reach its window, since only then is it certain that the
//! windows before it are empty. An on-time result has that watermark right behind it.

use super::derived::Derived;
use super::keyed::{Call, KeyedLogic};
use super::sort::pop_due;
use super::window::{Timing, Window, WindowResult, emit};
use crate::error::BoxError;
use crate::runtime::Output;
use crate::time::{Alarm, Timeline, Timestamp};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use swiftrill_state::{Key, Stored, ValueState};

/// The end of the latest real window of any key, on any worker.
///
/// Workers note it in front of the exchange, and read it behind once the input has ended there.
/// The exchange orders the two. It needs no checkpoint: a restored operator has already filled up
/// to its watermark, and so past every window that had closed.
#[derive(Clone)]
pub(crate) struct StreamEnd(Arc<AtomicI64>);

impl StreamEnd {
    pub fn new() -> Self {
        StreamEnd(Arc::new(AtomicI64::new(i64::MIN)))
    }

    #[inline]
    pub fn note(&self, window: Window) {
        // Reading first keeps the cache line shared, but for once a window.
        if self.is_before(window) {
            self.0.fetch_max(window.end.as_nanos(), Ordering::Relaxed);
        }
    }

    #[inline]
    fn is_before(&self, window: Window) -> bool {
        self.0.load(Ordering::Relaxed) < window.end.as_nanos()
    }
}

/// The fillers that a key still gets, unless a real result comes first.
#[derive(Serialize, Deserialize)]
pub(crate) struct Gap<V> {
    /// The real window that it follows.
    after: Window,
    next: Window,
    windows_left: u64,
    previous: V,
}

fn length(window: Window) -> i128 {
    i128::from(window.end.as_nanos()) - i128::from(window.start.as_nanos())
}

fn ticks_between(earlier: Timestamp, later: Timestamp) -> i128 {
    length(Window { start: earlier, end: later })
}

/// The window that many places on, unless time ends before it does.
fn advanced(window: Window, places: u64) -> Option<Window> {
    let shift = length(window).checked_mul(places.into())?;
    let shifted = |time: Timestamp| {
        let nanos = shift.checked_add(time.as_nanos().into())?;
        i64::try_from(nanos).ok().map(Timestamp::from_nanos)
    };
    Some(Window { start: shifted(window.start)?, end: shifted(window.end)? })
}

/// Fails unless `window` could be a tumbling window along with `earlier`.
fn check_tumbling(window: Window, earlier: Window) -> Result<(), BoxError> {
    let size = length(window);
    if size > 0 && size == length(earlier) && ticks_between(earlier.end, window.end) % size == 0 {
        return Ok(());
    }
    Err(format!(
        "gaps can be filled only between tumbling windows of one size, and it got {earlier} and \
         {window}"
    )
    .into())
}

#[derive(Clone)]
pub(crate) struct GapFill<F> {
    pub max_windows: u64,
    pub filler: F,
    pub stream_end: StreamEnd,
}

impl<F> GapFill<F> {
    /// Emits a real result. Its fillers are for the windows that end after `passed`.
    fn pass_on<K: 'static, V: Clone + 'static>(
        &self,
        result: WindowResult<K, V>,
        passed: Timestamp,
        gap: &mut ValueState<Gap<V>>,
        out: &mut Output<WindowResult<K, V>>,
    ) -> Result<(), BoxError> {
        let window = result.window;
        let latest = gap.get().map_or(window, |gap| gap.after);
        check_tumbling(window, latest)?;
        if window >= latest {
            let skipped = (ticks_between(window.max_time(), passed) / length(window)) as u64;
            let windows_left = self.max_windows.saturating_sub(skipped);
            match advanced(window, skipped.saturating_add(1)).filter(|_| windows_left > 0) {
                Some(next) => {
                    let previous = result.value.clone();
                    gap.set(Gap { after: window, next, windows_left, previous });
                }
                None => gap.clear(),
            }
        }
        out.push(window.max_time(), result);
        Ok(())
    }
}

impl<K: Key, V: Stored + Clone, F> KeyedLogic<K, WindowResult<K, V>> for GapFill<F>
where
    F: FnMut(&V) -> V + 'static,
{
    type Cell = (Derived<Alarm>, Timeline<WindowResult<K, V>>, ValueState<Gap<V>>);
    type Out = Output<WindowResult<K, V>>;

    fn on_record(
        &mut self,
        call: Call<'_, K>,
        result: WindowResult<K, V>,
        (_, waiting, gap): &mut Self::Cell,
        out: &mut Self::Out,
    ) -> Result<(), BoxError> {
        let time = result.window.max_time();
        if time <= call.watermark {
            return self.pass_on(result, call.watermark, gap, out);
        }
        waiting.push(time, result);
        Ok(())
    }

    fn timer<'c>(
        &self,
        (Derived(alarm), waiting, gap): &'c mut Self::Cell,
        _: Timestamp,
    ) -> Option<(&'c mut Alarm, Option<Timestamp>)> {
        let filler = gap.get().map(|gap| gap.next.max_time());
        Some((alarm, waiting.earliest().into_iter().chain(filler).min()))
    }

    fn on_timer(
        &mut self,
        call: Call<'_, K>,
        (_, waiting, gap): &mut Self::Cell,
        out: &mut Self::Out,
    ) -> Result<(), BoxError> {
        if let Some((time, result)) = pop_due(waiting, call.time) {
            return self.pass_on(result, time, gap, out);
        }
        let Gap { after, next, windows_left, previous } = gap.take().expect("its filler is due");
        let is_key_done = call.watermark == Timestamp::MAX && waiting.len() == 0;
        if is_key_done && self.stream_end.is_before(next) {
            return Ok(());
        }
        let value = (self.filler)(&previous);
        if let Some(next) = advanced(next, 1).filter(|_| windows_left > 1) {
            gap.set(Gap { after, next, windows_left: windows_left - 1, previous: value.clone() });
        }
        emit(out, call.key.clone(), next, value, Timing::OnTime);
        Ok(())
    }
}
