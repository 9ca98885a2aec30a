//! What the engine shows of runs. The JSON of these types is a contract: fields are added, never renamed.

use std::fmt;
use std::sync::Arc;

use pawl_core::{AttemptId, Event, FaultKind, Note, Path, Time, Usage, WaitId, WaitKind};
use pawl_evidence::{Record, Scope, passing_receipts};
use pawl_graph::{Budget, Type};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::local_time;

/// Where a run stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Running,
    /// Only questions for a person are left.
    Waiting,
    Pausing,
    Paused,
    Cancelling,
    Cancelled,
    /// It has work to do, and no live process is doing it.
    Interrupted,
    Ended,
    /// Its records cannot be read. Only a list of runs shows this.
    Damaged,
}

impl Status {
    /// Whether nothing can change the run any more.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Cancelled | Self::Ended)
    }

    pub(crate) fn needs_a_driver(self) -> bool {
        matches!(self, Self::Running | Self::Pausing | Self::Cancelling)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One line in a list of runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunSummary {
    pub id: String,
    /// The id of the first run for the same request. A fork shares its source's job.
    pub job: String,
    pub workflow: String,
    /// The first line of the request, if there is one.
    pub title: String,
    pub status: Status,
    /// `accepted`, `rejected` or a name that the workflow declares.
    pub end: Option<String>,
    /// The branch that `apply` made or moved.
    pub branch: Option<String>,
    pub usage: Usage,
    /// How many questions are open.
    pub open_waits: usize,
    /// The repository that it works on.
    pub repository: Option<String>,
    /// The project in which it was started, if it uses no repository.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    /// The home that started it, if the store is shared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub home: Option<String>,
    pub started: Time,
    /// When it reached its end or was cancelled.
    pub finished: Option<Time>,
}

impl RunSummary {
    pub(crate) fn damaged(id: String) -> Self {
        Self {
            job: id.clone(),
            id,
            workflow: String::new(),
            title: String::new(),
            status: Status::Damaged,
            end: None,
            branch: None,
            usage: Usage::default(),
            open_waits: 0,
            repository: None,
            folder: None,
            home: None,
            started: Time::default(),
            finished: None,
        }
    }

    /// Whether it ended `accepted`.
    pub fn is_accepted(&self) -> bool {
        self.end.as_deref() == Some(pawl_graph::End::Accepted.name())
    }

    /// Its end if it has one, and otherwise its status.
    pub fn state(&self) -> String {
        self.end.clone().unwrap_or_else(|| self.status.to_string())
    }
}

/// All about one run: where it is, why, what it cost and what it asks.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct RunView {
    #[serde(flatten)]
    pub summary: RunSummary,
    /// What led to the end.
    pub reason: Option<String>,
    pub inputs: Arc<Value>,
    /// The workflow's `output`, once accepted.
    pub output: Arc<Value>,
    /// The limits that it began with.
    #[schemars(with = "serde_json::Map<String, Value>")]
    pub budget: Budget,
    /// The run's code.
    pub scope: Option<Scope>,
    pub waits: Vec<WaitView>,
    pub running: Vec<RunningView>,
    pub queued: Vec<QueuedView>,
    pub nodes: Vec<NodeView>,
    /// When the latest event happened.
    pub updated: Time,
    /// How many events this view reflects.
    pub events: u64,
}

impl RunView {
    /// How long it has taken so far, in words.
    pub fn took(&self) -> String {
        crate::words::span(
            self.summary.started,
            if self.running.is_empty() { self.updated } else { crate::now() },
        )
    }
}

/// A question for a person, with what they need to answer it.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct WaitView {
    pub id: WaitId,
    pub node: Path,
    pub kind: WaitKind,
    /// The gate's question, or what went wrong.
    pub reason: String,
    pub fault: Option<FaultKind>,
    pub answers: Vec<String>,
    /// The JSON Schema of the fields that a gate asks for.
    pub fields: Option<Value>,
    /// The code that the question is about.
    pub scope: Option<Scope>,
    /// The receipts, reviews and approvals that stand in its scope, oldest first.
    pub evidence: Vec<Record>,
    /// What the approver must be shown, such as a removed test.
    pub notices: Vec<Note>,
    pub skipped: Vec<Note>,
    /// The folder in which a person is editing this scope's code.
    pub editing: Option<String>,
}

impl WaitView {
    /// The name and the type of each field that a gate asks for.
    pub fn fields(&self) -> impl Iterator<Item = (&String, Type)> {
        let fields = self.fields.iter().filter_map(|schema| schema["properties"].as_object()).flatten();
        fields.map(|(name, schema)| (name, Type::of_schema(schema)))
    }

    /// The evidence that speaks of the code as it now is. Of a command that ran twice the latest receipt
    /// counts, and a review that says the same twice is given once.
    pub fn current_evidence(&self) -> impl Iterator<Item = &Record> {
        let is_current =
            |record: &&Record| self.scope.as_ref().is_some_and(|scope| scope.head.tree == *record.tree());
        let current: Vec<_> = self.evidence.iter().filter(is_current).collect();
        let replaces = |later: &Record, record: &Record| match (later, record) {
            (Record::Receipt(a), Record::Receipt(b)) => a.name == b.name && a.purpose == b.purpose,
            _ => later == record,
        };
        let is_latest = move |&(place, record): &(usize, &Record)| {
            !current[place + 1..].iter().any(|later| replaces(later, record))
        };
        self.evidence.iter().filter(is_current).enumerate().filter(is_latest).map(|(_, record)| record)
    }

    /// The tests that were measured red, if the code as it now is has passed its checks.
    pub fn proven_tests(&self) -> Vec<&str> {
        let scope =
            self.scope.iter().filter(|scope| passing_receipts(&scope.head.tree, &self.evidence).is_ok());
        scope.flat_map(Scope::measured_tests).filter(|(_, counts)| *counts).map(|(test, _)| test).collect()
    }
}

/// An attempt in flight.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct RunningView {
    pub path: Path,
    pub attempt: AttemptId,
    pub since: Time,
    /// The home that carries it out, if the store is shared.
    pub home: Option<String>,
    /// Whether it is an agent, which can be steered.
    pub agent: bool,
    /// Its latest lines of progress, oldest first, up to a second behind.
    pub progress: Vec<String>,
}

/// Work that is ready and cannot start yet.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct QueuedView {
    pub path: Path,
    #[serde(flatten)]
    pub reason: QueueReason,
}

/// Why work cannot start yet. It displays as a phrase, such as `trying again at 14:03:22`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(tag = "reason", rename_all = "kebab-case")]
pub enum QueueReason {
    AgentSlot {
        limit: usize,
    },
    SandboxSlot {
        limit: usize,
    },
    RunSlot {
        limit: usize,
    },
    /// `run` holds the lock, or asked for it first.
    Resource {
        name: String,
        run: String,
    },
    /// `cause` names the binding and its limit.
    RateLimit {
        until: Time,
        cause: String,
    },
    BackOff {
        until: Time,
    },
    /// No worker that could take it is free.
    Worker,
    /// Only the home that started the run can do it.
    Home {
        name: String,
    },
}

impl fmt::Display for QueueReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AgentSlot { limit } => write!(f, "waiting for an agent slot (`slots.agents` is {limit})"),
            Self::SandboxSlot { limit } => {
                write!(f, "waiting for a sandbox slot (`slots.sandboxes` is {limit})")
            }
            Self::RunSlot { limit } => write!(f, "waiting for a run slot (`slots.runs` is {limit})"),
            Self::Resource { name, run } => write!(f, "waiting for the resource `{name}`, behind run {run}"),
            Self::RateLimit { until, cause } => write!(f, "{cause}; going on at {}", local_time(*until)),
            Self::BackOff { until } => write!(f, "trying again at {}", local_time(*until)),
            Self::Worker => write!(f, "waiting for a worker"),
            Self::Home { name } => write!(f, "waiting for `pawl resume` on {name}, which started the run"),
        }
    }
}

/// One node, or one item's node, as it stands now.
pub type NodeView = pawl_core::NodeState;

/// A stored event.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Logged {
    pub run: String,
    /// Its place in its run, from 1.
    pub number: u64,
    #[serde(flatten)]
    pub event: Event,
}

/// The events that one transaction added to one run.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Commit {
    /// Its place among the commits of all runs. It only grows, and may skip numbers.
    pub sequence: u64,
    pub events: Vec<Logged>,
}

/// News of a run that is being driven or followed.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "update", rename_all = "kebab-case")]
#[expect(clippy::large_enum_variant, reason = "most updates are events")]
pub enum Update {
    /// An event is on disk, whichever process wrote it.
    Event(Logged),
    /// A running attempt says what it is doing.
    Progress { run: String, path: Path, line: String },
    /// A server or worker has carried out an attempt. `result` is its outcome, or how else it ended.
    Performed { run: String, path: Path, result: String },
    /// Work cannot start yet. Sent when the reason first holds, and when it changes.
    Queued { run: String, path: Path, reason: QueueReason },
    /// Something went wrong that stops no run, or not all of them.
    Warning { message: String },
}
