//! What namespaces add to Landlock: a private loopback, private scratch folders, and read-only mounts,
//! which also guard the modes and times that Landlock does not.
//!
//! All is prepared before the fork, since entering them may not allocate.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io, mem};

use landlock::AccessFs;
use libc::c_ulong;
use rustix::fs::{Mode, OFlags};
use rustix::net::{AddressFamily, SocketType};
use rustix::process::{getegid, geteuid};

use crate::jail::Launch;
use crate::keeper::checked;

/// New user, mount and IPC namespaces, and a network namespace unless the host's network is wanted.
pub(super) struct Namespaces {
    network: bool,
    uid_map: String,
    gid_map: String,
    /// What stays writable, and where it is mounted.
    binds: Vec<(CString, CString)>,
    cwd: CString,
}

/// Whether they can be had. Some systems refuse them, and some grant them without the right to mount.
pub(super) fn are_granted() -> bool {
    let namespaces = Namespaces::bare(false, c"/".into());
    let mut command = Command::new("/bin/sh");
    command.args(["-c", ":"]).env_clear().stdin(Stdio::null());
    // SAFETY: `arrange` makes only system calls.
    unsafe { command.pre_exec(move || namespaces.arrange()) };
    command.status().is_ok_and(|status| status.success())
}

impl Namespaces {
    fn bare(network: bool, cwd: CString) -> Self {
        let [uid_map, gid_map] = [geteuid().as_raw(), getegid().as_raw()].map(|id| format!("{id} {id} 1"));
        Self { network, uid_map, gid_map, binds: Vec::new(), cwd }
    }

    pub(super) fn new(
        launch: &Launch<'_>,
        read: &[PathBuf],
        write: &[PathBuf],
        temporary: &Path,
    ) -> io::Result<Self> {
        let text = |path: &Path| CString::new(path.as_os_str().as_bytes());
        let mut namespaces = Self::bare(launch.jail.network, text(&launch.cwd)?);
        for path in write {
            namespaces.binds.push((text(path)?, text(path)?));
        }
        // Many programs ignore `TMPDIR`. A shared folder is replaced unless something granted lies in it.
        let granted = || read.iter().chain(write).filter(|path| *path != temporary);
        for shared in ["/dev/shm", "/tmp"].map(Path::new) {
            let in_use = granted().any(|path| path.canonicalize().is_ok_and(|path| path.starts_with(shared)));
            if shared.is_dir() && !in_use {
                if let Ok(inside) = temporary.strip_prefix(shared) {
                    // `TMPDIR` must still be there once the folder around it is covered.
                    fs::create_dir_all(temporary.join(inside))?;
                }
                namespaces.binds.push((text(temporary)?, text(shared)?));
            }
        }
        Ok(namespaces)
    }

    /// Enters them, and lets `ruleset` use the terminals that are private to them.
    pub(super) fn enter(&self, ruleset: &OwnedFd) -> io::Result<()> {
        #[repr(C, packed)]
        struct PathBeneath(u64, i32);
        const PATH_BENEATH: u32 = 1;

        self.arrange()?;
        // In a container `/dev/ptmx` is a link to the one in here, which by default nobody may open.
        if mount(c"devpts", c"/dev/pts", 0, c"ptmxmode=0666").is_ok() {
            let terminals = rustix::fs::open(c"/dev/pts", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
            let plain = AccessFs::ReadFile | AccessFs::WriteFile;
            // A kernel that does not guard ioctls refuses a rule that names them.
            for access in [plain, AccessFs::IoctlDev.into()] {
                let rule = PathBeneath(access.bits(), terminals.as_raw_fd());
                // SAFETY: `rule` has the kernel's layout and outlives the call.
                unsafe {
                    libc::syscall(libc::SYS_landlock_add_rule, ruleset.as_raw_fd(), PATH_BENEATH, &rule, 0)
                };
            }
        }
        Ok(())
    }

    fn arrange(&self) -> io::Result<()> {
        let network = if self.network { 0 } else { libc::CLONE_NEWNET };
        // SAFETY: the call reads no memory, and this process has one thread.
        checked(unsafe {
            libc::unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNS | libc::CLONE_NEWIPC | network)
        })?;
        for (file, text) in [
            (c"/proc/self/setgroups", "deny"),
            (c"/proc/self/uid_map", &self.uid_map),
            (c"/proc/self/gid_map", &self.gid_map),
        ] {
            rustix::io::write(
                rustix::fs::open(file, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?,
                text.as_bytes(),
            )?;
        }
        if !self.network {
            raise_loopback()?;
        }
        set_read_only(c"/", true)?;
        for (source, target) in &self.binds {
            mount(source, target, libc::MS_BIND | libc::MS_REC, c"")?;
            set_read_only(target, false)?;
        }
        // The folder that the process is in belongs to the mount underneath.
        Ok(rustix::process::chdir(self.cwd.as_c_str())?)
    }
}

/// Mounts a path, if `flags` say to bind, or else a new file system of the kind `source`.
fn mount(source: &CStr, target: &CStr, flags: c_ulong, options: &CStr) -> io::Result<()> {
    let [source, target, options] = [source, target, options].map(CStr::as_ptr);
    // SAFETY: each pointer is a live C string.
    checked(unsafe { libc::mount(source, target, source, flags, options.cast()) }).map(drop)
}

/// Makes a mount and all beneath it read-only, or the mount alone writable again.
fn set_read_only(path: &CStr, on: bool) -> io::Result<()> {
    let (set, clear, flags) =
        if on { (libc::MOUNT_ATTR_RDONLY, 0, libc::AT_RECURSIVE) } else { (0, libc::MOUNT_ATTR_RDONLY, 0) };
    let change = libc::mount_attr { attr_set: set, attr_clr: clear, propagation: 0, userns_fd: 0 };
    let size = mem::size_of_val(&change);
    // SAFETY: `path` and `change` outlive the call.
    checked(unsafe {
        libc::syscall(libc::SYS_mount_setattr, libc::AT_FDCWD, path.as_ptr(), flags, &change, size)
    })
    .map(drop)
}

fn raise_loopback() -> io::Result<()> {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: zero is a valid `ifreq`, and `request` outlives the call.
    unsafe {
        let mut request: libc::ifreq = mem::zeroed();
        (request.ifr_name[0], request.ifr_name[1]) = (b'l' as _, b'o' as _);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        checked(libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)).map(drop)
    }
}
