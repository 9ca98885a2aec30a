//! The table of tools: every operation of the ledger, then those for workflows and runs.

use std::sync::LazyLock;

use pawl_engine::Confinement;
use pawl_ledger::arguments::Arguments;
use pawl_ledger::{Code, Error, OPERATIONS, Operation, Reply, Who};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::{Mcp, runs, workflows};

pub(super) static TOOLS: LazyLock<Vec<Tool>> = LazyLock::new(|| {
    let others = [
        Tool::reading(
            "list_workflows",
            "List the workflows that `start_run` can run here, with what each does and the inputs that it takes.",
            workflows::list,
        ),
        Tool::reading(
            "check_workflow",
            "Check a workflow without running it: a saved one by `name`, or a draft as `text`. It gives each \
             defect with its line and its fix, or the most model calls and commands that a run can make.",
            workflows::check,
        ),
        Tool {
            reads: false,
            ..Tool::reading(
                "start_run",
                "Start a run of a workflow, with the user's own models and at their cost. It takes any baseline \
                 of the project's tests, then returns the run's `id` while the run goes on in the background. Follow it \
                 with `show_run`. Nothing reaches the user's branches or files until a person approves it.",
                runs::start,
            )
        },
        Tool::reading("list_runs", "List runs, newest first, with their status, end and cost.", runs::list),
        Tool::reading(
            "show_run",
            "Show where a run stands: its status, its cost, the questions that wait for a person, and a page of \
             its nodes with their outcomes. With `wait`, it returns as soon as the run stops running.",
            runs::show,
        ),
        Tool::reading(
            "read_run",
            "Read a run's `output`, or with `node` one node's output or one of its files, such as its `log`. It \
             comes 16 KiB at a time.",
            runs::read,
        ),
        Tool::reading(
            "diff_run",
            "Read a run's change to the code as a patch, 16 KiB at a time.",
            runs::diff,
        ),
    ];
    OPERATIONS.iter().map(Tool::of).chain(others).collect()
});

type Handler = dyn Fn(&Call, Map<String, Value>) -> Result<Value, Error> + Send + Sync;

pub(super) struct Tool {
    pub(super) name: &'static str,
    pub(super) about: String,
    /// Whether it changes nothing.
    pub(super) reads: bool,
    pub(super) arguments: &'static Arguments,
    pub(super) handle: Box<Handler>,
}

/// One use of a tool.
pub(super) struct Call {
    pub(super) mcp: Mcp,
    pub(super) token: Option<String>,
    pub(super) who: Option<String>,
}

impl Tool {
    fn of(operation: &'static Operation) -> Self {
        let handle = |Call { mcp, token, .. }: &Call, arguments| {
            let ledger = mcp.engine.ledger(&mcp.folder, Confinement::default(), &mcp.stop, &|_| {});
            let reply = ledger.call(operation.name, token.as_deref(), arguments)?;
            if let (Who::Anyone, Reply::Grant(lead)) = (operation.who, &reply) {
                mcp.transport.opened(&lead.token);
            }
            Ok(json!(reply))
        };
        Self {
            name: operation.name,
            about: format!("Ledger: {} {}", operation.about, operation.who),
            reads: operation.who == Who::Reader,
            arguments: &operation.arguments,
            handle: Box::new(handle),
        }
    }

    fn reading<A: JsonSchema + DeserializeOwned + 'static>(
        name: &'static str,
        about: &str,
        act: fn(&Call, A) -> Result<Value, Error>,
    ) -> Self {
        let arguments: &Arguments = Box::leak(Box::new(Arguments::of::<A>()));
        let handle = Box::new(move |call: &Call, given| act(call, arguments.parse(given)?));
        Self { name, about: about.into(), reads: true, arguments, handle }
    }
}

/// The engine's hints name commands, which are the user's to run.
pub(super) fn refusal(error: impl Into<pawl_engine::Error>) -> Error {
    match error.into() {
        error @ pawl_engine::Error::NoSuchRun(_) => {
            Error::new(Code::NotFound, error, "`list_runs` lists them")
        }
        error => {
            let code = if error.is_usage() { Code::Invalid } else { Code::Internal };
            let hint = error.hint().map_or("Tell the user".into(), |hint| format!("Tell the user: {hint}"));
            Error::new(code, error, hint)
        }
    }
}

/// `value` if it is short, and otherwise its beginning as text.
pub(super) fn brief(value: Value) -> Value {
    const BYTES: usize = 1000;
    let text = value.as_str().map_or_else(|| value.to_string(), String::from);
    match text.len().saturating_sub(BYTES) {
        0 => value,
        over => format!("{} [and {over} bytes more]", &text[..text.floor_char_boundary(BYTES)]).into(),
    }
}
