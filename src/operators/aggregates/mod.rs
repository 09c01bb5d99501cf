//! The ready-made aggregates.

mod count;
mod distinct;
mod endpoint;
mod extreme;
mod mean;
mod reduce;
mod sum;
mod variance;

pub use count::{Count, count};
pub use distinct::{DistinctCount, Histogram, distinct_count, histogram};
pub use endpoint::{Endpoint, first, last};
pub(crate) use extreme::beats;
pub use extreme::{Extreme, max, min};
pub use mean::{Mean, Numeric, mean};
pub(crate) use reduce::Reduce;
pub use sum::{Sum, Summable, sum};
pub use variance::{Variance, std_dev, variance};
