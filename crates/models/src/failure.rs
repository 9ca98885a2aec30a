//! Why a call gave no answer, and the one place that decides which kind of failure a provider's error is.

use std::time::SystemTime;

use crate::Error;

/// The most of a provider's own words that a failure repeats.
const QUOTED_CHARS: usize = 2_000;

/// Why a call gave no answer. Each message holds the cause and, where there is one, the next step.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// The model or agent failed, and may not the next time.
    #[error("{0}")]
    Provider(String),
    #[error("the model did not answer in time")]
    Timeout,
    /// Trying again will not help until a person has changed something.
    #[error("{0}")]
    Configuration(String),
    /// A rate or plan limit, with the time at which it resets if the provider gave one.
    #[error("{reason}")]
    Limited { until: Option<SystemTime>, reason: String },
    /// The answer is outside the schema.
    #[error("the answer does not fit the schema: {why}")]
    Malformed { text: String, why: String },
    /// The run's budget ran out during the call.
    #[error("the run's budget ran out while the agent was working")]
    Budget,
    #[error("the call was cancelled")]
    Cancelled,
}

impl Failure {
    /// Classifies a provider's error. Agents often pass on only its text, so the words count too.
    pub(crate) fn classify(status: Option<u64>, message: &str, until: Option<SystemTime>) -> Self {
        let lower = message.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
        let message = excerpt(message);
        let spent = [
            "insufficient_quota",
            "spend_limit",
            "credit balance",
            "api usage limits",
            "quota exceeded. check",
        ];
        let too_long =
            ["prompt is too long", "context window", "context length", "context size", "maximum length"];
        match status {
            _ if status == Some(402) || says(&spent) => Self::Configuration(format!(
                "the account's credit is spent; add to it, then retry: {message}"
            )),
            Some(401 | 403) => Self::Configuration(format!(
                "the provider refused the key or login; check the key or run `pawl login`, then retry: {message}"
            )),
            // Such a request is over the limit by itself, so no wait would help.
            Some(429) if !says(&["request too large"]) => {
                Self::Limited { until, reason: format!("rate limit: {message}") }
            }
            _ if matches!(status, Some(413 | 429)) || says(&too_long) => Self::Configuration(format!(
                "the prompt is too long for this model; attach less or choose another: {message}"
            )),
            _ if matches!(status, Some(400 | 404 | 405 | 422)) || says(&["invalid_request_error"]) => {
                Self::Configuration(format!(
                    "the provider refused the request; check the binding's model and settings: {message}"
                ))
            }
            _ if says(&["usage limit", "rate limit", "rate_limit"]) => {
                Self::Limited { until, reason: message }
            }
            Some(status) => Self::Provider(format!("the provider failed with status {status}: {message}")),
            None => Self::Provider(message),
        }
    }

    pub(crate) fn refused(words: &str) -> Self {
        Self::Provider(format!("the model refused to answer. {}", excerpt(words)).trim_end().into())
    }

    /// The model stopped, for the provider's stated `reason`, before it had finished.
    pub(crate) fn cut_off(reason: &str) -> Self {
        Self::Provider(format!("the answer was cut off ({reason})"))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Configuration(error.with_hint())
    }
}

impl From<pawl_sandbox::Error> for Failure {
    fn from(error: pawl_sandbox::Error) -> Self {
        Error::from(error).into()
    }
}

/// The end of a long text, where programs put their last words. It is cut between words, since
/// half of a secret would escape redaction.
pub(crate) fn excerpt(text: &str) -> String {
    let text = text.trim();
    match text.char_indices().nth_back(QUOTED_CHARS) {
        Some((start, _)) => format!("...{}", text[start..].trim_start_matches(|c: char| !c.is_whitespace())),
        None => text.into(),
    }
}
