//! A part of a key's cell that no checkpoint holds.

use swiftrill_state::{Cell, Change, CodecError, EntryWriter, Layout, Save};

/// What follows from the stored parts of a cell: an alarm, an index, a cache. It is back at its
/// default after a restore, and does not keep an otherwise empty cell alive.
#[derive(Default)]
pub(crate) struct Derived<D>(pub D);

impl<D> Save for Derived<D> {
    #[inline]
    fn save(&mut self, _: &mut EntryWriter<'_>) {}

    #[inline]
    fn is_vacant(&self) -> bool {
        true
    }

    fn dump(&self, _: &mut EntryWriter<'_>) {}

    fn heap_bytes(&self) -> usize {
        0
    }
}

impl<D: Default + 'static> Cell for Derived<D> {
    const PARTS: usize = 0;

    fn kinds(_: &mut Vec<&'static str>) {}

    fn layout(_: usize) -> Layout {
        Layout::default()
    }

    fn load(&mut self, _: Change<'_>) -> Result<(), CodecError> {
        Ok(())
    }
}
