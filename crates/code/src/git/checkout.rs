//! One commit's files, ready to run in: cleaned, with shares and caches in place.

use std::fs;
use std::path::Path;

use pawl_evidence::Rev;
use pawl_sandbox::{Cancel, Jail};
use tempfile::TempPath;

use super::disk::{self, Lock, changed_at};
use super::pool::{Purpose, Slot};
use super::salvage::Note;
use super::setup::PYTHONS;
use super::shares::{Depth, Placing, Share};
use super::work_tree::DROPPINGS;
use super::{Workspace, caches, python};
use crate::Error;
use crate::error::At;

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
    pub fn checkout(&self, rev: &Rev, purpose: Purpose, cancel: &Cancel) -> Result<Checkout<'_>, Error> {
        let (slot, lock) = Slot::take(&self.folder.join("pool"), purpose)?;
        self.fill(slot, lock, rev, purpose, cancel)
    }

    /// A checkout for the check called `label`, whose caches hold what that builds from the accepted code.
    ///
    /// If they do not yet, `build` is first given a checkout of that code to run the check on. No test runs there.
    pub fn warm_checkout(
        &self,
        rev: &Rev,
        label: &str,
        build: impl FnOnce(&Checkout),
        cancel: &Cancel,
    ) -> Result<Checkout<'_>, Error> {
        let (mut slot, mut lock) = Slot::take(&self.folder.join("pool"), Purpose::Check)?;
        if self.mirror.is_accepted(&rev.tree) {
            slot.first_run(&rev.tree, label)?;
        } else if let Some(base) = self.mirror.last_accepted()
            && caches::are_used(&*self.mirror.listing(&base.tree)?)
            && slot.first_run(&base.tree, label)?
        {
            match self.fill(slot, lock, &base, Purpose::Check, cancel) {
                Ok(mut checkout) => {
                    caches::build_only(&mut checkout.jail)?;
                    build(&checkout);
                    Checkout { slot, _lock: lock, .. } = checkout;
                }
                // The change may be the very one that mends it.
                Err(Error::Setup { .. }) => return self.checkout(rev, Purpose::Check, cancel),
                Err(error) => return Err(error),
            }
        }
        self.fill(slot, lock, rev, Purpose::Check, cancel)
    }

    fn fill(
        &self,
        slot: Slot,
        lock: Lock,
        rev: &Rev,
        purpose: Purpose,
        cancel: &Cancel,
    ) -> Result<Checkout<'_>, Error> {
        let survey = self.survey(false)?;
        if purpose == Purpose::Check {
            slot.admit(&self.mirror, &rev.tree)?;
        }
        slot.work_tree(&self.mirror).reset(&rev.tree)?;
        let listing = self.mirror.listing(&rev.tree)?;
        let prepared = match self.set_up(rev, purpose, &listing, &survey, cancel) {
            // An agent must be able to repair the manifest that breaks it.
            Err(Error::Setup { .. }) if purpose == Purpose::Agent => None,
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
        let sources = python::sources(self.repo.root(), &listing);
        let placing = Placing { slot: &slot, listing: &listing, sources: &sources, depth: Depth::Linked };
        let placed = placing.place(&shares, &mut jail)?;
        if !placed.iter().any(|share| share.is_virtual_environment()) {
            python::put_first(&sources, &slot, &mut jail)?;
        }
        let locks = [Some(slot.tree()), prepared.as_ref().map(|prepared| prepared.slot.tree())];
        caches::provide(&slot.cache(), &listing, locks.iter().flatten(), &downloads, &mut jail)?;
        // Left to itself, uv would rebuild the project into the shared environment.
        jail.env.insert("UV_NO_SYNC".into(), "1".into());

        let excluded: Vec<String> = placed.iter().map(|share| share.pattern()).collect();
        self.show_history(&slot, rev, &excluded, &mut jail)?;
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

    /// Gives a slot a `.git` for tools and agents to use. pawl never reads it.
    pub(super) fn show_history(
        &self,
        slot: &Slot,
        rev: &Rev,
        excluded: &[String],
        jail: &mut Jail,
    ) -> Result<(), Error> {
        let git_dir = slot.tree().join(".git");
        disk::empty(&git_dir)?;
        disk::real_folder(&git_dir, "refs/heads")?;
        let objects = self.mirror.git_dir.join("objects");
        let config = format!(
            "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = {}\n\
             [user]\nname = pawl\nemail = pawl@localhost\n[gc]\nauto = 0\n",
            self.repo.object_format
        );
        let exclude =
            DROPPINGS.iter().copied().chain(excluded.iter().map(String::as_str)).collect::<Vec<_>>();
        disk::create(&git_dir.join("config"), config)?;
        disk::create(&git_dir.join("info/exclude"), exclude.join("\n"))?;
        disk::create(&git_dir.join("objects/info/alternates"), objects.as_os_str().as_encoded_bytes())?;
        if let Ok(shallow) = fs::read(self.mirror.git_dir.join("shallow")) {
            disk::create(&git_dir.join("shallow"), shallow)?;
        }
        // Git tells by an index's own time which of its entries may be out of date.
        let (index, copy) = (slot.work_tree(&self.mirror).index, git_dir.join("index"));
        let written = fs::copy(&index, &copy).and_then(|_| fs::metadata(&index)?.modified()).at(&index)?;
        fs::File::open(&copy).and_then(|copy| copy.set_modified(written)).at(&copy)?;
        jail.read.push(objects);
        disk::create(&git_dir.join("HEAD"), format!("{}\n", rev.commit))
    }
}

impl Checkout<'_> {
    /// Where its files are on the host.
    pub fn path(&self) -> &Path {
        &self.jail.work
    }

    /// The commit that was checked out, or the last snapshot.
    pub fn rev(&self) -> &Rev {
        &self.rev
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

    /// Commits the files as they now are. If none changed, this is [`Checkout::rev`] as it was.
    ///
    /// Ignored files and shares are left out. What a commit cannot hold is [`Error::Unrecordable`].
    pub fn snapshot(&mut self, message: &str) -> Result<Rev, Error> {
        self.slot.work_tree(&self.workspace.mirror).snapshot(&mut self.rev, &self.excluded, message)
    }

    /// The committed files that were written, replaced or removed since the checkout, even if put back.
    pub fn rewritten(&self) -> Result<Vec<String>, Error> {
        let listing = self.workspace.mirror.listing(&self.rev.tree)?;
        let files = listing.iter().filter(|(path, entry)| {
            entry.mode != crate::Mode::Submodule && !path.contains(char::REPLACEMENT_CHARACTER)
        });
        let is_rewritten =
            |path: &&str| !changed_at(&self.path().join(path)).is_ok_and(|at| at <= self.ready);
        Ok(files.map(|(path, _)| path).filter(is_rewritten).map(String::from).collect())
    }
}
