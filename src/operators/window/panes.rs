//! The open windows of one key on the general path, and their place in the log.
//!
//! No two of them end together, so they are ordered by their ends. A session grows, but stays in
//! the namespace that it was first logged in, so that its contents need not be written again. Its
//! true bounds are then one more element there.

use super::Window;
use crate::time::{Alarm, Timestamp};
use smallvec::SmallVec;
use swiftrill_state::{
    Cell, Change, CodecError, EntryWriter, MapState, Save, decode_key, decode_value,
};

pub(super) struct Pane<C> {
    pub start: Timestamp,
    pub contents: C,
    /// The namespace that it is logged in, or `Window::EMPTY`.
    home: Window,
}

impl<C: Default> Pane<C> {
    pub fn starting(start: Timestamp) -> Self {
        Pane { start, contents: C::default(), home: Window::EMPTY }
    }
}

pub(crate) struct Panes<C> {
    pub(super) by_end: MapState<Timestamp, Pane<C>>,
    pub(super) alarm: Alarm,
    /// The homes of the panes that have gone since the last save.
    vacated: SmallVec<[Window; 1]>,
}

impl<C> Default for Panes<C> {
    fn default() -> Self {
        Panes { by_end: MapState::default(), alarm: Alarm::default(), vacated: SmallVec::new() }
    }
}

impl<C> Panes<C> {
    /// The first window that ends at or after `time`.
    #[inline]
    pub(super) fn first_from(&self, time: Timestamp) -> Option<Window> {
        self.by_end.first_from(&time).map(|(end, pane)| Window { start: pane.start, end: *end })
    }

    /// Lets go of a pane that was taken out and will not be put back.
    pub(super) fn discard(&mut self, pane: Pane<C>) {
        if pane.home != Window::EMPTY {
            self.vacated.push(pane.home);
        }
    }
}

impl<C: Cell> Save for Panes<C> {
    fn save(&mut self, out: &mut EntryWriter<'_>) {
        for home in std::mem::take(&mut self.vacated) {
            out.within(home.namespace()).delete();
        }
        self.by_end.take_changes(|end, pane| {
            let Some(pane) = pane else { return };
            let window = Window { start: pane.start, end: *end };
            if pane.home == Window::EMPTY {
                pane.home = window;
            }
            let mut out = out.within(pane.home.namespace());
            pane.contents.save(&mut out);
            if window != pane.home {
                out.set_element(&(), Some(&(window.start, window.end)));
            }
        });
    }

    #[inline]
    fn is_vacant(&self) -> bool {
        self.by_end.is_empty() && self.vacated.is_empty()
    }
}

impl<C: Cell> Cell for Panes<C> {
    fn kinds(kinds: &mut Vec<&'static str>) {
        let mut contents = Vec::new();
        C::kinds(&mut contents);
        kinds.push(if contents == ["list"] { "window lists" } else { "window values" });
    }

    fn load(&mut self, change: Change<'_>) -> Result<(), CodecError> {
        let Some(home) = change.namespace.map(Window::of_namespace) else { return Ok(()) };
        self.by_end.load_with(|by_end| {
            let is_home = |(_, pane): &(_, &Pane<C>)| pane.home == home;
            let mut end =
                by_end.first_from(&home.end).filter(is_home).map_or(home.end, |(end, _)| *end);
            let new = || Pane { home, ..Pane::starting(home.start) };
            let mut pane = by_end.remove(&end).unwrap_or_else(new);
            match (change.element, change.value) {
                (None, None) => return Ok(()),
                (Some(element), Some(bounds)) if decode_key::<Option<u64>>(element)?.is_none() => {
                    (pane.start, end) = decode_value(bounds)?;
                }
                _ => pane.contents.load(change)?,
            }
            by_end.insert(end, pane);
            Ok(())
        })
    }
}
