//! Agents' logins, kept in a folder of pawl's own.
//!
//! A copy of the user's login would spend its single-use refresh token, and their real folder would let
//! an agent plant hooks. So pawl has the agent sign in afresh, and keeps nothing but the credentials.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::bindings::State;
use crate::{Error, Machine};

/// In a file of credentials, a word this long is taken for a token.
const TOKEN_CHARS: usize = 32;

/// How one agent signs in.
#[derive(Debug)]
pub(crate) struct Recipe {
    /// What a user passes to `pawl login`.
    pub(crate) binding: &'static str,
    pub(crate) arguments: &'static [&'static str],
    /// The variable that moves the agent's state.
    pub(crate) variable: &'static str,
    /// Where in that state it writes its credentials.
    pub(crate) file: &'static str,
}

impl Recipe {
    pub(crate) fn folder(&self, machine: &Machine) -> PathBuf {
        machine.logins().join(self.binding.trim_start_matches("acp:"))
    }

    fn path(&self, machine: &Machine) -> PathBuf {
        self.folder(machine).join(Path::new(self.file).file_name().unwrap_or_default())
    }

    /// The credentials, if the agent has signed in. An agent can write there, so a link is not followed.
    pub(crate) fn kept(&self, machine: &Machine) -> Option<PathBuf> {
        Some(self.path(machine)).filter(|path| path.symlink_metadata().is_ok_and(|found| found.is_file()))
    }

    /// Links the credentials into an attempt's state, so that a refreshed token is kept for the next.
    pub(crate) fn link(&self, machine: &Machine, state: &State) -> Result<(), Error> {
        let Some(kept) = self.kept(machine) else { return Ok(()) };
        let link = state.place(self.file)?;
        symlink(kept, &link).map_err(Error::file(link))
    }

    pub(crate) fn secrets(&self, machine: &Machine) -> Vec<String> {
        fn tokens(value: Value) -> Vec<String> {
            match value {
                Value::String(text) if text.len() >= TOKEN_CHARS && !text.contains(' ') => vec![text],
                Value::Object(fields) => fields.into_iter().flat_map(|(_, field)| tokens(field)).collect(),
                _ => Vec::new(),
            }
        }
        let read = |path| serde_json::from_slice(&fs::read(path).ok()?).ok();
        self.kept(machine).and_then(read).map(tokens).unwrap_or_default()
    }

    /// Runs the sign-in on this terminal, with more `arguments` for the agent, and returns where the
    /// credentials are kept. If it fails, an earlier login stands.
    pub(crate) fn run(
        &self,
        program: &Path,
        arguments: &[String],
        machine: &Machine,
    ) -> Result<PathBuf, Error> {
        let folder = self.folder(machine);
        private_folder(&folder)?;
        // This runs unconfined, so it gets a folder that no attempt has been able to write.
        let scratch = tempfile::tempdir_in(machine.logins()).map_err(Error::file(machine.logins()))?;
        let status = Command::new(program)
            .args(self.arguments)
            .args(arguments)
            .env(self.variable, scratch.path())
            .current_dir(scratch.path())
            .stdout(Stdio::from(io::stderr()))
            .status()
            .map_err(Error::file(program))?;
        let (made, kept) = (scratch.path().join(self.file), self.path(machine));
        if !status.success() || !made.is_file() {
            return Err(Error::NotSignedIn(self.binding));
        }
        fs::set_permissions(&made, fs::Permissions::from_mode(0o600)).map_err(Error::file(&made))?;
        fs::rename(made, &kept).map_err(Error::file(&kept))?;
        Ok(kept)
    }
}

/// Makes a folder, and those above it, for this user alone.
pub(crate) fn private_folder(path: &Path) -> Result<(), Error> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(Error::file(path))
}
