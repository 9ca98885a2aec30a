//! Starts one of the project's commands, and tells a command that failed from one that could not run.

use std::fs;
use std::time::Duration;

use pawl_code::Project;
use pawl_code::project::{Command, Folder, Line, Part};
use pawl_code::runners::{REPORT_LIMIT, Tests, plain};
use pawl_code::suite::{Case, Doubt};
use pawl_core::FaultKind;
use pawl_sandbox::{Exit, Finished, Jail, Process};

use super::Ran;
use super::load::undeclared;
use super::wording::tail;
use crate::{Context, Error, Io};

/// A command and the place where it is to run.
pub(crate) struct Launch<'a> {
    pub jail: Jail,
    pub part: Part<'a>,
    pub command: &'a Command,
    pub timeout: Duration,
}

impl<'a> Launch<'a> {
    pub(crate) fn new(mut jail: Jail, part: Part<'a>, command: &'a Command) -> Self {
        jail.network |= command.network;
        Self { jail, part, command, timeout: command.timeout() }
    }

    /// The process for `line`, with the project's own tools first on its `PATH`.
    pub(crate) fn process(&self, line: &Line) -> Process {
        let own = self.part.program_folders().map(|folder| self.jail.cwd().join(folder));
        let path =
            Vec::from_iter(own.map(|folder| folder.display().to_string()).chain([self.jail.search_path()]));
        let mut process =
            Process { folder: self.part.root.into(), timeout: self.timeout, ..Process::new(line.argv()) };
        process.env.insert("PATH".into(), path.join(":"));
        process.env.extend(self.command.env.clone());
        process
    }

    /// Runs it for its exit code.
    pub(super) fn plain(&self, io: &Io) -> Result<Ran, Error> {
        let finished = self.finish(Process { merge_stderr: true, ..self.process(&self.command.run) }, io)?;
        self.started(self.ran(&finished, plain(&finished.stdout)))
    }

    /// Runs it for each test's result. The report goes to a new folder, so none can be left from before.
    pub(super) fn tests(&self, tests: Tests, folder: &Folder, only: &[&Case], io: &Io) -> Result<Ran, Error> {
        let out = fs::create_dir_all(&self.jail.home).and_then(|()| tempfile::tempdir_in(&self.jail.home));
        let out = out.map_err(Error::internal)?;
        let call = tests.call(out.path(), folder, only);
        for (name, text) in &call.files {
            fs::write(out.path().join(name), text).map_err(Error::internal)?;
        }
        let mut process = Process { merge_stderr: true, ..self.process(&call.line()) };
        process.env.extend(call.env);
        // For cargo and Go the output is the report.
        let log_limit = std::mem::replace(&mut process.cap, REPORT_LIMIT);
        let finished = self.finish(process, io)?;
        let (suite, log) = tests.results(out.path(), folder, finished.exit.success(), &finished.stdout);
        let ran = Ran { suite, ..self.ran(&finished, pawl_code::cut(&log, log_limit).into()) };
        if ran.suite.doubt == Some(Doubt::NoReport) { self.started(ran) } else { Ok(ran) }
    }

    fn finish(&self, process: Process, io: &Io) -> Result<Finished, Error> {
        let finished = self.jail.run(&process, io.cancel())?;
        match finished.exit {
            Exit::Code(_) | Exit::Signal(_) => Ok(finished),
            Exit::Cancelled => Err(Error::Stopped),
            Exit::TimedOut => {
                let (limit, log) = (pawl_graph::duration::format(self.timeout), plain(&finished.stdout));
                let cause = format!("`{}` did not end within {limit}{}", self.command, tail(&log));
                let hint = format!(
                    "If it needs longer, raise the command's `timeout` in {}, and `pawl fork` the run",
                    Project::FILE
                );
                Err(Error::new(FaultKind::Timeout, cause).with_hint(hint))
            }
        }
    }

    fn ran(&self, finished: &Finished, log: String) -> Ran {
        let (command, exit) = (self.command.to_string(), finished.exit.code());
        Ran { command, exit, log, elapsed: finished.elapsed, ..Ran::default() }
    }

    fn started(&self, ran: Ran) -> Result<Ran, Error> {
        started(self.command, ran.exit, &ran.log).map(|()| ran)
    }
}

/// Fails if a shell or a launcher says that there was no such program.
pub(crate) fn started(command: &Command, exit: Option<i32>, log: &str) -> Result<(), Error> {
    let words = command.run.words();
    let last = log.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
    let no_module = words
        .windows(2)
        .any(|pair| pair[0] == "-m" && last.ends_with(&format!(": No module named {}", pair[1])));
    let launchers = ["error: no such command: ", "npm error code ENOTCACHED", "error: Failed to spawn: "];
    let absent = exit != Some(0)
        && (no_module || log.lines().any(|line| launchers.iter().any(|words| line.starts_with(words))));
    if absent || matches!(exit, Some(126 | 127)) {
        let hint = format!(
            "Install it, in the project's environment or on PATH, or correct the command in {}",
            Project::FILE
        );
        return Err(Error::configuration(format!("`{command}` could not start{}", tail(log))).with_hint(hint));
    }
    Ok(())
}

/// The process for `run: {command: NAME}`, with `jail` made ready for it.
pub(crate) fn declared(cx: &Context, name: &str, jail: &mut Jail) -> Result<Process, Error> {
    let (part, command) = cx.setup.project.command(name).ok_or_else(|| undeclared(name))?;
    let launch = Launch::new(jail.clone(), part, command);
    let mut process = launch.process(&command.run);
    // Only its exit code counts here, but a test command may expect somewhere to report.
    process.env.insert("PAWL_JUNIT".into(), jail.home.join("report.xml").display().to_string());
    *jail = launch.jail;
    if name.rsplit('/').next() == Some("setup") {
        jail.network = true;
        pawl_code::provide_registries(&jail.home)?;
    }
    Ok(process)
}
