//! A step's only way to show or keep anything. Every known secret is redacted on the way through.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use pawl_core::Artifact;
use pawl_evidence::{Digest, Record, Scope};
use pawl_sandbox::Cancel;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Error, Host, Put, Row, Secrets, Shelf};

/// A typed, redacting view of a [`Host`], which also collects an attempt's artifacts.
pub struct Io<'a> {
    host: &'a dyn Host,
    secrets: &'a Secrets,
    artifacts: Mutex<Vec<Artifact>>,
    /// The end of what has been shown, where a secret may have begun.
    shown: Mutex<String>,
    /// When the run's `time` is spent.
    deadline: Option<Instant>,
}

impl pawl_code::Watch for Io<'_> {
    fn cancel(&self) -> &Cancel {
        self.host.cancel()
    }

    fn progress(&self, line: &str) {
        self.show(line);
    }

    fn time_left(&self) -> Duration {
        self.deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()))
    }
}

impl<'a> Io<'a> {
    /// A view of `host` that lets none of `secrets` through.
    pub fn new(host: &'a dyn Host, secrets: &'a Secrets) -> Self {
        Self { host, secrets, artifacts: Mutex::default(), shown: Mutex::default(), deadline: None }
    }

    /// The same, for work that may take only so long from now.
    pub(crate) fn within(self, time: Option<Duration>) -> Self {
        Self { deadline: time.and_then(|time| Instant::now().checked_add(time)), ..self }
    }

    /// Set when the attempt is to stop.
    pub fn cancel(&self) -> &'a Cancel {
        self.host.cancel()
    }

    /// Shows what the attempt is doing.
    pub fn progress(&self, line: &str) {
        self.show(line);
    }

    /// The same, and gives the line as it was shown.
    pub(crate) fn show<'l>(&self, line: &'l str) -> Cow<'l, str> {
        let line = self.secrets.redact_next(&mut self.shown.lock(), line);
        self.host.progress(&line);
        line
    }

    /// The text with that digest, unless it is gone or no longer matches it.
    pub fn blob(&self, digest: &Digest) -> Result<Option<String>, Error> {
        let bytes = self.host.blob(digest)?.filter(|bytes| Digest::of(bytes) == *digest);
        Ok(bytes.and_then(|bytes| String::from_utf8(bytes).ok()))
    }

    /// Keeps some text as an artifact of this attempt, in place of any other with that name.
    pub fn attach(&self, name: &str, text: &str) -> Result<Digest, Error> {
        let text = self.secrets.redact(text);
        let digest = self.host.put_blob(text.as_bytes())?;
        let mut artifacts = self.artifacts.lock();
        artifacts.retain(|artifact| artifact.name != name);
        artifacts.push(Artifact { name: name.into(), digest: digest.clone(), size: text.len() as u64 });
        Ok(digest)
    }

    /// Keeps a value on one of the host's shelves.
    pub fn keep(&self, shelf: Shelf, key: &str, value: &impl Serialize) -> Result<(), Error> {
        let mut value = serde_json::to_value(value).map_err(Error::internal)?;
        self.secrets.redact_value(&mut value);
        Ok(self.host.keep(shelf, key, &value)?)
    }

    /// The value under that key. One in a shape that this version cannot read counts as absent.
    pub fn kept<T: DeserializeOwned>(&self, shelf: Shelf, key: &str) -> Result<Option<T>, Error> {
        Ok(self.host.kept(shelf, key)?.and_then(|value| serde_json::from_value(value).ok()))
    }

    /// Adds a version to a row, if its latest is `expected`.
    pub fn put_row(
        &self,
        table: &str,
        id: &str,
        mut value: Value,
        expected: Option<u64>,
    ) -> Result<Put, Error> {
        self.secrets.redact_value(&mut value);
        Ok(self.host.put_row(table, id, &value, expected)?)
    }

    /// That version of a row, or its latest.
    pub fn row(&self, table: &str, id: &str, version: Option<u64>) -> Result<Option<Row>, Error> {
        Ok(self.host.row(table, id, version)?)
    }

    pub(crate) fn attest(&self, workflow: &str, scope: &Scope, records: &[Record]) -> Result<String, Error> {
        let mut records = serde_json::json!(records);
        self.secrets.redact_value(&mut records);
        let records: Vec<Record> = serde_json::from_value(records).map_err(Error::internal)?;
        Ok(self.host.attest(workflow, scope, &records)?)
    }

    pub(crate) fn steering(&self) -> Result<Option<String>, Error> {
        Ok(self.host.steering()?)
    }

    pub(crate) fn secrets(&self) -> &'a Secrets {
        self.secrets
    }

    pub(crate) fn artifacts(&self) -> Vec<Artifact> {
        self.artifacts.lock().clone()
    }

    /// Takes on the artifacts of an attempt that this one resumes.
    pub(crate) fn adopt(&self, artifacts: Vec<Artifact>) {
        self.artifacts.lock().extend(artifacts);
    }
}
