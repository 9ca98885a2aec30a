//! Signs agents in.

use std::path::PathBuf;

use pawl_models::Machine;

use crate::{Engine, Error, Result};

impl Engine {
    /// Runs the sign-in of a role's or a binding's agent on this terminal, and returns where its
    /// credentials are kept.
    pub fn login(&self, name: &str, arguments: &[String]) -> Result<PathBuf> {
        let machine = Machine::current(self.steps().folders().logins());
        let kept = self.config().models.named(name).and_then(|spec| spec.sign_in(&machine, arguments));
        Ok(kept.map_err(pawl_steps::Error::from)?)
    }
}

impl Error {
    /// The binding that must be signed in, if that is all that went wrong.
    pub fn missing_login(&self) -> Option<&'static str> {
        match self {
            Self::Steps(pawl_steps::Error::Binding(pawl_models::Error::NoLogin { login, .. })) => Some(login),
            _ => None,
        }
    }
}
