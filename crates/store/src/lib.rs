//! Durable, encrypted storage: each run's events, blobs, versioned entries and owners' leases.
//!
//! The store gives no meaning to what it holds. All access is by transaction: once [`Store::write`]
//! returns, the change survives a power cut, and if it fails, nothing has changed.

mod blobs;
mod crash;
mod entries;
mod error;
mod key;
mod owners;
mod runs;
mod schema;
mod sql;
mod sqlite;
mod store;
#[cfg(test)]
mod tests;

pub use crash::crash_point;
pub use entries::Entry;
pub use error::{Error, Result};
pub use key::KeySource;
pub use runs::{Batch, RunKey, RunRow};
pub use store::{Store, Tx};
