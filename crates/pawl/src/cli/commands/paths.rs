//! `pawl paths`

use std::io::{self, Write};
use std::ops::ControlFlow;

use pawl_core::paths::{self, Count, Step, Stop, TooMany};
use pawl_engine::words::count as amount;
use pawl_graph::Workflow;
use serde_json::{Map, Value, json};

use super::Ending;
use crate::cli::text::{bold, caution};
use crate::cli::{Exit, Failure, Out, workflow};

/// Count the paths through a workflow, and where they end
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pawl paths fix\n  pawl paths plan --list")]
pub(crate) struct Args {
    /// A name or a path
    workflow: String,
    /// Print each path on a line of its own
    #[arg(long)]
    list: bool,
    /// Take a lasting fault as one more outcome of each node
    #[arg(long)]
    faults: bool,
}

impl Args {
    pub(super) fn run(self, out: &Out) -> Ending {
        let workflow = workflow::load(&self.workflow)?.workflow;
        let count = paths::count(&workflow, self.faults)?;
        if self.list {
            self.list(&workflow, &count, out)?;
        } else {
            out.json(&summary(&count));
            report(&workflow, &count, out);
        }
        Ok(Exit::Done)
    }

    /// There may be more paths than fit in memory, so they are written as they are found, until the reader leaves.
    fn list(&self, workflow: &Workflow, count: &Count, out: &Out) -> Result<(), Failure> {
        let (mut separator, mut listed) = ("", Ok(()));
        out.stream(|stream| {
            if out.is_json() {
                let summary = summary(count).to_string();
                write!(stream, r#"{},"list":["#, summary.strip_suffix('}').unwrap_or(&summary))?;
            }
            let mut written = Ok(());
            listed = paths::list(workflow, self.faults, &mut |steps, stop| {
                written = if out.is_json() {
                    let steps: Vec<_> = steps.iter().map(Step::to_string).collect();
                    let end = if let Stop::End(end) = stop { Some(end) } else { None };
                    let path = json!({"steps": steps, "end": end});
                    write!(stream, "{}{path}", std::mem::replace(&mut separator, ","))
                } else {
                    line(stream, steps, stop)
                };
                if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            });
            written.and_then(|()| if out.is_json() { writeln!(stream, "]}}") } else { Ok(()) })
        });
        Ok(listed?)
    }
}

impl From<TooMany> for Failure {
    fn from(error: TooMany) -> Self {
        Self::usage(error).hint("`pawl check` proves a workflow without counting its paths")
    }
}

fn line(stream: &mut impl Write, steps: &[Step], stop: &Stop) -> io::Result<()> {
    steps.iter().try_for_each(|step| write!(stream, "{step} "))?;
    match stop {
        Stop::End(end) => writeln!(stream, "-> {end}"),
        Stop::Block => writeln!(stream, "-> blocked"),
    }
}

fn summary(Count { paths, ends, blocked, untaken }: &Count) -> Value {
    let ends: Map<_, _> =
        ends.iter().map(|(end, paths)| (end.to_string(), paths.to_string().into())).collect();
    json!({"paths": paths.to_string(), "ends": ends, "blocked": blocked.to_string(), "untaken": untaken})
}

fn report(workflow: &Workflow, count: &Count, out: &Out) {
    out.line(bold(&workflow.name) + ": " + amount(&count.paths, "path"));
    let ends = count.ends.iter().map(|(end, paths)| (end.name(), paths)).chain([("blocked", &count.blocked)]);
    let width = count.paths.to_string().len();
    for (end, paths) in ends {
        out.line(format!("  {paths:>width$} {end}"));
    }
    if !count.untaken.is_empty() {
        out.line(caution("  never taken: ") + count.untaken.join(", "));
    }
}
