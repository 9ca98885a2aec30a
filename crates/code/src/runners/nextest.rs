//! cargo-nextest, through its JUnit report. Tests are named as nextest prints them: `calc::sums::adds`.

use std::collections::BTreeMap;

use super::{Call, Dialect, Left, Program, cargo, junit};
use crate::project::Folder;
use crate::project::folder::join;
use crate::suite::{Case, Doubt, Suite};
use crate::tree::split;

pub(super) struct Nextest;

impl Dialect for Nextest {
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
        // Only a passing test's output shows that it ran to its end, and did not just exit 0.
        let path = toml::Value::from(call.path(Call::REPORT));
        let junit =
            |profile| format!("[profile.{profile}.junit]\npath = {path}\nstore-success-output = true\n");
        call.files.push(("nextest.toml", junit("default") + &junit("pawl")));
        // The project's settings win over a tool's, but a profile's own win over the default one's.
        call.env.entry("NEXTEST_PROFILE".into()).or_insert("pawl".into());
        call.pass(&["--no-fail-fast", &format!("--tool-config-file=pawl:{}", call.path("nextest.toml"))]);
    }

    fn select(&self, call: &mut Call, tests: &[Case]) {
        cargo::Cargo.select(call, tests);
    }

    fn read(&self, left: &Left) -> Result<Suite, Doubt> {
        let packages = packages(left.tree);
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

/// Each package's folder.
fn packages(tree: &Folder) -> BTreeMap<String, &str> {
    let package = |manifest| {
        let table: toml::Table = tree.read(manifest).parse().ok()?;
        Some((table.get("package")?.get("name")?.as_str()?.to_owned(), split(manifest).0))
    };
    tree.files().filter(|file| split(file).1 == "Cargo.toml").filter_map(package).collect()
}
