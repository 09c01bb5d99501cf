//! Which windows with results a session stands for, where it can grow after it has fired.

use super::panes::Nothing;
use super::{Replaced, Window};
use smallvec::SmallVec;
use swiftrill_state::{Cell, ValueState};

/// The defaults are for windows that cannot change their bounds once they have fired.
pub(crate) trait Emitted: Cell {
    const NAMES: &[&str] = &[];

    /// Takes over those of a window that merges into this one.
    #[inline]
    fn absorb(&mut self, _other: &mut Self) {}

    /// Those that a result for `window` replaces.
    #[inline]
    fn replaced_by(&self, _window: Window) -> Replaced {
        Replaced::default()
    }

    /// Notes that there has been such a result.
    #[inline]
    fn note(&mut self, _window: Window) {}
}

impl Emitted for Nothing {}

pub(crate) type EmittedWindows = ValueState<SmallVec<Window, 1>>;

impl Emitted for EmittedWindows {
    const NAMES: &[&str] = &["emitted"];

    fn absorb(&mut self, other: &mut Self) {
        let Some(mut moved) = other.take() else { return };
        let kept = self.get_or_default();
        if moved.len() > kept.len() {
            std::mem::swap(kept, &mut moved);
        }
        kept.extend(moved);
    }

    fn replaced_by(&self, window: Window) -> Replaced {
        let emitted = self.get().into_iter().flatten().copied();
        let mut others: Vec<Window> = emitted.filter(|it| *it != window).collect();
        others.sort_unstable();
        Replaced::new(others)
    }

    fn note(&mut self, window: Window) {
        self.set([window].into());
    }
}
