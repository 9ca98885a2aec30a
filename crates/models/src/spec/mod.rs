//! One binding as configured. It names its key's variable and never holds the key.

mod access;
mod fields;

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use serde_json::Value;

pub(crate) use self::fields::{Api, Price, Source, Subject};
use self::fields::{DEFAULT_MODEL, Fields};
use crate::bindings::{self, Binding, Target};
use crate::{Error, Machine, Script};

/// A binding and its settings. One that exists has only settings that its binding can enforce.
#[derive(Clone, Debug)]
pub struct Spec {
    pub(crate) binding: &'static Binding,
    pub(crate) subject: Subject,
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
    fn new(binding: &'static Binding, subject: Value, fields: Fields) -> Result<Self, Error> {
        if let Some(setting) = fields.keys().into_iter().find(|key| !binding.settings.contains(&key.as_str()))
        {
            return Err(Error::Unsupported { binding: binding.name, setting });
        }
        let spec = Self { binding, subject: Subject::read(binding, subject)?, fields: Box::new(fields) };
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
        let efforts = self.binding.efforts;
        let rules = [
            (
                fields.url.as_deref().is_none_or(is_url),
                "`url` must start with http:// or https://, and hold no password",
            ),
            (
                fields.key_env.as_deref().is_none_or(is_variable),
                "`key_env` must be the name of a variable that holds the key, not the key itself",
            ),
            (fields.env.keys().all(|name| is_variable(name)), "`env` has a name that no variable can have"),
            (
                fields.price.is_none_or(|price| is_price(price.input) && is_price(price.output)),
                "`price` must be dollars for a million tokens, and not negative",
            ),
            (
                fields.effort.as_deref().is_none_or(|effort| efforts.contains(&effort)),
                &format!("the `effort` of `{name}` is one of: {}", efforts.join(", ")),
            ),
        ];
        rules.iter().find(|(holds, _)| !holds).map(|&(_, defect)| defect.into())
    }

    /// A binding that gives these answers.
    pub fn scripted(script: Script) -> Self {
        let subject = Subject::Script(Source::Pinned(Arc::new(script)));
        Self { binding: &bindings::script::BINDING, subject, fields: Box::default() }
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
        match &self.subject {
            Subject::Name(model) if model != DEFAULT_MODEL => Some(model),
            Subject::Name(_) | Subject::Program(_) | Subject::Script(_) => None,
        }
    }

    /// The command line of an `acp` or `command` binding.
    pub(crate) fn argv(&self) -> &[String] {
        if let Subject::Program(argv) = &self.subject { argv } else { &[] }
    }
}

impl FromStr for Spec {
    type Err = Error;

    /// Reads the short form, `BINDING[:WHAT]`.
    fn from_str(text: &str) -> Result<Self, Error> {
        let (name, subject) = text.split_once(':').unwrap_or((text, ""));
        let binding = Binding::named(name).ok_or_else(|| Error::UnknownBinding(text.into()))?;
        Self::new(binding, subject.into(), Fields::default())
    }
}

impl PartialEq for Spec {
    fn eq(&self, other: &Self) -> bool {
        (self.binding.name, &self.subject, &self.fields)
            == (other.binding.name, &other.subject, &other.fields)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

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
            (json!({"codex": "a", "temperature": 0}), "`temperature` is neither a binding nor a setting"),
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
