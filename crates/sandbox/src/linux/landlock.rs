//! Confinement by Landlock, which needs nothing installed.
//!
//! Landlock guards files. Namespaces add a private loopback and read-only mounts where the kernel
//! grants them, and seccomp shuts every kind of socket that neither of the two can guard.
#![allow(unsafe_code)]

use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{fs, io, ptr};

use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities, set_no_new_privs};

use super::namespaces::{self, Namespaces};
use super::{Right, seccomp};
use crate::Error;
use crate::jail::Launch;
use crate::keeper::{self, checked};

/// The first versions that guard truncation, signals and named Unix sockets.
const TRUNCATION: ABI = ABI::V3;
const SIGNALS: ABI = ABI::V6;
const SOCKETS: ABI = ABI::V9;

const KERNEL: &[&str] = &["/proc", "/sys/fs/cgroup"];
const DEVICES: &[&str] =
    &["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx"];

/// What this kernel offers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Support {
    pub(crate) abi: ABI,
    pub(crate) namespaces: bool,
}

impl Support {
    pub(crate) fn here() -> Result<Self, String> {
        static HERE: LazyLock<Result<Support, String>> = LazyLock::new(|| {
            const VERSION: u32 = 1;
            // SAFETY: with this flag the call reads no memory.
            let version =
                unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, ptr::null::<u8>(), 0, VERSION) };
            match ABI::from(i32::try_from(version).unwrap_or(0)) {
                ABI::Unsupported => Err("this kernel has no Landlock".into()),
                abi if abi < TRUNCATION => {
                    Err("this kernel's Landlock cannot stop a file being emptied".into())
                }
                abi => Ok(Support { abi, namespaces: namespaces::are_granted() }),
            }
        });
        HERE.clone()
    }

    pub(crate) fn limits(self) -> Vec<&'static str> {
        let limits = [
            (true, "A process can tell which files exist and which commands are running."),
            (!self.namespaces, "A process can change the modes and times of your files, and use /dev/shm."),
            (!self.namespaces, "A command without the network cannot start a loopback server either."),
            (self.abi < SOCKETS, "A process cannot open Unix sockets, even its own."),
            (
                self.abi < SIGNALS,
                "A process can signal your other processes, and outlive pawl by killing its keeper.",
            ),
        ];
        limits.into_iter().filter_map(|(holds, limit)| holds.then_some(limit)).collect()
    }

    fn command(self, launch: &Launch<'_>, temporary: &Path) -> io::Result<(Command, UnixStream)> {
        let jail = launch.jail;
        let mut rights = super::rights(launch);
        rights.insert(jail.work.clone(), if jail.read_only { Right::Read } else { Right::Write });
        let with =
            |wanted| rights.iter().filter(move |(_, right)| **right == wanted).map(|(path, _)| path.clone());
        let hidden: Vec<PathBuf> = with(Right::Hidden).collect();
        let mut read: Vec<PathBuf> = with(Right::Read).flat_map(|path| around(path, &hidden)).collect();
        read.extend(KERNEL.iter().map(PathBuf::from).chain(cargo_settings(&jail.work)));
        let mut write: Vec<PathBuf> = with(Right::Write).flat_map(|path| around(path, &hidden)).collect();
        write.push(temporary.into());

        let namespaces =
            self.namespaces.then(|| Namespaces::new(launch, &read, &write, temporary)).transpose()?;
        write.extend(DEVICES.iter().map(PathBuf::from));
        if namespaces.is_none() {
            write.push("/dev/shm".into());
        }
        let ruleset = self.ruleset(&read, &write).map_err(io::Error::other)?;
        let ruleset = ruleset.ok_or_else(|| io::Error::other("Landlock made no ruleset"))?;
        let filter = seccomp::filter(jail.network || self.namespaces, self.abi >= SOCKETS)
            .map_err(io::Error::other)?;

        let (mut command, leash) = keeper::attach(launch.command(temporary))?;
        let confine = move || {
            if let Some(namespaces) = &namespaces {
                namespaces.enter(&ruleset)?;
            }
            // With no new privileges, root does not get its capabilities back at `exec`.
            set_no_new_privs(true)?;
            let none = CapabilitySet::empty();
            set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
            // SAFETY: the descriptor is open, and the call reads no memory.
            checked(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) })?;
            seccompiler::apply_filter(&filter).map_err(|_| io::Error::last_os_error())
        };
        // SAFETY: `confine` makes only system calls, on what was prepared above.
        unsafe { command.pre_exec(confine) };
        Ok((command, leash))
    }

    fn ruleset(self, read: &[PathBuf], write: &[PathBuf]) -> Result<Option<OwnedFd>, RulesetError> {
        let mut ruleset = Ruleset::default().handle_access(AccessFs::from_all(self.abi))?;
        if self.abi >= SIGNALS {
            ruleset = ruleset.scope(Scope::from_all(self.abi))?;
        }
        let ruleset = ruleset.create()?.add_rules(path_beneath_rules(read, AccessFs::from_read(self.abi)))?;
        Ok(ruleset.add_rules(path_beneath_rules(write, AccessFs::from_all(self.abi)))?.into())
    }
}

pub(crate) fn command(launch: &Launch<'_>, temporary: &Path) -> Result<(Command, UnixStream), Error> {
    #[cfg(test)]
    if let Some(support) = crate::tests::PRETENDED.get() {
        return Ok(support.command(launch, temporary)?);
    }
    Ok(Support::here().map_err(Error::Unavailable)?.command(launch, temporary)?)
}

/// `path` without what is hidden in it. Landlock can only allow, so the siblings are listed instead.
fn around(path: PathBuf, hidden: &[PathBuf]) -> Vec<PathBuf> {
    if hidden.contains(&path) {
        return Vec::new();
    }
    if !hidden.iter().any(|hidden| hidden.starts_with(&path)) {
        return vec![path];
    }
    let entries = fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path());
    entries.filter(|entry| !entry.is_symlink()).flat_map(|entry| around(entry, hidden)).collect()
}

/// Cargo's settings in the folders above `work`, unless they hold a token.
///
/// Landlock lets cargo see that they exist, and cargo stops at one that it cannot read.
fn cargo_settings(work: &Path) -> impl Iterator<Item = PathBuf> {
    let files = work
        .ancestors()
        .skip(1)
        .flat_map(|above| [".cargo/config.toml", ".cargo/config"].map(|f| above.join(f)));
    files.filter(|file| fs::read_to_string(file).is_ok_and(|text| !text.contains("token")))
}
