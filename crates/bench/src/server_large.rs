//! The API, the pages, MCP and the ledger on large inputs: many stored runs, many items, many nodes.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use pawl_engine::{Engine, Home};
use serde_json::{Map, Value, json};

use crate::client::{Client, serving};
use crate::scene::{Fallible, Scene};
use crate::timing::timed;
use crate::{Figures, lab};

const STORED_RUNS: [usize; 2] = [10_000, 100_000];
const BATCH: usize = 500;
const ITEMS: usize = 10_000;
const NODES: usize = 5_000;
const SAMPLES: usize = 5;

const LIST: &str = "
inputs: {items: [integer]}
start: n1
nodes:
  n1: {do: set, with: {x: '{{ item }}'}, each: inputs.items, parallel: 10000, max: 10000, next: ask}
  ask: {gate: Go on?, next: end.accepted}";

/// This many nodes in a row, of which the last is a gate.
fn row(nodes: usize) -> String {
    let sets: String = (1..nodes)
        .map(|at| format!("  n{at}: {{do: set, with: {{x: {at}}}, next: n{}}}\n", at + 1))
        .collect();
    format!("start: n1\nnodes:\n{sets}  n{nodes}: {{gate: Go on?, next: end.accepted}}\n")
}

pub(crate) fn run() -> Figures {
    let (scene, home) = (Scene::new()?, lab::folder()?);
    scene.write("README", "A project")?;
    scene.commit()?;
    let measure = |source: &str, inputs: Value| {
        scene.write(".pawl/workflows/subject.yaml", source)?;
        let engine = Arc::new(Engine::open(Home::at(&home))?);
        serving(&engine, scene.project(), |client| Tour { client, ms: Map::new() }.take(source, inputs))
    };
    let (mut figures, mut stored) = (json!({}), 0);
    for wanted in STORED_RUNS {
        let engine = lab::open(home.path())?;
        let sequence = engine.check_text(lab::SEQUENCE)?;
        while stored < wanted {
            stored += lab::run(&engine, &sequence, &json!({"steps": 1}), BATCH)?.len();
        }
        drop(engine);
        figures[format!("{stored}_runs")] = measure(&row(2), json!({}))?;
    }
    figures[format!("{ITEMS}_items")] = measure(LIST, json!({"items": Vec::from_iter(0..ITEMS)}))?;
    figures[format!("{NODES}_nodes")] = measure(&row(NODES), json!({}))?;
    Ok(figures)
}

/// A visit to each route and tool, around one run of the workflow `subject`.
struct Tour {
    client: Client,
    /// The median time of each.
    ms: Map<String, Value>,
}

impl Tour {
    fn take(mut self, source: &str, inputs: Value) -> Figures {
        let started = self.post(1, "/api/runs", json!({"workflow": "subject", "inputs": inputs}))?;
        let run = started["id"].as_str().ok_or("no run was started")?;
        while self.client.get("/api/runs?limit=1")?.contains(r#""status":"running""#) {
            thread::sleep(Duration::from_millis(20));
        }
        let pages = "/ /jobs /runs/last /workflows /workflows/subject /new/subject /editor?from=subject /ledger /usage";
        let reads = "/api/runs /api/runs/last /api/runs/last/diff /api/runs/last/artifacts /api/runs/last/log /api/workflows";
        for path in pages.split(' ').chain(reads.split(' ')) {
            self.time(SAMPLES, path, path, None)?;
        }
        self.post(SAMPLES, "/api/check", json!({"source": source}))?;
        let tools = [
            ("list_workflows", json!({})),
            ("check_workflow", json!({"name": "subject"})),
            ("list_runs", json!({})),
            ("show_run", json!({"run": run})),
            ("read_run", json!({"run": run, "node": "n1"})),
            ("diff_run", json!({"run": run})),
        ];
        tools.into_iter().try_for_each(|(tool, arguments)| self.tool(tool, arguments))?;
        self.ledger()?;
        for change in ["pause", "resume"] {
            self.post(1, &format!("/api/runs/last/{change}"), json!({}))?;
        }
        if self.post(1, "/api/runs/last/answer", json!({"wait": 1, "answer": "approve"}))?["end"]
            != "accepted"
        {
            return Err("the run was not accepted".into());
        }
        let time = |ms: &Value| ms.as_f64().unwrap_or(0.0);
        let slowest = self.ms.iter().max_by(|a, b| time(a.1).total_cmp(&time(b.1)));
        Ok(json!({"slowest": slowest, "ms": self.ms}))
    }

    /// One task, from a new board to its acceptance.
    fn ledger(&mut self) -> Fallible<()> {
        let mut ask = |actor: &Value, operation: &str, arguments| {
            self.client.ledger_token = actor["token"].as_str().unwrap_or_default().into();
            self.post(1, &format!("/api/ledger/{operation}"), arguments)
        };
        let lead = &ask(&Value::Null, "open", json!({}))?;
        let worker = &ask(lead, "invite", json!({"name": "worker", "key": "invite"}))?;
        let task =
            ask(lead, "create", json!({"objective": "Pass", "command": "true", "key": "create"}))?["task"]
                .take();
        let life = [
            (lead, "approve"),
            (worker, "claim"),
            (worker, "verify"),
            (worker, "deliver"),
            (lead, "review"),
            (lead, "accept"),
        ];
        for (version, (actor, operation)) in (1..).zip(life) {
            let mut arguments = match operation {
                "review" => json!({"revision": 1, "requirements": "pass", "quality": "pass"}),
                _ => json!({}),
            };
            (arguments["task"], arguments["version"], arguments["key"]) =
                (task.clone(), version.into(), operation.into());
            ask(actor, operation, arguments)?;
        }
        ask(lead, "state", json!({"task": task}))?;
        ask(lead, "board", json!({})).map(drop)
    }

    fn tool(&mut self, name: &str, arguments: Value) -> Fallible<()> {
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}});
        let reply: Value =
            serde_json::from_str(&self.time(SAMPLES, &format!("mcp {name}"), "/mcp", Some(&call))?)?;
        if reply["result"]["isError"] == false { Ok(()) } else { Err(format!("{name}: {reply}").into()) }
    }

    fn post(&mut self, samples: usize, path: &str, body: Value) -> Fallible<Value> {
        Ok(serde_json::from_str(&self.time(samples, &format!("POST {path}"), path, Some(&body))?)?)
    }

    fn time(&mut self, samples: usize, name: &str, path: &str, body: Option<&Value>) -> Fallible<String> {
        let (ms, reply) = timed(samples, || self.client.send(path, body))?;
        self.ms.insert(name.into(), ms.into());
        Ok(reply)
    }
}
