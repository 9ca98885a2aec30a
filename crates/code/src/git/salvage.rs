//! Saves an agent's unfinished work from the checkout of a process that was killed.
//!
//! A note in the slot says whose work it holds. A holder that ends in order takes the note away, so one
//! in a free slot marks abandoned work, which the pool leaves alone for a while.

use std::fs;
use std::time::Duration;

use pawl_evidence::Rev;
use serde::{Deserialize, Serialize};
use tempfile::TempPath;

use super::Workspace;
use super::disk::{self, Lock};
use super::pool::Slot;
use crate::Error;
use crate::error::At;

/// How long abandoned work waits for its run to be resumed.
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// Whose work a slot holds, and what a snapshot of it needs.
#[derive(Serialize, Deserialize)]
pub(super) struct Note {
    pub(super) label: String,
    pub(super) rev: Rev,
    pub(super) excluded: Vec<String>,
}

impl Slot {
    /// Leaves a note, which goes when the result is dropped.
    pub(super) fn note(&self, note: &Note) -> Result<TempPath, Error> {
        let path = self.folder.join("note");
        fs::write(&path, serde_json::json!(note).to_string()).at(&path)?;
        TempPath::try_from_path(&path).at(&path)
    }

    fn read_note(&self) -> Option<Note> {
        let path = self.folder.join("note");
        let age = fs::metadata(&path).ok()?.modified().ok()?.elapsed().unwrap_or_default();
        serde_json::from_slice(&fs::read(path).ok()?).ok().filter(|_| age < KEPT_FOR)
    }

    /// Whether it holds work that someone may come back for.
    pub(super) fn is_noted(&self) -> bool {
        self.read_note().is_some()
    }
}

impl Workspace {
    /// The files that a killed process left in a checkout that it [held](super::Checkout::hold) as `label`.
    pub fn salvage(&self, label: &str, message: &str) -> Result<Option<Rev>, Error> {
        let pool = self.folder.join("pool");
        for slot in disk::names(&pool).iter().map(|name| Slot { folder: pool.join(name) }) {
            if let Some(mut note) = slot.read_note().filter(|note| note.label == label)
                && let Some(_held) = Lock::try_take(&slot.lock_file())?
            {
                disk::remove(&slot.folder.join("note"))?;
                return slot
                    .work_tree(&self.mirror)
                    .snapshot(&mut note.rev, &note.excluded, message)
                    .map(Some);
            }
        }
        Ok(None)
    }
}
