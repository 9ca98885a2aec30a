//! A binding as it is written: `codex:MODEL`, or a map with one binding's name and its settings.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use super::Spec;
use crate::bindings::{self, Binding, Target};
use crate::{Error, Script};

/// Every setting that a binding can have.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Fields {
    /// The other keys of a map that is being read. Only the binding's name may be among them.
    #[serde(flatten, skip_serializing)]
    others: Map<String, Value>,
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

/// What follows a binding's name.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub(crate) enum Subject {
    Name(String),
    Program(Vec<String>),
    Script(Source),
}

/// Where a script's answers are. A run pins them, so that it does not depend on the file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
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
    /// The settings that are set.
    pub(super) fn keys(&self) -> Vec<String> {
        match serde_json::to_value(self) {
            Ok(Value::Object(map)) => map.into_iter().map(|(key, _)| key).collect(),
            _ => Vec::new(),
        }
    }

    /// The binding that a map names beside these settings.
    fn into_spec(mut self) -> Result<Spec, Error> {
        let named = std::mem::take(&mut self.others).into_iter().map(|(key, subject)| {
            Binding::named(&key).map(|binding| (binding, subject)).ok_or(Error::UnknownKey(key))
        });
        match <[_; 1]>::try_from(named.collect::<Result<Vec<_>, _>>()?) {
            Ok([(binding, subject)]) => Spec::new(binding, subject, self),
            Err(_) => {
                let names: Vec<_> = bindings::all().iter().map(|binding| binding.name).collect();
                Err(Error::Invalid(format!("a binding has exactly one of these keys: {}", names.join(", "))))
            }
        }
    }
}

impl Subject {
    pub(super) fn read(binding: &Binding, written: Value) -> Result<Self, Error> {
        let needs =
            |what| Error::Invalid(format!("`{}` needs {what}, as in `{}`", binding.name, binding.form()));
        match binding.target {
            Target::OptionalModel | Target::Model | Target::Function => {
                let name = if written.is_null() { Some(String::new()) } else { word(written) };
                match name.ok_or_else(|| needs("a name"))? {
                    name if !["", DEFAULT_MODEL].contains(&name.as_str()) => Ok(Self::Name(name)),
                    _ if binding.target == Target::OptionalModel => Ok(Self::Name(DEFAULT_MODEL.into())),
                    _ => Err(needs("a model")),
                }
            }
            Target::Program => {
                let argv = match written {
                    Value::String(line) => Some(words(&line)?),
                    Value::Array(list) => list.into_iter().map(word).collect(),
                    _ => None,
                };
                let argv = argv.filter(|argv| !argv.is_empty());
                argv.map(Self::Program)
                    .ok_or_else(|| needs("a program and its arguments, as a line or a list"))
            }
            Target::File => {
                let source = Source::deserialize(&written).ok().filter(|_| written != "");
                source.map(Self::Script).ok_or_else(|| needs("a file, or its answers"))
            }
        }
    }
}

fn words(line: &str) -> Result<Vec<String>, Error> {
    shlex::split(line).ok_or_else(|| Error::Invalid(format!("a quote is not closed in `{line}`")))
}

/// YAML reads a bare `3` or `true` as other than text.
fn word(written: Value) -> Option<String> {
    match written {
        Value::String(word) => Some(word),
        Value::Number(_) | Value::Bool(_) => Some(written.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}

impl Serialize for Spec {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Written<'a> {
            #[serde(flatten)]
            named: BTreeMap<&'a str, &'a Subject>,
            #[serde(flatten)]
            fields: &'a Fields,
        }
        Written { named: [(self.binding.name, &self.subject)].into(), fields: &self.fields }.serialize(to)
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
                fields.into_spec().map_err(|error| de::Error::custom(error.with_hint()))
            }
        }

        from.deserialize_any(Either)
    }
}
