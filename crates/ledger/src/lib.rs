//! Boards of tasks that move forward only on evidence, for work that pawl does not drive.
//!
//! The ledger records and checks; it starts no agent and merges nothing. [`OPERATIONS`] lists all that
//! a caller can ask, and [`Ledger::call`] is the one way to ask it, whatever the transport.

pub mod arguments;
mod change;
mod error;
mod ledger;
mod operations;
mod prerequisites;
mod read;
mod request;
mod rules;
mod storage;
mod task;
#[cfg(test)]
mod tests;
mod view;
mod workshop;

pub use error::{Code, Error};
pub use ledger::{Ledger, Limits, TOKEN_VARIABLE};
pub use operations::{OPERATIONS, Operation, Who};
pub use task::{Decision, Plan, Revision, Stage};
pub use view::{Excerpt, Grant, Listing, Reply, Revoked, State, Summary, TaskView};
pub use workshop::{Place, Ran, Site, Snapshot, Workshop};
