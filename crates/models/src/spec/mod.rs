//! One binding as configured. It names its key's variable and never holds the key.

mod access;
mod fields;

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use serde::{Serialize, Serializer};

pub(crate) use self::fields::{Api, Price, Source};
use self::fields::{DEFAULT_MODEL, Fields};
use crate::bindings::{self, Binding, Target};
use crate::{Error, Machine, Script};

/// A binding and its settings. One that exists has only settings that its binding can enforce.
#[derive(Clone, Debug)]
pub struct Spec {
    pub(crate) binding: &'static Binding,
    pub(crate) fields: Box<Fields>,
}

/// What a run will ask of a binding, beyond an answer.
#[derive(Clone, Copy, Debug, Default)]
pub struct Needs {
    /// A node names a subagent.
    pub subagent: bool,
    /// The run has a `usd` budget.
    pub usd: bool,
}

impl Spec {
    fn new(fields: Fields) -> Result<Self, Error> {
        let keys = fields.keys();
        let mut named =
            bindings::ALL.into_iter().filter(|binding| keys.iter().any(|key| key == binding.name));
        let (Some(binding), None) = (named.next(), named.next()) else {
            let names = bindings::ALL.map(|binding| binding.name).join(", ");
            return Err(Error::Invalid(format!("a binding has exactly one of these keys: {names}")));
        };
        if let Some(key) =
            keys.iter().find(|key| *key != binding.name && !binding.settings.contains(&key.as_str()))
        {
            return Err(Error::Unsupported { binding: binding.name, setting: key.clone() });
        }
        let spec = Self { binding, fields: Box::new(fields) };
        spec.defect().map_or(Ok(spec), |defect| Err(Error::Invalid(defect)))
    }

    /// What is wrong with the values. It repeats none that might be a misplaced key.
    fn defect(&self) -> Option<String> {
        let (name, fields) = (self.binding.name, &self.fields);
        let is_variable =
            |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let is_url = |url: &str| {
            reqwest::Url::parse(url)
                .is_ok_and(|url| ["http", "https"].contains(&url.scheme()) && url.password().is_none())
        };
        let is_price = |price: f64| price.is_finite() && price >= 0.0;
        Some(match self.binding.target {
            Target::Model if self.model().is_none() => {
                format!("`{name}` needs a model, as in `{name}:MODEL`")
            }
            Target::Program if self.argv().is_empty() => {
                format!("`{name}` needs a program, as in `{name}:PROGRAM`")
            }
            Target::File if fields.script == Some(Source::File(String::new())) => {
                format!("`{name}` needs a file, as in `{name}:FILE`")
            }
            _ if !fields.url.as_deref().is_none_or(is_url) => {
                "`url` must start with http:// or https://, and hold no password".into()
            }
            _ if !fields.key_env.as_deref().is_none_or(is_variable) => {
                "`key_env` must be the name of a variable that holds the key, not the key itself".into()
            }
            _ if !fields.env.keys().all(|name| is_variable(name)) => {
                "`env` has a name that no variable can have".into()
            }
            _ if !fields.price.is_none_or(|price| is_price(price.input) && is_price(price.output)) => {
                "`price` must be dollars for a million tokens, and not negative".into()
            }
            _ if fields.effort.as_deref().is_some_and(|effort| !self.binding.efforts.contains(&effort)) => {
                format!("the `effort` of `{name}` is one of: {}", self.binding.efforts.join(", "))
            }
            _ => return None,
        })
    }

    /// A binding that gives these answers.
    pub fn scripted(script: Script) -> Self {
        let fields = Fields { script: Some(Source::Pinned(Arc::new(script))), ..Fields::default() };
        Self { binding: &bindings::script::BINDING, fields: Box::new(fields) }
    }

    /// Names the binding and model for a person, such as `codex` or `openai:qwen3`.
    pub fn label(&self) -> String {
        self.label_with(self.model())
    }

    pub(crate) fn label_with(&self, model: Option<&str>) -> String {
        let short =
            |word: &'_ String| Path::new(word).file_name().unwrap_or_default().to_string_lossy().into_owned();
        // An interpreter's name alone would make two programs look like one model.
        let program =
            self.argv().iter().take(2).filter(|word| !word.starts_with('-')).map(short).collect::<Vec<_>>();
        match (self.binding.target, model) {
            (Target::File, _) => "scripted".into(),
            (Target::Program, Some(model)) => format!("{}:{}:{model}", self.binding.name, program.join(" ")),
            (Target::Program, None) => format!("{}:{}", self.binding.name, program.join(" ")),
            (_, Some(model)) => format!("{}:{model}", self.binding.name),
            (_, None) => self.binding.name.into(),
        }
    }

    /// Finds all that would stop a call, without making one.
    pub fn preflight(&self, machine: &Machine, needs: Needs) -> Result<(), Error> {
        if needs.subagent && !self.binding.subagents {
            return Err(Error::Unsupported { binding: self.binding.name, setting: "subagent".into() });
        }
        if needs.usd && !self.binding.reports_cost && self.fields.price.is_none() {
            return Err(Error::Unpriced(self.label()));
        }
        self.key(machine)?;
        self.headers(machine)?;
        self.env(machine)?;
        self.readable(machine)?;
        (self.binding.preflight)(self, machine)
    }

    /// Runs the agent's own sign-in on this terminal, and returns where the credentials are kept.
    pub fn sign_in(&self, machine: &Machine, arguments: &[String]) -> Result<PathBuf, Error> {
        let recipe = (self.binding.login)(self).ok_or_else(|| Error::NoSignIn(self.label()))?;
        recipe.run(&self.program(machine)?, arguments, machine)
    }

    /// The model, unless it is left to the agent.
    pub(crate) fn model(&self) -> Option<&str> {
        let Fields { claude_code, codex, anthropic, openai, custom, .. } = &*self.fields;
        [claude_code, codex, anthropic, openai, custom]
            .into_iter()
            .find_map(Option::as_deref)
            .filter(|model| *model != DEFAULT_MODEL)
    }

    /// The command line of an `acp` or `command` binding.
    pub(crate) fn argv(&self) -> &[String] {
        self.fields.acp.as_deref().or(self.fields.command.as_deref()).unwrap_or_default()
    }
}

impl FromStr for Spec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::new(Fields::parse(text)?)
    }
}

impl Serialize for Spec {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.fields.serialize(to)
    }
}

impl PartialEq for Spec {
    fn eq(&self, other: &Self) -> bool {
        self.fields == other.fields
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(written: Value) -> Result<Spec, String> {
        serde_json::from_value(written).map_err(|error| error.to_string())
    }

    #[test]
    fn every_form_survives_being_pinned() {
        for (written, label) in [
            (json!("claude-code"), "claude-code"),
            (json!({"claude-code": null, "effort": "high"}), "claude-code"),
            (json!("openai:qwen3:8b"), "openai:qwen3:8b"),
            (
                json!({"openai": "q", "url": "http://127.0.0.1:1/v1", "price": {"input": 0.1, "output": 1}}),
                "openai:q",
            ),
            (json!("acp:gemini --acp"), "acp:gemini"),
            (
                json!({"command": ["python3", "/opt/a b/tester.py", 3], "read": ["/opt"]}),
                "command:python3 tester.py",
            ),
            (json!({"script": {"review": ["changes", {"output": {"n": 1}}]}}), "scripted"),
        ] {
            let spec = read(written).unwrap();
            assert_eq!(spec.label(), label);
            assert_eq!(read(json!(spec)).unwrap(), spec);
        }
    }

    #[test]
    fn a_bad_binding_is_refused_with_its_cause() {
        for (written, cause) in [
            (json!("claude"), "`claude` is not a binding"),
            (json!("openai"), "needs a model"),
            (json!("command:"), "needs a program"),
            (json!("script"), "needs a file"),
            (json!({"codex": "a", "openai": "b"}), "exactly one"),
            (json!({"codex": "a", "temperature": 0}), "unknown field `temperature`"),
            (json!({"acp": "gemini --acp", "effort": "high"}), "`acp` cannot enforce `effort`"),
            (json!({"command": "x", "headers": {"a": "b"}}), "`command` cannot enforce `headers`"),
            (json!({"codex": "a", "max_tokens": 5}), "`codex` cannot enforce `max_tokens`"),
            (json!({"anthropic": "a", "effort": "huge"}), "one of: low"),
            (json!({"openai": "a", "url": "localhost:8080"}), "must start with http"),
            (json!({"openai": "a", "key_env": "sk-made-up"}), "not the key itself"),
            (json!({"openai": "a", "price": {"input": -1, "output": 1}}), "not negative"),
        ] {
            let error = read(written).unwrap_err();
            assert!(error.contains(cause) && !error.contains("sk-made-up"), "{error}");
        }
    }

    #[test]
    fn preflight_refuses_what_could_not_be_kept() {
        let machine = Machine::new([], "/nowhere");
        let refusal =
            |written, needs| read(written).unwrap().preflight(&machine, needs).unwrap_err().to_string();
        let local = json!({"openai": "q", "url": "http://127.0.0.1:1"});
        assert!(refusal(local.clone(), Needs { usd: true, subagent: false }).contains("reports no cost"));
        assert!(refusal(local, Needs { usd: false, subagent: true }).contains("cannot enforce `subagent`"));
        assert!(refusal(json!("anthropic:a"), Needs::default()).contains("ANTHROPIC_API_KEY"));
        assert!(refusal(json!({"openai": "q", "key_env": "MY_KEY"}), Needs::default()).contains("MY_KEY"));
        assert!(refusal(json!("codex"), Needs::default()).contains("the program `codex`"));
    }
}
