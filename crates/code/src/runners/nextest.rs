//! cargo-nextest, through its JUnit report. Tests are named as nextest prints them: `calc::sums::adds`.

use std::collections::BTreeMap;

use super::{Call, Dialect, Left, Program, Runner, cargo, junit, packages_in};
use crate::project::folder::join;
use crate::suite::{Case, Doubt, Suite};

const CONFIG_FILE: &str = "--config-file";

inventory::submit!(Runner::NEXTEST);
impl Runner {
    pub(crate) const NEXTEST: Self = Self(&Nextest);
}

struct Nextest;

impl Dialect for Nextest {
    fn name(&self) -> &'static str {
        "nextest"
    }

    fn usual_command(&self) -> &'static str {
        "cargo nextest run"
    }

    fn is_started_by(&self, program: &Program) -> bool {
        matches!((program.name, program.verb), ("cargo" | "cargo-nextest", "nextest"))
    }

    fn fetch(&self) -> Option<&'static str> {
        Some("cargo fetch")
    }

    fn prepare(&self, call: &mut Call) {
        let junit = junit_settings(call);
        let profiles = ["default", "pawl"].map(|profile| format!("profile.{profile}.junit = {junit}\n"));
        call.files.push(("nextest.toml", profiles.concat()));
        // The project's settings win over a tool's, but a profile's own win over the default one's.
        call.env.entry("NEXTEST_PROFILE".into()).or_insert("pawl".into());
        call.pass(&["--no-fail-fast", &format!("--tool-config-file=pawl:{}", call.path("nextest.toml"))]);
    }

    /// No flag outranks the report's path in a profile that the command names, so nextest gets a copy of the file.
    fn overrule(&self, call: &mut Call, read: &dyn Fn(&str) -> String) {
        let words = call.words();
        let named = words.iter().enumerate().find_map(|(at, word)| match word.strip_prefix(CONFIG_FILE)? {
            "" => words.get(at + 1).map(String::as_str),
            rest => rest.strip_prefix('='),
        });
        let Ok(mut config) = read(named.unwrap_or(".config/nextest.toml")).parse::<toml::Table>() else {
            return;
        };
        let profiles = config.get_mut("profile").and_then(toml::Value::as_table_mut).into_iter().flatten();
        let own = Vec::from_iter(profiles.filter_map(|(_, profile)| profile.get_mut("junit")));
        if own.is_empty() {
            return;
        }
        own.into_iter().for_each(|junit| *junit = junit_settings(call));
        call.files.push(("project.toml", config.to_string()));
        call.drop_words(|before, word| before == CONFIG_FILE || word.starts_with(CONFIG_FILE));
        call.pass(&[format!("{CONFIG_FILE}={}", call.path("project.toml"))]);
    }

    fn select(&self, call: &mut Call, tests: &[Case]) {
        cargo::Cargo.select(call, tests);
    }

    fn read(&self, left: &Left) -> Result<Suite, Doubt> {
        let packages = BTreeMap::from_iter(packages_in(left.tree, "Cargo.toml"));
        junit::read(left, |test| {
            let (package, binary) = test.classname.split_once("::").unwrap_or((&test.classname, "lib/"));
            let (kind, name) = binary.split_once('/').unwrap_or(("test", binary));
            let roots = match kind {
                "lib" => vec!["src/lib.rs".to_owned()],
                "bin" => vec![
                    format!("src/bin/{name}.rs"),
                    format!("src/bin/{name}/main.rs"),
                    "src/main.rs".into(),
                ],
                _ => vec![format!("{kind}s/{name}.rs"), format!("{kind}s/{name}/main.rs")],
            };
            let root = packages.get(package).and_then(|folder| {
                roots.iter().map(|root| join(folder, root)).find(|root| left.tree.has(root))
            });
            let case = test.case(format!("{}::{}", test.classname, test.name), left.tree);
            cargo::locate(case, &test.name, root.as_deref(), Some(&cargo::flag(kind, name)), left.tree)
        })
    }
}

/// Only a passing test's output shows that it ran to its end, and did not just exit 0.
fn junit_settings(call: &Call) -> toml::Value {
    let path = call.path(Call::REPORT);
    toml::Value::Table(toml::toml! {
        path = path
        store-success-output = true
    })
}
