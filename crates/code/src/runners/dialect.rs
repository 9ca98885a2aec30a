//! What pawl must know of a test runner: how it is started, its flags, and its report.

use std::fmt;

use serde::Serialize;

use super::{Call, Runner};
use crate::project::Folder;
use crate::suite::{Case, Doubt, Suite};
use crate::tree::split;

/// One runner.
pub(super) trait Dialect: Sync {
    /// How it is run when a project names only the runner.
    fn usual_command(&self) -> &'static str;

    /// Whether this word of a command starts it.
    fn is_started_by(&self, program: &Program) -> bool;

    /// For a runner that builds the code, the command that downloads what it builds with.
    fn fetch(&self) -> Option<&'static str> {
        None
    }

    /// Makes it run every test, whatever fails, and report each.
    fn prepare(&self, call: &mut Call);

    /// Makes it run these tests and few others, if it can.
    fn select(&self, call: &mut Call, tests: &[Case]) {
        call.choose(tests.iter().map(|test| Some(format!("./{}", test.file.as_ref()?))));
    }

    /// The results, with names and files relative to the folder in which it ran.
    fn read(&self, left: &Left) -> Result<Suite, Doubt>;

    /// How many failures it printed. Code under test can rewrite a file, but cannot take back a line.
    fn failures_printed(&self, _output: &str) -> usize {
        0
    }

    /// The part of its output that is for people.
    fn log(&self, output: &str) -> String {
        output.to_owned()
    }
}

/// A word of a command, read as a program.
pub(super) struct Program<'a> {
    /// Without its folder.
    pub name: &'a str,
    /// The next word that is not an option, or nothing.
    pub verb: &'a str,
    /// All the words after it.
    pub arguments: &'a [String],
}

/// What a run left behind.
pub(super) struct Left<'a> {
    pub report: Option<&'a str>,
    /// What it printed on both streams, without colour.
    pub output: &'a str,
    pub tree: &'a Folder,
}

impl Runner {
    /// How it is run when the project names only the runner.
    pub(crate) fn usual_command(self) -> &'static str {
        self.dialect().usual_command()
    }

    /// Whether it builds the code before it runs any test.
    pub fn builds(self) -> bool {
        self.fetch().is_some()
    }

    /// The `setup` of a project that declares none.
    pub(crate) fn fetch(self) -> Option<&'static str> {
        self.dialect().fetch()
    }

    /// The runner that these words start, if they name one.
    pub(crate) fn named_in(words: &[String]) -> Option<Self> {
        words.iter().enumerate().find_map(|(index, word)| {
            let arguments = &words[index + 1..];
            let verb = arguments.iter().find(|word| !word.starts_with(['-', '+'])).map_or("", String::as_str);
            let program = Program { name: split(word).1, verb, arguments };
            Self::ALL.iter().copied().find(|runner| runner.dialect().is_started_by(&program))
        })
    }
}

impl fmt::Display for Runner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
