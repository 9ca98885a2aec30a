//! Carries out one attempt of a node: a model step, a command or an action.
//!
//! [`Steps::prepare`] makes every check that can fail before anything is spent, and gives the [`Setup`]
//! that a run pins. [`Steps::perform`] turns an attempt into a report. This crate knows nothing of
//! routing or of SQL: all that outlives an attempt goes through its [`Host`].

mod actions;
mod change;
mod checks;
mod command;
mod context;
mod demands;
mod desk;
mod diff;
mod error;
mod fork;
mod hand_edits;
mod host;
mod io;
mod model;
mod prepare;
mod rules;
mod secrets;
mod setup;
mod sharing;
mod steps;
#[cfg(test)]
mod tests;
mod text;

pub use actions::signatures;
pub use checks::{
    Confinement, Difference, Ended, Inspection, Request, Side, Trial, WorkingFolder, is_projects,
};
pub use context::Context;
pub use demands::roles_of;
pub use diff::{Diff, FileDiff, Line};
pub use error::Error;
pub use fork::{AskAgain, Origin};
pub use host::{Host, HostError, MemoryHost, Put, Row, Shelf};
pub use io::Io;
pub use model::custom::{Answer, CUSTOM_CHECK};
pub use model::spent_memo;
pub use prepare::{Options, Prepared, project_root};
pub use rules::Rule;
pub use secrets::Secrets;
pub use setup::Setup;
pub use sharing::Sharing;
pub use steps::{Folders, OWN_VARIABLES, Steps};
pub use text::{counted, outline};
