//! Test results by name, and the pure rules that judge them.
//!
//! An exit code alone never makes a pass: only a [`Case`] that a report shows as passed does.

mod check;
mod fleeting;
mod measure;
mod names;
mod packed;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use pawl_evidence::Counts;
use serde::{Deserialize, Serialize};

pub use check::{Edits, Expected, Findings};
pub use measure::{Measured, Measurement};
pub use names::{resolve, title};

/// How one test ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Passed,
    Skipped,
    /// It ran, and failed.
    Failed,
    /// It did not compile, load, set up or finish.
    #[default]
    Errored,
}

impl Status {
    /// Whether it failed or errored.
    pub fn is_failing(self) -> bool {
        matches!(self, Self::Failed | Self::Errored)
    }
}

/// One test's result, or that of a whole file that did not load.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Case {
    /// Unique in its suite. It holds no line number, so it survives edits around the test.
    pub name: String,
    pub status: Status,
    /// The file that holds it, from the top of the repository.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// What selects it, for a runner that does not select by file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// Why it failed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// It passed only when the runner itself tried it again.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub flaky: bool,
}

impl Case {
    /// A result with no more known about it.
    pub fn new(name: impl Into<String>, status: Status) -> Self {
        Self { name: name.into(), status, ..Self::default() }
    }

    /// Whether it stands for a file that did not load, and not for a test in it.
    pub fn is_whole_file(&self) -> bool {
        let within_part = self.name.rsplit(": ").next().unwrap_or_default();
        self.status == Status::Errored && self.file.as_ref().is_some_and(|file| file.ends_with(within_part))
    }
}

/// Why a report cannot be taken at its word.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Doubt {
    NoReport,
    /// It is cut off, too large or malformed.
    Unreadable(String),
    /// The command failed, and the report does not say why.
    Unexplained,
    /// The runner printed more failures than its report holds.
    Contradicted,
    /// This test ended its process with a success before it had finished.
    LeftEarly(String),
    /// These files of the tests were written to during the run.
    Rewritten(Vec<String>),
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoReport => f.write_str("the tests did not build, or ended without a report"),
            Self::Unreadable(why) => write!(f, "the test report cannot be read: {why}"),
            Self::Unexplained => f.write_str("the test command failed, though its report shows no failure"),
            Self::Contradicted => f.write_str("the runner printed failures that its report does not show"),
            Self::LeftEarly(test) => write!(f, "{test} exited before it had finished"),
            Self::Rewritten(files) => {
                write!(f, "the tests, or the code under test, wrote to {}", files.join(", "))
            }
        }
    }
}

/// What one run of a test command established.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Suite {
    #[serde(with = "packed")]
    cases: BTreeMap<String, Case>,
    /// A test process ended early, so a test that is absent may still exist.
    pub partial: bool,
    pub doubt: Option<Doubt>,
    /// The committed files of the tests that were written to during the run.
    pub rewritten: BTreeSet<String>,
}

impl FromIterator<Case> for Suite {
    /// Tests that share a name are numbered in the order given, so that none can stand in for another.
    fn from_iter<I: IntoIterator<Item = Case>>(given: I) -> Self {
        let mut cases = BTreeMap::new();
        let mut seen = BTreeMap::<String, usize>::new();
        for mut case in given {
            let name = case.name.clone();
            while cases.contains_key(&case.name) {
                let count = seen.entry(name.clone()).or_insert(1);
                *count += 1;
                case.name = format!("{name} #{count}");
            }
            cases.insert(case.name.clone(), case);
        }
        Self { cases, ..Self::default() }
    }
}

impl Suite {
    /// A run from which nothing can be learnt.
    pub fn doubtful(doubt: Doubt) -> Self {
        Self { doubt: Some(doubt), ..Self::default() }
    }

    /// The same run, with each result changed.
    pub(crate) fn map(self, change: impl FnMut(Case) -> Case) -> Self {
        Self { cases: Self::from_iter(self.cases.into_values().map(change)).cases, ..self }
    }

    /// How many results there are.
    pub fn size(&self) -> usize {
        self.cases.len()
    }

    /// Every result, by name.
    pub fn cases(&self) -> impl Iterator<Item = &Case> {
        self.cases.values()
    }

    /// The results that failed or errored.
    pub fn failing(&self) -> impl Iterator<Item = &Case> {
        self.cases().filter(|case| case.status.is_failing())
    }

    /// The result of that name.
    pub fn get(&self, name: &str) -> Option<&Case> {
        self.cases.get(name)
    }

    /// How the test of that name ended, if it ran.
    pub fn status(&self, name: &str) -> Option<Status> {
        self.get(name).map(|case| case.status)
    }

    /// How many tests ended in each way.
    pub fn counts(&self) -> Counts {
        let count = |status| self.cases().filter(|case| case.status == status).count();
        Counts {
            passed: count(Status::Passed),
            failed: count(Status::Failed),
            errored: count(Status::Errored),
            skipped: count(Status::Skipped),
        }
    }

    /// Whether there is a report, and it shows that there are no tests.
    pub fn is_empty(&self) -> bool {
        self.doubt.is_none() && self.cases.is_empty()
    }

    /// Whether there is a report, and nothing in it or about it is amiss.
    pub fn is_clean(&self) -> bool {
        self.doubt.is_none() && self.failing().next().is_none()
    }

    /// Its doubt, unless the baseline had the same and so shows it to be the project's habit.
    pub fn new_doubt(&self, baseline: &Self) -> Option<Doubt> {
        let is_habit = |doubt: &Doubt| {
            !matches!(doubt, Doubt::NoReport | Doubt::Unreadable(_)) && baseline.doubt.as_ref() == Some(doubt)
        };
        let rewritten = Vec::from_iter(self.rewritten.difference(&baseline.rewritten).cloned());
        let rewritten = (!rewritten.is_empty()).then_some(Doubt::Rewritten(rewritten));
        self.doubt.clone().filter(|doubt| !is_habit(doubt)).or(rewritten)
    }

    /// Whether the test of that name passed.
    pub fn passed(&self, name: &str) -> bool {
        self.status(name) == Some(Status::Passed)
    }

    /// Whether the test of that name failed or errored.
    pub fn failed(&self, name: &str) -> bool {
        self.status(name).is_some_and(Status::is_failing)
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// A suite from words such as `+a.py::passes`, with `-` for failed, `!` errored and `~` skipped.
    pub(crate) fn suite(words: &str) -> Suite {
        let case = |word: &str| {
            let (mark, name) = word.split_at(1);
            let status = match mark {
                "+" => Status::Passed,
                "-" => Status::Failed,
                "~" => Status::Skipped,
                _ => Status::Errored,
            };
            let file = name.split("::").next().filter(|file| file.contains('.')).map(String::from);
            Case { file, ..Case::new(name, status) }
        };
        words.split_whitespace().map(case).collect()
    }

    pub(crate) fn words<C: FromIterator<String>>(words: &str) -> C {
        words.split_whitespace().map(String::from).collect()
    }

    #[test]
    fn a_passing_twin_does_not_hide_a_failure() {
        let twins = suite("-same +same +same");
        let names: Vec<_> = twins.cases().map(|case| case.name.as_str()).collect();
        assert_eq!(names, ["same", "same #2", "same #3"]);
        assert_eq!(twins.counts(), Counts { passed: 2, failed: 1, ..Counts::default() });
    }
}
