//! How commands find the workflow that the user names.

use pawl_engine::{Home, Origin, Workflows};
use pawl_graph::{Checked, Missing};

use super::Failure;

/// The workflows that can be named from the working folder.
pub(crate) fn library() -> Result<Workflows, Failure> {
    Ok(Workflows::new(&super::cwd()?, Home::locate().map_err(Failure::usage)?.workflows()))
}

/// The checked workflow with this name or path.
pub(crate) fn load(name: &str) -> Result<Checked, Failure> {
    Ok(library()?.check(name)?)
}

/// The workflows that were named, or else all of the project's own.
pub(crate) fn or_the_projects(named: Vec<String>, library: &Workflows) -> Result<Vec<String>, Failure> {
    if !named.is_empty() {
        return Ok(named);
    }
    let own = library.names().into_iter().filter(|(_, origin)| *origin == Origin::Project);
    let own: Vec<_> = own.map(|(name, _)| name).collect();
    if own.is_empty() {
        let failure = Failure::usage("this project has no workflows in .pawl/workflows");
        return Err(failure.hint("Name a workflow or a file; `pawl workflows` lists the built-in ones"));
    }
    Ok(own)
}

impl From<Missing> for Failure {
    fn from(Missing { message, help }: Missing) -> Self {
        Self::usage(message).hint(help)
    }
}
