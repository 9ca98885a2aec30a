//! The Postgres connection.
//!
//! Writers take turns by one advisory lock, as they do in SQLite, so the store's logic is the same on both.
//! A statement that gives no rows is sent without waiting, so a transaction costs a round trip for each
//! read and one to commit.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::error::Error as _;
use std::io;
use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use futures_executor::block_on;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryStreamExt};
use tokio::runtime::{Builder, Handle};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{FromSql, ToSql, Type};
use tokio_postgres::{Client, Statement};

use crate::address::{Address, chain};
use crate::sql::{Access, Cell, Connection, Row, text};
use crate::{Error, Result};

/// Its key is "pawl" in ASCII. Advisory locks are per database.
const LOCK: &str = "SELECT pg_advisory_xact_lock(1885435756)";
/// A session's `application_name` is this and its process's name.
const APPLICATION: &str = "pawl ";
/// How many statements may await their answers.
const PIPELINE: usize = 512;

/// Every statement finds its rows by an index, so a plan that was made while a table was small stays good.
/// The server drops a client whose machine has gone, as the client does a server. It must not drop one that is only
/// idle, which would then count as dead, or cancel a wait for the lock. Older servers lack some of those limits.
const SETTINGS: &str = "
    SELECT set_config(name, '0', false) FROM pg_settings
        WHERE name IN ('statement_timeout', 'idle_session_timeout', 'transaction_timeout');
    SET search_path = pawl; SET synchronous_commit = on; SET lock_timeout = '60s';
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET plan_cache_mode = force_generic_plan; SET jit = off;
    SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_user_timeout = 60000;";

/// Runs the sockets of every connection. Callers only wait on channels, so they may be on any thread.
static RUNTIME: LazyLock<io::Result<Handle>> = LazyLock::new(|| {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    let thread = std::thread::Builder::new().name("pawl-postgres".into());
    thread.spawn(move || runtime.block_on(std::future::pending::<()>())).map(|_| handle)
});

pub(crate) struct Postgres {
    client: Arc<Client>,
    label: String,
    /// Tells its session from any other that a pooler might put in its place.
    mark: String,
    statements: RefCell<HashMap<String, Statement>>,
    /// The statements that were sent and not yet waited for, oldest first.
    unanswered: RefCell<VecDeque<BoxFuture<'static, Result<u64, tokio_postgres::Error>>>>,
    /// What broke the open transaction. The server would answer its `COMMIT` by rolling back, with no error.
    failure: RefCell<Option<Error>>,
}

impl Postgres {
    /// Connects as the process `name`. A write that stalls for `patience` is cut off, to let others go on.
    pub(crate) fn connect(address: &Address, name: &str, patience: Duration) -> Result<Self> {
        let (mut config, tls, label) = (address.config.clone(), address.tls.clone(), address.label.clone());
        config.application_name(format!("{APPLICATION}{name}"));
        let unreachable = |cause: String| Error::Unreachable { server: label.clone(), cause };
        let runtime = RUNTIME.as_ref().map_err(|error| unreachable(error.to_string()))?;
        // The client's own limit covers only the TCP handshake.
        let limit = config.get_connect_timeout().copied().unwrap_or_default();
        let limit = limit.saturating_mul(config.get_hosts().len() as u32);
        let mark = getrandom::u64().map_err(|error| unreachable(error.to_string()))?.to_string();
        let connecting = runtime.spawn(async move { tokio::time::timeout(limit, config.connect(tls)).await });
        let (client, connection) = match block_on(connecting) {
            Ok(Ok(connected)) => connected.map_err(|error| refusal(&label, &error))?,
            Ok(Err(_)) | Err(_) => return Err(unreachable("it does not answer".into())),
        };
        runtime.spawn(connection);
        let (statements, unanswered, failure) = Default::default();
        let db = Self { client: Arc::new(client), label, mark, statements, unanswered, failure };
        db.script(&format!(
            "{SETTINGS} SET idle_in_transaction_session_timeout = {}; SET pawl.mark = '{}'",
            patience.as_millis(),
            db.mark
        ))?;
        Ok(db)
    }

    /// Makes pawl's schema, with no table but the one that holds its version.
    pub(crate) fn found(&self) -> Result<()> {
        self.script(&format!(
            "DO $$ BEGIN
                IF to_regclass('pawl.version') IS NOT NULL THEN RETURN; END IF;
                {};
                IF to_regnamespace('pawl') IS NULL THEN CREATE SCHEMA pawl; END IF;
                CREATE TABLE IF NOT EXISTS pawl.version AS SELECT 0::BIGINT AS number;
            END $$",
            LOCK.replace("SELECT", "PERFORM")
        ))
    }

    fn script(&self, sql: &str) -> Result<()> {
        self.settle()?;
        block_on(self.client.batch_execute(sql)).map_err(|error| self.fail(&error))
    }

    fn prepare(&self, sql: &str) -> Result<Statement> {
        if let Some(statement) = self.statements.borrow().get(sql) {
            return Ok(statement.clone());
        }
        self.settle()?;
        let statement = block_on(self.client.prepare(sql)).map_err(|error| self.fail(&error))?;
        self.statements.borrow_mut().insert(sql.into(), statement.clone());
        Ok(statement)
    }

    /// Sends a statement, and gives what waits for its answer.
    fn request<T: Send + 'static, F>(
        &self,
        sql: &str,
        params: &[Cell],
        call: impl FnOnce(Arc<Client>, Statement, Vec<Parameter>) -> F,
    ) -> Result<BoxFuture<'static, T>>
    where
        F: Future<Output = T> + Send + 'static,
    {
        let statement = self.prepare(sql)?;
        let params =
            params.iter().zip(statement.params()).map(|(cell, kind)| parameter(*cell, kind)).collect();
        let mut answer = call(self.client.clone(), statement, params).boxed();
        // The client sends a request when it is first polled.
        Ok(match answer.poll_unpin(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(answer) => std::future::ready(answer).boxed(),
            Poll::Pending => answer,
        })
    }

    /// Waits for all that was sent, and gives the first failure.
    fn settle(&self) -> Result<()> {
        let answers = self.unanswered.take().into_iter().map(block_on);
        let failure = answers.fold(None, |first, answer| first.or(answer.err()));
        failure.map_or(Ok(()), |error| Err(self.fail(&error)))
    }

    /// Notes a failure, and gives the transaction's first one, which is the cause of the rest.
    fn fail(&self, error: &tokio_postgres::Error) -> Error {
        self.failure.borrow_mut().get_or_insert_with(|| self.classify(error)).clone()
    }

    fn classify(&self, error: &tokio_postgres::Error) -> Error {
        let (server, cause) = (self.label.clone(), cause(error));
        match error.code() {
            Some(&SqlState::UNIQUE_VIOLATION) => Error::Conflict,
            Some(&SqlState::DISK_FULL) => Error::Full(server.into()),
            Some(&SqlState::LOCK_NOT_AVAILABLE) => Error::Busy(server.into()),
            Some(&SqlState::INVALID_SQL_STATEMENT_NAME | &SqlState::DUPLICATE_PSTATEMENT) => {
                Error::Pooled(server)
            }
            Some(&SqlState::DATA_CORRUPTED | &SqlState::INDEX_CORRUPTED) => {
                Error::Corrupt { path: server.into(), cause }
            }
            Some(&SqlState::INSUFFICIENT_PRIVILEGE | &SqlState::READ_ONLY_SQL_TRANSACTION) => {
                Error::Refused { server, cause }
            }
            _ if is_outage(error) => Error::Unreachable { server, cause },
            _ => Error::Io { path: server.into(), cause },
        }
    }
}

impl Connection for Postgres {
    fn begin(&self, access: Access) -> Result<()> {
        self.failure.take();
        match access {
            Access::Read => self.send("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY", &[]),
            // Each statement after the lock sees all that the last writer committed.
            Access::Write => self.send("BEGIN ISOLATION LEVEL READ COMMITTED", &[]).and(self.send(LOCK, &[])),
        }
    }

    fn commit(&self, access: Access) -> Result<()> {
        self.send("COMMIT", &[])?;
        if access == Access::Write {
            self.settle()?;
        }
        self.failure.take().map_or(Ok(()), Err)
    }

    fn roll_back(&self) {
        let _ = self.settle();
        let _ = self.script("ROLLBACK");
        self.failure.take();
    }

    fn run(&self, sql: &str, params: &[Cell], each: &mut dyn FnMut(Row) -> Result<()>) -> Result<()> {
        let rows = self.request(sql, params, async |client, statement, params| {
            client.query_raw(&statement, params).await
        })?;
        self.settle()?;
        let mut rows = pin!(block_on(rows).map_err(|error| self.fail(&error))?);
        while let Some(row) = block_on(rows.try_next()).map_err(|error| self.fail(&error))? {
            each(&|column| row.try_get(column).unwrap_or(Cell::Null))?;
        }
        Ok(())
    }

    fn send(&self, sql: &str, params: &[Cell]) -> Result<()> {
        if self.unanswered.borrow().len() >= PIPELINE {
            self.settle()?;
        }
        let answer = self.request(sql, params, async |client, statement, params| {
            client.execute_raw(&statement, params).await
        })?;
        self.unanswered.borrow_mut().push_back(answer);
        Ok(())
    }

    /// Every write asks this first, so it also sees that the session is still this connection's own. Were
    /// sessions shared, a live process would be missing from [`Connection::sessions`].
    fn version(&self) -> Result<u32> {
        let mut version = 0;
        self.run("SELECT number, current_setting('pawl.mark', true) FROM pawl.version", &[], &mut |row| {
            version = row(0).number().try_into().unwrap_or(u32::MAX);
            if row(1).text() == Some(&self.mark) { Ok(()) } else { Err(Error::Pooled(self.label.clone())) }
        })?;
        Ok(version)
    }

    /// Text is kept as bytes: it then sorts as in SQLite, and may hold any character, in any database.
    fn migrate(&self, script: &str, version: u32) -> Result<()> {
        let script = script.replace("BYTES", "BYTEA").replace("TEXT", "BYTEA");
        let script = script.replace("NUMBER_KEY", "BIGINT PRIMARY KEY");
        self.script(&format!("{script}; UPDATE version SET number = {version}"))
    }

    fn compact(&mut self) -> Result<()> {
        self.script("VACUUM runs, events, blobs, entries")
    }

    fn sessions(&self) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT application_name FROM pg_stat_activity WHERE datname = current_database()";
        let mut names = Vec::new();
        self.run(sql, &[], &mut |row| {
            names.extend(text(row, 0).strip_prefix(APPLICATION).map(String::from));
            Ok(())
        })?;
        Ok(names)
    }

    fn is_open(&self) -> bool {
        !self.client.is_closed()
    }
}

type Parameter = Box<dyn ToSql + Send + Sync>;

fn parameter(cell: Cell, kind: &Type) -> Parameter {
    match cell {
        Cell::Null if *kind == Type::INT8 => Box::new(None::<i64>),
        Cell::Null => Box::new(None::<Vec<u8>>),
        Cell::Number(number) => Box::new(number),
        Cell::Text(text) => Box::new(text.as_bytes().to_vec()),
        Cell::Bytes(bytes) => Box::new(bytes.to_vec()),
    }
}

impl<'a> FromSql<'a> for Cell<'a> {
    fn from_sql(kind: &Type, raw: &'a [u8]) -> Result<Self, Box<dyn std::error::Error + Send + Sync>> {
        Ok(match *kind {
            Type::INT8 => Self::Number(i64::from_sql(kind, raw)?),
            Type::INT4 => Self::Number(i32::from_sql(kind, raw)?.into()),
            _ => Self::Bytes(raw),
        })
    }

    fn from_sql_null(_: &Type) -> Result<Self, Box<dyn std::error::Error + Send + Sync>> {
        Ok(Self::Null)
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

/// Why a connection was not made: the server is away, or it or its certificate is not the one that was meant.
fn refusal(server: &str, error: &tokio_postgres::Error) -> Error {
    let (server, cause) = (server.into(), cause(error));
    if is_outage(error) { Error::Unreachable { server, cause } } else { Error::Refused { server, cause } }
}

/// Whether it may pass by itself: a lost connection, or a server that is full, starting or stopping.
fn is_outage(error: &tokio_postgres::Error) -> bool {
    let broke = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
    match error.code() {
        Some(&SqlState::TOO_MANY_CONNECTIONS | &SqlState::IDLE_IN_TRANSACTION_SESSION_TIMEOUT) => true,
        Some(state) => state.code().starts_with("08") || state.code().starts_with("57P"),
        // A certificate that is not trusted comes as invalid data.
        None => error.is_closed() || broke.is_some_and(|broke| broke.kind() != io::ErrorKind::InvalidData),
    }
}

fn cause(error: &tokio_postgres::Error) -> String {
    error.as_db_error().map_or_else(|| chain(error), |error| error.message().into())
}
