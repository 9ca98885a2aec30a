//! `pawl runs`

use pawl_engine::now;
use pawl_engine::words::{Tone, brief, span};

use super::Outcome;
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
    pub(super) fn run(self, out: &Out) -> Outcome {
        let limit = self.limit.or((!self.all && !out.is_json()).then_some(SCREENFUL));
        let runs = open()?.runs(limit)?;
        out.json(&runs);
        if runs.is_empty() {
            out.line(Text::from("No runs yet. Start one with ") + command("pawl run fix \"what is wrong\""));
        }
        let width = runs.iter().map(|run| run.workflow.chars().count()).max().unwrap_or(0);
        for run in runs.iter().take_while(|_| !out.is_json()) {
            let state = toned(Tone::of_run(run), format!("{:<11}", run.state()));
            let fork = if run.job == run.id { String::new() } else { format!("  (job {})", run.job) };
            let figures = format!("{:>6} ago  {:<16}", span(run.started, now()), run.usage.to_string());
            let name = Text::from(format!("{}  {:<width$}  ", run.id, run.workflow));
            out.line(name + state + " " + dim(figures) + " " + brief(&run.title, 50) + dim(fork));
        }
        if self.limit.is_none() && limit == Some(runs.len()) {
            out.note(dim("These are the latest; --all lists every run."));
        }
        Ok(Exit::Done)
    }
}
