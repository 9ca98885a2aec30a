//! Opens an engine with what a program adds to it. No addition hides a built-in or another.

use std::collections::HashSet;
use std::env;
use std::path::{Path, PathBuf};

use pawl_engine::Home;
use pawl_models::Failure;
use pawl_steps::Steps;
use serde_json::Value;

use crate::{Action, Answer, Engine, Error, Fault, Question, Result, action};

/// An engine that is not yet open. [`Engine::builder`] makes one.
#[derive(Default)]
#[must_use]
pub struct Builder {
    home: Option<Home>,
    folder: Option<PathBuf>,
    additions: Vec<Addition>,
}

type Register = Box<dyn FnOnce(String, &mut Steps)>;

struct Addition {
    kind: &'static str,
    name: String,
    register: Register,
}

impl Builder {
    /// Keeps the store, its key and `config.yaml` in this folder, and not where the `pawl` command does.
    pub fn home(self, folder: impl AsRef<Path>) -> Self {
        Self { home: Some(Home::at(folder)), ..self }
    }

    /// Where runs find their repository, workflows and rules. The default is the current folder.
    pub fn folder(self, folder: impl AsRef<Path>) -> Self {
        Self { folder: Some(folder.as_ref().into()), ..self }
    }

    /// Lets workflows name this action, in Rust and in files.
    pub fn action<A: Action>(self, action: A) -> Self {
        self.add("action", A::NAME, |_, steps| action::register(action, steps))
    }

    /// Lets a model's node [require](crate::Node::require) this check. An error refuses the answer, and
    /// goes into the next attempt's prompt.
    pub fn check(
        self,
        name: &str,
        check: impl Fn(&Answer) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        self.add("check", name, |name, steps| steps.register_check(name, check))
    }

    /// Adds the binding `custom:NAME`. It gives `{decision, output}`, and may add `usage: {input, output, usd}`.
    /// The answer is judged like any model's.
    pub fn binding(
        self,
        name: &str,
        answer: impl Fn(&Question) -> Result<Value, Fault> + Send + Sync + 'static,
    ) -> Self {
        self.add("binding", name, |name, steps| {
            steps.machine().register(name, move |question| {
                answer(question).map_err(|fault| Failure::Provider(fault.to_string()))
            });
        })
    }

    fn add(
        mut self,
        kind: &'static str,
        name: &str,
        register: impl FnOnce(String, &mut Steps) + 'static,
    ) -> Self {
        self.additions.push(Addition { kind, name: name.into(), register: Box::new(register) });
        self
    }

    /// Opens the store, which is made on first use.
    pub fn open(self) -> Result<Engine> {
        let (language, added) = (pawl_graph::Action::BUILT_IN, pawl_steps::signatures());
        let built_in = language.iter().map(pawl_graph::Action::name).chain(added.keys().map(String::as_str));
        let mut taken: HashSet<_> = built_in.map(|name| ("action", name)).collect();
        if let Some(Addition { kind, name, .. }) =
            self.additions.iter().find(|new| !taken.insert((new.kind, &new.name)))
        {
            let cause = format!("the {kind} `{name}` already exists");
            return Err(Error::Usage { cause, hint: "Give yours another name".into() });
        }
        let folder = self.folder.as_ref().map_or_else(env::current_dir, |folder| folder.canonicalize());
        let folder =
            folder.map_err(|cause| Error::Unreadable { path: self.folder.unwrap_or(".".into()), cause })?;
        let engine = pawl_engine::Engine::open_with(self.home.map_or_else(Home::locate, Ok)?, |steps| {
            self.additions.into_iter().for_each(|Addition { name, register, .. }| register(name, steps));
        })?;
        Ok(Engine { inner: engine.seen_from(&folder).into(), folder })
    }
}
