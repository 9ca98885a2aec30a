//! How each test runner is asked for its results, and how they are read. Nothing here starts a process.
//!
//! A runner is one file that implements [`Dialect`].

mod bun;
mod call;
mod canary;
mod cargo;
#[cfg(test)]
mod corpus;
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

pub use call::Call;
pub use canary::{Canary, source_of};

use crate::project::folder::join;
use crate::project::{Command, Folder, Part, Runner};
use crate::suite::{Case, Doubt, Suite};

/// The largest report that is read, in bytes.
pub const REPORT_LIMIT: usize = 256 << 20;

const LEFT_EARLY: &str = "The test process ended before it had reported every test.";

/// One runner's flags and report.
trait Dialect: Sync {
    /// Makes it run every test, whatever fails, and report each.
    fn prepare(&self, call: &mut Call);

    /// Arguments that make it run these tests and few others. None if it must run them all.
    fn select(&self, tests: &[&Case]) -> Option<Vec<String>> {
        tests.iter().map(|test| test.file.as_ref().map(|file| format!("./{file}"))).collect()
    }

    /// The results, with names and files relative to the folder in which it ran.
    fn read(&self, left: &Left) -> Result<Suite, Doubt>;

    /// How many failures it printed. Code under test can rewrite a file, but cannot take back a line.
    fn failures_printed(&self, _output: &str) -> usize {
        0
    }

    /// The part of its output that is for people.
    fn log(&self, output: &str) -> String {
        output.to_owned()
    }
}

/// What a run left behind.
struct Left<'a> {
    report: Option<&'a str>,
    /// What it printed on both streams, without colour.
    output: &'a str,
    tree: &'a Folder,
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
        self.dialect().prepare(&mut call);
        let root = join(self.part.root, "");
        let local = |case: &&Case| Case {
            file: case.file.as_ref().and_then(|file| file.strip_prefix(&root)).map(String::from),
            target: case.target.clone(),
            ..Case::default()
        };
        let only = Vec::from_iter(only.iter().map(local));
        // A command that changes folder would take the paths to mean other files.
        let can_select =
            call.direct && !only.is_empty() && !call.line().words().iter().any(|w| w.ends_with("cd"));
        if let Some(mut arguments) = self.dialect().select(&Vec::from_iter(&only)).filter(|_| can_select) {
            arguments.sort();
            arguments.dedup();
            // One argument to `sh` may not be much longer.
            if arguments.iter().map(String::len).sum::<usize>() < 50_000 {
                call.pass(&arguments);
            }
        }
        call
    }

    /// The results of a [`Self::call`] on `tree`, the whole checkout, and its log.
    pub fn results(&self, folder: &Path, tree: &Folder, ok: bool, output: &str) -> (Suite, String) {
        let tree = tree.below(self.part.root);
        let output = plain(output);
        let suite = report(&folder.join(Call::REPORT))
            .map_or_else(Suite::doubtful, |report| self.read(report.as_deref(), &output, ok, &tree));
        let prefix = self.prefix();
        let mut placed = Suite::from_iter(suite.cases().map(|case| Case {
            name: format!("{prefix}{}", case.name),
            file: case.file.as_ref().map(|file| join(self.part.root, file)),
            message: tidy(&case.message),
            ..case.clone()
        }));
        (placed.partial, placed.doubt) = (suite.partial, suite.doubt);
        (placed, self.dialect().log(&output))
    }

    /// The results in a report, weighed against what the command printed and whether it exited 0.
    pub fn read(&self, report: Option<&str>, output: &str, ok: bool, tree: &Folder) -> Suite {
        let mut suite = match self.dialect().read(&Left { report, output, tree }) {
            Ok(suite) => suite,
            Err(doubt) => return Suite::doubtful(doubt),
        };
        let failing = suite.failing().count();
        if self.dialect().failures_printed(output) > failing {
            suite.doubt = Some(Doubt::Contradicted);
        } else if failing == 0 && !ok && suite.cases().next().is_some() {
            suite.doubt = Some(Doubt::Unexplained);
        }
        suite
    }

    fn dialect(&self) -> &'static dyn Dialect {
        match self.command.runner() {
            Some(Runner::Pytest) => &pytest::Pytest,
            Some(Runner::Cargo) => &cargo::Cargo,
            Some(Runner::Nextest) => &nextest::Nextest,
            Some(Runner::Vitest) => &vitest::Vitest,
            Some(Runner::Jest) => &jest::Jest,
            Some(Runner::Node) => &node::Node,
            Some(Runner::Bun) => &bun::Bun,
            Some(Runner::Go) => &go::Go,
            None => &junit::AnyJunit,
        }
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
