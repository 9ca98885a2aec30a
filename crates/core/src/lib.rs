//! A run as a pure state machine: no clock, no randomness, no I/O.
//!
//! Each call on a [`Run`] decides what follows and records it as [`Event`]s. The caller commits those
//! before it acts on them. State changes only by applying an event, so replaying a run's events
//! rebuilds it exactly.

mod advance;
mod apply;
mod attempt;
mod budget;
mod context;
mod event;
mod flow;
mod items;
mod path;
pub mod paths;
mod run;
mod state;
mod view;
mod waits;
mod work;

pub use apply::Damaged;
pub use attempt::{
    Artifact, Attempt, AttemptId, Cause, Done, Fault, FaultKind, Feedback, Landing, Note, Refusal, Report,
    Usage, Verdict,
};
pub use context::Standing;
pub use event::{Answer, Ending, Event, Start, Then, Time, Wait, WaitId, WaitKind, What};
pub use path::Path;
pub use run::{Rejected, Run};
pub use view::{NodeState, NodeStatus, Status};
pub use waits::check_advance;
pub use work::{Lock, Queued, Running, Ticket};

#[cfg(test)]
mod tests;
