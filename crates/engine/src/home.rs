//! Where pawl keeps things, and the user's own file.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use etcetera::BaseStrategy;
use pawl_code::{login_of, password_of};
use pawl_graph::{Budget, duration};
use pawl_models::Roles;
use pawl_store::{KeySource, Server, Store};
use serde::Deserialize;

use crate::presence::random_id;
use crate::{Error, Notify, Result, Slots};

const USUAL_LEASE: Duration = Duration::from_secs(60);
const LEASES: RangeInclusive<Duration> = Duration::from_secs(3)..=Duration::from_secs(24 * 60 * 60);
/// With a process's own part, an owner's name must fit the 63 bytes that Postgres keeps of a session's.
const MAX_NAME: usize = 40;

/// pawl's folders. Nothing is made until an engine opens them.
#[derive(Clone, Debug)]
pub struct Home {
    config: PathBuf,
    data: PathBuf,
    cache: PathBuf,
}

/// The user's file.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Which binding plays each role.
    pub models: Roles,
    /// Limits for every run.
    pub budget: Budget,
    pub slots: Slots,
    /// Run when a run waits or ends.
    pub notify: Option<Notify>,
    /// The URL of a Postgres database that machines share. Without one, the store is a file in the home.
    pub store: Option<String>,
    /// The git repository through which those machines pass code.
    pub remote: Option<String>,
    #[serde(deserialize_with = "duration::deserialize")]
    lease: Option<Duration>,
}

impl Config {
    /// The passwords in its URLs.
    pub(crate) fn passwords(&self) -> Vec<String> {
        self.store.iter().chain(&self.remote).filter_map(|url| password_of(url)).map(Into::into).collect()
    }

    /// How long a process may be silent before others take its work.
    pub(crate) fn lease(&self) -> Duration {
        self.lease.unwrap_or(USUAL_LEASE)
    }
}

impl Home {
    /// `PAWL_HOME`, or else the platform's config, data and cache folders.
    pub fn locate() -> Result<Self> {
        if let Some(folder) = std::env::var_os("PAWL_HOME").filter(|folder| !folder.is_empty()) {
            return Ok(Self::at(folder));
        }
        let base = etcetera::choose_base_strategy().map_err(|_| Error::NoHome)?;
        let [config, data, cache] =
            [base.config_dir(), base.data_dir(), base.cache_dir()].map(|dir| dir.join("pawl"));
        Ok(Self { config, data, cache })
    }

    /// Everything in one folder.
    pub fn at(folder: impl AsRef<Path>) -> Self {
        let folder = std::path::absolute(&folder).unwrap_or_else(|_| folder.as_ref().into());
        Self { cache: folder.join("cache"), config: folder.clone(), data: folder }
    }

    /// The user's file, which need not exist.
    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.yaml")
    }

    /// The folder of the user's own workflows.
    pub fn workflows(&self) -> PathBuf {
        self.config.join("workflows")
    }

    /// Holds what cannot be made again: the store, its key and the code of runs.
    pub fn data(&self) -> &Path {
        &self.data
    }

    /// Holds what can, such as checkouts.
    pub fn cache(&self) -> &Path {
        &self.cache
    }

    /// Reads the user's file. `PAWL_STORE` and `PAWL_REMOTE` go before what it says.
    pub fn config(&self) -> Result<Config> {
        let path = self.config_file();
        let config: Option<Config> = match fs::read_to_string(&path) {
            Ok(text) => {
                let read = |text: &str| pawl_graph::yaml::from_str(&path.to_string_lossy(), text);
                // A defect is shown with its line.
                let masked = || {
                    text.lines()
                        .filter_map(login_of)
                        .fold(text.clone(), |text, login| text.replace(&format!("{login}@"), "***@"))
                };
                read(&text).map_err(|defects| read(&masked()).err().unwrap_or(defects))?
            }
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
            Err(cause) => return Err(Error::Unreadable { path, cause }),
        };
        let config = config.unwrap_or_default();
        if !LEASES.contains(&config.lease()) {
            let cause = format!("the `lease` in {} is not between 3s and 24h", path.display());
            return Err(Error::usage(cause, "Without one it is 60s"));
        }
        let (store, remote) =
            (variable("PAWL_STORE").or(config.store), variable("PAWL_REMOTE").or(config.remote));
        Ok(Config { store, remote, ..config })
    }

    /// Opens the store for the process `owner`, with the key in `PAWL_KEY` or else the key file.
    pub(crate) fn store(&self, config: &Config, owner: &str) -> Result<Store> {
        make_private(&self.data)?;
        let key =
            variable("PAWL_KEY").map_or_else(|| KeySource::File(self.data.join("key")), KeySource::Variable);
        let Some(url) = &config.store else { return Ok(Store::open(&self.data.join("pawl.db"), &key)?) };
        let password = variable("PGPASSWORD");
        let server = Server {
            url,
            password: password.as_deref(),
            name: owner,
            patience: config.lease().min(USUAL_LEASE) / 4,
        };
        Ok(Store::connect(&server, &key)?)
    }

    /// What other homes on a shared store call this one: `PAWL_NAME`, or its machine's name and a few letters.
    pub(crate) fn name(&self) -> Result<String> {
        let path = self.data.join("name");
        let plain = |text: &str, limit| -> String {
            text.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').take(limit).collect()
        };
        if let Some(name) = variable("PAWL_NAME") {
            return Ok(plain(&name, MAX_NAME));
        }
        if !path.exists() {
            make_private(&self.data)?;
            let (machine, id) = (rustix::system::uname(), random_id());
            let machine = plain(&machine.nodename().to_string_lossy(), MAX_NAME - id.len() - 1);
            // If another process is first, its choice stands.
            let _ = tempfile::NamedTempFile::new_in(&self.data).and_then(|mut draft| {
                writeln!(draft, "{machine}-{id}")?;
                draft.as_file().sync_all()?;
                Ok(draft.persist_noclobber(&path)?)
            });
        }
        Ok(plain(&fs::read_to_string(&path).map_err(|cause| Error::Unreadable { path, cause })?, MAX_NAME))
    }
}

/// An environment variable, unless it is empty.
fn variable(name: &str) -> Option<String> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(|value| value.to_string_lossy().into())
}

/// Makes a folder, and those above it, for the user's eyes alone.
pub(crate) fn make_private(folder: &Path) -> Result<()> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    made.map_err(|error| pawl_store::Error::io(folder, &error).into())
}
