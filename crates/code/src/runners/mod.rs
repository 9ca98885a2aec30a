//! How each test runner is asked for its results, and how they are read. Nothing here starts a process.
//!
//! A runner is one file that implements [`Dialect`], and one line in `runners!`.

mod bun;
mod call;
mod canary;
mod cargo;
#[cfg(test)]
mod corpus;
mod dialect;
mod go;
mod jest;
mod junit;
mod nextest;
mod node;
mod pytest;
#[cfg(test)]
mod real;
mod vitest;

use std::fs;
use std::io::Read;
use std::path::Path;

use regex::Regex;
use serde::{Deserialize, Serialize};

pub use call::Call;
pub use canary::{Canary, source_of};
use dialect::{Dialect, Left, Program};

use crate::project::folder::join;
use crate::project::{Command, Folder, Part};
use crate::suite::{Case, Doubt, Suite};

/// The largest report that is read, in bytes.
pub const REPORT_LIMIT: usize = 256 << 20;

const LEFT_EARLY: &str = "The test process ended before it had reported every test.";

/// Declares [`Runner`], whose variants a project names in lower case, from each one's dialect.
macro_rules! runners {
    ($($name:ident: $dialect:expr,)*) => {
        /// The test runners whose flags and reports pawl knows.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(rename_all = "lowercase")]
        pub enum Runner {
            $($name,)*
        }

        impl Runner {
            const ALL: &[Self] = &[$(Self::$name,)*];

            fn dialect(self) -> &'static dyn Dialect {
                match self {
                    $(Self::$name => &$dialect,)*
                }
            }
        }
    };
}

runners! {
    Pytest: pytest::Pytest,
    Cargo: cargo::Cargo,
    Nextest: nextest::Nextest,
    Vitest: vitest::Vitest,
    Jest: jest::Jest,
    Node: node::Node,
    Bun: bun::Bun,
    Go: go::Go,
}

/// The `test` command of one part.
#[derive(Clone, Copy, Debug)]
pub struct Tests<'a> {
    pub part: Part<'a>,
    pub command: &'a Command,
}

impl<'a> Tests<'a> {
    /// None if the part has no tests.
    pub fn of(part: Part<'a>) -> Option<Self> {
        Some(Self { part, command: part.commands.get("test")? })
    }

    /// What starts the names of this part's tests, so that no two parts share one.
    pub fn prefix(&self) -> String {
        if self.part.name.is_empty() { String::new() } else { format!("{}: ", self.part.name) }
    }

    /// The command that runs at least the tests in `only`, or all of them if it is empty.
    /// It reports into `folder`, which must be new.
    pub fn call(&self, folder: &Path, only: &[&Case]) -> Call {
        let mut call = Call::new(self.command, folder);
        let Some(dialect) = self.dialect() else { return call };
        dialect.prepare(&mut call);
        // A command that changes folder would take the paths to mean other files.
        if call.direct && !only.is_empty() && !call.line().words().iter().any(|word| word.ends_with("cd")) {
            let root = join(self.part.root, "");
            let local = |case: &&Case| Case {
                file: case.file.as_ref().and_then(|file| file.strip_prefix(&root)).map(String::from),
                target: case.target.clone(),
                ..Case::default()
            };
            dialect.select(&mut call, &Vec::from_iter(only.iter().map(local)));
        }
        call
    }

    /// Whether the runner can be asked for these tests, and not only for all.
    pub fn can_select(&self, only: &[&Case]) -> bool {
        self.call(Path::new(""), only).line() != self.call(Path::new(""), &[]).line()
    }

    /// The results of a [`Self::call`] on `tree`, the whole checkout, and its log.
    pub fn results(&self, folder: &Path, tree: &Folder, ok: bool, output: &str) -> (Suite, String) {
        let (below, output, prefix) = (tree.below(self.part.root), plain(output), self.prefix());
        let suite = report(&folder.join(Call::REPORT))
            .map_or_else(Suite::doubtful, |report| self.read(report.as_deref(), &output, ok, &below));
        let placed = suite.map(|case| Case {
            // A test may be named after a file's whole path, which differs from one checkout to the next.
            name: format!("{prefix}{}", tree.without_its_place(&case.name)),
            file: case.file.as_ref().map(|file| join(self.part.root, file)),
            message: tidy(&case.message),
            ..case
        });
        (placed, self.dialect().map(|dialect| dialect.log(&output)).unwrap_or(output))
    }

    /// The results in a report, weighed against what the command printed and whether it exited 0.
    pub fn read(&self, report: Option<&str>, output: &str, ok: bool, tree: &Folder) -> Suite {
        let left = Left { report, output, tree };
        let mut suite = match self.dialect().map_or_else(|| junit::any(&left), |dialect| dialect.read(&left))
        {
            Ok(suite) => suite,
            Err(doubt) => return Suite::doubtful(doubt),
        };
        let failing = suite.failing().count();
        if self.dialect().is_some_and(|dialect| dialect.failures_printed(output) > failing) {
            suite.doubt = Some(Doubt::Contradicted);
        } else if failing == 0 && !ok && suite.cases().next().is_some() {
            suite.doubt = Some(Doubt::Unexplained);
        }
        suite
    }

    /// None for a command that writes JUnit by itself.
    fn dialect(&self) -> Option<&'static dyn Dialect> {
        self.command.runner().map(Runner::dialect)
    }
}

/// `text` without colour or other control codes.
pub fn plain(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string().replace("\r\n", "\n")
}

/// A failure's message without the stack frames of runners and libraries.
fn tidy(message: &str) -> String {
    let noise = |line: &&str| {
        let frame = line.trim_start().starts_with("at ") || line.trim_start().starts_with('❯');
        frame && (line.contains("node_modules/") || line.contains("node:") || line.contains("<anonymous>)"))
            || line.starts_with("note: run with `RUST_BACKTRACE")
    };
    Vec::from_iter(plain(message).lines().filter(|line| !noise(line))).join("\n")
}

/// The text of a report, if one was written. The command controls the path, so it must be a plain file.
fn report(path: &Path) -> Result<Option<String>, Doubt> {
    let Ok(stat) = fs::symlink_metadata(path) else { return Ok(None) };
    if !stat.is_file() {
        return Err(Doubt::Unreadable("it is not a plain file".into()));
    }
    if stat.len() > REPORT_LIMIT as u64 {
        return Err(Doubt::Unreadable(format!("it is over the limit of {} MiB", REPORT_LIMIT >> 20)));
    }
    let mut bytes = Vec::new();
    let read = fs::File::open(path).and_then(|file| file.take(stat.len()).read_to_end(&mut bytes));
    read.map_err(|error| Doubt::Unreadable(error.to_string()))?;
    Ok(Some(String::from_utf8_lossy(&bytes).into_owned()))
}

/// Compiles a pattern that is written in this module.
fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a runner's pattern is valid")
}

/// The largest number that `summary`'s first group catches in `output`.
fn most(summary: &Regex, output: &str) -> usize {
    summary.captures_iter(output).filter_map(|found| found[1].parse().ok()).max().unwrap_or(0)
}

/// A JavaScript test's name: its file, the groups around it, and its title.
fn script_name<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(" > ")
}
