//! Tells at once whether an owner has died. On one machine each holds a lock on a file of its name, which
//! the kernel drops with the process. Where a store is shared, each has a connection to it.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use parking_lot::Mutex;
use pawl_core::Time;
use pawl_store::Tx;

use crate::home::make_private;
use crate::schedule::World;
use crate::{Result, now};

/// This process among the others that share a store.
pub(crate) struct Presence {
    name: String,
    /// Holds the owners' files. None where the store is shared.
    folder: Option<PathBuf>,
    lock: Mutex<Option<File>>,
}

impl Presence {
    /// `home` is the name of this process's home, if the store is shared.
    pub(crate) fn new(folder: PathBuf, home: Option<&str>) -> Self {
        let prefix = home.map(|home| format!("{home}.")).unwrap_or_default();
        let name = format!("{prefix}{}-{}", std::process::id(), random_id());
        Self { name, folder: home.is_none().then_some(folder), lock: Mutex::default() }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// Becomes visible to other processes. It must come before this owner is named in the store.
    pub(crate) fn announce(&self) -> Result<()> {
        let mut lock = self.lock.lock();
        if let (Some(folder), None) = (&self.folder, &*lock) {
            make_private(folder)?;
            let path = folder.join(&self.name);
            // It gets its name only once it is locked, or another process could take it for a dead one's.
            let draft = folder.join(format!(".{}", self.name));
            let locked = File::create(&draft)
                .and_then(|file| file.lock().and(fs::rename(&draft, &path)).map(|()| file));
            *lock = Some(locked.map_err(|error| pawl_store::Error::io(path, &error))?);
        }
        Ok(())
    }

    /// Whether no other process has announced itself and still lives.
    pub(crate) fn is_alone(&self, tx: &Tx) -> Result<bool> {
        Ok(self.present(tx)?.iter().all(|name| *name == self.name))
    }
}

impl World for Presence {
    fn now(&self) -> Time {
        now()
    }

    fn present(&self, tx: &Tx) -> Result<HashSet<String>> {
        let Some(folder) = &self.folder else { return Ok(tx.sessions()?.into_iter().collect()) };
        let files = match fs::read_dir(folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            listed => {
                listed.and_then(Iterator::collect).map_err(|error| pawl_store::Error::io(folder, &error))?
            }
        };
        let mut present = HashSet::new();
        for file in files {
            let name = file.file_name().to_string_lossy().into_owned();
            if name.starts_with('.') {
                continue;
            }
            // When in doubt an owner is present, and the matter is left to its lease.
            if File::open(file.path()).is_ok_and(|file| file.try_lock_shared().is_ok()) {
                let _ = fs::remove_file(file.path());
            } else {
                present.insert(name);
            }
        }
        Ok(present)
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        if let (Some(folder), Some(_)) = (&self.folder, self.lock.get_mut()) {
            let _ = fs::remove_file(folder.join(&self.name));
        }
    }
}

/// Eight characters that are easy to read and type. Without `l`, none can begin like `last`.
pub(crate) fn random_id() -> String {
    const ALPHABET: &[u8] = b"abcdefghjkmnpqrstuvwxyz23456789";
    // A letter first, so that nothing takes an id for a number.
    (0..8)
        .map(|place| char::from(ALPHABET[fastrand::usize(..if place == 0 { 23 } else { ALPHABET.len() })]))
        .collect()
}
