//! Vitest, through its JUnit report.

use std::sync::LazyLock;

use regex::Regex;

use super::{Call, Dialect, Left, Program, Runner, junit, most, pattern, script_name};
use crate::suite::{Case, Doubt, Suite};

static SUMMARY: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^ +Tests +(\d+) failed"));

inventory::submit!(Runner::VITEST);
impl Runner {
    pub(crate) const VITEST: Self = Self(&Vitest);
}

struct Vitest;

impl Dialect for Vitest {
    fn name(&self) -> &'static str {
        "vitest"
    }

    fn usual_command(&self) -> &'static str {
        "npx vitest run"
    }

    fn is_started_by(&self, program: &Program) -> bool {
        program.name == "vitest"
    }

    fn prepare(&self, call: &mut Call) {
        // Outside CI it writes the snapshots that it lacks, and passes.
        call.set("CI", "true");
        let report = format!("--outputFile.junit={}", call.path(Call::REPORT));
        call.drop_bail();
        call.pass(&["--run", "--reporter=default", "--reporter=junit", &report]);
        // It refuses an option that is given twice, and a script around it may give this one.
        if call.direct {
            call.pass(&["--bail=0"]);
        }
    }

    fn read(&self, left: &Left) -> Result<Suite, Doubt> {
        let mut files = std::collections::BTreeMap::new();
        junit::read(left, |test| {
            let file = files.entry(test.classname.clone()).or_insert_with(|| left.tree.find(&test.classname));
            let title = if test.name == test.classname { "" } else { &test.name };
            let name = script_name([file.as_deref().unwrap_or(&test.classname), title]);
            Case { file: file.clone(), ..test.case(name, left.tree) }
        })
    }

    fn failures_printed(&self, output: &str) -> usize {
        most(&SUMMARY, output)
    }
}
