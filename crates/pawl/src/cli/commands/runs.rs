//! `pawl runs`

use pawl_engine::words::{Tone, brief, project, span};
use pawl_engine::{RunSummary, now};

use super::Ending;
use crate::cli::text::{Text, command, dim, toned};
use crate::cli::{Exit, Out, open};

/// How many runs a person is shown. A script is given all.
const SCREENFUL: usize = 20;

/// List runs, newest first
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pawl runs --limit 5")]
pub(crate) struct Args {
    /// List at most this many [default: 20, or all with --json]
    #[arg(long, short = 'n')]
    limit: Option<usize>,
    /// List every run
    #[arg(long, conflicts_with = "limit")]
    all: bool,
}

impl Args {
    pub(super) fn run(self, out: &Out) -> Ending {
        let limit = self.limit.or((!self.all && !out.is_json()).then_some(SCREENFUL));
        let runs = open()?.runs(limit)?;
        out.json(&runs);
        if runs.is_empty() {
            out.line(Text::from("No runs yet. Start one with ") + command("pawl run fix \"what is wrong\""));
        }
        let shown = if out.is_json() { &[] } else { &runs[..] };
        let width = |cell: fn(&RunSummary) -> String| {
            shown.iter().map(|run| cell(run).chars().count()).max().unwrap_or(0)
        };
        let (place, workflow) = (width(|run| project(run).into()), width(|run| run.workflow.clone()));
        let (state, usage) = (width(RunSummary::state), width(|run| run.usage.to_string()));
        let has_several = shown.windows(2).any(|pair| pair[0].repository != pair[1].repository);
        for run in shown {
            let place = if has_several { format!("{:<place$}  ", project(run)) } else { String::new() };
            let name = Text::from(format!("{}  {place}{:<workflow$}  ", run.id, run.workflow));
            let state = toned(Tone::of_run(run), format!("{:<state$}", run.state()));
            let figures =
                format!("  {:>6} ago  {:<usage$}  ", span(run.started, now()), run.usage.to_string());
            let fork = if run.job == run.id { String::new() } else { format!("  (job {})", run.job) };
            out.line(name + state + dim(figures) + brief(&run.title, 50) + dim(fork));
        }
        if self.limit.is_none() && limit == Some(runs.len()) {
            out.note(dim("These are the latest; --all lists every run."));
        }
        Ok(Exit::Done)
    }
}
