//! Named values in named spaces, with or without history. Values are sealed; names are not.

use crate::sql::{Row, text};
use crate::{Result, RunKey, Tx};

/// One version of a named value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub name: String,
    /// Counts from 1.
    pub version: u64,
    pub body: Vec<u8>,
}

impl Tx<'_> {
    /// The latest version of an entry.
    pub fn get(&self, space: &str, name: &str) -> Result<Option<Entry>> {
        let sql = "SELECT space, name, version, body FROM entries WHERE space = $1 AND name = $2
                   ORDER BY version DESC LIMIT 1";
        self.one(sql, &[space.into(), name.into()], |row| self.entry(row))
    }

    /// Every version of an entry, oldest first.
    pub fn history(&self, space: &str, name: &str) -> Result<Vec<Entry>> {
        let sql = "SELECT space, name, version, body FROM entries WHERE space = $1 AND name = $2
                   ORDER BY version";
        self.all(sql, &[space.into(), name.into()], |row| self.entry(row))
    }

    /// The latest version of each entry whose name starts with `prefix`, by name.
    pub fn list(&self, space: &str, prefix: &str) -> Result<Vec<Entry>> {
        let sql = "SELECT space, name, version, body FROM entries AS e
                   WHERE space = $1 AND name >= $2 AND name < $3
                   AND version = (SELECT max(version) FROM entries WHERE space = $1 AND name = e.name)
                   ORDER BY name";
        let end = format!("{prefix}{}", char::MAX);
        self.all(sql, &[space.into(), prefix.into(), end.as_str().into()], |row| self.entry(row))
    }

    /// The names in a space, in order.
    pub fn names(&self, space: &str) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT name FROM entries WHERE space = $1 ORDER BY name";
        self.all(sql, &[space.into()], |row| Ok(text(row, 0)))
    }

    /// Adds a version, keeping the earlier ones, and gives its number.
    pub fn push(&self, space: &str, name: &str, body: &[u8]) -> Result<u64> {
        let sql = "SELECT max(version) FROM entries WHERE space = $1 AND name = $2";
        let version = self.number(sql, &[space.into(), name.into()])? + 1;
        self.write_entry(space, name, version, None, body).map(|()| version)
    }

    /// Replaces an entry that keeps no history. If it belongs to a run, it is deleted with that run.
    pub fn set(&self, space: &str, name: &str, run: Option<RunKey>, body: &[u8]) -> Result<()> {
        self.write_entry(space, name, 1, run, body)
    }

    /// Deletes every version of an entry.
    pub fn remove(&self, space: &str, name: &str) -> Result<()> {
        self.execute("DELETE FROM entries WHERE space = $1 AND name = $2", &[space.into(), name.into()])
    }

    /// Deletes the entries of a space that belong to no run.
    pub fn clear(&self, space: &str) -> Result<()> {
        self.execute("DELETE FROM entries WHERE space = $1 AND run IS NULL", &[space.into()])
    }

    /// Hands over every version of every entry, or why it cannot be read.
    pub fn scan(&self, mut each: impl FnMut(Result<Entry>)) -> Result<()> {
        self.db.run("SELECT space, name, version, body FROM entries", &[], &mut |row| {
            each(self.entry(row));
            Ok(())
        })
    }

    fn write_entry(
        &self,
        space: &str,
        name: &str,
        version: u64,
        run: Option<RunKey>,
        body: &[u8],
    ) -> Result<()> {
        let body = self.key.seal(&row_name(space, name, version), body)?;
        let sql = "INSERT INTO entries VALUES ($1, $2, $3, $4, $5)
                   ON CONFLICT (space, name, version) DO UPDATE SET run = excluded.run, body = excluded.body";
        self.execute(sql, &[space.into(), name.into(), version.into(), run.into(), (&body).into()])
    }

    fn entry(&self, row: Row) -> Result<Entry> {
        let (name, version) = (text(row, 1), row(2).number());
        let body = self.key.open(&row_name(&text(row, 0), &name, version), row(3).bytes())?;
        Ok(Entry { name, version, body })
    }
}

/// The space's length tells where it ends, so no two rows share a name.
fn row_name(space: &str, name: &str, version: u64) -> String {
    format!("entries/{}:{space}/{name}/{version}", space.len())
}
