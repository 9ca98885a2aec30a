//! Node's own test runner, through its JUnit report. Node 20 does not say which file a test is in.

use super::{Call, Dialect, Left, junit, script_name};
use crate::suite::{Case, Doubt, Suite};

pub(super) struct Node;

impl Dialect for Node {
    /// Node takes no flag after a file name, and only the second reporter says why a file did not load.
    fn prepare(&self, call: &mut Call) {
        let report = format!("--test-reporter-destination={}", call.path(Call::REPORT));
        let flags =
            ["--test-reporter=junit", &report, "--test-reporter=spec", "--test-reporter-destination=stdout"];
        call.pass_through("NODE_OPTIONS", &flags);
    }

    fn read(&self, left: &Left) -> Result<Suite, Doubt> {
        junit::read(left, |test| {
            if test.is_node_file() {
                let case = test.case(left.tree.relative(&test.name).into(), left.tree);
                let message = if case.status.is_failing() { left.output.into() } else { String::new() };
                return Case { file: left.tree.find(&test.name), message, ..case };
            }
            let file = test.file.as_deref().map(|file| left.tree.relative(file));
            let titles = test.suites.iter().chain([&test.name]).map(String::as_str);
            test.case(script_name(file.into_iter().chain(titles)), left.tree)
        })
    }
}
