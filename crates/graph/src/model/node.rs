//! One place in a workflow: what it does, and where each of its outcomes leads.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;

use super::{LoopId, NodeId, Route, Workflow};
use crate::{Action, Expr, Schema, Template, Type, Values, With};

/// One place in a workflow.
#[derive(Clone, Debug)]
pub struct Node {
    pub name: String,
    pub description: String,
    pub kind: Kind,
    pub each: Option<Each>,
    /// What `next` routes. With `each`: `done`, `incomplete` and `invalid`.
    pub outcomes: Vec<String>,
    /// The kind's own outcomes, which are `outcomes` unless there is an `each`.
    pub item_outcomes: Vec<String>,
    /// One for each of `outcomes`.
    pub routes: Vec<Route>,
    /// Where a lasting fault leads.
    pub fault: Route,
    pub join: Join,
    pub attempts: u32,
    pub timeout: Option<Duration>,
    pub resources: Vec<String>,
    /// The nodes with a forward route here, by an outcome, an `else` or a fault. Sorted and distinct.
    pub sources: Vec<NodeId>,
    /// The nodes that this one is a source of. Sorted and distinct.
    pub targets: Vec<NodeId>,
    /// The innermost loop that holds it; for a head, its own.
    pub within: Option<LoopId>,
    /// The nodes that its expressions mention. Sorted and distinct.
    pub reads: Vec<NodeId>,
    /// Whether any of them mentions `feedback`.
    pub reads_feedback: bool,
    /// Whether it has `writes`, or uses a workflow with a writer.
    pub writer: bool,
    /// Whether a person may skip it: its kind allows that, and nothing relies on it, here or in a
    /// workflow that uses this one. An item of an `each` can always be dropped.
    pub can_skip: bool,
    /// Whether a person may decide in its model's place, which leaves no output.
    pub can_override: bool,
}

impl Node {
    /// Whether it is a command that runs outside the sandbox, and so may act on the user's machine.
    pub fn is_unconfined(&self) -> bool {
        matches!(&self.kind, Kind::Run(command) if command.sandbox_off)
    }

    /// The workflow that it runs, if it is a `use`.
    pub fn used(&self) -> Option<&Arc<Workflow>> {
        if let Kind::Use(used) = &self.kind { Some(&used.workflow) } else { None }
    }

    /// Whether a review with this decision approves: `approve` does, or else the first that lets the work go on.
    pub fn approves(&self, decision: &str) -> bool {
        let goes_on = |outcome: &&String| {
            let route = self.exits().find(|(name, _)| self.each.is_none() && *name == Some(outcome));
            route.is_none_or(|(_, route)| matches!(route, Route::To(_) | Route::End(super::End::Accepted)))
        };
        let decisions = &self.item_outcomes;
        let approval =
            decisions.iter().find(|it| *it == "approve").or_else(|| decisions.iter().find(goes_on));
        approval.is_some_and(|approval| approval == decision)
    }

    /// Every route with its outcome, and last the fault's, which has none.
    pub fn exits(&self) -> impl Iterator<Item = (Option<&str>, &Route)> {
        let outcomes = self.outcomes.iter().map(|outcome| Some(outcome.as_str()));
        outcomes.zip(&self.routes).chain([(None, &self.fault)])
    }

    /// What it may change itself.
    pub fn writes(&self) -> Option<&Writes> {
        match &self.kind {
            Kind::Model(Model { writes, .. }) | Kind::Run(Command { writes, .. }) => writes.as_ref(),
            Kind::Gate(_) | Kind::Switch(_) | Kind::Use(_) | Kind::Do(_) => None,
        }
    }

    /// Its `output` or `schema`.
    pub fn schema(&self) -> Option<&Schema> {
        match &self.kind {
            Kind::Model(Model { output, .. })
            | Kind::Run(Command { output, .. })
            | Kind::Gate(Gate { output, .. }) => output.as_ref(),
            Kind::Switch(_) | Kind::Use(_) | Kind::Do(_) => None,
        }
    }

    /// The action of a `do` node.
    pub fn action(&self) -> Option<&Action> {
        if let Kind::Do(Do { action, .. }) = &self.kind { Some(action) } else { None }
    }
}

/// Runs a node once for each element of a list.
#[derive(Clone, Debug)]
pub struct Each {
    pub list: Expr,
    pub parallel: usize,
    pub max: usize,
}

/// What a node asks of its sources, once none is pending.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Join {
    /// That every one led here.
    All,
    /// That at least one did.
    #[default]
    Any,
}

/// What a node does.
#[derive(Clone, Debug)]
pub enum Kind {
    /// `ask` or `agent`.
    Model(Model),
    Run(Command),
    Gate(Gate),
    /// One condition for each outcome. The last is `None`, for `else`.
    Switch(Vec<Option<Expr>>),
    Use(Use),
    Do(Do),
}

impl Kind {
    /// The key that declares it.
    pub fn key(&self) -> &'static str {
        match self {
            Self::Model(Model { agent: true, .. }) => "agent",
            Self::Model(_) => "ask",
            Self::Run(_) => "run",
            Self::Gate(_) => "gate",
            Self::Switch(_) => "switch",
            Self::Use(_) => "use",
            Self::Do(_) => "do",
        }
    }
}

/// A question for a model, or a job for a coding agent.
#[derive(Clone, Debug)]
pub struct Model {
    pub agent: bool,
    pub prompt: Template,
    /// `default` unless the file names one.
    pub role: String,
    pub output: Option<Schema>,
    pub require: Vec<Requirement>,
    /// The role that gets one more attempt when the others are spent.
    pub escalate: Option<String>,
    /// Globs of the files to attach to the prompt.
    pub read: Vec<Template>,
    pub reviews: Option<Reviews>,
    /// Whether it is shown the scope's diff without being a review.
    pub diff: bool,
    /// The Claude Code subagent that does the work.
    pub subagent: Option<String>,
    pub writes: Option<Writes>,
}

impl Model {
    /// The role that answers an attempt.
    pub fn role_for(&self, escalated: bool) -> &str {
        self.escalate.as_ref().filter(|_| escalated).unwrap_or(&self.role)
    }

    /// The most calls that one attempt makes: the worker's, and a validator's two tries. An agent's
    /// turns to restate its answer belong to its one call.
    pub fn calls_per_attempt(&self) -> u64 {
        if self.require.iter().any(|requirement| requirement.check.is_none()) { 3 } else { 1 }
    }
}

/// Something that must be true of an answer.
#[derive(Clone, Debug)]
pub struct Requirement {
    pub id: String,
    pub rule: String,
    /// Without one, a validator judges the rule.
    pub check: Option<Expr>,
    /// The answers that it is asked of; without one, all.
    pub when: Option<Expr>,
}

impl Requirement {
    /// Whether it is asked of this answer. A `when` that cannot be evaluated excuses nothing.
    pub fn applies(&self, values: &Values) -> bool {
        self.when.as_ref().is_none_or(|when| when.holds(values).unwrap_or(true))
    }
}

/// Who may review.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reviews {
    /// `reviews: true`.
    AnyModel,
    /// `reviews: other-model`: none that wrote the code.
    OtherModel,
}

/// What a node may change, and what its change must pass.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Writes {
    pub tests: bool,
    pub code: bool,
    pub stubs: bool,
    pub globs: Vec<String>,
    pub verify: Vec<Verify>,
    /// The public symbols that it may add or remove, if that is limited.
    pub exports: Option<Vec<String>>,
}

/// An entry of `verify`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verify {
    Typecheck,
    Lint,
    Tests,
}

/// A `run` node.
#[derive(Clone, Debug)]
pub struct Command {
    pub program: Program,
    /// Whether it has `decide`, and so prints `{"decision", "output"}`.
    pub decides: bool,
    /// Only with `decide`.
    pub output: Option<Schema>,
    pub env: IndexMap<String, Template>,
    pub stdin: Option<Template>,
    pub network: bool,
    pub sandbox_off: bool,
    pub writes: Option<Writes>,
}

impl Command {
    /// The output of a command without `decide`.
    pub fn plain_output() -> Type {
        Type::object([("code", Type::Integer), ("stdout", Type::String), ("stderr", Type::String)])
    }
}

/// What a `run` node starts.
#[derive(Clone, Debug)]
pub enum Program {
    /// Never empty. Each element renders to one argument.
    Argv(Vec<Template>),
    /// A shell script, which holds no template.
    Shell(String),
    /// One of the project's commands, by name.
    Declared(String),
}

/// A question for a person.
#[derive(Clone, Debug)]
pub struct Gate {
    pub question: Template,
    /// An object of the fields that the person fills in, beside `comment`.
    pub output: Option<Schema>,
}

/// A sub-workflow. Its outcomes are [`Workflow::all_ends`].
#[derive(Clone, Debug)]
pub struct Use {
    pub workflow: Arc<Workflow>,
    pub with: With,
}

/// An action and its arguments.
#[derive(Clone, Debug)]
pub struct Do {
    pub action: Action,
    pub with: With,
    /// As its [`Signature`](crate::Signature) says.
    pub uses_code: bool,
}
