//! The actions that belong to the language, and what each takes and gives. A [`Library`](crate::Library) adds others.

use serde::{Deserialize, Serialize};

use crate::Type;

/// What a `do:` node does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Measure,
    Check,
    Mutate,
    Land,
    Apply,
    Set,
    Put,
    Get,
    /// One that the library supplies.
    Custom(String),
}

/// All that the checker knows of an action.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    /// The first is the one on which it has succeeded.
    pub outcomes: Vec<String>,
    /// An object whose nullable fields are optional, or `Any`.
    pub with: Type,
    /// The same on every outcome.
    pub output: Type,
    /// Whether it may look at its scope's code, and so must not run beside a writer.
    pub uses_code: bool,
}

impl Action {
    /// The actions that every workflow has.
    pub const BUILT_IN: [Self; 8] =
        [Self::Measure, Self::Check, Self::Mutate, Self::Land, Self::Apply, Self::Set, Self::Put, Self::Get];

    /// The name after `do:`.
    pub fn name(&self) -> &str {
        match self {
            Self::Measure => "measure",
            Self::Check => "check",
            Self::Mutate => "mutate",
            Self::Land => "land",
            Self::Apply => "apply",
            Self::Set => "set",
            Self::Put => "put",
            Self::Get => "get",
            Self::Custom(name) => name,
        }
    }

    /// The signature of a built-in action. The output of `set` is its `with`, whatever that is.
    pub fn signature(&self) -> Option<Signature> {
        use Type::{Any, Integer, Number, String as Text};
        let names = || Text.list();
        let fields = |fields: &[(&str, Type)]| Type::object(fields.iter().cloned());
        let (outcomes, with, output): (&[&str], _, _) = match self {
            Self::Measure => (
                &["red", "green", "broken", "indeterminate", "flaky"],
                fields(&[("tests", names().nullable())]),
                fields(&[("oracle", names()), ("reason", Text), ("log", Text)]),
            ),
            Self::Check => (
                &["passed", "failed"],
                fields(&[]),
                fields(&[
                    (
                        "counts",
                        Type::object(["passed", "failed", "errored", "skipped"].map(|n| (n, Integer))),
                    ),
                    ("changed", Integer),
                    ("still_red", names()),
                    ("broke", names()),
                    ("missing", names()),
                    ("excused", names()),
                    ("flaky", names()),
                    ("log", Text),
                ]),
            ),
            Self::Mutate => (
                &["killed", "survived"],
                fields(&[("min", Number.nullable())]),
                fields(&[("killed", Integer), ("total", Integer), ("survivors", names()), ("log", Text)]),
            ),
            Self::Land => (
                &["landed", "conflict", "failed"],
                fields(&[("message", Text.nullable())]),
                fields(&[("conflicts", names()), ("log", Text)]),
            ),
            Self::Apply => (
                &["applied", "moved"],
                fields(&[
                    ("to", Type::one_of(["branch", "checkout", "pr"]).nullable()),
                    ("branch", Text.nullable()),
                    ("message", Text.nullable()),
                ]),
                fields(&[("branch", Text), ("commit", Text), ("url", Text.nullable())]),
            ),
            Self::Set => (&["done"], Any, Any),
            Self::Put => (
                &["stored", "conflict"],
                fields(&[("table", Text), ("id", Text), ("value", Any), ("version", Integer.nullable())]),
                fields(&[("version", Integer)]),
            ),
            Self::Get => (
                &["found", "missing"],
                fields(&[("table", Text), ("id", Text), ("version", Integer.nullable())]),
                fields(&[("value", Any), ("version", Integer)]),
            ),
            Self::Custom(_) => return None,
        };
        Some(Signature {
            outcomes: outcomes.iter().map(|&outcome| outcome.to_owned()).collect(),
            with,
            output,
            uses_code: !matches!(self, Self::Set | Self::Put | Self::Get),
        })
    }
}
