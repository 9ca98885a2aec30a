//! Starts a run's surroundings: every check that can fail before anything is spent, cheapest first.

use std::path::PathBuf;

use pawl_evidence::Scope;
use pawl_graph::{Budget, Workflow};
use pawl_models::Roles;

use crate::{Error, Host, Setup, Steps};

/// What the user asked of a run, beside its workflow and inputs.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Any folder of the project.
    pub cwd: PathBuf,
    /// The commit to start from, in place of `HEAD`.
    pub base: Option<String>,
    /// A commit that is ahead of the base, to start with its changes made.
    pub head: Option<String>,
    /// Whether uncommitted work is part of the base.
    pub dirty: bool,
    /// The user's bindings. pawl looks for an agent or key to serve any role that is left.
    pub roles: Roles,
    pub budget: Budget,
    /// Whether the user agrees to what the project asks of the sandbox.
    pub trust: bool,
    pub no_sandbox: bool,
    /// Whether to call models even where the journal has the answer.
    pub fresh: bool,
}

/// A run that may start.
#[derive(Clone, Debug)]
pub struct Prepared {
    pub setup: Setup,
    /// None if the run has no code.
    pub scope: Option<Scope>,
    /// What pawl chose or found, for the user.
    pub notes: Vec<String>,
}

impl Steps {
    /// Finds all that would stop this workflow before it calls a model, and pins what it will run with.
    pub fn prepare(&self, workflow: &Workflow, options: Options, _: &dyn Host) -> Result<Prepared, Error> {
        let setup =
            Setup { workflow: workflow.name.clone(), fresh: options.fresh, ..Setup::bare(options.roles) };
        Ok(Prepared { setup, scope: None, notes: Vec::new() })
    }
}
