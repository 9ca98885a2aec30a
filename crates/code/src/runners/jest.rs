//! Jest, through its own JSON report, so that a project needs no JUnit plug-in.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::{Call, Dialect, Left, Program, Runner, most, pattern, script_name};
use crate::suite::{Case, Doubt, Status, Suite};

static SUMMARY: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^Tests: +(\d+) failed"));

inventory::submit!(Runner::JEST);
impl Runner {
    pub(crate) const JEST: Self = Self(&Jest);
}

struct Jest;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    test_results: Vec<File>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    name: String,
    status: String,
    message: String,
    assertion_results: Vec<Test>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Test {
    ancestor_titles: Vec<String>,
    title: String,
    status: String,
    failure_messages: Option<Vec<String>>,
    invocations: Option<u32>,
}

impl Dialect for Jest {
    fn name(&self) -> &'static str {
        "jest"
    }

    fn usual_command(&self) -> &'static str {
        "npx jest"
    }

    fn is_started_by(&self, program: &Program) -> bool {
        matches!(program.name, "jest" | "jest.js")
    }

    fn prepare(&self, call: &mut Call) {
        // Without `--ci` it writes the snapshots that it lacks, and passes. When it bails it writes no report.
        call.drop_bail();
        call.pass(&["--ci", "--bail=0", "--json", &format!("--outputFile={}", call.path(Call::REPORT))]);
    }

    fn select(&self, call: &mut Call, tests: &[Case]) {
        call.choose(tests.iter().map(|test| test.file.as_deref().map(regex::escape)));
    }

    fn read(&self, left: &Left) -> Result<Suite, Doubt> {
        let report: Report = serde_json::from_str(left.report.ok_or(Doubt::NoReport)?)
            .map_err(|error| Doubt::Unreadable(error.to_string()))?;
        let mut cases = Vec::new();
        for file in report.test_results {
            let (path, found) = (left.tree.relative(&file.name), left.tree.find(&file.name));
            if file.status == "failed" && file.assertion_results.iter().all(|test| test.status != "failed") {
                cases.push(Case {
                    file: found.clone(),
                    message: file.message,
                    ..Case::new(path, Status::Errored)
                });
            }
            for test in file.assertion_results {
                let message = test.failure_messages.unwrap_or_default().join("\n");
                let status = match test.status.as_str() {
                    "passed" => Status::Passed,
                    "failed" if message.contains("_callCircusHook") => Status::Errored,
                    "failed" => Status::Failed,
                    _ => Status::Skipped,
                };
                let titles = test.ancestor_titles.iter().chain([&test.title]).map(String::as_str);
                let flaky = status == Status::Passed && test.invocations > Some(1);
                let name = script_name([path].into_iter().chain(titles));
                cases.push(Case { name, status, file: found.clone(), target: None, message, flaky });
            }
        }
        Ok(cases.into_iter().collect())
    }

    fn failures_printed(&self, output: &str) -> usize {
        most(&SUMMARY, output)
    }
}
