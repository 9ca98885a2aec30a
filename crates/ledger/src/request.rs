//! The arguments of each operation. A field's doc line is its help on the command line and in MCP.

use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::arguments::Page;
use crate::{Plan, Stage};

const NAME: &str = "^[A-Za-z0-9][A-Za-z0-9._@-]*$";

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Keyed {
    /// A string that no request on this board has used, such as a UUID. If a reply is lost, send the same
    /// request with the same key: nothing happens twice
    #[schemars(length(min = 1, max = 200))]
    pub(crate) key: String,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Named {
    /// The task's id, such as `3fa9c1-2`
    #[schemars(length(max = 40))]
    pub(crate) task: String,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Target {
    #[serde(flatten)]
    pub(crate) named: Named,
    /// The task's version when you last saw it. If it has changed since, nothing is done
    pub(crate) version: u64,
    #[serde(flatten)]
    pub(crate) keyed: Keyed,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Open {
    /// What the board is for
    #[serde(default)]
    #[schemars(length(max = 200))]
    pub(crate) title: String,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Invite {
    /// The new actor's name: letters, digits and `._@-`
    #[schemars(length(max = 64), pattern(NAME))]
    pub(crate) name: String,
    #[serde(flatten)]
    pub(crate) keyed: Keyed,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Revoke {
    /// The name of the actor whose token is to stop working
    #[schemars(length(max = 64), pattern(NAME))]
    pub(crate) name: String,
    #[serde(flatten)]
    pub(crate) keyed: Keyed,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Create {
    #[serde(flatten)]
    pub(crate) plan: Plan,
    /// The ids of the tasks that must be accepted before this one can be claimed
    #[serde(default)]
    pub(crate) prerequisites: Vec<String>,
    #[serde(flatten)]
    pub(crate) keyed: Keyed,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Depend {
    #[serde(flatten)]
    pub(crate) target: Target,
    /// The ids of all the tasks that must be accepted before this one can be claimed
    #[serde(default)]
    pub(crate) prerequisites: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Claim {
    #[serde(flatten)]
    pub(crate) target: Target,
    /// Where you will work: the board's folder or a `git worktree` of it (default: the current folder)
    #[serde(default)]
    pub(crate) folder: PathBuf,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Review {
    #[serde(flatten)]
    pub(crate) target: Target,
    #[serde(flatten)]
    pub(crate) judgement: Judgement,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Judgement {
    /// The number of the revision that you examined
    pub(crate) revision: u32,
    /// Whether the work does what the plan asks. `unverified`: you could not tell
    pub(crate) requirements: Mark,
    /// Whether the work is well made
    pub(crate) quality: Mark,
    /// What you found, one point each
    #[serde(default)]
    #[schemars(length(max = 32), inner(length(max = 2000)))]
    pub(crate) findings: Vec<String>,
}

/// From best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Mark {
    Pass,
    Unverified,
    Fail,
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Return {
    #[serde(flatten)]
    pub(crate) target: Target,
    /// What must change, for whoever claims the task next
    #[schemars(pattern(r"\S"), length(max = 4000))]
    pub(crate) reason: String,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Tasks {
    /// List only the tasks at this stage
    #[serde(default)]
    pub(crate) stage: Option<Stage>,
    #[serde(flatten)]
    pub(crate) page: Page,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Log {
    #[serde(flatten)]
    pub(crate) named: Named,
    /// The version that an earlier `verify` has in the task's records (default: the receipt that stands)
    #[serde(default)]
    pub(crate) record: Option<u64>,
    /// The byte to start at: the `next_offset` of the page before
    #[serde(default)]
    pub(crate) offset: usize,
}
