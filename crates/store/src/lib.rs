//! Durable, encrypted storage: each run's events, blobs, versioned entries and owners' leases.
//!
//! The store gives no meaning to what it holds. All access is by transaction: once [`Store::write`]
//! returns, the change survives a power cut. If it fails, nothing has changed, unless the connection to
//! Postgres broke during the commit: then all of the change may be there.

mod address;
mod blobs;
mod crash;
mod entries;
mod error;
mod key;
mod leases;
mod postgres;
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
pub use leases::Lease;
pub use runs::{Batch, RunKey, RunRow};
pub use store::{Server, Store, Tx};
