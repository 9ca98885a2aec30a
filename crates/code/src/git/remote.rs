//! Passes a run's commits between machines, through a git remote that they share.
//!
//! Each commit gets a ref of its own, `refs/pawl/LABEL/COMMIT`, so no ref ever moves and no push can conflict.
//! A commit is pushed before any record names it.

use std::fs;
use std::path::Path;

use pawl_evidence::{Oid, Rev, Scope};
use pawl_sandbox::Cancel;
use serde::{Deserialize, Serialize};

use super::command::{Git, SETTINGS};
use super::import::{DEPTH, IMPORTS};
use super::{Repo, Workspace, disk};
use crate::Error;
use crate::error::At;

/// Carries the remote's URL, which may hold a token and so stays out of the arguments.
const URL: &str = "PAWL_REMOTE";
const PUSH: &[&str] =
    &["push", "--quiet", "--no-verify", "--no-signed", "--no-follow-tags", "--recurse-submodules=no"];

/// Where on the remote one run's commits are.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Published {
    label: String,
    object_format: String,
    /// What the run started from: its base, and its head.
    start: [Rev; 2],
}

/// One run's part of a remote.
#[derive(Clone, Copy)]
pub struct Remote<'a> {
    pub url: &'a str,
    pub published: &'a Published,
    pub cancel: &'a Cancel,
}

impl Repo {
    /// An empty repository in `folder`, to stand in for a user's that is on another machine.
    pub fn stand_in(folder: &Path, published: &Published) -> Result<Self, Error> {
        fs::create_dir_all(folder).at(folder)?;
        let _lock = disk::Lock::take(&folder.with_extension("lock"))?;
        let format = format!("--object-format={}", published.object_format);
        Git::as_user(folder).args(["init", "--quiet", "--template=", &format]).run()?;
        Self::discover(folder)
    }
}

impl Workspace {
    /// Why checkouts of `rev` could not be made from its commits alone, and what would help.
    pub fn local_need(&self, rev: &Rev) -> Result<Option<String>, Error> {
        let installs = self.project.parts().any(|part| part.commands.get("setup").is_some());
        let has_large_files = !disk::names(&self.repo.large_files()?.join("objects")).is_empty();
        Ok(match self.survey(false)?.shares.first() {
            _ if self.mirror.listing(&rev.tree)?.submodules().next().is_some() => {
                Some("it has submodules".into())
            }
            _ if has_large_files => Some("it has files in git LFS".into()),
            Some(share) if !installs => Some(format!(
                "its checks use your ignored `{}`. Give the project a `setup` command that makes it",
                share.path
            )),
            Some(_) | None => None,
        })
    }

    /// Pushes the code that a run starts from, with its history, under `label`.
    pub fn publish_start(
        &self,
        url: &str,
        label: String,
        scope: &Scope,
        cancel: &Cancel,
    ) -> Result<Published, Error> {
        let start = [scope.base.clone(), scope.head.clone()];
        let published = Published { label, object_format: self.repo.object_format.clone(), start };
        // Only the user's repository has the whole history, and only the mirror has uncommitted work.
        let objects = self.mirror.objects().to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"");
        let alternates = ("GIT_ALTERNATE_OBJECT_DIRECTORIES", &*format!("\"{objects}\""));
        let remote = Remote { url, published: &published, cancel };
        self.exchange(remote, alternates, PUSH, remote.refspecs(&published.start))?;
        Ok(published)
    }

    /// Pushes commits that have grown from the run's start.
    pub fn publish<'a>(&self, remote: Remote, revs: impl IntoIterator<Item = &'a Rev>) -> Result<(), Error> {
        self.exchange_from_mirror(remote, PUSH, remote.refspecs(revs))
    }

    /// Deletes all of the run's refs from the remote.
    pub fn withdraw(&self, remote: Remote) -> Result<(), Error> {
        let all = format!("refs/pawl/{}/*", remote.published.label);
        self.exchange_from_mirror(remote, &[PUSH, &["--prune"]].concat(), vec![format!("{all}:{all}")])
    }

    /// Fetches the run's start and these commits, as far as the mirror lacks them.
    pub fn fetch<'a>(&self, remote: Remote, revs: impl IntoIterator<Item = &'a Rev>) -> Result<(), Error> {
        let (mirror, start) = (&self.mirror, &remote.published.start);
        let fetch = ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"];
        let unknown = || start.iter().map(|rev| &rev.commit).filter(|commit| !mirror.is_imported(commit));
        if unknown().next().is_some() {
            let _lock = mirror.lock_for_import(unknown())?;
            let refspecs = distinct(unknown()).map(|commit| format!("{commit}:{IMPORTS}/{commit}")).collect();
            self.exchange_from_mirror(
                remote,
                &[&fetch[..], &[&format!("--depth={DEPTH}")]].concat(),
                refspecs,
            )?;
            mirror.accept(&start[0])?;
        }
        let mut missing = Vec::new();
        for commit in distinct(revs.into_iter().map(|rev| &rev.commit)) {
            missing.extend(mirror.find(commit.as_str())?.is_none().then(|| commit.to_string()));
        }
        self.exchange_from_mirror(remote, &fetch, missing)
    }

    fn exchange_from_mirror(
        &self,
        remote: Remote,
        verb: &[&str],
        refspecs: Vec<String>,
    ) -> Result<(), Error> {
        self.exchange(remote, ("GIT_DIR", &self.mirror.git_dir.to_string_lossy()), verb, refspecs)
    }

    /// Runs a push or a fetch with the user's credentials, unless there is nothing to exchange.
    fn exchange(
        &self,
        remote: Remote,
        variable: (&str, &str),
        verb: &[&str],
        refspecs: Vec<String>,
    ) -> Result<(), Error> {
        if refspecs.is_empty() {
            return Ok(());
        }
        // One pack appears whole or not at all, so a commit that is here has all its files.
        let settings = SETTINGS.iter().chain(&["fetch.unpackLimit=1", "protocol.version=2"]);
        let url = format!("--config-env=remote.pawl-shared.url={URL}");
        let argv = ["git", &url].into_iter().chain(settings.flat_map(|setting| ["-c", setting]));
        let argv = argv
            .chain(verb.iter().copied())
            .chain(["pawl-shared"])
            .chain(refspecs.iter().map(String::as_str));
        match self.repo.online_with(
            &argv.collect::<Vec<_>>(),
            &[variable, (URL, remote.url)],
            "",
            remote.cancel,
        ) {
            Err(Error::Remote { message, .. }) => Err(Error::SharedRemote(message)),
            other => other.map(drop),
        }
    }
}

impl Remote<'_> {
    fn refspecs<'a>(self, revs: impl IntoIterator<Item = &'a Rev>) -> Vec<String> {
        let commits = distinct(revs.into_iter().map(|rev| &rev.commit));
        commits.map(|commit| format!("{commit}:refs/pawl/{}/{commit}", self.published.label)).collect()
    }
}

fn distinct<'a>(commits: impl Iterator<Item = &'a Oid>) -> impl Iterator<Item = &'a Oid> {
    commits.collect::<std::collections::BTreeSet<_>>().into_iter()
}
