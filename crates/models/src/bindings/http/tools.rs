//! The tools of an agent that pawl runs itself.
//!
//! Each is a process in the jail, even a read, so no path or link takes a model past the sandbox. None
//! of them is given a key.

use std::time::Duration;

use pawl_sandbox::{Cancel, Exit, Finished, Process};
use serde_json::{Value, json};

use crate::Failure;
use crate::bindings::launch::ending;
use crate::bindings::script::replace_once;
use crate::call::Call;
use crate::schema::provider_safe;

pub(super) const ANSWER: &str = "answer";
pub(super) const GUIDE: &str = "You work in a checkout of the project, through tools. Paths are relative to its root. \
                                When you are done, call `answer`.";

const COMMAND_TIMEOUT: Duration = Duration::from_secs(10 * 60);
/// The most of a result that a model is shown.
const RESULT_BYTES: usize = 30_000;
/// Well under the sandbox's cap on output, so that a file is never written back shortened.
const EDITABLE_BYTES: usize = 2 << 20;

const READ: &str = r#"exec tail -n "+$2" -- "$1""#;
const SEARCH: &str = r#"exec grep -rnIE --exclude-dir=.git --exclude-dir=.venv --exclude-dir=node_modules --exclude-dir=target -e "$1" -- "$2""#;
const LOAD: &str = r#"exec head -c "$2" -- "$1""#;
const WRITE: &str = r#"mkdir -p -- "$(dirname -- "$1")" && exec cat > "$1""#;

pub(super) struct Tool {
    pub(super) name: &'static str,
    pub(super) description: &'static str,
    pub(super) schema: Value,
}

impl Tool {
    /// As both of OpenAI's formats describe it.
    pub(super) fn function(&self) -> Value {
        json!({"name": self.name, "description": self.description, "parameters": self.schema, "strict": true})
    }
}

/// The tools, the last of which takes the answer. Many servers cannot enforce a format beside tools.
pub(super) fn all(answer: &Value) -> Vec<Tool> {
    let tool = |name, description, fields: &[(&str, &str)]| {
        let properties: Value = fields.iter().map(|&(field, kind)| (field, json!({"type": kind}))).collect();
        let required: Value = fields.iter().map(|&(field, _)| field).collect();
        Tool {
            name,
            description,
            schema: provider_safe(&json!({"properties": properties, "required": required})),
        }
    };
    let path = ("path", "string");
    vec![
        tool("read", "Read a file, from a line on. The first is 1.", &[path, ("line", "integer")]),
        tool(
            "search",
            "Find an extended regular expression below a path, such as `.`.",
            &[("pattern", "string"), path],
        ),
        tool(
            "edit",
            "Replace text that is in a file exactly once.",
            &[path, ("old", "string"), ("new", "string")],
        ),
        tool("write", "Create a file, or replace all of it.", &[path, ("content", "string")]),
        tool("run", "Run a shell command in the project's root.", &[("command", "string")]),
        Tool {
            name: ANSWER,
            description: "Give your final answer. This ends your work.",
            schema: answer.clone(),
        },
    ]
}

/// Why a tool has no result.
enum Stop {
    /// The model is told, and goes on.
    Mistake(String),
    Broken(Failure),
}

/// Carries out one tool call, and returns what the model is told.
pub(super) fn run(call: &Call<'_>, name: &str, arguments: &str, cancel: &Cancel) -> Result<String, Failure> {
    let input = serde_json::from_str(arguments).unwrap_or_default();
    call.cx.say_tool(name, &input);
    match (Use { call, cancel, input }).perform(name) {
        Ok(result) => Ok(result),
        Err(Stop::Mistake(why)) => Ok(format!("Error: {why}")),
        Err(Stop::Broken(failure)) => Err(failure),
    }
}

struct Use<'a> {
    call: &'a Call<'a>,
    cancel: &'a Cancel,
    input: Value,
}

impl Use<'_> {
    fn perform(&self, name: &str) -> Result<String, Stop> {
        match name {
            "read" => {
                let line = self.input["line"].as_u64().unwrap_or(1).max(1);
                let text = self.output(READ, &[self.text("path")?, &line.to_string()], "")?;
                Ok(match head(&text, RESULT_BYTES) {
                    "" => "(nothing)".into(),
                    shown if shown.len() == text.len() => text,
                    shown => format!(
                        "{shown}\n[cut; read on from line {}]",
                        line.saturating_add(shown.lines().count() as u64)
                    ),
                })
            }
            "search" => Ok(report(&self.shell(
                SEARCH,
                &[self.text("pattern")?, self.text("path").unwrap_or(".")],
                "",
            )?)),
            "edit" => {
                let path = self.text("path")?;
                let text = self.output(LOAD, &[path, &EDITABLE_BYTES.to_string()], "")?;
                if text.len() >= EDITABLE_BYTES || text.contains(char::REPLACEMENT_CHARACTER) {
                    return Err(Stop::Mistake(
                        "this file is too large or not UTF-8; change it with `run`".into(),
                    ));
                }
                let text =
                    replace_once(&text, self.text("old")?, self.text("new")?).map_err(Stop::Mistake)?;
                self.output(WRITE, &[path], &text).map(|_| "Edited.".into())
            }
            "write" => {
                self.output(WRITE, &[self.text("path")?], self.text("content")?).map(|_| "Written.".into())
            }
            // The command comes on stdin, since an argument has a small limit.
            "run" => Ok(report(&self.shell(r#"eval "$(cat)""#, &[], self.text("command")?)?)),
            _ => Err(Stop::Mistake(format!("there is no tool `{name}`"))),
        }
    }

    fn text(&self, field: &str) -> Result<&str, Stop> {
        self.input[field]
            .as_str()
            .ok_or_else(|| Stop::Mistake(format!("the arguments need the text `{field}`")))
    }

    fn shell(&self, script: &str, arguments: &[&str], stdin: &str) -> Result<Finished, Stop> {
        if arguments.iter().any(|argument| argument.contains('\0') || argument.len() > RESULT_BYTES) {
            return Err(Stop::Mistake("that is no path or pattern".into()));
        }
        let timeout = COMMAND_TIMEOUT.min(self.call.time_left());
        let process = Process {
            stdin: stdin.into(),
            timeout,
            ..Process::new([&["sh", "-c", script, "sh"], arguments].concat())
        };
        self.call.cx.jail.run(&process, self.cancel).map_err(|error| Stop::Broken(error.into()))
    }

    fn output(&self, script: &str, arguments: &[&str], stdin: &str) -> Result<String, Stop> {
        let finished = self.shell(script, arguments, stdin)?;
        if finished.exit == Exit::Code(0) {
            Ok(finished.stdout)
        } else {
            Err(Stop::Mistake(report(&finished)))
        }
    }
}

/// A command's output, with its middle left out if it is long, and how it ended.
fn report(finished: &Finished) -> String {
    let text = format!("{}{}", finished.stdout, finished.stderr);
    if text.len() <= RESULT_BYTES {
        return format!("{text}\n[{}]", ending(finished.exit));
    }
    let tail = &text[text.ceil_char_boundary(text.len() - RESULT_BYTES / 2)..];
    format!("{}\n[cut]\n{tail}\n[{}]", head(&text, RESULT_BYTES / 2), ending(finished.exit))
}

/// As many whole lines as fit, or else as much of the first.
fn head(text: &str, bytes: usize) -> &str {
    let start = &text[..text.floor_char_boundary(bytes)];
    if start.len() == text.len() { text } else { start.rsplit_once('\n').map_or(start, |(lines, _)| lines) }
}
