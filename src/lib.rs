//! A stream processor that a service links as a library.
