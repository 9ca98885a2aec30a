//! Durable, encrypted storage for pawl.
