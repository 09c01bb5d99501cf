//! The joins that keep state of their own by event time. Window joins and the table join are
//! put together from other operators.

pub(crate) mod as_of;
mod bounds;
mod buffer;
pub(crate) mod interval;
mod slots;

pub(crate) use bounds::Bounds;
pub use bounds::Offset;

use super::Either;
use crate::runtime::Output;

/// A join's results, and the late records of both sides.
pub(crate) type JoinOut<U, L, R> = (Output<U>, Output<Either<L, R>>);
