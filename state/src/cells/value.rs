//! One value for each key.

use super::{Cell, Change};
use crate::{CodecError, EntryWriter, Save, Stored, decode_value};

/// One value for each key, or none.
///
/// ```
/// let mut count = swiftrill_state::ValueState::<u64>::default();
/// *count.get_or_default() += 1;
/// assert_eq!(count.take(), Some(1));
/// assert_eq!(count.get(), None);
/// ```
pub struct ValueState<T>(Held<T>);

/// The flags sit inside the variants, where they share a word with the tag.
enum Held<T> {
    Nothing { logged: bool },
    Value { value: T, logged: bool, changed: bool },
}

impl<T> Default for ValueState<T> {
    fn default() -> Self {
        ValueState(Held::Nothing { logged: false })
    }
}

impl<T> ValueState<T> {
    /// The value.
    #[inline]
    pub fn get(&self) -> Option<&T> {
        match &self.0 {
            Held::Value { value, .. } => Some(value),
            Held::Nothing { .. } => None,
        }
    }

    /// The value, to change it in place.
    #[inline]
    pub fn get_mut(&mut self) -> Option<&mut T> {
        match &mut self.0 {
            Held::Value { value, changed, .. } => {
                *changed = true;
                Some(value)
            }
            Held::Nothing { .. } => None,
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
        self.0 = Held::Value { value, logged: self.is_logged(), changed: true };
    }

    /// Removes the value and returns it.
    #[inline]
    pub fn take(&mut self) -> Option<T> {
        let nothing = Held::Nothing { logged: self.is_logged() };
        match std::mem::replace(&mut self.0, nothing) {
            Held::Value { value, .. } => Some(value),
            Held::Nothing { .. } => None,
        }
    }

    /// Removes the value.
    pub fn clear(&mut self) {
        self.take();
    }

    #[inline]
    fn is_logged(&self) -> bool {
        let (Held::Nothing { logged } | Held::Value { logged, .. }) = self.0;
        logged
    }
}

impl<T: Stored> Save for ValueState<T> {
    #[inline]
    fn save(&mut self, out: &mut EntryWriter<'_>) {
        match &mut self.0 {
            Held::Value { value, logged, changed: changed @ true } => {
                out.put(value);
                (*logged, *changed) = (true, false);
            }
            Held::Nothing { logged: logged @ true } => {
                out.delete();
                *logged = false;
            }
            _ => {}
        }
    }

    #[inline]
    fn is_vacant(&self) -> bool {
        matches!(self.0, Held::Nothing { logged: false })
    }
}

impl<T: Stored> Cell for ValueState<T> {
    fn kinds(kinds: &mut Vec<&'static str>) {
        kinds.push("value");
    }

    fn load(&mut self, change: Change<'_>) -> Result<(), CodecError> {
        self.0 = match change.value {
            Some(bytes) => {
                Held::Value { value: decode_value(bytes)?, logged: true, changed: false }
            }
            None => Held::Nothing { logged: false },
        };
        Ok(())
    }
}
