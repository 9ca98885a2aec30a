//! What pawl must know of a test runner: how it is started, its flags, and its report.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::Call;
use crate::project::Folder;
use crate::suite::{Case, Doubt, Suite};
use crate::tree::split;

inventory::collect!(Runner);

/// A test runner whose flags and report pawl knows.
#[derive(Clone, Copy)]
pub struct Runner(pub(super) &'static dyn Dialect);

/// What sets one runner apart.
pub(super) trait Dialect: Sync {
    /// What a project calls it.
    fn name(&self) -> &'static str;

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

    /// Sets aside what would undo that in the project's files, whose text `read` gives.
    fn overrule(&self, _call: &mut Call, _read: &dyn Fn(&str) -> String) {}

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
    /// Every runner, by name.
    fn all() -> Vec<Self> {
        let mut all = Vec::from_iter(inventory::iter::<Self>().copied());
        all.sort_by_key(|runner| runner.0.name());
        all
    }

    /// Their names, for a message.
    pub fn names() -> String {
        Vec::from_iter(Self::all().iter().map(|runner| runner.0.name())).join(", ")
    }

    /// How it is run when the project names only the runner.
    pub(crate) fn usual_command(self) -> &'static str {
        self.0.usual_command()
    }

    /// Whether it builds the code before it runs any test.
    pub fn builds(self) -> bool {
        self.fetch().is_some()
    }

    /// The `setup` of a project that declares none.
    pub(crate) fn fetch(self) -> Option<&'static str> {
        self.0.fetch()
    }

    /// The runner that these words start, if they name one.
    pub(crate) fn named_in(words: &[String]) -> Option<Self> {
        let all = Self::all();
        words.iter().enumerate().find_map(|(index, word)| {
            let arguments = &words[index + 1..];
            let verb = arguments.iter().find(|word| !word.starts_with(['-', '+'])).map_or("", String::as_str);
            let program = Program { name: split(word).1, verb, arguments };
            all.iter().copied().find(|runner| runner.0.is_started_by(&program))
        })
    }
}

impl fmt::Display for Runner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.0.name())
    }
}

impl fmt::Debug for Runner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl PartialEq for Runner {
    fn eq(&self, other: &Self) -> bool {
        self.0.name() == other.0.name()
    }
}

impl Eq for Runner {}

impl Serialize for Runner {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Runner {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let name = String::deserialize(input)?;
        Self::all().into_iter().find(|runner| runner.0.name() == name).ok_or_else(|| {
            de::Error::custom(format!("there is no runner `{name}`; the runners are {}", Self::names()))
        })
    }
}
