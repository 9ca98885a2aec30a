//! Refusals. Each has a code for programs, and names the next move for people and agents.

use std::fmt::Display;

use serde::Serialize;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation was not carried out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    pub message: String,
    /// The next move.
    pub hint: String,
}

/// The kinds of refusal. Their names are a contract.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    /// The arguments do not fit the operation.
    Invalid,
    /// The token is missing, unknown or for another board.
    Token,
    /// This actor may not do that.
    Forbidden,
    NotFound,
    /// A request key, a version, a revision or a name is not what the caller thought.
    Conflict,
    Limit,
    Cycle,
    /// The task is not at a stage for that.
    Stage,
    /// The delivery cannot change until the task is returned.
    Frozen,
    /// A prerequisite is not accepted and current.
    Blocked,
    /// The work was built on a prerequisite that has been returned since.
    Stale,
    /// A receipt or review is missing, or did not pass.
    Unproven,
    /// The files or the log are not the ones that were verified.
    Changed,
    /// The folder could not be read, or the command could not be run.
    Workshop,
    Internal,
}

impl Error {
    /// A refusal, with its cause and the next move.
    pub fn new(code: Code, message: impl Display, hint: impl Display) -> Self {
        Self { code, message: message.to_string(), hint: hint.to_string() }
    }

    /// A failure of pawl or of the machine.
    pub fn internal(cause: impl Display) -> Self {
        Self::new(Code::Internal, cause, "Try again. If it lasts, run `pawl doctor`")
    }
}

impl From<pawl_store::Error> for Error {
    fn from(error: pawl_store::Error) -> Self {
        match error.hint() {
            Some(hint) => Self::new(Code::Internal, error, hint),
            None => Self::internal(error),
        }
    }
}

pub(crate) fn refuse<T, E: From<Error>>(
    code: Code,
    message: impl Display,
    hint: impl Display,
) -> Result<T, E> {
    Err(Error::new(code, message, hint).into())
}
