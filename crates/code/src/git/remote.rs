//! Passes a run's commits between machines, through a git remote that they share.
//!
//! Each commit gets a ref of its own, `refs/pawl/LABEL/COMMIT`, so no ref ever moves and no push can conflict.
//! A commit is pushed before any record names it.

use std::fs;
use std::path::Path;
use std::time::Duration;

use pawl_evidence::{Digest, Oid, Rev, Scope};
use pawl_sandbox::{Cancel, Process};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use super::command::{FETCH, Git, SETTINGS};
use super::import::{DEPTH, IMPORTS};
use super::online::REMOTE_TIMEOUT;
use super::python::{self, Sources};
use super::{Repo, Workspace, disk};
use crate::Error;
use crate::error::At;

/// Gives git the password of the remote's URL. In the URL, it would show among the arguments of git's helpers.
const PASSWORD_HELPER: &str = r#"credential.helper=!printf 'password=%s\n' "$PAWL_REMOTE_PASSWORD" #"#;
const PUSH: &[&str] =
    &["push", "--quiet", "--no-verify", "--no-signed", "--no-follow-tags", "--recurse-submodules=no"];

/// Where on the remote one run's commits are.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Published {
    label: String,
    object_format: String,
    /// What the run started from: its base, and its head.
    start: [Rev; 2],
    /// The Python packages of the user's folder.
    sources: Sources,
}

impl Published {
    /// Equal for the runs that can share one [placeholder](Repo::placeholder).
    pub fn layout(&self) -> Digest {
        Digest::of(format!("{:?}", self.sources))
    }
}

/// The `USER` or `USER:PASSWORD` in a URL, as it is written there.
pub fn login_of(url: &str) -> Option<&str> {
    let (login, _) = url.split_once("://")?.1.split(char::is_whitespace).next()?.rsplit_once('@')?;
    Some(login).filter(|login| !login.contains('/'))
}

/// The password in a URL, or the token that stands in a user's place.
pub fn password_of(url: &str) -> Option<&str> {
    login_of(url).map(|login| login.split_once(':').map_or(login, |(_, password)| password))
}

/// One run's part of a remote.
#[derive(Clone, Copy)]
pub struct Remote<'a> {
    pub url: &'a str,
    pub published: &'a Published,
    pub cancel: &'a Cancel,
    /// How long one push or fetch may take.
    pub timeout: Duration,
}

impl Repo {
    /// An empty repository in `folder`, in place of a user's that is on another machine.
    pub fn placeholder(folder: &Path, published: &Published) -> Result<Self, Error> {
        fs::create_dir_all(folder).at(folder)?;
        let _lock = disk::Lock::take(&folder.with_extension("lock"))?;
        let format = format!("--object-format={}", published.object_format);
        Git::as_user(folder).args(["init", "--quiet", "--template=", &format]).run()?;
        let mut repo = Self::discover(folder)?;
        repo.sources = Some(published.sources.clone());
        Ok(repo)
    }
}

impl Workspace {
    /// Why checkouts of `rev` could not be made from its commits alone, and what would help.
    pub fn local_need(&self, rev: &Rev) -> Result<Option<String>, Error> {
        let installs = self.project.parts().any(|part| part.installs());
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
        let sources = python::sources(self.repo.root(), &*self.mirror.listing(&scope.head.tree)?);
        let published = Published { label, object_format: self.repo.object_format.clone(), start, sources };
        // Only the user's repository has the whole history, and only the mirror has uncommitted work.
        let objects = self.mirror.objects().to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"");
        let alternates = ("GIT_ALTERNATE_OBJECT_DIRECTORIES", &*format!("\"{objects}\""));
        let remote = Remote { url, published: &published, cancel, timeout: REMOTE_TIMEOUT };
        self.exchange(remote, alternates, PUSH, remote.refspecs(&published.start))?;
        // Later calls lack that repository's own settings, and it is best to learn now that they fail.
        self.publish(remote, &published.start)?;
        Ok(published)
    }

    /// Pushes commits that have grown from the run's start.
    pub fn publish<'a>(&self, remote: Remote, revs: impl IntoIterator<Item = &'a Rev>) -> Result<(), Error> {
        self.exchange_from_mirror(remote, PUSH, remote.refspecs(revs))
    }

    /// Deletes all of the run's refs from the remote.
    pub fn withdraw(&self, remote: Remote) -> Result<(), Error> {
        let all = format!("refs/pawl/{}/*", remote.published.label);
        match self.exchange_from_mirror(remote, &[PUSH, &["--prune"]].concat(), vec![format!("{all}:{all}")])
        {
            // The remote is empty.
            Err(Error::SharedRemote(message)) if message.starts_with("No refs in common") => Ok(()),
            other => other,
        }
    }

    /// Fetches the run's start and these commits, as far as the mirror lacks them.
    pub fn fetch<'a>(&self, remote: Remote, revs: impl IntoIterator<Item = &'a Rev>) -> Result<(), Error> {
        let (mirror, start) = (&self.mirror, &remote.published.start);
        let unknown = || start.iter().map(|rev| &rev.commit).filter(|commit| !mirror.is_imported(commit));
        if unknown().next().is_some() {
            let _lock = mirror.lock_for_import(unknown())?;
            let refspecs = distinct(unknown()).map(|commit| format!("{commit}:{IMPORTS}/{commit}")).collect();
            self.exchange_from_mirror(remote, &[FETCH, &[&format!("--depth={DEPTH}")]].concat(), refspecs)?;
            mirror.accept(&start[0])?;
        }
        let mut missing = Vec::new();
        for commit in distinct(revs.into_iter().map(|rev| &rev.commit)) {
            missing.extend(mirror.find(commit.as_str())?.is_none().then(|| commit.to_string()));
        }
        self.exchange_from_mirror(remote, FETCH, missing)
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
        let mut settings = [SETTINGS, &["fetch.unpackLimit=1", "protocol.version=2"]].concat();
        let mut argv = vec!["git", "--config-env=remote.pawl-shared.url=PAWL_REMOTE"];
        let login = login_of(remote.url).filter(|_| remote.url.starts_with("http"));
        let url = login.map_or(remote.url.into(), |login| remote.url.replacen(&format!("{login}@"), "", 1));
        let (user, password) =
            login.map(|login| login.split_once(':').unwrap_or((login, ""))).unwrap_or_default();
        let [user, password] = [user, password].map(|part| percent_decode_str(part).decode_utf8_lossy());
        if login.is_some() {
            argv.push("--config-env=credential.username=PAWL_REMOTE_USER");
            // An empty helper sets the user's own aside. They are asked first where the URL has no password.
            settings.extend(
                (!password.is_empty()).then_some("credential.helper=").into_iter().chain([PASSWORD_HELPER]),
            );
        }
        argv.extend(settings.iter().flat_map(|setting| ["-c", setting]));
        argv.extend(verb.iter().copied().chain(["pawl-shared"]).chain(refspecs.iter().map(String::as_str)));
        let login = [("PAWL_REMOTE_USER", &*user), ("PAWL_REMOTE_PASSWORD", &*password)];
        let variables = [&[variable, ("PAWL_REMOTE", &url), ("LC_ALL", "C")], &login[..]].concat();
        let process = Process { timeout: remote.timeout, ..Process::new(argv) };
        match self.repo.online_with(&process, &variables, remote.cancel) {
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
