//! A binding as it is written: `codex:MODEL`, or a map with one binding's name and its settings.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::Spec;
use crate::{Error, Script};

/// Every key that a binding's map can have.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Fields {
    #[serde(rename = "claude-code", deserialize_with = "model", skip_serializing_if = "Option::is_none")]
    pub(crate) claude_code: Option<String>,
    #[serde(deserialize_with = "model", skip_serializing_if = "Option::is_none")]
    pub(crate) codex: Option<String>,
    #[serde(deserialize_with = "model", skip_serializing_if = "Option::is_none")]
    pub(crate) anthropic: Option<String>,
    #[serde(deserialize_with = "model", skip_serializing_if = "Option::is_none")]
    pub(crate) openai: Option<String>,
    #[serde(deserialize_with = "argv", skip_serializing_if = "Option::is_none")]
    pub(crate) acp: Option<Vec<String>>,
    #[serde(deserialize_with = "argv", skip_serializing_if = "Option::is_none")]
    pub(crate) command: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) script: Option<Source>,
    #[serde(deserialize_with = "model", skip_serializing_if = "Option::is_none")]
    pub(crate) custom: Option<String>,

    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) key_env: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) effort: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) headers: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) price: Option<Price>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) max_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) api: Option<Api>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) program: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) read: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) env: BTreeMap<String, String>,
}

/// Where a script's answers are. A run pins them, so that it does not depend on the file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "the path of a script, or its answers")]
pub(crate) enum Source {
    File(String),
    Pinned(Arc<Script>),
}

/// Dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Price {
    pub(crate) input: f64,
    pub(crate) output: f64,
}

/// OpenAI's two wire formats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Api {
    Chat,
    Responses,
}

/// Stands for whichever model an agent uses by itself.
pub(super) const DEFAULT_MODEL: &str = "default";

impl Fields {
    /// Reads the short form, `BINDING[:WHAT]`.
    pub(super) fn parse(text: &str) -> Result<Self, Error> {
        let (name, what) = text.split_once(':').unwrap_or((text, ""));
        let model = || Some(if what.is_empty() { DEFAULT_MODEL } else { what }.into());
        let mut fields = Self::default();
        match name {
            "claude-code" => fields.claude_code = model(),
            "codex" => fields.codex = model(),
            "anthropic" => fields.anthropic = model(),
            "openai" => fields.openai = model(),
            "custom" => fields.custom = model(),
            "acp" => fields.acp = Some(words(what)?),
            "command" => fields.command = Some(words(what)?),
            "script" => fields.script = Some(Source::File(what.into())),
            _ => return Err(Error::UnknownBinding(text.into())),
        }
        Ok(fields)
    }

    /// The keys that are set.
    pub(super) fn keys(&self) -> Vec<String> {
        match serde_json::to_value(self) {
            Ok(Value::Object(map)) => map.into_iter().map(|(key, _)| key).collect(),
            _ => Vec::new(),
        }
    }
}

fn words(line: &str) -> Result<Vec<String>, Error> {
    shlex::split(line).ok_or_else(|| Error::Invalid(format!("a quote is not closed in `{line}`")))
}

/// A key that is there names the binding, even with no model after it.
fn model<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    let model = Option::<String>::deserialize(from)?.filter(|model| !model.is_empty());
    Ok(Some(model.unwrap_or_else(|| DEFAULT_MODEL.into())))
}

fn argv<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Vec<String>>, D::Error> {
    let word = |word| match word {
        Value::String(word) => Ok(word),
        Value::Number(_) | Value::Bool(_) => Ok(word.to_string()),
        _ => Err(de::Error::custom("an argument must be text")),
    };
    match Value::deserialize(from)? {
        Value::String(line) => words(&line).map(Some).map_err(de::Error::custom),
        Value::Array(list) => list.into_iter().map(word).collect::<Result<_, _>>().map(Some),
        _ => Err(de::Error::custom("expected a command line, or a list of a program and its arguments")),
    }
}

impl<'de> Deserialize<'de> for Spec {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Either;

        impl<'de> Visitor<'de> for Either {
            type Value = Spec;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a binding, such as `claude-code` or `{openai: MODEL, url: URL}`")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Spec, E> {
                text.parse().map_err(|error: Error| E::custom(error.with_hint()))
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Spec, A::Error> {
                let fields = Fields::deserialize(MapAccessDeserializer::new(map))?;
                Spec::new(fields).map_err(|error| de::Error::custom(error.with_hint()))
            }
        }

        from.deserialize_any(Either)
    }
}
