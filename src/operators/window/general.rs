//! The general window path: each key has its own windows, and a timer for the next that needs it.

use super::emitted::Emitted;
use super::function::{Contents, WindowFunction};
use super::panes::Panes;
use super::schedule::{Schedule, Slot, Verdict};
use super::session::{Joined, join};
use super::{Assigner, Lateness, OpenWindows, Window, WindowContext, WindowOut};
use crate::error::BoxError;
use crate::operators::keyed::{Call, KeyedLogic, ShowsValue};
use crate::time::{Alarm, Timestamp};
use std::iter::once;
use std::marker::PhantomData;
use swiftrill_state::Key;

/// `F` makes values of type `V`, `S` says when, and `E` tracks the windows that they replace.
pub(crate) struct General<K, T, V, F, S, E> {
    assigner: Assigner<T>,
    lateness: Lateness,
    function: F,
    schedule: S,
    /// Kept for its room, between the calls of a custom assigner.
    assigned: Vec<Window>,
    types: PhantomData<fn(K, V, E)>,
}

type Cell<K, T, V, F, S, E> =
    Panes<<F as WindowFunction<K, T, V>>::Contents, E, <S as Schedule<T>>::State>;

impl<K: Key, T: 'static, V, F, S, E> General<K, T, V, F, S, E>
where
    F: WindowFunction<K, T, V>,
    S: Schedule<T>,
    E: Emitted,
{
    pub fn new(assigner: Assigner<T>, lateness: Lateness, function: F, schedule: S) -> Self {
        General { assigner, lateness, function, schedule, assigned: Vec::new(), types: PhantomData }
    }

    /// Adds a record to each of its windows that is still open.
    #[inline]
    fn add(
        &mut self,
        mut windows: impl Iterator<Item = Window>,
        call: &Call<'_, K>,
        record: T,
        panes: &mut Cell<K, T, V, F, S, E>,
        out: &mut WindowOut<K, V, T>,
    ) -> Result<(), BoxError> {
        let (mut next, mut is_taken) = (windows.next(), false);
        while let Some(own) = next {
            next = windows.next();
            let Some((window, has_merged)) = self.destination(own, call, panes) else { continue };
            let ((contents, emitted, state), agenda) = panes.open(window);
            if has_merged {
                self.schedule.on_merge(call, Slot { window, state, agenda });
            }
            let verdict = self.schedule.on_record(&record, call, Slot { window, state, agenda });
            if next.is_none() {
                self.function.add(contents, record, call.time);
                return self.carry_out(verdict, call, window, contents, emitted, out);
            }
            self.function.add_shared(contents, &record, call.time);
            self.carry_out(verdict, call, window, contents, emitted, out)?;
            is_taken = true;
        }
        if !is_taken {
            self.lateness.reject(call.time, record, call.watermark, &mut out.1);
        }
        Ok(())
    }

    /// What a record's `own` window becomes, unless that is late, and whether open ones have grown
    /// or merged into it.
    #[inline(always)]
    fn destination(
        &mut self,
        own: Window,
        call: &Call<'_, K>,
        panes: &mut Cell<K, T, V, F, S, E>,
    ) -> Option<(Window, bool)> {
        let Joined { window, first, count } = match &self.assigner {
            Assigner::Session(session) => join(own, session.max_length, |it| panes.first_from(it)),
            other if other.is_merging() => join(own, None, |it| panes.first_from(it)),
            _ => Joined { window: own, first: own, count: 0 },
        };
        // A window that was live is no less so for having grown.
        if count == 0 || first == window {
            let is_live = !self.lateness.is_window_late(window.end, call.watermark);
            return is_live.then_some((window, false));
        }
        if count == 1 {
            self.schedule.retire(panes.grow(first, window));
        } else {
            self.merge(Joined { window, first, count }, panes);
        }
        Some((window, true))
    }

    #[inline(never)]
    fn merge(
        &mut self,
        Joined { window, first, count }: Joined,
        panes: &mut Cell<K, T, V, F, S, E>,
    ) {
        let mut merged = panes.take(first);
        self.schedule.retire(&mut merged.parts.2);
        for _ in 1..count {
            let next = panes.first_from(first.end.plus(1)).expect("it was counted");
            let mut other = panes.take(next);
            self.schedule.retire(&mut other.parts.2);
            if self.function.merge(&mut merged.parts.0, &mut other.parts.0) {
                std::mem::swap(&mut merged, &mut other);
            }
            merged.parts.1.absorb(&mut other.parts.1);
            panes.discard(other);
        }
        panes.put(window, merged);
    }

    /// Handles a window's next timer on the clock, and says whether it had one.
    fn ring_clock(
        &mut self,
        window: Window,
        call: &Call<'_, K>,
        panes: &mut Cell<K, T, V, F, S, E>,
        out: &mut WindowOut<K, V, T>,
    ) -> Result<bool, BoxError> {
        let ((contents, emitted, state), agenda) = panes.open(window);
        let verdict = self.schedule.on_clock(call, Slot { window, state, agenda });
        let Some(verdict) = verdict else { return Ok(false) };
        self.carry_out(verdict, call, window, contents, emitted, out).map(|()| true)
    }

    #[inline]
    fn carry_out(
        &mut self,
        (result, timing): Verdict,
        call: &Call<'_, K>,
        window: Window,
        contents: &mut F::Contents,
        emitted: &mut E,
        (out, _): &mut WindowOut<K, V, T>,
    ) -> Result<(), BoxError> {
        if result.fires() && !contents.is_empty() {
            let (key, watermark, replaces) =
                (call.key, call.watermark, emitted.replaced_by(window));
            let mut cx =
                WindowContext { key, window, watermark, timing, replaces, has_emitted: false, out };
            self.function.fire(contents, &mut cx)?;
            if cx.has_emitted {
                emitted.note(window);
            }
        }
        if result.purges() {
            contents.purge();
        }
        Ok(())
    }
}

impl<K: Key, T: 'static, V: 'static, F, S, E> KeyedLogic<K, T> for General<K, T, V, F, S, E>
where
    F: WindowFunction<K, T, V>,
    S: Schedule<T>,
    E: Emitted,
{
    type Cell = Cell<K, T, V, F, S, E>;
    type Out = WindowOut<K, V, T>;

    #[inline]
    fn on_record(
        &mut self,
        call: Call<'_, K>,
        record: T,
        panes: &mut Self::Cell,
        out: &mut Self::Out,
    ) -> Result<(), BoxError> {
        let only = match &mut self.assigner {
            Assigner::Session(session) => session.window_of(&record, call.time)?,
            Assigner::Calendar(periods) => periods.window_of(call.time)?,
            Assigner::Global => Window::GLOBAL,
            &mut Assigner::Aligned(grid) => {
                grid.check(call.time)?;
                return self.add(grid.windows(call.time), &call, record, panes, out);
            }
            Assigner::Custom(custom) => {
                let mut windows = std::mem::take(&mut self.assigned);
                custom.assign(&record, call.time, &mut windows)?;
                self.add(windows.drain(..), &call, record, panes, out)?;
                self.assigned = windows;
                return Ok(());
            }
        };
        self.add(once(only), &call, record, panes, out)
    }

    #[inline]
    fn timer<'c>(
        &self,
        panes: &'c mut Self::Cell,
        passed: Timestamp,
    ) -> Option<(&'c mut Alarm, Option<Timestamp>)> {
        let earliest = panes.first_from(Timestamp::MIN).map(|first| {
            let cleanup_time = self.lateness.cleanup_time(first.end);
            self.schedule
                .next_timer(panes, passed)
                .map_or(cleanup_time, |time| time.min(cleanup_time))
        });
        Some((&mut panes.alarm, earliest))
    }

    fn on_timer(
        &mut self,
        call: Call<'_, K>,
        panes: &mut Self::Cell,
        out: &mut Self::Out,
    ) -> Result<(), BoxError> {
        let mut last = None;
        while let Some(window) = self.schedule.next_due(panes, call.time, last) {
            let ((contents, emitted, state), agenda) = panes.open(window);
            let verdict = self.schedule.on_timer(&call, Slot { window, state, agenda });
            self.carry_out(verdict, &call, window, contents, emitted, out)?;
            last = Some(window);
        }
        while let Some(window) = panes.first_from(Timestamp::MIN)
            && self.lateness.is_window_late(window.end, call.time)
        {
            // Records that wait for a timeout would otherwise be lost at the end of input.
            while call.watermark == Timestamp::MAX && self.ring_clock(window, &call, panes, out)? {}
            let pane = panes.take(window);
            panes.discard(pane);
        }
        Ok(())
    }

    #[inline]
    fn processing_timer<'c>(
        &self,
        panes: &'c mut Self::Cell,
    ) -> Option<(&'c mut Alarm, Option<Timestamp>)> {
        self.schedule
            .next_on_clock(&mut panes.agenda)
            .map(|(alarm, next)| (alarm, next.map(|(time, _)| time)))
    }

    fn on_processing_timer(
        &mut self,
        call: Call<'_, K>,
        panes: &mut Self::Cell,
        out: &mut Self::Out,
    ) -> Result<(), BoxError> {
        if let Some((_, Some((_, window)))) = self.schedule.next_on_clock(&mut panes.agenda) {
            self.ring_clock(window, &call, panes, out)?;
        }
        Ok(())
    }

    fn take_late_count(&mut self) -> u64 {
        self.lateness.take_count()
    }
}

impl<K: Key, T: 'static, V: 'static, F, S, E> ShowsValue<K, T> for General<K, T, V, F, S, E>
where
    F: WindowFunction<K, T, V>,
    S: Schedule<T>,
    E: Emitted,
{
    type Value = OpenWindows<F::Shown>;

    fn value(
        &self,
        panes: &Self::Cell,
        watermark: Timestamp,
    ) -> Result<Option<Self::Value>, BoxError> {
        let mut open = Vec::new();
        for (window, contents) in panes.contents() {
            if !self.lateness.is_window_late(window.end, watermark) {
                open.extend(self.function.show(contents)?.map(|shown| (window, shown)));
            }
        }
        Ok(Some(open).filter(|open| !open.is_empty()))
    }
}
