//! The state store behind Swiftrill.
