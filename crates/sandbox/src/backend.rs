//! The ways to confine a process, and which of them this machine has.

use std::{env, fmt};

use serde::{Deserialize, Serialize};

use crate::Error;
#[cfg(target_os = "linux")]
use crate::linux;

/// What confines a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Backend {
    /// Its own mount, process and network namespaces.
    Bubblewrap,
    /// Landlock and seccomp, with namespaces where the kernel grants them.
    Landlock,
    /// Nothing but the environment's allow-list. The process tree still ends with the process.
    Off,
}

impl Backend {
    /// The backend that `PAWL_SANDBOX` names, or else the strongest that works here. Never `Off`.
    pub fn detect() -> Result<Self, Error> {
        let candidates: &[Self] =
            match env::var_os("PAWL_SANDBOX").unwrap_or_default().to_string_lossy().as_ref() {
                "" => &[Self::Bubblewrap, Self::Landlock],
                "bubblewrap" => &[Self::Bubblewrap],
                "landlock" => &[Self::Landlock],
                other => return Err(Error::UnknownBackend(other.into())),
            };
        let mut causes = Vec::new();
        for backend in candidates {
            match backend.probe() {
                Ok(()) => return Ok(*backend),
                Err(cause) => causes.push(cause),
            }
        }
        Err(Error::Unavailable(causes.join("; ")))
    }

    /// Tries the backend, once in a process, and says why it does not work.
    pub fn probe(self) -> Result<(), String> {
        match self {
            Self::Off => Ok(()),
            #[cfg(target_os = "linux")]
            Self::Bubblewrap => linux::bubblewrap::probe(),
            #[cfg(target_os = "linux")]
            Self::Landlock => linux::landlock::Support::here().map(drop),
            #[cfg(not(target_os = "linux"))]
            Self::Bubblewrap | Self::Landlock => Err(format!("{self} needs Linux")),
        }
    }

    /// What it cannot stop on this machine, or stops at a cost. One sentence each.
    pub fn limits(self) -> Vec<&'static str> {
        match self {
            Self::Bubblewrap => Vec::new(),
            #[cfg(target_os = "linux")]
            Self::Landlock => linux::landlock::Support::here().map(|here| here.limits()).unwrap_or_default(),
            #[cfg(not(target_os = "linux"))]
            Self::Landlock => Vec::new(),
            Self::Off => {
                vec!["Commands and agents can read and change all that you can, and use the network."]
            }
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
