//! The commands that a project declares, in each of the forms that people write them.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Error as _, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::Runner;

/// The names that mean something to pawl. Any other is for a workflow's `run: {command: NAME}`.
pub(super) const KNOWN: [&str; 5] = ["setup", "typecheck", "lint", "test", "mutate"];

const DEFAULT_TIMEOUT: Duration = Duration::from_mins(20);

/// Commands by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "BTreeMap<String, Command>")]
pub struct Commands(pub(super) BTreeMap<String, Command>);

impl Commands {
    /// The command of that name.
    pub fn get(&self, name: &str) -> Option<&Command> {
        self.0.get(name)
    }

    /// Every command, with its name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Command)> {
        self.0.iter().map(|(name, command)| (name.as_str(), command))
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl TryFrom<BTreeMap<String, Command>> for Commands {
    type Error = String;

    /// Names are free, but a misspelt `lint` would quietly never run.
    fn try_from(commands: BTreeMap<String, Command>) -> Result<Self, String> {
        for name in commands.keys().filter(|name| !KNOWN.contains(&name.as_str())) {
            let near = |known: &&&str| strsim::osa_distance(&name.to_lowercase(), known) <= 1;
            if let Some(known) = KNOWN.iter().find(near) {
                return Err(format!("unknown command `{name}`; did you mean `{known}`?"));
            }
        }
        match commands.iter().find(|(name, command)| command.lazy && *name != "setup") {
            Some((name, _)) => Err(format!("`lazy` is only for `setup`, and not for `{name}`")),
            None => Ok(Self(commands)),
        }
    }
}

/// A program to run, and how.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Command {
    pub run: Line,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) runner: Option<Runner>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) timeout: Option<String>,
    /// Named locks that it holds while it runs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub network: bool,
    /// For `setup`: the user's own environment serves until a change alters a manifest.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub lazy: bool,
}

/// What a command runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "`run` is a string, or a list of strings")]
pub enum Line {
    Shell(String),
    Argv(Vec<String>),
}

impl Command {
    /// The runner that it declares, or else the one that it plainly starts.
    /// None for a command that writes JUnit by itself.
    pub fn runner(&self) -> Option<Runner> {
        let own_report = self.to_string().contains("PAWL_JUNIT")
            || self.env.values().any(|value| value.contains("PAWL_JUNIT"));
        self.runner.or_else(|| Runner::named_in(&self.run.words()).filter(|_| !own_report))
    }

    /// How long it may take.
    pub fn timeout(&self) -> Duration {
        self.timeout.as_deref().and_then(duration).unwrap_or(DEFAULT_TIMEOUT)
    }

    fn plain(run: Line) -> Self {
        Self {
            run,
            runner: None,
            env: BTreeMap::new(),
            timeout: None,
            resources: Vec::new(),
            network: false,
            lazy: false,
        }
    }
}

impl From<&str> for Command {
    fn from(shell: &str) -> Self {
        Self::plain(Line::Shell(shell.to_owned()))
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.run.fmt(f)
    }
}

impl Line {
    /// The process to start.
    pub fn argv(&self) -> Vec<String> {
        match self {
            Self::Shell(text) => vec!["sh".into(), "-c".into(), text.clone()],
            Self::Argv(argv) => argv.clone(),
        }
    }

    /// Its words, as a shell would split them. Operators such as `&&` are words too.
    pub fn words(&self) -> Vec<String> {
        match self {
            Self::Shell(text) => shlex::Shlex::new(text).collect(),
            Self::Argv(argv) => argv.clone(),
        }
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shell(text) => f.write_str(text.trim()),
            Self::Argv(argv) => {
                let quoter = shlex::Quoter::new().allow_nul(true);
                f.write_str(&quoter.join(argv.iter().map(String::as_str)).unwrap_or_default())
            }
        }
    }
}

/// The long form of a command.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    run: Option<Line>,
    runner: Option<Runner>,
    env: BTreeMap<String, Value>,
    timeout: Option<String>,
    resources: Vec<String>,
    network: bool,
    lazy: bool,
}

impl TryFrom<Written> for Command {
    type Error = String;

    fn try_from(
        Written { run, runner, env, timeout, resources, network, lazy }: Written,
    ) -> Result<Self, String> {
        let run = run
            .or_else(|| runner.map(|runner| Line::Shell(runner.usual_command().into())))
            .filter(|run| !run.to_string().is_empty())
            .ok_or("a command needs `run`, with a program to start")?;
        if let Some(timeout) = timeout.as_ref().filter(|timeout| duration(timeout).is_none()) {
            return Err(format!("`{timeout}` is not a length of time such as `90s` or `10m`"));
        }
        let env = env.into_iter().map(|(name, value)| match value {
            Value::String(text) => Ok((name, text)),
            Value::Bool(_) | Value::Number(_) => Ok((name, value.to_string())),
            Value::Null | Value::Array(_) | Value::Object(_) => Err(format!("`{name}` must be a string")),
        });
        Ok(Self { run, runner, env: env.collect::<Result<_, _>>()?, timeout, resources, network, lazy })
    }
}

impl<'de> Deserialize<'de> for Command {
    // An untagged enum would hide which key is wrong.
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct AnyForm;

        impl<'de> Visitor<'de> for AnyForm {
            type Value = Written;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a command: a string, a list of arguments, or a map with `run`")
            }

            fn visit_str<E>(self, text: &str) -> Result<Written, E> {
                Ok(Written { run: Some(Line::Shell(text.into())), ..Written::default() })
            }

            // YAML reads the programs `true` and `false` as booleans.
            fn visit_bool<E: serde::de::Error>(self, program: bool) -> Result<Written, E> {
                self.visit_str(&program.to_string())
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Written, A::Error> {
                let argv = Vec::deserialize(SeqAccessDeserializer::new(list))?;
                Ok(Written { run: Some(Line::Argv(argv)), ..Written::default() })
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Written, A::Error> {
                Written::deserialize(MapAccessDeserializer::new(map))
            }
        }

        input.deserialize_any(AnyForm)?.try_into().map_err(D::Error::custom)
    }
}

fn duration(text: &str) -> Option<Duration> {
    let span: jiff::SignedDuration = text.parse().ok()?;
    Duration::try_from(span).ok().filter(|span| !span.is_zero())
}
