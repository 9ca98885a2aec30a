//! What an attempt keeps for itself, and for the attempt that resumes it.

use pawl_core::{AttemptId, Usage};
use pawl_evidence::Digest;
use pawl_store::{Result, RunKey, RunRow, Tx};

const MEMOS: &str = "memos";
const FENCES: &str = "fences";
/// The memo that holds what a person has told a running agent.
pub(crate) const STEERING: &str = "steering";

/// One attempt's memos.
#[derive(Clone, Copy)]
pub(crate) struct Memos<'a> {
    pub run: &'a str,
    pub key: RunKey,
    pub attempt: AttemptId,
}

impl<'a> Memos<'a> {
    pub(crate) fn of(row: &'a RunRow, attempt: AttemptId) -> Self {
        Self { run: &row.id, key: row.key, attempt }
    }

    pub(crate) fn get(self, tx: &Tx, name: &str) -> Result<Option<Vec<u8>>> {
        Ok(tx.get(MEMOS, &self.name(name))?.map(|entry| entry.body))
    }

    pub(crate) fn set(self, tx: &Tx, name: &str, body: &[u8]) -> Result<()> {
        tx.set(MEMOS, &self.name(name), Some(self.key), body)
    }

    pub(crate) fn remove(self, tx: &Tx, name: &str) -> Result<()> {
        tx.remove(MEMOS, &self.name(name))
    }

    /// What the attempt has noted of its usage. A note that cannot be read must not keep it from being taken up.
    pub(crate) fn spent(self, tx: &Tx) -> Usage {
        let memo = self.get(tx, Digest::of(pawl_steps::spent_memo(self.attempt)).as_str());
        memo.ok().flatten().and_then(|memo| serde_json::from_slice(&memo).ok()).unwrap_or_default()
    }

    /// Whether the attempt was given up for lost. Its owner may only have been frozen.
    pub(crate) fn is_fenced(self, tx: &Tx) -> Result<bool> {
        Ok(tx.get(FENCES, &self.name(""))?.is_some())
    }

    pub(crate) fn fence(self, tx: &Tx) -> Result<()> {
        tx.set(FENCES, &self.name(""), Some(self.key), &[])
    }

    /// Moves the memos to the attempt that resumes this one.
    pub(crate) fn hand_on(self, tx: &Tx, attempt: AttemptId) -> Result<()> {
        let prefix = self.name("");
        for entry in tx.list(MEMOS, &prefix)? {
            Self { attempt, ..self }.set(tx, &entry.name[prefix.len()..], &entry.body)?;
            tx.remove(MEMOS, &entry.name)?;
        }
        Ok(())
    }

    fn name(self, name: &str) -> String {
        format!("{}/{}/{name}", self.run, self.attempt.0)
    }
}
