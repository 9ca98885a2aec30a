//! The store as a step sees it.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::{Mutex, MutexGuard};
use pawl_core::{Fault, FaultKind, Verdict};
use pawl_evidence::{Attestation, Digest, Record, Scope};
use pawl_sandbox::Cancel;
use pawl_steps::{Host, HostError, Put, Row, Shelf};
use pawl_store::{Store, Tx, crash_point};
use serde_json::Value;

use crate::drive::RETRY;
use crate::engine::Inner;
use crate::memos::{Memos, STEERING};
use crate::pending::{JOURNAL, Pending};
use crate::schedule::{Claim, Finished};
use crate::{Engine, Error, RowView, RunSummary, limits, now, signing};

pub(crate) const CACHE: &str = "cache";

type Result<T> = std::result::Result<T, HostError>;

/// The host of one attempt, or of work outside any run, which has only blobs and the cache.
pub(crate) struct StoreHost<'a, P> {
    store: &'a Store,
    cancel: &'a Cancel,
    progress: P,
    claim: Option<&'a Claim>,
    /// How many rows the attempt has put.
    puts: AtomicU64,
    pending: Mutex<Pending>,
    /// Set once a write has found the disk full.
    full: OnceLock<pawl_store::Error>,
}

impl Engine {
    /// A host for work outside any run, such as taking a baseline.
    pub fn host<'a>(&'a self, cancel: &'a Cancel, progress: &'a (dyn Fn(&str) + Sync)) -> impl Host + 'a {
        StoreHost::new(&self.inner.store, cancel, progress, None)
    }
}

impl Inner {
    /// Carries out a claimed attempt, and gives a report that is fit to store.
    pub(crate) fn perform(&self, claim: &Claim) -> Finished {
        let fault = |kind, cause: String| Verdict::Fault(Fault::new(kind, cause));
        let host = StoreHost::new(
            &self.store,
            &claim.cancel,
            |line: &str| self.progress.say(claim, line),
            Some(claim),
        );
        let mut report = match host.outlast(|| Ok(claim.pins.setup(&self.store, &claim.run)?)) {
            Ok(setup) => self.steps.perform(&setup, &claim.attempt, &host),
            Err(error) => fault(FaultKind::Internal, error.to_string()).into(),
        };
        match (&report.verdict, host.full.get()) {
            // Another attempt would pay for its model call, and then meet the same disk.
            (Verdict::Fault(_), Some(full)) => {
                report.verdict = pawl_steps::Error::configuration(full).with_hint(full.hint()).into();
            }
            (Verdict::Done(done), _) => {
                if let Err(cause) = limits::check("the output", &done.output) {
                    report.verdict = fault(FaultKind::Policy, cause);
                }
            }
            _ => {}
        }
        self.progress.end(claim, &report.verdict);
        Finished {
            run: claim.run.clone(),
            attempt: claim.attempt.id,
            report,
            pending: host.pending.into_inner(),
        }
    }
}

impl<'a, P> StoreHost<'a, P> {
    fn new(store: &'a Store, cancel: &'a Cancel, progress: P, claim: Option<&'a Claim>) -> Self {
        Self {
            store,
            cancel,
            progress,
            claim,
            puts: 0.into(),
            pending: Mutex::default(),
            full: OnceLock::new(),
        }
    }

    fn claim(&self) -> Result<(&Claim, Memos<'_>)> {
        let claim = self.claim.ok_or("only an attempt of a run can keep this")?;
        Ok((claim, Memos { run: &claim.run, key: claim.key, attempt: claim.attempt.id }))
    }

    /// Waits for a server that is away, since the attempt would lose what it has paid for. So each write
    /// must bear being repeated after it took effect.
    fn outlast<T>(&self, mut access: impl FnMut() -> Result<T>) -> Result<T> {
        let is_outage = |error: &HostError| {
            matches!(error.downcast_ref(), Some(pawl_store::Error::Unreachable { .. }))
                || error.downcast_ref().is_some_and(Error::is_outage)
        };
        loop {
            match access() {
                Err(error) if is_outage(&error) && !self.cancel.wait(RETRY) => {}
                result => return result,
            }
        }
    }

    fn read<T>(&self, work: impl Fn(&Tx) -> Result<T>) -> Result<T> {
        self.outlast(|| self.store.read(&work))
    }

    /// An attempt that another has taken over may write nothing, so it cannot go on to act either.
    fn write<T>(&self, name: &str, work: impl Fn(&Tx) -> Result<T>) -> Result<T> {
        let mut pending = self.pending.lock();
        let fenced = |tx: &Tx| {
            if let Some(claim) = self.claim {
                if self.claim()?.1.is_fenced(tx)? {
                    self.cancel.cancel();
                    return Err("another process has taken this attempt over".into());
                }
                pending.store(tx, claim.key, now())?;
            }
            work(tx).inspect(|_| crash_point("before", name))
        };
        let value = self.outlast(|| self.store.write(fenced));
        match value.as_ref().map_err(|error| error.downcast_ref()) {
            Ok(_) => {
                *pending = Pending::default();
                crash_point("after", name);
            }
            Err(Some(full @ pawl_store::Error::Full(_))) => drop(self.full.set(full.clone())),
            Err(_) => {}
        }
        value
    }

    /// Where these bytes can wait for the attempt's next commit, if they can.
    fn room_for(&self, bytes: &[u8]) -> Option<MutexGuard<'_, Pending>> {
        Some(self.pending.lock()).filter(|pending| self.claim.is_some() && pending.has_room(bytes.len()))
    }

    /// An answer from a run that this one is a fork of, or else from the latest that was accepted.
    fn journal(&self, tx: &Tx, key: &str) -> Result<Option<Vec<u8>>> {
        let (claim, prefix) = (self.claim()?.0, format!("{}/", Digest::of(key)));
        let mut best = None;
        for entry in tx.list(JOURNAL, &prefix).or_else(damaged_is_absent)? {
            let run = &entry.name[prefix.len()..];
            let summary = tx.summary(run).or_else(damaged_is_absent)?;
            let summary = summary.map(|bytes| serde_json::from_slice::<RunSummary>(&bytes)).transpose()?;
            let accepted = summary.filter(RunSummary::is_accepted).map(|run| run.started);
            let rank = (claim.pins.sources.iter().rev().position(|source| source == run), accepted);
            if rank != (None, None) && best.as_ref().is_none_or(|(other, _)| rank > *other) {
                best = Some((rank, entry.body));
            }
        }
        Ok(best.map(|(_, body)| body))
    }
}

/// What can be worked out again must not stop every later run by being damaged.
fn damaged_is_absent<T: Default>(error: pawl_store::Error) -> pawl_store::Result<T> {
    if matches!(error, pawl_store::Error::Damaged(_)) { Ok(T::default()) } else { Err(error) }
}

impl<P: Fn(&str) + Sync> Host for StoreHost<'_, P> {
    fn cancel(&self) -> &Cancel {
        self.cancel
    }

    fn progress(&self, line: &str) {
        (self.progress)(line);
    }

    fn put_blob(&self, bytes: &[u8]) -> Result<Digest> {
        let digest = Digest::of(bytes);
        match self.room_for(bytes) {
            Some(mut pending) => pending.blobs.push((digest.clone(), bytes.into())),
            None => self.write("blob", |tx| Ok(tx.put_blob(digest.as_str(), bytes, now().0)?))?,
        }
        Ok(digest)
    }

    fn blob(&self, digest: &Digest) -> Result<Option<Vec<u8>>> {
        if let Some((_, bytes)) = self.pending.lock().blobs.iter().find(|(pending, _)| pending == digest) {
            return Ok(Some(bytes.clone()));
        }
        self.read(|tx| Ok(tx.blob(digest.as_str()).or_else(damaged_is_absent)?))
    }

    fn keep(&self, shelf: Shelf, key: &str, value: &Value) -> Result<()> {
        let (name, body) = (Digest::of(key), serde_json::to_vec(value)?);
        match shelf {
            Shelf::Memo => self.write("memo", |tx| Ok(self.claim()?.1.set(tx, name.as_str(), &body)?)),
            Shelf::Cache => self.write("cache", |tx| {
                Ok(tx.set(CACHE, name.as_str(), self.claim.map(|claim| claim.key), &body)?)
            }),
            Shelf::Journal => {
                let claim = self.claim()?.0;
                let name = format!("{name}/{}", claim.run);
                match self.room_for(&body) {
                    Some(mut pending) => pending.answers.push((name, body)),
                    None => {
                        self.write("journal", |tx| Ok(tx.set(JOURNAL, &name, Some(claim.key), &body)?))?
                    }
                }
                Ok(())
            }
        }
    }

    fn kept(&self, shelf: Shelf, key: &str) -> Result<Option<Value>> {
        let name = Digest::of(key);
        let body = self.read(|tx| match shelf {
            Shelf::Memo => Ok(self.claim()?.1.get(tx, name.as_str())?),
            Shelf::Cache => {
                Ok(tx.get(CACHE, name.as_str()).or_else(damaged_is_absent)?.map(|entry| entry.body))
            }
            Shelf::Journal => self.journal(tx, key),
        })?;
        Ok(body.map(|body| serde_json::from_slice(&body)).transpose()?)
    }

    fn put_row(&self, table: &str, id: &str, value: &Value, expected: Option<u64>) -> Result<Put> {
        limits::check("the row", value)?;
        let (claim, memos) = self.claim()?;
        let rows = claim.pins.rows();
        let request = Digest::of(serde_json::to_vec(&(table, id, value))?);
        let memo = format!("put-{}-{request}", self.puts.fetch_add(1, Ordering::Relaxed));
        self.write("row", |tx| {
            // An attempt that is resumed after a crash must not meet its own write as a conflict.
            if let Some(version) = memos.get(tx, &memo)? {
                return Ok(Put::Stored(serde_json::from_slice(&version)?));
            }
            let latest = rows.get(tx, table, id, None)?.map_or(0, |row| row.version);
            if expected.is_some_and(|expected| expected != latest) {
                return Ok(Put::Conflict(latest));
            }
            let (table, id, run) = (table.into(), id.into(), claim.run.to_string());
            let version = rows.push(
                tx,
                &RowView { table, id, version: latest + 1, value: value.clone(), run, at: now() },
            )?;
            memos.set(tx, &memo, version.to_string().as_bytes())?;
            Ok(Put::Stored(version))
        })
    }

    fn row(&self, table: &str, id: &str, version: Option<u64>) -> Result<Option<Row>> {
        let rows = self.claim()?.0.pins.rows();
        let row = self.read(|tx| Ok(rows.get(tx, table, id, version)?))?;
        Ok(row.map(|row| Row { value: row.value, version: row.version }))
    }

    fn attest(&self, workflow: &str, scope: &Scope, records: &[Record]) -> Result<String> {
        let (claim, key) = (self.claim()?.0, self.outlast(|| Ok(self.store.write(signing::key)?))?);
        let attestation = Attestation::new(&claim.run, workflow, claim.pins.workflow.clone(), scope, records);
        Ok(attestation.sign(&scope.head.tree, &key))
    }

    fn steering(&self) -> Result<Option<String>> {
        let memos = self.claim()?.1;
        let Some(text) = self.read(|tx| Ok(memos.get(tx, STEERING)?))? else { return Ok(None) };
        self.write("memo", |tx| {
            // More may have been said since.
            match memos.get(tx, STEERING)?.as_deref().and_then(|all| all.strip_prefix(&text[..])) {
                Some([]) => memos.remove(tx, STEERING)?,
                Some(rest) => memos.set(tx, STEERING, rest.trim_ascii_start())?,
                None => {}
            }
            Ok(())
        })?;
        Ok(Some(String::from_utf8(text)?))
    }
}
