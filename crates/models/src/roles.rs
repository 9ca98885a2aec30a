//! Which binding serves each role: what the user wrote, then `--model`, then what is installed.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::spec::{Source, Subject};
use crate::{Error, Machine, Needs, Script, Spec};

const DEFAULT: &str = "default";
const REVIEWER: &str = "reviewer";
/// What pawl looks for when no model is set, best first, with whose models each one runs.
const CANDIDATES: [(&str, &str); 4] = [
    ("claude-code", "anthropic"),
    ("codex", "openai"),
    ("anthropic:claude-sonnet-5-6", "anthropic"),
    ("openai:gpt-6.2-sol", "openai"),
];

/// The `models:` map of the user's file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Roles {
    bindings: BTreeMap<String, Spec>,
    #[serde(skip)]
    arguments: Vec<String>,
}

impl Roles {
    /// One script for every role.
    pub fn scripted(script: Script) -> Self {
        Self { bindings: [(DEFAULT.into(), Spec::scripted(script))].into(), arguments: Vec::new() }
    }

    /// Applies `--model` arguments, each `[ROLE=]BINDING`. One without a role replaces the binding
    /// of every role that no other argument names.
    pub fn apply(&mut self, arguments: &[impl AsRef<str>]) -> Result<(), Error> {
        let mut named = Vec::new();
        for argument in arguments.iter().map(AsRef::as_ref) {
            match with_role(argument) {
                Some((role, binding)) => named.push((argument, role, binding)),
                None => {
                    self.bindings = [(DEFAULT.into(), argument.parse()?)].into();
                    self.arguments = vec![argument.into()];
                }
            }
        }
        for (argument, role, binding) in named {
            self.bindings.insert(role.into(), binding.parse()?);
            self.arguments.push(argument.into());
        }
        Ok(())
    }

    /// The first role that one of these arguments names in vain, since it is not `used`.
    pub fn unused<'a>(arguments: &'a [String], used: &[&str]) -> Option<&'a str> {
        let mut named = arguments.iter().filter_map(|argument| Some(with_role(argument)?.0));
        named.find(|role| *role != DEFAULT && !used.contains(role))
    }

    /// The arguments that still count, for a fork to apply to a later file.
    pub fn arguments(&self) -> &[String] {
        &self.arguments
    }

    /// The binding for a role.
    pub fn get(&self, role: &str) -> Result<&Spec, Error> {
        self.bindings
            .get(role)
            .or_else(|| self.bindings.get(DEFAULT))
            .ok_or_else(|| Error::NoRole(role.into()))
    }

    /// What a user means by a role's or an agent's name. An agent that is set keeps its settings.
    pub fn named(&self, name: &str) -> Result<Spec, Error> {
        let is_agent = |spec: &&Spec| (spec.binding.login)(spec).is_some_and(|recipe| recipe.binding == name);
        let set = self.bindings.get(name).or_else(|| self.bindings.values().find(is_agent));
        set.map_or_else(|| name.parse(), |spec| Ok(spec.clone()))
    }

    /// Each role that is set, with its binding.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Spec)> {
        self.bindings.iter().map(|(role, spec)| (role.as_str(), spec))
    }

    /// Makes sure that these roles have bindings that a run can pin: finds an agent or key for those
    /// without one, and reads their scripts. Returns what it chose, for the user.
    pub fn settle(
        &mut self,
        roles: &[impl AsRef<str>],
        machine: &Machine,
        read_script: impl Fn(&Path) -> Result<Script, String>,
    ) -> Result<Vec<String>, Error> {
        let roles: Vec<&str> = roles.iter().map(AsRef::as_ref).collect();
        let notes = match roles.iter().find(|role| self.get(role).is_err()) {
            Some(role) => self.find(role, roles.contains(&REVIEWER), machine)?,
            None => Vec::new(),
        };
        let uses_default = roles.iter().any(|role| !self.bindings.contains_key(*role));
        for (role, spec) in &mut self.bindings {
            let is_used = roles.contains(&role.as_str()) || (uses_default && role == DEFAULT);
            if let (Subject::Script(Source::File(path)), true) = (&spec.subject, is_used) {
                let path = Path::new(&machine.expand(path)).to_owned();
                *spec = Spec::scripted(read_script(&path).map_err(|cause| Error::Script { path, cause })?);
            }
        }
        Ok(notes)
    }

    /// Sets the default to the best binding that is ready, and the reviewer to another vendor's.
    fn find(&mut self, role: &str, reviews: bool, machine: &Machine) -> Result<Vec<String>, Error> {
        let (mut ready, mut signed_out) = (Vec::new(), None);
        for (binding, vendor) in CANDIDATES {
            let spec: Spec = binding.parse()?;
            match spec.preflight(machine, Needs::default()) {
                Ok(()) => ready.push((spec, vendor)),
                Err(error @ Error::NoLogin { .. }) => signed_out = signed_out.or(Some(error)),
                Err(_) => {}
            }
        }
        let Some((first, vendor)) = ready.first().cloned() else {
            return Err(signed_out.unwrap_or_else(|| Error::NoModel(role.into())));
        };
        let mut note = format!("No model is set, so this run uses {}", first.label());
        self.bindings.insert(DEFAULT.into(), first);
        let second = ready.into_iter().find(|(_, other)| *other != vendor);
        if let Some((second, _)) = second.filter(|_| reviews && !self.bindings.contains_key(REVIEWER)) {
            note += &format!(", and {} for review", second.label());
            self.bindings.insert(REVIEWER.into(), second);
        }
        Ok(vec![note])
    }

    /// The secrets that these bindings use, and the vendors' usual keys, for redaction.
    pub fn secrets(&self, machine: &Machine) -> Vec<String> {
        let usual: Vec<Spec> = CANDIDATES.iter().filter_map(|(binding, _)| binding.parse().ok()).collect();
        let mut secrets: Vec<_> =
            self.bindings.values().chain(&usual).flat_map(|spec| spec.secrets(machine)).collect();
        secrets.sort();
        secrets.dedup();
        secrets
    }
}

/// The two sides of `ROLE=BINDING`. A binding may hold a `=` of its own.
fn with_role(argument: &str) -> Option<(&str, &str)> {
    argument.split_once('=').filter(|(role, _)| !role.is_empty() && !role.contains(':'))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn labels(roles: &Roles) -> [String; 2] {
        ["coder", REVIEWER].map(|role| roles.get(role).unwrap().label())
    }

    fn settle(variables: &[&str]) -> Result<(Roles, Vec<String>), Error> {
        let machine = Machine::new(variables.iter().map(|&name| (name.into(), "made-up".into())), "/nowhere");
        let mut roles = Roles::default();
        let notes = roles.settle(&["coder", REVIEWER], &machine, |_| Err("unused".into()))?;
        Ok((roles, notes))
    }

    #[test]
    fn an_argument_without_a_role_sets_them_all_in_any_order() {
        let written: Roles =
            serde_json::from_value(json!({"default": "claude-code", "reviewer": "codex"})).unwrap();
        let after = |arguments: &[&str]| {
            let mut roles = written.clone();
            roles.apply(arguments).unwrap();
            labels(&roles)
        };
        assert_eq!(after(&[]), ["claude-code", "codex"]);
        assert_eq!(after(&["command:x --y=z"]), ["command:x", "command:x"]);
        assert_eq!(after(&["coder=openai:a"]), ["openai:a", "codex"]);
        assert_eq!(after(&["coder=openai:a", "openai:b"]), ["openai:a", "openai:b"]);
    }

    #[test]
    fn with_nothing_set_it_uses_what_it_finds_and_says_so() {
        let (roles, notes) = settle(&["OPENAI_API_KEY", "ANTHROPIC_API_KEY"]).unwrap();
        assert_eq!(labels(&roles), ["anthropic:claude-sonnet-5-6", "openai:gpt-6.2-sol"]);
        assert!(notes[0].ends_with("and openai:gpt-6.2-sol for review"), "{notes:?}");
        assert_eq!(
            labels(&settle(&["OPENAI_API_KEY"]).unwrap().0),
            ["openai:gpt-6.2-sol", "openai:gpt-6.2-sol"]
        );
        assert!(matches!(settle(&[]), Err(Error::NoModel(role)) if role == "coder"));
    }
}
