//! Starts a run's surroundings: every check that can fail before anything is spent, cheapest first.

use std::fs;
use std::path::{Path, PathBuf};

use pawl_code::{Project, Repo, Start};
use pawl_evidence::Scope;
use pawl_graph::{Budget, Kind, Workflow};
use pawl_models::{Needs, Roles, Script};
use pawl_sandbox::Backend;

use crate::demands::{Demands, Reliance};
use crate::rules::Rule;
use crate::{AskAgain, Error, Host, Io, Origin, Setup, Steps, checks, model};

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
    /// The files that the workflow was read from, relative to `cwd`. The project's own need trust.
    pub files: Vec<PathBuf>,
    pub no_sandbox: bool,
    /// Whether to call models even where the journal has the answer.
    pub fresh: bool,
    /// For a fork: the nodes of which that is true.
    pub ask_again: AskAgain,
    /// For a fork: the code that its source started from, in place of `base`, `head` and `dirty`.
    pub scope: Option<Scope>,
}

/// A run that may start.
#[derive(Clone, Debug)]
pub struct Prepared {
    pub setup: Setup,
    /// None if the run has no code.
    pub scope: Option<Scope>,
    /// What pawl chose or found, for the user.
    pub notes: Vec<String>,
    /// Whether no other home that shares the store may work on it.
    pub stays: bool,
}

impl Steps {
    /// Finds all that would stop this workflow before it calls a model, and pins what it will run with.
    pub fn prepare(&self, workflow: &Workflow, options: Options, host: &dyn Host) -> Result<Prepared, Error> {
        let mut prepared = self.pin(workflow, options, host)?;
        self.offer_run(&mut prepared, host.cancel())?;
        Ok(prepared)
    }

    fn pin(&self, workflow: &Workflow, options: Options, host: &dyn Host) -> Result<Prepared, Error> {
        for (_, node) in workflow.all_nodes() {
            if let Kind::Model(model) = &node.kind {
                model::custom::admit(self, model)?;
            }
        }
        let demands = Demands::of(workflow);
        let mut setup = Setup { workflow: workflow.name.clone(), fresh: options.fresh, ..Setup::default() };
        setup.ask_again = options.ask_again.clone();
        let cwd = options.cwd.to_string_lossy().into_owned().into();
        setup.origin = Origin { cwd, models: options.roles.arguments().into() };
        let mut notes = Vec::new();

        let repo = repository(&demands, &options)?;
        if let Some(repo) = &repo {
            refuse_nearer_settings(repo, &options.cwd)?;
            setup.repository = Some(repo.root().into());
            setup.branch = repo.branch()?;
            (setup.project, notes) = checks::project(repo, workflow)?;
        }
        if checks::needs_trust(&setup.project, workflow) {
            let own = Some(workflow).filter(|_| checks::is_projects(&options.cwd, &options.files));
            self.require_trust(&project_root(&options.cwd), &setup.project, own.as_slice(), options.trust)?;
        }
        if !demands.roles.is_empty() {
            setup.rules = Rule::of(&options.cwd)?;
            setup.roles = options.roles.clone();
            notes.extend(self.settle(&mut setup.roles, &demands, &options)?);
        }
        if options.no_sandbox {
            setup.backend = Some(Backend::Off);
            notes
                .push("There is no sandbox: agents and commands can read and change all that you can".into());
        } else if demands.code >= Reliance::Welcome {
            setup.backend = Some(Backend::detect()?);
        }
        if repo.is_none() || demands.code < Reliance::Welcome {
            return Ok(Prepared { setup, scope: None, notes, stays: false });
        }

        let workspace = self.workspace(&setup)?;
        let start =
            Start { base: options.base.as_deref(), head: options.head.as_deref(), dirty: options.dirty };
        let (scope, left_out) = match options.scope.clone() {
            Some(scope) => (scope, Vec::new()),
            None => workspace.start(start)?,
        };
        notes.extend(left_out);
        if options.dirty || options.scope.is_some() {
            setup.uncommitted = workspace.uncommitted_in(&scope.base)?;
        }
        if !demands.roles.is_empty() {
            let untrusted = self.untrusted_settings(&workspace, &scope.base, options.trust)?;
            setup.agent_settings = untrusted.is_none();
            notes.extend(untrusted);
        }
        if demands.checks {
            let secrets = self.secrets(&setup);
            let take =
                || checks::Bench::new(self, &setup, &Io::new(host, &secrets))?.take_baseline(&scope.base);
            notes.extend(if demands.roles.is_empty() {
                take()
            } else {
                workspace.expecting_agent(&scope.head, take)
            }?);
        }
        Ok(Prepared { setup, scope: Some(scope), notes, stays: false })
    }

    /// What would serve each role that the user has set, and a run's coder and reviewer, if all are ready.
    pub fn bindings(&self, configured: &Roles) -> Result<Vec<String>, Error> {
        let names = configured.iter().map(|(role, _)| role).chain(["coder", "reviewer"]);
        let demands = Demands { roles: names.map(|role| (role, false)).collect(), ..Demands::default() };
        let mut roles = configured.clone();
        self.settle(&mut roles, &demands, &Options::default())?;
        Ok(roles.iter().map(|(role, spec)| format!("{role}: {}", spec.label())).collect())
    }

    /// Gives every role a binding that is ready to be called, and says which ones pawl chose.
    fn settle(&self, roles: &mut Roles, demands: &Demands, options: &Options) -> Result<Vec<String>, Error> {
        let read_script = |path: &Path| -> Result<Script, String> {
            let text = fs::read_to_string(options.cwd.join(path)).map_err(|error| error.to_string())?;
            pawl_graph::yaml::from_str(&path.to_string_lossy(), &text).map_err(|defects| defects.to_string())
        };
        let notes = roles.settle(&demands.roles.keys().collect::<Vec<_>>(), &self.machine, read_script)?;
        for (role, &subagent) in &demands.roles {
            roles
                .get(role)?
                .preflight(&self.machine, Needs { subagent, usd: options.budget.usd.is_some() })?;
        }
        Ok(notes)
    }
}

/// The repository to work in. A workflow that can do without one also does without one that has no commit.
fn repository(demands: &Demands, options: &Options) -> Result<Option<Repo>, Error> {
    let names_code = options.base.is_some() || options.head.is_some() || options.dirty;
    let is_optional = demands.code != Reliance::Needed && !names_code;
    if demands.code == Reliance::Unused {
        return Ok(None);
    }
    let found = Repo::discover(&options.cwd);
    match found.and_then(|repo| repo.resolve(options.base.as_deref().unwrap_or("HEAD")).map(|_| repo)) {
        Err(pawl_code::Error::NoRepository(_) | pawl_code::Error::NoCommit) if is_optional => Ok(None),
        found => Ok(Some(found?)),
    }
}

/// Someone who stands beside a project file relies on it, as on its `protect`, but only the one at the top is read.
fn refuse_nearer_settings(repo: &Repo, cwd: &Path) -> Result<(), Error> {
    let (cwd, top) = (cwd.canonicalize().unwrap_or_default(), repo.root());
    let below = cwd.ancestors().take_while(|folder| *folder != top && folder.starts_with(top));
    let Some(nearer) = below.map(|folder| folder.join(Project::FILE)).find(|file| file.is_file()) else {
        return Ok(());
    };
    let cause =
        format!("{} would not be read: only the one at the top of the repository is", nearer.display());
    let hint = format!("Move its settings there, under `parts`, or run pawl from {}", top.display());
    Err(Error::configuration(cause).with_hint(hint))
}

/// The folder whose `.pawl` counts: the top of the repository, or else `cwd` itself.
pub fn project_root(cwd: &Path) -> PathBuf {
    cwd.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(cwd).into()
}
