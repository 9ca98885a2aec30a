//! What counts as evidence, for runs and for the ledger alike.
//!
//! Every [`Record`] names one git tree and says nothing about any other. This crate is pure: it runs
//! no process and reads no file.

mod attestation;
mod digest;
mod dsse;
mod record;
mod rules;
mod scope;

pub use attestation::{Allow, Attestation, Unattested};
pub use digest::Digest;
pub use dsse::{PublicKey, SigningKey};
pub use record::{Approval, Counts, Purpose, Receipt, Record, Review};
pub use rules::{Unproven, admit, independent, passing_receipts, passing_reviews};
pub use scope::{Landed, Oid, Oracle, Rev, Scope, Writer};
