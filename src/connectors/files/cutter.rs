//! The serial part of reading one input: it learns the layout, and then cuts blocks in order.

use super::census::RunningCensus;
use super::decoded::Supply;
use super::error::changed;
use super::layout::{Layout, Request};
use super::row::Page;
use super::text::{FilePosition, Text};
use crate::BoxError;
use std::sync::Arc;

pub(super) struct Cutter {
    pub text: Text,
    /// Its place among the source's files.
    pub index: usize,
    request: Arc<Request>,
    /// A pipe or a followed file may not have shown it yet.
    layout: Option<Arc<Layout>>,
    pub census: Option<Arc<RunningCensus>>,
}

impl Cutter {
    pub fn new(text: Text, index: usize, request: &Arc<Request>) -> Self {
        Cutter { text, index, request: Arc::clone(request), layout: None, census: None }
    }

    /// Goes on from a checkpoint, or says how the input differs from what that was taken in.
    pub fn try_resume(&mut self, at: FilePosition) -> Result<Result<(), &'static str>, BoxError> {
        if at.offset > 0 {
            // A pipe has its header only once, so that must be waited for.
            while self.layout()?.is_none() && self.text.file.is_none() {
                std::thread::sleep(std::time::Duration::from_millis(1));
            }
        }
        self.text.resume(at)
    }

    pub fn resume(&mut self, at: FilePosition) -> Result<(), BoxError> {
        self.try_resume(at)?.map_err(|how| changed(&self.text.path, how))
    }

    /// Reads the first lines, if that has not been done and there are enough of them.
    pub fn layout(&mut self) -> Result<Option<&Arc<Layout>>, BoxError> {
        if self.layout.is_none() {
            // With many files, the first lines of each must not stay in memory.
            let (head, supply) = self.text.reopened().as_mut().unwrap_or(&mut self.text).head()?;
            let layout = Layout::of(&head, supply, &self.request, &self.text, self.index);
            // A title has no delimiter as a rule, and its header may be on the way.
            let is_early = supply == Supply::Dry
                && (head.text.trim().is_empty()
                    || layout.is_err() && !head.text.contains([',', ';', '\t', '|']));
            self.layout = if is_early { None } else { Some(Arc::new(layout?)) };
            let is_rows = |it: &Arc<Layout>| it.header.is_some() && it.request.fields.required;
            self.text.keeps_opening = self.layout.as_ref().is_some_and(is_rows);
        }
        Ok(self.layout.as_ref())
    }

    /// About `bytes` of whole records, if there are any for now.
    pub fn next_page(&mut self, bytes: usize) -> Result<Option<Page>, BoxError> {
        let Some(layout) = self.layout()?.cloned() else { return Ok(None) };
        let header = layout.header.as_ref();
        self.text.skip_to(header.map_or(0, |header| header.end as u64))?;
        let block = self.text.next_block(bytes, header.map(|header| header.delimiter))?;
        let page = block.map(|block| Page { layout, block });
        self.census.as_ref().map_or(Ok(()), |census| census.count(&self.text, page.as_ref()))?;
        Ok(page)
    }
}
