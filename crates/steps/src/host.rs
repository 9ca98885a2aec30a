//! What a step needs from whoever runs it. A step knows no store: all that outlives it goes through here.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use pawl_evidence::{Digest, Record, Scope};
use pawl_sandbox::Cancel;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The host could not keep or find something.
pub type HostError = Box<dyn std::error::Error + Send + Sync>;

/// The surroundings of one attempt. A write is durable when it returns, but for a blob or an entry of the
/// journal: those are durable with the next write, or with the attempt's result.
pub trait Host: Sync {
    /// Set when the attempt is to stop.
    fn cancel(&self) -> &Cancel;

    /// Shows what the attempt is doing: a line of its transcript, or the command that it is running.
    fn progress(&self, line: &str);

    /// Keeps some bytes under their digest.
    fn put_blob(&self, bytes: &[u8]) -> Result<Digest, HostError>;

    /// The bytes with that digest.
    fn blob(&self, digest: &Digest) -> Result<Option<Vec<u8>>, HostError>;

    /// Keeps a value, in place of any other under that key.
    fn keep(&self, shelf: Shelf, key: &str, value: &Value) -> Result<(), HostError>;

    /// The value under that key, if this attempt may see one.
    fn kept(&self, shelf: Shelf, key: &str) -> Result<Option<Value>, HostError>;

    /// Adds a version to one of the repository's rows, if its latest is `expected` (0: it has none).
    fn put_row(&self, table: &str, id: &str, value: &Value, expected: Option<u64>) -> Result<Put, HostError>;

    /// That version of a row, or its latest.
    fn row(&self, table: &str, id: &str, version: Option<u64>) -> Result<Option<Row>, HostError>;

    /// Signs the evidence for the head of `scope`, as a line for its note. No step sees the key.
    fn attest(&self, workflow: &str, scope: &Scope, records: &[Record]) -> Result<String, HostError>;

    /// Takes what a person has told this attempt's agent since the last call. It is polled while an agent runs.
    fn steering(&self) -> Result<Option<String>, HostError> {
        Ok(None)
    }
}

/// Who can see a kept value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Shelf {
    /// This attempt, and every later one that resumes it.
    Memo,
    /// Every attempt of every run. The key must cover all that the value depends on.
    Cache,
    /// Other runs, once this one has ended `accepted`, and this run's forks.
    Journal,
}

/// One version of a row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub value: Value,
    /// Counts from 1.
    pub version: u64,
}

/// How a write to a row went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Put {
    /// It is now this version.
    Stored(u64),
    /// Nothing was written, because the latest version is this one.
    Conflict(u64),
}

/// A host that keeps everything in memory, for scenarios and tests.
#[derive(Default)]
pub struct MemoryHost {
    cancel: Cancel,
    lines: Mutex<Vec<String>>,
    blobs: Mutex<BTreeMap<Digest, Vec<u8>>>,
    shelves: Mutex<BTreeMap<(Shelf, String), Value>>,
    rows: Mutex<BTreeMap<(String, String), Vec<Value>>>,
}

impl MemoryHost {
    /// The progress lines so far.
    pub fn lines(&self) -> Vec<String> {
        self.lines.lock().clone()
    }

    /// Forgets the memo, for an attempt that resumes no other.
    pub fn next_attempt(&self) {
        self.shelves.lock().retain(|(shelf, _), _| *shelf != Shelf::Memo);
    }
}

impl Host for MemoryHost {
    fn cancel(&self) -> &Cancel {
        &self.cancel
    }

    fn progress(&self, line: &str) {
        self.lines.lock().push(line.into());
    }

    fn put_blob(&self, bytes: &[u8]) -> Result<Digest, HostError> {
        let digest = Digest::of(bytes);
        self.blobs.lock().insert(digest.clone(), bytes.into());
        Ok(digest)
    }

    fn blob(&self, digest: &Digest) -> Result<Option<Vec<u8>>, HostError> {
        Ok(self.blobs.lock().get(digest).cloned())
    }

    fn keep(&self, shelf: Shelf, key: &str, value: &Value) -> Result<(), HostError> {
        // This host knows of no run that has ended, so nothing in its journal would ever be served.
        if shelf != Shelf::Journal {
            self.shelves.lock().insert((shelf, key.into()), value.clone());
        }
        Ok(())
    }

    fn kept(&self, shelf: Shelf, key: &str) -> Result<Option<Value>, HostError> {
        Ok(self.shelves.lock().get(&(shelf, key.into())).cloned())
    }

    fn put_row(&self, table: &str, id: &str, value: &Value, expected: Option<u64>) -> Result<Put, HostError> {
        let mut rows = self.rows.lock();
        let versions = rows.entry((table.into(), id.into())).or_default();
        let latest = versions.len() as u64;
        if expected.is_some_and(|expected| expected != latest) {
            return Ok(Put::Conflict(latest));
        }
        versions.push(value.clone());
        Ok(Put::Stored(latest + 1))
    }

    fn attest(&self, _: &str, _: &Scope, _: &[Record]) -> Result<String, HostError> {
        Err("a host in memory has no key to sign with".into())
    }

    fn row(&self, table: &str, id: &str, version: Option<u64>) -> Result<Option<Row>, HostError> {
        let rows = self.rows.lock();
        let versions = rows.get(&(table.into(), id.into())).map(Vec::as_slice).unwrap_or_default();
        let wanted = version.unwrap_or(versions.len() as u64);
        let found = (1..).zip(versions).find(|(version, _)| *version == wanted);
        Ok(found.map(|(version, value)| Row { value: value.clone(), version }))
    }
}
