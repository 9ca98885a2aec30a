//! Lets a person edit a waiting run's code. The folder belongs to one wait, and its answer takes the edits in.

use std::fs;
use std::path::{Path, PathBuf};

use pawl_core::{Rejected, WaitId};
use pawl_evidence::{Scope, Writer};
use pawl_steps::Setup;

use crate::control::choose;
use crate::home::make_private;
use crate::{Engine, Error, Result, Which};

impl Engine {
    /// Puts the code that a wait is about in a folder, unless it is there already, and gives the folder.
    /// What a person changes in it enters with that wait's answer, which must then be one that goes back.
    pub fn edit(&self, run: &str, which: &Which) -> Result<(WaitId, PathBuf)> {
        let id = self.resolve(run)?;
        let (wait, scope, pins) = self.inner.view(&id, |_, loaded| {
            let wait = choose(loaded, which, false)?[0];
            let scope = loaded.run.scope(Some(&wait.path)).cloned();
            Ok((wait.id, scope, loaded.pins.clone()))
        })?;
        let scope = scope.ok_or_else(|| {
            Error::usage(
                format!("run {id} has no code to edit"),
                "A comment on your answer reaches the next prompt",
            )
        })?;
        let folder = self.edit_folder(&id, wait);
        if !folder.exists() {
            // A folder that was cut short would read as a person's deletions.
            let draft = folder.with_extension(self.inner.presence.name());
            make_private(&draft)?;
            let setup = pins.setup(&self.inner.store, &id)?;
            self.steps().fetch(&setup, [&scope.head])?;
            self.steps().workspace(&setup)?.export(&scope.head, &draft)?;
            let noted = fs::write(exported(&folder), scope.head.tree.as_str());
            noted
                .and_then(|()| fs::rename(&draft, &folder))
                .map_err(|error| pawl_store::Error::io(&folder, &error))?;
        }
        Ok((wait, folder))
    }

    /// Holds all of a run's edit folders.
    pub(crate) fn edits_of(&self, id: &str) -> PathBuf {
        self.home().data().join("edits").join(id)
    }

    /// The run whose edit folder this is.
    pub(crate) fn edited_in(&self, folder: &Path) -> Option<String> {
        let inside = folder.strip_prefix(self.edits_of("").canonicalize().ok()?).ok()?;
        Some(inside.iter().next()?.to_str()?.into())
    }

    pub(crate) fn edit_folder(&self, id: &str, wait: WaitId) -> PathBuf {
        self.edits_of(id).join(wait.to_string())
    }

    /// The scope with a person's edits, if there are any.
    pub(crate) fn edits(
        &self,
        id: &str,
        wait: WaitId,
        setup: &Setup,
        scope: Option<&Scope>,
        writer: Writer,
    ) -> Result<Option<Scope>> {
        let folder = self.edit_folder(id, wait);
        let Some(scope) = scope.filter(|_| folder.exists()) else { return Ok(None) };
        if !fs::read_to_string(exported(&folder)).is_ok_and(|tree| tree == scope.head.tree.as_str()) {
            return Err(self.edits_outdated(id, wait));
        }
        Ok(self.steps().take_edits(setup, scope, &folder, writer)?)
    }

    pub(crate) fn edits_outdated(&self, id: &str, wait: WaitId) -> Error {
        let folder = self.edit_folder(id, wait);
        Error::usage(
            "the run's code has changed since `pawl edit`, and your edits would undo that",
            format!("Move {} away, run `pawl edit {id}` again, and make them there", folder.display()),
        )
    }

    pub(crate) fn edits_refused(&self, id: &str, wait: WaitId) -> Error {
        let folder = self.edit_folder(id, wait);
        Error::usage(
            Rejected::Edits,
            format!("Give an answer that goes back, or delete {} to drop them", folder.display()),
        )
    }

    pub(crate) fn end_editing(&self, id: &str, wait: WaitId) {
        let _ = pawl_code::Workspace::discard(&self.edit_folder(id, wait));
        let _ = fs::remove_file(exported(&self.edit_folder(id, wait)));
        let _ = fs::remove_dir(self.edits_of(id));
    }
}

/// What stands for a node where a person's edits enter at the wait at `path`.
pub(crate) fn editor(path: &pawl_core::Path) -> String {
    path.scope().child("edit").to_string()
}

/// The file that names the tree which an edit folder was made from.
fn exported(folder: &Path) -> PathBuf {
    folder.with_extension("tree")
}
