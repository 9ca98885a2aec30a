//! Checking workflows, counting and listing their paths, and running a long list.

use std::error::Error;
use std::io::Write;
use std::ops::ControlFlow;

use pawl_core::paths::{count, list};
use pawl_graph::check_str;
use serde_json::json;

use crate::timing::timed;
use crate::{Figures, lab};

/// Blocks of five nodes, each a loop with a writer, a fork, a join and references, and a proof over all.
fn blocks(nodes: usize) -> String {
    let blocks = nodes / 5;
    let mut text = "inputs: {request: string}\nstart: write0\nnodes:\n".to_owned();
    for at in 0..blocks {
        let next = if at + 1 == blocks { "end.accepted".to_owned() } else { format!("write{}", at + 1) };
        text += &format!(
            "  write{at}: {{agent: 'Do {{{{ inputs.request }}}}', writes: code, rounds: 3, next: check{at}}}
  check{at}: {{do: check, next: {{passed: [lint{at}, review{at}], failed: {{back: write{at}}}}}}}
  lint{at}: {{run: [make, lint], next: join{at}}}
  review{at}: {{ask: '{{{{ nodes.check{at}.output.log }}}}', output: {{findings: [string]}}, next: join{at}}}
  join{at}:
    join: all
    switch: {{good: len(nodes.review{at}.output.findings) == 0, bad: else}}
    next: {{good: {next}, bad: {{back: write{at}, else: end.rejected}}}}\n"
        );
    }
    let needs: Vec<_> = (0..blocks).map(|at| format!("check{at}.passed")).collect();
    format!("{text}prove: {{reaching: end.accepted, needs: [{}]}}\n", needs.join(", "))
}

/// One fork and one join, where every pair of nodes can run at once: the prover's quadratic case.
fn fan(nodes: usize) -> String {
    let names: Vec<_> = (2..nodes).map(|at| format!("n{at}")).collect();
    let branches: String =
        names.iter().map(|name| format!("  {name}: {{run: make, next: join}}\n")).collect();
    let join = "join: {run: make, join: all, next: end.accepted}";
    format!("start: fork\nnodes:\n  fork: {{run: make, next: [{}]}}\n{branches}  {join}\n", names.join(", "))
}

/// This many choices in a row, each of two outcomes.
fn choices(count: usize) -> String {
    let node = |at: usize| {
        let next = if at + 1 == count { "end.accepted".to_owned() } else { format!("c{}", at + 1) };
        format!("  c{at}: {{ask: Which?, decide: [left, right], next: {{left: {next}, right: {next}}}}}\n")
    };
    format!("start: c0\nnodes:\n{}", (0..count).map(node).collect::<String>())
}

/// Reads and proves workflows of 500 and of 5,000 nodes, in two shapes.
pub(crate) fn check() -> Figures {
    let mut figures = json!({});
    for (shape, make) in [("blocks", blocks as fn(_) -> _), ("fan", fan)] {
        for nodes in [500, 5000] {
            let text = make(nodes);
            let (ms, checked) = timed(9, || check_str(&text))?;
            if checked.workflow.nodes.len() != nodes {
                return Err(format!("{shape} has {} nodes", checked.workflow.nodes.len()).into());
            }
            figures[format!("{shape}_{nodes}_ms")] = ms.into();
        }
    }
    Ok(figures)
}

/// Counts the paths of 60 choices, and writes out each of the million paths of 20.
pub(crate) fn paths() -> Figures {
    let (long, short) = (check_str(&choices(60))?.workflow, check_str(&choices(20))?.workflow);
    let (count_ms, counted) = timed(9, || count(&long, false))?;
    let (list_ms, listed) = timed(3, || {
        let (mut line, mut listed) = (Vec::new(), 0);
        list(&short, false, &mut |steps, _| {
            line.clear();
            listed += u32::from(steps.iter().try_for_each(|step| write!(line, "{step} ")).is_ok());
            ControlFlow::Continue(())
        })
        .map(|()| listed)
    })?;
    if counted.paths != (1_u64 << 60).into() || listed != 1 << 20 {
        return Err(format!("{} paths were counted and {listed} listed", counted.paths).into());
    }
    Ok(json!({"count_60_choices_ms": count_ms, "listed_per_s": (f64::from(listed) / list_ms * 1e3).round()}))
}

/// The time for each item of a list of 1,000 and of 10,000, through the engine and its store.
pub(crate) fn each() -> Figures {
    let per_item = |workflow: &str, items: usize| -> Result<f64, Box<dyn Error>> {
        let home = lab::folder()?;
        let engine = lab::open(home.path())?;
        let workflow = engine.check_text(workflow)?;
        let (ms, runs) = timed(3, || lab::run(&engine, &workflow, &json!({"items": vec![0; items]}), 1))?;
        if engine.show(&runs[0])?.output["count"] != items {
            return Err(format!("the run did not count to {items}").into());
        }
        Ok((ms * 1e3 / items as f64).round())
    };
    let mut figures = json!({});
    for parallel in ["4", "10000"] {
        let workflow = lab::PARALLEL.replace("parallel: 10000", &format!("parallel: {parallel}"));
        let (short, long) = (per_item(&workflow, 1000)?, per_item(&workflow, 10_000)?);
        let ratio = (long / short * 100.0).round() / 100.0;
        figures[format!("parallel_{parallel}")] =
            json!({"us_per_item_of_1000": short, "us_per_item_of_10000": long, "ratio": ratio});
    }
    Ok(figures)
}
