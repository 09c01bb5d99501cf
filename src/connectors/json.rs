//! One JSON value as a record.

use super::format::{Decode, Encode};
use crate::BoxError;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// One JSON value, read into or written from a serde type. It needs the feature `json`.
///
/// A value that nests more than 127 deep is refused. A field that the type does not have is
/// skipped, at any depth.
///
/// ```
/// use swiftrill::format::{Decode, Json};
///
/// #[derive(Debug, serde::Deserialize)]
/// struct Order {
///     cents: u64,
/// }
///
/// let order: Order = Json.decode(br#"{"cents": 350}"#)?;
/// assert_eq!(order.cents, 350);
///
/// let wrong: Result<Order, _> = Json.decode(br#"{"cents": -1}"#);
/// assert!(wrong.unwrap_err().to_string().starts_with("field `cents`: invalid value"));
/// # Ok::<(), swiftrill::BoxError>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Json;

impl<T: DeserializeOwned> Decode<T> for Json {
    #[inline]
    fn decode(&self, bytes: &[u8]) -> Result<T, BoxError> {
        let text = str::from_utf8(bytes)?;
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        serde_json::from_str(text).map_err(|error| explain::<T>(text, &error).into())
    }
}

/// Tracking the path is slow, so only a record that has failed is read that way.
#[cold]
fn explain<T: DeserializeOwned>(text: &str, error: &serde_json::Error) -> String {
    let cause = error.to_string().replace(" at line 1 column ", " at column ");
    match serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(text)) {
        Err(tracked) if error.is_data() && tracked.path().iter().len() > 0 => {
            format!("field `{}`: {cause}", tracked.path())
        }
        _ => cause,
    }
}

impl<T: Serialize> Encode<T> for Json {
    #[inline]
    fn encode(&self, record: &T, out: &mut Vec<u8>) -> Result<(), BoxError> {
        Ok(serde_json::to_writer(out, record)?)
    }
}
