//! A process between pawl and a command, whose one job is to end all that the command started.
//!
//! It holds one end of a socket, the leash. When the command exits or the leash's other end closes, as
//! it does however pawl dies, the keeper kills every descendant and then exits as the command did.
//!
//! The keeper is a fork that never execs. The program that it was forked from has threads, so nothing
//! here may allocate, lock or panic.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{io, mem, ptr};

use libc::{c_int, pid_t};

/// Where the keeper holds the leash. It closes every other descriptor.
const LEASH: RawFd = 0;

/// Puts a keeper in front of `command`, and returns pawl's end of the leash.
///
/// Hooks that are added afterwards run in the command's process alone. The leash reads as closed once
/// the whole tree is gone, provided that the `Command` has been dropped.
pub(crate) fn attach(mut command: Command) -> io::Result<(Command, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    // SAFETY: `split` makes only async-signal-safe calls.
    unsafe { command.pre_exec(move || split(theirs.as_raw_fd())) };
    Ok((command, ours))
}

/// Turns the result of a system call into a `Result`.
pub(crate) fn checked<T: Into<i64> + Copy>(result: T) -> io::Result<T> {
    if result.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Forks. It returns only in the process that goes on to be the command.
fn split(leash: RawFd) -> io::Result<()> {
    // SAFETY: plain system calls on values that live on this stack.
    unsafe {
        // Its own session keeps the terminal, and signals meant for pawl's group, away from both.
        checked(libc::setsid())?;
        let mut before = MaybeUninit::uninit();
        libc::sigprocmask(libc::SIG_SETMASK, &signals(None), before.as_mut_ptr());
        platform::adopt_orphans()?;
        let command = checked(libc::fork())?;
        if command != 0 {
            keep(command, leash);
        }
        checked(libc::setpgid(0, 0))?;
        platform::tie_to_keeper();
        libc::sigprocmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut());
    }
    Ok(())
}

fn keep(command: pid_t, leash: RawFd) -> ! {
    extern "C" fn wake(_: c_int) {}
    // SAFETY: plain system calls on values that live on this stack.
    unsafe {
        libc::dup2(leash, LEASH);
        platform::become_keeper();
        libc::signal(libc::SIGCHLD, wake as *const () as libc::sighandler_t);
        let mut status = None;
        while status.is_none() {
            let mut watched: libc::fd_set = mem::zeroed();
            libc::FD_SET(LEASH, &mut watched);
            let (none, only_children) = (ptr::null_mut(), signals(Some(libc::SIGCHLD)));
            if libc::pselect(LEASH + 1, &mut watched, none, none, ptr::null(), &only_children) > 0 {
                break;
            }
            while let Some((child, ended)) = reap(-1, libc::WNOHANG) {
                status = status.or((child == command).then_some(ended));
            }
        }
        libc::kill(-command, libc::SIGKILL);
        let status = status.or_else(|| {
            libc::kill(command, libc::SIGKILL);
            reap(command, 0).map(|(_, status)| status)
        });
        // Each death may hand us more orphans.
        while platform::kill_children() && reap(-1, 0).is_some() {
            while reap(-1, libc::WNOHANG).is_some() {}
        }
        exit_as(status.unwrap_or(libc::SIGKILL))
    }
}

fn reap(which: pid_t, flags: c_int) -> Option<(pid_t, c_int)> {
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    let child = unsafe { libc::waitpid(which, &mut status, flags) };
    (child > 0).then_some((child, status))
}

fn exit_as(status: c_int) -> ! {
    // SAFETY: plain system calls on values that live on this stack.
    unsafe {
        if libc::WIFSIGNALED(status) {
            let signal = libc::WTERMSIG(status);
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            libc::signal(signal, libc::SIG_DFL);
            libc::sigprocmask(libc::SIG_SETMASK, &signals(Some(signal)), ptr::null_mut());
            libc::kill(libc::getpid(), signal);
            libc::_exit(128 + signal);
        }
        libc::_exit(libc::WEXITSTATUS(status))
    }
}

/// Every signal, but for one.
fn signals(except: Option<c_int>) -> libc::sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: `sigfillset` initialises the set.
    unsafe {
        libc::sigfillset(set.as_mut_ptr());
        if let Some(signal) = except {
            libc::sigdelset(set.as_mut_ptr(), signal);
        }
        set.assume_init()
    }
}

/// Closes all but the leash. A pipe or lock that stayed open here would outlive pawl's use of it.
fn close_one_by_one() {
    // SAFETY: nothing in this process uses them again.
    unsafe { (LEASH + 1..libc::getdtablesize().min(1 << 16)).for_each(|fd| _ = libc::close(fd)) };
}

#[cfg(target_os = "linux")]
mod platform {
    use std::io;

    use rustix::fs::{Mode, OFlags};
    use rustix::process::{self, DumpableBehavior, Pid, Signal};

    pub(super) fn adopt_orphans() -> io::Result<()> {
        Ok(process::set_child_subreaper(Some(process::getpid()))?)
    }

    pub(super) fn tie_to_keeper() {
        let _ = process::set_parent_process_death_signal(Some(Signal::KILL));
        // Descriptors that pawl itself inherited are not the command's business.
        // SAFETY: this only sets a flag on each.
        unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) };
    }

    pub(super) fn become_keeper() {
        // Under pawl's name, `killall pawl` would take the keeper too. Its memory is a copy of pawl's.
        let _ = rustix::thread::set_name(c"keeper");
        let _ = process::set_dumpable_behavior(DumpableBehavior::NotDumpable);
        // SAFETY: nothing in this process uses them again.
        if unsafe { libc::syscall(libc::SYS_close_range, super::LEASH + 1, u32::MAX, 0) } < 0 {
            super::close_one_by_one();
        }
    }

    /// Kills the keeper's children, as many as fit in one read, and says whether any was there to kill.
    pub(super) fn kill_children() -> bool {
        let mut buffer = [0; 4096];
        let list = rustix::fs::open(c"/proc/thread-self/children", OFlags::RDONLY, Mode::empty());
        let length = list.and_then(|list| rustix::io::read(list, &mut buffer[..])).unwrap_or(0);
        // Each id ends with a space, so one that the buffer cut short is never used.
        let ids =
            buffer[..length].split_inclusive(|byte| *byte == b' ').filter_map(|id| id.strip_suffix(b" "));
        let children = ids.filter_map(|id| Pid::from_raw(str::from_utf8(id).ok()?.parse().ok()?));
        children.filter(|child| process::kill_process(*child, Signal::KILL).is_ok()).count() > 0
    }
}

/// Elsewhere orphans cannot be adopted, so only the command's process group is ended.
#[cfg(not(target_os = "linux"))]
mod platform {
    pub(super) fn adopt_orphans() -> std::io::Result<()> {
        Ok(())
    }

    pub(super) fn tie_to_keeper() {}

    pub(super) fn become_keeper() {
        super::close_one_by_one();
    }

    pub(super) fn kill_children() -> bool {
        false
    }
}
