//! Confinement by bubblewrap: a new root that holds only what is granted. It needs nothing newer than 0.8.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::{FdFlags, fcntl_setfd};

use super::{Right, seccomp};
use crate::jail::Launch;
use crate::toolchains::SYSTEM;
use crate::{Backend, Cancel, Error, Jail, Process, Scratch, keeper};

static PROGRAM: LazyLock<Option<PathBuf>> = LazyLock::new(|| which::which("bwrap").ok());
const MISSING: &str = "bubblewrap (`bwrap`) is not installed";

/// Runs a command in it, since an installed bubblewrap may still be refused its namespaces.
pub(crate) fn probe() -> Result<(), String> {
    static RESULT: LazyLock<Result<(), String>> = LazyLock::new(|| {
        PROGRAM.as_ref().ok_or(MISSING)?;
        let failure = |cause: &dyn std::fmt::Display| format!("bubblewrap does not work here ({cause})");
        let folder = Scratch::new().map_err(|error| failure(&error))?;
        let jail = Jail::new(Backend::Bubblewrap, folder.path(), folder.path());
        match jail.run(&Process::new(["/bin/sh", "-c", ":"]), &Cancel::default()) {
            Ok(finished) if finished.exit.success() => Ok(()),
            Ok(finished) => Err(failure(&finished.stderr.trim())),
            Err(Error::Start { cause, .. }) => Err(failure(&cause)),
            Err(error) => Err(failure(&error)),
        }
    });
    RESULT.clone()
}

#[allow(unsafe_code)]
pub(crate) fn command(launch: &Launch<'_>, temporary: &Path) -> Result<(Command, UnixStream), Error> {
    // From a file, so that no key shows in a list of processes and no variable acts on bubblewrap itself.
    let options = in_memory(&options(launch, temporary).0)?;
    // Its namespaces guard both internet and Unix sockets.
    let filter = in_memory(&seccomp::bytes(&seccomp::filter(true, true).map_err(io::Error::other)?))?;
    let files = [("--args", options), ("--seccomp", filter)];
    let mut command = Command::new(PROGRAM.as_ref().ok_or_else(|| Error::Unavailable(MISSING.into()))?);
    for (option, file) in &files {
        command.arg(option).arg(file.as_raw_fd().to_string());
    }
    command.env_clear().current_dir("/").arg("--").arg(&launch.program).args(launch.arguments);
    let (mut command, leash) = keeper::attach(command)?;
    let pass_on = move || Ok(files.iter().try_for_each(|(_, file)| fcntl_setfd(file, FdFlags::empty()))?);
    // SAFETY: `pass_on` makes only system calls.
    unsafe { command.pre_exec(pass_on) };
    Ok((command, leash))
}

fn in_memory(bytes: &[u8]) -> io::Result<File> {
    let mut file = File::from(memfd_create("bwrap", MemfdFlags::CLOEXEC)?);
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file)
}

/// Arguments, each ended by a NUL.
#[derive(Default)]
struct Options(Vec<u8>);

impl Options {
    fn add(&mut self, option: &str, values: &[&dyn AsRef<OsStr>]) {
        for word in [option.as_ref()].into_iter().chain(values.iter().map(|value| value.as_ref())) {
            self.0.extend(word.as_encoded_bytes());
            self.0.push(0);
        }
    }
}

fn options(launch: &Launch<'_>, temporary: &Path) -> Options {
    let jail = launch.jail;
    let mut options = Options::default();
    for flag in ["--unshare-all", "--die-with-parent", "--new-session"] {
        options.add(flag, &[]);
    }
    if jail.network {
        options.add("--share-net", &[]);
    }
    options.add("--cap-drop", &[&"ALL"]);
    options.add("--proc", &[&"/proc"]);
    options.add("--dev", &[&"/dev"]);
    options.add("--bind", &[&temporary, &"/tmp"]);

    let mut rights = super::rights(launch);
    // What the host has at that place is the very thing that `work` stands in for.
    rights.retain(|path, _| jail.cwd() == jail.work || !path.starts_with(jail.cwd()));
    rights.insert(jail.cwd().into(), if jail.read_only { Right::Read } else { Right::Write });
    for (path, right) in &rights {
        let source = if path == jail.cwd() { &jail.work } else { path };
        let outer = path.ancestors().skip(1).find_map(|outer| rights.get(outer));
        let already_there = outer.is_some_and(|outer| *outer != Right::Hidden);
        match (right, fs::read_link(source)) {
            (Right::Hidden, _) if path.is_dir() => options.add("--tmpfs", &[path]),
            (Right::Hidden, _) => options.add("--ro-bind", &[&"/dev/null", path]),
            (_, Ok(target)) if SYSTEM.iter().any(|system| path == Path::new(system)) => {
                options.add("--symlink", &[&target, path])
            }
            // Nothing can be mounted on a link, so its target is mounted instead.
            (_, Ok(_)) if already_there => {
                if let Ok(target) = path.canonicalize() {
                    options.add(
                        if *right == Right::Write { "--bind" } else { "--ro-bind" },
                        &[&target, &target],
                    );
                }
            }
            // A program finds its libraries beside its real path, so a link to one stays a link.
            (Right::Read, Ok(_)) if launch.tools.contains(path) && path.is_file() => {
                if let Ok(target) = path.canonicalize() {
                    options.add("--ro-bind", &[&target, &target]);
                    options.add("--symlink", &[&target, path]);
                }
            }
            (Right::Read, _) => options.add("--ro-bind", &[source, path]),
            (Right::Write, _) => options.add("--bind", &[source, path]),
        }
    }
    options.add("--remount-ro", &[&"/"]);
    options.add("--chdir", &[&launch.cwd]);
    options.add("--setenv", &[&"TMPDIR", &"/tmp"]);
    for (name, value) in &launch.env {
        options.add("--setenv", &[name, value]);
    }
    options
}
