//! A temporary folder that goes with its owner, even if that is killed.
//!
//! A shell waits on a pipe that only the owner holds open, and removes the folder when the pipe closes.

use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{fs, io};

/// The second try is for folders that were made read-only, and the third for a process that was still writing.
const SWEEP: &str = r#"read -r line
rm -rf "$FOLDER" || { chmod -R u+rwx "$FOLDER"; rm -rf "$FOLDER"; } || { sleep 1; rm -rf "$FOLDER"; }"#;

/// An empty folder that only this user can enter. It is removed when this is dropped or the process dies.
#[derive(Debug)]
pub struct Scratch {
    path: PathBuf,
    sweeper: Child,
}

impl Scratch {
    /// Makes one in the system's temporary folder.
    pub fn new() -> io::Result<Self> {
        // The name is short, since the path of a Unix socket in it may have only about 100 bytes.
        let mut builder = tempfile::Builder::new();
        Ok(builder.prefix("pawl-").disable_cleanup(true).make(Self::at)?.into_file())
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The sweeper starts first, so that the folder is never without one.
    fn at(path: &Path) -> io::Result<Self> {
        let mut command = Command::new("/bin/sh");
        // In a variable, the path is out of the sight of `pkill -f pawl`.
        command.args(["-c", SWEEP]).env_clear().env("FOLDER", path).current_dir("/").process_group(0);
        command.envs(std::env::var_os("PATH").map(|folders| ("PATH", folders)));
        let mut sweeper =
            command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        match fs::DirBuilder::new().mode(0o700).create(path) {
            Ok(()) => Ok(Self { path: path.into(), sweeper }),
            Err(error) => sweeper.kill().and_then(|()| sweeper.wait()).and(Err(error)),
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if fs::remove_dir_all(&self.path).is_ok() {
            let _ = self.sweeper.kill();
        }
        // This closes its pipe first.
        let _ = self.sweeper.wait();
    }
}
