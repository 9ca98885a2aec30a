//! One promise a test, each on an empty store.

mod conformance;
mod differential;
mod file;
mod server;

use std::path::PathBuf;
use std::time::Duration;

use pawl_testkit::Postgres;
use tempfile::TempDir;

use crate::{Error, KeySource, Result, RunRow, Server, Store};

/// Where a store lies, and its key file.
struct Place {
    folder: TempDir,
    url: Option<String>,
}

impl Place {
    fn file() -> Self {
        Self { folder: TempDir::new().unwrap(), url: None }
    }

    /// It empties the server.
    fn on(server: &Postgres) -> Self {
        server.sql("DROP SCHEMA IF EXISTS pawl CASCADE");
        Self { url: Some(server.url()), ..Self::file() }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn open_with(&self, key: &KeySource) -> Result<Store> {
        match &self.url {
            Some(url) => Store::connect(&at(url), key),
            None => Store::open(&self.path("pawl.db"), key),
        }
    }

    fn try_open(&self) -> Result<Store> {
        self.open_with(&KeySource::File(self.path("key")))
    }

    fn open(&self) -> Store {
        self.try_open().unwrap()
    }
}

fn postgres() -> Option<Postgres> {
    Postgres::start(&std::env::temp_dir())
}

fn at(url: &str) -> Server<'_> {
    Server { url, password: None, name: "test", patience: Duration::from_secs(180) }
}

fn add(store: &Store, id: &str, batches: &[&str]) -> RunRow {
    let added = store.write(|tx| {
        let run = tx.add_run(id)?.unwrap();
        tx.save_run(&run, id.as_bytes())?;
        for (first, body) in (0..).zip(batches) {
            tx.append(&run, first, body.as_bytes())?;
        }
        Ok::<_, Error>(run)
    });
    added.unwrap()
}

fn bodies(store: &Store, run: &RunRow) -> Vec<Result<String>> {
    let batches = store.read(|tx| tx.batches(run, 0, 100)).unwrap();
    batches.into_iter().map(|batch| batch.body.map(|body| String::from_utf8(body).unwrap())).collect()
}

fn sql(store: &Store, sql: &str) {
    store.write(|tx| tx.execute(sql, &[])).unwrap();
}
