//! `bun test`, through its JUnit report.

use std::sync::LazyLock;

use regex::Regex;

use super::{Call, Dialect, Left, Program, Runner, junit, most, pattern, script_name};
use crate::suite::{Doubt, Suite};

static SUMMARY: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^ +(\d+) fail$"));

inventory::submit!(Runner::BUN);
impl Runner {
    pub(crate) const BUN: Self = Self(&Bun);
}

struct Bun;

impl Dialect for Bun {
    fn name(&self) -> &'static str {
        "bun"
    }

    fn usual_command(&self) -> &'static str {
        "bun test"
    }

    fn is_started_by(&self, program: &Program) -> bool {
        (program.name, program.verb) == ("bun", "test")
    }

    fn prepare(&self, call: &mut Call) {
        // Outside CI it writes the snapshots that it lacks, and passes.
        call.set("CI", "true");
        call.drop_bail();
        call.pass(&["--reporter=junit", &format!("--reporter-outfile={}", call.path(Call::REPORT))]);
    }

    /// The outermost suite is the file.
    fn read(&self, left: &Left) -> Result<Suite, Doubt> {
        if left.report.is_none() && left.output.lines().nth(1) == Some("No tests found!") {
            return Ok(Suite::default());
        }
        junit::read(left, |test| {
            let title = if test.name == "(unhandled error)" { "" } else { &test.name };
            test.case(script_name(test.suites.iter().map(String::as_str).chain([title])), left.tree)
        })
    }

    fn failures_printed(&self, output: &str) -> usize {
        most(&SUMMARY, output)
    }
}
