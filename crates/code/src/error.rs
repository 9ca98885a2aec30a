//! What can go wrong with a repository, a mirror or a checkout.

use std::io;
use std::path::{Path, PathBuf};

use pawl_evidence::Rev;

/// Why code could not be read, checked out, recorded or applied.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("git is not installed")]
    NoGit,
    #[error("{0} is too old")]
    OldGit(String),
    #[error("{} is not in a git repository", .0.display())]
    NoRepository(PathBuf),
    #[error("the repository has no commit yet")]
    NoCommit,
    #[error("`{0}` names no commit in this repository")]
    UnknownRevision(String),
    #[error("`{0}` and `{1}` have no history in common")]
    Unrelated(String, String),
    #[error("uncommitted work lies on top of HEAD, and cannot be added to `{0}`")]
    DirtyElsewhere(String),
    #[error("the submodule `{0}` has changed, and a snapshot can hold only the commit that HEAD names")]
    UncommittedSubmodule(String),
    #[error("this is a partial clone, which lacks some files of commit {0}")]
    PartialClone(String),
    #[error("pawl keeps its store and key in {}, which is the repository itself", .0.display())]
    HomeIsRepository(PathBuf),
    #[error("`{0}` is not a valid name for a branch")]
    BadBranch(String),
    #[error("`{0}` cannot be a path in a git tree")]
    BadPath(String),
    #[error("`{path}` is larger than the {limit_mib} MiB that pawl reads of one file")]
    TooLarge { path: String, limit_mib: usize },
    #[error("with `{path}`, the changed files are over the {limit_mib} MiB that pawl reads of one change")]
    ChangeTooLarge { path: String, limit_mib: usize },
    /// Part of the work in a checkout cannot go into a commit. `draft` holds the rest.
    #[error("{reason}")]
    Unrecordable { reason: String, draft: Rev },
    #[error("the setup command `{command}` failed:\n{log}")]
    Setup { command: String, log: String },
    #[error("the repository has no remote to push to")]
    NoRemote,
    #[error("`{command}` failed: {message}")]
    Remote { command: String, message: String },
    #[error("cannot exchange code with the shared `remote`: {0}")]
    SharedRemote(String),
    #[error("`git {command}` failed: {message}")]
    Git { command: String, message: String },
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Sandbox(#[from] pawl_sandbox::Error),
    #[error("it was cancelled")]
    Cancelled,
    #[error("the time for it ran out")]
    OutOfTime,
}

impl Error {
    /// The next step, where there is one.
    pub fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::NoGit | Self::OldGit(_) => "Install git 2.38 or later",
            Self::NoRepository(_) => "Run pawl in your project, or make it a repository with `git init`",
            Self::NoCommit => "Commit your files first: `git add -A && git commit -m \"First commit\"`",
            Self::UnknownRevision(_) => "Give a branch, tag or commit; `git fetch` brings a remote's",
            Self::Unrelated(..) => {
                "Give the branch that the work started from with `--base`. In a shallow clone, `git fetch --unshallow` first"
            }
            Self::DirtyElsewhere(_) => "Leave out `--dirty`, or check that commit out first",
            Self::UncommittedSubmodule(_) => "Commit the change, in the submodule and then here, or undo it",
            Self::PartialClone(commit) => {
                return Some(format!(
                    "Have git fetch them: `git diff --shortstat $(git hash-object -t tree /dev/null) {commit}`"
                ));
            }
            Self::HomeIsRepository(_) => "Set PAWL_HOME to a folder of its own",
            Self::BadBranch(_) => "Choose a name that `git check-ref-format --branch` accepts",
            Self::TooLarge { .. } => "Add it to .gitignore, or track it with Git LFS",
            Self::ChangeTooLarge { .. } => {
                "Add build output to .gitignore, and track large files with Git LFS"
            }
            Self::Setup { .. } => {
                "Correct `commands.setup` in .pawl/config.yaml, or the manifest that it reads"
            }
            Self::NoRemote => "Add one with `git remote add origin URL`, then retry",
            Self::Remote { .. } => {
                "Check that `git push` and `gh auth status` work without a prompt, then retry"
            }
            Self::SharedRemote(_) => {
                "Check that git can push to it and fetch from it without a prompt, on every machine. From a shallow \
                 clone, run `git fetch --unshallow` first"
            }
            Self::Sandbox(error) => return error.hint(),
            _ if self.is_disk_full() => "Free some space; `pawl gc` removes idle checkouts",
            Self::BadPath(_)
            | Self::Unrecordable { .. }
            | Self::Git { .. }
            | Self::Io { .. }
            | Self::Cancelled
            | Self::OutOfTime => {
                return None;
            }
        };
        Some(hint.into())
    }

    /// Whether a person must change something, so that trying again cannot help.
    pub fn is_configuration(&self) -> bool {
        self.hint().is_some()
    }

    fn is_disk_full(&self) -> bool {
        matches!(self, Self::Io { source, .. } if source.kind() == io::ErrorKind::StorageFull)
            || matches!(self, Self::Git { message, .. } if message.contains("No space left on device"))
    }
}

/// Names the path in the result of a file operation.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T, Error>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, Error> {
        self.map_err(|source| Error::Io { path: path.into(), source })
    }
}
