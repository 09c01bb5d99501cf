//! Adds results for the empty windows that follow a key's last real one.
//!
//! A result waits for the watermark to reach its window, since only then is it certain that the
//! windows before it are empty. An on-time result has that watermark right behind it.

use super::derived::Derived;
use super::keyed::{Call, KeyedLogic};
use super::sort::pop_due;
use super::window::{Series, Timing, Window, WindowResult, emit};
use crate::error::BoxError;
use crate::runtime::Output;
use crate::time::{Alarm, Timeline, Timestamp};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use swiftrill_state::{Key, Stored, ValueState};

/// The last instant of the latest real window of any key, on any worker.
///
/// Workers note it in front of the exchange, and read it behind once the input has ended there.
/// The exchange orders the two. It needs no checkpoint: a restored operator has already filled up
/// to its watermark, and notes again the results that wait beyond that.
#[derive(Clone)]
pub(crate) struct StreamEnd(Arc<AtomicI64>);

impl StreamEnd {
    pub fn new() -> Self {
        StreamEnd(Arc::new(AtomicI64::new(i64::MIN)))
    }

    #[inline]
    pub fn note(&self, time: Timestamp) {
        // Reading first keeps the cache line shared, but for once a window.
        if self.is_before(time) {
            self.0.fetch_max(time.as_nanos(), Ordering::Relaxed);
        }
    }

    #[inline]
    fn is_before(&self, time: Timestamp) -> bool {
        self.0.load(Ordering::Relaxed) < time.as_nanos()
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

#[derive(Clone)]
pub(crate) struct GapFill<F> {
    pub series: Series,
    pub max_windows: u64,
    pub filler: F,
    pub stream_end: StreamEnd,
}

impl<F> GapFill<F> {
    /// Emits a real result. Its fillers are for the windows that end after `passed`.
    fn pass_on<K: 'static, V: Clone + 'static>(
        &mut self,
        result: WindowResult<K, V>,
        passed: Timestamp,
        gap: &mut ValueState<Gap<V>>,
        out: &mut Output<WindowResult<K, V>>,
    ) -> Result<(), BoxError> {
        let window = result.window;
        let latest = gap.get().map_or(window, |gap| gap.after);
        self.series.check(window, latest)?;
        if window >= latest {
            match self.series.next_open(window, passed, self.max_windows) {
                Some((next, place)) => {
                    let (windows_left, previous) =
                        (self.max_windows - (place - 1), result.value.clone());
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
    /// With the alarm is whether the stream's end knows of the results that were restored.
    type Cell = (Derived<(Alarm, bool)>, Timeline<WindowResult<K, V>>, ValueState<Gap<V>>);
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
        (Derived((alarm, is_noted)), waiting, gap): &'c mut Self::Cell,
        _: Timestamp,
    ) -> Option<(&'c mut Alarm, Option<Timestamp>)> {
        if !std::mem::replace(is_noted, true) {
            let all = waiting.range(Timestamp::MIN..=Timestamp::MAX);
            all.for_each(|(time, _)| self.stream_end.note(time));
        }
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
        if is_key_done && self.stream_end.is_before(next.max_time()) {
            return Ok(());
        }
        let value = (self.filler)(&previous);
        if let Some((next, _)) = self.series.next_open(next, call.time, windows_left - 1) {
            gap.set(Gap { after, next, windows_left: windows_left - 1, previous: value.clone() });
        }
        emit(out, call.key.clone(), next, value, Timing::OnTime);
        Ok(())
    }
}
