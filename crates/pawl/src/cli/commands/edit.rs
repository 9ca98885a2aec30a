//! `pawl edit`

use pawl_engine::Which;
use serde_json::json;

use super::Ending;
use crate::cli::text::{Text, command};
use crate::cli::{Exit, Out, open_run};

/// Put a waiting run's code in a folder; your edits enter with the next answer that goes back
#[derive(clap::Args)]
#[command(after_help = "Example:\n  $EDITOR \"$(pawl edit last)\" && pawl answer last revise")]
pub(crate) struct Args {
    /// An id, the start of one, or `last`
    run: String,
    /// The node, if several are waiting
    node: Option<String>,
}

impl Args {
    pub(super) fn run(self, out: &Out) -> Ending {
        let (engine, id) = open_run(&self.run)?;
        let (wait, folder) = engine.edit(&id, &self.node.map_or(Which::Only, Which::Node))?;
        let folder = folder.to_string_lossy();
        out.json(&json!({"id": id, "wait": wait, "folder": folder}));
        out.line(&folder);
        out.note("Edit the files there. Then give an answer that goes back, so that they are checked again:");
        out.note(Text::from("  ") + command(format!("pawl answer {id} ANSWER --wait {wait}")));
        Ok(Exit::Done)
    }
}
