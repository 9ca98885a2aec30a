//! Typed arguments. One struct gives the JSON Schema that callers see and the checks that they meet.

use std::sync::OnceLock;

use jsonschema::Validator;
use jsonschema::error::ValidationErrorKind;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::error::{Code, Error, Result, refuse};

/// The arguments that an operation or tool takes.
pub struct Arguments {
    schema: Value,
    validator: OnceLock<Result<Validator>>,
}

impl Arguments {
    /// The fields of `T`, and no others.
    pub fn of<T: JsonSchema>() -> Self {
        let settings = SchemaSettings::draft2020_12().with(|settings| {
            (settings.inline_subschemas, settings.meta_schema) = (true, None);
        });
        let mut schema = settings.into_generator().into_root_schema_for::<T>();
        schema.remove("title");
        schema.remove("description");
        schema.insert("additionalProperties".into(), false.into());
        let fields = schema.ensure_object().entry("properties").or_insert(Map::new().into());
        fields.as_object_mut().into_iter().flat_map(Map::values_mut).for_each(simplify);
        Self { schema: schema.into(), validator: OnceLock::new() }
    }

    /// Their JSON Schema.
    pub fn schema(&self) -> &Value {
        &self.schema
    }

    /// The name and schema of each.
    pub fn fields(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.schema["properties"].as_object().into_iter().flatten()
    }

    /// Whether a caller must give this one.
    pub fn requires(&self, name: &str) -> bool {
        self.schema["required"].as_array().is_some_and(|names| names.contains(&name.into()))
    }

    /// Checks what a caller gave. A null stands for an argument that was left out.
    pub fn parse<T: DeserializeOwned>(&self, mut given: Map<String, Value>) -> Result<T> {
        given.retain(|_, value| !value.is_null());
        let given = Value::Object(given);
        let validator = self.validator.get_or_init(|| Validator::new(&self.schema).map_err(Error::internal));
        if let Err(error) = validator.as_ref().map_err(Error::clone)?.validate(&given) {
            let path = error.instance_path().to_string();
            let Some(name) = path.split('/').nth(1) else {
                return refuse(Code::Invalid, error.masked(), self.usage());
            };
            let message = match error.kind() {
                ValidationErrorKind::Pattern { .. } => format!("`{name}` is blank, or holds what it may not"),
                _ => error.masked_with(format!("`{name}`")).to_string(),
            };
            let about = self.schema["properties"][name]["description"].as_str().unwrap_or_default();
            return refuse(Code::Invalid, message, format!("`{name}`: {about}"));
        }
        serde_json::from_value(given).or_else(|error| refuse(Code::Invalid, error, self.usage()))
    }

    fn usage(&self) -> String {
        let marked =
            |name: &String| format!("{name}{}", if self.requires(name) { "" } else { " (optional)" });
        format!(
            "The arguments are: {}",
            self.fields().map(|(name, _)| marked(name)).collect::<Vec<_>>().join(", ")
        )
    }
}

/// Keeps a field to the keywords that every model provider takes, and its description to one line.
fn simplify(field: &mut Value) {
    let Some(field) = field.as_object_mut() else { return };
    field.retain(|keyword, value| keyword != "format" && !value.is_null() && *value != "");
    if let Some(Value::Array(kinds)) = field.get("type") {
        field.insert("type".into(), kinds.iter().find(|kind| *kind != "null").cloned().into());
    }
    if let Some(Value::Array(choices)) = field.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    if let Some(Value::String(about)) = field.get_mut("description") {
        *about = about.replace('\n', " ");
    }
}

/// Which part of a list to give.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
pub struct Page {
    /// How many to skip: the `next_offset` of the page before
    #[serde(default)]
    pub offset: usize,
    /// How many to give, up to 100
    #[serde(default = "default_limit")]
    #[schemars(range(min = 1, max = 100))]
    pub limit: usize,
}

fn default_limit() -> usize {
    Page::DEFAULT_LIMIT
}

impl Page {
    /// How many a caller gets who does not say.
    pub const DEFAULT_LIMIT: usize = 25;

    /// This page of `all`, and the offset of the next if there is one.
    pub fn of<T>(self, all: impl IntoIterator<Item = T>) -> (Vec<T>, Option<usize>) {
        let mut rest = all.into_iter().skip(self.offset);
        let page: Vec<_> = rest.by_ref().take(self.limit).collect();
        let next = rest.next().map(|_| self.offset + page.len());
        (page, next)
    }
}
