//! What can go wrong in the store. After any of these but `Unreachable`, it holds what it held before.

use std::path::PathBuf;

/// The result of a store operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why the store could not do what was asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the disk that holds {} is full", .0.display())]
    Full(PathBuf),
    #[error("cannot write to {}", .0.display())]
    ReadOnly(PathBuf),
    #[error("another process has held {} for over a minute", .0.display())]
    Busy(PathBuf),
    #[error("{} is damaged: {cause}", path.display())]
    Corrupt { path: PathBuf, cause: String },
    #[error("cannot use {}: {cause}", path.display())]
    Io { path: PathBuf, cause: String },
    #[error("the store's address is not valid: {0}")]
    Address(String),
    /// It may pass by itself. A transaction that was committing may have taken effect.
    #[error("cannot reach {server}: {cause}")]
    Unreachable { server: String, cause: String },
    #[error("cannot use {server}: {cause}")]
    Refused { server: String, cause: String },
    #[error("{0} is behind a pooler that shares sessions between its clients")]
    Pooled(String),
    #[error("the store has schema version {found}, and this pawl knows only up to {known}")]
    Newer { found: u32, known: u32 },
    #[error("the store's key is missing: {} does not exist", .0.display())]
    KeyLost(PathBuf),
    #[error("the key in {0} is not the one that this store was made with")]
    WrongKey(String),
    #[error("{0} does not hold a key, which is 64 hex digits")]
    MalformedKey(String),
    #[error("other users can read the key in {}", .0.display())]
    ExposedKey(PathBuf),
    #[error("the stored record `{0}` is damaged")]
    Damaged(String),
    #[error("another writer changed the same record first")]
    Conflict,
}

impl Error {
    /// What to do about it.
    pub fn hint(&self) -> Option<String> {
        Some(match self {
            Self::Full(_) => "Free some space, then try again. All that was recorded is kept".into(),
            Self::ReadOnly(_) => "Make it writable, or set PAWL_HOME to a folder that is".into(),
            Self::Busy(_) => "Look for a suspended pawl process, and continue or end it".into(),
            Self::Corrupt { .. } => "Restore it from a backup, or move it away to start afresh".into(),
            Self::Address(_) => {
                "Write it as `postgres://USER:PASSWORD@HOST/DATABASE`, with any `@`, `?`, `/` or `%` in the \
                 password percent-encoded"
                    .into()
            }
            Self::Unreachable { .. } => {
                "See that Postgres is up, and that `store` or PAWL_STORE names it. All that was recorded is kept"
                    .into()
            }
            Self::Refused { .. } => {
                "Check the user, password and database in `store` or PAWL_STORE. For a private certificate \
                 authority add `?sslrootcert=FILE`, and for a server without TLS, `?sslmode=disable`"
                    .into()
            }
            Self::Pooled(_) => {
                "Give `store` or PAWL_STORE the server's direct address, or that of a pool in session mode".into()
            }
            Self::Newer { .. } => "Upgrade pawl".into(),
            Self::KeyLost(_) | Self::WrongKey(_) => {
                "Restore the key file, or set PAWL_KEY to the key that the store was made with. Nothing was \
                 changed. To start afresh, use another PAWL_HOME, or another database"
                    .into()
            }
            Self::MalformedKey(_) => "For a new store, `openssl rand -hex 32` makes one".into(),
            Self::ExposedKey(path) => format!("Run `chmod 600 {}`", path.display()),
            Self::Io { .. } | Self::Damaged(_) | Self::Conflict => return None,
        })
    }

    /// Classifies a failure to use the file or folder at `path`.
    pub fn io(path: impl Into<PathBuf>, error: &std::io::Error) -> Self {
        use std::io::ErrorKind::{PermissionDenied, QuotaExceeded, ReadOnlyFilesystem, StorageFull};
        match error.kind() {
            StorageFull | QuotaExceeded => Self::Full(path.into()),
            PermissionDenied | ReadOnlyFilesystem => Self::ReadOnly(path.into()),
            _ => Self::Io { path: path.into(), cause: error.to_string() },
        }
    }
}
