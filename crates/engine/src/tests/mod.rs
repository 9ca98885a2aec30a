//! The engine with its real threads and a store on disk. Two engines on one home stand for two processes.

mod changes;
mod driving;
mod keeping;
mod sharing;

use std::collections::HashSet;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use pawl_core::{Done, Time};
use pawl_graph::{Bundle, Signature, Type};
use pawl_steps::{Context, Shelf};
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Cancel, Engine, Home, Request, RunView, Update, now};

/// A home, and what the action `step` has done in it.
struct Lab {
    folder: TempDir,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// The path of each attempt that began.
    began: Vec<String>,
    opened: HashSet<String>,
}

/// What `do: step` is told to do, in this order.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Orders {
    say: Option<String>,
    attach: Option<String>,
    put: Option<u64>,
    /// Meet a rate limit of this many milliseconds, the first time.
    limited: Option<u64>,
    /// Wait until the test opens this latch.
    until: Option<String>,
    /// Give `again` before this round.
    rounds: u32,
    /// Nest the output this deep.
    depth: usize,
}

fn step(state: &Mutex<State>, cx: &Context) -> Result<Done, pawl_steps::Error> {
    let orders: Orders = cx.with()?;
    let tries = cx.io.kept(Shelf::Memo, "tries")?.unwrap_or(0) + 1;
    if orders.until.is_some() || orders.limited.is_some() {
        cx.io.keep(Shelf::Memo, "tries", &tries)?;
    }
    orders.say.iter().for_each(|line| cx.io.progress(line));
    orders.attach.map(|text| cx.io.attach("log", &text)).transpose()?;
    let put =
        orders.put.map(|version| cx.io.put_row("table", "id", json!(version), Some(version))).transpose()?;
    state.lock().began.push(cx.attempt.path.to_string());
    if let Some(ms) = orders.limited.filter(|_| tries == 1) {
        return Err(pawl_steps::Error::Deferred {
            until: Time(now().0 + ms),
            reason: "the plan is used up".into(),
        });
    }
    while orders.until.as_ref().is_some_and(|latch| !state.lock().opened.contains(latch)) {
        if cx.io.cancel().wait(Duration::from_millis(2)) {
            return Err(pawl_steps::Error::Stopped);
        }
    }
    let output = json!({"tries": tries, "put": put.map(|put| format!("{put:?}"))});
    let output = (0..orders.depth).fold(output, |inner, _| json!([inner]));
    Ok(Done::new(if cx.attempt.values.round < orders.rounds { "again" } else { "done" }, output))
}

impl Lab {
    fn new(config: &str) -> Self {
        let lab = Self { folder: TempDir::new().unwrap(), state: Arc::default() };
        std::fs::write(lab.home().config_file(), config).unwrap();
        lab
    }

    fn home(&self) -> Home {
        Home::at(self.folder.path())
    }

    fn engine(&self) -> Engine {
        let state = self.state.clone();
        Engine::open_with(self.home(), |steps| steps.register("step", move |cx| step(&state, cx))).unwrap()
    }

    /// A request for the workflow whose keys, apart from its name, are `text`.
    fn request(&self, engine: &Engine, text: &str) -> Request {
        let mut bundle = Bundle::of([("test.yaml", &*format!("name: test\n{text}"))]);
        let outcomes = vec!["done".into(), "again".into()];
        bundle.actions.insert(
            "step".into(),
            Signature { outcomes, with: Type::Any, output: Type::Any, uses_code: true },
        );
        let mut request = engine.request(bundle.check().unwrap_or_else(|defects| panic!("{defects}")));
        request.options.cwd = self.folder.path().into();
        request
    }

    fn start(&self, engine: &Engine, text: &str) -> String {
        engine.start(self.request(engine, text), &Cancel::default(), &|_| {}).unwrap().id
    }

    fn open(&self, latch: &str) {
        self.state.lock().opened.insert(latch.into());
    }

    fn began(&self) -> Vec<String> {
        self.state.lock().began.clone()
    }

    /// Drives a run on another thread while `meanwhile` runs, then stops it. Gives what the listener was told.
    fn while_driving(&self, engine: &Engine, run: &str, meanwhile: impl FnOnce()) -> Vec<Update> {
        struct Stop(Cancel);
        impl Drop for Stop {
            fn drop(&mut self) {
                self.0.cancel();
            }
        }
        let (stop, mut told) = (Cancel::default(), Vec::new());
        thread::scope(|scope| {
            let _stop = Stop(stop.clone());
            scope.spawn(|| engine.drive(&[run], &stop, Some(&mut |update| told.push(update))).unwrap());
            meanwhile();
        });
        told
    }
}

/// A workflow of one step with these keys.
fn one_step(keys: &str) -> String {
    format!("start: only\nnodes:\n  only: {{do: step, {keys} next: end.accepted}}")
}

fn drive(engine: &Engine, run: &str) -> RunView {
    engine.drive(&[run], &Cancel::default(), None).unwrap();
    engine.show(run).unwrap()
}

fn output(view: &RunView) -> &Value {
    &view.nodes[0].output
}

/// Waits until `condition` holds. The limit is only there to end a test that has failed.
#[track_caller]
fn eventually(mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < Duration::from_secs(120), "it never came about");
        thread::sleep(Duration::from_millis(5));
    }
}
