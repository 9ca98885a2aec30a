//! `pawl mcp`

use std::env;

use super::Ending;
use crate::cli::follow::resume_command;
use crate::cli::{Exit, Failure, Out, cwd, open};

/// Offer the ledger, workflows and runs to an agent, as an MCP server on standard input and output
#[derive(clap::Args)]
#[command(after_help = "On the ledger the agent is whoever PAWL_TOKEN says. It can never answer a gate.
`pawl init --agent` adds this server to the project's agents.

Example:
  claude mcp add pawl -- pawl mcp")]
pub(crate) struct Args {
    /// Offer only the tools that change nothing
    #[arg(long)]
    read_only: bool,
}

impl Args {
    pub(super) fn run(self, out: &Out) -> Ending {
        if out.is_interactive() {
            out.note("This is for an MCP client to start, and is waiting for one. Ctrl-C ends it.");
        }
        let (folder, pawl) = (cwd()?, env::current_exe().map_err(Failure::internal)?);
        let served = pawl_server::mcp::serve_stdio(open()?, folder, self.read_only, move |run| {
            resume_command(&pawl, run)
        });
        served.map(|()| Exit::Done).map_err(Failure::internal)
    }
}
