//! What core asks of a worker, and what it takes back.

use std::fmt;
use std::ops::AddAssign;
use std::sync::Arc;

use pawl_evidence::{Digest, Record, Rev, Scope};
use pawl_graph::{Budget, Node, NodeId, NodeValue, Values, Workflow};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Path, Time};

/// What a lasting fault is called where an outcome would stand.
pub(crate) const FAULT: &str = "fault";

/// Numbers a run's attempts. None is used twice, so it also fences out a worker that lost its claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct AttemptId(pub u64);

/// One try of one node, with all that a worker needs to carry it out.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub id: AttemptId,
    pub path: Path,
    /// The workflow that holds the node, which may be one that the run's own uses.
    pub workflow: Arc<Workflow>,
    pub node: NodeId,
    /// Counts from 1 in each round. A try that was interrupted or put off keeps its number.
    pub number: u32,
    /// Like `number`, but counted over all rounds.
    pub turn: u32,
    /// Whether this is the extra attempt that goes to the node's `escalate` role.
    pub escalated: bool,
    /// The earlier try that this one carries on, after a crash, a pause or a rate limit.
    pub resumes: Option<AttemptId>,
    /// What the node's expressions refer to, the run's id and the round among them.
    pub values: Values,
    /// The inputs of the run itself, however deep the node lies.
    pub run_inputs: Arc<Value>,
    /// Why the loops around this node went back. Empty unless it heads one of them or writes.
    pub feedback: Vec<Feedback>,
    /// What people have added to the request, in this scope and those around it.
    pub comments: Vec<Note>,
    /// What people have skipped, and why.
    pub skipped: Vec<Note>,
    /// The attempts of this round that were refused, oldest first.
    pub refusals: Vec<Refusal>,
    /// The code, unless the run has none.
    pub scope: Option<Scope>,
    /// For a `land` in an item: the scope that it lands in, and the item.
    pub landing: Option<Landing>,
    /// The evidence that stands in this scope, oldest first. Only reviews and `apply` are given it.
    pub evidence: Vec<Record>,
    /// The notices that stand, likewise.
    pub notices: Vec<Note>,
    /// What is left of the run's budget, this attempt's first call included.
    pub allowance: Budget,
}

impl Attempt {
    /// The node to carry out.
    pub fn node(&self) -> &Node {
        &self.workflow[self.node]
    }
}

/// An item on its way into its parent scope. No other lands there meanwhile.
#[derive(Clone, Debug)]
pub struct Landing {
    pub parent: Scope,
    /// The item's id.
    pub item: String,
}

/// What a node said when it sent its loop back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Feedback {
    pub node: String,
    pub outcome: String,
    pub output: Arc<Value>,
}

/// A remark, and the place in the run that it comes from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Note {
    pub path: Path,
    pub text: String,
}

/// How an attempt ended, and what it cost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub verdict: Verdict,
    #[serde(default, skip_serializing_if = "Usage::is_zero")]
    pub usage: Usage,
    /// The binding and model that answered. Scripted answers say so here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Whether the answer came from the journal.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub replayed: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<Artifact>,
}

impl From<Verdict> for Report {
    fn from(verdict: Verdict) -> Self {
        Self { verdict, usage: Usage::default(), model: None, replayed: false, artifacts: Vec::new() }
    }
}

/// The ways in which an attempt can end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// The node has an outcome.
    Done(Box<Done>),
    /// The answer was judged and found wanting. Another attempt is told why.
    Refused(Refusal),
    /// There is no outcome.
    Fault(Fault),
    /// A rate or plan limit: try again then, at no cost in attempts.
    Deferred { until: Time, reason: String },
    /// It was told to stop, and did.
    Stopped,
}

impl Verdict {
    /// The fault that this is, if no further attempt follows.
    pub(crate) fn fault(&self) -> Option<Fault> {
        match self {
            Self::Fault(fault) => Some(fault.clone()),
            Self::Refused(refusal) => Some(Fault::new(
                FaultKind::Exhausted,
                format!("the last attempt was refused: {}", refusal.reason),
            )),
            Self::Done(_) | Self::Deferred { .. } | Self::Stopped => None,
        }
    }

    pub(crate) fn is_interruption(&self) -> bool {
        matches!(self, Self::Fault(fault) if fault.kind == FaultKind::Interrupted)
    }
}

/// A node's result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Done {
    pub outcome: String,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub output: Arc<Value>,
    /// One line for a person, such as `src/lib.rs +3 -1`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub summary: String,
    /// The node's scope as it now stands, if that changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
    /// The parent scope as it stands after a landing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<Scope>,
    /// It stands until a loop resets the node.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<Record>,
    /// What reviewer and approver must be shown, such as a removed test. It stands as long.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<String>,
}

impl Done {
    /// An outcome and its output, with nothing else.
    pub fn new(outcome: impl Into<String>, output: Value) -> Self {
        Self::with(outcome, Arc::new(output))
    }

    pub(crate) fn with(outcome: impl Into<String>, output: Arc<Value>) -> Self {
        Self { outcome: outcome.into(), output, ..Self::default() }
    }

    /// What a reference to the node gives.
    pub(crate) fn value(&self) -> NodeValue {
        NodeValue { outcome: self.outcome.clone(), output: self.output.clone() }
    }
}

impl From<Done> for Verdict {
    fn from(done: Done) -> Self {
        Self::Done(Box::new(done))
    }
}

/// Why an answer was not accepted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    pub cause: Cause,
    /// The first line is for a person; the whole goes into the next prompt.
    pub reason: String,
    /// Where the next attempt starts: this one's work, with the forbidden part undone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub draft: Option<Rev>,
}

/// The stage that refused an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    Check,
    Write,
    Validator,
}

/// Why a node has no outcome.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    pub kind: FaultKind,
    /// The cause and, where there is one, the next step.
    pub message: String,
}

impl Fault {
    /// A fault of this kind.
    pub fn new(kind: FaultKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    /// Whether it is for a person to settle, whatever the node's `fault` route says.
    pub(crate) fn always_blocks(&self) -> bool {
        matches!(self.kind, FaultKind::Budget | FaultKind::Policy | FaultKind::Configuration)
    }

    /// What a loop is told when this fault sends it back.
    pub(crate) fn as_result(&self) -> Done {
        Done::new(FAULT, serde_json::json!(self))
    }
}

/// The classes of fault. Each has its own default.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FaultKind {
    Provider,
    Timeout,
    Internal,
    Interrupted,
    Exhausted,
    Schema,
    Configuration,
    Policy,
    NotMet,
    Budget,
}

impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What model calls used. A figure that some call did not report is unknown, not zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Usage {
    pub calls: u64,
    /// Input tokens, cached ones included, over the calls that reported them.
    pub input: Option<u64>,
    pub output: Option<u64>,
    pub usd: Option<f64>,
    /// How many of the calls reported no cost.
    pub unpriced: u64,
}

impl Usage {
    /// One call, with the figures that it reported.
    pub fn call(input: Option<u64>, output: Option<u64>, usd: Option<f64>) -> Self {
        Self { calls: 1, input, output, usd, unpriced: usd.is_none().into() }
    }

    /// The tokens that are known to have been used.
    pub fn tokens(&self) -> u64 {
        self.input.unwrap_or(0).saturating_add(self.output.unwrap_or(0))
    }

    /// The cost, if any is known. One that some call did not report is never shown as the whole.
    pub fn money(&self) -> Option<String> {
        self.usd.map(|usd| format!("{}${usd:.2}", if self.unpriced > 0 { "at least " } else { "" }))
    }

    fn is_zero(&self) -> bool {
        *self == Self::default()
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} call{}", self.calls, if self.calls == 1 { "" } else { "s" })?;
        match (self.money(), self.tokens()) {
            (Some(money), _) => write!(f, ", {money}"),
            (None, 0) => Ok(()),
            (None, tokens) => write!(f, ", {tokens} tokens"),
        }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.calls += more.calls;
        self.input = [self.input, more.input].into_iter().flatten().reduce(u64::saturating_add);
        self.output = [self.output, more.output].into_iter().flatten().reduce(u64::saturating_add);
        self.usd = [self.usd, more.usd].into_iter().flatten().reduce(|a, b| a + b);
        self.unpriced += more.unpriced;
    }
}

/// Something that an attempt left in the store: its prompt, transcript, diff, log or report.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Artifact {
    pub name: String,
    pub digest: Digest,
    pub size: u64,
}
