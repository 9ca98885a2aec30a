//! What every front end says of the workflows that can be run.

use std::collections::BTreeMap;

use pawl_graph::{Checked, Defect, Defects, Input, Library, WorstCase};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::{Origin, Workflows};

/// A workflow that can be found by name.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Listed {
    pub name: String,
    pub origin: Origin,
    pub file: Option<String>,
    /// Whether it has no defect. If it has, nothing more is known of it.
    pub ok: bool,
    pub description: String,
    pub inputs: BTreeMap<String, ListedInput>,
    #[serde(skip)]
    pub checked: Option<Checked>,
}

/// One input of a workflow.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ListedInput {
    /// As a workflow file writes it.
    pub r#type: String,
    pub required: bool,
    pub default: Option<Value>,
    pub description: String,
}

/// What a check of workflows found.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CheckView {
    pub ok: bool,
    /// Each with its `code`, `message`, `file` and `line`.
    #[schemars(with = "Vec<serde_json::Map<String, Value>>")]
    pub defects: Vec<Defect>,
    /// The most `calls` and `commands` of one run, as decimal strings. It is known only if there is no defect.
    #[schemars(with = "Option<BTreeMap<String, String>>")]
    pub worst_case: Option<WorstCase>,
}

impl CheckView {
    /// All the defects of these checks, or else the highest of their worst cases.
    pub fn of(checks: impl IntoIterator<Item = Result<Checked, Defects>>) -> Self {
        let (mut defects, mut worst) = (Vec::new(), None::<WorstCase>);
        for check in checks {
            match check {
                Ok(checked) => worst = Some(worst.unwrap_or_default().highest(checked.worst_case)),
                Err(found) => defects.extend(found.0),
            }
        }
        Self { ok: defects.is_empty(), worst_case: worst.filter(|_| defects.is_empty()), defects }
    }
}

impl Workflows {
    /// Every workflow that has a name: the project's, the user's, then the built-in ones.
    pub fn catalogue(&self) -> Vec<Listed> {
        let listed = |(name, origin): (String, Origin)| {
            let checked = self.check(&name).ok();
            let inputs = checked.iter().flat_map(|checked| &checked.workflow.inputs);
            Listed {
                origin,
                file: self.workflow(&name, None).ok().map(|file| file.name),
                ok: checked.is_some(),
                description: checked.iter().map(|checked| checked.workflow.description.as_str()).collect(),
                inputs: inputs.map(|(name, input)| (name.clone(), input.into())).collect(),
                checked,
                name,
            }
        };
        let mut all: Vec<_> = self.names().into_iter().map(listed).collect();
        all.sort_by_key(|listed| listed.origin);
        all
    }
}

impl From<&Input> for ListedInput {
    fn from(Input { shape, default, description, .. }: &Input) -> Self {
        let (default, description) = (default.clone(), description.clone());
        Self { r#type: shape.to_string(), required: default.is_none(), default, description }
    }
}
