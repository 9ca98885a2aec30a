//! What a binding is asked, and the surroundings in which it answers.

use std::path::Path;
use std::time::Duration;

use pawl_sandbox::{Cancel, Jail};
use serde::Serialize;
use serde_json::Value;

use crate::{Instructions, Machine, Usage};

/// What a model is asked to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Answer, without tools.
    #[default]
    Ask,
    /// Work in the checkout, then answer.
    Agent,
    /// Find where another model's answer breaks a requirement.
    Validate,
}

/// One question for a model. It serializes to what a `command` binding reads.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Request {
    pub kind: Kind,
    /// The node's own name.
    pub node: String,
    /// Its place in the run, such as `tasks[a]/implement`.
    pub path: String,
    pub role: String,
    pub round: u32,
    pub attempt: u32,
    /// Counts this path's attempts from 1, through all rounds. A script picks its answer by it.
    pub turn: u32,
    pub system: String,
    pub prompt: String,
    /// The JSON Schema of the whole answer.
    pub schema: Value,
    /// The Claude Code subagent that is to do the work.
    #[serde(skip)]
    pub subagent: Option<String>,
    /// The [`Event::Conversation`] of the interrupted try that this one carries on.
    #[serde(skip)]
    pub resume: Option<String>,
    /// The tokens left in the run's budget.
    #[serde(skip)]
    pub tokens: Option<u64>,
    /// The dollars left in it.
    #[serde(skip)]
    pub usd: Option<f64>,
}

/// Where a call runs, and how it is watched.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// Confines every process that the call starts.
    pub jail: &'a Jail,
    /// A folder for this attempt alone, and for those that resume it. It is made if it is needed.
    pub state: &'a Path,
    pub machine: &'a Machine,
    pub instructions: &'a Instructions,
    pub cancel: &'a Cancel,
    /// For the whole call.
    pub timeout: Duration,
    /// Says what is wrong with an answer, if anything.
    pub accept: &'a (dyn Fn(&Value) -> Result<(), String> + Sync),
    /// Takes what a person has said to the agent since it was last polled.
    pub steering: &'a (dyn Fn() -> Option<String> + Sync),
    pub on_event: &'a (dyn Fn(Event<'_>) + Sync),
}

/// Something that happened during a call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event<'a> {
    /// A line of the transcript. It may hold a secret that the agent came across.
    Line(&'a str),
    /// The name by which this conversation can be resumed.
    Conversation(&'a str),
    /// All that the call has used so far.
    Used(Usage),
}

impl Context<'_> {
    /// Adds text to the transcript.
    pub(crate) fn say(&self, text: &str) {
        text.lines()
            .filter(|line| !line.trim().is_empty())
            .for_each(|line| (self.on_event)(Event::Line(line)));
    }

    /// Adds a use of a tool to the transcript.
    pub(crate) fn say_tool(&self, name: &str, input: &Value) {
        let subject = ["command", "file_path", "path", "pattern"].iter().find_map(|key| input[key].as_str());
        self.say(&format!("> {name} {}", subject.unwrap_or_default()));
    }
}
