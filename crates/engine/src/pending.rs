//! What an attempt has stored that nothing needs before its next write, or before its result.
//!
//! It goes into that commit, and so costs no sync of its own.

use pawl_core::Time;
use pawl_evidence::Digest;
use pawl_store::{Result, RunKey, Tx};

pub(crate) const JOURNAL: &str = "journal";
/// More than this is written at once, so that a log which does not fit fails its own attempt, and not a turn.
const MAX_BYTES: usize = 256 << 10;

#[derive(Clone, Default)]
pub(crate) struct Pending {
    pub blobs: Vec<(Digest, Vec<u8>)>,
    /// Entries of the journal, by name.
    pub answers: Vec<(String, Vec<u8>)>,
}

impl Pending {
    /// Whether this many more bytes may wait.
    pub(crate) fn has_room(&self, more: usize) -> bool {
        let bodies = self.blobs.iter().map(|(_, body)| body).chain(self.answers.iter().map(|(_, body)| body));
        bodies.map(Vec::len).sum::<usize>() + more <= MAX_BYTES
    }

    pub(crate) fn store(&self, tx: &Tx, run: RunKey, now: Time) -> Result<()> {
        self.blobs.iter().try_for_each(|(digest, bytes)| tx.put_blob(digest.as_str(), bytes, now.0))?;
        self.answers.iter().try_for_each(|(name, body)| tx.set(JOURNAL, name, Some(run), body))
    }
}
