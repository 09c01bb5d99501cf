//! The one error of this module, and the wording of every cause.

use std::any::type_name;
use std::fmt::{self, Display};

use super::{MAX_DEPTH, Role};

/// A key or value that cannot be stored, or bytes that cannot be read back.
///
/// The message names the type, the cause and the way out.
#[derive(Debug)]
pub struct CodecError(Box<Details>);

#[derive(Debug)]
struct Details {
    cause: Cause,
    /// The verb, the role and the Rust type of the call that failed.
    attempt: Option<(&'static str, Role, &'static str)>,
    /// The innermost struct field around the cause.
    field: Option<&'static str>,
}

#[derive(Debug)]
pub(super) enum Cause {
    NilInSome,
    TooDeep,
    TooLong,
    WrongLength,
    Extension,
    FloatInKey,
    MapInKey,
    SkippedKeyField(&'static str),
    /// The type's own `Serialize` failed.
    Custom(String),
    /// What a caller found wrong with a key or a value.
    Other(String),
    Damaged(Damage),
    /// Sound bytes that the type's `Deserialize` did not accept.
    Mismatch(rmp_serde::decode::Error),
}

/// Why bytes cannot have come from the encoder.
#[derive(Clone, Copy, Debug)]
pub(super) enum Damage {
    Truncated,
    Trailing,
    TooDeep,
    UnknownMarker(u8),
}

impl CodecError {
    /// An error with just this message.
    pub fn other(message: impl Into<String>) -> Self {
        Self::new(Cause::Other(message.into()))
    }

    #[cold]
    pub(super) fn new(cause: Cause) -> Self {
        Self(Box::new(Details { cause, attempt: None, field: None }))
    }

    #[cold]
    pub(super) fn in_field(mut self, field: &'static str) -> Self {
        self.0.field.get_or_insert(field);
        self
    }

    #[cold]
    pub(super) fn encoding<T: ?Sized>(mut self, role: Role) -> Self {
        self.0.attempt = Some(("encode", role, type_name::<T>()));
        self
    }

    #[cold]
    pub(super) fn decoding<T>(mut self, role: Role) -> Self {
        self.0.attempt = Some(("decode", role, type_name::<T>()));
        self
    }
}

impl Display for CodecError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((verb, role, rust_type)) = self.0.attempt {
            let noun = match role {
                Role::Key => "key",
                Role::Value => "value",
            };
            write!(f, "cannot {verb} a {noun} of type `{rust_type}`: ")?;
        }
        if let Some(field) = self.0.field {
            write!(f, "in field `{field}`, ")?;
        }
        self.0.cause.fmt(f)
    }
}

impl Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NilInSome => f.write_str(
                "`Some` holds `None`, `()` or something else stored as nil, and would come back \
                 as `None`; use an enum with a variant for each case",
            ),
            Self::TooDeep => write!(
                f,
                "it nests more than {MAX_DEPTH} levels deep; keep the nodes in a flat `Vec` and \
                 link them by index"
            ),
            Self::TooLong => write!(
                f,
                "a string or collection is longer than {}; split it into several entries",
                u32::MAX
            ),
            Self::WrongLength => f.write_str(
                "its `Serialize` wrote more or fewer elements than it announced; announce the \
                 true length, or none",
            ),
            Self::Extension => {
                f.write_str("MessagePack extensions are not stored; store the payload as bytes")
            }
            Self::FloatInKey => f.write_str(
                "a float cannot be part of a key, as equal floats can differ in their bits; \
                 round it to an integer or use `to_bits`",
            ),
            Self::MapInKey => f.write_str(
                "a map or a flattened field cannot be part of a key, as its order may vary; \
                 use a plain struct or a sorted `Vec` of pairs",
            ),
            Self::SkippedKeyField(field) => write!(
                f,
                "field `{field}` is skipped, but a key's fields are found by position; remove \
                 its `skip_serializing_if`"
            ),
            Self::Custom(message) => write!(f, "its `Serialize` failed: {message}"),
            Self::Other(message) => f.write_str(message),
            Self::Damaged(damage) => {
                write!(f, "{damage}; the data is damaged, so restore it from an intact copy")
            }
            Self::Mismatch(error) => write!(
                f,
                "{error}; read it with the type that wrote it, give a value's new fields \
                 `#[serde(default)]`, or if the type is unchanged see Swiftrill's docs/encoding.md"
            ),
        }
    }
}

impl Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Truncated => f.write_str("the bytes end too soon"),
            Self::Trailing => f.write_str("bytes are left over after its end"),
            Self::TooDeep => write!(f, "the bytes nest more than {MAX_DEPTH} levels deep"),
            Self::UnknownMarker(byte) => write!(f, "no stored item starts with {byte:#04x}"),
        }
    }
}

impl std::error::Error for CodecError {}

impl serde::ser::Error for CodecError {
    #[cold]
    fn custom<T: Display>(message: T) -> Self {
        Self::new(Cause::Custom(message.to_string()))
    }
}
