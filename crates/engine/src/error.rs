//! Why the engine did not do what was asked.

use std::path::PathBuf;

use pawl_core::{Path, Rejected};

/// The result of a call on the engine.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. It changed nothing, unless it was driving runs or lost its server while it committed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] pawl_store::Error),
    #[error(transparent)]
    Steps(#[from] pawl_steps::Error),
    #[error(transparent)]
    Rejected(#[from] Rejected),
    /// A workflow or the user's file is not valid.
    #[error(transparent)]
    Defects(#[from] pawl_graph::Defects),
    #[error("cannot find a home folder")]
    NoHome,
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: std::io::Error },
    /// The request itself is at fault.
    #[error("{cause}")]
    Usage { cause: String, hint: String },
    #[error("there is no run `{0}`")]
    NoSuchRun(String),
    #[error("run {run} is not waiting {}", node.as_ref().map_or("for an answer".into(), |node| format!("at `{node}`")))]
    NotWaiting { run: String, node: Option<String> },
    #[error("run {run} waits in several places: {}", list(nodes))]
    SeveralWaits { run: String, nodes: Vec<Path> },
    #[error("the operation id `{0}` was already used for something else")]
    OperationReused(String),
    #[error("run {run} cannot be read: {cause}")]
    Damaged { run: String, cause: String },
    #[error("cannot carry the run on in the background: {0}")]
    Detach(String),
    #[error("internal error: {0}")]
    Internal(String),
}

impl Error {
    pub(crate) fn usage(cause: impl ToString, hint: impl Into<String>) -> Self {
        Self::Usage { cause: cause.to_string(), hint: hint.into() }
    }

    pub(crate) fn damaged(run: &str, cause: impl ToString) -> Self {
        Self::Damaged { run: run.into(), cause: cause.to_string() }
    }

    /// Whether the store's server is away, which may pass by itself.
    pub(crate) fn is_outage(&self) -> bool {
        matches!(self, Self::Store(pawl_store::Error::Unreachable { .. }))
    }

    /// What to do about it.
    pub fn hint(&self) -> Option<String> {
        match self {
            Self::Store(error) => error.hint(),
            Self::Steps(error) => error.hint(),
            Self::Usage { hint, .. } => Some(hint.clone()),
            Self::NoHome => Some("Set PAWL_HOME to the folder that pawl should use".into()),
            Self::NoSuchRun(_) => Some("`pawl runs` lists them".into()),
            Self::NotWaiting { run, .. } => Some(format!("`pawl show {run}` says where it stands")),
            Self::SeveralWaits { run, .. } => {
                Some(format!("Name one, as in `pawl answer {run} NODE ANSWER`"))
            }
            Self::OperationReused(_) => Some("Give each change an id of its own".into()),
            Self::Damaged { run, .. } => Some(format!(
                "Other runs are not affected. Restore the store from a backup, or delete this one with \
                 `pawl gc {run} --force`"
            )),
            Self::Detach(_) => Some("`pawl resume last` carries it on here".into()),
            Self::Rejected(_) | Self::Defects(_) | Self::Unreadable { .. } | Self::Internal(_) => None,
        }
    }

    /// Whether the request or the configuration is at fault, and not pawl or its machine.
    pub fn is_usage(&self) -> bool {
        use pawl_store::Error as Store;
        match self {
            Self::Store(error) => !matches!(
                error,
                Store::Full(_)
                    | Store::Busy(_)
                    | Store::Unreachable { .. }
                    | Store::Corrupt { .. }
                    | Store::Io { .. }
                    | Store::Damaged(_)
                    | Store::Conflict
            ),
            Self::Steps(error) => {
                !matches!(error, pawl_steps::Error::Fault { kind: pawl_core::FaultKind::Internal, .. })
            }
            Self::Damaged { .. } | Self::Detach(_) | Self::Internal(_) => false,
            _ => true,
        }
    }
}

impl From<pawl_code::Error> for Error {
    fn from(error: pawl_code::Error) -> Self {
        Self::Steps(error.into())
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Internal(error.to_string())
    }
}

fn list(paths: &[Path]) -> String {
    let shown: Vec<_> = paths.iter().take(10).map(Path::as_str).collect();
    shown.join(", ") + if paths.len() > shown.len() { ", ..." } else { "" }
}
