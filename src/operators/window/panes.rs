//! The open windows of one key on the general path, and their place in the log.
//!
//! They are ordered by their ends, and then their starts. A session grows, but stays in the
//! namespace that it was first logged in, so that its contents need not be written again. Its
//! true bounds are then one more element there.

use super::Window;
use crate::operators::derived::Derived;
use crate::time::{Alarm, Timestamp};
use smallvec::SmallVec;
use swiftrill_state::{
    Cell, Change, CodecError, EntryWriter, Layout, MapState, Save, decode_key, decode_value,
};

/// A part that a kind of window does without. It takes no room, in memory or in the log.
pub(crate) type Nothing = Derived<()>;

/// What a window keeps in order to know when to fire.
pub(crate) trait Scheduled: Cell {
    const NAMES: &[&str] = &[];

    /// Finds a key's next timer among its windows. It is not stored, but rebuilt by a restore.
    type Agenda: Default + 'static;

    #[inline]
    fn enter(&self, _window: Window, _agenda: &mut Self::Agenda) {}

    #[inline]
    fn leave(&self, _window: Window, _agenda: &mut Self::Agenda) {}
}

impl Scheduled for Nothing {
    type Agenda = ();
}

pub(super) struct Pane<C, E, S> {
    /// The contents, the emitted windows that it stands for, and its schedule's state.
    pub parts: (C, E, S),
    /// The namespace that it is logged in, or `Window::EMPTY`.
    home: Window,
}

impl<C: Default, E: Default, S: Default> Default for Pane<C, E, S> {
    #[inline]
    fn default() -> Self {
        Pane { parts: Default::default(), home: Window::EMPTY }
    }
}

impl<C: Cell, E: Cell, S: Cell> Pane<C, E, S> {
    /// They are needed if it has grown. And an emptied window has nothing else to show that it is open.
    fn write_bounds(&self, window: Window, out: &mut EntryWriter<'_>) {
        if window != self.home || self.parts.is_vacant() {
            out.set_element(&(), Some(&(window.start, window.end)));
        }
    }
}

/// A window's end and start.
type Place = (Timestamp, Timestamp);

#[inline]
fn place(window: Window) -> Place {
    (window.end, window.start)
}

pub(crate) struct Panes<C, E, S: Scheduled> {
    by_end: MapState<Place, Pane<C, E, S>>,
    pub(super) agenda: S::Agenda,
    pub(super) alarm: Alarm,
    /// The homes of the panes that have gone since the last save.
    vacated: SmallVec<[Window; 1]>,
}

impl<C, E, S: Scheduled> Default for Panes<C, E, S> {
    fn default() -> Self {
        let (by_end, agenda, alarm, vacated) = Default::default();
        Panes { by_end, agenda, alarm, vacated }
    }
}

impl<C: Cell, E: Cell, S: Scheduled> Panes<C, E, S> {
    /// The first window that ends at or after `time`.
    #[inline]
    pub(super) fn first_from(&self, time: Timestamp) -> Option<Window> {
        self.first_at_or_after(Window { start: Timestamp::MIN, end: time })
    }

    #[inline]
    pub(super) fn first_at_or_after(&self, window: Window) -> Option<Window> {
        self.by_end.first_from(&place(window)).map(|(&(end, start), _)| Window { start, end })
    }

    /// Each window and its contents, in order.
    pub(super) fn contents(&self) -> impl Iterator<Item = (Window, &C)> {
        self.by_end.iter().map(|(&(end, start), pane)| (Window { start, end }, &pane.parts.0))
    }

    /// The pane of `window`, which is `initial()` if it has none, and the key's agenda.
    #[inline]
    pub(super) fn open(
        &mut self,
        window: Window,
        initial: impl FnOnce() -> Pane<C, E, S>,
    ) -> (&mut (C, E, S), &mut S::Agenda) {
        (&mut self.by_end.get_or_insert_with(place(window), initial).parts, &mut self.agenda)
    }

    /// Takes out the pane of an open window.
    #[inline]
    pub(super) fn take(&mut self, window: Window) -> Pane<C, E, S> {
        let pane = self.by_end.remove(&place(window)).expect("the window is open");
        pane.parts.2.leave(window, &mut self.agenda);
        pane
    }

    /// Lets go of a pane that was taken out and will not be put back.
    #[inline]
    pub(super) fn discard(&mut self, pane: Pane<C, E, S>) {
        if pane.home != Window::EMPTY {
            self.vacated.push(pane.home);
        }
    }
}

impl<C: Cell, E: Cell, S: Scheduled> Save for Panes<C, E, S> {
    fn save(&mut self, out: &mut EntryWriter<'_>) {
        for home in std::mem::take(&mut self.vacated) {
            (0..Self::PARTS).for_each(|part| out.within(home.namespace()).part(part).delete());
        }
        self.by_end.take_changes(|&(end, start), pane| {
            let Some(pane) = pane else { return };
            let window = Window { start, end };
            if pane.home == Window::EMPTY {
                pane.home = window;
            }
            let mut out = out.within(pane.home.namespace());
            pane.parts.save(&mut out);
            pane.write_bounds(window, &mut out);
        });
    }

    #[inline]
    fn is_vacant(&self) -> bool {
        self.by_end.is_empty() && self.vacated.is_empty()
    }

    fn dump(&self, out: &mut EntryWriter<'_>) {
        for (&(end, start), pane) in self.by_end.iter() {
            let mut out = out.within(pane.home.namespace());
            pane.parts.dump(&mut out);
            pane.write_bounds(Window { start, end }, &mut out);
        }
    }

    fn heap_bytes(&self) -> usize {
        self.by_end.weigh(|_, pane| pane.parts.heap_bytes())
    }
}

impl<C: Cell, E: Cell, S: Scheduled> Cell for Panes<C, E, S> {
    const PARTS: usize = <(C, E, S)>::PARTS;

    fn kinds(kinds: &mut Vec<&'static str>) {
        let mut parts = Vec::new();
        <(C, E, S)>::kinds(&mut parts);
        kinds.extend(parts.into_iter().map(|kind| match kind {
            "list" => "window lists",
            "map" => "window maps",
            _ => "window values",
        }));
    }

    fn layout(part: usize) -> Layout {
        <(C, E, S)>::layout(part)
    }

    fn load(&mut self, change: Change<'_>) -> Result<(), CodecError> {
        let Some(home) = change.namespace.map(Window::of_namespace) else { return Ok(()) };
        let agenda = &mut self.agenda;
        self.by_end.load_with(|by_end| {
            // Only a window that merges leaves its home, and then no other ends within it.
            let grown = || {
                let first = by_end.first_from(&(home.end, Timestamp::MIN));
                first.filter(|(_, pane)| pane.home == home).map(|(place, _)| *place)
            };
            let (mut end, mut start) = grown().unwrap_or(place(home));
            let mut pane = by_end.remove(&(end, start)).unwrap_or(Pane { home, ..Pane::default() });
            pane.parts.2.leave(Window { start, end }, agenda);
            match (change.part, change.element, change.value) {
                (0, Some(element), Some(bounds))
                    if decode_key::<Option<u64>>(element)?.is_none() =>
                {
                    (start, end) = decode_value(bounds)?;
                }
                _ => {
                    pane.parts.load(change)?;
                    if pane.parts.is_vacant() {
                        return Ok(());
                    }
                }
            }
            pane.parts.2.enter(Window { start, end }, agenda);
            by_end.insert((end, start), pane);
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use swiftrill_state::ValueState;

    #[test]
    fn a_window_on_the_default_trigger_takes_only_its_contents_its_bounds_and_its_home() {
        let size = size_of::<(Place, Pane<ValueState<u64>, Nothing, Nothing>)>();
        assert_eq!(size, size_of::<ValueState<u64>>() + 2 * size_of::<Window>());
    }
}
