//! The declared output of a node, as JSON Schema for providers and as a type for the checker.

use std::sync::{Arc, OnceLock};

use jsonschema::error::ValidationErrorKind;
use jsonschema::{ValidationError, Validator};
use serde_json::Value;

use crate::Type;

/// What a node's output must look like, from its `output` or its `schema`.
#[derive(Clone, Debug)]
pub struct Schema {
    json: Value,
    shape: Type,
    /// Compiled at first use, since checking a workflow validates no answer.
    validator: Arc<OnceLock<Result<Validator, String>>>,
}

impl Schema {
    pub(crate) fn new(json: Value, shape: Type) -> Self {
        Self { json, shape, validator: Arc::default() }
    }

    /// The JSON Schema. It holds no `$ref`, so it can be placed inside another.
    pub fn json(&self) -> &Value {
        &self.json
    }

    /// The type that expressions see.
    pub fn shape(&self) -> &Type {
        &self.shape
    }

    /// Checks an output, and names the first few parts that do not fit.
    pub fn validate(&self, output: &Value) -> Result<(), String> {
        let errors: Vec<_> =
            self.validator()?.iter_errors(output).take(5).map(|error| describe(&error)).collect();
        if errors.is_empty() { Ok(()) } else { Err(errors.join("; ")) }
    }

    pub(crate) fn validator(&self) -> Result<&Validator, String> {
        let compile = || jsonschema::draft202012::new(&self.json).map_err(|error| error.to_string());
        self.validator.get_or_init(compile).as_ref().map_err(Clone::clone)
    }
}

impl From<Type> for Schema {
    fn from(shape: Type) -> Self {
        Self::new(shape.json_schema(), shape)
    }
}

/// Of a choice such as `T | null`, it says why the first part does not fit.
fn describe(error: &ValidationError) -> String {
    if let ValidationErrorKind::AnyOf { context } = error.kind()
        && let Some(first) = context.iter().flatten().next()
    {
        return describe(first);
    }
    format!("output{}: {}", error.instance_path(), error.masked())
}
