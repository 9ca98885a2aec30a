//! Frees space. Work that exists nowhere else is deleted only when that is asked for.

use std::collections::HashSet;
use std::fs;
use std::time::Duration;

use pawl_code::Workspace;
use pawl_evidence::Oid;
use pawl_store::{RunRow, Tx};
use serde::Serialize;

use crate::host::CACHE;
use crate::stored::each_batch;
use crate::{Engine, Error, Result, RunSummary, Status, now};

/// While another process is at work, a blob this new may be one that no event names yet.
const YOUNG_MS: u64 = 24 * 60 * 60 * 1000;
const ID_DIGITS: [usize; 2] = [40, 64];

/// What to delete. With neither `job` nor `older_than`, that is checkouts and caches, and no run.
#[derive(Clone, Debug, Default)]
pub struct Garbage {
    /// Any run of the job whose runs are to go.
    pub job: Option<String>,
    /// The runs that finished at least this long ago.
    pub older_than: Option<Duration>,
    /// Also those that are unfinished or unreadable, or whose work was never applied.
    pub force: bool,
    /// Only say which runs would go.
    pub dry_run: bool,
}

/// What was deleted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Collected {
    pub runs: Vec<String>,
    pub spared: Vec<Spared>,
    /// The size of the logs, prompts, reports and code that went.
    pub bytes: u64,
}

/// A run that was chosen, and kept all the same.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Spared {
    pub run: String,
    pub reason: String,
}

impl Engine {
    /// Deletes runs, and then whatever no run needs.
    pub fn gc(&self, garbage: &Garbage) -> Result<Collected> {
        let mut collected = Collected::default();
        let mut chosen = self.chosen(garbage)?;
        if self.inner.store.is_shared() && !garbage.dry_run {
            // Only its run says where its commits are, so that goes last.
            chosen.retain(|run| match self.withdraw(&run.id, garbage.force) {
                Err(error) if !garbage.force => {
                    let reason = format!("its commits could not be taken off the remote: {error}");
                    collected.spared.push(Spared { run: run.id.clone(), reason });
                    false
                }
                _ => true,
            });
        }
        // In small transactions, so that runs in other processes are not held up.
        for runs in chosen.chunks(100) {
            self.inner.store.write(|tx| {
                runs.iter().try_for_each(|run| self.delete(tx, &run.id, garbage, &mut collected))
            })?;
        }
        if garbage.dry_run {
            return Ok(collected);
        }
        if garbage.job.is_none() {
            Workspace::sweep(self.home().cache())?;
        }
        // What a run has cached goes with that run. The rest is baselines, which can be taken again.
        let is_alone = self.inner.store.read(|tx| self.inner.presence.is_alone(tx))?
            && self.inner.scheduler.lock().is_idle();
        if is_alone {
            self.inner.store.write(|tx| tx.clear(CACHE))?;
        }
        collected.bytes += self.delete_blobs(if is_alone { 0 } else { YOUNG_MS })?;
        if is_alone {
            self.inner.store.compact()?;
        }
        collected.bytes += self.prune_mirrors()?;
        for id in &collected.runs {
            let folders = [self.edits_of(id), self.steps().folders().conversations(id)];
            folders.iter().for_each(|folder| drop(fs::remove_dir_all(folder)));
        }
        Ok(collected)
    }

    fn chosen(&self, garbage: &Garbage) -> Result<Vec<RunSummary>> {
        if garbage.job.is_none() && garbage.older_than.is_none() {
            return Ok(Vec::new());
        }
        let named = garbage.job.as_deref().map(|run| self.resolve(run)).transpose()?;
        let mut runs = self.runs(None)?;
        let job = runs.iter().find(|run| Some(&run.id) == named.as_ref()).map(|run| run.job.clone());
        let before = garbage.older_than.map(|age| u128::from(now().0).saturating_sub(age.as_millis()));
        runs.retain(|run| named.is_none() || Some(&run.job) == job.as_ref());
        runs.retain(|run| {
            before.is_none_or(|before| run.finished.is_some_and(|at| u128::from(at.0) <= before))
        });
        Ok(runs)
    }

    /// Takes a run's commits off the remote, unless the run is to be kept.
    fn withdraw(&self, id: &str, force: bool) -> Result<()> {
        if self.inner.store.read(|tx| self.reason_to_keep(tx, &self.row(tx, id)?, force))?.is_none() {
            self.steps().withdraw(&*self.setup(id)?)?;
        }
        Ok(())
    }

    fn delete(&self, tx: &Tx, id: &str, garbage: &Garbage, collected: &mut Collected) -> Result<()> {
        let Some(row) = tx.run(id)? else { return Ok(()) };
        match self.reason_to_keep(tx, &row, garbage.force)? {
            Some(reason) => collected.spared.push(Spared { run: row.id, reason }),
            None if garbage.dry_run => collected.runs.push(row.id),
            None => {
                tx.delete_run(row.key)?;
                collected.runs.push(row.id);
            }
        }
        Ok(())
    }

    fn reason_to_keep(&self, tx: &Tx, row: &RunRow, force: bool) -> Result<Option<String>> {
        if self.inner.owners(tx).is_attended(row)? {
            return Ok(Some("it is running; cancel it first".into()));
        }
        if force {
            return Ok(None);
        }
        let loaded = match self.inner.loader.borrow(tx, &row.id) {
            Err(Error::Damaged { .. }) => return Ok(Some("it cannot be read".into())),
            loaded => loaded?,
        };
        Ok(match loaded.summary().status {
            Status::Ended | Status::Cancelled if loaded.is_unapplied || self.edits_of(&row.id).exists() => {
                Some("its change was never applied".into())
            }
            Status::Ended | Status::Cancelled => None,
            _ => Some("it has not finished".into()),
        })
    }

    /// A commit is needed if a record names it.
    fn prune_mirrors(&self) -> Result<u64> {
        let named = || {
            let mut named = HashSet::new();
            let name = |id: &[u8]| _ = named.insert(Oid(String::from_utf8_lossy(id).into()));
            self.inner.store.read(|tx| each_id(tx, name)).map(|()| named)
        };
        unless_damaged(Workspace::prune(self.home().data(), named))
    }

    /// A blob is needed if a record names it.
    fn delete_blobs(&self, spare_ms: u64) -> Result<u64> {
        let until = now().0.saturating_sub(spare_ms + 1);
        let unused = unless_damaged(self.inner.store.read(|tx| {
            let mut unused: HashSet<_> = tx.blobs_until(until)?.into_iter().map(String::into_bytes).collect();
            each_id(tx, |id| _ = unused.remove(id)).map(|()| unused)
        }))?;
        self.inner.store.write(|tx| {
            // One that was stored again meanwhile is in use again.
            let still =
                tx.blobs_until(until)?.into_iter().filter(|digest| unused.contains(digest.as_bytes()));
            Ok(still.map(|digest| tx.delete_blob(&digest)).sum::<pawl_store::Result<u64>>()?)
        })
    }
}

/// Hands over every word of any event or entry that could be a digest or a git id.
fn each_id(tx: &Tx, mut each: impl FnMut(&[u8])) -> Result<()> {
    let mut damage = None;
    let mut read = |body: pawl_store::Result<Vec<u8>>| match body {
        Ok(json) => {
            let words = json.split(|byte| !byte.is_ascii_hexdigit());
            words.filter(|word| ID_DIGITS.contains(&word.len())).for_each(&mut each);
        }
        Err(error) => damage = Some(error),
    };
    each_batch(tx, |batch| read(batch.body))?;
    tx.scan(|entry| read(entry.map(|entry| entry.body)))?;
    damage.map_or(Ok(()), |error| Err(error.into()))
}

/// A damaged record may name anything, and may yet be restored, so beside one nothing counts as unused.
fn unless_damaged<T: Default>(found: Result<T>) -> Result<T> {
    match found {
        Err(Error::Store(pawl_store::Error::Damaged(_))) => Ok(T::default()),
        other => other,
    }
}
