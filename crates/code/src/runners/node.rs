//! Node's own test runner, through its JUnit report. Node 20 does not say which file a test is in.

use super::{Call, Dialect, Left, MESSAGE_LIMIT, Program, Runner, junit, script_name, tidy};
use crate::cut;
use crate::suite::{Case, Doubt, Suite};

inventory::submit!(Runner::NODE);
impl Runner {
    pub(crate) const NODE: Self = Self(&Node);
}

struct Node;

impl Dialect for Node {
    fn name(&self) -> &'static str {
        "node"
    }

    fn usual_command(&self) -> &'static str {
        "node --test"
    }

    fn is_started_by(&self, program: &Program) -> bool {
        matches!(program.name, "node" | "tsx") && program.arguments.iter().any(|word| word == "--test")
    }

    /// Node takes no flag after a file name, and only the second reporter says why a file did not load.
    fn prepare(&self, call: &mut Call) {
        let report = format!("--test-reporter-destination={}", call.path(Call::REPORT));
        let printed = "--test-reporter-destination=stdout";
        let mut flags = vec!["--test-reporter=junit", &report, "--test-reporter=spec", printed];
        // Only a lone reporter may go without a destination, and the project's own is now one of three.
        let words = call.words();
        let has = |option| words.iter().any(|word| word.split('=').next() == Some(option));
        flags.extend((has("--test-reporter") && !has("--test-reporter-destination")).then_some(printed));
        call.pass_through("NODE_OPTIONS", &flags);
    }

    fn read(&self, left: &Left) -> Result<Suite, Doubt> {
        // Each file that did not load gets a copy. The room that is left keeps it from being cut again.
        let output = cut(&tidy(left.output), MESSAGE_LIMIT - 100).into_owned();
        junit::read(left, |test| {
            if test.is_node_file() {
                let case = test.case(left.tree.relative(&test.name).into(), left.tree);
                let message = if case.status.is_failing() { output.clone() } else { String::new() };
                return Case { file: left.tree.find(&test.name), message, ..case };
            }
            let file = test.file.as_deref().map(|file| left.tree.relative(file));
            let titles = test.suites.iter().chain([&test.name]).map(String::as_str);
            test.case(script_name(file.into_iter().chain(titles)), left.tree)
        })
    }
}
