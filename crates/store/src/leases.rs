//! The leases of the processes that own work.

use crate::sql::text;
use crate::{Result, Tx};

/// A process's word that it is alive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lease {
    pub owner: String,
    /// When it runs out, unless it is renewed.
    pub until: u64,
    /// Whether the process takes work from any run.
    pub is_worker: bool,
}

impl Tx<'_> {
    /// Takes out or renews a lease.
    pub fn renew(&self, lease: &Lease) -> Result<()> {
        let sql = "INSERT INTO leases VALUES ($1, $2, $3)
                   ON CONFLICT (owner) DO UPDATE SET until = excluded.until, worker = excluded.worker";
        self.execute(
            sql,
            &[lease.owner.as_str().into(), lease.until.into(), u64::from(lease.is_worker).into()],
        )
    }

    /// Every lease that has not been dropped, by owner.
    pub fn leases(&self) -> Result<Vec<Lease>> {
        self.all("SELECT owner, until, worker FROM leases ORDER BY owner", &[], |row| {
            Ok(Lease { owner: text(row, 0), until: row(1).number(), is_worker: row(2).number() > 0 })
        })
    }

    /// Drops an owner's lease.
    pub fn drop_lease(&self, owner: &str) -> Result<()> {
        self.execute("DELETE FROM leases WHERE owner = $1", &[owner.into()])
    }

    /// The names of the processes that are connected to a [shared](crate::Store::is_shared) store.
    pub fn sessions(&self) -> Result<Vec<String>> {
        self.db.sessions()
    }
}
