//! What the ledger needs from the machine. Receipts come from here alone, never from a caller.

use std::path::{Path, PathBuf};
use std::time::Duration;

use pawl_evidence::Rev;
use serde::{Deserialize, Serialize};

use crate::Error;

/// Reads working folders and runs commands on their snapshots.
pub trait Workshop {
    /// The work tree that holds `folder`.
    fn locate(&self, folder: &Path) -> Result<Place, Error>;

    /// The files in a work tree as they are now, committed or not, and which of `files` it lacks.
    fn snapshot(&self, site: &Site, files: &[String]) -> Result<Snapshot, Error>;

    /// Runs a shell command, confined, on a clean checkout of a snapshot.
    fn run(&self, site: &Site, rev: &Rev, command: &str, timeout: Duration) -> Result<Ran, Error>;

    /// Takes every known secret out of a value that is to be stored.
    fn redact(&self, _value: &mut serde_json::Value) {}
}

/// A git work tree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// Its top folder.
    pub folder: PathBuf,
    /// What all the work trees of one repository have in common.
    pub repository: PathBuf,
}

/// Where a task's work is.
#[derive(Clone, Debug)]
pub struct Site {
    /// The work tree that holds the files.
    pub work: PathBuf,
    /// The lead's work tree, whose project settings count, so that a worker's own do not.
    pub board: PathBuf,
}

/// A folder at one moment.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub rev: Rev,
    pub missing: Vec<String>,
}

/// How a command ended.
#[derive(Clone, Debug)]
pub struct Ran {
    /// None if it was killed.
    pub exit: Option<i32>,
    /// What it printed, with secrets redacted.
    pub log: String,
    /// The confinement that was in force.
    pub sandbox: String,
}
