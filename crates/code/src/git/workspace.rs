//! All that pawl keeps for one repository, behind one handle that threads and processes can share.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

use parking_lot::Mutex;
use pawl_evidence::Rev;
use pawl_sandbox::{Backend, Jail};

use super::pool::Slot;
use super::repo::Status;
use super::shares::{self, Share};
use super::work_tree::WorkTree;
use super::{Mirror, Repo, disk};
use crate::error::At;
use crate::project::Access;
use crate::{Error, Project};

/// Where an export keeps its files' stamps, so that those that nobody touched need not be read again.
const EXPORTED_INDEX: &str = ".git/pawl-index";

/// A repository with its mirror, its checkouts and its project's settings.
#[derive(Debug)]
pub struct Workspace {
    pub repo: Repo,
    pub mirror: Mirror,
    pub backend: Backend,
    pub project: Project,
    /// Holds checkouts and the results of `setup`. All of it can be made again.
    pub(super) folder: PathBuf,
    hide: Vec<PathBuf>,
    /// pawl's folders, from the top of the repository, where they lie inside it.
    own: Vec<PathBuf>,
    survey: Mutex<Option<Arc<Survey>>>,
}

/// What lies in the user's folder beside the committed files.
#[derive(Debug)]
pub(super) struct Survey {
    pub(super) status: Status,
    pub(super) shares: Vec<Share>,
}

impl Workspace {
    /// Opens it. The mirror goes in `state` and checkouts in `cache`; no process sees those, or `hide`.
    pub fn open(
        repo: Repo,
        state: &Path,
        cache: &Path,
        backend: Backend,
        project: Project,
        mut hide: Vec<PathBuf>,
    ) -> Result<Self, Error> {
        let mirror = Mirror::open(&repo, &state.join("mirrors"))?;
        let folder = cache.join("checkouts").join(repo.id());
        let folder = fs::create_dir_all(&folder).and_then(|()| folder.canonicalize()).at(&folder)?;
        let inside = |own: &Path| Some(own.canonicalize().ok()?.strip_prefix(repo.root()).ok()?.to_owned());
        let own = Vec::from_iter([state, cache].into_iter().filter_map(inside));
        if own.iter().any(|own| own.as_os_str().is_empty()) {
            return Err(Error::HomeIsRepository(repo.root().into()));
        }
        hide.extend([state, cache, repo.root(), &repo.git_dir].map(PathBuf::from));
        let hide = hide.iter().filter_map(|path| path.canonicalize().ok()).collect();
        Ok(Self { repo, mirror, backend, project, folder, hide, own, survey: Mutex::default() })
    }

    /// Whether a path in the user's folder is pawl's own, as its key is. That is neither work nor a share.
    pub(super) fn is_own(&self, path: impl AsRef<Path>) -> bool {
        self.own.iter().any(|own| path.as_ref().starts_with(own))
    }

    /// Writes a commit's files into `folder`, in place of all that it holds, for a person to edit.
    pub fn export(&self, rev: &Rev, folder: &Path) -> Result<(), Error> {
        self.outside(folder, |tree| {
            tree.reset(&rev.tree)?;
            tree.show_history(rev, &[])?;
            disk::copy(&tree.index, &tree.folder, EXPORTED_INDEX.as_ref())
        })
    }

    /// Commits what a person made of an [export](Self::export) of `rev`.
    pub fn import(&self, rev: &Rev, folder: &Path, message: &str) -> Result<Rev, Error> {
        self.outside(folder, |tree| {
            let known = tree.folder.join(EXPORTED_INDEX);
            disk::recall(&known, &tree.index);
            tree.assume(&rev.tree)?;
            tree.follow_forced_adds()?;
            tree.snapshot(&mut rev.clone(), &[], message)
        })
    }

    /// Removes an [export](Self::export), or a folder of them.
    pub fn discard(folder: &Path) -> Result<(), Error> {
        disk::remove_large(folder)
    }

    /// Removes the checkouts and caches under `cache` that nobody is using. No work is lost by it.
    pub fn sweep(cache: &Path) -> Result<(), Error> {
        let all = cache.join("checkouts");
        for folder in disk::names(&all).iter().map(|name| all.join(name)) {
            // Holding this keeps a new checkout from finding a `setup` that is about to go.
            let Some(_setups) = disk::Lock::try_take(&folder.join("setup.lock"))? else { continue };
            if Slot::sweep(&folder.join("pool"))? {
                disk::remove_large(&folder.join("setup"))?;
            }
        }
        Ok(())
    }

    fn outside<T>(
        &self,
        folder: &Path,
        work: impl FnOnce(WorkTree<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let scratch = disk::scratch()?;
        let folder = std::path::absolute(folder).at(folder)?;
        work(WorkTree { mirror: &self.mirror, folder, index: scratch.path().join("index") })
    }

    /// The user's folder as it was when a run last started, or as it is now if `afresh`.
    pub(super) fn survey(&self, afresh: bool) -> Result<Arc<Survey>, Error> {
        let mut last = self.survey.lock();
        if let Some(survey) = last.as_ref().filter(|_| !afresh) {
            return Ok(Arc::clone(survey));
        }
        let mut status = self.repo.status()?;
        status.untracked.retain(|path| !self.is_own(path));
        let mut shares = shares::find(self.repo.root(), &status, self.project.share.as_deref());
        let holds_own = |path: &str| self.own.iter().any(|own| own.starts_with(path));
        shares.retain(|share| !self.is_own(&share.path) && !holds_own(&share.path));
        Ok(Arc::clone(last.insert(Arc::new(Survey { status, shares }))))
    }

    /// A jail around a slot's tree, with what the project may use of the host.
    pub(super) fn jail(&self, slot: &Slot, survey: &Survey) -> Result<Jail, Error> {
        disk::empty(&slot.home())?;
        let mut jail = Jail::new(self.backend, slot.tree(), slot.home());
        // Only the user's own environments say which Python to grant. A `setup` could name any file.
        for venv in survey.shares.iter().filter(|share| share.is_virtual_environment()) {
            let interpreter = pawl_sandbox::needs_of(&venv.source().join("bin/python"));
            jail.read.extend(interpreter.into_iter().filter(|path| !path.starts_with(venv.source())));
        }
        // A checkout cannot cover the folder that pawl's own files lie in.
        let is_covered =
            [&self.folder, &self.mirror.git_dir].iter().any(|own| own.starts_with(self.repo.root()));
        jail.appears_at = (!is_covered).then(|| self.repo.root().into());
        jail.read.push(self.mirror.objects());
        jail.hide.clone_from(&self.hide);
        jail.programs.extend(self.project.programs());
        let access = &self.project.sandbox;
        jail.read.extend(Access::on_host(&access.read));
        jail.write.extend(Access::on_host(&access.write));
        jail.env.extend(access.env.iter().filter_map(|name| Some((name.clone(), env::var(name).ok()?))));
        Ok(jail)
    }
}
