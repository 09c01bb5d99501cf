//! The record type of an operator with two inputs.

use serde::{Deserialize, Serialize};

/// A record from one of two [connected](crate::Stream::connect) streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Either<L, R> {
    /// From the stream that `connect` was called on.
    Left(L),
    /// From the stream that it was given.
    Right(R),
}
