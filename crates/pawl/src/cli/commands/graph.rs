//! `pawl graph`

use pawl_graph::draw::{self, Overlay};
use serde_json::json;

use super::Ending;
use crate::cli::{Exit, Failure, Out, workflow};

/// Draw a workflow
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pawl graph fix --svg > fix.svg")]
pub(crate) struct Args {
    /// A name or a path
    workflow: String,
    /// As a Mermaid flowchart, which GitHub shows in Markdown
    #[arg(long, group = "format")]
    mermaid: bool,
    /// For Graphviz
    #[arg(long, group = "format")]
    dot: bool,
    /// As a picture
    #[arg(long, group = "format")]
    svg: bool,
}

impl Args {
    pub(super) fn run(self, out: &Out) -> Ending {
        let workflow = workflow::load(&self.workflow)?.workflow;
        let (format, graph) = if self.svg {
            let svg = draw::svg(&workflow, &Overlay::default());
            (
                "svg",
                svg.map_err(|error| Failure::usage(error).hint("Give the output of `--dot` to Graphviz"))?,
            )
        } else if self.mermaid {
            ("mermaid", draw::mermaid(&workflow))
        } else if self.dot {
            ("dot", draw::dot(&workflow))
        } else {
            ("tree", draw::tree(&workflow))
        };
        out.content(&graph);
        out.json(&json!({"format": format, "graph": graph}));
        Ok(Exit::Done)
    }
}
