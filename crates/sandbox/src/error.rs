//! Why a process could not be run. One that ran and failed is not an error.

use std::io;

/// Why a process could not be run.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("`{program}` was not found in the sandbox")]
    NotFound { program: String },
    #[error("`{program}` could not start: {cause}")]
    Start { program: String, cause: String },
    #[error("no sandbox is available: {0}")]
    Unavailable(String),
    #[error("PAWL_SANDBOX is `{0}`, which is not a sandbox")]
    UnknownBackend(String),
    #[error("the sandbox failed: {0}")]
    Io(#[from] io::Error),
}

impl Error {
    /// The next step, where there is one.
    pub fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::NotFound { .. } => "Install it and put it on PATH, or correct the command",
            Self::Start { .. } => {
                "Check that it is executable, and that it and its interpreter are on PATH or under `sandbox.read`"
            }
            Self::Unavailable(_) => {
                "On Linux, install bubblewrap and let it make user namespaces, or use a kernel with Landlock \
                 (6.2 or later). `--no-sandbox` goes on without confinement"
            }
            Self::UnknownBackend(_) => "Set it to `bubblewrap` or `landlock`, or unset it",
            Self::Io(_) => return None,
        };
        Some(hint.into())
    }
}
