//! The things that can be pushed: a record, a batch or a watermark.

use super::Item;
use crate::time::Timestamp;

/// What is left of a push.
pub(super) trait Load<T> {
    /// How it is handed back.
    type Rest;

    fn len(&self) -> usize;
    fn peek(&self, place: usize) -> Item<&T>;
    fn pop(&mut self) -> Item<T>;
    fn into_rest(self) -> Self::Rest;
}

const IS_LEFT: &str = "only what is left is asked for";

impl<T> Load<T> for Option<T> {
    type Rest = T;

    #[inline]
    fn len(&self) -> usize {
        self.iter().len()
    }

    #[inline]
    fn peek(&self, _: usize) -> Item<&T> {
        Item::Record(self.as_ref().expect(IS_LEFT))
    }

    #[inline]
    fn pop(&mut self) -> Item<T> {
        Item::Record(self.take().expect(IS_LEFT))
    }

    fn into_rest(self) -> T {
        self.expect(IS_LEFT)
    }
}

impl<T> Load<T> for std::vec::IntoIter<T> {
    type Rest = Vec<T>;

    fn len(&self) -> usize {
        self.as_slice().len()
    }

    fn peek(&self, place: usize) -> Item<&T> {
        Item::Record(&self.as_slice()[place])
    }

    fn pop(&mut self) -> Item<T> {
        Item::Record(self.next().expect(IS_LEFT))
    }

    fn into_rest(self) -> Vec<T> {
        self.collect()
    }
}

pub(super) struct Watermark(pub Option<Timestamp>);

impl<T> Load<T> for Watermark {
    type Rest = Timestamp;

    fn len(&self) -> usize {
        self.0.iter().len()
    }

    fn peek(&self, _: usize) -> Item<&T> {
        Item::Watermark(self.0.expect(IS_LEFT))
    }

    fn pop(&mut self) -> Item<T> {
        Item::Watermark(self.0.take().expect(IS_LEFT))
    }

    fn into_rest(self) -> Timestamp {
        self.0.expect(IS_LEFT)
    }
}
