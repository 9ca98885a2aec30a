//! The one way in which bindings see the computer that they run on.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use crate::bindings::custom::Function;
use crate::{Failure, Question};

/// Where keys, programs and logins are found. It has no `Debug`, since it holds keys.
#[derive(Clone)]
pub struct Machine {
    variables: BTreeMap<String, String>,
    logins: PathBuf,
    bindings: BTreeMap<String, Arc<Function>>,
}

impl Machine {
    /// This process's environment, and the folder in which pawl keeps agents' logins.
    pub fn current(logins: impl Into<PathBuf>) -> Self {
        let text = env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        Self::new(text, logins)
    }

    /// A machine with only these variables.
    pub fn new(variables: impl IntoIterator<Item = (String, String)>, logins: impl Into<PathBuf>) -> Self {
        Self { variables: variables.into_iter().collect(), logins: logins.into(), bindings: BTreeMap::new() }
    }

    /// Makes the binding `custom:NAME` call `function`.
    pub fn register(
        &mut self,
        name: impl Into<String>,
        function: impl Fn(&Question) -> Result<Value, Failure> + Send + Sync + 'static,
    ) {
        self.bindings.insert(name.into(), Arc::new(function));
    }

    pub(crate) fn binding(&self, name: &str) -> Option<&Function> {
        self.bindings.get(name).map(Arc::as_ref)
    }

    /// A variable's value, unless it is blank. Keys are often saved with a line ending.
    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    /// The program at an absolute path, or of that name on `PATH`.
    pub(crate) fn program(&self, name: &str) -> Option<PathBuf> {
        which::which_in(name, self.variable("PATH"), "/").ok()
    }

    /// Expands a leading `~`, as users expect in a configuration file.
    pub(crate) fn expand(&self, path: &str) -> String {
        match (path.strip_prefix("~/"), self.variable("HOME")) {
            (Some(rest), Some(home)) => format!("{home}/{rest}"),
            _ => path.into(),
        }
    }

    pub(crate) fn logins(&self) -> &Path {
        &self.logins
    }
}
