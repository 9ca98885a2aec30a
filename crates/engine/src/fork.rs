//! Forks: another run of the same job, which replays its source's answers where nothing has changed.

use pawl_core::What;
use pawl_steps::AskAgain;

use crate::workflows::BUILT_IN_PREFIX;
use crate::{Engine, Error, Request, Result};

impl Engine {
    /// A request for today's version of a run's workflow, with that run's folder, code, inputs, budget
    /// and `--model` arguments. Models are asked again from the node `from` on.
    ///
    /// Answers given in advance and a sandbox turned off are not carried over.
    pub fn fork(&self, run: &str, from: Option<&str>) -> Result<Request> {
        let (id, pins) = self.read_pins(run)?;
        if let Some(home) = pins.home.filter(|home| Some(home) != self.inner.terms.home.as_ref()) {
            return Err(Error::usage(
                format!("run {id} was started on {home}"),
                "Fork it there, where its folder is",
            ));
        }
        let source = self.pinned(&id)?;
        let origin = &source.setup.origin;
        let mut began = None;
        self.log(&id, |logged| {
            if let What::Began(start) = logged.event.what {
                began = Some(start);
            }
        })?;
        let start = began.ok_or_else(|| Error::damaged(&id, "its first event is missing"))?;
        let file = &source.bundle.root;
        let name = if file.starts_with(BUILT_IN_PREFIX) { &source.workflow.name } else { file };
        let mut request = self.request(self.workflows(&origin.cwd).check(name)?);
        let workflow = &request.workflow.workflow;
        let inputs = start.inputs.as_object().into_iter().flatten();
        request.inputs = inputs
            .filter(|(name, _)| workflow.inputs.contains_key(*name))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        let options = &mut request.options;
        options.cwd.clone_from(&origin.cwd);
        options.scope = start.scope;
        options.roles.apply(&origin.models).map_err(pawl_steps::Error::from)?;
        options.ask_again =
            from.map(|from| AskAgain::starting_at(workflow, from)).transpose()?.unwrap_or_default();
        (request.budget, request.fork_of) = (start.budget, Some(id));
        Ok(request)
    }
}
