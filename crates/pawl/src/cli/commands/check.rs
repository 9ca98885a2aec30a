//! `pawl check`

use pawl_engine::CheckView;
use pawl_engine::words::count;
use pawl_graph::{Checked, WorstCase};

use super::Ending;
use crate::cli::text::{Text, bad, bold, good};
use crate::cli::{Exit, Out, workflow};

/// Find every defect of a workflow, prove its claims, and print the most that a run can cost
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pawl check .pawl/workflows/release.yaml")]
pub(crate) struct Args {
    /// Names or paths [default: the project's own workflows]
    #[arg(value_name = "WORKFLOW")]
    workflows: Vec<String>,
}

impl Args {
    pub(super) fn run(self, out: &Out) -> Ending {
        let library = workflow::library()?;
        let check = |name: String| {
            library.check(&name).inspect(|checked| report(checked, out)).inspect_err(|found| {
                out.warn(Text::defects(found) + "\n");
                out.warn(bold(&name) + ": " + bad(count(found.0.len(), "defect")));
            })
        };
        let found =
            CheckView::of(workflow::or_the_projects(self.workflows, &library)?.into_iter().map(check));
        out.json(&found);
        Ok(if found.ok { Exit::Done } else { Exit::Usage })
    }
}

fn report(Checked { workflow, worst_case, .. }: &Checked, out: &Out) {
    let size = format!("{}, {}", count(workflow.nodes.len(), "node"), count(workflow.loops.len(), "loop"));
    out.line(bold(&workflow.name) + ": " + good("ok") + ", " + size);
    for proof in &workflow.proofs {
        let needs: Vec<_> = proof.needs.iter().map(ToString::to_string).collect();
        out.line(format!("  proved      {} needs {}", workflow.goal_name(&proof.reaching), needs.join(", ")));
    }
    let WorstCase { calls, commands } = worst_case;
    out.line(format!("  worst case  {}, {}", count(calls, "model call"), count(commands, "command")));
}
