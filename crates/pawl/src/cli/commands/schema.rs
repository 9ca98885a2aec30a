//! `pawl schema`

use super::Ending;
use crate::cli::{Exit, Out};

/// Print the JSON Schema of workflow files, for editors
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pawl schema > .pawl/workflow.schema.json")]
pub(crate) struct Args;

impl Args {
    pub(super) fn run(self, out: &Out) -> Ending {
        let schema = pawl_graph::format_schema();
        out.content(&format!("{schema:#}\n"));
        out.json(&schema);
        Ok(Exit::Done)
    }
}
