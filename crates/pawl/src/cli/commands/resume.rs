//! `pawl resume`

use super::Ending;
use crate::cli::follow::Follow;
use crate::cli::{Out, open_run};

/// Carry on a run that was paused or interrupted, or take up its questions
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pawl resume last")]
pub(crate) struct Args {
    /// An id, the start of one, or `last`
    run: String,
    /// Any text of your choice: a repeat with the same one changes nothing
    #[arg(long, value_name = "ID")]
    operation: Option<String>,
    #[command(flatten)]
    follow: Follow,
}

impl Args {
    pub(super) fn run(self, out: &Out) -> Ending {
        let (engine, id) = open_run(&self.run)?;
        if !engine.show(&id)?.summary.status.is_final() {
            engine.resume(&id, self.operation.as_deref())?;
        }
        self.follow.run(&engine, &id, out)
    }
}
