//! pytest, through its JUnit report. Tests are named by their node ids.

use std::collections::{BTreeMap, BTreeSet};

use super::junit::{self, Testcase};
use super::{Call, Dialect, Left, Program, Runner};
use crate::project::Folder;
use crate::suite::{Case, Doubt, Status, Suite};
use crate::syntax::listed;
use crate::tree::ancestors;

/// The usual options that take no value.
const SWITCHES: &str = "-q -v -vv -x -s -ra --quiet --verbose";

inventory::submit!(Runner::PYTEST);
impl Runner {
    pub(crate) const PYTEST: Self = Self(&Pytest);
}

struct Pytest;

impl Dialect for Pytest {
    fn name(&self) -> &'static str {
        "pytest"
    }

    fn usual_command(&self) -> &'static str {
        "pytest"
    }

    fn is_started_by(&self, program: &Program) -> bool {
        matches!(program.name, "pytest" | "py.test")
    }

    fn prepare(&self, call: &mut Call) {
        let report = format!("--junitxml={}", call.path(Call::REPORT));
        let flags = [&report, "--maxfail=0", "--continue-on-collection-errors", "-rfE", "--tb=short"];
        if call.direct { call.pass(&flags) } else { call.pass_through("PYTEST_ADDOPTS", &flags) }
    }

    /// A folder that the command names would bring in all its other files too.
    fn select(&self, call: &mut Call, tests: &[Case]) {
        if call.choose(tests.iter().map(|test| Some(format!("./{}", test.file.as_ref()?)))) {
            let folders =
                BTreeSet::from_iter(tests.iter().flat_map(|test| &test.file).flat_map(|f| ancestors(f)));
            call.drop_words(|before, word| {
                let is_value = before.starts_with('-') && !before.contains('=') && !listed(SWITCHES, before);
                let folder = word.trim_start_matches("./").trim_end_matches('/');
                !is_value && !folder.is_empty() && folders.contains(folder)
            });
        }
    }

    fn read(&self, left: &Left) -> Result<Suite, Doubt> {
        // pytest reports a run that a test stopped with `pytest.exit` as if it were whole.
        let stopped = left.output.lines().any(|line| line.starts_with('!') && line.contains(".Exit: "));
        let mut modules = BTreeMap::new();
        let mut suite = junit::read_into(left, |test| case(test, left.tree, &mut modules), once_each)?;
        suite.partial |= stopped;
        Ok(suite)
    }

    fn failures_printed(&self, output: &str) -> usize {
        let summary = output.split_once(" short test summary info ").map_or("", |(_, after)| after);
        let names = summary.lines().filter_map(|line| line.strip_prefix("FAILED ")?.split(" - ").next());
        BTreeSet::from_iter(names.filter(|name| name.contains("::"))).len()
    }
}

/// pytest writes a test that fails, and then errs while it is torn down, twice. The failure comes first.
fn once_each(cases: Vec<Case>) -> Suite {
    let mut failed = BTreeSet::new();
    let is_first = |case: &Case| match case.status {
        Status::Failed => {
            failed.insert(case.name.clone());
            true
        }
        Status::Errored => !failed.remove(&case.name),
        Status::Passed | Status::Skipped => true,
    };
    cases.into_iter().filter(is_first).collect()
}

/// `classname` is the file's path with dots, and then any classes. For a file that did not load it is empty.
fn case(test: &Testcase, tree: &Folder, known: &mut BTreeMap<String, Option<(String, usize)>>) -> Case {
    let whole_file = test.classname.is_empty();
    let dotted = if whole_file { &test.name } else { &test.classname };
    let Some((file, end)) = known.entry(dotted.clone()).or_insert_with(|| module(dotted, tree)).clone()
    else {
        let name = if whole_file { test.name.clone() } else { format!("{dotted}::{}", test.name) };
        return test.case(name, tree);
    };
    let mut name = format!("{file}{}", dotted[end..].replace('.', "::"));
    if !whole_file {
        name = format!("{name}::{}", test.name);
    }
    Case { file: Some(file), ..test.case(name, tree) }
}

/// The file that the longest start of `dotted` names, and where that start ends.
fn module(dotted: &str, tree: &Folder) -> Option<(String, usize)> {
    let ends = dotted.match_indices('.').map(|(at, _)| at).chain([dotted.len()]).rev();
    let mut paths = ends.map(|end| (format!("{}.py", dotted[..end].replace('.', "/")), end));
    // Searching is needed only where pytest's root lies deeper than the folder in which it runs.
    paths
        .clone()
        .find(|(path, _)| tree.has(path))
        .or_else(|| paths.find_map(|(path, end)| Some((tree.find(&path)?, end))))
}
