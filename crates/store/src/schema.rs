//! Brings a database up to this version's schema, and proves the key before anything changes.

use crate::key::{Key, KeySource};
use crate::sql::{Access, Connection};
use crate::store::transact;
use crate::{Error, Result};

/// A released migration is never edited: the next change is a new file.
const MIGRATIONS: &[&str] = &[include_str!("../migrations/1.sql")];
const KNOWN: u32 = MIGRATIONS.len() as u32;

/// The row that only the right key opens.
const PROOF: &str = "meta/key";

pub(crate) fn prepare(db: &dyn Connection, source: &KeySource) -> Result<Key> {
    if known_version(db)? == KNOWN {
        return proven_key(db, source);
    }
    transact(db, Access::Write, || {
        // Another process may have got here first.
        let found = known_version(db)?;
        let key = if found == 0 { source.load_or_make()? } else { proven_key(db, source)? };
        for (script, version) in MIGRATIONS.iter().zip(1..).skip(found as usize) {
            db.migrate(script, version)?;
        }
        if found == 0 {
            let proof = key.seal(PROOF, &[])?;
            db.send("INSERT INTO meta VALUES ('key', $1)", &[(&proof).into()])?;
        }
        Ok(key)
    })
}

/// The schema's version, unless a newer pawl made it.
pub(crate) fn known_version(db: &dyn Connection) -> Result<u32> {
    match db.version()? {
        found if found > KNOWN => Err(Error::Newer { found, known: KNOWN }),
        found => Ok(found),
    }
}

fn proven_key(db: &dyn Connection, source: &KeySource) -> Result<Key> {
    let key = source.load()?;
    let mut proven = false;
    db.run("SELECT body FROM meta WHERE name = 'key'", &[], &mut |row| {
        proven = key.open(PROOF, row(0).bytes()).is_ok();
        Ok(())
    })?;
    if proven { Ok(key) } else { Err(Error::WrongKey(source.describe())) }
}
