//! The three kinds of evidence.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Digest, Oid};

/// One piece of evidence about one tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Record {
    Receipt(Receipt),
    Review(Review),
    Approval(Approval),
}

impl Record {
    /// The only tree that this record speaks of.
    pub fn tree(&self) -> &Oid {
        match self {
            Self::Receipt(Receipt { tree, .. })
            | Self::Review(Review { tree, .. })
            | Self::Approval(Approval { tree, .. }) => tree,
        }
    }

    /// Names this record in the approval of someone who was shown it.
    pub fn digest(&self) -> Digest {
        let mut value = serde_json::json!(self);
        value.sort_all_objects();
        Digest::of(value.to_string())
    }
}

/// pawl's own record of a command that it ran on a tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Receipt {
    pub tree: Oid,
    pub purpose: Purpose,
    /// The project's name for the command, such as `test` or `web/lint`.
    pub name: String,
    /// The command as it was run.
    pub command: String,
    /// None if it was killed.
    pub exit: Option<i32>,
    /// pawl's verdict, which weighs the report and the baseline as well as the exit code.
    pub passed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub counts: Option<Counts>,
    /// What it printed.
    pub log: Digest,
    /// Each test's result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub report: Option<Digest>,
    /// The confinement that was in force.
    pub sandbox: String,
}

/// Why a command was run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Purpose {
    /// To see new tests fail.
    Measure,
    /// To see that the tree is sound. Only these receipts let a tree be applied.
    Check,
    /// To see the tests catch planted faults.
    Mutate,
}

/// How a suite's tests ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Counts {
    pub passed: usize,
    pub failed: usize,
    pub errored: usize,
    pub skipped: usize,
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} passed", self.passed)?;
        let others = [(self.failed, "failed"), (self.errored, "errored"), (self.skipped, "skipped")];
        others
            .into_iter()
            .filter(|(count, _)| *count > 0)
            .try_for_each(|(count, how)| write!(f, ", {count} {how}"))
    }
}

/// An independent judgement of a tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Review {
    pub tree: Oid,
    pub reviewer: String,
    pub decision: String,
    /// Whether the decision lets the work go on.
    pub approves: bool,
    pub findings: Value,
}

/// A person's answer at a gate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Approval {
    pub tree: Oid,
    pub who: String,
    pub answer: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
    /// Given when the run began, so without seeing the tree.
    pub in_advance: bool,
    /// The [`Record::digest`] of each record that stood when the question was asked.
    pub shown: Vec<Digest>,
}

impl Approval {
    /// Whether the answer was `approve`.
    pub fn approves(&self) -> bool {
        self.answer == "approve"
    }
}

impl fmt::Display for Approval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, by {}{}", self.answer, self.who, if self.in_advance { ", in advance" } else { "" })
    }
}
