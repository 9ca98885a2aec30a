//! Tells the user, by a command of theirs, that a run waits or has ended.

use std::process::{Command, Stdio};
use std::thread;

use serde::Deserialize;

use crate::RunSummary;

const MAX_MESSAGE: usize = 1000;

/// The user's `notify` command. It is told of the run by variables, never as shell text.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "a shell command or a list of arguments")]
pub enum Notify {
    Shell(String),
    Argv(Vec<String>),
}

impl Notify {
    /// Starts the command, and does not wait for it.
    pub(crate) fn send(&self, run: &RunSummary, line: &str) -> Result<(), String> {
        let argv: Vec<&str> = match self {
            Self::Shell(text) => vec!["sh", "-c", text],
            Self::Argv(argv) => argv.iter().map(String::as_str).collect(),
        };
        let Some((program, arguments)) = argv.split_first() else { return Ok(()) };
        let message = format!("{} {} {line}", run.workflow, run.id);
        let message: String =
            message.chars().take(MAX_MESSAGE).map(|c| if c.is_control() { ' ' } else { c }).collect();
        let mut command = Command::new(program);
        let mut child = pawl_steps::OWN_VARIABLES
            .iter()
            .fold(&mut command, Command::env_remove)
            .args(arguments)
            .env("PAWL_RUN", &run.id)
            .env("PAWL_WORKFLOW", &run.workflow)
            .env("PAWL_STATUS", run.status.to_string())
            .env("PAWL_END", run.end.as_deref().unwrap_or_default())
            .env("PAWL_MESSAGE", message)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map_err(|error| format!("the `notify` command `{program}` did not start: {error}"))?;
        let _ = thread::Builder::new().spawn(move || child.wait());
        Ok(())
    }
}
