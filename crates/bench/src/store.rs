//! Large stores, long runs, a flood of output, and the simulation at length.

use std::error::Error;
use std::time::Instant;

use pawl_engine::{Cancel, Engine, Home, Reply, Tally, simulate};
use serde_json::json;

use crate::Figures;
use crate::lab::{self, Apart, SEQUENCE};
use crate::timing::timed;

const STORED_RUNS: usize = 10_000;

/// Five loops of 10,000 steps, at two events a step, and then a gate.
const LONG: &str = "
name: long
start: outer
nodes:
  outer: {do: set, rounds: 5, next: add}
  add: {do: add, with: {steps: 10000}, rounds: 10000, next: {done: more, again: {back: add}}}
  more: {switch: {again: round < 5, enough: else}, next: {again: {back: outer}, enough: ask}}
  ask: {gate: Go on?, next: last}
  last: {do: add, next: end.accepted}";

/// Lists 10,000 stored runs and shows one, each through a newly opened engine and as far as its JSON.
pub(crate) fn runs() -> Figures {
    let home = lab::folder()?;
    let engine = lab::open(home.path())?;
    let (workflow, mut ids) = (engine.check_text(SEQUENCE)?, Vec::new());
    while ids.len() < STORED_RUNS {
        ids.extend(lab::run(&engine, &workflow, &json!({"steps": 10}), 250)?);
    }
    drop(engine);
    let list = |limit| -> Result<f64, Box<dyn Error>> {
        let (ms, (runs, _json)) = timed(11, || {
            let runs = lab::open(home.path())?.runs(limit)?;
            Ok::<_, Box<dyn Error>>((runs.len(), serde_json::to_vec(&runs)?))
        })?;
        if runs == limit.unwrap_or(STORED_RUNS) { Ok(ms) } else { Err(format!("{runs} were listed").into()) }
    };
    let (show, shown) =
        timed(11, || -> Figures { Ok(json!(lab::open(home.path())?.show(&ids[STORED_RUNS / 2])?)) })?;
    if shown["output"]["count"] != 10 {
        return Err("the wrong run was shown".into());
    }
    Ok(
        json!({"stored_runs": STORED_RUNS, "list_all_ms": list(None)?, "list_20_ms": list(Some(20))?, "show_ms": show}),
    )
}

/// Answers the gate of a run that has 100,000 events, through a newly opened engine, and drives it to its end.
pub(crate) fn resume() -> Figures {
    let home = lab::folder()?;
    let engine = lab::open(home.path())?;
    let run = lab::run(&engine, &engine.check_text(LONG)?, &json!({}), 1)?.remove(0);
    drop(engine);
    let began = Instant::now();
    let engine = lab::open(home.path())?;
    engine.answer(&run, Reply::new("approve"))?;
    engine.drive_all(&[&run], &Cancel::default(), Some(&mut |_| {}))?;
    let view = engine.show(&run)?;
    let ms = began.elapsed().as_millis();
    if view.summary.end.as_deref() != Some("accepted") || view.events < 100_000 {
        return Err(format!("the run is {} after {} events", view.summary.status, view.events).into());
    }
    let commits = Engine::open(Home::at(&home))?.sequence()?;
    Ok(json!({"events": view.events, "commits": commits, "resume_ms": ms}))
}

/// Runs a command that prints 10 GB, half as lines on one stream and half as one line on the other.
pub(crate) fn flood() -> Figures {
    const FLOOD: &str = "
name: flood
start: print
nodes:
  print: {run: yes $(seq 30) | head -c 5000000000; head -c 5000000000 /dev/zero >&2, next: end.accepted}";
    let (Apart::Inside(report) | Apart::Outside(report, _)) = lab::apart("flood", |home| {
        let (engine, began) = (lab::open(home)?, Instant::now());
        let view = engine.show(&lab::run(&engine, &engine.check_text(FLOOD)?, &json!({}), 1)?[0])?;
        match view.summary.end.as_deref() {
            Some("accepted") => Ok(json!({"printed_gb": 10, "seconds": began.elapsed().as_secs()})),
            _ => Err(format!("the run did not finish: {}", json!(view.waits)).into()),
        }
    })?;
    Ok(report)
}

/// Runs `PAWL_SCHEDULES` schedules (1,000), from the seed `PAWL_SEED` (0).
pub(crate) fn simulation() -> Figures {
    let setting = |name, usual| std::env::var(name).map_or(Ok(usual), |text| text.parse::<u64>());
    let (first, began, mut tally) = (setting("PAWL_SEED", 0)?, Instant::now(), Tally::default());
    (first..first + setting("PAWL_SCHEDULES", 1000)?).try_for_each(|seed| simulate(seed, &mut tally))?;
    Ok(json!({"first_seed": first, "broken_promises": 0, "met": tally, "seconds": began.elapsed().as_secs()}))
}
