//! Results that are kept from run to run, under a key that covers all that they depend on.
//!
//! Machines that share a store share these too, so the key says what is installed on the machine that ran them.

use std::env;

use pawl_code::Workspace;
use pawl_code::project::{Access, Part};
use pawl_evidence::{Digest, Rev};
use serde_json::json;

use super::{Bench, Ran};
use crate::{Error, Shelf};

/// Names all that a command is given beside its tree: toolchains, shared folders and the user's variables.
pub(super) fn environment(workspace: &Workspace) -> Result<Digest, Error> {
    let project = &workspace.project;
    let mut folders =
        Vec::from_iter(project.programs().filter_map(|program| Some(program.parent()?.to_owned())));
    for part in project.parts() {
        folders.extend(part.program_folders().map(|folder| workspace.repo.root().join(folder)));
        folders
            .extend(part.commands.iter().filter_map(|(_, it)| it.env.get("PATH")).flat_map(env::split_paths));
    }
    folders.extend(Access::on_host(&project.sandbox.read).flat_map(|granted| [granted.join("bin"), granted]));
    folders.retain(|folder| folder.is_absolute());
    let variables = Vec::from_iter(project.sandbox.env.iter().map(|name| env::var(name).ok()));
    Ok(Digest::of(
        json!([workspace.environment()?, pawl_sandbox::installed(&folders), variables]).to_string(),
    ))
}

impl Bench<'_> {
    /// The key of one command's result on a tree. `variant` tells a run on a scratch tree from the plain one.
    pub(super) fn key(&self, rev: &Rev, part: Part, name: &str, variant: &str) -> String {
        let (workspace, project) = (&self.workspace, self.project());
        let confinement = json!([workspace.backend, project.share, project.sandbox, self.environment]);
        let command = json!([part.name, part.root, name, part.commands.get(name), part.setup(), variant]);
        format!("ran {}", Digest::of(json!([workspace.repo, rev.tree, confinement, command]).to_string()))
    }

    pub(crate) fn kept(&self, rev: &Rev, part: Part, name: &str) -> Result<Option<Ran>, Error> {
        self.io.kept(Shelf::Cache, &self.key(rev, part, name, ""))
    }

    pub(crate) fn keep(&self, rev: &Rev, part: Part, name: &str, ran: &Ran) -> Result<(), Error> {
        self.io.keep(Shelf::Cache, &self.key(rev, part, name, ""), ran)
    }

    /// Runs one of a part's commands on a tree, unless it has passed there before.
    pub(crate) fn run_unless_passed(&self, rev: &Rev, part: Part, name: &str) -> Result<Ran, Error> {
        if let Some(kept) = self.kept(rev, part, name)?.filter(Ran::is_clean) {
            return Ok(kept);
        }
        let ran = self.run(rev, part, name)?;
        if ran.is_clean() {
            self.keep(rev, part, name, &ran)?;
        }
        Ok(ran)
    }
}
