//! How a command ends.

use std::fmt::Display;

use pawl_graph::Defects;
use pawl_ledger::Code;
use serde_json::{Value, json};

use super::out::Out;
use super::text::{Text, bad, bold};

/// The exit codes. Scripts rely on them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    /// The run was accepted, or the command worked.
    Done = 0,
    /// The run reached another end, or a test or verification failed.
    No = 1,
    /// Bad usage, or an invalid workflow, input or configuration.
    Usage = 2,
    /// The run is waiting or paused.
    Waiting = 3,
    Internal = 4,
}

/// Why a command could not do its job, and what to do next.
#[derive(Debug)]
pub(crate) struct Failure {
    message: String,
    hint: Option<String>,
    exit: Exit,
    /// Shown in place of the message, with their source lines.
    defects: Option<Defects>,
    /// The kind of a ledger's refusal.
    code: Option<Code>,
}

impl From<Defects> for Failure {
    fn from(defects: Defects) -> Self {
        let failure = Self::usage(&defects);
        Self { defects: Some(defects), ..failure }
    }
}

impl Failure {
    /// Something that the user can put right.
    pub(crate) fn usage(cause: impl Display) -> Self {
        Self { message: cause.to_string(), hint: None, exit: Exit::Usage, defects: None, code: None }
    }

    /// Something wrong with pawl or with the machine.
    pub(crate) fn internal(cause: impl Display) -> Self {
        Self { exit: Exit::Internal, ..Self::usage(cause) }
    }

    /// Adds the next step.
    pub(crate) fn hint(self, hint: impl Into<String>) -> Self {
        self.hints(Some(hint.into()))
    }

    /// Adds the next step, if there is one.
    pub(crate) fn hints(self, hint: Option<String>) -> Self {
        Self { hint, ..self }
    }

    pub(super) fn json(&self) -> Value {
        let mut json = json!({"error": {"message": self.message, "hint": self.hint}});
        if let Some(defects) = &self.defects {
            json["error"]["defects"] = json!(defects);
        }
        if let Some(code) = self.code {
            json["error"]["code"] = json!(code);
        }
        json
    }

    pub(super) fn show(&self, out: &Out) {
        out.warn(self.defects.as_ref().map_or_else(|| bad("error") + ": " + &self.message, Text::defects));
        if let Some(hint) = &self.hint {
            out.warn(Text::from(" ") + bold("hint") + ": " + hint);
        }
    }

    pub(super) fn report(self, out: &Out) -> Exit {
        self.show(out);
        out.json(&self.json());
        self.exit
    }
}

impl From<pawl_steps::Error> for Failure {
    fn from(error: pawl_steps::Error) -> Self {
        pawl_engine::Error::from(error).into()
    }
}

impl From<pawl_engine::Error> for Failure {
    fn from(error: pawl_engine::Error) -> Self {
        match error {
            pawl_engine::Error::Defects(defects)
            | pawl_engine::Error::Steps(pawl_steps::Error::Defects(defects)) => defects.into(),
            error if error.is_usage() => Self::usage(&error).hints(error.hint()),
            error => Self::internal(&error).hints(error.hint()),
        }
    }
}

impl From<pawl_ledger::Error> for Failure {
    fn from(pawl_ledger::Error { code, message, hint }: pawl_ledger::Error) -> Self {
        let exit = match code {
            Code::Invalid | Code::Token | Code::NotFound | Code::Workshop => Exit::Usage,
            Code::Internal => Exit::Internal,
            _ => Exit::No,
        };
        Self { exit, code: Some(code), ..Self::usage(message).hint(hint) }
    }
}

impl From<pawl_code::Error> for Failure {
    fn from(error: pawl_code::Error) -> Self {
        pawl_engine::Error::Steps(error.into()).into()
    }
}
