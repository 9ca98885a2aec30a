//! The HTTP API. Each route is one call on the engine.

use std::sync::Arc;

use axum::Router;
use axum::http::{Method, StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use pawl_core::{Path, WaitId};
use pawl_engine::{
    ArtifactView, CheckView, Diff, Engine, Listed, Reply, Request, RunSummary, RunView, Started, Which,
};
use pawl_graph::Budget;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::agents::ledger_token;
use crate::problem::Problem;
use crate::routes::{Api, Call, Nothing, blocking};
use crate::site::Site;
use crate::stream;

pub(crate) fn routes() -> Router<Arc<Site>> {
    let (ok, created) = (StatusCode::OK, StatusCode::CREATED);
    Api::new()
        .json("GET /api/runs", ok, "List runs, newest first", runs)
        .json("POST /api/runs", created, "Start a run", start)
        .json("GET /api/runs/{run}", ok, "Where a run stands", |call, Nothing {}| show(call))
        .json("GET /api/runs/{run}/diff", ok, "A run's change", diff)
        .json("GET /api/runs/{run}/artifacts", ok, "Every version of every result", artifacts)
        .other::<Nothing>(
            "GET /api/runs/{run}/log",
            JSON_LINES,
            "A run's events",
            blocking(&Method::GET, log),
        )
        .json("POST /api/runs/{run}/answer", ok, "Answer a wait", answer)
        .json("POST /api/runs/{run}/pause", ok, "Pause a run", |call, change| {
            control(call, change, Engine::pause)
        })
        .json("POST /api/runs/{run}/resume", ok, "Resume a run", |call, change| {
            control(call, change, Engine::resume)
        })
        .json("POST /api/runs/{run}/cancel", ok, "Cancel a run", |call, change| {
            control(call, change, Engine::cancel)
        })
        .json("POST /api/runs/{run}/steer", ok, "Interrupt a running agent with new words", steer)
        .json("POST /api/runs/{run}/fork", created, "Run it again, paying only for what has changed", fork)
        .other::<Nothing>(
            "GET /api/blobs/{digest}",
            TEXT,
            "A prompt, transcript, log or report",
            blocking(&Method::GET, blob),
        )
        .other::<stream::Wanted>(
            "GET /api/events",
            "text/event-stream",
            "Each commit's events, as they happen",
            get(stream::events),
        )
        .json("GET /api/workflows", ok, "The workflows that can be started", workflows)
        .json("POST /api/check", ok, "Check a workflow's text", check)
        .json(
            "POST /api/ledger/{operation}",
            ok,
            "A ledger operation, as the actor whose token is in `Pawl-Token`",
            ledger,
        )
        .finish()
}

const JSON_LINES: &str = "application/jsonl";
const TEXT: &str = "text/plain; charset=utf-8";

#[derive(Deserialize, JsonSchema)]
struct Listing {
    /// At most this many; by default, 100.
    limit: Option<usize>,
    /// Only runs older than the one with this id.
    before: Option<String>,
}

fn runs(call: &Call, Listing { limit, before }: Listing) -> Result<Vec<RunSummary>, Problem> {
    Ok(call.site.engine.runs_before(before.as_deref(), Some(limit.unwrap_or(100)))?)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewRun {
    /// One of the names in `/api/workflows`.
    workflow: String,
    #[serde(default)]
    inputs: Map<String, Value>,
    /// Any of `calls`, `tokens`, `usd`, `time` and `repeats`.
    #[serde(default)]
    #[schemars(with = "Map<String, Value>")]
    budget: Budget,
    /// A repeat with the same id gives the first one's result.
    operation: Option<String>,
}

fn start(call: &Call, NewRun { workflow, inputs, budget, operation }: NewRun) -> Result<Started, Problem> {
    let mut request = call.site.engine.request(call.site.workflow(&workflow)?);
    request.options.cwd.clone_from(&call.site.folder);
    begin(call, Request { inputs, budget, operation, ..request })
}

fn begin(call: &Call, request: Request) -> Result<Started, Problem> {
    Ok(call.site.engine.start(Request { who: call.who.clone(), ..request }, &call.site.stop, &|_| {})?)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Fork {
    /// The node from which no answer is replayed.
    from: Option<String>,
    /// A repeat with the same id gives the first one's result.
    operation: Option<String>,
}

fn fork(call: &Call, Fork { from, operation }: Fork) -> Result<Started, Problem> {
    begin(call, Request { operation, ..call.site.engine.fork(&call.name, from.as_deref())? })
}

fn show(call: &Call) -> Result<RunView, Problem> {
    Ok(call.site.engine.show(&call.name)?)
}

#[derive(Deserialize, JsonSchema)]
struct Place {
    /// An item, or a node in one, to get that item's own change.
    at: Option<Path>,
}

fn diff(call: &Call, Place { at }: Place) -> Result<Diff, Problem> {
    Ok(call.site.engine.diff(&call.name, at.as_ref())?)
}

fn artifacts(call: &Call, _: Nothing) -> Result<Vec<ArtifactView>, Problem> {
    Ok(call.site.engine.artifacts(&call.name)?)
}

fn log(call: &Call, _: Nothing) -> Result<impl IntoResponse + use<>, Problem> {
    let mut lines = String::new();
    call.site.engine.log(&call.name, |event| lines += &format!("{}\n", json!(event)))?;
    Ok(([(header::CONTENT_TYPE, JSON_LINES)], lines))
}

fn blob(call: &Call, _: Nothing) -> Result<impl IntoResponse + use<>, Problem> {
    Ok(([(header::CONTENT_TYPE, TEXT)], call.site.blob(&call.name)?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Answer {
    /// The id of the wait that was shown. If the run has moved on, the answer is refused.
    wait: WaitId,
    answer: String,
    comment: Option<String>,
    /// The fields that a gate asks for.
    #[serde(default)]
    fields: Map<String, Value>,
    /// Also answer every other block that has the same cause.
    #[serde(default)]
    all: bool,
    /// A repeat with the same id gives the first one's result.
    operation: Option<String>,
}

fn answer(
    call: &Call,
    Answer { wait, answer, comment, fields, all, operation }: Answer,
) -> Result<RunView, Problem> {
    let (to, who) = (Which::Wait(wait), call.who.clone());
    call.site
        .engine
        .answer(&call.name, Reply { to, choice: answer, comment, output: fields, who, all, operation })?;
    show(call)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Change {
    /// A repeat with the same id changes nothing.
    operation: Option<String>,
}

type Control = fn(&Engine, &str, Option<&str>) -> pawl_engine::Result<()>;

fn control(call: &Call, change: Change, control: Control) -> Result<RunView, Problem> {
    control(&call.site.engine, &call.name, change.operation.as_deref())?;
    show(call)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Steer {
    /// The running agent's path or name.
    node: String,
    text: String,
    /// A repeat with the same id changes nothing.
    operation: Option<String>,
}

fn steer(call: &Call, Steer { node, text, operation }: Steer) -> Result<RunView, Problem> {
    call.site.engine.steer(&call.name, &node, &text, operation.as_deref())?;
    show(call)
}

fn workflows(call: &Call, _: Nothing) -> Result<Vec<Listed>, Problem> {
    Ok(call.site.workflows().catalogue())
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Source {
    /// The text of a workflow file.
    source: String,
}

fn check(call: &Call, Source { source }: Source) -> Result<CheckView, Problem> {
    Ok(CheckView::of([call.site.workflows().check_text("workflow", &source)]))
}

fn ledger(call: &Call, arguments: Map<String, Value>) -> Result<Value, Problem> {
    Ok(json!(call.site.ledger().call(&call.name, ledger_token(&call.headers), arguments)?))
}
