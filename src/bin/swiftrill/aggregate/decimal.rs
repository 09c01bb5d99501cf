//! Exact decimal numbers, whose sums are the same in any order.
//!
//! Nothing here rounds or overflows, apart from the one rounding of a mean. A number that outgrows
//! 128 bits moves to the heap, and how a number is held never shows in how it prints.

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, ToPrimitive};
use compact_str::CompactString;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use std::borrow::Cow;
use std::cmp::Ordering;

/// With this many digits at most, and as large an exponent, adding stays cheap.
const MOST_DIGITS: usize = 400;

const POWERS_OF_TEN: [i128; 39] = {
    let mut powers = [1; 39];
    let mut at = 1;
    while at < powers.len() {
        powers[at] = powers[at - 1] * 10;
        at += 1;
    }
    powers
};

#[derive(Clone)]
pub enum Decimal {
    /// `units` divided by ten to the power of `scale`.
    Small {
        units: i128,
        scale: u8,
    },
    Big(Box<BigDecimal>),
}

/// The usual case, which fits in two registers: up to 18 characters, and no exponent.
#[derive(Clone, Copy)]
pub struct Short {
    units: i64,
    scale: usize,
}

impl Short {
    #[inline(always)]
    pub fn is_whole(self) -> bool {
        self.scale == 0
    }

    #[inline(always)]
    pub fn parse(text: &str) -> Option<Self> {
        let (sign, digits) = match text.as_bytes() {
            [b'-', digits @ ..] => (-1, digits),
            digits => (1, digits),
        };
        if digits.len() > 18 || matches!(digits, [] | [b'.']) {
            return None;
        }
        let (mut units, mut scale) = (0, None);
        for (at, &byte) in digits.iter().enumerate() {
            match byte {
                b'0'..=b'9' => units = units * 10 + i64::from(byte - b'0'),
                b'.' if scale.is_none() => scale = Some(digits.len() - at - 1),
                _ => return None,
            }
        }
        Some(Short { units: sign * units, scale: scale.unwrap_or(0) })
    }
}

impl From<Short> for Decimal {
    #[inline]
    fn from(Short { units, scale }: Short) -> Self {
        Decimal::Small { units: units.into(), scale: scale as u8 }
    }
}

#[derive(Debug, PartialEq)]
pub enum BadDecimal {
    Malformed,
    OutOfRange,
}

impl Decimal {
    /// Reads `-12.5`, `.5` or `1e-7`.
    #[inline]
    pub fn parse(text: &str) -> Result<Self, BadDecimal> {
        Short::parse(text).map_or_else(|| Self::parse_long(text), |short| Ok(short.into()))
    }

    fn parse_long(text: &str) -> Result<Self, BadDecimal> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let unsigned = |text: &'_ str| text.strip_prefix(['-', '+']).unwrap_or(text).len();
        let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        let ends_in_digits = |text: &str| is_digits(&text[text.len() - unsigned(text)..]);
        let digits = unsigned(whole) + fraction.len();
        if !(ends_in_digits(whole) && is_digits(fraction) && ends_in_digits(exponent))
            || digits == 0
            || unsigned(exponent) == 0
        {
            return Err(BadDecimal::Malformed);
        }
        let exponent: i16 = exponent.parse().map_err(|_| BadDecimal::OutOfRange)?;
        if digits > MOST_DIGITS || usize::from(exponent.unsigned_abs()) > MOST_DIGITS {
            return Err(BadDecimal::OutOfRange);
        }
        let units = CompactString::from_iter([whole, fraction]);
        Self::from_parts(&units, fraction.len() as i64 - i64::from(exponent))
    }

    /// `units`, which is a sign and digits, divided by ten to the power of `scale`.
    fn from_parts(units: &str, scale: i64) -> Result<Self, BadDecimal> {
        let small = units.parse().ok().and_then(|units| match u8::try_from(scale) {
            Ok(scale) => Some(Decimal::Small { units, scale }),
            Err(_) => {
                Some(Decimal::Small { units: shift(units, (-scale).try_into().ok()?)?, scale: 0 })
            }
        });
        let big = || {
            let units: BigInt = units.parse().map_err(|_| BadDecimal::Malformed)?;
            Ok(Decimal::Big(Box::new(BigDecimal::new(units, scale))))
        };
        small.map_or_else(big, Ok)
    }

    #[inline]
    pub fn add(&mut self, other: &Decimal) {
        if let Some((a, b, scale)) = self.align(other)
            && let Some(units) = a.checked_add(b)
        {
            *self = Decimal::Small { units, scale };
        } else {
            *self = Decimal::Big(Box::new(&*self.to_big() + &*other.to_big()));
        }
    }

    #[inline]
    pub fn compare(&self, other: &Decimal) -> Ordering {
        match self.align(other) {
            Some((a, b, _)) => a.cmp(&b),
            None => self.to_big().cmp(&other.to_big()),
        }
    }

    /// The units of both numbers at one scale, if they fit.
    #[inline]
    fn align(&self, other: &Decimal) -> Option<(i128, i128, u8)> {
        let (&Decimal::Small { units: a, scale: of_a }, &Decimal::Small { units: b, scale: of_b }) =
            (self, other)
        else {
            return None;
        };
        let scale = of_a.max(of_b);
        Some((shift(a, scale - of_a)?, shift(b, scale - of_b)?, scale))
    }

    pub fn to_short(&self) -> Option<Short> {
        let &Decimal::Small { units, scale } = self else { return None };
        Some(Short { units: units.try_into().ok()?, scale: scale.into() })
    }

    fn to_big(&self) -> Cow<'_, BigDecimal> {
        match self {
            &Decimal::Small { units, scale } => {
                Cow::Owned(BigDecimal::new(units.into(), scale.into()))
            }
            Decimal::Big(big) => Cow::Borrowed(big),
        }
    }

    /// The number times ten to the power of `places`, rounded down, if that fits.
    #[inline]
    pub fn scaled(&self, places: u8) -> Option<i64> {
        match *self {
            Decimal::Small { units, scale } if scale <= places => {
                shift(units, places - scale)?.try_into().ok()
            }
            Decimal::Small { units, scale } if let Some(divisor) = shift(1, scale - places) => {
                units.div_euclid(divisor).try_into().ok()
            }
            _ => {
                let scaled = &*self.to_big() * BigDecimal::new(1.into(), -i64::from(places));
                scaled.with_scale_round(0, bigdecimal::RoundingMode::Floor).to_i64()
            }
        }
    }

    /// The quotient as JSON: the nearest double, or where none is near, 17 digits.
    pub fn divided_by(&self, count: u64) -> CompactString {
        const EXACT_IN_DOUBLE: u128 = 1 << 53;
        if let &Decimal::Small { units, scale } = self
            && let Some(divisor) = shift(count.into(), scale)
            && units.unsigned_abs().max(divisor.unsigned_abs()) <= EXACT_IN_DOUBLE
        {
            return compact_str::format_compact!("{}", units as f64 / divisor as f64);
        }
        let quotient = &*self.to_big() / BigDecimal::from(count);
        match quotient.to_scientific_notation().parse::<f64>() {
            Ok(double) if double.is_normal() => compact_str::format_compact!("{double}"),
            _ => Decimal::Big(Box::new(quotient.with_prec(17))).to_json(),
        }
    }

    /// All the digits, with no exponent and no zeros at the end of the fraction.
    pub fn to_json(&self) -> CompactString {
        let (mut units, mut scale) = match self {
            &Decimal::Small { units, scale } => (units, usize::from(scale)),
            Decimal::Big(big) => return big.normalized().to_plain_string().into(),
        };
        while scale > 0 && units % 10 == 0 {
            (units, scale) = (units / 10, scale - 1);
        }
        let mut buffer = itoa::Buffer::new();
        let digits = buffer.format(units.unsigned_abs());
        let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
        let mut text = CompactString::new(if units < 0 { "-" } else { "" });
        text.push_str(if whole.is_empty() { "0" } else { whole });
        if scale > 0 {
            text.push('.');
            text.extend(std::iter::repeat_n('0', scale - fraction.len()));
            text.push_str(fraction);
        }
        text
    }
}

#[inline]
fn shift(units: i128, places: u8) -> Option<i128> {
    if places == 0 {
        Some(units)
    } else {
        units.checked_mul(*POWERS_OF_TEN.get(usize::from(places))?)
    }
}

/// Stored as its digits, so that state can be read without this type.
impl Serialize for Decimal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.to_json())
    }
}

impl<'de> Deserialize<'de> for Decimal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Not `parse`: a sum may have more digits than any one value is allowed.
        let text = CompactString::deserialize(deserializer)?;
        let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
        Self::from_parts(&CompactString::from_iter([whole, fraction]), fraction.len() as i64)
            .map_err(|_| de::Error::custom(format_args!("{text:?} is not a decimal number")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A number on either side of each limit of the small form.
    fn draw(random: &mut fastrand::Rng) -> (Decimal, BigDecimal) {
        let len = [3, 20, 42][random.usize(..3)];
        let mut text: String = (0..random.usize(1..=len)).map(|_| random.digit(10)).collect();
        if random.bool() {
            text.insert(random.usize(..text.len()), '.');
        }
        text.insert_str(0, ["", "-", "+"][random.usize(..3)]);
        if random.u8(..4) == 0 {
            text += &format!("e{}", random.i32(-300..60));
        }
        (Decimal::parse(&text).unwrap(), text.parse().unwrap())
    }

    #[test]
    fn small_numbers_behave_as_big_decimals() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let ((mut a, big_a), (b, big_b)) = (draw(&mut random), draw(&mut random));
            assert_eq!(a.to_json(), big_a.normalized().to_plain_string());
            assert_eq!(a.compare(&b), big_a.cmp(&big_b), "{big_a} and {big_b}");
            let big = Decimal::Big(Box::new(big_a.clone()));
            assert_eq!(a.scaled(6), big.scaled(6), "{big_a}");
            assert_eq!(a.divided_by(7), big.divided_by(7), "{big_a}");
            a.add(&b);
            assert_eq!(a.to_json(), (big_a + big_b).normalized().to_plain_string());
        }
    }
}
