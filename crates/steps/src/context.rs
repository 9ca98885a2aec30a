//! All that one attempt is given.

use std::sync::Arc;
use std::time::Duration;

use pawl_code::{Watch, Workspace};
use pawl_core::Attempt;
use pawl_evidence::{Digest, Scope};
use pawl_graph::Kind;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{Error, Io, Setup, Steps};

/// What an action works with. Nothing in it costs anything until it is asked for.
pub struct Context<'a> {
    pub attempt: &'a Attempt,
    pub setup: &'a Setup,
    pub io: Io<'a>,
    pub(crate) steps: &'a Steps,
}

impl<'a> Context<'a> {
    /// The node's `with`, evaluated.
    pub fn with<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let arguments = match &self.attempt.node().kind {
            Kind::Do(action) => action.with.eval(&self.attempt.values)?,
            Kind::Model(_) | Kind::Run(_) | Kind::Gate(_) | Kind::Switch(_) | Kind::Use(_) => Map::new(),
        };
        serde_json::from_value(Value::Object(arguments))
            .map_err(|error| Error::configuration(format!("`with` does not fit the action: {error}")))
    }

    /// The code that the node works on.
    pub fn scope(&self) -> Result<&'a Scope, Error> {
        self.attempt.scope.as_ref().ok_or_else(crate::setup::no_repository)
    }

    /// The repository's mirror and checkouts.
    pub fn workspace(&self) -> Result<Arc<Workspace>, Error> {
        self.steps.workspace(self.setup)
    }

    /// A file name that this attempt shares with those that resume it, and with no other.
    pub(crate) fn label(&self) -> String {
        let Attempt { values, path, turn, .. } = self.attempt;
        Digest::of(format!("{}/{path}/{turn}", values.run)).as_str().chars().take(16).collect()
    }

    /// The node's time limit, or else `usual`, within what is left of the run's.
    pub fn timeout(&self, usual: Duration) -> Duration {
        self.attempt.node().timeout.unwrap_or(usual).min(self.io.time_left())
    }
}
