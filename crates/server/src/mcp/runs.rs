//! The tools that start and read runs. Every reply is bounded, and says where the rest is.

use std::time::{Duration, Instant};

use pawl_engine::{RunView, Status};
use pawl_graph::Budget;
use pawl_ledger::arguments::Page;
use pawl_ledger::{Code, Error, Excerpt};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::tools::{Call, brief, refusal};

const POLL: Duration = Duration::from_millis(200);

#[derive(Deserialize, JsonSchema)]
pub(super) struct Start {
    /// A name from `list_workflows`, such as `fix`
    workflow: String,
    /// The workflow's inputs, such as {"request": "parse() drops the last line"}
    #[serde(default)]
    inputs: Map<String, Value>,
    /// The branch, tag or commit to start from (default: HEAD)
    #[serde(default)]
    base: Option<String>,
    /// A branch or commit whose changes the run starts with, as for a review
    #[serde(default)]
    head: Option<String>,
    /// Whether to include uncommitted work
    #[serde(default)]
    dirty: bool,
    /// Limits on calls, tokens, usd, time or repeats, such as `usd=2`. They can only lower the user's own
    #[serde(default)]
    budget: Vec<String>,
    /// A string of your choice. A repeat with the same one gives the first run, and starts no second
    #[serde(default)]
    key: Option<String>,
}

/// Runs are paged by id, since a new one would shift every offset.
#[derive(Deserialize, JsonSchema)]
pub(super) struct List {
    /// Only runs older than this one: the `next_before` of the page before
    #[serde(default)]
    before: Option<String>,
    /// How many to give, up to 100 (default: 25)
    #[serde(default)]
    #[schemars(range(min = 1, max = 100))]
    limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
struct Named {
    /// The run's id, or `last`
    run: String,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Show {
    #[serde(flatten)]
    named: Named,
    /// The most seconds to wait for the run to stop running, up to 50
    #[serde(default)]
    #[schemars(range(max = 50))]
    wait: u64,
    #[serde(flatten)]
    page: Page,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Position {
    #[serde(flatten)]
    named: Named,
    /// The byte to start at: the `next_offset` of the page before
    #[serde(default)]
    offset: usize,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Read {
    #[serde(flatten)]
    position: Position,
    /// A node's `path` from `show_run`. Its latest result is read
    #[serde(default)]
    node: Option<String>,
    /// One of the `files` that the node's output comes with
    #[serde(default)]
    file: Option<String>,
}

pub(super) fn start(Call { mcp, who, .. }: &Call, start: Start) -> Result<Value, Error> {
    let defective = |_| Error::new(Code::Invalid, "that workflow has defects", "`check_workflow` names them");
    let mut request = mcp.engine.request(mcp.workflow(&start.workflow)?.map_err(defective)?);
    for limit in &start.budget {
        let limit =
            limit.parse::<Budget>().map_err(|why| Error::new(Code::Invalid, why, "Write it as `usd=2`"))?;
        request.budget = request.budget.lowest(limit);
    }
    let unfit = |why| Error::new(Code::Invalid, why, "`list_workflows` gives each workflow's inputs");
    request.workflow.workflow.bind_inputs(start.inputs.clone()).map_err(unfit)?;
    (request.inputs, request.operation) = (start.inputs, start.key);
    request.who = format!("{} (through MCP)", who.as_ref().unwrap_or(&request.who));
    let options = &mut request.options;
    (options.cwd, options.base, options.head, options.dirty) =
        (mcp.folder.clone(), start.base, start.head, start.dirty);
    let started = mcp.engine.start(request, &mcp.stop, &|_| {}).map_err(refusal)?;
    mcp.transport.carry_on(&mcp.engine, &started.id).map_err(refusal)?;
    let notes: Vec<_> = started.notes.into_iter().map(|note| brief(note.into())).collect();
    Ok(json!({"id": started.id, "notes": notes, "next": "Follow it with `show_run` and `wait`"}))
}

pub(super) fn list(Call { mcp, .. }: &Call, List { before, limit }: List) -> Result<Value, Error> {
    let limit = limit.unwrap_or(Page::DEFAULT_LIMIT);
    let found = mcp.engine.runs_before(before.as_deref(), Some(limit + 1)).map_err(refusal)?;
    let (runs, more) = Page { offset: 0, limit }.of(found);
    Ok(json!({"runs": runs, "next_before": more.and(runs.last()).map(|run| &run.id)}))
}

pub(super) fn show(Call { mcp, .. }: &Call, Show { named, wait, page }: Show) -> Result<Value, Error> {
    let deadline = Instant::now() + Duration::from_secs(wait);
    let mut view = mcp.engine.show(&named.run).map_err(refusal)?;
    while view.summary.status == Status::Running && Instant::now() < deadline && !mcp.stop.wait(POLL) {
        view = mcp.engine.show(&view.summary.id).map_err(refusal)?;
    }
    let (waits, more_waits) = page.of(view.waits.iter().map(|wait| {
        let reason = brief(wait.reason.as_str().into());
        json!({"id": wait.id, "node": wait.node, "kind": wait.kind, "reason": reason, "answers": wait.answers})
    }));
    let (nodes, more_nodes) = page.of(view.nodes.iter().map(|node| {
        let mut node = json!(node);
        node.as_object_mut()
            .into_iter()
            .flat_map(Map::values_mut)
            .for_each(|field| *field = brief(field.take()));
        node
    }));
    let mut shown = json!(view.summary);
    shown["reason"] = brief(json!(view.reason));
    shown["output"] = brief(json!(view.output));
    (shown["waits"], shown["nodes"], shown["next_offset"]) =
        (waits.into(), nodes.into(), json!(more_nodes.or(more_waits)));
    shown["next"] = next(&view).into();
    Ok(shown)
}

fn next(view: &RunView) -> String {
    let id = &view.summary.id;
    match view.summary.status {
        Status::Running | Status::Pausing | Status::Cancelling => "Call `show_run` again, with `wait`".into(),
        Status::Waiting => {
            format!("Only a person can answer. Ask the user to run `pawl resume {id}` in a terminal")
        }
        Status::Paused | Status::Interrupted => format!("The user can carry it on with `pawl resume {id}`"),
        Status::Ended | Status::Cancelled | Status::Damaged => {
            "It is over. `read_run` and `diff_run` give its results".into()
        }
    }
}

pub(super) fn read(Call { mcp, .. }: &Call, Read { position, node, file }: Read) -> Result<Value, Error> {
    let missing =
        |what: &str, hint: String| Error::new(Code::NotFound, format!("there is no such {what}"), hint);
    let Some(node) = node else {
        if file.is_some() {
            return Err(Error::new(Code::Invalid, "a `file` belongs to a node", "Give `node` as well"));
        }
        let output = mcp.engine.show(&position.named.run).map_err(refusal)?.output;
        return Ok(json!(Excerpt::of(&output.to_string(), position.offset)));
    };
    let results = mcp.engine.artifacts(&position.named.run).map_err(refusal)?;
    let latest = results.into_iter().rfind(|result| result.path.as_str() == node);
    let latest = latest
        .ok_or_else(|| missing("result", "`show_run` gives the paths of the nodes that have run".into()))?;
    let names: Vec<_> = latest.files.iter().map(|file| file.name.as_str()).collect();
    let text = match file {
        None => latest.output.to_string(),
        Some(name) => {
            let digest = latest.files.iter().find(|file| file.name == name).map(|file| &file.digest);
            let bytes = digest.map(|digest| mcp.engine.blob(digest)).transpose().map_err(refusal)?.flatten();
            let bytes = bytes
                .ok_or_else(|| missing("file", format!("The node's files are: {}", names.join(", "))))?;
            String::from_utf8_lossy(&bytes).into()
        }
    };
    let mut page = json!(Excerpt::of(&text, position.offset));
    page["files"] = names.into();
    Ok(page)
}

pub(super) fn diff(Call { mcp, .. }: &Call, Position { named, offset }: Position) -> Result<Value, Error> {
    Ok(json!(Excerpt::of(&mcp.engine.diff(&named.run, None).map_err(refusal)?.to_string(), offset)))
}
