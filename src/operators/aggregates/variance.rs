//! The variance and the standard deviation.
//!
//! The accumulator holds deviations from the running mean (Welford's method, merged as by Chan,
//! Golub and LeVeque). A sum of squares would cancel to nothing for large, close values.

use super::Numeric;
use crate::error::BoxError;
use crate::operators::Aggregate;
use crate::time::Timestamp;

/// The population variance of a number in each record: the squared deviations, divided by n.
///
/// It is computed in `f64`. One NaN or infinity makes it NaN.
///
/// ```
/// use swiftrill::*;
///
/// let number = |number: &i32| *number;
/// let job = Job::new(Config::new());
/// let spread = job
///     .iter("numbers", [1, 5])
///     .key_by(|_| ())
///     .aggregate("spread", (variance(number), variance(number).sample(), std_dev(number)))
///     .collect();
/// job.run()?;
/// assert_eq!(spread.take()[1].1, (4.0, 8.0, 2.0));
/// # Ok::<(), Error>(())
/// ```
pub fn variance<T, N: Numeric, F: Fn(&T) -> N>(number: F) -> Variance<F> {
    Variance { number, is_sample: false, takes_root: false }
}

/// The population standard deviation, which is the square root of the [`variance`].
pub fn std_dev<T, N: Numeric, F: Fn(&T) -> N>(number: F) -> Variance<F> {
    Variance { takes_root: true, ..variance(number) }
}

/// The aggregate that [`variance`] and [`std_dev`] make.
#[derive(Clone, Copy)]
pub struct Variance<F> {
    number: F,
    is_sample: bool,
    takes_root: bool,
}

impl<F> Variance<F> {
    /// Divides by n − 1, as for a sample. The result for one record is then NaN.
    pub fn sample(self) -> Self {
        Variance { is_sample: true, ..self }
    }
}

impl<T, N: Numeric, F: Fn(&T) -> N + Clone + Send + 'static> Aggregate<T> for Variance<F> {
    /// The count, the mean, and the sum of the squared deviations from it.
    type Accumulator = (u64, f64, f64);
    type Output = f64;

    #[inline]
    fn empty(&self) -> Self::Accumulator {
        (0, 0.0, 0.0)
    }

    #[inline]
    fn add(&self, held: &mut Self::Accumulator, record: &T, _: Timestamp) {
        let number = N::to_f64((self.number)(record).widen());
        self.merge(held, &(1, number, if number.is_finite() { 0.0 } else { f64::NAN }));
    }

    #[inline]
    fn merge(&self, held: &mut Self::Accumulator, other: &Self::Accumulator) {
        let ((count, mean, squares), (other_count, other_mean, other_squares)) = (*held, *other);
        if count == 0 {
            *held = *other;
        } else if other_count > 0 {
            let (total, distance) = (count + other_count, other_mean - mean);
            let shift = distance * (other_count as f64 / total as f64);
            let between = distance * shift * count as f64;
            *held = (total, mean + shift, squares + other_squares + between);
        }
    }

    #[inline]
    fn result(&self, (count, _, squares): &Self::Accumulator) -> Result<f64, BoxError> {
        let variance = squares / count.saturating_sub(self.is_sample.into()) as f64;
        Ok(if self.takes_root { variance.sqrt() } else { variance })
    }
}
