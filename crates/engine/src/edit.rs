//! Lets a person edit a waiting run's code. The folder belongs to one wait, and its answer takes the edits in.

use std::fs;
use std::path::PathBuf;

use pawl_core::{Rejected, WaitId};

use crate::{Engine, Error};

impl Engine {
    /// Holds all of a run's edit folders.
    pub(crate) fn edits_of(&self, id: &str) -> PathBuf {
        self.home().data().join("edits").join(id)
    }

    pub(crate) fn edit_folder(&self, id: &str, wait: WaitId) -> PathBuf {
        self.edits_of(id).join(wait.to_string())
    }

    pub(crate) fn edits_refused(&self, id: &str, wait: WaitId) -> Error {
        let folder = self.edit_folder(id, wait);
        Error::usage(
            Rejected::Edits,
            format!("Give an answer that goes back, or delete {} to drop them", folder.display()),
        )
    }

    pub(crate) fn end_editing(&self, id: &str, wait: WaitId) {
        let _ = fs::remove_dir_all(self.edit_folder(id, wait));
        let _ = fs::remove_dir(self.edits_of(id));
    }
}
