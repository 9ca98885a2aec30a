//! Finds a project's commands: in its file, or else by looking at it.

use std::path::Path;
use std::{fs, io};

use pawl_code::project::{Folder, Install};
use pawl_code::runners::{Runner, Tests};
use pawl_code::{Project, Repo};
use pawl_graph::{Action, Kind, Program, Workflow, yaml};

use super::CHECKS;
use crate::Error;

/// The project's file as it is in the working folder, if there is one.
pub(super) fn read(root: &Path) -> Result<Option<Project>, Error> {
    let text = match fs::read_to_string(root.join(Project::FILE)) {
        Ok(text) => text,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(Error::configuration(format!("cannot read {}: {error}", Project::FILE))),
    };
    let project: Option<Project> = yaml::from_str(Project::FILE, &text)?;
    Ok(Some(project.unwrap_or_default()))
}

/// The user's checkout, with the files that are not ignored.
pub(super) fn working_folder(repo: &Repo) -> Result<Folder, Error> {
    Ok(Folder::new(repo.root(), repo.root(), repo.files()?))
}

/// `declared`, with what can be detected if it names no tests. Says whether anything was.
pub(super) fn complete(
    repo: &Repo,
    mut declared: Project,
    install: Install,
) -> Result<(Project, bool), Error> {
    if has_tests(&declared) {
        return Ok((declared, false));
    }
    let found = Project::detect(&working_folder(repo)?, install)
        .map_err(|undecided| Error::configuration(&undecided).with_hint(undecided.hint()))?;
    let is_found = has_tests(&found);
    declared.fill_from(found);
    Ok((declared, is_found))
}

pub(super) fn has_tests(project: &Project) -> bool {
    project.parts().any(|part| Tests::of(part).is_some())
}

/// The project that `workflow` will run with, if it has every command that the workflow asks for.
pub(crate) fn project(repo: &Repo, workflow: &Workflow) -> Result<(Project, Vec<String>), Error> {
    let nodes = workflow.all_nodes();
    let uses = |action| nodes.iter().any(|(_, node)| node.action() == Some(&action));
    let by_name = Vec::from_iter(nodes.iter().filter_map(|(_, node)| match &node.kind {
        Kind::Run(pawl_graph::Command { program: Program::Declared(name), .. }) => Some(name),
        _ => None,
    }));
    let declared = read(repo.root())?.unwrap_or_default();
    let declares = |name| declared.parts().any(|part| part.commands.get(name).is_some());
    let needs_tests = uses(Action::Measure)
        || uses(Action::Mutate) && !declares("mutate")
        || uses(Action::Check) && !CHECKS.into_iter().any(declares);
    let needed = needs_tests || by_name.iter().any(|name| declared.command(name).is_none());
    let (project, detected) = match complete(repo, declared.clone(), Install::IfMissing) {
        Err(_) if !needed && !uses(Action::Check) => (declared, false),
        completed => completed?,
    };
    if needs_tests && !has_tests(&project) {
        return Err(no_runner());
    }
    if let Some(name) = by_name.iter().find(|name| project.command(name).is_none()) {
        return Err(undeclared(name));
    }
    let commands = project.parts().flat_map(|part| {
        let place = if part.root.is_empty() { String::new() } else { format!(" in {}", part.root) };
        part.commands
            .iter()
            .filter(|(_, command)| !command.lazy)
            .map(move |(_, command)| format!("`{command}`{place}"))
    });
    let note =
        format!("Using {}, as found; `pawl init` writes that down", Vec::from_iter(commands).join(", "));
    Ok((project, Vec::from_iter((detected && (needed || uses(Action::Check))).then_some(note))))
}

pub(super) fn no_runner() -> Error {
    Error::configuration("no test runner was found in this project").with_hint(format!(
        "Name one in {}, as in `commands: {{setup: npm ci, test: {{runner: jest}}}}`. The runners are {}. \
         For any other, give a `test` command that writes JUnit to $PAWL_JUNIT",
        Project::FILE,
        Runner::names()
    ))
}

pub(super) fn undeclared(name: &str) -> Error {
    Error::configuration(format!("the project has no command `{name}`"))
        .with_hint(format!("Add it under `commands` in {}", Project::FILE))
}
