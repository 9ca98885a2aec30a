//! When each owner of work was last heard from.

use crate::sql::text;
use crate::{Result, Tx};

impl Tx<'_> {
    /// Notes that `owner` is alive at this time.
    pub fn beat(&self, owner: &str, at: u64) -> Result<()> {
        let sql = "INSERT INTO owners VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET seen = excluded.seen";
        self.execute(sql, &[owner.into(), at.into()])
    }

    /// When `owner` was last heard from.
    pub fn seen(&self, owner: &str) -> Result<Option<u64>> {
        self.one("SELECT seen FROM owners WHERE id = $1", &[owner.into()], |row| Ok(row(0).number()))
    }

    /// Every owner that has not been forgotten.
    pub fn owners(&self) -> Result<Vec<String>> {
        self.all("SELECT id FROM owners", &[], |row| Ok(text(row, 0)))
    }

    /// Forgets an owner.
    pub fn forget_owner(&self, owner: &str) -> Result<()> {
        self.execute("DELETE FROM owners WHERE id = $1", &[owner.into()])
    }
}
