//! Large values, each stored once under the digest of its content.

use crate::sql::text;
use crate::{Result, Tx};

impl Tx<'_> {
    /// Stores `bytes` under their `digest`. Storing them again notes the time, and repairs a damaged copy.
    pub fn put_blob(&self, digest: &str, bytes: &[u8], at: u64) -> Result<()> {
        let body = self.key.seal(&name(digest), bytes)?;
        let sql = "INSERT INTO blobs VALUES ($1, $2, $3)
                   ON CONFLICT (digest) DO UPDATE SET at = excluded.at, body = excluded.body";
        self.execute(sql, &[digest.into(), at.into(), (&body).into()])
    }

    /// The bytes that were stored under `digest`.
    pub fn blob(&self, digest: &str) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT body FROM blobs WHERE digest = $1";
        self.one(sql, &[digest.into()], |row| self.key.open(&name(digest), row(0).bytes()))
    }

    /// The digests of the blobs that were last stored no later than `at`.
    pub fn blobs_until(&self, at: u64) -> Result<Vec<String>> {
        self.all("SELECT digest FROM blobs WHERE at <= $1", &[at.into()], |row| Ok(text(row, 0)))
    }

    /// Deletes a blob, and gives the bytes that it took up.
    pub fn delete_blob(&self, digest: &str) -> Result<u64> {
        self.number("DELETE FROM blobs WHERE digest = $1 RETURNING length(body)", &[digest.into()])
    }
}

fn name(digest: &str) -> String {
    format!("blobs/{digest}")
}
