//! The folder in which one attempt's agent keeps its settings and transcript.
//!
//! pawl writes there only before the agent first starts, so it never follows a link that the agent left.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use crate::call::Call;
use crate::login::private_folder;
use crate::{Error, Instructions};

pub(crate) struct State {
    folder: PathBuf,
}

impl State {
    /// The folder of the try that this call resumes, or else a new one that `seed` fills.
    pub(super) fn open(
        call: &Call<'_>,
        seed: impl FnOnce(&Self) -> Result<(), Error>,
    ) -> Result<Self, Error> {
        let state = Self { folder: call.cx.state.join(call.spec.binding.name) };
        if state.folder.exists() {
            if call.request.resume.is_some() {
                return Ok(state);
            }
            fs::remove_dir_all(&state.folder).map_err(Error::file(&state.folder))?;
        }
        private_folder(&state.folder)?;
        seed(&state)?;
        Ok(state)
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    /// The full path of a file in it, for an argument or a variable.
    pub(super) fn path(&self, name: &str) -> String {
        self.folder.join(name).to_string_lossy().trim_end_matches('/').into()
    }

    /// Makes room for a file, and returns its path.
    pub(crate) fn place(&self, name: &str) -> Result<PathBuf, Error> {
        place(&self.folder, name)
    }

    /// Fills a folder with the skills that the project has in these.
    pub(super) fn write_skills(
        &self,
        folder: &str,
        project: &Instructions,
        from: [&str; 2],
    ) -> Result<(), Error> {
        let mut files = from.into_iter().flat_map(|from| project.below(from));
        files.try_for_each(|(path, bytes)| self.write(&format!("{folder}/{path}"), bytes))
    }

    /// Writes a file. One that names its interpreter can be run.
    pub(super) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<(), Error> {
        let path = self.place(name)?;
        fs::write(&path, &content).map_err(Error::file(&path))?;
        let mode = if content.as_ref().starts_with(b"#!") { 0o700 } else { 0o600 };
        fs::set_permissions(&path, fs::Permissions::from_mode(mode)).map_err(Error::file(path))
    }
}

/// Makes the folders for a file below `root`, and returns its path. It cannot lead out of `root`.
pub(super) fn place(root: &Path, name: &str) -> Result<PathBuf, Error> {
    let mut path = root.to_owned();
    for part in Path::new(name).components() {
        fs::create_dir_all(&path).map_err(Error::file(&path))?;
        path.push(part);
        if !matches!(part, Component::Normal(_) | Component::CurDir) || path.is_symlink() {
            return Err(Error::Invalid(format!("`{name}` is not a plain path inside the folder")));
        }
    }
    Ok(path)
}
