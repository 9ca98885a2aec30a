//! Calls of git and `gh` that reach another machine.

use std::env;
use std::time::Duration;

use pawl_sandbox::{Backend, Cancel, Exit, Jail, Process};

use super::Repo;
use super::command::REPOSITORY_VARIABLES;
use crate::Error;

/// How long a push or a fetch may take.
pub const REMOTE_TIMEOUT: Duration = Duration::from_secs(10 * 60);
const SHOWN_BYTES: usize = 2_000;

impl Repo {
    /// Runs one of the user's programs with their logins, but with a deadline and no terminal to ask at.
    pub(super) fn online(&self, argv: &[&str], input: &str, cancel: &Cancel) -> Result<String, Error> {
        let process =
            Process { stdin: input.into(), timeout: REMOTE_TIMEOUT, ..Process::new(argv.iter().copied()) };
        self.online_with(&process, &[], cancel)
    }

    /// The same, with more variables.
    pub(super) fn online_with(
        &self,
        process: &Process,
        more: &[(&str, &str)],
        cancel: &Cancel,
    ) -> Result<String, Error> {
        let mut jail = Jail::new(Backend::Off, self.root(), env::home_dir().unwrap_or_else(env::temp_dir));
        jail.network = true;
        let variables =
            env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        jail.env.extend(variables.filter(|(name, _)| !REPOSITORY_VARIABLES.contains(&name.as_str())));
        let own = [("GIT_TERMINAL_PROMPT", "0"), ("GH_PROMPT_DISABLED", "1")].iter().chain(more);
        jail.env.extend(own.map(|&(name, value)| (name.into(), value.into())));
        let command = process.argv.iter().take(2).cloned().collect::<Vec<_>>().join(" ");
        let failure =
            |message: &str| Error::Remote { command: command.clone(), message: message.trim().into() };
        let finished = jail.run(process, cancel).map_err(|error| match error {
            pawl_sandbox::Error::NotFound { program } => failure(&format!("`{program}` is not installed")),
            other => other.into(),
        })?;
        match finished.exit {
            Exit::Code(0) => Ok(finished.stdout),
            Exit::Cancelled => Err(Error::Cancelled),
            Exit::TimedOut => Err(failure("it ran out of time")),
            Exit::Code(_) | Exit::Signal(_) => {
                // A hook's reason for refusing a push is often on its standard output.
                Err(failure(&format!("{}{}", crate::cut(&finished.stdout, SHOWN_BYTES), finished.stderr)))
            }
        }
    }
}
