//! The only place that prints. Results go to standard output, and all else to standard error.
//!
//! A failed write must not stop a run, so it is reported when the command ends. A closed pipe is no failure:
//! the reader has seen enough.

use std::io::{self, IsTerminal, Write};
use std::sync::OnceLock;

use serde::Serialize;

use super::text::Text;

pub(crate) struct Out {
    json: bool,
    quiet: bool,
    lost: OnceLock<io::Error>,
}

impl Out {
    pub(super) fn new(json: bool, quiet: bool) -> Self {
        Self { json, quiet, lost: OnceLock::new() }
    }

    /// Why some of the result could not be written, if that is so.
    pub(super) fn lost(&self) -> Option<&io::Error> {
        self.lost.get()
    }

    fn wrote(&self, result: io::Result<()>) {
        if let Some(error) = result.err().filter(|error| error.kind() != io::ErrorKind::BrokenPipe) {
            self.lost.get_or_init(|| error);
        }
    }

    /// Whether `--json` was given.
    pub(crate) fn is_json(&self) -> bool {
        self.json
    }

    /// Whether `--quiet` was given.
    pub(crate) fn is_quiet(&self) -> bool {
        self.quiet
    }

    /// Whether a person is there to be asked.
    pub(crate) fn is_interactive(&self) -> bool {
        !self.json && io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    /// A line of the result, for a person. Under `--json` it prints nothing.
    pub(crate) fn line(&self, text: impl Into<Text>) {
        if !self.json {
            self.wrote(writeln!(anstream::stdout(), "{}", text.into()));
        }
    }

    /// The result as one line of JSON. Without `--json` it prints nothing.
    pub(crate) fn json(&self, value: &impl Serialize) {
        if self.json {
            self.stream(|stdout| {
                serde_json::to_writer(&mut *stdout, value)?;
                writeln!(stdout)
            });
        }
    }

    /// A result that is a file's content, such as a patch: exact when piped, made safe on a terminal.
    pub(crate) fn content(&self, content: &str) {
        if io::stdout().is_terminal() {
            self.line(content.strip_suffix('\n').unwrap_or(content));
        } else if !self.json {
            self.stream(|stdout| stdout.write_all(content.as_bytes()));
        }
    }

    /// Standard output, for a result that is too long to hold. What is written must need no escaping.
    pub(crate) fn stream(&self, write: impl FnOnce(&mut io::BufWriter<io::StdoutLock>) -> io::Result<()>) {
        let mut stdout = io::BufWriter::with_capacity(1 << 16, io::stdout().lock());
        self.wrote(write(&mut stdout).and_then(|()| stdout.flush()));
    }

    /// Progress, which `--quiet` drops.
    pub(crate) fn note(&self, text: impl Into<Text>) {
        if !self.quiet {
            self.warn(text);
        }
    }

    /// What must be seen, whatever the flags.
    pub(crate) fn warn(&self, text: impl Into<Text>) {
        let _ = writeln!(anstream::stderr(), "{}", text.into());
    }
}
