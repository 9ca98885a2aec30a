//! `ready` on a full board, read from a store on disk, with every edge to be checked.
//!
//! With 64 prerequisites to a task, 256 tasks can have no more than 14,304 edges. So the limit is raised
//! here, to reach 16,000.

use std::error::Error;
use std::path::Path;
use std::time::{Duration, Instant};

use pawl_evidence::{Oid, Rev};
use pawl_ledger::{Ledger, Limits, Place, Ran, Site, Snapshot, Workshop};
use pawl_store::{KeySource, Store};
use serde_json::{Value, json};

use crate::Figures;

const TASKS: usize = 256;
const PREREQUISITES: usize = 74;
const READS: usize = 200;

/// A folder that never changes, and scripted passes. Only building the board uses it.
struct Scripted;

impl Workshop for Scripted {
    fn locate(&self, folder: &Path) -> Result<Place, pawl_ledger::Error> {
        Ok(Place { folder: folder.into(), repository: folder.into() })
    }

    fn snapshot(&self, _: &Site, _: &[String]) -> Result<Snapshot, pawl_ledger::Error> {
        Ok(Snapshot { rev: Rev { commit: Oid("0".repeat(40)), tree: Oid("1".repeat(40)) }, missing: vec![] })
    }

    fn run(&self, _: &Site, _: &Rev, _: &str, _: Duration) -> Result<Ran, pawl_ledger::Error> {
        Ok(Ran { exit: Some(0), log: String::new(), sandbox: "scripted".into() })
    }
}

pub(crate) fn ready() -> Figures {
    let folder = tempfile::tempdir()?;
    let store = Store::open(&folder.path().join("store"), &KeySource::File(folder.path().join("key")))?;
    let limits = Limits { prerequisites: PREREQUISITES, ..Limits::default() };
    let ledger = Ledger { store: &store, workshop: Box::new(Scripted), folder: folder.path().into(), limits };
    let call = |grant: &Value, operation: &str, arguments: Value| -> Result<Value, Box<dyn Error>> {
        Ok(json!(ledger.call(operation, grant["token"].as_str(), serde_json::from_value(arguments)?)?))
    };
    let lead = call(&Value::Null, "open", json!({}))?;
    let worker = call(&lead, "invite", json!({"name": "worker", "key": "worker"}))?;
    let life = [
        (&lead, "approve"),
        (&worker, "claim"),
        (&worker, "verify"),
        (&worker, "deliver"),
        (&lead, "review"),
        (&lead, "accept"),
    ];

    // Each task needs those just before it, and all but the last are completed.
    let (mut tasks, mut edges) = (Vec::new(), 0);
    for number in 0..TASKS {
        let prerequisites = &tasks[number.saturating_sub(PREREQUISITES)..];
        edges += prerequisites.len();
        let key = number.to_string();
        let plan = json!({"objective": key, "command": "true", "prerequisites": prerequisites, "key": key});
        let task = call(&lead, "create", plan)?["task"].take();
        for (version, (actor, operation)) in
            (1..).zip(life).take(if number + 1 < TASKS { life.len() } else { 1 })
        {
            let mut request = match operation {
                "review" => json!({"revision": 1, "requirements": "pass", "quality": "pass"}),
                _ => json!({}),
            };
            request["task"] = task.clone();
            request["version"] = version.into();
            request["key"] = format!("{number} {operation}").into();
            call(actor, operation, request)?;
        }
        tasks.push(task);
    }

    let mut times = Vec::new();
    for _ in 0..READS {
        let began = Instant::now();
        let ready = call(&worker, "ready", json!({}))?;
        times.push(began.elapsed().as_secs_f64() * 1000.0);
        if ready["total"] != 1 || ready["tasks"][0]["task"] != tasks[TASKS - 1] {
            return Err(format!("only the last task is ready, but the answer was {ready}").into());
        }
    }
    times.sort_by(f64::total_cmp);
    Ok(json!({"tasks": TASKS, "edges": edges, "median_ms": times[READS / 2], "slowest_ms": times[READS - 1]}))
}
