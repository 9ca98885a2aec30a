//! Who is alive. An owner is dead once its process is gone, or once its lease has run out.

use std::collections::HashMap;

use pawl_core::Time;
use pawl_store::{RunRow, Tx};

use super::{Board, Load, World};
use crate::Result;

/// How often an owner with work renews its lease, in milliseconds.
pub(crate) const BEAT: u64 = 10_000;
/// How long a lease lasts.
pub(crate) const LEASE: u64 = 60_000;

/// Judges owners within one transaction, each once.
pub(crate) struct Owners<'a> {
    tx: &'a Tx<'a>,
    world: &'a dyn World,
    me: &'a str,
    /// A lease that was last renewed before this has run out.
    horizon: Time,
    judged: HashMap<String, bool>,
}

impl<'a> Owners<'a> {
    /// With `is_patient`, no lease counts as run out.
    pub(crate) fn new(tx: &'a Tx<'a>, world: &'a dyn World, me: &'a str, is_patient: bool) -> Self {
        let horizon = Time(if is_patient { 0 } else { world.now().0.saturating_sub(LEASE) });
        Self { tx, world, me, horizon, judged: HashMap::new() }
    }

    pub(crate) fn is_alive(&mut self, owner: &str) -> Result<bool> {
        if owner == self.me {
            return Ok(true);
        }
        if let Some(&is_alive) = self.judged.get(owner) {
            return Ok(is_alive);
        }
        let is_alive =
            self.world.is_present(owner) && self.tx.seen(owner)?.is_some_and(|seen| seen >= self.horizon.0);
        self.judged.insert(owner.into(), is_alive);
        Ok(is_alive)
    }

    /// Whether a live process drives this run.
    pub(crate) fn is_driven(&mut self, row: &RunRow) -> Result<bool> {
        row.driver.as_deref().map_or(Ok(false), |driver| self.is_alive(driver))
    }

    /// Drops the leases of processes that are gone.
    pub(crate) fn forget_dead(&self) -> Result<()> {
        let owners = self.tx.owners()?;
        let mut dead = owners.iter().filter(|owner| *owner != self.me && !self.world.is_present(owner));
        Ok(dead.try_for_each(|owner| self.tx.forget_owner(owner))?)
    }

    /// The board that these rows make.
    pub(crate) fn board(&mut self, rows: &[RunRow]) -> Result<Board> {
        let mut board = Board::default();
        for row in rows {
            let load = Load::of(row);
            let load = match row.driver.as_deref() {
                Some(driver) if self.is_alive(driver)? => load,
                driver => load.orphaned(driver.is_some_and(|driver| self.world.is_present(driver))),
            };
            board.put(row, load);
        }
        Ok(board)
    }
}
