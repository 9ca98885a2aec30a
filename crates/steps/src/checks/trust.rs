//! What a project asks for beyond the sandbox, and the record of what the user has agreed to.
//!
//! A request is agreed to by its exact words, which hold what it would run. One that changes is a new request.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

use pawl_code::{Project, Repo, Workspace};
use pawl_evidence::{Digest, Rev};
use pawl_graph::{Kind, Program, Workflow};
use pawl_models::Instructions;
use serde::Serialize;

use super::load;
use crate::prepare::project_root;
use crate::{Error, Steps};

/// One thing that a project asks to be allowed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Request {
    /// It completes the words "This project asks to".
    pub words: String,
    /// Whether a run cannot start without it. Otherwise the run does without.
    pub required: bool,
    pub trusted: bool,
}

impl Steps {
    /// All that the project around `cwd` asks for, in its working folder and in these workflows of its own.
    pub fn requests(&self, cwd: &Path, workflows: &[&Workflow]) -> Result<Vec<Request>, Error> {
        let root = project_root(cwd);
        let files = Repo::discover(&root).and_then(|repo| repo.files()).unwrap_or_default();
        let settings = files
            .iter()
            .filter(|path| Instructions::needs_trust(path))
            .filter_map(|path| Some(of_settings(path, &fs::read(root.join(path)).ok()?)));
        let required = required(&load::read(&root)?.unwrap_or_default(), workflows);
        let agreed = self.agreed(&root);
        let all = required.into_iter().map(|words| (words, true)).chain(settings.map(|words| (words, false)));
        Ok(all
            .map(|(words, required)| Request { trusted: agreed.contains(&words), words, required })
            .collect())
    }

    /// Records that the user agrees to these requests of the project around `cwd`.
    pub fn trust(&self, cwd: &Path, requests: &[Request]) -> Result<(), Error> {
        self.agree(&project_root(cwd), requests.iter().map(|request| request.words.clone()))
    }

    /// Forgets all that the user has agreed to for the project around `cwd`.
    pub fn distrust(&self, cwd: &Path) -> Result<(), Error> {
        match fs::remove_file(self.record(&project_root(cwd))) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Error::internal(error)),
            _ => Ok(()),
        }
    }

    /// Refuses a run whose project asks for more than the user has agreed to, unless they agree `now`.
    pub(crate) fn require_trust(
        &self,
        root: &Path,
        project: &Project,
        workflows: &[&Workflow],
        now: bool,
    ) -> Result<(), Error> {
        let open = self.not_agreed(root, required(project, workflows), now)?;
        if open.is_empty() {
            return Ok(());
        }
        let list: String = open.iter().map(|words| format!("\n  {words}")).collect();
        Err(Error::configuration(format!("this project asks to loosen the sandbox. It would:{list}"))
            .with_hint("If you trust it with that, add `--trust` once, or run `pawl trust`".to_owned()))
    }

    /// A note on the agents' hooks and MCP servers in `base`, unless the user has agreed to them or does so `now`.
    pub(crate) fn untrusted_settings(
        &self,
        workspace: &Workspace,
        base: &Rev,
        now: bool,
    ) -> Result<Option<String>, Error> {
        let (mut paths, mut requests) = (Vec::new(), BTreeSet::new());
        let files = workspace.mirror.files(base)?;
        for path in files.iter().map(String::as_str).filter(|path| Instructions::needs_trust(path)) {
            if let Some(file) = workspace.mirror.read(base, path)? {
                requests.insert(of_settings(path, &file.bytes));
                paths.push(path);
            }
        }
        let note = format!("Agents go without the settings in {}; `--trust` allows them", paths.join(", "));
        Ok((!self.not_agreed(workspace.repo.root(), requests, now)?.is_empty()).then_some(note))
    }

    fn not_agreed(
        &self,
        root: &Path,
        requests: BTreeSet<String>,
        agrees_now: bool,
    ) -> Result<BTreeSet<String>, Error> {
        let open = &requests - &self.agreed(root);
        if agrees_now && !open.is_empty() {
            self.agree(root, open).map(|()| BTreeSet::new())
        } else {
            Ok(open)
        }
    }

    /// A record that cannot be read grants nothing.
    fn agreed(&self, root: &Path) -> BTreeSet<String> {
        fs::read(self.record(root))
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok())
            .unwrap_or_default()
    }

    fn agree(&self, root: &Path, requests: impl IntoIterator<Item = String>) -> Result<(), Error> {
        let mut agreed = self.agreed(root);
        agreed.extend(requests);
        let write = || -> io::Result<()> {
            fs::create_dir_all(self.records())?;
            let mut file = tempfile::NamedTempFile::new_in(self.records())?;
            file.write_all(&serde_json::to_vec_pretty(&agreed)?)?;
            file.persist(self.record(root))?;
            Ok(())
        };
        write().map_err(|error| Error::internal(format!("cannot record your trust: {error}")))
    }

    fn records(&self) -> PathBuf {
        self.folders.state.join("trust")
    }

    fn record(&self, root: &Path) -> PathBuf {
        let root = root.canonicalize().unwrap_or_else(|_| root.into());
        self.records().join(format!("{}.json", Digest::of(root.as_os_str().as_encoded_bytes())))
    }
}

/// Whether a workflow that was read from these files is the project's word, and not the user's.
pub fn is_projects(cwd: &Path, files: &[PathBuf]) -> bool {
    let root = project_root(&cwd.canonicalize().unwrap_or_else(|_| cwd.into()));
    let own = if root.join(".git").exists() { root.clone() } else { root.join(".pawl") };
    // A link in the project's folder of workflows may lead anywhere, so that folder's files count wherever they are.
    let entries = fs::read_dir(root.join(".pawl/workflows")).into_iter().flatten().flatten();
    let listed = BTreeSet::from_iter(entries.filter_map(|entry| entry.path().canonicalize().ok()));
    let mut files = files.iter().filter_map(|file| cwd.join(file).canonicalize().ok());
    files.any(|file| file.starts_with(&own) || listed.contains(&file))
}

/// Whether a run would ask for anything, were its workflow the project's own. It reads no file.
pub(crate) fn needs_trust(project: &Project, workflow: &Workflow) -> bool {
    !required(project, &[workflow]).is_empty()
}

fn required(project: &Project, workflows: &[&Workflow]) -> BTreeSet<String> {
    let mut requests = project.requests();
    for (workflow, node) in workflows.iter().flat_map(|workflow| workflow.all_nodes()) {
        let Kind::Run(command) = &node.kind else { continue };
        let is_foreign = matches!(&command.program, Program::Argv(words)
            if words.first().is_some_and(|program| pawl_sandbox::is_foreign(program.to_string().as_ref())));
        let wish = match (command.sandbox_off, command.network, is_foreign) {
            (true, ..) => "leave the sandbox",
            (false, true, true) => "use the network and read a program's installation",
            (false, true, false) => "use the network",
            (false, false, true) => "read a program's installation",
            (false, false, false) => continue,
        };
        let variables: String = command.env.iter().map(|(name, value)| format!("{name}={value} ")).collect();
        let program = match &command.program {
            Program::Argv(words) => format!("{:?}", Vec::from_iter(words.iter().map(ToString::to_string))),
            Program::Shell(script) => script.trim().to_owned(),
            Program::Declared(name) => project
                .command(name)
                .map_or(name.clone(), |(_, command)| serde_json::json!(command).to_string()),
        };
        let input =
            command.stdin.as_ref().map(|text| format!(" < {:?}", text.to_string())).unwrap_or_default();
        requests.insert(format!("{wish} in {}/{}: {variables}{program}{input}", workflow.name, node.name));
    }
    requests
}

fn of_settings(path: &str, bytes: &[u8]) -> String {
    format!("give agents the hooks and MCP servers in {path} ({})", &Digest::of(bytes).as_str()[..12])
}
