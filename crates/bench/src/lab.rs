//! An engine with its default settings, on the disk under test, and an opaque action that counts.

use std::error::Error;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};
use std::{env, fs};

use pawl_core::Done;
use pawl_engine::{Cancel, Engine, Home};
use pawl_graph::{Bundle, Checked, Signature, Type};
use pawl_steps::Context;
use serde_json::{Value, json};
use tempfile::TempDir;

/// Counts to `steps`, one step after another.
pub(crate) const SEQUENCE: &str = "
name: sequence
inputs: {steps: integer}
start: add
nodes:
  add:
    do: add
    with: {steps: '{{ inputs.steps }}'}
    rounds: 10000
    next: {done: end.accepted, again: {back: add}}
output: {count: nodes.add.output.count}";

/// Counts each item side by side, and then sums the counts.
pub(crate) const PARALLEL: &str = "
name: parallel
inputs: {items: [integer]}
start: add
nodes:
  add: {do: add, each: inputs.items, parallel: 10000, max: 10000, next: sum}
  sum: {do: sum, with: {rows: '{{ nodes.add.output }}'}, next: end.accepted}
output: {count: nodes.sum.output.count}";

/// How many times the body of `add` has run.
pub(crate) static EXECUTED: AtomicU64 = AtomicU64::new(0);

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// A folder under `PEERS_DATA` or `/var/tmp`. `/tmp` is often in memory, where a sync is free.
pub(crate) fn folder() -> Result<TempDir> {
    Ok(TempDir::new_in(env::var_os("PEERS_DATA").unwrap_or("/var/tmp".into()))?)
}

/// A report, as the process that made it has it, or as the one that waited for it does, with how long that took.
pub(crate) enum Apart {
    Inside(Value),
    Outside(Value, Duration),
}

/// Does the benchmark `name`'s `work` in a new process on an empty home, and adds that process's peak memory.
pub(crate) fn apart(name: &str, work: impl FnOnce(&Path) -> Result<Value>) -> Result<Apart> {
    const HOME: &str = "PAWL_BENCH_HOME";
    if let Some(home) = env::var_os(HOME) {
        let mut report = work(home.as_ref())?;
        report["peak_rss_mb"] = peak_rss_kb().map(|kb| (kb + 512) / 1024).into();
        return Ok(Apart::Inside(report));
    }
    let (home, mut line) = (folder()?, String::new());
    let mut command = Command::new(env::current_exe()?);
    let began = Instant::now();
    let mut child = command.arg(name).env(HOME, home.path()).stdout(Stdio::piped()).spawn()?;
    BufReader::new(child.stdout.take().ok_or("no output")?).read_line(&mut line)?;
    let whole = began.elapsed();
    if !child.wait()?.success() {
        return Err(format!("{name} failed").into());
    }
    Ok(Apart::Outside(serde_json::from_str(&line)?, whole))
}

fn peak_rss_kb() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
}

pub(crate) fn open(folder: &Path) -> Result<Engine> {
    Ok(Engine::open_with(Home::at(folder), |steps| {
        steps.register("add", add);
        steps.register("sum", sum);
    })?)
}

fn add(cx: &Context) -> std::result::Result<Done, pawl_steps::Error> {
    EXECUTED.fetch_add(1, Ordering::Relaxed);
    let count = cx.attempt.feedback.first().and_then(|last| last.output["count"].as_u64()).unwrap_or(0) + 1;
    let steps = cx.with::<Value>()?["steps"].as_u64().unwrap_or(1);
    Ok(Done::new(if count < steps { "again" } else { "done" }, json!({"count": count})))
}

fn sum(cx: &Context) -> std::result::Result<Done, pawl_steps::Error> {
    let with = cx.with::<Value>()?;
    let counts =
        with["rows"].as_array().into_iter().flatten().filter_map(|row| row["output"]["count"].as_u64());
    Ok(Done::new("done", json!({"count": counts.sum::<u64>()})))
}

pub(crate) fn check(text: &str) -> Result<Checked> {
    let mut bundle = Bundle::of([("bench.yaml", text)]);
    let output = Type::object([("count", Type::Integer)]);
    let signature = Signature { outcomes: vec!["done".into(), "again".into()], with: Type::Any, output };
    bundle.actions.extend(["add", "sum"].map(|name| (name.into(), signature.clone())));
    Ok(bundle.check()?)
}

/// Starts `runs` runs at once, drives them until they rest, and gives their ids.
pub(crate) fn run(engine: &Engine, workflow: &Checked, inputs: &Value, runs: usize) -> Result<Vec<String>> {
    let mut request = engine.request(workflow.clone());
    request.options.cwd = engine.home().data().into();
    request.inputs = inputs.as_object().cloned().unwrap_or_default();
    let started = engine.start_all(vec![request; runs], &Cancel::default(), &|_| {})?;
    let ids: Vec<_> = started.into_iter().map(|run| run.id).collect();
    engine.drive(&ids.iter().map(String::as_str).collect::<Vec<_>>(), &Cancel::default(), None)?;
    Ok(ids)
}
