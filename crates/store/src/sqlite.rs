//! The SQLite connection: a write-ahead log that is synced at every commit.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{ErrorCode, OpenFlags, ffi};

use crate::sql::{Access, Cell, Connection, Row};
use crate::{Error, Result};

/// A sync that grows a file costs far more than one that overwrites, so the log is kept short and reused.
const SETTINGS: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA wal_autocheckpoint = 256;
    PRAGMA journal_size_limit = 4194304;";

pub(crate) struct Sqlite {
    db: rusqlite::Connection,
    path: PathBuf,
    /// What made SQLite end the open transaction by itself. Each later statement would be committed alone.
    failure: RefCell<Option<Error>>,
}

impl Sqlite {
    /// Opens the file at `path`, which exists, or with `:memory:` a database of its own.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let db = rusqlite::Connection::open_with_flags(path, flags);
        let mut db = db.map_err(|error| classify(path, &error))?;
        db.busy_handler(Some(wait_for_turn)).map_err(|error| classify(path, &error))?;
        // Otherwise a statement is compiled again whenever its `LIMIT` or the end of its range is bound.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)
            .map_err(|error| classify(path, &error))?;
        db.set_prepared_statement_cache_capacity(64);
        let sqlite = Self { db, path: path.into(), failure: RefCell::default() };
        // The first change to WAL mode can find the file busy without asking the handler.
        let mut tries = 0;
        loop {
            match sqlite.script(SETTINGS) {
                Err(Error::Busy(_)) if wait_for_turn(tries) => tries += 1,
                result => return result.map(|()| sqlite),
            }
        }
    }

    fn script(&self, sql: &str) -> Result<()> {
        self.db.execute_batch(sql).map_err(|error| classify(&self.path, &error))
    }

    /// Empties the log, unless a reader still needs it.
    fn empty_log(&mut self) -> Result<()> {
        let impatient = self.db.busy_handler(Some(|_| false));
        let emptied = impatient.and_then(|()| self.db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)"));
        self.db.busy_handler(Some(wait_for_turn)).and(emptied).map_err(|error| classify(&self.path, &error))
    }

    fn fail(&self, error: &rusqlite::Error) -> Error {
        let error = classify(&self.path, error);
        self.failure.replace(self.db.is_autocommit().then(|| error.clone()));
        error
    }
}

/// SQLite's own handler backs off to 100 ms, and so would starve beside a process that commits without a break.
fn wait_for_turn(tries: i32) -> bool {
    std::thread::sleep(Duration::from_micros(if tries < 100 { 200 } else { 1000 }));
    tries < 60_000
}

impl Connection for Sqlite {
    fn begin(&self, access: Access) -> Result<()> {
        let sql = match access {
            Access::Read => "BEGIN",
            Access::Write => "BEGIN IMMEDIATE",
        };
        self.send(sql, &[])
    }

    fn commit(&self, _: Access) -> Result<()> {
        self.send("COMMIT", &[])
    }

    fn roll_back(&self) {
        let _ = self.script("ROLLBACK");
        self.failure.take();
    }

    fn run(&self, sql: &str, params: &[Cell], each: &mut dyn FnMut(Row) -> Result<()>) -> Result<()> {
        self.failure.borrow().clone().map_or(Ok(()), Err)?;
        let failed = |error| self.fail(&error);
        let mut statement = self.db.prepare_cached(sql).map_err(failed)?;
        // SQLite numbers `$n` by first appearance, so each is bound by its name.
        for place in 1..=statement.parameter_count() {
            let n = statement.parameter_name(place).and_then(|name| name[1..].parse::<usize>().ok());
            let value = match n.and_then(|n| params.get(n - 1)) {
                None | Some(Cell::Null) => ValueRef::Null,
                Some(Cell::Number(number)) => ValueRef::Integer(*number),
                Some(Cell::Text(text)) => ValueRef::Text(text.as_bytes()),
                Some(Cell::Bytes(bytes)) => ValueRef::Blob(bytes),
            };
            statement.raw_bind_parameter(place, value).map_err(failed)?;
        }
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next().map_err(failed)? {
            each(&|column| match row.get_ref(column) {
                Ok(ValueRef::Integer(number)) => Cell::Number(number),
                Ok(ValueRef::Text(text)) => str::from_utf8(text).ok().into(),
                Ok(ValueRef::Blob(bytes)) => Cell::Bytes(bytes),
                Ok(ValueRef::Null | ValueRef::Real(_)) | Err(_) => Cell::Null,
            })?;
        }
        Ok(())
    }

    fn version(&self) -> Result<u32> {
        let version = self.db.prepare_cached("PRAGMA user_version");
        let version = version.and_then(|mut statement| statement.query_row([], |row| row.get(0)));
        version.map_err(|error| classify(&self.path, &error))
    }

    fn migrate(&self, script: &str, version: u32) -> Result<()> {
        let script = script.replace("BYTES", "BLOB").replace("NUMBER_KEY", "INTEGER PRIMARY KEY");
        self.script(&format!("{script}; PRAGMA user_version = {version}"))
    }

    fn compact(&mut self) -> Result<()> {
        // This takes room for two more copies, one of them in the log. Without it, free pages are still reused.
        match self.script("VACUUM") {
            Ok(()) | Err(Error::Full(_)) => self.empty_log(),
            Err(error) => Err(error),
        }
    }
}

fn classify(path: &Path, error: &rusqlite::Error) -> Error {
    let (path, cause) = (path.to_owned(), error.to_string());
    let Some(failure) = error.sqlite_error() else { return Error::Io { path, cause } };
    match (failure.code, failure.extended_code.get()) {
        (ErrorCode::DiskFull, _) | (_, ffi::SQLITE_IOERR_SHMSIZE) => Error::Full(path),
        (ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied, _) => {
            Error::ReadOnly(path)
        }
        (ErrorCode::DatabaseBusy, _) => Error::Busy(path),
        (ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase, _) => Error::Corrupt { path, cause },
        (ErrorCode::ConstraintViolation, _) => Error::Conflict,
        _ => Error::Io { path, cause },
    }
}
