//! Connections and transactions.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use crate::key::{Key, KeySource};
use crate::sql::{Access, Cell, Connection, Row};
use crate::sqlite::Sqlite;
use crate::{Error, Result, schema};

/// An open store. Threads share it, and any number of processes may have it open.
pub struct Store {
    /// None if it lives in memory, where the writer is the only connection.
    path: Option<PathBuf>,
    key: Key,
    writer: Mutex<Box<dyn Connection>>,
    readers: Mutex<Vec<Box<dyn Connection>>>,
}

impl Store {
    /// Opens the SQLite file at `path`, making or migrating it as needed. Its folder must exist.
    pub fn open(path: &Path, key: &KeySource) -> Result<Self> {
        // SQLite gives its log the mode of the file. An existing file is not opened here, since closing
        // it would drop the locks that this process holds on it.
        match File::options().write(true).create_new(true).mode(0o600).open(path) {
            Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => Err(Error::io(path, &error)),
            _ => Self::on(Sqlite::open(path)?, Some(path.into()), key),
        }
    }

    /// A store that ends with this value, for simulations.
    pub fn in_memory() -> Result<Self> {
        Self::on(Sqlite::open(Path::new(":memory:"))?, None, &KeySource::Variable("0".repeat(64)))
    }

    fn on(writer: Sqlite, path: Option<PathBuf>, key: &KeySource) -> Result<Self> {
        let key = schema::prepare(&writer, key)?;
        Ok(Self { path, key, writer: Mutex::new(Box::new(writer)), readers: Mutex::default() })
    }

    /// Runs `work` as the only writer, and commits if it succeeds. A transaction that writes nothing
    /// costs no sync. Transactions do not nest.
    pub fn write<T, E: From<Error>>(&self, work: impl FnOnce(&Tx) -> Result<T, E>) -> Result<T, E> {
        let writer = self.writer.lock();
        transact(&**writer, Access::Write, || {
            // A newer pawl may have migrated the store while this one had it open.
            schema::known_version(&**writer)?;
            work(&Tx { db: &**writer, key: &self.key })
        })
    }

    /// Runs `work`, which must not write, on one snapshot. It holds up no writer.
    pub fn read<T, E: From<Error>>(&self, work: impl FnOnce(&Tx) -> Result<T, E>) -> Result<T, E> {
        let Some(path) = &self.path else { return self.write(work) };
        let idle = self.readers.lock().pop();
        let db = match idle {
            Some(db) => db,
            None => Box::new(Sqlite::open(path)?),
        };
        let result = transact(&*db, Access::Read, || work(&Tx { db: &*db, key: &self.key }));
        self.readers.lock().push(db);
        result
    }

    /// Gives the space of deleted rows back to the system.
    pub fn compact(&self) -> Result<()> {
        self.writer.lock().compact()
    }
}

pub(crate) fn transact<T, E: From<Error>>(
    db: &dyn Connection,
    access: Access,
    work: impl FnOnce() -> Result<T, E>,
) -> Result<T, E> {
    struct Open<'a>(&'a dyn Connection);
    impl Drop for Open<'_> {
        fn drop(&mut self) {
            // This fails only where the database has already rolled back, as it does on a full disk.
            let _ = self.0.run("ROLLBACK", &[], &mut |_| Ok(()));
        }
    }
    db.begin(access)?;
    let open = Open(db);
    let value = work()?;
    db.run("COMMIT", &[], &mut |_| Ok(()))?;
    std::mem::forget(open);
    Ok(value)
}

/// An open transaction. An error from a write must end it.
pub struct Tx<'a> {
    pub(crate) db: &'a dyn Connection,
    pub(crate) key: &'a Key,
}

impl Tx<'_> {
    pub(crate) fn execute(&self, sql: &str, params: &[Cell]) -> Result<()> {
        self.db.run(sql, params, &mut |_| Ok(()))
    }

    pub(crate) fn all<T>(
        &self,
        sql: &str,
        params: &[Cell],
        read: impl Fn(Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut found = Vec::new();
        self.db.run(sql, params, &mut |row| read(row).map(|value| found.push(value)))?;
        Ok(found)
    }

    pub(crate) fn one<T>(
        &self,
        sql: &str,
        params: &[Cell],
        read: impl Fn(Row) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(sql, params, read)?.pop())
    }

    pub(crate) fn number(&self, sql: &str, params: &[Cell]) -> Result<u64> {
        Ok(self.one(sql, params, |row| Ok(row(0).number()))?.unwrap_or(0))
    }
}
