//! What comes back from a call.

use std::ops::Add;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Failure;

/// How a call ended. One that failed may still have cost something.
#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    /// The whole answer, which the caller has accepted.
    pub result: Result<Value, Failure>,
    pub usage: Usage,
    /// The binding, and the model that it reported or was told to use.
    pub model: String,
}

/// What a call used. A figure that was not reported is unknown, not zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Usage {
    /// Input tokens, cached ones included.
    pub input: Option<u64>,
    pub output: Option<u64>,
    pub usd: Option<f64>,
}

impl Usage {
    /// Reads a provider's counts: the sum of the `input` fields, and the `output` field.
    pub(crate) fn read(counts: &Value, input: &[&str], output: &str) -> Self {
        let input = input.iter().filter_map(|field| counts[field].as_u64()).reduce(u64::saturating_add);
        Self { input, output: counts[output].as_u64(), usd: None }
    }

    /// What this running total has gained on an `earlier` one.
    pub(crate) fn since(self, earlier: Self) -> Self {
        let gain = |now: Option<u64>, then: Option<u64>| Some(now?.saturating_sub(then.unwrap_or(0)));
        let usd = self.usd.map(|now| (now - earlier.usd.unwrap_or(0.0)).max(0.0));
        Self { input: gain(self.input, earlier.input), output: gain(self.output, earlier.output), usd }
    }

    pub(crate) fn tokens(&self) -> u64 {
        self.input.unwrap_or(0).saturating_add(self.output.unwrap_or(0))
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, more: Self) -> Self {
        let sum = |a: Option<u64>, b| a.into_iter().chain(b).reduce(u64::saturating_add);
        let usd = self.usd.into_iter().chain(more.usd).reduce(f64::add);
        Self { input: sum(self.input, more.input), output: sum(self.output, more.output), usd }
    }
}
