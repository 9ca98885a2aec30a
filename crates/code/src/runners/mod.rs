//! How each test runner is asked for its results, and how they are read. Nothing here starts a process.
//!
//! A runner is one file that implements [`Dialect`] and submits a [`Runner`], and its `mod` line below.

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

pub use call::Call;
pub use canary::Canary;
pub use dialect::Runner;
use dialect::{Dialect, Left, Program};

use crate::project::folder::join;
use crate::project::{Command, Folder, Part};
use crate::suite::{Case, Doubt, Suite};
use crate::tree::split;
use crate::{cut, package};

/// The largest report that is read, in bytes.
pub const REPORT_LIMIT: usize = 256 << 20;

/// The most that is kept of one failure's message, in bytes.
const MESSAGE_LIMIT: usize = 3000;

const LEFT_EARLY: &str = "The test process ended before it had reported every test.";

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
    /// It is for `tree`, the whole checkout, and reports into `folder`, which must be new.
    pub fn call(&self, folder: &Path, tree: &Folder, only: &[&Case]) -> Call {
        let mut call = Call::new(self.command, folder);
        let Some(dialect) = self.dialect() else { return call };
        dialect.prepare(&mut call);
        // A command that changes folder would take the paths to mean other files.
        if call.line().words().iter().any(|word| word.ends_with("cd")) {
            return call;
        }
        dialect.overrule(&mut call, &|file| tree.read(&join(self.part.root, file)));
        if call.direct && !only.is_empty() {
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
        let line = |only| self.call(Path::new(""), &Folder::default(), only).line();
        line(only) != line(&[])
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
            message: cut(tidy(&case.message).trim_end(), MESSAGE_LIMIT).into(),
            ..case
        });
        (placed, self.dialect().map(|dialect| dialect.log(&output)).unwrap_or(output))
    }

    /// The results in a report, weighed against what the command printed and whether it exited 0.
    fn read(&self, report: Option<&str>, output: &str, ok: bool, tree: &Folder) -> Suite {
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
        self.command.runner().map(|runner| runner.0)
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

/// The name and folder of each package whose manifest is called `manifest`.
fn packages_in<'t>(tree: &'t Folder, manifest: &str) -> impl Iterator<Item = (String, &'t str)> {
    let manifests = tree.files().filter(move |file| split(file).1 == manifest);
    manifests.filter_map(|file| Some((package::name(file, &tree.read(file))?, split(file).0)))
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Project;

    #[test]
    fn a_long_message_loses_its_noise_first_and_is_then_cut_once() {
        let project: Project = serde_json::from_str(r#"{"commands": {"test": "./run"}}"#).unwrap();
        let (tests, folder) = (project.parts().find_map(Tests::of).unwrap(), tempfile::tempdir().unwrap());
        let message = |body: String| {
            let report =
                format!("<testsuite><testcase name='a'><failure>{body}</failure></testcase></testsuite>");
            fs::write(folder.path().join(Call::REPORT), report).unwrap();
            tests.results(folder.path(), &Folder::default(), false, "").0.get("a").unwrap().message.clone()
        };
        let noise = "    at run (node_modules/x.js)\n".repeat(100);
        assert_eq!(message(format!("{noise}1 is not 2\n{noise}")), "1 is not 2");
        assert!(message("x".repeat(10_000)).contains("[pawl cut 7000 bytes here]"));
    }
}
