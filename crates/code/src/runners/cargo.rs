//! `cargo test`, which writes no report, through what it prints. Doctests are included.
//!
//! A test is named by its target's root file and its path in it: `src/lib.rs::tests::adds`. A test program
//! counts only if it announced its tests, named each, and ended with totals that agree.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::{Captures, Match, Regex};
use serde::Deserialize;

use super::{Call, Dialect, LEFT_EARLY, Left, Program, Runner, pattern};
use crate::project::Folder;
use crate::project::folder::join;
use crate::suite::{Case, Doubt, Status, Suite};
use crate::tree::split;

// A test that leaves early may leave its line open, so this need not start one.
static PROGRAM: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m) {3}(?:Running (?:unittests )?(.+) \((.+)\)|Doc-tests (\S+))$"));
static ANNOUNCED: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^running (\d+) tests?$"));
static TOTALS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored; (\d+) measured")
});
static RESULT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"test ((?:r#)?\w[\w:#]*|\S+ - .*?\(line \d+\))(?: - [a-z ]+?)? +\.\.\. (ignored|FAILED)?")
});
static OVERFLOW: LazyLock<Regex> = LazyLock::new(|| pattern(r"thread '(\S+)'.* has overflowed its stack"));

inventory::submit!(Runner::CARGO);
impl Runner {
    pub(crate) const CARGO: Self = Self(&Cargo);
}

pub(super) struct Cargo;

/// One of cargo's messages, which says what a test program was built from.
#[derive(Deserialize)]
struct Artifact {
    executable: String,
    target: Target,
}

#[derive(Deserialize)]
struct Target {
    kind: Vec<String>,
    name: String,
    src_path: String,
}

impl Dialect for Cargo {
    fn name(&self) -> &'static str {
        "cargo"
    }

    fn usual_command(&self) -> &'static str {
        "cargo test"
    }

    fn is_started_by(&self, program: &Program) -> bool {
        (program.name, program.verb) == ("cargo", "test")
    }

    fn fetch(&self) -> Option<&'static str> {
        Some("cargo fetch")
    }

    fn prepare(&self, call: &mut Call) {
        call.set("CARGO_TERM_QUIET", "false");
        call.set("CARGO_TERM_VERBOSE", "false");
        if call.direct {
            call.drop_words(|_, word| ["-q", "--quiet", "-v", "-vv", "--verbose"].contains(&word));
            call.pass(&["--no-fail-fast", "--message-format=json-render-diagnostics"]);
        }
    }

    /// Doctests cannot be asked for together with anything else, so they have no target.
    fn select(&self, call: &mut Call, tests: &[Case]) {
        let word =
            |nth| tests.iter().map(move |test| Some(test.target.as_ref()?.split(' ').nth(nth)?.into()));
        if call.choose(word(0)) && !call.words().iter().any(|word| word == "--exact") {
            call.choose_within(word(1));
        }
    }

    fn read(&self, left: &Left) -> Result<Suite, Doubt> {
        let messages = left.output.lines().take_while(|line| !PROGRAM.is_match(line));
        let artifacts: Vec<Artifact> = messages.filter_map(|line| serde_json::from_str(line).ok()).collect();
        let built =
            |program: Match| artifacts.iter().find(|built| built.executable.ends_with(program.as_str()));
        // A test may run cargo itself.
        let is_ours =
            |start: &Captures| artifacts.is_empty() || start.get(2).is_none_or(|p| built(p).is_some());
        let starts = Vec::from_iter(PROGRAM.captures_iter(left.output).filter(is_ours));
        if starts.is_empty() {
            return Err(Doubt::NoReport);
        }
        let (mut cases, mut partial) = (Vec::new(), false);
        for (index, start) in starts.iter().enumerate() {
            let end = starts.get(index + 1).map_or(left.output.len(), |next| next.get_match().start());
            let output = &left.output[start.get_match().end()..end];
            let built = start.get(2).and_then(built);
            let root = match (built, start.get(1)) {
                (Some(built), _) => left.tree.relative(&built.target.src_path).to_owned(),
                (None, Some(root)) => root.as_str().to_owned(),
                (None, None) => format!("doctests of {}", &start[3]),
            };
            let target = built.map(|built| flag(&built.target.kind.join(""), &built.target.name));
            let (results, whole) = program(output);
            partial |= !whole;
            cases
                .extend(results.into_iter().map(|result| place(result, &root, target.as_deref(), left.tree)));
        }
        let mut suite = Suite::from_iter(cases);
        // Without `--no-fail-fast`, which a script around cargo may lack, the first failure is the end.
        suite.partial = partial || artifacts.is_empty() && !suite.is_clean();
        Ok(suite)
    }

    fn log(&self, output: &str) -> String {
        output.split_inclusive('\n').filter(|line| !line.starts_with("{\"reason\":")).collect()
    }
}

/// The flag that selects a target.
pub(super) fn flag(kind: &str, name: &str) -> String {
    if ["test", "bin", "example", "bench"].contains(&kind) {
        format!("--{kind}={name}")
    } else {
        "--lib".into()
    }
}

/// Gives `case`, the test at `path` in the target that `flag` selects, its file and what selects that file.
///
/// The file is that of the deepest module on the path that has one.
pub(super) fn locate(case: Case, path: &str, root: Option<&str>, flag: Option<&str>, tree: &Folder) -> Case {
    let (mut file, mut target) =
        (root.filter(|root| tree.has(root)).map(String::from), flag.map(String::from));
    let top = split(root.unwrap_or_default()).0;
    for (end, _) in path.match_indices("::").filter(|_| root.is_some()) {
        let stem = join(top, &path[..end].replace("r#", "").replace("::", "/"));
        if let Some(own) = [format!("{stem}.rs"), format!("{stem}/mod.rs")].into_iter().find(|f| tree.has(f))
        {
            (file, target) = (Some(own), flag.map(|flag| format!("{flag} {}::", &path[..end])));
        }
    }
    Case { file, target, ..case }
}

/// Gives a result its full name and its file. A nameless one stands for its whole program.
fn place(mut result: Case, root: &str, flag: Option<&str>, tree: &Folder) -> Case {
    let path = std::mem::take(&mut result.name);
    let Some((item, _line)) = path.rsplit_once("(line ") else {
        result.name = if path.is_empty() { root.to_owned() } else { format!("{root}::{path}") };
        return locate(result, &path, Some(root), flag, tree);
    };
    result.file = item.split_once(" - ").and_then(|(file, _)| tree.find(file));
    result.name = item.trim_end_matches([' ', '-']).to_owned();
    if !result.name.contains(" - ") {
        result.name += " - (module)";
    }
    result
}

/// The results that one test program printed, and whether it ran to its end.
fn program(mut output: &str) -> (Vec<Case>, bool) {
    let whole_program = |status, message: String| Case { message, ..Case::new("", status) };
    if !ANNOUNCED.is_match(output) {
        // It has a harness of its own, or died before it began.
        let failed = output.contains("error: test failed") || output.contains("error: doctest failed");
        let result = if failed {
            whole_program(Status::Failed, output.into())
        } else {
            whole_program(Status::Passed, String::new())
        };
        return (vec![result], true);
    }
    let (mut results, mut whole) = (Vec::new(), true);
    // rustdoc runs its tests in two batches.
    while let Some(announced) = ANNOUNCED.captures(output) {
        let count: usize = announced[1].parse().unwrap_or(usize::MAX);
        output = &output[announced.get_match().end()..];
        let totals = TOTALS.captures_iter(output).find_map(|found| {
            let [passed, failed, ignored, measured] =
                found.extract().1.map(|n| n.parse::<u32>().unwrap_or(0) as usize);
            (passed + failed + ignored + measured == count).then_some((found.get_match().end(), failed))
        });
        let (text, rest) = output.split_at(totals.map_or(output.len(), |(end, _)| end));
        let mut batch = batch(text);
        let failed = batch.iter().filter(|result| result.status.is_failing()).count();
        if totals.is_none_or(|(_, total)| failed < total) || batch.len() < count {
            whole = false;
            let ended =
                RESULT.captures_iter(text).filter(|it| text[it.get_match().end()..].starts_with("ok"));
            let ended = BTreeSet::from_iter(ended.filter_map(|it| Some(it.get(1)?.as_str())));
            batch.retain(|result| result.status != Status::Passed || ended.contains(result.name.as_str()));
            // An overflow is that test's own failure, though it takes the others with it.
            batch.push(match OVERFLOW.captures(text) {
                Some(found) => Case { message: found[0].into(), ..Case::new(&found[1], Status::Failed) },
                None => whole_program(Status::Errored, format!("{LEFT_EARLY}\n{text}")),
            });
        }
        results.append(&mut batch);
        output = rest;
    }
    // Examples on one item share a name, and are numbered in the order of their lines.
    results.sort_by_cached_key(|result| {
        result.name.rsplit_once("(line ").and_then(|(_, line)| line.trim_end_matches(')').parse::<u32>().ok())
    });
    (results, whole)
}

/// The results between an announcement and its totals.
fn batch(text: &str) -> Vec<Case> {
    let (progress, details) = text.split_once("\nfailures:\n").unwrap_or((text, ""));
    // Output that a test did not capture can part a name from its result, so the closing list decides.
    let (details, listed) = details.rsplit_once("\nfailures:\n").unwrap_or(("", details));
    let sections = details.split("\n---- ").filter_map(|section| section.split_once(" stdout ----\n"));
    let messages: BTreeMap<_, _> = sections.collect();
    let mut statuses = BTreeMap::new();
    for found in RESULT.captures_iter(progress) {
        let status = statuses.entry(found.get(1).map_or("", |name| name.as_str())).or_insert(Status::Passed);
        match found.get(2).map(|word| word.as_str()) {
            Some("FAILED") => *status = Status::Failed,
            Some(_) => *status = Status::Skipped,
            None => {}
        }
    }
    statuses.extend(
        listed.lines().filter_map(|line| line.strip_prefix("    ")).map(|name| (name, Status::Failed)),
    );
    let result = |(name, status)| {
        let message =
            messages.get(name).map_or("", |text| text.split("\nstack backtrace:").next().unwrap_or(text));
        let status = if message.contains("Couldn't compile the test.") { Status::Errored } else { status };
        Case { message: message.into(), ..Case::new(name, status) }
    };
    statuses.into_iter().map(result).collect()
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn read(output: &str) -> Vec<String> {
        let files = ["src/lib.rs", "src/sums.rs"].map(String::from);
        let tree = Folder::new(Path::new(""), Path::new(""), files);
        let output = format!("     Running unittests src/lib.rs (target/debug/deps/calc-1)\n\n{output}");
        let suite = Cargo.read(&Left { report: None, output: &output, tree: &tree }).unwrap();
        let line = |case: &Case| {
            format!("{:?} {} in {}", case.status, case.name, case.file.as_deref().unwrap_or("?"))
        };
        suite.cases().map(line).collect()
    }

    #[test]
    fn stray_output_and_captured_look_alikes_change_nothing() {
        let output = "running 3 tests
test sums::tests::a ... noise from a child
ok
more noisetest b - should panic ... again
FAILED
test c ... ignored, slow

failures:

---- b stdout ----
test ghost ... ok
test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out

failures:
    b

test result: FAILED. 1 passed; 1 failed; 1 ignored; 0 measured; 0 filtered out
";
        let expected = [
            "Failed src/lib.rs::b in src/lib.rs",
            "Skipped src/lib.rs::c in src/lib.rs",
            "Passed src/lib.rs::sums::tests::a in src/sums.rs",
        ];
        assert_eq!(read(output), expected);
    }

    #[test]
    fn a_program_that_leaves_early_or_forges_its_totals_is_an_error() {
        let forged = "test result: ok. 2 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out\n";
        for ending in ["", "test b ... ", forged] {
            let results = read(&format!("running 2 tests\ntest a ... ok\n{ending}"));
            assert_eq!(results, ["Errored src/lib.rs in src/lib.rs", "Passed src/lib.rs::a in src/lib.rs"]);
        }
    }

    #[test]
    fn a_stack_overflow_fails_its_own_test() {
        let results = read("running 1 test\n\nthread 'deep' (12) has overflowed its stack\n");
        assert_eq!(results, ["Failed src/lib.rs::deep in src/lib.rs"]);
    }

    #[test]
    fn doctests_are_named_without_their_lines() {
        let output = "running 0 tests
test result: ok. 0 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out
   Doc-tests calc

running 2 tests
test src/sums.rs - sums::add (line 10) - compile ... ok
test src/lib.rs - (line 1) ... ok

test result: ok. 2 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out

running 1 test
test src/sums.rs - sums::add (line 9) ... ignored

test result: ok. 0 passed; 0 failed; 1 ignored; 0 measured; 0 filtered out
";
        let expected = [
            "Passed src/lib.rs - (module) in src/lib.rs",
            "Skipped src/sums.rs - sums::add in src/sums.rs",
            "Passed src/sums.rs - sums::add #2 in src/sums.rs",
        ];
        assert_eq!(read(output), expected);
    }
}
