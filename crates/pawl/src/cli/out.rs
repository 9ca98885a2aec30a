//! The only place that prints. Results go to standard output, and all else to standard error.
//!
//! A failed write is ignored: a closed pipe means that the reader has seen enough, and must not stop a run.

use std::io::{self, IsTerminal, Write};

use serde::Serialize;

use super::text::Text;

pub(crate) struct Out {
    json: bool,
    quiet: bool,
}

impl Out {
    pub(super) fn new(json: bool, quiet: bool) -> Self {
        Self { json, quiet }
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
            let _ = writeln!(anstream::stdout(), "{}", text.into());
        }
    }

    /// The result as one line of JSON. Without `--json` it prints nothing.
    pub(crate) fn json(&self, value: &impl Serialize) {
        if self.json {
            let mut stdout = self.stream();
            let _ = serde_json::to_writer(&mut stdout, value).map(|()| writeln!(stdout));
        }
    }

    /// A result that is a file's content, such as a patch: exact when piped, made safe on a terminal.
    pub(crate) fn content(&self, content: &str) {
        if io::stdout().is_terminal() {
            self.line(content.strip_suffix('\n').unwrap_or(content));
        } else if !self.json {
            let _ = io::stdout().write_all(content.as_bytes());
        }
    }

    /// Standard output, for a result that is too long to hold. What is written must need no escaping.
    pub(crate) fn stream(&self) -> impl Write + use<> {
        io::BufWriter::with_capacity(1 << 16, io::stdout().lock())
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
