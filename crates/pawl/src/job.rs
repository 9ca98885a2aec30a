//! What a program asks an engine to run.

use std::path::Path;

use pawl_engine::{Engine, Request};
use serde_json::{Map, Value};

use crate::{Budget, Result};

/// A workflow that has passed the prover, with all that it uses.
#[derive(Clone, Debug)]
pub struct Checked(pub(crate) pawl_graph::Checked);

impl Checked {
    /// The most model calls that a run can make. None if that does not fit a `u64`.
    pub fn most_calls(&self) -> Option<u64> {
        (&self.0.worst_case.calls).try_into().ok()
    }
}

/// A request to run a workflow.
#[derive(Clone, Debug)]
#[must_use]
pub struct Job<'a> {
    workflow: &'a Checked,
    inputs: Map<String, Value>,
    models: Vec<String>,
    budget: Budget,
    operation: Option<String>,
}

impl<'a> Job<'a> {
    /// With no inputs, and the models and budget of the home's `config.yaml`.
    pub fn new(workflow: &'a Checked) -> Self {
        Self { workflow, inputs: Map::new(), models: Vec::new(), budget: Budget::default(), operation: None }
    }

    /// Gives an input. Its name and type are checked when the run starts.
    pub fn input(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.inputs.insert(name.into(), value.into());
        self
    }

    /// Chooses a binding as `--model` does: `[ROLE=]BINDING`, such as `reviewer=custom:mine`.
    pub fn model(mut self, binding: &str) -> Self {
        self.models.push(binding.into());
        self
    }

    /// Limits the run. The lowest of this, the home's budget and the workflow's counts.
    pub fn budget(self, budget: Budget) -> Self {
        Self { budget, ..self }
    }

    /// With the same id, a repeated start gives the first one's run.
    pub fn operation(self, id: &str) -> Self {
        Self { operation: Some(id.into()), ..self }
    }

    pub(crate) fn request(self, engine: &Engine, folder: &Path) -> Result<Request> {
        let Self { workflow, inputs, models, budget, operation } = self;
        let mut request = Request { inputs, budget, operation, ..engine.request(workflow.0.clone()) };
        request.options.cwd = folder.into();
        request.options.roles.apply(&models).map_err(pawl_steps::Error::from)?;
        Ok(request)
    }
}
