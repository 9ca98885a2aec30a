//! The checker, through its public interface.

#![allow(clippy::print_stdout, clippy::unwrap_used)]

mod defects;
mod draw;
mod expressions;
mod files;
mod fuzz;
mod prover;
mod reading;

use std::sync::Arc;

use pawl_graph::{Code, Workflow, check_str};

const QUICK_FIX: &str = include_str!("../../../../examples/quick-fix.yaml");

/// A workflow that starts at `a`, with these lines under `nodes:`. A line that starts with `^` is a
/// top-level one instead, and `---` begins a workflow that it uses.
fn file(lines: &[&str]) -> String {
    let mut text = "start: a\nnodes:\n".to_owned();
    for line in lines {
        text += &match (line.strip_prefix('^'), line.strip_prefix("--- ")) {
            (Some(line), _) => format!("{line}\n"),
            (_, Some(name)) => format!("---\nname: {name}\nstart: a\nnodes:\n"),
            _ => format!("  {line}\n"),
        };
    }
    text
}

/// The workflow that [`file`] makes of these lines, which must pass.
#[track_caller]
fn passed(lines: &[&str]) -> Arc<Workflow> {
    check_str(&file(lines)).unwrap_or_else(|defects| panic!("{defects}")).workflow
}

/// The codes of its defects.
fn codes(lines: &[&str]) -> Vec<Code> {
    check_str(&file(lines))
        .err()
        .into_iter()
        .flat_map(|defects| defects.0)
        .map(|defect| defect.code)
        .collect()
}
