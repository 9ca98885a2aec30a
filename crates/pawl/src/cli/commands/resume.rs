//! `pawl resume`

use super::Outcome;
use crate::cli::follow::Follow;
use crate::cli::{Out, open};

/// Carry on a run that was paused or interrupted, or take up its questions
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pawl resume last")]
pub(crate) struct Args {
    /// An id, the start of one, or `last`
    run: String,
    #[command(flatten)]
    follow: Follow,
}

impl Args {
    pub(super) fn run(self, out: &Out) -> Outcome {
        let engine = open()?;
        let run = engine.show(&self.run)?.summary;
        if !run.status.is_final() {
            engine.resume(&run.id, None)?;
        }
        self.follow.run(&engine, &run.id, out)
    }
}
