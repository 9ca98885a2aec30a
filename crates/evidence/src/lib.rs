//! What counts as evidence, for runs and for the ledger alike.
//!
//! Every [`Record`] names one git tree and says nothing about any other. This crate is pure: it runs
//! no process and reads no file.

mod digest;
mod record;
mod rules;
mod scope;

pub use digest::Digest;
pub use record::{Approval, Counts, Purpose, Receipt, Record, Review};
pub use rules::{Unproven, admit, passing_receipts};
pub use scope::{Landed, Oid, Oracle, Rev, Scope, Writer};
