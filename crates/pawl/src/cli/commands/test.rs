//! `pawl test`

use pawl_engine::words::count;
use pawl_engine::{Played, Scenarios, Tested};
use serde_json::json;

use super::Ending;
use crate::cli::text::{Text, bad, bold, caution, dim, good};
use crate::cli::{Exit, Failure, Out, workflow};

const EXAMPLE: &str = "\
Example:
  pawl test triage

with this in triage.test.yaml, beside triage.yaml:

  scenarios:
    - name: a bug goes to a person
      inputs: {report: It crashes.}
      script:
        classify: {decision: bug, output: {quote: It crashes.}}
        confirm: approve
      expect: {end: accepted, trace: [classify=bug, confirm=approve]}";

/// Play a workflow's scenarios, with scripted answers and no model
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(crate) struct Args {
    /// Names or paths [default: the project's own workflows that have scenarios]
    #[arg(value_name = "WORKFLOW")]
    workflows: Vec<String>,
    /// Fail if some edge is taken by no scenario
    #[arg(long)]
    every_edge: bool,
}

impl Args {
    pub(super) fn run(self, out: &Out) -> Ending {
        let library = workflow::library()?;
        let is_named = !self.workflows.is_empty();
        if let Some(stray) = library.stray_scenarios().filter(|_| !is_named) {
            let hint = "The scenarios of NAME.yaml go in NAME.test.yaml; rename one of the two";
            return Err(Failure::usage(format!("{stray} lies beside no workflow")).hint(hint));
        }
        let (mut ok, mut results) = (true, Vec::new());
        for name in workflow::or_the_projects(self.workflows, &library)? {
            let checked = library.check(&library.subject_of(&name))?;
            let Some(file) = library.scenarios(&checked.bundle.root)? else {
                if is_named || self.every_edge {
                    return Err(no_scenarios(&checked.bundle.root));
                }
                out.note(bold(&name) + ": " + caution("no scenarios"));
                continue;
            };
            let tested = Scenarios::read(&file)?.play(&checked.workflow).map_err(Failure::internal)?;
            if tested.scenarios.is_empty() {
                return Err(no_scenarios(&file.name));
            }
            report(&checked.workflow.name, &tested, out);
            ok &= tested.scenarios.iter().all(|played| played.problems.is_empty());
            ok &= !self.every_edge || tested.untaken.is_empty();
            results.push(json!({"name": checked.workflow.name, "scenarios": tested.scenarios, "untaken": tested.untaken}));
        }
        if results.is_empty() {
            return Err(no_scenarios("this project"));
        }
        out.json(&json!({"ok": ok, "workflows": results}));
        Ok(if ok { Exit::Done } else { Exit::No })
    }
}

fn no_scenarios(place: &str) -> Failure {
    Failure::usage(format_args!("{place} has no scenarios"))
        .hint("Write them in NAME.test.yaml, beside the workflow; `pawl test --help` shows one")
}

fn report(name: &str, Tested { scenarios, untaken }: &Tested, out: &Out) {
    let passed = scenarios.iter().filter(|played| played.problems.is_empty()).count();
    out.line(bold(name) + format!(": {passed} of {} passed", count(scenarios.len(), "scripted scenario")));
    for Played { name, problems, trace } in scenarios {
        if problems.is_empty() {
            out.line(Text::from("  ") + good("ok") + "      " + name);
            continue;
        }
        out.line(Text::from("  ") + bad("failed") + "  " + name);
        problems.iter().for_each(|problem| out.line(format!("          {problem}")));
        out.line(dim(format_args!("          trace: [{}]", trace.join(", "))));
    }
    if !untaken.is_empty() {
        out.line(caution("  no scenario takes: ") + untaken.join(", "));
    }
}
