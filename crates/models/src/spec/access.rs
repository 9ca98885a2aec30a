//! Turns a binding's settings into keys, headers, variables and paths, at the moment of use.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use serde_json::{Value, json};

use super::Spec;
use crate::bindings::Target;
use crate::{Error, Machine};

/// A header or variable whose name has one of these in it is taken to hold a secret.
const SECRET_NAMES: [&str; 6] = ["auth", "cookie", "key", "password", "secret", "token"];
const SMALL_BYTES: u64 = 256 << 10;

/// A key, and the variable that it came from.
pub(crate) struct Key<'a> {
    pub(crate) variable: &'a str,
    pub(crate) value: &'a str,
}

impl Spec {
    /// The key to send. A vendor's usual key never goes to a `url` of the binding's own.
    pub(crate) fn key<'a>(&'a self, machine: &'a Machine) -> Result<Option<Key<'a>>, Error> {
        let find = |variable: &'a str| Some(Key { variable, value: machine.variable(variable)? });
        match (&self.fields.key_env, &self.fields.url) {
            (Some(variable), _) => find(variable).map(Some).ok_or_else(|| self.unset(variable)),
            (None, Some(_)) => Ok(None),
            (None, None) => Ok((self.binding.keys)(self).iter().find_map(|variable| find(variable))),
        }
    }

    /// The endpoint, if it is not the vendor's own: `url`, or else the vendor's usual variable.
    pub(crate) fn url<'a>(&'a self, machine: &'a Machine) -> Option<&'a str> {
        self.fields
            .url
            .as_deref()
            .or_else(|| machine.variable(self.binding.url_variable))
            .map(|url| url.trim_end_matches('/'))
    }

    pub(crate) fn headers(&self, machine: &Machine) -> Result<BTreeMap<String, String>, Error> {
        let headers = self.filled(&self.fields.headers, machine)?;
        let is_bad = |(name, value): &(&String, &String)| {
            reqwest::header::HeaderName::try_from(*name).is_err() || value.contains(char::is_control)
        };
        match headers.iter().find(is_bad) {
            Some((name, _)) => {
                Err(Error::Invalid(format!("the header {name:?} has a character that HTTP does not allow")))
            }
            None => Ok(headers),
        }
    }

    pub(crate) fn env(&self, machine: &Machine) -> Result<BTreeMap<String, String>, Error> {
        self.filled(&self.fields.env, machine)
    }

    /// The variables in which an agent may be given a secret, which its commands must not inherit.
    pub(crate) fn secret_variables(&self) -> impl Iterator<Item = &str> {
        let in_env = self
            .fields
            .env
            .iter()
            .filter(|(name, written)| is_secret(name) || variables(written).any(is_secret));
        let usual = (self.binding.keys)(self).iter().copied();
        usual.chain(self.fields.key_env.as_deref()).chain(in_env.map(|(name, _)| name.as_str()))
    }

    /// The paths in `read`.
    pub(crate) fn readable(&self, machine: &Machine) -> Result<Vec<PathBuf>, Error> {
        let found = |path: &String| {
            let path = PathBuf::from(machine.expand(path));
            if path.is_relative() {
                return Err(Error::Invalid(format!("`read` needs a full path, not {}", path.display())));
            }
            path.metadata().map_err(Error::file(&path))?;
            Ok(path)
        };
        self.fields.read.iter().map(found).collect()
    }

    /// The program that the binding starts.
    pub(crate) fn program(&self, machine: &Machine) -> Result<PathBuf, Error> {
        let named = self.fields.program.as_ref().or(self.argv().first());
        let program = machine.expand(named.map_or(self.binding.program, String::as_str));
        machine.program(&program).ok_or(Error::NoProgram { binding: self.binding.name, program })
    }

    /// The arguments of an `acp` or `command` binding's program.
    pub(crate) fn arguments(&self, machine: &Machine) -> Vec<String> {
        self.argv().iter().skip(1).map(|argument| machine.expand(argument)).collect()
    }

    /// The files that those arguments name by a full path, such as an interpreter's script.
    pub(crate) fn named_files(&self, machine: &Machine) -> impl Iterator<Item = PathBuf> {
        self.arguments(machine)
            .into_iter()
            .map(PathBuf::from)
            .filter(|path| path.is_absolute() && path.is_file())
    }

    /// Changes whenever this binding might answer differently: with its settings, its endpoint, its
    /// program, or a file that its arguments name.
    pub fn fingerprint(&self, machine: &Machine) -> Value {
        let this_program = std::env::current_exe().ok().filter(|_| self.binding.target == Target::Function);
        let files = self.program(machine).ok().or(this_program).into_iter().chain(self.named_files(machine));
        let mut env = self.env(machine).unwrap_or_default();
        env.retain(|name, _| !is_secret(name));
        json!([self, self.url(machine), env, files.map(|path| version(&path)).collect::<Value>()])
    }

    /// Equal for the bindings that one rate or plan limit holds back. It holds the key: keep only its digest.
    pub fn account(&self, machine: &Machine) -> String {
        let key = self.key(machine).ok().flatten().map(|key| key.value);
        json!([self.binding.name, self.argv(), self.url(machine), key]).to_string()
    }

    /// Every secret that a call may use, and so that its transcript or error may hold.
    pub(crate) fn secrets(&self, machine: &Machine) -> Vec<String> {
        let mut secrets = Vec::new();
        secrets.extend(self.key(machine).ok().flatten().map(|key| key.value.into()));
        for (name, written) in self.fields.headers.iter().chain(&self.fields.env) {
            let taken = variables(written).filter(|variable| is_secret(name) || is_secret(variable));
            secrets.extend(taken.filter_map(|variable| machine.variable(variable)).map(String::from));
            if is_secret(name) && variables(written).next().is_none() {
                secrets.extend(written.split_whitespace().next_back().map(String::from));
            }
        }
        secrets.extend((self.binding.login)(self).into_iter().flat_map(|recipe| recipe.secrets(machine)));
        secrets
    }

    pub(crate) fn unset(&self, variable: &str) -> Error {
        Error::NoVariable { binding: self.binding.name, variable: variable.into() }
    }

    /// Replaces each `${NAME}` in the values.
    fn filled(
        &self,
        map: &BTreeMap<String, String>,
        machine: &Machine,
    ) -> Result<BTreeMap<String, String>, Error> {
        let fill = |written: &String| {
            variables(written).try_fold(written.clone(), |text, variable| {
                let value = machine.variable(variable).ok_or_else(|| self.unset(variable))?;
                Ok::<_, Error>(text.replacen(&format!("${{{variable}}}"), value, 1))
            })
        };
        map.iter().map(|(name, written)| Ok((name.clone(), fill(written)?))).collect()
    }
}

/// A small file's text. A large program is told from its other builds by size and time.
fn version(path: &Path) -> Option<Value> {
    let found = path.metadata().ok()?;
    if found.len() > SMALL_BYTES {
        return Some(json!([found.len(), found.modified().ok()?.duration_since(UNIX_EPOCH).ok()?]));
    }
    Some(json!(String::from_utf8_lossy(&fs::read(path).ok()?)))
}

fn variables(text: &str) -> impl Iterator<Item = &str> {
    text.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0))
}

/// `MAX_TOKENS` is no secret, so a name counts by the ends of its words.
fn is_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    name == "authorization"
        || name.split(['-', '_']).any(|word| SECRET_NAMES.iter().any(|end| word.ends_with(end)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn machine() -> Machine {
        let variables = [("OPENAI_API_KEY", "vendor-key\r\n"), ("GATE", "gate-pass"), ("REGION", "north")];
        Machine::new(variables.map(|(name, value)| (name.into(), value.into())), "/nowhere")
    }

    #[test]
    fn a_vendors_key_goes_only_to_the_vendor() {
        let key = |written| {
            let spec: Spec = serde_json::from_value(written).unwrap();
            spec.key(&machine()).unwrap().map(|key| key.value.to_owned())
        };
        assert_eq!(key(json!("openai:m")).as_deref(), Some("vendor-key"));
        assert_eq!(key(json!({"openai": "m", "url": "http://127.0.0.1:1"})), None);
        assert_eq!(
            key(json!({"openai": "m", "url": "http://127.0.0.1:1", "key_env": "GATE"})).as_deref(),
            Some("gate-pass")
        );
    }

    #[test]
    fn secrets_in_headers_and_variables_are_known() {
        let spec: Spec = serde_json::from_value(json!({
            "codex": "m",
            "headers": {"Authorization": "Bearer ${GATE}", "x-region": "${REGION}", "x-api-key": "written-out"},
            "env": {"MAX_TOKENS": "4096"},
        }))
        .unwrap();
        assert_eq!(spec.headers(&machine()).unwrap()["Authorization"], "Bearer gate-pass");
        assert_eq!(spec.secrets(&machine()), ["vendor-key", "gate-pass", "written-out"]);
    }
}
