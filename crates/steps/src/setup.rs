//! What a run pins beside its workflow, so that neither a node nor a later edit can change its rules.

use std::path::{Path, PathBuf};

use pawl_code::Project;
use pawl_code::gate::Layout;
use pawl_models::Roles;
use pawl_sandbox::Backend;
use serde::{Deserialize, Serialize};

use crate::rules::Rule;
use crate::sharing::Shared;
use crate::{AskAgain, Error, Origin};

/// The surroundings of a run, as they were when it began. It names keys, and never holds one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Setup {
    /// The name of the run's own workflow.
    pub(crate) workflow: String,
    pub(crate) repository: Option<PathBuf>,
    /// The branch that the user had checked out.
    pub(crate) branch: Option<String>,
    /// The files of theirs that `--dirty` put in the base, where no diff shows them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) uncommitted: Vec<String>,
    pub project: Project,
    pub(crate) rules: Vec<Rule>,
    pub roles: Roles,
    /// None if no node was expected to start a process.
    pub(crate) backend: Option<Backend>,
    /// Whether the user has agreed to the hooks and MCP servers that the project gives its agents.
    pub(crate) agent_settings: bool,
    /// Whether the journal is off.
    pub fresh: bool,
    pub(crate) ask_again: AskAgain,
    pub origin: Origin,
    /// None unless the store is shared.
    pub(crate) shared: Option<Shared>,
}

impl Setup {
    /// Models and nothing else: no repository, project or rules.
    pub fn bare(roles: Roles) -> Self {
        Self { roles, ..Self::default() }
    }

    /// The user's checkout, if the run works on one.
    pub fn repository(&self) -> Option<&Path> {
        self.repository.as_deref()
    }

    /// What confines the run's processes. Where nothing can, starting one fails and says why.
    pub fn backend(&self) -> Backend {
        self.backend.or_else(|| Backend::detect().ok()).unwrap_or(Backend::Bubblewrap)
    }

    pub(crate) fn layout(&self) -> Result<Layout, Error> {
        Ok(Layout::new(&self.project)?)
    }
}

pub(crate) fn no_repository() -> Error {
    Error::configuration("this workflow works on code, and there is no git repository here")
        .with_hint("Run pawl in your project, or make one with `git init` and a first commit".to_owned())
}
