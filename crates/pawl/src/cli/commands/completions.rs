//! `pawl completions`

use clap::CommandFactory;
use clap_complete::Shell;
use serde_json::json;

use super::Ending;
use crate::cli::{Cli, Exit, Out};

/// Print a script that completes pawl's commands in your shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pawl completions fish > ~/.config/fish/completions/pawl.fish")]
pub(crate) struct Args {
    shell: Shell,
}

impl Args {
    pub(super) fn run(self, out: &Out) -> Ending {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "pawl", &mut script);
        let script = String::from_utf8_lossy(&script);
        out.content(&script);
        out.json(&json!({"script": script}));
        Ok(Exit::Done)
    }
}
