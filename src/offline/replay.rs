//! The changes of a series of checkpoints, in the order of the checkpoints.
//!
//! A walk finds them key by key, so they are sorted by step before any is shown.

use super::assemble::Place;
use super::walk::{Difference, Walk};
use super::{At, Change, Select, StateDir, missing, of_caller, storage};
use crate::error::{BoxError, Result};
use crate::operators::window::Window;
use crate::time::Timestamp;
use swiftrill_state::Buckets;

/// About how much of a replay's time goes to the walk.
const WALKING_SHARE: f64 = 0.7;

impl StateDir {
    /// Shows what each checkpoint after `from`, up to and with `to`, changed since the one before
    /// it in the directory. Applied in order to the entries of `from`, that gives those of `to`.
    ///
    /// With no `from` it starts from nothing, so the oldest checkpoint adds all that it holds. A
    /// rewind or a migration shows as changes, and a compaction does not.
    ///
    /// # Errors
    ///
    /// Those of [`at`](Self::at) and [`Checkpoint::for_each`](super::Checkpoint::for_each). Also if
    /// `from` comes after `to`.
    pub fn replay(
        &self,
        from: Option<At>,
        to: At,
        select: &Select,
        mut each: impl FnMut(Change<'_>) -> Result<(), BoxError>,
    ) -> Result<()> {
        // These stay mapped, whatever a running job prunes while the others are listed.
        let (from, to) = (from.map(|it| self.at(it)).transpose()?, self.at(to)?);
        from.iter().try_for_each(|from| missing::order(from.id(), to.id()))?;
        let mut ids = self.ids()?;
        ids.retain(|id| *id < to.id() && from.as_ref().is_none_or(|from| *id > from.id()));
        let between = self.open_all(self.overviews(ids, false)?)?;
        let series: Vec<_> = from.iter().chain(&between).chain([&to]).collect();

        let (first, steps) = (usize::from(from.is_some()), series.len());
        let share = if steps == first + 1 { 1.0 } else { WALKING_SHARE };
        let walking = |done| (self.meter)(done * share);
        let walk = Walk::new(series, select, from.is_some(), &walking)?;
        let mut show =
            |difference: Difference<'_>| each(walk.change(difference)).map_err(of_caller);
        if steps == first + 1 {
            return walk.differences(first, show);
        }
        let (mut sorted, mut total, mut shown) = (Buckets::new(steps), 0_u64, 0);
        walk.differences(first, |it| {
            total += 1;
            sorted.push(it.step, |out| write(&it, out)).map_err(storage)
        })?;
        for step in first..steps {
            for stretch in sorted.stream(step) {
                let mut rest = Stretch(stretch.map_err(storage)?);
                while let Some(difference) = rest.read(step) {
                    show(difference)?;
                    shown += 1_u64;
                }
                (self.meter)(share + (1.0 - share) * shown as f64 / total.max(1) as f64);
            }
        }
        Ok(())
    }
}

/// Appends a byte that says which of the optional fields follow, and then the fields.
#[inline]
fn write(Difference { key, place, values: [old, new], .. }: &Difference<'_>, out: &mut Vec<u8>) {
    let Place { part, window, timer } = *place;
    let present = [window.is_some(), timer.is_some(), old.is_some(), new.is_some()];
    out.push(present.into_iter().rev().fold(0, |bits, it| bits << 1 | u8::from(it)));
    out.extend(part.to_le_bytes());
    for time in [window.map(|it| it.start), window.map(|it| it.end), timer].into_iter().flatten() {
        out.extend(time.as_nanos().to_le_bytes());
    }
    for bytes in [Some(*key), *old, *new].into_iter().flatten() {
        match u8::try_from(bytes.len()) {
            Ok(len) if len < u8::MAX => out.push(len),
            _ => out.extend([u8::MAX].into_iter().chain(bytes.len().to_le_bytes())),
        }
        out.extend_from_slice(bytes);
    }
}

/// What is still to be read of what [`write`] appended.
struct Stretch<'a>(&'a [u8]);

impl<'a> Stretch<'a> {
    #[inline]
    fn read(&mut self, step: usize) -> Option<Difference<'a>> {
        let ([present], part) = (self.array()?, u32::from_le_bytes(self.array()?));
        let has = |field: u8| present >> field & 1 != 0;
        let window =
            if has(0) { Some(Window { start: self.time()?, end: self.time()? }) } else { None };
        let timer = if has(1) { self.time() } else { None };
        let key = self.bytes()?;
        let values = [2, 3].map(|field| if has(field) { self.bytes() } else { None });
        Some(Difference { step, key, place: Place { part, window, timer }, values })
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    #[inline]
    fn time(&mut self) -> Option<Timestamp> {
        self.array().map(|bytes| Timestamp::from_nanos(i64::from_le_bytes(bytes)))
    }

    #[inline]
    fn bytes(&mut self) -> Option<&'a [u8]> {
        let len = match self.array()? {
            [u8::MAX] => usize::from_le_bytes(self.array()?),
            [len] => len.into(),
        };
        self.0.split_off(..len)
    }
}
