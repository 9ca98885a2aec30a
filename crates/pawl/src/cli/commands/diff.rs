//! `pawl diff`

use std::io::{self, IsTerminal};

use pawl_core::Path;

use super::Ending;
use crate::cli::{Exit, Out, open_run, screen};

/// Print a run's change as a patch
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pawl diff last\n  pawl diff last 'tasks[parser]'")]
pub(crate) struct Args {
    /// An id, the start of one, or `last`
    #[arg(default_value = "last")]
    run: String,
    /// An item, to see its own change instead
    item: Option<String>,
}

impl Args {
    pub(super) fn run(self, out: &Out) -> Ending {
        let (engine, id) = open_run(&self.run)?;
        let diff = engine.diff(&id, self.item.as_deref().map(Path::from).as_ref())?;
        out.json(&diff);
        if diff.files.is_empty() {
            out.note("It has changed nothing.");
        } else if io::stdout().is_terminal() {
            screen::patch(&diff).for_each(|line| out.line(line));
        } else {
            out.content(&diff.to_string());
        }
        Ok(Exit::Done)
    }
}
