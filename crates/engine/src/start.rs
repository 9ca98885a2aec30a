//! Starts runs. Whatever can be found wrong beforehand is found before anything is stored or spent.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use pawl_core::{Run, Start, check_advance};
use pawl_evidence::Digest;
use pawl_graph::{Budget, Checked, Workflow};
use pawl_sandbox::Cancel;
use pawl_steps::{Options, project_root};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::operations::Operation;
use crate::presence::random_id;
use crate::schedule::Turn;
use crate::stored::{Loaded, Pins};
use crate::{Engine, Error, Result, limits};

/// What to run. [`Engine::request`] makes one.
#[derive(Clone)]
pub struct Request {
    pub workflow: Checked,
    pub inputs: Map<String, Value>,
    /// Where it runs, on which code and with which models.
    pub options: Options,
    /// The lowest of this, the user's and the workflow's counts.
    pub budget: Budget,
    /// Answers in advance, by the gate's name or path.
    pub answers: BTreeMap<String, String>,
    pub who: String,
    /// The run whose job this one joins, and whose answers it may replay.
    pub fork_of: Option<String>,
    /// With the same id, a repeated request gives the first one's run.
    pub operation: Option<String>,
}

/// A run that is on disk.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Started {
    pub id: String,
    /// What the user should know, such as which agent was found or what was left out.
    pub notes: Vec<String>,
}

/// A request that has passed every check.
struct Ready {
    workflow: Arc<Workflow>,
    start: Start,
    pins: Pins,
    /// The bytes that `pins` names.
    blobs: [(Digest, Vec<u8>); 2],
    notes: Vec<String>,
}

enum Admitted {
    New(Operation, Box<Ready>),
    Repeat(Started),
}

impl Engine {
    /// A request to run `workflow` from the current folder, with the user's models and no inputs.
    pub fn request(&self, workflow: Checked) -> Request {
        let cwd = std::env::current_dir().unwrap_or_default();
        let files = workflow.bundle.files.keys().map(Into::into).collect();
        Request {
            workflow,
            inputs: Map::new(),
            options: Options { cwd, files, roles: self.config().models.clone(), ..Options::default() },
            budget: Budget::default(),
            answers: BTreeMap::new(),
            who: crate::control::user(),
            fork_of: None,
            operation: None,
        }
    }

    /// Checks a request and stores its run, which this engine is then expected to [`drive`](Self::drive).
    pub fn start(
        &self,
        request: Request,
        cancel: &Cancel,
        progress: &(dyn Fn(&str) + Sync),
    ) -> Result<Started> {
        Ok(self.start_all([request], cancel, progress)?.remove(0))
    }

    /// Starts several runs in one commit, or none of them.
    pub fn start_all(
        &self,
        requests: impl IntoIterator<Item = Request>,
        cancel: &Cancel,
        progress: &(dyn Fn(&str) + Sync),
    ) -> Result<Vec<Started>> {
        // From here on, `gc` in another process spares the blobs that a baseline stores.
        self.inner.presence.announce()?;
        let admitted = requests.into_iter().map(|request| self.admit(request, cancel, progress));
        let admitted = admitted.collect::<Result<Vec<_>>>()?;
        let mut stored = HashSet::new();
        self.inner.commit("start", |turn| {
            let each = admitted.into_iter().map(|admitted| match admitted {
                Admitted::Repeat(started) => Ok(started),
                Admitted::New(operation, ready) => match operation.earlier(turn.tx)? {
                    Some(started) => Ok(started),
                    None => self.begin(turn, &operation, *ready, &mut stored),
                },
            });
            each.collect()
        })
    }

    fn admit(&self, request: Request, cancel: &Cancel, progress: &(dyn Fn(&str) + Sync)) -> Result<Admitted> {
        let Request { workflow: checked, inputs, mut options, budget, answers, who, fork_of, operation } =
            request;
        let workflow = checked.workflow;
        let hint = || format!("`pawl workflows {}` shows its inputs", workflow.name);
        let mut inputs =
            Value::from(workflow.bind_inputs(inputs).map_err(|cause| Error::usage(cause, hint()))?);
        for (name, input) in inputs.as_object().into_iter().flatten() {
            limits::check(&format!("the input `{name}`"), input)
                .map_err(|cause| Error::usage(cause, "Pass less"))?;
        }
        answers.iter().try_for_each(|(gate, answer)| check_advance(&workflow, gate, answer))?;

        let bundle = serde_json::to_vec(&checked.bundle)?;
        let bundle = (Digest::of(&bundle), bundle);
        let asked = || {
            let Options { cwd, base, head, dirty, roles, .. } = &options;
            let code = json!([cwd.to_string_lossy(), base, head, dirty]);
            json!(["start", bundle.0, inputs, answers, budget, fork_of, code, roles.arguments()])
        };
        let operation = Operation::new(operation.as_deref(), asked);
        if operation.has_id()
            && let Some(started) = self.inner.store.read(|tx| operation.earlier(tx))?
        {
            return Ok(Admitted::Repeat(started));
        }
        let (job, sources) = match fork_of {
            Some(source) => {
                self.read_pins(&source).map(|(id, pins)| (pins.job, [vec![id], pins.sources].concat()))?
            }
            None => Default::default(),
        };

        let budget = budget.lowest(self.config().budget);
        options.budget = budget.lowest(workflow.budget);
        let cwd = options.cwd.clone();
        let prepared = self.steps().prepare(&workflow, options, &self.host(cancel, progress))?;
        self.steps().secrets(&prepared.setup).redact_value(&mut inputs);
        let setup = serde_json::to_vec(&prepared.setup)?;
        let setup = (Digest::of(&setup), setup);
        let repository = prepared.setup.repository();
        let folder =
            repository.is_none().then(|| cwd.canonicalize().ok()).flatten().map(|cwd| project_root(&cwd));
        let pins = Pins {
            workflow: bundle.0.clone(),
            setup: setup.0.clone(),
            job,
            repository: repository.map(|path| path.to_string_lossy().into()),
            folder: folder.map(|path| path.to_string_lossy().into()),
            sources,
            home: self.inner.terms.home.clone(),
            stays: prepared.stays,
            read_setup: Arc::new(prepared.setup).into(),
        };
        let start = Start {
            id: String::new(),
            inputs: Arc::new(inputs),
            scope: prepared.scope,
            budget,
            answers,
            who,
        };
        let ready = Ready { workflow, start, pins, blobs: [bundle, setup], notes: prepared.notes };
        Ok(Admitted::New(operation, Box::new(ready)))
    }

    fn begin(
        &self,
        turn: &mut Turn,
        operation: &Operation,
        ready: Ready,
        stored: &mut HashSet<Digest>,
    ) -> Result<Started> {
        let Ready { workflow, mut start, mut pins, blobs, notes } = ready;
        for (digest, bytes) in blobs {
            if !stored.contains(&digest) {
                turn.tx.put_blob(digest.as_str(), &bytes, turn.now.0)?;
                stored.insert(digest);
            }
        }
        let row = loop {
            if let Some(row) = turn.tx.add_run(&random_id())? {
                break row;
            }
        };
        let started = Started { id: row.id.clone(), notes };
        operation.record(turn.tx, row.key, &started)?;
        start.id = row.id.clone();
        if pins.sources.is_empty() {
            pins.job = row.id.clone();
        }
        self.inner.loader.remember(&pins.workflow, &workflow);
        let run = Run::begin(workflow, start, turn.now);
        turn.add(Loaded::begin(turn.tx, row, pins, run, turn.now)?);
        self.touch(turn, &started.id.as_str().into())?;
        Ok(started)
    }
}
