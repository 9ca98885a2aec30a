//! What the ledger keeps about a board and its tasks.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use pawl_evidence::{Digest, Oid, Receipt, Record, Review};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Place;
use crate::error::{Code, Result, refuse};

/// Whom a token stands for. No two actors of a board share a name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Actor {
    pub(crate) board: String,
    pub(crate) name: String,
    pub(crate) leads: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Board {
    pub(crate) id: String,
    pub(crate) title: String,
    pub(crate) place: Place,
    /// The lead, then the others as they were invited.
    pub(crate) actors: Vec<String>,
    /// The digest of each actor's token, unless it has been revoked.
    pub(crate) tokens: BTreeMap<String, Digest>,
    #[serde(skip)]
    pub(crate) tasks: Vec<Task>,
}

impl Board {
    /// The actor with this name, in either case.
    pub(crate) fn actor(&self, name: &str) -> Option<&String> {
        self.actors.iter().find(|actor| actor.eq_ignore_ascii_case(name))
    }

    /// A task's id names its board, so that another board's token cannot act on a namesake.
    pub(crate) fn task_id(&self, index: usize) -> String {
        format!("{}-{}", self.id, index + 1)
    }

    /// The refusal follows from the id alone, and so says nothing of what other boards hold.
    pub(crate) fn find(&self, id: &str) -> Result<usize> {
        let (board, number) = id.split_once('-').unwrap_or((&self.id, ""));
        if board != self.id {
            let message = format!("your token is for board {}, and task {id} is not on it", self.id);
            return refuse(
                Code::Token,
                message,
                "Use a token of that task's board: its lead can `invite` you",
            );
        }
        match number.parse::<usize>() {
            Ok(number) if (1..=self.tasks.len()).contains(&number) => Ok(number - 1),
            _ => refuse(Code::NotFound, format!("there is no task {id}"), "`board` lists the tasks"),
        }
    }
}

/// The part of a task that lists and other tasks need. It is small, since all are read together.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Task {
    pub(crate) title: String,
    pub(crate) stage: Stage,
    /// How many decisions there have been.
    pub(crate) version: u64,
    /// Counts from 1, and grows with each `return`.
    pub(crate) generation: u32,
    pub(crate) claim: Option<Claim>,
    /// Places in [`Board::tasks`].
    pub(crate) prerequisites: Vec<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub(crate) owner: String,
    pub(crate) folder: PathBuf,
    /// The generation that each prerequisite was in.
    pub(crate) built_on: Vec<u32>,
}

/// The rest of a task.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Work {
    pub(crate) plan: Plan,
    /// Everyone who has ever claimed it.
    pub(crate) owners: Vec<String>,
    /// The version of the `verify` whose receipt is awaited.
    pub(crate) pending: Option<u64>,
    /// The receipt of the latest `verify`, then the review. A `return` empties it.
    pub(crate) evidence: Vec<Record>,
    pub(crate) deliveries: u32,
    pub(crate) revision: Option<Revision>,
}

impl Work {
    pub(crate) fn receipt(&self) -> Option<&Receipt> {
        match self.evidence.first()? {
            Record::Receipt(receipt) => Some(receipt),
            Record::Review(_) | Record::Approval(_) => None,
        }
    }

    pub(crate) fn review(&self) -> Option<&Review> {
        match self.evidence.last()? {
            Record::Review(review) => Some(review),
            Record::Receipt(_) | Record::Approval(_) => None,
        }
    }
}

/// Where a task stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    Plan,
    Implement,
    Test,
    Review,
    Acceptance,
    Completed,
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What a task is to achieve, and how that is checked. It never changes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    /// What must be true when the task is done. Its first line is the task's title
    #[schemars(pattern(r"\S"))]
    pub objective: String,
    /// The shell command that checks the work, such as `cargo test`. It passes by exiting 0, runs in
    /// a sandbox with no network, and cannot be changed later
    #[schemars(pattern(r"\S"), length(max = 4096))]
    pub command: String,
    /// What the worker may change
    #[serde(default)]
    pub scope: String,
    /// What the worker must leave alone
    #[serde(default)]
    pub non_goals: Vec<String>,
    /// What the worker must produce
    #[serde(default)]
    pub deliverables: Vec<String>,
    /// Files that exist now and must exist in every delivery, such as the tests that the command runs.
    /// Paths start at the top of the repository
    #[serde(default)]
    pub files: Vec<String>,
    /// The seconds after which the command is ended and counts as failed
    #[serde(default = "default_timeout")]
    #[schemars(range(min = 1, max = 86_400))]
    pub timeout: u64,
    /// How often the lead may `return` the task, from 0 to 8
    #[serde(default = "default_reworks")]
    #[schemars(range(max = 8))]
    pub max_reworks: u32,
}

fn default_timeout() -> u64 {
    20 * 60
}

fn default_reworks() -> u32 {
    2
}

/// One delivery. Each has a new number, even if its files are those of an earlier one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revision {
    pub number: u32,
    pub tree: Oid,
}

/// One entry in a task's history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    /// The version that it gave the task.
    pub version: u64,
    pub generation: u32,
    pub operation: String,
    pub actor: String,
    /// Milliseconds since 1970.
    pub at: u64,
    /// The reason for a `return`, or what a `depend`, `claim` or `deliver` settled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Record>,
}
