//! The operations that change nothing. Each reads one snapshot of one board, and its reply is bounded.

use pawl_evidence::{Digest, Record};
use serde_json::json;

use crate::arguments::Page;
use crate::error::{Code, Result, refuse};
use crate::ledger::Call;
use crate::prerequisites::Obstacles;
use crate::request::{Log, Tasks};
use crate::storage::Space;
use crate::task::Task;
use crate::{Excerpt, Listing, Reply, State, Summary, TaskView};

/// The most records that `state` gives, and the most bytes of them.
const RECORDS: usize = 20;
const RECORD_BYTES: usize = 48 << 10;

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
        self.list(page, |obstacles, index, _| obstacles.is_ready(index))
    }

    pub(crate) fn board(&self, Tasks { stage, page }: &Tasks) -> Result<Reply> {
        self.list(*page, |_, _, task| stage.is_none_or(|stage| stage == task.stage))
    }

    fn list(&self, page: Page, wanted: impl Fn(&mut Obstacles, usize, &Task) -> bool) -> Result<Reply> {
        let board = self.read(|space| space.board())?;
        let mut obstacles = Obstacles::new(&board.tasks);
        let all: Vec<_> = (0..board.tasks.len())
            .filter(|&index| wanted(&mut obstacles, index, &board.tasks[index]))
            .collect();
        let (indices, next_offset) = page.of(&all);
        let tasks = indices.into_iter().map(|&index| Summary::of(&board, index, &mut obstacles)).collect();
        Ok(Reply::Listing(Listing {
            board: board.id,
            title: board.title,
            folder: board.place.folder,
            you: self.actor.name.clone(),
            actors: board.actors,
            tasks,
            total: all.len(),
            next_offset,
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
