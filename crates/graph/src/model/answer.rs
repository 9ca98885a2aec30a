//! The `{decision, output}` that a model or a deciding command answers with.

use serde_json::{Value, json};

use super::{Kind, Model, Node};
use crate::Type;
use crate::defect::quoted;
use crate::types::{brief, closed_object};

/// The decision by which an agent says that it cannot do the job.
pub const NOT_MET: &str = "not-met";

/// An answer that fits its node.
#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    /// One of the node's own outcomes. The output is null if the node declares none.
    Made { outcome: String, output: Value },
    /// The agent gave up.
    NotMet { reason: String },
}

impl Node {
    /// Whether it is an `agent`.
    pub fn is_agent(&self) -> bool {
        matches!(self.kind, Kind::Model(Model { agent: true, .. }))
    }

    fn decisions(&self) -> impl Iterator<Item = &str> {
        self.item_outcomes.iter().map(String::as_str).chain(self.is_agent().then_some(NOT_MET))
    }

    /// The JSON Schema of a whole answer. An agent may also answer `not-met`, with `{reason}` as its output.
    pub fn answer_schema(&self) -> Value {
        let mut output = self.schema().map_or_else(|| closed_object([]), |schema| schema.json().clone());
        if self.is_agent() {
            let mut reason = closed_object([("reason", json!({"type": "string"}))]);
            reason["description"] =
                format!("Only with the decision {NOT_MET}: why it cannot be done.").into();
            output = json!({"anyOf": [output, reason]});
        }
        closed_object([("decision", Type::one_of(self.decisions()).json_schema()), ("output", output)])
    }

    /// Validates an answer, or says what is wrong with it. Where no output is declared, any is ignored.
    pub fn read_answer(&self, answer: &Value) -> Result<Decision, String> {
        let (decision, output) = (&answer["decision"], &answer["output"]);
        let Some(outcome) = self.decisions().find(|outcome| decision == outcome) else {
            return Err(format!(
                "`decision` must be one of {}, but is {}",
                quoted(self.decisions()),
                brief(decision)
            ));
        };
        if outcome == NOT_MET {
            let reason = match output.get("reason").unwrap_or(output) {
                Value::String(reason) => reason.clone(),
                Value::Null => "it gave no reason".to_owned(),
                other => other.to_string(),
            };
            return Ok(Decision::NotMet { reason });
        }
        let output = match self.schema() {
            Some(schema) => schema.validate(output).map(|()| output.clone())?,
            None => Value::Null,
        };
        Ok(Decision::Made { outcome: outcome.to_owned(), output })
    }
}
