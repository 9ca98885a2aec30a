//! What can be wrong with a binding before it is called.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;

use crate::bindings::{self, Target};

/// A binding that cannot be used as it stands.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("`{0}` is not a binding")]
    UnknownBinding(String),
    #[error("`{0}` is neither a binding nor a setting")]
    UnknownKey(String),
    #[error("{0}")]
    Invalid(String),
    #[error("`{binding}` cannot enforce `{setting}`")]
    Unsupported { binding: &'static str, setting: String },
    #[error("a `usd` budget cannot be kept, since `{0}` reports no cost")]
    Unpriced(String),
    #[error("no model is set for the role `{0}`, and no agent or API key was found")]
    NoModel(String),
    #[error("no model is set for the role `{0}`")]
    NoRole(String),
    #[error("`{binding}` needs the program `{program}`, which was not found")]
    NoProgram { binding: &'static str, program: String },
    #[error("`{binding}` needs the variable {variable}, which is not set")]
    NoVariable { binding: &'static str, variable: String },
    #[error("this program has no binding `{0}`")]
    Unregistered(String),
    /// `login` is what to pass to `pawl login`.
    #[error("`{login}` is not signed in for pawl, and {variable} is not set")]
    NoLogin { login: &'static str, variable: &'static str },
    #[error("`{0}` has no sign-in that pawl can keep")]
    NoSignIn(String),
    #[error("{0} did not finish signing in")]
    NotSignedIn(&'static str),
    #[error("cannot use the script {path}: {cause}")]
    Script { path: PathBuf, cause: String },
    #[error("cannot use {path}: {source}")]
    File { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Sandbox(#[from] pawl_sandbox::Error),
}

impl Error {
    /// The next step.
    pub fn hint(&self) -> Option<String> {
        Some(match self {
            Self::UnknownBinding(_) => {
                let typed = bindings::all().into_iter().filter(|binding| binding.target != Target::Function);
                format!("Use one of: {}", typed.map(|binding| binding.form()).collect::<Vec<_>>().join(", "))
            }
            Self::UnknownKey(_) => {
                let (all, mut keys) = (bindings::all(), Vec::new());
                let settings = all.iter().flat_map(|binding| binding.settings.iter().copied());
                keys.extend(all.iter().map(|binding| binding.name).chain(BTreeSet::from_iter(settings)));
                format!("Use one of: {}", keys.join(", "))
            }
            Self::Unsupported { .. } => "Remove that setting, or choose another binding".into(),
            Self::Unpriced(_) => "Give the binding a `price`, or set a `tokens` budget instead".into(),
            Self::NoModel(_) => "Install Claude Code or Codex, set ANTHROPIC_API_KEY or OPENAI_API_KEY, or \
                                 pass --model. `pawl demo` needs no model"
                .into(),
            Self::NoRole(role) => format!("Pass --model {role}=BINDING, or set a `default` model"),
            Self::NoProgram { program, .. } if program.contains('/') && !program.starts_with('/') => {
                "Give its full path, since a run may be resumed from any folder".into()
            }
            Self::NoProgram { .. } => "Install it, or give its full path in the binding".into(),
            Self::NoVariable { variable, .. } => format!("Export {variable}, then try again"),
            Self::Unregistered(_) => "Use the program that registers it, or choose another binding".into(),
            Self::NoLogin { login, .. } => format!("Run `pawl login {login}`"),
            Self::NoSignIn(_) => {
                "Sign in claude-code, codex, acp:gemini or acp:opencode; give any other binding \
                                  its key through `key_env`"
                    .into()
            }
            Self::NotSignedIn(_) => "Try again, or use an API key".into(),
            Self::Sandbox(error) => return error.hint(),
            Self::Script { .. } => "A script is a YAML file that maps each node to its answers".into(),
            Self::Invalid(_) | Self::File { .. } => return None,
        })
    }

    /// The cause and the next step as one text.
    pub(crate) fn with_hint(&self) -> String {
        self.hint().map_or_else(|| self.to_string(), |hint| format!("{self}. {hint}"))
    }

    pub(crate) fn file(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |source| Self::File { path: path.into(), source }
    }
}
