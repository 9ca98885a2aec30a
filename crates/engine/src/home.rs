//! Where pawl keeps things, and the user's own file.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use pawl_graph::Budget;
use pawl_models::Roles;
use pawl_store::{KeySource, Store};
use serde::Deserialize;

use crate::{Error, Notify, Result, Slots};

/// pawl's folders. Nothing is made until an engine opens them.
#[derive(Clone, Debug)]
pub struct Home {
    config: PathBuf,
    data: PathBuf,
    cache: PathBuf,
}

/// The user's file.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Which binding plays each role.
    pub models: Roles,
    /// Limits for every run.
    pub budget: Budget,
    pub slots: Slots,
    /// Run when a run waits or ends.
    pub notify: Option<Notify>,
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

    /// Reads the user's file.
    pub fn config(&self) -> Result<Config> {
        let path = self.config_file();
        match fs::read_to_string(&path) {
            Ok(text) => {
                let config: Option<Config> = pawl_graph::yaml::from_str(&path.to_string_lossy(), &text)?;
                Ok(config.unwrap_or_default())
            }
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(Config::default()),
            Err(cause) => Err(Error::Unreadable { path, cause }),
        }
    }

    /// Opens the store, with the key in `PAWL_KEY` or else the key file.
    pub fn store(&self) -> Result<Store> {
        make_private(&self.data)?;
        let key = match std::env::var_os("PAWL_KEY").filter(|key| !key.is_empty()) {
            Some(key) => KeySource::Variable(key.to_string_lossy().into()),
            None => KeySource::File(self.data.join("key")),
        };
        Ok(Store::open(&self.data.join("pawl.db"), &key)?)
    }
}

/// Makes a folder, and those above it, for the user's eyes alone.
pub(crate) fn make_private(folder: &Path) -> Result<()> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    made.map_err(|error| pawl_store::Error::io(folder, &error).into())
}
