//! `pawl log`

use pawl_core::{Path, What};
use pawl_engine::words::{Told, Tone, count};
use pawl_engine::{Cancel, Logged, Update, local_time};

use super::Ending;
use crate::cli::row::Rows;
use crate::cli::text::dim;
use crate::cli::{Exit, Out, open_run};

/// Print a run's events; with --json, as JSON Lines
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pawl log last --follow\n  pawl log last --json > run.jsonl")]
pub(crate) struct Args {
    /// An id, the start of one, or `last`
    #[arg(default_value = "last")]
    run: String,
    /// Go on printing events, and what attempts say, until the run is over
    #[arg(long, short)]
    follow: bool,
}

impl Args {
    pub(super) fn run(self, out: &Out) -> Ending {
        let (engine, id) = open_run(&self.run)?;
        let mut rows = Rows::fitting([]);
        let mut print = |update: Update| match update {
            Update::Event(logged) if out.is_json() => out.json(&logged),
            Update::Event(Logged { event, .. }) => {
                out.line(dim(local_time(event.at)) + rows.row(&told(&event.what)))
            }
            Update::Progress { path, line, .. } => {
                out.note(
                    dim(local_time(pawl_engine::now()))
                        + rows.row(&Told::new(&path, Tone::Quiet, "says", &line)),
                );
            }
            Update::Performed { .. } | Update::Queued { .. } | Update::Warning { .. } => {}
        };
        if self.follow {
            engine.follow(&id, &Cancel::default(), &mut print)?;
        } else {
            engine.log(&id, |logged| print(Update::Event(logged)))?;
        }
        Ok(Exit::Done)
    }
}

/// Any event in one line, bookkeeping included.
fn told(what: &What) -> Told {
    let run = Path::from("(run)");
    let quiet = |path: &Path, word: &str, detail: &str| Told::new(path, Tone::Quiet, word, detail);
    match what {
        What::Began(start) => quiet(&run, "began", &format!("by {}", start.who)),
        What::Granted { path } => quiet(path, "locked", "its resources"),
        What::Entered { path, .. } => quiet(path, "entered", ""),
        What::Listed { path, items } => quiet(path, "listed", &count(items.len(), "item")),
        What::Admitted { list, index } => quiet(list, "admitted", &format!("item {}", index + 1)),
        What::Started { path, owner, .. } => quiet(path, "started", &format!("by {owner}")),
        What::Paused => quiet(&run, "paused", ""),
        What::Resumed => quiet(&run, "resumed", ""),
        What::Cancelled => quiet(&run, "cancelled", ""),
        What::Ended(ending) => quiet(&run, ending.end.name(), &ending.reason),
        What::Reported { .. }
        | What::Decided { .. }
        | What::Faulted { .. }
        | What::Waiting(_)
        | What::Answered { .. } => Told::of(what).unwrap_or_else(|| quiet(&run, "", "")),
    }
}
