//! Puts a wait to the person at the terminal.

use inquire::InquireError;
use pawl_core::WaitKind;
use pawl_engine::words::meaning;
use pawl_engine::{Engine, Reply, RunView, WaitView, Which};
use pawl_graph::Type;
use serde_json::{Map, Value};

use super::follow::interrupt;
use super::menu::{Menu, Picked};
use super::text::Text;
use super::{Failure, Out, screen};

/// Choices that are no answer. No outcome can be spelt like them.
const DIFF: &str = "(show the diff)";
const LATER: &str = "(decide later)";

/// Asks until the wait is over, here or elsewhere, or the person leaves it. Ctrl-C parks the run.
pub(crate) fn ask(engine: &Engine, run: &str, wait: &WaitView, out: &Out) {
    screen::briefing(engine, run, wait).into_iter().for_each(|line| out.warn(line));
    let diff = screen::change(engine, run, wait).unwrap_or_default();
    let answers =
        wait.answers.iter().map(|answer| (answer.as_str(), meaning(wait, answer).unwrap_or_default()));
    let extras = [DIFF, LATER].into_iter().skip(usize::from(diff.files.is_empty()));
    let choices: Vec<_> = answers.chain(extras.map(|extra| (extra, String::new()))).collect();
    // A store that is away has not withdrawn the question.
    let is_over = |view: RunView| view.waits.iter().all(|open| open.id != wait.id);
    let stands = || !interrupt().is_cancelled() && !engine.show(run).is_ok_and(is_over);
    while stands() {
        // The cursor starts on no answer, so that a stray Enter approves nothing.
        let choice = match Menu::new(&choices, wait.answers.len()).ask(stands) {
            Ok(Picked::Choice(place)) => choices[place].0,
            Ok(Picked::Interrupted) => return interrupt().cancel(),
            Ok(Picked::Left) | Err(_) => return,
        };
        match choice {
            LATER => return,
            DIFF => screen::patch(&diff).for_each(|line| out.warn(line)),
            _ => match reply(wait, choice).map(|reply| engine.answer(run, reply)) {
                Ok(Ok(_)) => return,
                Ok(Err(error)) => Failure::from(error).show(out),
                // Escape goes back to the choices.
                Err(InquireError::OperationCanceled) => {}
                Err(InquireError::OperationInterrupted) => return interrupt().cancel(),
                Err(_) => return,
            },
        }
    }
}

fn reply(wait: &WaitView, choice: &str) -> Result<Reply, InquireError> {
    let mut output = Map::new();
    for (name, shape) in wait.fields() {
        let typed = inquire::Text::new(&Text::from(format!("{name}:")).to_string()).prompt()?;
        // A field that is left blank is left out, unless it must be text.
        if !typed.is_empty() || shape == Type::String {
            output.insert(name.clone(), field(&shape, &typed));
        }
    }
    let needs_no_reason = choice == "abandon" || (wait.kind == WaitKind::Gate && wait.answers[0] == choice);
    let question = Text::from(format!("{choice}, with the comment:")).to_string();
    let comment =
        inquire::Text::new(&question).with_help_message("optional; the models that run next will read it");
    let comment = if needs_no_reason { None } else { Some(comment.prompt()?) };
    Ok(Reply { to: Which::Wait(wait.id), comment, output, ..Reply::new(choice) })
}

/// Reads a gate's field as typed: text where the gate takes that, and otherwise JSON.
pub(crate) fn field(shape: &Type, typed: &str) -> Value {
    serde_json::from_str(typed).ok().filter(|_| !shape.is_text()).unwrap_or_else(|| typed.into())
}
