//! Where a line of work stands, as a few git ids.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The id of a git object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Oid(pub String);

impl Oid {
    /// The id in full.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Enough of the id for a person.
    pub fn short(&self) -> &str {
        self.0.get(..10).unwrap_or(&self.0)
    }
}

impl fmt::Display for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A commit and its tree.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Rev {
    pub commit: Oid,
    pub tree: Oid,
}

/// The code of a run, or of one item in it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Scope {
    /// What the work is measured against. An item moves to a new one when it fails to land.
    pub base: Rev,
    /// The work so far.
    pub head: Rev,
    /// The base plus the changes of nodes that write tests but no code: what `measure` runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<Rev>,
    /// The tests that were last measured red.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oracle: Option<Oracle>,
    /// Who has written in this scope, items that landed in it included.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub writers: Vec<Writer>,
    /// The items that landed here, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub landed: Vec<Landed>,
}

impl Scope {
    /// A scope in which nothing has happened yet.
    pub fn at(base: Rev) -> Self {
        Self { head: base.clone(), base, tests: None, oracle: None, writers: Vec::new(), landed: Vec::new() }
    }

    /// Notes that tests have been written again, so that none counts as seen to fail any more.
    pub fn void_tests(&mut self) {
        self.oracle.iter_mut().for_each(|oracle| oracle.locked = false);
        self.landed.iter_mut().for_each(|landed| landed.is_void = true);
    }

    /// The tests that were measured red here or in what landed, each with whether that still counts.
    pub fn measured_tests(&self) -> impl Iterator<Item = (&str, bool)> {
        let landed = self.landed.iter().map(|landed| (&landed.tests, !landed.is_void));
        let own = self.oracle.iter().map(|oracle| (&oracle.tests, oracle.locked));
        landed.chain(own).flat_map(|(tests, counts)| tests.iter().map(move |test| (test.as_str(), counts)))
    }

    /// The people who have changed the code by hand.
    pub fn editors(&self) -> impl Iterator<Item = &str> {
        self.writers.iter().filter_map(|writer| writer.person.as_deref())
    }

    /// Adds one who has changed the code.
    pub fn add_writer(&mut self, writer: Writer) {
        if !self.writers.contains(&writer) {
            self.writers.push(writer);
        }
    }

    /// Every commit that it names.
    pub fn revs(&self) -> impl Iterator<Item = &Rev> {
        let (measured, landed) =
            (self.oracle.iter().map(|it| &it.measured), self.landed.iter().map(|it| &it.rev));
        [&self.base, &self.head].into_iter().chain(&self.tests).chain(measured).chain(landed)
    }
}

/// The tests that were measured red for a change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Oracle {
    /// Their names.
    pub tests: Vec<String>,
    /// The code on which they failed.
    pub measured: Rev,
    /// False once tests have been written again, until they are measured red again.
    pub locked: bool,
}

/// A node that changed the code.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Writer {
    /// The node's path in the run.
    pub node: String,
    /// The binding and model that wrote for it. None for a command or a person.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Who made the change by hand, through `pawl edit`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub person: Option<String>,
}

/// An item that was merged into its parent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Landed {
    /// The item's id.
    pub item: String,
    /// What it did, for its commit.
    pub message: String,
    /// The parent's code once it had landed.
    pub rev: Rev,
    /// Its oracle, which every later check must also pass.
    pub tests: Vec<String>,
    /// Whether tests have been written again since those were measured.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_void: bool,
}
