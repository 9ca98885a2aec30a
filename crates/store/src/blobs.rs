//! Large values, each stored once under the digest of its content.
//!
//! A value is kept in parts, because sealing and writing a row each copy all of it.

use crate::sql::text;
use crate::{Error, Result, Tx};

const PART: usize = 1 << 20;

impl Tx<'_> {
    /// Stores `bytes` under their `digest`. Storing them again notes the time, and repairs a damaged copy.
    pub fn put_blob(&self, digest: &str, bytes: &[u8], at: u64) -> Result<()> {
        let sql = "INSERT INTO blobs VALUES ($1, $2, $3, $4)
                   ON CONFLICT (digest, part) DO UPDATE SET at = excluded.at, body = excluded.body";
        // The last part is never full, so that a value that has lost its end can be told from a whole one.
        let (full, last) = bytes.split_at(bytes.len() - bytes.len() % PART);
        for (part, bytes) in (0..).zip(full.chunks(PART).chain([last])) {
            let body = self.key.seal(&name(digest, part), bytes)?;
            self.execute(sql, &[digest.into(), part.into(), at.into(), (&body).into()])?;
        }
        Ok(())
    }

    /// The bytes that were stored under `digest`.
    pub fn blob(&self, digest: &str) -> Result<Option<Vec<u8>>> {
        let (mut bytes, mut parts) = (Vec::new(), 0);
        self.db.run(
            "SELECT body FROM blobs WHERE digest = $1 ORDER BY part",
            &[digest.into()],
            &mut |row| {
                bytes.extend(self.key.open(&name(digest, parts), row(0).bytes())?);
                parts += 1;
                Ok(())
            },
        )?;
        match parts {
            0 => Ok(None),
            _ if bytes.len() == parts as usize * PART => Err(Error::Damaged(name(digest, parts))),
            _ => Ok(Some(bytes)),
        }
    }

    /// The digests of the blobs that were last stored no later than `at`.
    pub fn blobs_until(&self, at: u64) -> Result<Vec<String>> {
        self.all("SELECT DISTINCT digest FROM blobs WHERE at <= $1 ORDER BY digest", &[at.into()], |row| {
            Ok(text(row, 0))
        })
    }

    /// Deletes a blob, and gives the bytes that it took up.
    pub fn delete_blob(&self, digest: &str) -> Result<u64> {
        let sql = "DELETE FROM blobs WHERE digest = $1 RETURNING length(body)";
        Ok(self.all(sql, &[digest.into()], |row| Ok(row(0).number()))?.into_iter().sum())
    }
}

fn name(digest: &str, part: u64) -> String {
    format!("blobs/{digest}/{part}")
}
