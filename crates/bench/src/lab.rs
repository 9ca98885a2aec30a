//! An engine with its default settings, on the disk under test, and an opaque action that counts.

use std::error::Error;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};
use std::{env, fs};

use pawl::outcome::Done;
use pawl::{Action, Cancel, Checked, Engine, Fault, Job, Step};
use pawl_testkit::Postgres;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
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

/// `PEERS_DATA` or `/var/tmp`. `/tmp` is often in memory, where a sync is free.
fn disk() -> PathBuf {
    env::var_os("PEERS_DATA").unwrap_or("/var/tmp".into()).into()
}

pub(crate) fn folder() -> Result<TempDir> {
    Ok(TempDir::new_in(disk())?)
}

pub(crate) fn postgres() -> Result<Postgres> {
    Ok(Postgres::start(&disk()).ok_or("Postgres is not installed")?)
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

pub(crate) fn peak_rss_kb() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
}

pub(crate) fn open(home: &Path) -> Result<Engine> {
    Ok(Engine::builder().home(home).folder(home).action(Add).action(Sum).open()?)
}

pawl::outcomes! {
    enum Added { Done = "done", Again = "again" }
}

#[derive(Deserialize, JsonSchema)]
struct Goal {
    steps: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
struct Rows {
    rows: Vec<Value>,
}

#[derive(Serialize, JsonSchema)]
struct Count {
    count: u64,
}

struct Add;

impl Action for Add {
    const NAME: &str = "add";
    type With = Goal;
    type Outcome = Added;
    type Output = Count;

    fn run(&self, Goal { steps }: Goal, step: &Step) -> pawl::Result<(Added, Count), Fault> {
        EXECUTED.fetch_add(1, Ordering::Relaxed);
        let count = step.feedback().next().and_then(|last| last["count"].as_u64()).unwrap_or(0) + 1;
        Ok((if count < steps.unwrap_or(1) { Added::Again } else { Added::Done }, Count { count }))
    }
}

struct Sum;

impl Action for Sum {
    const NAME: &str = "sum";
    type With = Rows;
    type Outcome = Done;
    type Output = Count;

    fn run(&self, Rows { rows }: Rows, _: &Step) -> pawl::Result<(Done, Count), Fault> {
        let counts = rows.iter().filter_map(|row| row["output"]["count"].as_u64());
        Ok((Done::Done, Count { count: counts.sum() }))
    }
}

/// Starts `runs` runs at once, drives them until they rest, and gives their ids.
pub(crate) fn run(engine: &Engine, workflow: &Checked, inputs: &Value, runs: usize) -> Result<Vec<String>> {
    let inputs = inputs.as_object().into_iter().flatten();
    let job = inputs.fold(Job::new(workflow), |job, (name, value)| job.input(name, value.clone()));
    let ids = engine.start_all(vec![job; runs])?;
    engine.drive_all(&ids, &Cancel::default(), None)?;
    Ok(ids)
}
