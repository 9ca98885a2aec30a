//! `go test`, through its JSON events. A test is named by its package: `example.com/calc::TestAdds/zero`.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::{Call, Dialect, LEFT_EARLY, Left, Program, Runner, packages_in};
use crate::project::Folder;
use crate::project::folder::join;
use crate::suite::{Case, Doubt, Status, Suite};

inventory::submit!(Runner::GO);
impl Runner {
    pub(crate) const GO: Self = Self(&Go);
}

struct Go;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Event {
    action: String,
    package: String,
    /// Empty for an event of the package as a whole.
    test: String,
    output: String,
    /// The package whose build this event is about.
    import_path: String,
    failed_build: String,
}

/// What is known of a test or a package.
#[derive(Default)]
struct Seen {
    /// The last event that was not output.
    last: Event,
    output: String,
}

impl Dialect for Go {
    fn name(&self) -> &'static str {
        "go"
    }

    fn usual_command(&self) -> &'static str {
        "go test ./..."
    }

    fn is_started_by(&self, program: &Program) -> bool {
        (program.name, program.verb) == ("go", "test")
    }

    fn fetch(&self) -> Option<&'static str> {
        Some("go mod download")
    }

    fn prepare(&self, call: &mut Call) {
        // Go would otherwise repeat a cached result.
        let flags = ["-json", "-count=1", "-failfast=false"];
        if call.direct { call.pass(&flags) } else { call.pass_through("GOFLAGS", &flags) }
    }

    /// The pattern is open at its end, so that it also selects a canary.
    fn select(&self, call: &mut Call, tests: &[Case]) {
        let names: Option<BTreeSet<_>> = tests.iter().map(|test| test.target.as_deref()).collect();
        call.choose([names.map(|names| format!("-run=^({})", Vec::from_iter(names).join("|")))].into_iter());
    }

    fn read(&self, left: &Left) -> Result<Suite, Doubt> {
        let mut packages = BTreeMap::<String, BTreeMap<String, Seen>>::new();
        let mut builds = BTreeMap::<String, String>::new();
        for event in left.output.lines().filter_map(|line| serde_json::from_str::<Event>(line).ok()) {
            if event.package.is_empty() {
                *builds.entry(event.import_path).or_default() += &event.output;
                continue;
            }
            let seen =
                packages.entry(event.package.clone()).or_default().entry(event.test.clone()).or_default();
            match event.action.as_str() {
                "output" if !event.output.starts_with("=== ") => seen.output += &event.output,
                "pass" | "fail" | "skip" if seen.last.action != "fail" => seen.last = event,
                _ => {}
            }
        }
        if packages.is_empty() {
            return Err(Doubt::NoReport);
        }
        let (mut cases, mut partial) = (Vec::new(), false);
        let modules = Vec::from_iter(packages_in(left.tree, "go.mod"));
        for (package, mut tests) in packages {
            let whole = tests.remove("").unwrap_or_default();
            let files = functions(&package, &modules, left.tree);
            let results = Vec::from_iter(tests.iter().map(|(test, seen)| case(&package, test, seen, &files)));
            let finished = whole.output.lines().any(|line| line == "PASS" || line == "FAIL");
            partial |= !finished && whole.last.action != "skip";
            if whole.last.action == "fail" && !results.iter().any(|case| case.status.is_failing()) {
                let message = builds.get(&whole.last.failed_build).unwrap_or(&whole.output).clone();
                cases.push(Case { message, ..Case::new(package, Status::Errored) });
            }
            cases.extend(results);
        }
        let mut suite = Suite::from_iter(cases);
        suite.partial = partial;
        Ok(suite)
    }

    fn log(&self, output: &str) -> String {
        let text = |line: &str| {
            serde_json::from_str::<Event>(line).map_or_else(|_| line.into(), |event| event.output)
        };
        output.split_inclusive('\n').map(text).collect()
    }
}

fn case(package: &str, test: &str, seen: &Seen, files: &BTreeMap<String, &str>) -> Case {
    let (status, message) = match seen.last.action.as_str() {
        // When a test exits 0, `go test` credits it with the package's pass.
        "pass" if seen.output.contains("--- PASS: ") => (Status::Passed, String::new()),
        "skip" => (Status::Skipped, String::new()),
        "fail" => (Status::Failed, seen.output.clone()),
        _ => (Status::Errored, format!("{LEFT_EARLY}\n{}", seen.output)),
    };
    let function = test.split('/').next().unwrap_or(test);
    let file = files.get(function).map(|file| (*file).to_owned());
    Case {
        name: format!("{package}::{test}"),
        status,
        file,
        target: Some(function.into()),
        message,
        flaky: false,
    }
}

/// The file of each function in a package's test files.
fn functions<'t>(package: &str, modules: &[(String, &str)], tree: &'t Folder) -> BTreeMap<String, &'t str> {
    let package = format!("{package}/");
    let within = modules
        .iter()
        .filter_map(|(path, folder)| Some((package.strip_prefix(&format!("{path}/"))?, folder)));
    let mut found = BTreeMap::new();
    let Some((rest, folder)) = within.min_by_key(|(rest, _)| rest.len()) else { return found };
    for file in tree.directly_in(join(folder, rest).trim_end_matches('/')).filter(|f| f.ends_with("_test.go"))
    {
        let text = tree.read(file);
        let names = text.lines().filter_map(|line| Some(line.strip_prefix("func ")?.split_once('(')?.0));
        found.extend(names.map(|name| (name.to_owned(), file)));
    }
    found
}
