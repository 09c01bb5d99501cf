//! The general window path: each key has its own windows, and a timer for the next that needs it.

use super::assigners::Gap;
use super::function::WindowFunction;
use super::panes::{Pane, Panes};
use super::{Assigner, Grid, Lateness, Window, WindowOut, emit};
use crate::error::BoxError;
use crate::operators::keyed::{Call, KeyedLogic};
use crate::time::{Alarm, Timestamp};
use swiftrill_state::Key;

pub(crate) struct General<T, F> {
    pub assigner: Assigner<T>,
    pub lateness: Lateness,
    pub function: F,
}

impl<T, F> General<T, F> {
    /// Fires a window that has just taken a record, if the watermark is already past it.
    #[inline]
    fn fire_if_complete<K: Key>(
        &mut self,
        call: &Call<'_, K>,
        window: Window,
        pane: &mut Pane<F::Contents>,
        out: &mut WindowOut<K, F::Output, T>,
    ) -> Result<(), BoxError>
    where
        F: WindowFunction<K, T, Window>,
    {
        if window.max_time() <= call.watermark {
            let value = self.function.result(call.key, window, &mut pane.contents)?;
            emit(&mut out.0, call.key.clone(), window, value);
        }
        Ok(())
    }

    fn add_aligned<K: Key>(
        &mut self,
        grid: Grid,
        call: Call<'_, K>,
        record: T,
        panes: &mut Panes<F::Contents>,
        out: &mut WindowOut<K, F::Output, T>,
    ) -> Result<(), BoxError>
    where
        F: WindowFunction<K, T, Window>,
    {
        grid.check(call.time)?;
        let mut windows = grid.windows(call.time);
        let is_live = |window: &Window| !self.lateness.is_window_late(window.end, call.watermark);
        let Some(mut window) = windows.find(is_live) else {
            self.lateness.reject(call.time, record, call.watermark, &mut out.1);
            return Ok(());
        };
        loop {
            let pane = panes.by_end.get_or_insert_with(window.end, || Pane::starting(window.start));
            let Some(next) = windows.next() else {
                self.function.add(&mut pane.contents, record, call.time);
                return self.fire_if_complete(&call, window, pane, out);
            };
            self.function.add_shared(&mut pane.contents, &record, call.time);
            self.fire_if_complete(&call, window, pane, out)?;
            window = next;
        }
    }

    /// Adds a record whose own session is `window`, and merges the sessions that this touches.
    fn add_to_session<K: Key>(
        &mut self,
        mut window: Window,
        call: Call<'_, K>,
        record: T,
        panes: &mut Panes<F::Contents>,
        out: &mut WindowOut<K, F::Output, T>,
    ) -> Result<(), BoxError>
    where
        F: WindowFunction<K, T, Window>,
    {
        let own = window;
        let mut merged: Option<Pane<F::Contents>> = None;
        while let Some(touched) = panes.first_from(own.start).filter(|it| it.start <= own.end) {
            window =
                Window { start: window.start.min(touched.start), end: window.end.max(touched.end) };
            let mut later = panes.by_end.remove(&touched.end).expect("it was just found");
            let Some(earlier) = &mut merged else {
                merged = Some(later);
                continue;
            };
            if self.function.merge(&mut earlier.contents, &mut later.contents) {
                std::mem::swap(earlier, &mut later);
            }
            panes.discard(later);
        }
        // A session that was live is no less so for having grown.
        if merged.is_none() && self.lateness.is_window_late(window.end, call.watermark) {
            self.lateness.reject(call.time, record, call.watermark, &mut out.1);
            return Ok(());
        }
        let pane = panes.by_end.get_or_insert_with(window.end, || {
            merged.unwrap_or_else(|| Pane::starting(window.start))
        });
        pane.start = window.start;
        self.function.add(&mut pane.contents, record, call.time);
        self.fire_if_complete(&call, window, pane, out)
    }
}

impl<K: Key, T: 'static, F: WindowFunction<K, T, Window>> KeyedLogic<K, T> for General<T, F> {
    type Cell = Panes<F::Contents>;
    type Out = WindowOut<K, F::Output, T>;

    #[inline]
    fn on_record(
        &mut self,
        call: Call<'_, K>,
        record: T,
        panes: &mut Self::Cell,
        out: &mut Self::Out,
    ) -> Result<(), BoxError> {
        let gap = match &self.assigner {
            Assigner::Aligned(grid) => return self.add_aligned(*grid, call, record, panes, out),
            Assigner::Session(Gap::Fixed(gap)) => *gap,
            Assigner::Session(Gap::Dynamic(gap)) => gap(&record),
        };
        if gap.is_zero() {
            return Err(format!("the event at {} has a session gap of zero", call.time).into());
        }
        self.add_to_session(
            Window { start: call.time, end: call.time + gap },
            call,
            record,
            panes,
            out,
        )
    }

    #[inline]
    fn timer<'c>(
        &self,
        panes: &'c mut Self::Cell,
        passed: Timestamp,
    ) -> Option<(&'c mut Alarm, Option<Timestamp>)> {
        let earliest = panes.first_from(Timestamp::MIN).map(|first| {
            let cleanup_time = self.lateness.cleanup_time(first.end);
            let unfired = panes.first_from(passed.plus(2)).filter(|it| it.max_time() > passed);
            unfired.map_or(cleanup_time, |window| window.max_time().min(cleanup_time))
        });
        Some((&mut panes.alarm, earliest))
    }

    fn on_timer(
        &mut self,
        call: Call<'_, K>,
        panes: &mut Self::Cell,
        out: &mut Self::Out,
    ) -> Result<(), BoxError> {
        if let Some(window) =
            panes.first_from(call.time.plus(1)).filter(|it| it.max_time() == call.time)
        {
            let pane = panes.by_end.get_mut(&window.end).expect("it was just found");
            self.fire_if_complete(&call, window, pane, out)?;
        }
        let is_late = |window: &Window| self.lateness.is_window_late(window.end, call.time);
        while let Some(window) = panes.first_from(Timestamp::MIN).filter(is_late) {
            let pane = panes.by_end.remove(&window.end).expect("it was just found");
            panes.discard(pane);
        }
        Ok(())
    }

    fn take_late_count(&mut self) -> u64 {
        self.lateness.take_count()
    }
}
