//! A `run` node. Values reach its process as arguments, variables or input, and never as shell text.

use std::env;

use pawl_code::Purpose;
use pawl_core::{Done, FaultKind};
use pawl_graph::{Command, Decision, Program};
use pawl_sandbox::{Backend, Exit, Finished, Jail, Process};
use serde_json::{Value, json};

use crate::change::Code;
use crate::desk::Desk;
use crate::text::{cut, headline};
use crate::{Context, Error, checks};

/// The most of each stream that goes into the node's output. Escaped as JSON, both still fit its limit.
const OUTPUT_BYTES: usize = 1 << 20;

/// The most of a stream that a fault shows.
const SHOWN_BYTES: usize = 2_000;

pub(crate) fn perform<'a>(cx: &'a Context<'a>, command: &Command) -> Result<Done, Error> {
    let declared = match &command.program {
        Program::Declared(name) => Some(name.as_str()),
        Program::Argv(_) | Program::Shell(_) => None,
    };
    let held = checks::hold_for(cx, declared)?;
    let code = Code::open(cx)?;
    let mut desk = match &code {
        Some(code) => code.desk(code.draft(), Purpose::Command { writes: command.writes.is_some() })?,
        None => Desk::empty(cx)?,
    };
    let mut jail = desk.jail(false);
    let process = process(cx, command, &mut jail)?;
    let finished = jail.stream(&process, cx.io.cancel(), &mut |line| cx.io.progress(line))?;
    // The write gate may run commands that need them.
    drop(held);
    for (name, text) in [("stdout", &finished.stdout), ("stderr", &finished.stderr)] {
        if !text.is_empty() {
            cx.io.attach(name, text)?;
        }
    }

    let status = match finished.exit {
        Exit::Code(code) => code,
        Exit::Signal(signal) => 128 + signal,
        Exit::Cancelled => return Err(Error::Stopped),
        Exit::TimedOut => {
            let cause = format!("the command ran for over {}", pawl_graph::duration::format(process.timeout));
            return Err(Error::timed_out(cause));
        }
    };
    if let Some((_, command)) = declared.and_then(|name| cx.setup.project.command(name)) {
        checks::started(command, Some(status), &format!("{}{}", finished.stdout, finished.stderr))?;
    }
    let shown = |text: &str, bytes| cut(&cx.io.secrets().redact(text), bytes).into_owned();
    let mut done = if command.decides {
        decision(cx, status, &finished).map_err(|why| {
            let printed = shown(&format!("{}{}", finished.stdout, finished.stderr), SHOWN_BYTES);
            Error::new(
                FaultKind::Schema,
                format!("the command gave no decision: {why}\nIt printed: {printed}"),
            )
        })?
    } else {
        let (stdout, stderr) = (shown(&finished.stdout, OUTPUT_BYTES), shown(&finished.stderr, OUTPUT_BYTES));
        let last_words = [&stderr, &stdout].into_iter().find_map(|text| text.trim_end().lines().last());
        let summary = match (status, last_words) {
            (0, _) => String::new(),
            (_, None) => format!("exit {status}"),
            (_, Some(words)) => format!("exit {status}: {}", headline(words)),
        };
        let output = json!({"code": status, "stdout": stdout, "stderr": stderr});
        Done { summary, ..Done::new(if status == 0 { "passed" } else { "failed" }, output) }
    };

    if let (Some(code), Some(writes)) = (&code, &command.writes) {
        // A formatter that finds nothing to change has decided nothing, and so is not refused for it.
        let decision = command.decides.then_some(done.outcome.as_str());
        let change = code.gate(writes, &code.snapshot(&mut desk)?, decision)?;
        code.accept(change, None, &mut done)?;
    }
    Ok(done)
}

/// What to run, with `jail` loosened as far as the node asks.
fn process(cx: &Context, command: &Command, jail: &mut Jail) -> Result<Process, Error> {
    let values = &cx.attempt.values;
    let mut process = match &command.program {
        Program::Argv(words) => {
            // As it is written, since that is what the user has agreed to. A value could name any program.
            jail.programs.extend(words.first().map(|program| program.to_string().into()));
            Process::new(words.iter().map(|word| word.render(values)).collect::<Result<Vec<_>, _>>()?)
        }
        Program::Shell(script) => Process::new(["sh", "-c", script]),
        Program::Declared(name) => checks::declared(cx, name, jail)?,
    };
    process.timeout = cx.timeout(process.timeout);
    for (name, value) in &command.env {
        process.env.insert(name.clone(), value.render(values)?);
    }
    if let Some(stdin) = &command.stdin {
        process.stdin = stdin.render(values)?.into();
    }
    jail.network |= command.network;
    if command.sandbox_off {
        jail.backend = Backend::Off;
        // It acts as the user, whose tools keep their settings and logins there.
        jail.env.extend(env::var("HOME").map(|home| ("HOME".to_owned(), home)));
    }
    Ok(process)
}

fn decision(cx: &Context, status: i32, finished: &Finished) -> Result<Done, String> {
    if status != 0 {
        return Err(format!("it exited with {status}"));
    }
    let answer: Value =
        serde_json::from_str(&finished.stdout).map_err(|error| format!("its output is not JSON: {error}"))?;
    match cx.attempt.node().read_answer(&answer)? {
        Decision::Made { outcome, output } => Ok(Done::new(outcome, output)),
        Decision::NotMet { reason } => Err(reason),
    }
}
