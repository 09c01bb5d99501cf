//! The open windows of one key on the general path, and their place in the log.
//!
//! They are ordered by their ends, and then their starts. A session grows, but stays in the
//! namespace that it was first logged in, so that its contents need not be written again. Its
//! true bounds are then one more element there.

use super::Window;
use crate::operators::derived::Derived;
use crate::time::{Alarm, Timestamp};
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
    fn save(&mut self, window: Window, out: &mut EntryWriter<'_>) {
        if self.home == Window::EMPTY {
            self.home = window;
        }
        let mut out = out.within(self.home.namespace());
        self.parts.save(&mut out);
        self.write_bounds(window, &mut out);
    }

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

#[inline]
fn window_at((end, start): Place) -> Window {
    Window { start, end }
}

/// Most keys have one window at a time, and the table entry has room for just that.
pub(crate) struct Panes<C, E, S: Scheduled> {
    first: Option<(Window, Pane<C, E, S>)>,
    /// The home of a pane that has gone since the last save, or `Window::EMPTY`.
    vacated: Window,
    more: Option<Box<More<C, E, S>>>,
    pub(super) agenda: S::Agenda,
    pub(super) alarm: Alarm,
}

#[derive(Default)]
struct More<C, E, S> {
    later: MapState<Place, Pane<C, E, S>>,
    vacated: Vec<Window>,
}

impl<C, E, S: Scheduled> Default for Panes<C, E, S> {
    #[inline]
    fn default() -> Self {
        let (first, more, agenda, alarm) = Default::default();
        Panes { first, vacated: Window::EMPTY, more, agenda, alarm }
    }
}

impl<C: Cell, E: Cell, S: Scheduled> Panes<C, E, S> {
    /// The first window that ends at or after `time`.
    #[inline(always)]
    pub(super) fn first_from(&self, time: Timestamp) -> Option<Window> {
        self.first_at_or_after(Window { start: Timestamp::MIN, end: time })
    }

    #[inline(always)]
    pub(super) fn first_at_or_after(&self, window: Window) -> Option<Window> {
        self.pane_from(place(window)).map(|(window, _)| window)
    }

    #[inline(always)]
    fn pane_from(&self, from: Place) -> Option<(Window, &Pane<C, E, S>)> {
        let (first, pane) = self.first.as_ref()?;
        if place(*first) >= from {
            return Some((*first, pane));
        }
        self.more.as_ref()?.later.first_from(&from).map(|(place, pane)| (window_at(*place), pane))
    }

    fn iter(&self) -> impl Iterator<Item = (Window, &Pane<C, E, S>)> {
        let later = self.more.iter().flat_map(|more| more.later.iter());
        let first = self.first.iter().map(|(window, pane)| (*window, pane));
        first.chain(later.map(|(place, pane)| (window_at(*place), pane)))
    }

    /// Each window and its contents, in order.
    pub(super) fn contents(&self) -> impl Iterator<Item = (Window, &C)> {
        self.iter().map(|(window, pane)| (window, &pane.parts.0))
    }

    /// The pane of `window`, which is empty if it had none, and the key's agenda.
    #[inline(always)]
    pub(super) fn open(&mut self, window: Window) -> (&mut (C, E, S), &mut S::Agenda) {
        let (pane, agenda) = self.open_pane(window);
        (&mut pane.parts, agenda)
    }

    #[inline(always)]
    fn open_pane(&mut self, window: Window) -> (&mut Pane<C, E, S>, &mut S::Agenda) {
        let first = self.first.get_or_insert_with(|| (window, Pane::default()));
        if first.0 == window {
            return (&mut first.1, &mut self.agenda);
        }
        (Self::open_other(first, &mut self.more, window), &mut self.agenda)
    }

    #[inline(never)]
    fn open_other<'a>(
        first: &'a mut (Window, Pane<C, E, S>),
        more: &'a mut Option<Box<More<C, E, S>>>,
        window: Window,
    ) -> &'a mut Pane<C, E, S> {
        let later = &mut more.get_or_insert_default().later;
        if place(window) > place(first.0) {
            return later.get_or_default(place(window));
        }
        let (second, pane) = std::mem::replace(first, (window, Pane::default()));
        later.insert(place(second), pane);
        &mut first.1
    }

    /// Puts back a pane that was taken out, for a window that is not open.
    pub(super) fn put(&mut self, window: Window, pane: Pane<C, E, S>) {
        *self.open_pane(window).0 = pane;
    }

    /// Widens an open window to `grown`, which overlaps no other, and returns its schedule's state.
    #[inline(always)]
    pub(super) fn grow(&mut self, window: Window, grown: Window) -> &mut S {
        match &mut self.first {
            Some((first, pane)) if *first == window => {
                pane.parts.2.leave(window, &mut self.agenda);
                *first = grown;
            }
            _ => {
                let pane = self.take(window);
                self.put(grown, pane);
            }
        }
        &mut self.open(grown).0.2
    }

    /// Takes out the pane of an open window.
    #[inline]
    pub(super) fn take(&mut self, window: Window) -> Pane<C, E, S> {
        let pane = match self.first.take_if(|(first, _)| *first == window) {
            Some((_, pane)) if self.more.is_none() => pane,
            first => self.take_among_several(window, first.map(|(_, pane)| pane)),
        };
        pane.parts.2.leave(window, &mut self.agenda);
        pane
    }

    #[inline(never)]
    fn take_among_several(
        &mut self,
        window: Window,
        first: Option<Pane<C, E, S>>,
    ) -> Pane<C, E, S> {
        let later = &mut self.more.as_mut().expect("there are several").later;
        let pane = first.or_else(|| later.remove(&place(window))).expect("the window is open");
        if self.first.is_none() {
            self.first = later.pop_first().map(|(place, pane)| (window_at(place), pane));
        }
        self.drop_more_if_empty();
        pane
    }

    #[inline]
    fn drop_more_if_empty(&mut self) {
        self.more.take_if(|more| more.later.is_empty() && more.vacated.is_empty());
    }

    /// Lets go of a pane that was taken out and will not be put back.
    #[inline]
    pub(super) fn discard(&mut self, pane: Pane<C, E, S>) {
        if self.vacated == Window::EMPTY {
            self.vacated = pane.home;
        } else if pane.home != Window::EMPTY {
            self.more.get_or_insert_default().vacated.push(pane.home);
        }
    }
}

impl<C: Cell, E: Cell, S: Scheduled> Save for Panes<C, E, S> {
    fn save(&mut self, out: &mut EntryWriter<'_>) {
        let first = std::mem::replace(&mut self.vacated, Window::EMPTY);
        let others = self.more.iter_mut().flat_map(|more| std::mem::take(&mut more.vacated));
        for home in Some(first).filter(|it| *it != Window::EMPTY).into_iter().chain(others) {
            (0..Self::PARTS).for_each(|part| out.within(home.namespace()).part(part).delete());
        }
        self.first.iter_mut().for_each(|(window, pane)| pane.save(*window, out));
        if let Some(more) = &mut self.more {
            more.later.take_changes(|place, pane| {
                pane.into_iter().for_each(|pane| pane.save(window_at(*place), out));
            });
            self.drop_more_if_empty();
        }
    }

    #[inline]
    fn is_vacant(&self) -> bool {
        self.first.is_none() && self.vacated == Window::EMPTY
    }

    fn dump(&self, out: &mut EntryWriter<'_>) {
        for (window, pane) in self.iter() {
            let mut out = out.within(pane.home.namespace());
            pane.parts.dump(&mut out);
            pane.write_bounds(window, &mut out);
        }
    }

    fn heap_bytes(&self) -> usize {
        let weigh = |more: &More<C, E, S>| {
            size_of_val(more) + more.later.weigh(|_, pane| pane.parts.heap_bytes())
        };
        let first = self.first.as_ref().map_or(0, |(_, pane)| pane.parts.heap_bytes());
        first + self.more.as_deref().map_or(0, weigh)
    }

    #[inline]
    fn prefetch_heap(&self) {
        self.more.as_deref().into_iter().for_each(swiftrill_state::prefetch);
        self.first.iter().for_each(|(_, pane)| pane.parts.prefetch_heap());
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
        // Only a window that merges leaves its home, and then no other ends within it.
        let at_home = |(_, pane): &(Window, &Pane<C, E, S>)| pane.home == home;
        let grown = self.pane_from((home.end, Timestamp::MIN)).filter(at_home);
        let open = grown.or_else(|| self.pane_from(place(home)).filter(|(it, _)| *it == home));
        let (mut window, mut pane) = match open {
            Some((window, _)) => (window, self.take(window)),
            None => (home, Pane { home, ..Pane::default() }),
        };
        let is_open = match (change.part, change.element, change.value) {
            (0, Some(element), Some(bounds)) if decode_key::<Option<u64>>(element)?.is_none() => {
                (window.start, window.end) = decode_value(bounds)?;
                true
            }
            _ => pane.parts.load(change).map(|()| !pane.parts.is_vacant())?,
        };
        if is_open {
            pane.parts.2.enter(window, &mut self.agenda);
            self.put(window, pane);
        }
        self.more.iter_mut().for_each(|more| more.later.take_changes(|_, _| ()));
        Ok(())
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
