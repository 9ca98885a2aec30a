//! Why a step has no result, and which class of fault that is.

use std::fmt::Display;

use pawl_core::{Cause, Fault, FaultKind, Refusal, Time, Verdict};
use pawl_evidence::Rev;

use crate::HostError;

/// Why an attempt has no outcome, or why a run cannot start.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It was told to stop.
    #[error("stopped")]
    Stopped,
    /// The answer was judged and found wanting.
    #[error("{}", .0.reason)]
    Refused(Refusal),
    /// A rate or plan limit holds until then.
    #[error("{reason}")]
    Deferred { until: Time, reason: String },
    /// A binding cannot be used as it stands.
    #[error(transparent)]
    Binding(#[from] pawl_models::Error),
    /// One of the project's files cannot be read as it stands.
    #[error(transparent)]
    Defects(#[from] pawl_graph::Defects),
    /// Anything else. The kind decides whether it is tried again.
    #[error("{cause}")]
    Fault { kind: FaultKind, cause: String, hint: Option<String> },
}

impl Error {
    /// A fault of this kind.
    pub fn new(kind: FaultKind, cause: impl Display) -> Self {
        Self::Fault { kind, cause: cause.to_string(), hint: None }
    }

    /// Something is missing or set up wrongly, and a person must put it right.
    pub fn configuration(cause: impl Display) -> Self {
        Self::new(FaultKind::Configuration, cause)
    }

    /// Something is not allowed.
    pub fn policy(cause: impl Display) -> Self {
        Self::new(FaultKind::Policy, cause)
    }

    /// pawl's own failure, which another attempt may not meet.
    pub fn internal(cause: impl Display) -> Self {
        Self::new(FaultKind::Internal, cause)
    }

    pub(crate) fn refused(cause: Cause, reason: String, draft: Option<&Rev>) -> Self {
        Self::Refused(Refusal { cause, reason, draft: draft.cloned() })
    }

    /// The same error with a next step.
    pub fn with_hint(mut self, next: impl Into<Option<String>>) -> Self {
        if let Self::Fault { hint, .. } = &mut self {
            *hint = next.into();
        }
        self
    }

    /// A node ran past its `timeout`. A run keeps the workflow that it started with, so a `retry` has the same.
    pub(crate) fn timed_out(cause: String) -> Self {
        let hint = "If it needs longer, raise the node's `timeout`, and then `pawl fork` the run";
        Self::new(FaultKind::Timeout, cause).with_hint(hint.to_owned())
    }

    /// What to do about it.
    pub fn hint(&self) -> Option<String> {
        match self {
            Self::Fault { hint, .. } => hint.clone(),
            Self::Binding(error) => error.hint(),
            Self::Stopped | Self::Refused(_) | Self::Defects(_) | Self::Deferred { .. } => None,
        }
    }
}

impl From<Error> for Verdict {
    fn from(error: Error) -> Self {
        match error {
            Error::Stopped => Self::Stopped,
            Error::Refused(refusal) => Self::Refused(refusal),
            Error::Deferred { until, reason } => Self::Deferred { until, reason },
            Error::Binding(error) => Error::configuration(&error).with_hint(error.hint()).into(),
            Error::Defects(defects) => Error::configuration(defects).into(),
            Error::Fault { kind, cause, hint: None } => Self::Fault(Fault::new(kind, cause)),
            Error::Fault { kind, cause, hint: Some(hint) } => {
                Self::Fault(Fault::new(kind, format!("{cause}\nHint: {hint}")))
            }
        }
    }
}

impl From<HostError> for Error {
    fn from(error: HostError) -> Self {
        Self::internal(error)
    }
}

impl From<pawl_graph::EvalError> for Error {
    fn from(error: pawl_graph::EvalError) -> Self {
        Self::configuration(error)
    }
}

impl From<pawl_sandbox::Error> for Error {
    fn from(error: pawl_sandbox::Error) -> Self {
        Self::configuration(&error).with_hint(error.hint())
    }
}

impl From<pawl_code::gate::BadGlob> for Error {
    fn from(error: pawl_code::gate::BadGlob) -> Self {
        Self::configuration(&error).with_hint(error.hint())
    }
}

impl From<pawl_code::Error> for Error {
    fn from(error: pawl_code::Error) -> Self {
        match error {
            pawl_code::Error::Cancelled => Self::Stopped,
            pawl_code::Error::OutOfTime => Self::new(FaultKind::Timeout, error),
            pawl_code::Error::Unrecordable { reason, draft } => {
                Self::refused(Cause::Write, reason, Some(&draft))
            }
            _ if error.is_configuration() => Self::configuration(&error).with_hint(error.hint()),
            _ => Self::internal(&error).with_hint(error.hint()),
        }
    }
}
