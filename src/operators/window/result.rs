//! What a firing emits.

use super::Window;
use crate::runtime::Output;
use crate::time::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::fmt;
use std::ops::Deref;

/// A result of one firing of one key's window.
///
/// To keep a table of the latest results, delete the key's rows for the windows that a result
/// [`replaces`](Self::replaces), and then upsert it by its key and window.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WindowResult<K, V> {
    /// The key.
    pub key: K,
    /// The window.
    pub window: Window,
    /// The result over the records that the window holds.
    pub value: V,
    /// When the window fired, compared with its end.
    pub timing: Timing,
    /// The key's other windows that had results, and have since grown or merged into this one.
    /// Each is named once, by the first result after that.
    pub replaces: Replaced,
}

/// When a window fired, compared with the watermark reaching its last instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Timing {
    /// Before that, by its trigger.
    Early,
    /// At that moment.
    OnTime,
    /// After that, within the allowed lateness. If all of the window's records came as late, it
    /// has no earlier result.
    Correction,
}

/// A slice of windows, earliest first. It is one word, and allocates only if there are any.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Replaced(Option<Box<Box<[Window]>>>);

impl Replaced {
    pub(super) fn new(windows: Vec<Window>) -> Self {
        Replaced((!windows.is_empty()).then(|| Box::new(windows.into())))
    }
}

impl Deref for Replaced {
    type Target = [Window];

    #[inline]
    fn deref(&self) -> &[Window] {
        self.0.as_deref().map_or(&[], |windows| windows)
    }
}

impl<'a> IntoIterator for &'a Replaced {
    type Item = &'a Window;
    type IntoIter = std::slice::Iter<'a, Window>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl fmt::Debug for Replaced {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.deref().fmt(f)
    }
}

impl Serialize for Replaced {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.deref().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Replaced {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::deserialize(deserializer).map(Replaced::new)
    }
}

/// Emits a result that replaces no other window.
#[inline]
pub(crate) fn emit<K, V>(
    out: &mut Output<WindowResult<K, V>>,
    key: K,
    window: Window,
    value: V,
    timing: Timing,
) {
    let replaces = Replaced::default();
    out.push(window.max_time(), WindowResult { key, window, value, timing, replaces });
}

/// The firing that a window function is called for, and where its results go.
pub struct WindowContext<'a, K, V> {
    pub(super) key: &'a K,
    pub(super) window: Window,
    pub(super) watermark: Timestamp,
    pub(super) timing: Timing,
    pub(super) replaces: Replaced,
    pub(super) has_emitted: bool,
    pub(super) out: &'a mut Output<WindowResult<K, V>>,
}

impl<'a, K: Clone, V> WindowContext<'a, K, V> {
    /// The key.
    pub fn key(&self) -> &'a K {
        self.key
    }

    /// The window.
    pub fn window(&self) -> Window {
        self.window
    }

    /// The operator's watermark.
    pub fn watermark(&self) -> Timestamp {
        self.watermark
    }

    /// Whether this firing is early, on time or a correction.
    pub fn timing(&self) -> Timing {
        self.timing
    }

    /// Emits a [`WindowResult`] with this value.
    #[inline]
    pub fn emit(&mut self, value: V) {
        let WindowContext { window, timing, .. } = *self;
        let (key, replaces) = (self.key.clone(), std::mem::take(&mut self.replaces));
        self.out.push(window.max_time(), WindowResult { key, window, value, timing, replaces });
        self.has_emitted = true;
    }
}
