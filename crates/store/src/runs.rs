//! Runs: one row each, and an append-only list of events.

use crate::sql::{Cell, Row, text};
use crate::{Result, Tx};

/// A run's place in this store. Later runs have higher keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RunKey(pub(crate) u64);

impl From<RunKey> for Cell<'_> {
    fn from(key: RunKey) -> Self {
        key.0.into()
    }
}

/// What is known of a run without reading its events.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunRow {
    pub key: RunKey,
    pub id: String,
    /// The owner that starts its work.
    pub driver: Option<String>,
    /// What it holds and wants of things that runs share. None while it is at rest and holds nothing.
    /// A damaged one reads as empty, since the run's events can make it again.
    pub load: Option<Vec<u8>>,
}

/// The events that one transaction added to one run.
#[derive(Debug, PartialEq, Eq)]
pub struct Batch {
    /// Its place among the batches of all runs. No number is used twice.
    pub sequence: u64,
    /// Its run's id.
    pub run: String,
    /// How many of that run's events come before it.
    pub first: u64,
    /// An error here concerns this run alone.
    pub body: Result<Vec<u8>>,
}

impl Tx<'_> {
    /// Adds a run, unless its id is taken.
    pub fn add_run(&self, id: &str) -> Result<Option<RunRow>> {
        // For an insert with `RETURNING`, SQLite would first copy each page that it touches.
        let sql = "SELECT (SELECT max(key) FROM runs), (SELECT key FROM runs WHERE id = $1)";
        let free =
            self.one(sql, &[id.into()], |row| Ok(matches!(row(1), Cell::Null).then(|| row(0).number() + 1)))?;
        let Some(key) = free.flatten().map(RunKey) else { return Ok(None) };
        let sql = "INSERT INTO runs (key, id, summary) VALUES ($1, $2, $3)";
        self.execute(sql, &[key.into(), id.into(), Cell::Bytes(&[])])?;
        Ok(Some(RunRow { key, id: id.into(), driver: None, load: None }))
    }

    /// Stores a run's row, and its summary for lists.
    pub fn save_run(&self, run: &RunRow, summary: &[u8]) -> Result<()> {
        let summary = self.key.seal(&summary_name(&run.id), summary)?;
        let load = run.load.as_ref().map(|load| self.key.seal(&load_name(&run.id), load)).transpose()?;
        let sql = "UPDATE runs SET driver = $2, load = $3, summary = $4 WHERE key = $1";
        self.execute(
            sql,
            &[run.key.into(), run.driver.as_deref().into(), load.as_ref().into(), (&summary).into()],
        )
    }

    /// Takes a run's driver away and replaces its load, without reading anything else of it.
    pub fn release_run(&self, id: &str, load: Option<&[u8]>) -> Result<()> {
        let load = load.map(|load| self.key.seal(&load_name(id), load)).transpose()?;
        self.execute(
            "UPDATE runs SET driver = NULL, load = $2 WHERE id = $1",
            &[id.into(), load.as_ref().into()],
        )
    }

    /// The run with this id.
    pub fn run(&self, id: &str) -> Result<Option<RunRow>> {
        self.one("SELECT key, id, driver, load FROM runs WHERE id = $1", &[id.into()], |row| {
            Ok(self.run_row(row))
        })
    }

    /// The first `limit` ids that start with `prefix`.
    pub fn run_ids(&self, prefix: &str, limit: u64) -> Result<Vec<String>> {
        let sql = "SELECT id FROM runs WHERE id >= $1 AND id < $2 ORDER BY id LIMIT $3";
        let end = format!("{prefix}{}", char::MAX);
        self.all(sql, &[prefix.into(), end.as_str().into(), limit.into()], |row| Ok(text(row, 0)))
    }

    /// The runs that have a load, oldest first.
    pub fn loaded_runs(&self) -> Result<Vec<RunRow>> {
        self.all("SELECT key, id, driver, load FROM runs WHERE load IS NOT NULL ORDER BY key", &[], |row| {
            Ok(self.run_row(row))
        })
    }

    /// Hands over the newest `limit` runs that are older than `before`, newest first, each with its
    /// summary or why that cannot be read.
    pub fn summaries(
        &self,
        before: Option<RunKey>,
        limit: u64,
        mut each: impl FnMut(RunRow, Result<Vec<u8>>),
    ) -> Result<()> {
        let sql = "SELECT key, id, driver, load, summary FROM runs WHERE key < $2 ORDER BY key DESC LIMIT $1";
        self.db.run(sql, &[limit.into(), before.unwrap_or(RunKey(u64::MAX)).into()], &mut |row| {
            let run = self.run_row(row);
            let summary = self.key.open(&summary_name(&run.id), row(4).bytes());
            each(run, summary);
            Ok(())
        })
    }

    /// A run's summary.
    pub fn summary(&self, id: &str) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT summary FROM runs WHERE id = $1";
        self.one(sql, &[id.into()], |row| self.key.open(&summary_name(id), row(0).bytes()))
    }

    /// Appends a batch to a run that has `first` events. If another batch is already in that place, the
    /// transaction fails with [`Conflict`](crate::Error::Conflict).
    pub fn append(&self, run: &RunRow, first: u64, body: &[u8]) -> Result<()> {
        let body = self.key.seal(&batch_name(&run.id, first), body)?;
        let sequence = self.last_sequence()? + 1;
        self.sequence.set(Some(sequence));
        let sql = "INSERT INTO events VALUES ($1, $2, $3, $4)";
        self.execute(sql, &[sequence.into(), run.key.into(), first.into(), (&body).into()])
    }

    /// Up to `limit` batches of a run, in order, leaving out those that start before event `from`.
    pub fn batches(&self, run: &RunRow, from: u64, limit: u64) -> Result<Vec<Batch>> {
        let sql = "SELECT sequence, first, body FROM events WHERE run = $1 AND first >= $2
                   ORDER BY first LIMIT $3";
        self.all(sql, &[run.key.into(), from.into(), limit.into()], |row| Ok(self.batch(run.id.clone(), row)))
    }

    /// Up to `limit` batches of any run that follow the sequence number `after`.
    pub fn feed(&self, after: u64, limit: u64) -> Result<Vec<Batch>> {
        let sql = "SELECT sequence, first, body, id FROM events JOIN runs ON key = run WHERE sequence > $1
                   ORDER BY sequence LIMIT $2";
        self.all(sql, &[after.into(), limit.into()], |row| Ok(self.batch(text(row, 3), row)))
    }

    /// The id of the run of each batch that follows the sequence number `after`.
    pub fn changed_runs(&self, after: u64) -> Result<Vec<String>> {
        let sql = "SELECT id FROM events JOIN runs ON key = run WHERE sequence > $1 ORDER BY sequence";
        self.all(sql, &[after.into()], |row| Ok(text(row, 0)))
    }

    /// The highest sequence number so far.
    pub fn last_sequence(&self) -> Result<u64> {
        let last =
            self.sequence.get().map_or_else(|| self.number("SELECT max(sequence) FROM events", &[]), Ok)?;
        self.sequence.set(Some(last));
        Ok(last)
    }

    /// Deletes a run, with its events and its entries.
    pub fn delete_run(&self, run: RunKey) -> Result<()> {
        // The last row of all stays, emptied, so that its number is not given out again.
        let sql = "UPDATE events SET run = NULL, body = $3 WHERE run = $1 AND sequence = $2";
        self.execute(sql, &[run.into(), self.last_sequence()?.into(), Cell::Bytes(&[])])?;
        self.execute("DELETE FROM events WHERE run = $1", &[run.into()])?;
        self.execute("DELETE FROM entries WHERE run = $1", &[run.into()])?;
        self.execute("DELETE FROM runs WHERE key = $1", &[run.into()])
    }

    fn run_row(&self, row: Row) -> RunRow {
        let id = text(row, 1);
        let load = (!matches!(row(3), Cell::Null)).then(|| self.key.open(&load_name(&id), row(3).bytes()));
        let (driver, load) = (row(2).text().map(Into::into), load.map(Result::unwrap_or_default));
        RunRow { key: RunKey(row(0).number()), id, driver, load }
    }

    fn batch(&self, run: String, row: Row) -> Batch {
        let first = row(1).number();
        let body = self.key.open(&batch_name(&run, first), row(2).bytes());
        Batch { sequence: row(0).number(), run, first, body }
    }
}

fn load_name(id: &str) -> String {
    format!("loads/{id}")
}

fn summary_name(id: &str) -> String {
    format!("runs/{id}")
}

fn batch_name(id: &str, first: u64) -> String {
    format!("events/{id}/{first}")
}
