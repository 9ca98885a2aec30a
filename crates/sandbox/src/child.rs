//! A running process: feeds it, reads it, and stops it when its time is up.
//!
//! One thread serves all its pipes without blocking on any, so none of them can stall the deadline.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{self, Command};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ioctl_fionbio};

use crate::capped::Capped;
use crate::{Backend, Cancel, Error, Process, Scratch};

/// How often a silent process's deadline and token are looked at.
const PULSE: Timespec = Timespec { tv_sec: 0, tv_nsec: 25_000_000 };
/// The most that a pipe can hold under default limits.
const PIPE_BYTES: usize = 1 << 20;

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    TimedOut,
    Cancelled,
}

impl Exit {
    /// The exit code, unless it was killed.
    pub fn code(self) -> Option<i32> {
        if let Self::Code(code) = self { Some(code) } else { None }
    }

    /// Whether it exited with 0.
    pub fn success(self) -> bool {
        self == Self::Code(0)
    }
}

/// What a process left behind.
#[derive(Clone, Debug)]
pub struct Finished {
    pub exit: Exit,
    pub stdout: String,
    /// Empty if it was merged into `stdout`.
    pub stderr: String,
    /// Whether the middle of `stdout` was left out. The text has a mark there.
    pub truncated: bool,
    pub elapsed: Duration,
}

/// A running process. Dropping it ends it, with all that it started.
#[derive(Debug)]
pub struct Child {
    keeper: process::Child,
    leash: UnixStream,
    program: String,
    backend: Backend,
    stdin: Option<PipeWriter>,
    unsent: VecDeque<u8>,
    closing: bool,
    stdout: Stream,
    stderr: Stream,
    started: Instant,
    timeout: Duration,
    cancel: Cancel,
    /// Why it was told to stop, if it was.
    stopped: Option<Exit>,
    gone: bool,
    _temporary: Scratch,
}

/// One pipe from the process.
#[derive(Debug)]
struct Stream {
    pipe: Option<PipeReader>,
    kept: Capped,
    /// None once nobody will ask for lines.
    lines: Option<Lines>,
}

#[derive(Debug)]
struct Lines {
    whole: VecDeque<String>,
    open: Capped,
}

impl Child {
    pub(crate) fn start(
        mut command: Command,
        leash: UnixStream,
        temporary: Scratch,
        backend: Backend,
        process: &Process,
        cancel: &Cancel,
    ) -> Result<Self, Error> {
        let ((input, stdin), (stdout, output), (stderr, errors)) = (io::pipe()?, io::pipe()?, io::pipe()?);
        for ours in [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()] {
            ioctl_fionbio(ours, true).map_err(io::Error::from)?;
        }
        let errors = if process.merge_stderr { output.try_clone()? } else { errors };
        let program = process.argv.first().cloned().unwrap_or_default();
        let spawned = command.stdin(input).stdout(output).stderr(errors).spawn();
        let keeper =
            spawned.map_err(|error| Error::Start { program: program.clone(), cause: error.to_string() })?;
        let lines = Lines { whole: VecDeque::new(), open: Capped::new(process.cap) };
        Ok(Self {
            keeper,
            leash,
            program,
            backend,
            stdin: Some(stdin),
            unsent: process.stdin.clone().into(),
            closing: false,
            stdout: Stream { pipe: Some(stdout), kept: Capped::new(process.cap), lines: Some(lines) },
            stderr: Stream { pipe: Some(stderr), kept: Capped::new(process.cap), lines: None },
            started: Instant::now(),
            timeout: process.timeout,
            cancel: cancel.clone(),
            stopped: None,
            gone: false,
            _temporary: temporary,
        })
    }

    /// Queues bytes for its stdin. They are written while [`Child::next_line`] or [`Child::finish`] waits.
    pub fn send(&mut self, bytes: &[u8]) {
        self.unsent.extend(bytes);
    }

    /// Closes its stdin once all that is queued has been written.
    pub fn close_stdin(&mut self) {
        self.closing = true;
    }

    /// Waits for the next line of stdout. None once the process has ended, for whatever reason.
    pub fn next_line(&mut self) -> Result<Option<String>, Error> {
        while let Some(lines) = &mut self.stdout.lines {
            if let Some(line) = lines.whole.pop_front() {
                return Ok(Some(line));
            }
            if self.gone {
                return Ok(Some(lines.open.take()).filter(|rest| !rest.is_empty()));
            }
            self.serve()?;
        }
        Ok(None)
    }

    /// Ends it now. Unless it had already ended, its exit is [`Exit::Cancelled`].
    pub fn kill(&mut self) {
        self.stop(Exit::Cancelled);
    }

    /// Closes its stdin, and waits until it and all that it started have ended.
    pub fn finish(mut self) -> Result<Finished, Error> {
        self.close_stdin();
        self.stdout.lines = None;
        while !self.gone {
            self.serve()?;
        }
        let status = self.keeper.wait()?;
        let truncated = self.stdout.kept.is_cut();
        let (stdout, stderr) = (self.stdout.kept.take(), self.stderr.kept.take());
        let wrapped = self.backend == Backend::Bubblewrap;
        let exit = self.stopped.unwrap_or(match status.code() {
            // Bubblewrap reports a signal as a shell does.
            Some(code @ 129..=159) if wrapped => Exit::Signal(code - 128),
            Some(code) => Exit::Code(code),
            None => Exit::Signal(status.signal().unwrap_or(libc::SIGKILL)),
        });
        // Its own failures have the exit code of a failed test, and must not pass for one.
        let complaint = [&stdout, &stderr].into_iter().find_map(|text| text.strip_prefix("bwrap: "));
        if let Some(cause) = complaint.filter(|_| wrapped && exit == Exit::Code(1)) {
            return Err(Error::Start { program: self.program.clone(), cause: cause.trim().into() });
        }
        Ok(Finished { exit, stdout, stderr, truncated, elapsed: self.started.elapsed() })
    }

    fn stop(&mut self, why: Exit) {
        if !self.gone && self.stopped.is_none() {
            self.stopped = Some(why);
            // It fails only if the keeper has just left.
            let _ = self.leash.shutdown(Shutdown::Write);
        }
    }

    /// Waits for at most one pulse, and moves what can be moved.
    fn serve(&mut self) -> io::Result<()> {
        if self.cancel.is_cancelled() {
            self.stop(Exit::Cancelled);
        } else if self.started.elapsed() >= self.timeout {
            self.stop(Exit::TimedOut);
        }
        self.feed();
        let mut watched = vec![PollFd::new(&self.leash, PollFlags::IN)];
        let outputs = self.stdout.pipe.iter().chain(&self.stderr.pipe);
        watched.extend(outputs.map(|pipe| PollFd::new(pipe, PollFlags::IN)));
        let input = self.stdin.iter().filter(|_| !self.unsent.is_empty());
        watched.extend(input.map(|pipe| PollFd::new(pipe, PollFlags::OUT)));
        match poll(&mut watched, Some(&PULSE)) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        // Noted before reading, so that the last read comes after the last write.
        self.gone = !watched[0].revents().is_empty();
        self.stdout.read()?;
        self.stderr.read()
    }

    fn feed(&mut self) {
        let Some(stdin) = &mut self.stdin else { return };
        match stdin.write(self.unsent.as_slices().0) {
            Ok(written) => drop(self.unsent.drain(..written)),
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            // A process need not read its input.
            Err(_) => self.stdin = None,
        }
        if self.closing && self.unsent.is_empty() {
            self.stdin = None;
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
        let _ = self.keeper.wait();
    }
}

impl Stream {
    /// Reads what is waiting, up to a pipe's worth, so that a flood cannot keep the caller here.
    fn read(&mut self) -> io::Result<()> {
        let mut buffer = [0; 1 << 16];
        let mut room = PIPE_BYTES;
        while let (Some(pipe), 1..) = (&mut self.pipe, room) {
            match pipe.read(&mut buffer) {
                Ok(0) => self.pipe = None,
                Ok(length) => {
                    room = room.saturating_sub(length);
                    self.kept.push(&buffer[..length]);
                    self.lines.iter_mut().for_each(|lines| lines.push(&buffer[..length]));
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

impl Lines {
    fn push(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.open.push(piece);
            if piece.ends_with(b"\n") {
                let mut line = self.open.take();
                line.truncate(line.trim_end_matches(['\r', '\n']).len());
                self.whole.push_back(line);
            }
        }
    }
}
