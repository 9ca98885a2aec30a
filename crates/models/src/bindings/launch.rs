//! Starts a binding's program in the jail. It is the only process that is given the binding's key.

use std::path::PathBuf;

use pawl_sandbox::{Cancel, Child, Exit, Finished, Jail, Process};
use serde_json::Value;

use super::State;
use crate::call::Call;
use crate::failure::excerpt;
use crate::{Error, Failure};

/// A program, and the jail widened to what it needs.
pub(super) struct Launch<'a> {
    call: &'a Call<'a>,
    pub(super) jail: Jail,
    program: String,
}

impl<'a> Launch<'a> {
    pub(super) fn new(call: &'a Call<'a>) -> Result<Self, Error> {
        let (spec, machine) = (call.spec, call.cx.machine);
        let mut jail = call.cx.jail.clone();
        jail.network = true;
        jail.read.extend(spec.readable(machine)?);
        let is_hidden = |file: &PathBuf| call.cx.jail.hide.iter().any(|hidden| file.starts_with(hidden));
        jail.read.extend(spec.named_files(machine).filter(|file| !is_hidden(file)));
        jail.env.extend(spec.env(machine)?);
        let program = spec.program(machine)?;
        jail.programs.push(program.clone());
        Ok(Self { call, jail, program: program.to_string_lossy().into() })
    }

    /// Passes the binding's key on in the variable that it came from.
    pub(super) fn pass_key(&mut self) -> Result<(), Error> {
        let key = self.call.spec.key(self.call.cx.machine)?;
        self.jail.env.extend(key.map(|key| (key.variable.into(), key.value.into())));
        Ok(())
    }

    /// For an agent, which finds its state folder in `variable`, and cannot write unless it has tools.
    pub(super) fn agent(call: &'a Call<'a>, variable: &str, state: &State) -> Result<Self, Error> {
        let mut launch = Self::new(call)?;
        launch.jail.read_only |= !call.has_tools();
        launch.jail.write.push(state.folder().into());
        launch.jail.env.insert(variable.into(), state.path(""));
        Ok(launch)
    }

    /// Sets a variable, unless the binding's `env` has.
    pub(super) fn set(&mut self, name: &str, value: impl Into<String>) {
        self.jail.env.entry(name.into()).or_insert_with(|| value.into());
    }

    pub(super) fn process(&self, arguments: &[String], stdin: &str) -> Process {
        let argv = [self.program.clone()].into_iter().chain(arguments.iter().cloned());
        Process { stdin: stdin.into(), timeout: self.call.time_left(), ..Process::new(argv) }
    }

    /// Starts an agent that prints one event on each line. Its stdin stays open.
    pub(super) fn start(&self, arguments: &[String], cancel: &Cancel) -> Result<Events, Failure> {
        Ok(Events(self.jail.spawn(&self.process(arguments, ""), cancel)?))
    }
}

/// A running agent.
pub(super) struct Events(pub(super) Child);

impl Events {
    pub(super) fn send(&mut self, message: &Value) {
        self.0.send(format!("{message}\n").as_bytes());
    }

    /// Waits for its next event, unless it has ended. Lines that are not JSON are skipped.
    pub(super) fn next(&mut self) -> Result<Option<Value>, Failure> {
        while let Some(line) = self.0.next_line()? {
            if let Ok(event) = serde_json::from_str(&line) {
                return Ok(Some(event));
            }
        }
        Ok(None)
    }

    /// Waits for its end, and fails if pawl brought that about.
    pub(super) fn finish(self) -> Result<Finished, Failure> {
        let finished = self.0.finish()?;
        ended_by_itself(&finished).map(|()| finished)
    }
}

/// Agents take a message that starts with a slash or a dollar sign for one of their own commands.
pub(super) fn as_task(prompt: &str) -> String {
    if prompt.trim_start().starts_with(['/', '$']) { format!("The task:\n\n{prompt}") } else { prompt.into() }
}

/// Fails if pawl ended the process.
pub(super) fn ended_by_itself(finished: &Finished) -> Result<(), Failure> {
    match finished.exit {
        Exit::TimedOut => Err(Failure::Timeout),
        Exit::Cancelled => Err(Failure::Cancelled),
        Exit::Code(_) | Exit::Signal(_) => Ok(()),
    }
}

/// How a program ended without an answer, in its own last words.
pub(super) fn last_words(program: &str, finished: &Finished) -> String {
    let words = excerpt(&finished.stderr);
    let colon = if words.is_empty() { "" } else { ": " };
    format!("{program} gave no answer ({}){colon}{words}", ending(finished.exit))
}

pub(super) fn ending(exit: Exit) -> String {
    match exit {
        Exit::Code(code) => format!("exit code {code}"),
        Exit::Signal(signal) => format!("killed by signal {signal}"),
        Exit::TimedOut => "timed out".into(),
        Exit::Cancelled => "cancelled".into(),
    }
}
