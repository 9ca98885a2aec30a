//! Where a board's parts lie in the store. Each board has a space of its own, which only its tokens name.
//!
//! Entries' names are not sealed, so tokens and request keys appear in them only as digests.

use pawl_evidence::Digest;
use pawl_store::Tx;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Decision;
use crate::error::{Error, Result};
use crate::rules::Case;
use crate::task::{Actor, Board};

const BOARDS: &str = "ledger/boards";
const TOKENS: &str = "ledger/tokens";

/// One board, within a transaction.
pub(crate) struct Space<'a> {
    tx: &'a Tx<'a>,
    board: String,
    name: String,
}

/// What a request key was first used for.
#[derive(Serialize, Deserialize)]
pub(crate) struct Used {
    pub(crate) fingerprint: Digest,
    /// None while its command runs, and for ever if that was cut short.
    pub(crate) reply: Option<Value>,
}

pub(crate) fn actor(tx: &Tx, token: &str) -> Result<Option<Actor>> {
    get(tx, TOKENS, Digest::of(token).as_str())
}

impl<'a> Space<'a> {
    pub(crate) fn of(tx: &'a Tx<'a>, board: &str) -> Self {
        Self { tx, board: board.into(), name: format!("ledger/board/{board}") }
    }

    pub(crate) fn all(tx: &'a Tx<'a>) -> Result<Vec<Self>> {
        Ok(tx.list(BOARDS, "")?.iter().map(|entry| Self::of(tx, &entry.name)).collect())
    }

    pub(crate) fn exists(&self) -> Result<bool> {
        Ok(self.tx.get(BOARDS, &self.board)?.is_some())
    }

    pub(crate) fn board(&self) -> Result<Board> {
        let mut board: Board = get(self.tx, BOARDS, &self.board)?.ok_or_else(|| self.damaged())?;
        for entry in self.tx.list(&self.name, "task/")? {
            // A task is known by its place, so one that had gone would give its id to the next.
            if entry.name != task_name(board.tasks.len()) {
                return Err(self.damaged());
            }
            board.tasks.push(serde_json::from_slice(&entry.body).map_err(Error::internal)?);
        }
        Ok(board)
    }

    pub(crate) fn put_board(&self, board: &Board) -> Result<()> {
        set(self.tx, BOARDS, &self.board, board)
    }

    pub(crate) fn put_actor(&self, token: &Digest, actor: &Actor) -> Result<()> {
        set(self.tx, TOKENS, token.as_str(), actor)
    }

    pub(crate) fn remove_actor(&self, token: &Digest) -> Result<()> {
        Ok(self.tx.remove(TOKENS, token.as_str())?)
    }

    pub(crate) fn case(&self, task: &str) -> Result<Case> {
        let board = self.board()?;
        let index = board.find(task)?;
        let work = get(self.tx, &self.name, &format!("work/{index}"))?.ok_or_else(|| self.damaged())?;
        Ok(Case { board, index, work })
    }

    /// Keeps a task along with the decision that changed it.
    pub(crate) fn put_case(&self, case: &Case, decision: &Decision) -> Result<()> {
        set(self.tx, &self.name, &task_name(case.index), case.task())?;
        set(self.tx, &self.name, &format!("work/{}", case.index), &case.work)?;
        set(self.tx, &self.name, &format!("decision/{}/{}", case.index, decision.version), decision)
    }

    pub(crate) fn decision(&self, index: usize, version: u64) -> Result<Option<Decision>> {
        get(self.tx, &self.name, &format!("decision/{index}/{version}"))
    }

    pub(crate) fn used(&self, key: &str) -> Result<Option<Used>> {
        get(self.tx, &self.name, &format!("key/{}", Digest::of(key)))
    }

    pub(crate) fn put_used(&self, key: &str, used: &Used) -> Result<()> {
        set(self.tx, &self.name, &format!("key/{}", Digest::of(key)), used)
    }

    /// Whatever is kept as the log with that digest. One that no longer opens counts as gone.
    pub(crate) fn log(&self, digest: &Digest) -> Result<Option<Vec<u8>>> {
        match self.tx.get(&self.name, &format!("log/{digest}")) {
            Err(pawl_store::Error::Damaged(_)) => Ok(None),
            entry => Ok(entry?.map(|entry| entry.body)),
        }
    }

    pub(crate) fn put_log(&self, digest: &Digest, log: &str) -> Result<()> {
        Ok(self.tx.set(&self.name, &format!("log/{digest}"), None, log.as_bytes())?)
    }

    fn damaged(&self) -> Error {
        pawl_store::Error::Damaged(self.name.clone()).into()
    }
}

/// Padded, so that names sort as places do.
fn task_name(index: usize) -> String {
    format!("task/{index:06}")
}

fn get<T: DeserializeOwned>(tx: &Tx, space: &str, name: &str) -> Result<Option<T>> {
    tx.get(space, name)?.map(|entry| serde_json::from_slice(&entry.body)).transpose().map_err(Error::internal)
}

fn set(tx: &Tx, space: &str, name: &str, value: &impl Serialize) -> Result<()> {
    Ok(tx.set(space, name, None, &serde_json::to_vec(value).map_err(Error::internal)?)?)
}
