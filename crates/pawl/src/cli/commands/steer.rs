//! `pawl steer`

use serde_json::json;

use super::Ending;
use crate::cli::{Exit, Failure, Out, open_run};

/// Interrupt a running agent, and go on with its conversation from what you say
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pawl steer last implement \"Use the parser in src/date.rs\"")]
pub(crate) struct Args {
    /// An id, the start of one, or `last`
    run: String,
    /// The agent's node, by name or path
    node: String,
    /// What to tell it
    text: String,
    /// Any text of your choice: a repeat with the same one changes nothing
    #[arg(long, value_name = "ID")]
    operation: Option<String>,
}

impl Args {
    pub(super) fn run(self, out: &Out) -> Ending {
        if self.text.trim().is_empty() {
            return Err(Failure::usage("the text is empty").hint("Say what the agent should do, in quotes"));
        }
        let (engine, id) = open_run(&self.run)?;
        let node = engine.steer(&id, &self.node, &self.text, self.operation.as_deref())?;
        out.line(format!("Sent to the agent at {node}"));
        out.json(&json!({"node": node}));
        Ok(Exit::Done)
    }
}
