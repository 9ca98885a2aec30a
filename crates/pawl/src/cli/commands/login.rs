//! `pawl login`

use inquire::Confirm;
use pawl_engine::{Engine, Error};
use serde_json::json;

use super::Ending;
use crate::cli::{Exit, Failure, Out, open};

/// Sign an agent in to your subscription, once, in a folder of pawl's own
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pawl login claude-code\n  pawl login codex -- --device-auth")]
pub(crate) struct Args {
    /// `claude-code`, `codex`, `acp:gemini`, `acp:opencode`, or a role in your configuration
    binding: String,
    /// Passed to the agent's own sign-in
    #[arg(last = true)]
    arguments: Vec<String>,
}

impl Args {
    pub(super) fn run(self, out: &Out) -> Ending {
        let credentials = open()?.login(&self.binding, &self.arguments)?;
        out.line(format!("Signed in. The login is in {}", credentials.display()));
        out.json(&json!({"credentials": credentials.to_string_lossy()}));
        Ok(Exit::Done)
    }
}

/// Signs in the agent for want of whose login a run could not start, if a person agrees. Any other
/// error is passed on.
pub(super) fn offer(engine: &Engine, error: Error, out: &Out) -> Result<(), Failure> {
    let Some(binding) = error.missing_login().filter(|_| out.is_interactive()) else {
        return Err(error.into());
    };
    let question = format!("pawl keeps its own login for {binding}, apart from yours. Sign in now?");
    if !Confirm::new(&question).with_default(true).prompt().unwrap_or(false) {
        return Err(error.into());
    }
    Ok(engine.login(binding, &[]).map(drop)?)
}
