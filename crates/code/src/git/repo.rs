//! The user's repository. Nothing here changes it, not even its index.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use pawl_evidence::{Digest, Oid, Rev};
use serde::{Deserialize, Serialize};

use super::command::{Git, records, text};
use super::python::Sources;
use crate::Error;

/// The first version whose `merge-tree` merges.
const OLDEST_GIT: (u32, u32) = (2, 38);

/// A working folder under git.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repo {
    root: PathBuf,
    /// The git folder that all its worktrees share.
    pub(super) git_dir: PathBuf,
    /// `sha1` or `sha256`.
    pub(super) object_format: String,
    /// For a placeholder, the Python packages that the real folder has.
    #[serde(skip)]
    pub(super) sources: Option<Sources>,
}

/// How the working folder differs from `HEAD`. A folder with nothing tracked in it is one entry, ending in `/`.
#[derive(Debug, Default)]
pub(super) struct Status {
    pub(super) changed: Vec<String>,
    pub(super) untracked: Vec<String>,
    pub(super) ignored: Vec<String>,
}

impl Repo {
    /// The repository that holds `folder`.
    pub fn discover(folder: &Path) -> Result<Self, Error> {
        let questions =
            ["--path-format=absolute", "--show-toplevel", "--git-common-dir", "--show-object-format"];
        let mut git = Git::as_user(folder).args(["rev-parse"]).args(questions);
        let output = git.output()?;
        let path = |bytes| PathBuf::from(OsStr::from_bytes(bytes));
        let complaint = text(&output.stderr);
        match output.stdout.trim_ascii_end().split(|byte| *byte == b'\n').collect::<Vec<_>>()[..] {
            [root, git_dir, format] if output.status.success() => Ok(Self {
                root: path(root),
                git_dir: path(git_dir),
                object_format: text(format),
                sources: None,
            }),
            _ if complaint.contains("not a git repository") || complaint.contains("in a work tree") => {
                Err(Error::NoRepository(folder.into()))
            }
            _ => Self::git_version(folder).and_then(|_| Err(git.failure(&output.stderr))),
        }
    }

    /// What `git --version` prints, unless git is missing or too old.
    pub fn git_version(folder: &Path) -> Result<String, Error> {
        let version = Git::as_user(folder).args(["version"]).line()?;
        let mut numbers = version.split([' ', '.']).filter_map(|word| word.parse().ok());
        match numbers.next().zip(numbers.next()) {
            Some(found) if found < OLDEST_GIT => Err(Error::OldGit(version)),
            Some(_) | None => Ok(version),
        }
    }

    /// The top of the working folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The git folder that all its worktrees share.
    pub fn git_dir(&self) -> &Path {
        &self.git_dir
    }

    /// A name for it that is the same in every run and fit for a folder, such as `todo-3f9a1c0b52de`.
    pub fn id(&self) -> String {
        let name = self.root.file_name().unwrap_or_default().to_string_lossy();
        let name: String = name.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').take(24).collect();
        format!("{name}-{}", &Digest::of(self.root.as_os_str().as_bytes()).as_str()[..12])
    }

    /// The commit that a branch, tag or other revision names.
    pub fn resolve(&self, revision: &str) -> Result<Rev, Error> {
        let query = format!("{revision}^{{commit}}\n{revision}^{{tree}}\n");
        let found = self.git().args(["cat-file", "--batch-check=%(objectname)"]).input(query).answer()?;
        match found.as_deref().and_then(|found| found.split_once('\n')) {
            Some((commit, tree)) if [commit, tree].concat().bytes().all(|byte| byte.is_ascii_hexdigit()) => {
                Ok(Rev { commit: Oid(commit.into()), tree: Oid(tree.into()) })
            }
            _ if revision == "HEAD" => Err(Error::NoCommit),
            _ => Err(Error::UnknownRevision(revision.into())),
        }
    }

    /// The branch that is checked out. None on a detached `HEAD`.
    pub fn branch(&self) -> Result<Option<String>, Error> {
        let name = self.git().args(["symbolic-ref", "--quiet", "HEAD"]).answer()?;
        Ok(name.and_then(|name| Some(name.strip_prefix("refs/heads/")?.into())))
    }

    /// The user as `Name <address>`. If git does not know them, their login name stands in.
    pub fn author(&self) -> Result<String, Error> {
        let signed = self.git().args(["var", "GIT_AUTHOR_IDENT"]).answer()?;
        let known = signed.and_then(|signed| Some(signed[..=signed.rfind('>')?].to_owned()));
        Ok(known.unwrap_or_else(|| {
            let login = std::env::var("USER").unwrap_or_default().replace(['<', '>', '\n'], "");
            let login = if login.is_empty() { "pawl" } else { &login };
            format!("{login} <{login}@localhost>")
        }))
    }

    /// Every file in the working folder that is not ignored, committed or not.
    pub fn files(&self) -> Result<Vec<String>, Error> {
        let output =
            self.git().args(["ls-files", "-z", "--cached", "--others", "--exclude-standard"]).bytes()?;
        Ok(records(&output).map(text).collect())
    }

    /// Whether the revision `name` has `commit` in its history.
    pub(super) fn contains(&self, name: &str, commit: &Oid) -> Result<bool, Error> {
        Ok(self.git().args(["merge-base", "--is-ancestor", commit.as_str(), name]).answer()?.is_some())
    }

    /// Whether some of a commit's files have not been downloaded. Asking downloads none.
    pub(super) fn lacks_files_of(&self, commit: &Oid) -> bool {
        let listed =
            self.git().args(["rev-list", "--objects", "--missing=print", "--no-walk", commit.as_str()]);
        listed.line().is_ok_and(|listed| listed.lines().any(|line| line.starts_with('?')))
    }

    pub(super) fn status(&self) -> Result<Status, Error> {
        let options = ["--no-renames", "--untracked-files=normal", "--ignored", "--ignore-submodules=dirty"];
        let output = self.git().args(["status", "--porcelain", "-z"]).args(options).bytes()?;
        let mut status = Status::default();
        for (code, path) in records(&output).filter_map(|record| record.split_at_checked(3)) {
            let list = match code {
                b"?? " => &mut status.untracked,
                b"!! " => &mut status.ignored,
                _ => &mut status.changed,
            };
            list.push(text(path));
        }
        Ok(status)
    }

    pub(super) fn git(&self) -> Git {
        Git::as_user(&self.root)
    }
}
