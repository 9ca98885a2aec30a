//! Who is alive. An owner is dead once its process is gone, or once its lease has run out.

use std::collections::HashSet;

use pawl_core::Time;
use pawl_store::{Lease, RunRow, Tx};

use super::{Board, Load, World};
use crate::Result;

/// Until when others get the benefit of the doubt, after trouble that may have been theirs too.
#[derive(Clone, Copy, Default)]
pub(crate) struct Grace {
    /// This process has slept, perhaps with the whole machine, so they get time to renew their leases.
    pub lapsed: Time,
    /// It has lost its connection, perhaps to a restart of the server, so they get time to connect again.
    pub absent: Time,
}

/// Judges owners within one transaction. It reads each fact once, and only if another process is in question.
pub(crate) struct Owners<'a> {
    tx: &'a Tx<'a>,
    world: &'a dyn World,
    me: &'a str,
    now: Time,
    grace: Grace,
    leases: Option<Vec<Lease>>,
    present: Option<HashSet<String>>,
}

impl<'a> Owners<'a> {
    pub(crate) fn new(tx: &'a Tx<'a>, world: &'a dyn World, me: &'a str, grace: Grace) -> Self {
        Self { tx, world, me, now: world.now(), grace, leases: None, present: None }
    }

    pub(crate) fn is_alive(&mut self, owner: &str) -> Result<bool> {
        if owner == self.me {
            return Ok(true);
        }
        let horizon = if self.now < self.grace.lapsed { 0 } else { self.now.0 };
        let has_lease = self.leases()?.iter().any(|lease| lease.owner == owner && lease.until >= horizon);
        Ok(has_lease && self.is_present(owner)?)
    }

    /// Whether a live process drives this run.
    pub(crate) fn is_driven(&mut self, row: &RunRow) -> Result<bool> {
        self.any(row.driver.as_deref(), Self::is_alive)
    }

    /// Whether a live process drives this run, or carries out one of its attempts.
    pub(crate) fn is_attended(&mut self, row: &RunRow) -> Result<bool> {
        Ok(self.is_driven(row)? || self.any(Load::of(row).crew(), Self::is_alive)?)
    }

    /// Whether a run needs a new driver, or has an attempt whose owner is dead.
    pub(crate) fn needs_rescue(&mut self, row: &RunRow, load: &Load) -> Result<bool> {
        let has_dead = self.any(load.crew(), |owners, owner| Ok(!owners.is_alive(owner)?))?;
        Ok(has_dead || (!load.resting && !self.is_driven(row)?))
    }

    /// Whether some other live process is a worker.
    pub(crate) fn has_worker(&mut self) -> Result<bool> {
        let workers = self.others(|lease| lease.is_worker)?;
        self.any(workers.iter().map(String::as_str), Self::is_alive)
    }

    /// Drops the leases that have run out, of processes that are gone.
    pub(crate) fn forget_dead(&mut self) -> Result<()> {
        let now = self.now.0;
        for owner in self.others(|lease| lease.until < now)? {
            if !self.is_present(&owner)? {
                self.tx.drop_lease(&owner)?;
            }
        }
        Ok(())
    }

    /// The board that these rows make.
    pub(crate) fn board(&mut self, rows: &[RunRow]) -> Result<Board> {
        let mut board = Board::default();
        for row in rows {
            let load = Load::of(row);
            let keepers = || row.driver.as_deref().into_iter().chain(load.crew());
            if self.any(keepers(), Self::is_alive)? {
                board.put(row, load);
            } else {
                let is_frozen = self.any(keepers(), Self::is_present)?;
                board.put(row, load.orphaned(is_frozen));
            }
        }
        Ok(board)
    }

    fn is_present(&mut self, owner: &str) -> Result<bool> {
        let present = self.present.take().map_or_else(|| self.world.present(self.tx), Ok)?;
        Ok(self.present.insert(present).contains(owner) || self.now < self.grace.absent)
    }

    fn leases(&mut self) -> Result<&[Lease]> {
        let leases = self.leases.take().map_or_else(|| self.tx.leases(), Ok)?;
        Ok(self.leases.insert(leases))
    }

    /// The other owners whose leases are like this.
    fn others(&mut self, is_wanted: impl Fn(&Lease) -> bool) -> Result<Vec<String>> {
        let me = self.me;
        let leases = self.leases()?.iter().filter(|lease| lease.owner != me && is_wanted(lease));
        Ok(leases.map(|lease| lease.owner.clone()).collect())
    }

    fn any<'o>(
        &mut self,
        owners: impl IntoIterator<Item = &'o str>,
        test: fn(&mut Self, &str) -> Result<bool>,
    ) -> Result<bool> {
        owners.into_iter().try_fold(false, |found, owner| Ok(found || test(self, owner)?))
    }
}
