//! `pawl gc`

use std::time::Duration;

use indicatif::HumanBytes;
use pawl_engine::Garbage;
use pawl_engine::words::count;

use super::Ending;
use crate::cli::text::{caution, dim};
use crate::cli::{Exit, Failure, Out, open};

/// The most runs that are listed one by one.
const LISTED: usize = 20;

/// Free idle checkouts and caches, old runs, or one job's runs
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pawl gc\n  pawl gc --older-than 30d --dry-run\n  pawl gc k3x9m2ab")]
pub(crate) struct Args {
    /// Delete this run, and the other runs of its job
    job: Option<String>,
    /// Delete the runs that finished at least this long ago, such as 12h or 30d
    #[arg(long, value_name = "AGE", value_parser = pawl_graph::duration::parse, conflicts_with = "job")]
    older_than: Option<Duration>,
    /// Delete them even if they are unfinished or unreadable, or their change was never applied
    #[arg(long)]
    force: bool,
    /// Only say which runs would go
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub(super) fn run(self, out: &Out) -> Ending {
        let Self { job, older_than, force, dry_run } = self;
        let is_named = job.is_some();
        let engine = open()?;
        let collected = engine.gc(&Garbage { job, older_than, force, dry_run })?;
        if let Some(spared) = collected.spared.first().filter(|_| is_named && collected.runs.is_empty()) {
            let hint = (!force).then(|| "--force deletes it all the same, unless it is running".into());
            return Err(Failure::usage(format!("run {} is kept: {}", spared.run, spared.reason)).hints(hint));
        }
        out.json(&collected);
        let runs = count(collected.runs.len(), "run");
        let gone = [
            (!collected.runs.is_empty()).then(|| runs.clone()),
            (collected.bytes > 0)
                .then(|| format!("{} of logs, prompts and code", HumanBytes(collected.bytes))),
            (!is_named).then(|| "the idle checkouts".into()),
        ];
        let gone = gone.into_iter().flatten().collect::<Vec<_>>().join(", ");
        out.line(if dry_run { format!("Would delete {runs}") } else { format!("Deleted {gone}") });
        collected.runs.iter().take(LISTED).for_each(|run| out.line(format!("  {run}")));
        for spared in collected.spared.iter().take(LISTED) {
            out.line(caution("Kept") + format!(" {}: {}", spared.run, spared.reason));
        }
        if collected.runs.len().max(collected.spared.len()) > LISTED {
            out.line(dim("and more; --json lists them all"));
        }
        Ok(Exit::Done)
    }
}
