//! Connections and transactions.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::address::Address;
use crate::key::{Key, KeySource};
use crate::postgres::Postgres;
use crate::sql::{Access, Cell, Connection, Row};
use crate::sqlite::Sqlite;
use crate::{Error, Result, schema};

/// How many connections serve reads, so that a burst of threads cannot use up a server's.
const READERS: usize = 4;
/// How long a read waits for one of those. It then opens another, since their reads may be waiting for it.
const READER_WAIT: Duration = Duration::from_millis(100);

/// An open store. Threads share it, and any number of processes may have it open.
pub struct Store {
    place: Place,
    key: Key,
    writer: Mutex<Box<dyn Connection>>,
    reconnections: AtomicU64,
    readers: Mutex<Readers>,
    reader_is_back: Condvar,
}

/// A Postgres database, and how this process uses it.
pub struct Server<'a> {
    pub url: &'a str,
    /// Used if the URL has none.
    pub password: Option<&'a str>,
    /// What [`Tx::sessions`] calls this process: up to 58 characters of ASCII.
    pub name: &'a str,
    /// How long this process may stall inside a write, and so hold up all others, before it is cut off.
    pub patience: Duration,
}

enum Place {
    /// The writer is the only connection.
    Memory,
    File(PathBuf),
    Server {
        address: Box<Address>,
        name: String,
        patience: Duration,
    },
}

#[derive(Default)]
struct Readers {
    idle: Vec<Box<dyn Connection>>,
    busy: usize,
}

impl Place {
    fn connect(&self, access: Access) -> Result<Box<dyn Connection>> {
        Ok(match self {
            Self::Memory => Box::new(Sqlite::open(Path::new(":memory:"))?),
            Self::File(path) => Box::new(Sqlite::open(path)?),
            Self::Server { address, name, .. } if access == Access::Read => {
                Box::new(Postgres::connect(address, name, Duration::ZERO)?)
            }
            Self::Server { address, name, patience } => {
                let db = Postgres::connect(address, name, *patience)?;
                db.found()?;
                Box::new(db)
            }
        })
    }
}

impl Store {
    /// Opens the SQLite file at `path`, making or migrating it as needed. Its folder must exist.
    pub fn open(path: &Path, key: &KeySource) -> Result<Self> {
        // SQLite gives its log the mode of the file. An existing file is not opened here, since closing
        // it would drop the locks that this process holds on it.
        match File::options().write(true).create_new(true).mode(0o600).open(path) {
            Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => Err(Error::io(path, &error)),
            _ => Self::at(Place::File(path.into()), key),
        }
    }

    /// Opens the store in a Postgres database, making or migrating its schema `pawl` as needed.
    pub fn connect(server: &Server, key: &KeySource) -> Result<Self> {
        let address = Box::new(Address::parse(server.url, server.password)?);
        let store =
            Self::at(Place::Server { address, name: server.name.into(), patience: server.patience }, key)?;
        // A pooler that shares sessions shows itself once there are two connections, so before anything is stored.
        store.read(|tx| tx.db.version())?;
        store.writer()?.version()?;
        Ok(store)
    }

    /// A store that ends with this value, for simulations.
    pub fn in_memory() -> Result<Self> {
        Self::at(Place::Memory, &KeySource::Variable("0".repeat(64)))
    }

    fn at(place: Place, key: &KeySource) -> Result<Self> {
        let writer = place.connect(Access::Write)?;
        let key = schema::prepare(&*writer, key)?;
        let (reconnections, readers, reader_is_back) = Default::default();
        Ok(Self { place, key, writer: writer.into(), reconnections, readers, reader_is_back })
    }

    /// Whether other machines may have it open.
    pub fn is_shared(&self) -> bool {
        matches!(self.place, Place::Server { .. })
    }

    /// How often it has lost its server, and found it again to write.
    pub fn reconnections(&self) -> u64 {
        self.reconnections.load(Ordering::Relaxed)
    }

    /// Runs `work` as the only writer, and commits if it succeeds. A transaction that writes nothing
    /// costs no sync. Transactions do not nest.
    pub fn write<T, E: From<Error>>(&self, work: impl FnOnce(&Tx) -> Result<T, E>) -> Result<T, E> {
        let writer = self.writer()?;
        transact(&**writer, Access::Write, || {
            // A newer pawl may have migrated the store while this one had it open.
            schema::known_version(&**writer)?;
            work(&Tx::new(&**writer, &self.key))
        })
    }

    /// Runs `work`, which must not write, on one snapshot. It holds up no writer.
    pub fn read<T, E: From<Error>>(&self, work: impl FnOnce(&Tx) -> Result<T, E>) -> Result<T, E> {
        if matches!(self.place, Place::Memory) {
            return self.write(work);
        }
        let mut loan = self.lend();
        let db = loan.db.take().filter(|db| db.is_open());
        let db = &**loan.db.insert(db.map_or_else(|| self.place.connect(Access::Read), Ok)?);
        transact(db, Access::Read, || work(&Tx::new(db, &self.key)))
    }

    /// Frees the space of deleted rows.
    pub fn compact(&self) -> Result<()> {
        self.writer()?.compact()
    }

    fn writer(&self) -> Result<MutexGuard<'_, Box<dyn Connection>>> {
        let mut writer = self.writer.lock();
        if !writer.is_open() {
            *writer = self.place.connect(Access::Write)?;
            self.reconnections.fetch_add(1, Ordering::Relaxed);
        }
        Ok(writer)
    }

    fn lend(&self) -> Loan<'_> {
        let mut readers = self.readers.lock();
        let are_all_out = |readers: &mut Readers| readers.idle.is_empty() && readers.busy >= READERS;
        self.reader_is_back.wait_while_for(&mut readers, are_all_out, READER_WAIT);
        readers.busy += 1;
        Loan { store: self, db: readers.idle.pop() }
    }
}

/// The right to a connection for reading, and the connection once there is one.
struct Loan<'a> {
    store: &'a Store,
    db: Option<Box<dyn Connection>>,
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        let mut readers = self.store.readers.lock();
        readers.busy -= 1;
        if readers.idle.len() < READERS {
            readers.idle.extend(self.db.take());
        }
        self.store.reader_is_back.notify_one();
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
            self.0.roll_back();
        }
    }
    let open = Open(db);
    db.begin(access)?;
    let value = work()?;
    db.commit(access)?;
    std::mem::forget(open);
    Ok(value)
}

/// An open transaction. An error must end it, and that of a write may show only later in it.
pub struct Tx<'a> {
    pub(crate) db: &'a dyn Connection,
    pub(crate) key: &'a Key,
    /// The last sequence number, once it has been read. Nobody else can change it meanwhile.
    pub(crate) sequence: std::cell::Cell<Option<u64>>,
}

impl<'a> Tx<'a> {
    fn new(db: &'a dyn Connection, key: &'a Key) -> Self {
        Self { db, key, sequence: None.into() }
    }

    pub(crate) fn execute(&self, sql: &str, params: &[Cell]) -> Result<()> {
        self.db.send(sql, params)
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
