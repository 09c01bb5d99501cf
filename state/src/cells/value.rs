//! One value for each key.

use super::{Cell, Change, NO_PART};
use crate::{CodecError, EntryWriter, Layout, Save, Stored, decode_value, heap_bytes};

/// One value for each key, or none.
///
/// ```
/// let mut count = swiftrill_state::ValueState::<u64>::default();
/// *count.get_or_default() += 1;
/// assert_eq!(count.take(), Some(1));
/// assert_eq!(count.get(), None);
/// ```
pub struct ValueState<T>(Held<T>);

/// The status sits inside the variants, where it shares a word with the tag.
enum Held<T> {
    Nothing(Status),
    Value(Status, T),
}

#[derive(Clone, Copy)]
struct Status {
    part: u8,
    /// Whether the log has a value.
    logged: bool,
    changed: bool,
}

impl<T> Default for ValueState<T> {
    fn default() -> Self {
        ValueState(Held::Nothing(Status { part: NO_PART, logged: false, changed: false }))
    }
}

impl<T> ValueState<T> {
    /// The value.
    #[inline]
    pub fn get(&self) -> Option<&T> {
        match &self.0 {
            Held::Value(_, value) => Some(value),
            Held::Nothing(_) => None,
        }
    }

    /// The value, to change it in place.
    #[inline]
    pub fn get_mut(&mut self) -> Option<&mut T> {
        match &mut self.0 {
            Held::Value(status, value) => {
                status.changed = true;
                Some(value)
            }
            Held::Nothing(_) => None,
        }
    }

    /// The value, which is first set to `initial()` if there is none.
    #[inline]
    pub fn get_or_insert_with(&mut self, initial: impl FnOnce() -> T) -> &mut T {
        if self.get().is_none() {
            self.set(initial());
        }
        self.get_mut().expect("it was just set")
    }

    /// The value, which is first set to its default if there is none.
    #[inline]
    pub fn get_or_default(&mut self) -> &mut T
    where
        T: Default,
    {
        self.get_or_insert_with(T::default)
    }

    /// Replaces the value.
    #[inline]
    pub fn set(&mut self, value: T) {
        self.0 = Held::Value(Status { changed: true, ..*self.status() }, value);
    }

    /// Removes the value and returns it.
    #[inline]
    pub fn take(&mut self) -> Option<T> {
        let nothing = Held::Nothing(*self.status());
        match std::mem::replace(&mut self.0, nothing) {
            Held::Value(_, value) => Some(value),
            Held::Nothing(_) => None,
        }
    }

    /// Removes the value.
    pub fn clear(&mut self) {
        self.take();
    }

    #[inline]
    fn status(&mut self) -> &mut Status {
        let (Held::Nothing(status) | Held::Value(status, _)) = &mut self.0;
        status
    }

    #[inline]
    fn assume_saved(&mut self) {
        let logged = self.get().is_some();
        *self.status() = Status { logged, changed: false, ..*self.status() };
    }
}

impl<T: Stored> Save for ValueState<T> {
    #[inline]
    fn save(&mut self, out: &mut EntryWriter<'_>) {
        match &self.0 {
            Held::Value(status, value) if status.changed => out.put(value),
            Held::Nothing(status) if status.logged => out.delete(),
            _ => {}
        }
        self.assume_saved();
    }

    #[inline]
    fn is_vacant(&self) -> bool {
        matches!(self.0, Held::Nothing(Status { logged: false, .. }))
    }

    fn dump(&self, out: &mut EntryWriter<'_>) {
        self.get().into_iter().for_each(|value| out.put(value));
    }

    fn heap_bytes(&self) -> usize {
        self.get().map_or(0, heap_bytes)
    }
}

impl<T: Stored> Cell for ValueState<T> {
    fn kinds(kinds: &mut Vec<&'static str>) {
        kinds.push("value");
    }

    fn layout(_: usize) -> Layout {
        Layout::of::<T>()
    }

    fn load(&mut self, change: Change<'_>) -> Result<(), CodecError> {
        match change.value {
            Some(bytes) => self.set(decode_value(bytes)?),
            None => self.clear(),
        }
        self.assume_saved();
        Ok(())
    }

    #[inline]
    fn settle(&mut self, part: u8, may_hold: bool) {
        if self.status().part != part {
            *self.status() = Status { part, logged: may_hold, changed: true };
        }
    }
}
