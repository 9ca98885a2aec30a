//! The front door: what attempts share, and the one way in which an attempt becomes a report.

use std::collections::{BTreeMap, HashMap};
use std::env;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use pawl_code::{Repo, Workspace};
use pawl_core::{Attempt, Done, Report, Verdict};
use pawl_graph::{Kind, Signature};
use pawl_models::{Machine, Roles};

use crate::{Answer, Context, Error, Host, Io, Secrets, Setup, Sharing, actions, command, model, sharing};

const OPEN_WORKSPACES: usize = 16;

/// Where steps keep their files. No confined process can read more of them than its own.
#[derive(Clone, Debug)]
pub struct Folders {
    /// Mirrors and checkouts.
    pub cache: PathBuf,
    /// Agents' logins and conversations, and what the user has trusted.
    pub state: PathBuf,
}

impl Folders {
    /// Where `pawl login` keeps agents' logins.
    pub fn logins(&self) -> PathBuf {
        self.state.join("logins")
    }

    /// Where a run's agents keep their conversations, until each attempt is over.
    pub fn conversations(&self, run: &str) -> PathBuf {
        self.state.join("conversations").join(run)
    }
}

type Action = Box<dyn Fn(&Context) -> Result<Done, Error> + Send + Sync>;
/// A repository's folder, and which placeholder it needs if it is in another home.
type Location = (PathBuf, Option<String>);

/// Carries out attempts, from any number of threads and runs.
pub struct Steps {
    pub(crate) folders: Folders,
    pub(crate) machine: Machine,
    pub(crate) actions: HashMap<String, Action>,
    signatures: BTreeMap<String, Signature>,
    pub(crate) checks: HashMap<String, Box<model::custom::Check>>,
    pub(crate) sharing: Option<Sharing>,
    workspaces: Mutex<Vec<(Location, Arc<Workspace>)>>,
    secrets: Mutex<Vec<(Roles, Arc<Secrets>)>>,
}

impl Steps {
    /// It touches no file until an attempt needs one.
    pub fn new(folders: Folders) -> Self {
        let machine = Machine::current(folders.logins());
        Self {
            folders,
            machine,
            actions: HashMap::new(),
            signatures: actions::signatures(),
            checks: HashMap::new(),
            sharing: None,
            workspaces: Mutex::default(),
            secrets: Mutex::default(),
        }
    }

    /// Where it keeps its files.
    pub fn folders(&self) -> &Folders {
        &self.folders
    }

    /// Makes `do: NAME` call `action`. It may be called again after a crash, until its result is recorded.
    pub fn register(
        &mut self,
        name: impl Into<String>,
        action: impl Fn(&Context) -> Result<Done, Error> + Send + Sync + 'static,
    ) {
        self.actions.insert(name.into(), Box::new(action));
    }

    /// The names of the actions that it has beyond the language's own.
    pub fn custom_actions(&self) -> impl Iterator<Item = &str> {
        self.actions.keys().chain(self.signatures.keys()).map(String::as_str)
    }

    /// Says what a registered action takes and gives, so that files may name it.
    pub fn describe(&mut self, name: impl Into<String>, signature: Signature) {
        self.signatures.insert(name.into(), signature);
    }

    /// The actions that have been described.
    pub fn signatures(&self) -> &BTreeMap<String, Signature> {
        &self.signatures
    }

    /// Makes `check` the judge of every requirement whose id is `custom-NAME`. Its error says what is wrong.
    pub fn register_check(
        &mut self,
        name: impl Into<String>,
        check: impl Fn(&Answer) -> Result<(), String> + Send + Sync + 'static,
    ) {
        self.checks.insert(name.into(), Box::new(check));
    }

    /// Where bindings find their keys and programs, and custom ones are registered.
    pub fn machine(&mut self) -> &mut Machine {
        &mut self.machine
    }

    /// Carries out an attempt. Whatever goes wrong, a panic included, is in the report.
    pub fn perform(&self, setup: &Setup, attempt: &Attempt, host: &dyn Host) -> Report {
        if matches!(attempt.node().kind, Kind::Model(_)) {
            self.forget_old_secrets(&setup.roles);
        }
        let (secrets, setup) = (self.secrets(setup), &*self.adapt(setup));
        let io = Io::new(host, &secrets).within(attempt.allowance.time);
        let cx = Context { attempt, setup, io, steps: self };
        let mut report = catch_unwind(AssertUnwindSafe(|| self.with_code(&cx))).unwrap_or_else(|panic| {
            let words =
                panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Verdict::from(Error::internal(format!("the step panicked: {}", words.unwrap_or("no message"))))
                .into()
        });
        // Whatever fails once its processes are being ended says nothing about the work.
        if host.cancel().is_cancelled() && matches!(report.verdict, Verdict::Fault(_)) {
            report.verdict = Verdict::Stopped;
        }
        redact(&secrets, &mut report.verdict);
        Report { artifacts: cx.io.artifacts(), ..report }
    }

    /// Carries out an attempt whose code may come from another home, and go on to another.
    fn with_code<'a>(&self, cx: &'a Context<'a>) -> Report {
        let given = sharing::given(cx.attempt);
        if let Err(error) = cx.fetch(given.iter().copied()) {
            return Verdict::from(error).into();
        }
        let mut report = dispatch(cx);
        let new = sharing::made(&report.verdict).into_iter().filter(|rev| !given.contains(rev));
        if let Err(error) = cx.publish(new) {
            report.verdict = error.into();
        }
        report
    }

    /// The mirror and checkouts of a run's repository.
    pub fn workspace(&self, setup: &Setup) -> Result<Arc<Workspace>, Error> {
        let (root, backend) = (setup.repository().ok_or_else(crate::setup::no_repository)?, setup.backend());
        let home = self.placeholder_key(setup);
        if home.is_none() && !root.is_dir() {
            return Err(Error::configuration(format!("the repository {} is gone", root.display()))
                .with_hint("Put it back there, and try again. The run's work is kept".to_owned()));
        }
        // Each keeps a git process, and a worker meets many repositories.
        if self.workspaces.lock().len() > OPEN_WORKSPACES {
            self.close_idle_workspaces();
        }
        let (location, mut open) = ((root.to_owned(), home), self.workspaces.lock());
        let fits = |open: &Workspace| open.backend == backend && open.project == setup.project;
        if let Some((_, workspace)) = open.iter().find(|(at, open)| *at == location && fits(open)) {
            return Ok(workspace.clone());
        }
        let (Folders { cache, state }, project) = (&self.folders, setup.project.clone());
        let repo = self.placeholder(setup)?.map_or_else(|| Repo::discover(root), Ok)?;
        let workspace = Arc::new(Workspace::open(repo, state, cache, backend, project, Vec::new())?);
        open.push((location, workspace.clone()));
        Ok(workspace)
    }

    pub(crate) fn close_idle_workspaces(&self) {
        self.workspaces.lock().retain(|(_, workspace)| Arc::strong_count(workspace) > 1);
    }

    /// The secrets to keep out of all that a run stores, shows or sends.
    pub fn secrets(&self, setup: &Setup) -> Arc<Secrets> {
        let mut known = self.secrets.lock();
        if let Some((_, secrets)) = known.iter().find(|(roles, _)| *roles == setup.roles) {
            return secrets.clone();
        }
        let passwords = self.sharing.iter().flat_map(|sharing| &sharing.passwords);
        let suspects = variables().chain(passwords.map(|password| ("PASSWORD".into(), password.clone())));
        let secrets = Arc::new(Secrets::new(setup.roles.secrets(&self.machine), suspects));
        known.push((setup.roles.clone(), secrets.clone()));
        secrets
    }

    /// A login gets new tokens as it is used, and a server or a worker outlives them.
    fn forget_old_secrets(&self, roles: &Roles) {
        let keys = roles.secrets(&self.machine);
        self.secrets.lock().retain(|(theirs, secrets)| theirs != roles || secrets.include(&keys));
    }
}

/// The variables that open pawl's own store and remote. No other program is given them.
pub const OWN_VARIABLES: [&str; 3] = ["PAWL_KEY", "PAWL_STORE", "PAWL_REMOTE"];

/// This process's variables, less any that is not text.
pub(crate) fn variables() -> impl Iterator<Item = (String, String)> {
    env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
}

fn dispatch<'a>(cx: &'a Context<'a>) -> Report {
    let done = match &cx.attempt.node().kind {
        Kind::Model(model) => return model::perform(cx, model),
        Kind::Run(command) => command::perform(cx, command),
        Kind::Do(action) => actions::perform(cx, &action.action),
        kind @ (Kind::Gate(_) | Kind::Switch(_) | Kind::Use(_)) => {
            Err(Error::internal(format!("a `{}` node needs no worker", kind.key())))
        }
    };
    done.map_or_else(Verdict::from, Verdict::from).into()
}

fn redact(secrets: &Secrets, verdict: &mut Verdict) {
    match verdict {
        Verdict::Done(done) => {
            secrets.redact_value(Arc::make_mut(&mut done.output));
            done.notices.iter_mut().chain([&mut done.summary]).for_each(|text| secrets.redact_in_place(text));
        }
        Verdict::Refused(refusal) => secrets.redact_in_place(&mut refusal.reason),
        Verdict::Fault(fault) => secrets.redact_in_place(&mut fault.message),
        Verdict::Deferred { reason, .. } => secrets.redact_in_place(reason),
        Verdict::Stopped => {}
    }
}
