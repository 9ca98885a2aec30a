//! The facts that a run is made of. They are stored, so their JSON only ever gains optional fields.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use pawl_evidence::Scope;
use pawl_graph::{Budget, End};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{AttemptId, Done, Fault, Path, Report};

/// Milliseconds since the Unix epoch. Core has no clock: every time is handed to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Time(pub u64);

impl From<SystemTime> for Time {
    fn from(at: SystemTime) -> Self {
        Self(at.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis().try_into().unwrap_or(u64::MAX))
    }
}

/// Numbers a run's waits, so that an answer names the question that it was shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct WaitId(pub u64);

impl fmt::Display for WaitId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// One fact, and when it happened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub at: Time,
    pub what: What,
}

/// What happened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum What {
    /// Always first.
    Began(Box<Start>),
    /// A node or item was given the `resources` that it names.
    Granted {
        path: Path,
    },
    /// A `use` entered its workflow.
    Entered {
        path: Path,
        inputs: Arc<Value>,
    },
    /// An `each` has its items.
    Listed {
        path: Path,
        items: Vec<Value>,
    },
    /// An item of that list may run.
    Admitted {
        list: Path,
        index: usize,
    },
    /// `owner` claimed an attempt.
    Started {
        path: Path,
        attempt: AttemptId,
        owner: String,
    },
    /// An attempt ended, or its owner did.
    Reported {
        path: Path,
        attempt: AttemptId,
        report: Report,
        then: Then,
    },
    /// A node that needs no worker has its result.
    Decided {
        path: Path,
        done: Box<Done>,
        then: Then,
    },
    /// A node could not be carried out at all.
    Faulted {
        path: Path,
        fault: Fault,
        then: Then,
    },
    /// A person is asked.
    Waiting(Box<Wait>),
    /// A person answered.
    Answered {
        wait: WaitId,
        path: Path,
        answer: Box<Answer>,
        then: Then,
    },
    Paused,
    Resumed,
    Cancelled,
    /// The run reached its end. Attempts that were cut short may still report.
    Ended(Ending),
}

/// What core made of a result. It is stored, so that replay takes no decision of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Then {
    /// The node is finished, and takes the route of its outcome or of its fault.
    Route,
    /// As `Route`, into a new round of the loop that this node heads.
    Back { head: String, feedback: Arc<Value> },
    /// The loop's rounds are spent: as `Route`, by the n-th `else`.
    Otherwise { spent: usize },
    /// Another attempt follows, no sooner than this.
    Retry { after: Time },
    /// The same attempt is taken up again, no sooner than this.
    Resume { after: Time },
    /// The node stays where it is, for a person to decide.
    Block,
    /// Its scope is given up.
    Abandon,
    /// Nothing: the work was no longer wanted.
    Discard,
}

/// What a run begins with.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Start {
    pub id: String,
    /// An object that fits the workflow's inputs, with the defaults filled in.
    pub inputs: Arc<Value>,
    pub scope: Option<Scope>,
    /// The lowest of the user's limits. The workflow's own apply as well.
    pub budget: Budget,
    /// Answers given in advance, by the gate's name or path. Each place takes its answer once.
    pub answers: BTreeMap<String, String>,
    /// Who started it, and so who gave those answers.
    pub who: String,
}

/// A question for a person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    pub id: WaitId,
    pub path: Path,
    pub kind: WaitKind,
    /// The gate's question, or what went wrong.
    pub reason: String,
    /// The fault behind a block, if it was one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<Fault>,
    pub answers: Vec<String>,
}

/// Whether a wait was planned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum WaitKind {
    Gate,
    Block,
}

/// What a person said at a wait.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Answer {
    /// One of the wait's `answers`.
    pub choice: String,
    pub who: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
    /// The fields that a gate's `output` asks for.
    #[serde(skip_serializing_if = "serde_json::Map::is_empty")]
    pub output: serde_json::Map<String, Value>,
    /// The scope with the person's own edits. Only an answer that goes back may carry them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub edits: Option<Scope>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub in_advance: bool,
}

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub end: End,
    /// What led there.
    pub reason: String,
    /// The workflow's `output`, if it was accepted.
    pub output: Arc<Value>,
}
