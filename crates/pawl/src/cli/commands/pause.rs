//! `pawl pause`

use super::Outcome;
use crate::cli::text::{Text, command};
use crate::cli::{Exit, Out, open_run, screen};

/// Start no more work: commands finish, and agents are parked with their conversations
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pawl pause last")]
pub(crate) struct Args {
    /// An id, the start of one, or `last`
    run: String,
    /// Any text of your choice: a repeat with the same one changes nothing
    #[arg(long, value_name = "ID")]
    operation: Option<String>,
}

impl Args {
    pub(super) fn run(self, out: &Out) -> Outcome {
        let (engine, id) = open_run(&self.run)?;
        engine.pause(&id, self.operation.as_deref())?;
        let view = engine.show(&id)?;
        out.json(&view);
        out.line(screen::headline(&view));
        view.running.iter().for_each(|running| out.line(format!("  {} has yet to stop", running.path)));
        out.line(Text::from("  ") + command(format!("pawl resume {id}")));
        Ok(Exit::Done)
    }
}
