//! One commit's files, ready to run in: cleaned, with shares and caches in place.

use std::path::Path;
use std::time::Duration;

use pawl_evidence::Rev;
use pawl_sandbox::{Cancel, Jail};
use tempfile::TempPath;

use super::disk::{self, Lock, changed_at};
use super::pool::{Purpose, Slot};
use super::salvage::Note;
use super::setup::PYTHONS;
use super::shares::{Depth, Placing, Share};
use super::work_tree::both;
use super::{Workspace, caches, corepack, python};
use crate::Error;
use crate::error::At;

/// Whoever waits for a checkout, which takes long if the project's `setup` must run.
pub trait Watch {
    /// Stops that `setup`.
    fn cancel(&self) -> &Cancel;

    /// Told of each command of it as it starts.
    fn progress(&self, _line: &str) {}

    /// How much longer it can wait.
    fn time_left(&self) -> Duration {
        Duration::MAX
    }
}

impl Watch for Cancel {
    fn cancel(&self) -> &Cancel {
        self
    }
}

/// A checkout, which goes back to the pool when it is dropped.
#[derive(Debug)]
pub struct Checkout<'a> {
    workspace: &'a Workspace,
    slot: Slot,
    rev: Rev,
    jail: Jail,
    /// Ignore patterns for the shares.
    excluded: Vec<String>,
    /// When it was handed over, by the file system's clock.
    ready: (i64, i64),
    /// Goes before the lock does.
    note: Option<TempPath>,
    _lock: Lock,
}

impl Workspace {
    /// Checks `rev` out. Nothing of the folder's last use is left, except in its build caches.
    pub fn checkout(&self, rev: &Rev, purpose: Purpose, watch: &dyn Watch) -> Result<Checkout<'_>, Error> {
        let (slot, lock) = Slot::take(&self.folder.join("pool"), purpose)?;
        self.fill(slot, lock, rev, purpose, watch)
    }

    /// A checkout for the check called `label`, whose caches hold what that builds from the accepted code.
    ///
    /// If they do not yet, `build` is first given a checkout of that code to run the check on. No test runs there.
    pub fn warm_checkout(
        &self,
        rev: &Rev,
        label: &str,
        build: impl FnOnce(&Checkout),
        watch: &dyn Watch,
    ) -> Result<Checkout<'_>, Error> {
        let (mut slot, mut lock) = Slot::take(&self.folder.join("pool"), Purpose::Check)?;
        if self.mirror.is_accepted(&rev.tree) {
            slot.first_run(&rev.tree, label)?;
        } else if let Some(base) = self.mirror.last_accepted()
            && caches::are_used(&*self.mirror.listing(&base.tree)?)
            && slot.first_run(&base.tree, label)?
        {
            match self.fill(slot, lock, &base, Purpose::Check, watch) {
                Ok(mut checkout) => {
                    caches::build_only(&mut checkout.jail)?;
                    build(&checkout);
                    Checkout { slot, _lock: lock, .. } = checkout;
                }
                // The change may be the very one that mends it.
                Err(Error::Setup { .. }) => return self.checkout(rev, Purpose::Check, watch),
                Err(error) => return Err(error),
            }
        }
        self.fill(slot, lock, rev, Purpose::Check, watch)
    }

    /// Does `work`, and meanwhile writes the files of an agent's first checkout, which is the slow one.
    pub fn expecting_agent<T>(&self, rev: &Rev, work: impl FnOnce() -> T) -> T {
        let write = || {
            let (slot, _lock) = Slot::take(&self.folder.join("pool"), Purpose::Agent)?;
            if slot.tree().exists() { Ok(()) } else { slot.work_tree(&self.mirror).reset(&rev.tree) }
        };
        // If it fails, the agent's own checkout will say why.
        both(work, write).0
    }

    fn fill(
        &self,
        slot: Slot,
        lock: Lock,
        rev: &Rev,
        purpose: Purpose,
        watch: &dyn Watch,
    ) -> Result<Checkout<'_>, Error> {
        let reset = || slot.work_tree(&self.mirror).reset(&rev.tree);
        let admit = || slot.admit(&self.mirror, &rev.tree, purpose);
        let (was_reset, survey) = both(reset, || admit().and_then(|()| self.survey(false)));
        let survey = was_reset.and(survey)?;
        slot.inherit(&self.mirror, caches::PORTABLE)?;
        let listing = self.mirror.listing(&rev.tree)?;
        let prepared = match self.set_up(rev, purpose, &listing, &survey, watch) {
            Err(Error::Setup { .. }) if purpose.may_repair() => None,
            other => other?,
        };
        let made = prepared.iter().flat_map(|prepared| &prepared.shares);
        let users = survey.shares.iter().filter(|own| !made.clone().any(|made| made.path == own.path));
        let shares: Vec<&Share> = made.clone().chain(users).collect();

        let mut jail = self.jail(&slot, &survey)?;
        let mut downloads = vec![self.downloads()];
        downloads.extend(prepared.iter().map(|prepared| prepared.slot.cache()));
        let with_pythons = downloads.iter().filter(|downloads| disk::is_real_folder(downloads, PYTHONS));
        jail.read.extend(with_pythons.map(|downloads| downloads.join(PYTHONS)));
        let sources =
            self.repo.sources.clone().unwrap_or_else(|| python::sources(self.repo.root(), &listing));
        let placing = Placing { slot: &slot, listing: &listing, sources: &sources, depth: Depth::Linked };
        let placed = placing.place(&shares, &mut jail)?;
        if !placed.iter().any(|share| share.is_virtual_environment()) {
            python::put_first(&sources, &slot, &mut jail)?;
        }
        let locks = [Some(slot.tree()), prepared.as_ref().map(|prepared| prepared.slot.tree())];
        caches::provide(&slot.cache(), &listing, locks.iter().flatten(), &downloads, &mut jail)?;
        corepack::provide(&listing, prepared.as_ref().map(|it| it.slot.home()).as_deref(), &mut jail)?;
        // Left to itself, uv would rebuild the project into the shared environment.
        jail.env.insert("UV_NO_SYNC".into(), "1".into());

        let excluded: Vec<String> = placed.iter().map(|share| share.pattern()).collect();
        slot.work_tree(&self.mirror).show_history(rev, &excluded)?;
        let ready = changed_at(&slot.tree().join(".git/HEAD")).at(&slot.tree())?;
        Ok(Checkout {
            workspace: self,
            slot,
            rev: rev.clone(),
            jail,
            excluded,
            ready,
            note: None,
            _lock: lock,
        })
    }
}

impl Checkout<'_> {
    /// Where its files are on the host.
    pub fn path(&self) -> &Path {
        &self.jail.work
    }

    /// A jail that can write this checkout, a scratch home and its caches, and has no network.
    pub fn jail(&self) -> Jail {
        self.jail.clone()
    }

    /// Lets [`Workspace::salvage`] find its files by `label`, should this process be killed.
    pub fn hold(&mut self, label: &str) -> Result<(), Error> {
        let note = Note { label: label.into(), rev: self.rev.clone(), excluded: self.excluded.clone() };
        self.note = Some(self.slot.note(&note)?);
        Ok(())
    }

    /// Commits the files as they now are. If none changed, this is the commit that it already held.
    ///
    /// Ignored files and shares are left out. What a commit cannot hold is [`Error::Unrecordable`].
    pub fn snapshot(&mut self, message: &str) -> Result<Rev, Error> {
        self.slot.work_tree(&self.workspace.mirror).snapshot(&mut self.rev, &self.excluded, message)
    }

    /// The `watched` files that were written, replaced or removed since the checkout, even if put back.
    pub fn rewritten(&self, watched: impl Fn(&str) -> bool) -> Result<Vec<String>, Error> {
        let listing = self.workspace.mirror.listing(&self.rev.tree)?;
        let files = listing.iter().filter(|(path, entry)| {
            entry.mode != crate::Mode::Submodule
                && watched(path)
                && !path.contains(char::REPLACEMENT_CHARACTER)
        });
        let is_rewritten =
            |path: &&str| !changed_at(&self.path().join(path)).is_ok_and(|at| at <= self.ready);
        Ok(files.map(|(path, _)| path).filter(is_rewritten).map(String::from).collect())
    }
}
