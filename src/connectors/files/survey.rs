//! Looks down a CSV column for the first cell that tells how the others are to be read.
//!
//! The answer for a row depends on the text alone, not on which blocks have been parsed or where a
//! run resumed. So input that is still arriving is judged only by what is certain to be there.

use super::cells::{Cells, Splitter};
use super::disk::DiskFile;
use super::header::Header;
use super::layout::Layout;
use super::text::{SCAN_BYTES, Text, line_len};
use crate::BoxError;
use crate::connectors::background::lock;
use std::sync::{Arc, Mutex, OnceLock};

/// How much of a pipe or a followed file is kept to be looked through.
pub(super) const OPENING_BYTES: usize = 64 << 10;

/// Where the first rows of an input can be had again.
#[derive(Clone)]
pub(super) enum Rereading {
    Whole(Arc<DiskFile>),
    /// The text that has been cut so far, until there is more than [`OPENING_BYTES`].
    Opening(Arc<Mutex<String>>),
}

/// The offset from which it holds, and what a cell tells.
type Finding = (u64, u8);

#[derive(Default)]
pub(super) struct Survey {
    /// Set once no further text can change it.
    outcome: OnceLock<Result<Option<Finding>, String>>,
    /// How much of the opening has told nothing. One thread looks at a time.
    searched: Mutex<usize>,
}

impl Survey {
    /// What the `field`th field's column tells the row that ends at `offset`.
    #[inline]
    pub fn answer(
        &self,
        layout: &Layout,
        field: usize,
        offset: u64,
        tell: &dyn Fn(&str) -> Option<u8>,
    ) -> Result<Option<u8>, BoxError> {
        match self.outcome.get().or_else(|| self.search(layout, field, tell)) {
            Some(Ok(Some((from, told)))) if *from <= offset => Ok(Some(*told)),
            Some(Err(failure)) => Err(failure.as_str().into()),
            _ => Ok(None),
        }
    }

    #[cold]
    fn search(
        &self,
        layout: &Layout,
        field: usize,
        tell: &dyn Fn(&str) -> Option<u8>,
    ) -> Option<&Result<Option<Finding>, String>> {
        let header = layout.header.as_ref()?;
        let column = Column { header, index: header.columns[field]?, tell };
        match &layout.rereading {
            Rereading::Whole(file) => Some(self.outcome.get_or_init(|| {
                let text = Text::of_file(&layout.path, file, layout.request.text);
                let told = column.search_file(text).map_err(|failure| failure.to_string())?;
                Ok(told.map(|told| (0, told)))
            })),
            Rereading::Opening(opening) => {
                let (mut searched, opening) = (lock(&self.searched), lock(opening));
                let start = header.end.max(*searched);
                let found = column.search(opening.get(start..).unwrap_or_default());
                // The last row may be cut off.
                let found = found.filter(|(end, _)| start + end < OPENING_BYTES);
                let found = found.map(|(end, told)| ((start + end) as u64, told));
                *searched = opening.len();
                let is_final = found.is_some() || opening.len() >= OPENING_BYTES;
                is_final.then(|| self.outcome.get_or_init(|| Ok(found))).or(self.outcome.get())
            }
        }
    }
}

struct Column<'a> {
    header: &'a Header,
    index: usize,
    tell: &'a dyn Fn(&str) -> Option<u8>,
}

impl Column<'_> {
    fn search_file(&self, mut text: Text) -> Result<Option<u8>, BoxError> {
        text.skip_to(self.header.end as u64)?;
        while let Some(block) = text.next_block(SCAN_BYTES, Some(self.header.delimiter))? {
            if let Some((_, told)) = self.search(&block.text).filter(|_| !block.is_oversized) {
                return Ok(Some(told));
            }
        }
        Ok(None)
    }

    /// Where the first row that tells something ends, and what it tells. A malformed row is passed
    /// over.
    fn search(&self, rows: &str) -> Option<(usize, u8)> {
        let mut splitter = Splitter::new(self.header.delimiter);
        let (mut cells, mut end) = (Cells::default(), 0);
        while end < rows.len() {
            let Ok(len) = splitter.split(&rows[end..], &mut cells) else {
                end += line_len(&rows.as_bytes()[end..]);
                continue;
            };
            end += len;
            if let Some(told) = cells.get(self.index).and_then(self.tell)
                && self.header.check_width(&cells).is_ok()
            {
                return Some((end, told));
            }
        }
        None
    }
}
