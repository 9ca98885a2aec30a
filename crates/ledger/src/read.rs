//! The operations that change nothing. Each reads one snapshot of one board, and its reply is bounded.

use pawl_evidence::{Digest, Record};
use serde_json::json;

use crate::arguments::Page;
use crate::error::{Code, Result, refuse};
use crate::ledger::Call;
use crate::request::{Log, Tasks};
use crate::storage::Space;
use crate::{Excerpt, Ledger, Listing, Reply, State, Summary, TaskView};

/// The most records that `state` gives, and the most bytes of them.
const RECORDS: usize = 20;
const RECORD_BYTES: usize = 48 << 10;

impl Ledger<'_> {
    /// Every board, whole, for whoever owns the store. No token is needed, so no operation offers this.
    pub fn boards(&self) -> Result<Vec<Listing>> {
        self.store.read(|tx| Space::all(tx)?.iter().map(|space| space.board().map(Listing::of)).collect())
    }
}

impl Call<'_> {
    pub(crate) fn state(&self, task: &str) -> Result<Reply> {
        self.read(|space| {
            let case = space.case(task)?;
            let (mut records, mut bytes) = (Vec::new(), 0);
            for version in (1..=case.task().version).rev().take(RECORDS) {
                let decision = space.decision(case.index, version)?;
                bytes += json!(decision).to_string().len();
                records.extend(decision.filter(|_| bytes <= RECORD_BYTES));
            }
            records.reverse();
            let truncated = (records.len() as u64) < case.task().version;
            Ok(Reply::State(Box::new(State {
                task: TaskView::of(&case),
                plan: case.work.plan,
                records,
                truncated,
            })))
        })
    }

    pub(crate) fn ready(&self, page: Page) -> Result<Reply> {
        self.list(page, |task| task.ready)
    }

    pub(crate) fn board(&self, Tasks { stage, page }: &Tasks) -> Result<Reply> {
        self.list(*page, |task| stage.is_none_or(|stage| stage == task.stage))
    }

    fn list(&self, page: Page, wanted: impl Fn(&Summary) -> bool) -> Result<Reply> {
        let mut listing = Listing::of(self.read(|space| space.board())?);
        listing.tasks.retain(wanted);
        let total = listing.tasks.len();
        let (tasks, next_offset) = page.of(listing.tasks);
        Ok(Reply::Listing(Listing {
            you: Some(self.actor.name.clone()),
            tasks,
            total,
            next_offset,
            ..listing
        }))
    }

    pub(crate) fn log(&self, Log { named, record, offset }: &Log) -> Result<Reply> {
        self.read(|space| {
            let case = space.case(&named.task)?;
            let evidence = match record {
                Some(version) => space.decision(case.index, *version)?.and_then(|decision| decision.evidence),
                None => case.work.evidence.first().cloned(),
            };
            let Some(Record::Receipt(receipt)) = evidence else {
                let hint = "Give as `record` the version of a `verify` that `state` shows with a receipt";
                return refuse(Code::NotFound, format!("task {} has no such receipt", named.task), hint);
            };
            match space.log(&receipt.log)?.filter(|log| Digest::of(log) == receipt.log) {
                Some(log) => Ok(Reply::Log(Excerpt::of(&String::from_utf8_lossy(&log), *offset))),
                None => {
                    refuse(Code::Changed, "that log is gone, or no longer matches its digest", case.next())
                }
            }
        })
    }

    pub(crate) fn read<T>(&self, work: impl FnOnce(&Space) -> Result<T>) -> Result<T> {
        self.ledger.store.read(|tx| work(&Space::of(tx, &self.actor.board)))
    }
}
