//! Commits the events of pawl runs, then hands out their work.
//!
//! [`Engine`] is the one API that the command line, the server and programs all call. It acts on
//! nothing that is not yet on disk, so a process may be killed at any moment, and any number of
//! processes may share a [`Home`].

mod artifacts;
mod catalogue;
mod clock;
mod control;
mod drive;
mod edit;
mod engine;
mod error;
mod follow;
mod fork;
mod gc;
mod home;
mod host;
mod ledger;
mod login;
mod memos;
mod notify;
mod operations;
mod pending;
mod pool;
mod presence;
mod progress;
mod query;
mod rows;
mod scenario;
mod schedule;
mod signing;
mod start;
mod stored;
mod symbols;
#[cfg(test)]
mod tests;
mod tokens;
mod view;
mod why;
pub mod words;
mod workflows;

use pawl_graph::limits;

pub use artifacts::{ArtifactView, Given};
pub use catalogue::{CheckView, Listed, ListedInput};
pub use clock::{local_time, now};
pub use control::{Reply, Which, user};
pub use engine::Engine;
pub use error::{Error, Result};
pub use gc::{Collected, Garbage, Spared};
pub use home::{Config, Home};
pub use notify::Notify;
pub use pawl_sandbox::Cancel;
pub use pawl_steps::{Confinement, Diff, FileDiff, Line, Rule};
pub use query::Pinned;
pub use rows::RowView;
pub use scenario::{Played, Scenarios, Tested};
pub use schedule::Slots;
#[cfg(any(test, feature = "simulation"))]
pub use schedule::sim::{Tally, simulate};
pub use start::{Request, Started};
pub use symbols::{Rename, SymbolView, Symbols, Unread};
pub use tokens::Holder;
pub use view::{
    Commit, Logged, NodeView, QueueReason, QueuedView, RunSummary, RunView, RunningView, Status, Update,
    WaitView,
};
pub use why::{Cause, Why};
pub use workflows::{Origin, Workflows};
