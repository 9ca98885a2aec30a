//! Puts a wait to the person at the terminal.

use inquire::{InquireError, Select};
use pawl_core::WaitKind;
use pawl_engine::{Engine, Reply, WaitView, Which};
use serde_json::{Map, Value};

use super::text::{Text, bad};
use super::{Out, screen};

/// Choices that are no answer. No outcome can be spelt like them.
const DIFF: &str = "(show the diff)";
const LATER: &str = "(decide later)";

/// Asks until the wait is answered. An error means that the person left it, by Ctrl-C or otherwise.
pub(crate) fn ask(engine: &Engine, run: &str, wait: &WaitView, out: &Out) -> Result<(), InquireError> {
    screen::briefing(engine, run, wait).into_iter().for_each(|line| out.warn(line));
    let diff = screen::change(engine, run, wait).unwrap_or_default();
    loop {
        let extras = [DIFF, LATER].into_iter().skip(usize::from(diff.files.is_empty()));
        let choices: Vec<_> = wait.answers.iter().map(String::as_str).chain(extras).collect();
        // Keys typed while the run was working must not approve it, so the cursor starts on no answer.
        let select = Select::new("Your answer:", choices).with_starting_cursor(wait.answers.len());
        match select
            .with_page_size(12)
            .with_help_message("↑↓ or type to choose, enter to confirm")
            .prompt()?
        {
            LATER => return Err(InquireError::OperationCanceled),
            DIFF => screen::patch(&diff).for_each(|line| out.warn(line)),
            choice => match engine.answer(run, reply(wait, choice)?) {
                Ok(_) => return Ok(()),
                Err(error) => {
                    out.warn(bad("error") + ": " + error.to_string());
                    if !engine.show(run).is_ok_and(|view| view.waits.iter().any(|open| open.id == wait.id)) {
                        return Ok(());
                    }
                }
            },
        }
    }
}

fn reply(wait: &WaitView, choice: &str) -> Result<Reply, InquireError> {
    let mut output = Map::new();
    for name in wait.fields.iter().filter_map(|schema| schema["properties"].as_object()).flat_map(Map::keys) {
        let typed = inquire::Text::new(&Text::from(format!("{name}:")).to_string()).prompt()?;
        output.insert(name.clone(), field(wait, name, &typed));
    }
    let needs_no_reason = choice == "abandon" || (wait.kind == WaitKind::Gate && wait.answers[0] == choice);
    let comment =
        inquire::Text::new("Comment:").with_help_message("optional; the models that run next will read it");
    let comment = if needs_no_reason { None } else { Some(comment.prompt()?) };
    Ok(Reply { to: Which::Wait(wait.id), comment, output, ..Reply::new(choice) })
}

/// Reads a gate's field as typed: text where the gate takes that, and otherwise JSON.
pub(crate) fn field(wait: &WaitView, name: &str, typed: &str) -> Value {
    let kind = wait.fields.as_ref().map(|schema| &schema["properties"][name]["type"]);
    let is_text = kind.is_some_and(|kind| kind == "string");
    serde_json::from_str(typed).ok().filter(|_| !is_text).unwrap_or_else(|| typed.into())
}
