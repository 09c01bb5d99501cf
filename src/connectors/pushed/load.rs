//! The things that can be pushed: a record, a batch or a watermark.

use crate::time::Timestamp;

/// What is left of a push.
pub(super) trait Load<T> {
    /// How it is handed back.
    type Rest;

    fn len(&self) -> usize;
    fn peek(&self, place: usize) -> Result<&T, Timestamp>;
    fn pop(&mut self) -> Result<T, Timestamp>;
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
    fn peek(&self, _: usize) -> Result<&T, Timestamp> {
        Ok(self.as_ref().expect(IS_LEFT))
    }

    #[inline]
    fn pop(&mut self) -> Result<T, Timestamp> {
        Ok(self.take().expect(IS_LEFT))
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

    fn peek(&self, place: usize) -> Result<&T, Timestamp> {
        Ok(&self.as_slice()[place])
    }

    fn pop(&mut self) -> Result<T, Timestamp> {
        Ok(self.next().expect(IS_LEFT))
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

    fn peek(&self, _: usize) -> Result<&T, Timestamp> {
        Err(self.0.expect(IS_LEFT))
    }

    fn pop(&mut self) -> Result<T, Timestamp> {
        Err(self.0.take().expect(IS_LEFT))
    }

    fn into_rest(self) -> Timestamp {
        self.0.expect(IS_LEFT)
    }
}
