//! Why a request failed, in the one shape that the API and the pages both show.

use std::fmt::Display;

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use pawl_core::Rejected;
use pawl_engine::Error;
use pawl_ledger::Code;
use schemars::JsonSchema;
use serde::Serialize;

/// A request that was refused, or that failed.
#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct Problem {
    #[serde(skip)]
    pub status: StatusCode,
    pub error: Cause,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct Cause {
    pub message: String,
    /// What to do next.
    pub hint: Option<String>,
    /// The ledger's name for the refusal.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    code: Option<Code>,
}

impl Problem {
    pub(crate) fn new(status: StatusCode, message: impl Display, hint: Option<String>) -> Self {
        Self { status, error: Cause { message: message.to_string(), hint, code: None } }
    }

    pub(crate) fn not_found(what: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("there is no {what}"), None)
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = match &error {
            Error::NoSuchRun(_) => StatusCode::NOT_FOUND,
            Error::Rejected(Rejected::MovedOn | Rejected::Over)
            | Error::NotWaiting { .. }
            | Error::OperationReused(_) => StatusCode::CONFLICT,
            error if error.is_usage() => StatusCode::BAD_REQUEST,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, &error, error.hint())
    }
}

impl From<tokio::task::JoinError> for Problem {
    fn from(panic: tokio::task::JoinError) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, panic, None)
    }
}

impl From<pawl_graph::Defects> for Problem {
    fn from(defects: pawl_graph::Defects) -> Self {
        Error::from(defects).into()
    }
}

impl From<pawl_ledger::Error> for Problem {
    fn from(pawl_ledger::Error { code, message, hint }: pawl_ledger::Error) -> Self {
        let status = match code {
            Code::Invalid | Code::Limit => StatusCode::BAD_REQUEST,
            Code::Token => StatusCode::UNAUTHORIZED,
            Code::Forbidden => StatusCode::FORBIDDEN,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::Internal => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::CONFLICT,
        };
        Self { status, error: Cause { message, hint: Some(hint), code: Some(code) } }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let challenge =
            (self.status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (self.status, challenge, Json(self)).into_response()
    }
}
