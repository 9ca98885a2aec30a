//! Runs each runner on a tiny project: its whole suite, and then one test with canaries beside it.

use std::path::Path;
use std::{env, fs, process};

use insta::assert_snapshot;
use pawl_testkit::{need, tool, tools};
use serde_json::{Value, json};

use super::*;
use crate::Project;

/// Every result of `command` on these files. The canaries go beside the test called `adds`.
fn results(command: Value, files: &[(&str, &str)]) -> String {
    let top = tempfile::tempdir().unwrap();
    let work = top.path().canonicalize().unwrap().join("a project");
    for (file, text) in files {
        fs::create_dir_all(work.join(split(file).0)).unwrap();
        fs::write(work.join(file), text).unwrap();
    }
    let folder = Folder::new(&work, &work, files.iter().map(|(file, _)| file.to_string()));
    let project: Project = serde_json::from_value(json!({"commands": {"test": command}})).unwrap();
    let tests = project.parts().find_map(Tests::of).unwrap();
    let (whole, log) = run(tests, &folder, &[]);
    assert!(whole.failing().all(|case| !case.message.is_empty()), "{whole:#?}");

    let adds = whole.cases().find(|case| case.name.to_lowercase().ends_with("adds")).expect(&log);
    let file = adds.file.as_ref().unwrap();
    let canary = Canary::plant(adds, file, &folder.read(file), 7).unwrap();
    fs::write(work.join(file), &canary.text).unwrap();
    let (beside, log) = run(tests, &folder, &[adds]);
    assert!(canary.caught(&beside).iter().all(|caught| *caught), "{}\n{log}", canary.text);
    assert!(canary.host_ran(&beside), "{log}");
    assert!(canary.caught(&whole).iter().all(|caught| !caught));

    let line =
        |case: &Case| format!("{:?} {} ({})\n", case.status, case.name, case.file.as_deref().unwrap_or("?"));
    whole.cases().map(line).chain(whole.doubt.iter().map(Doubt::to_string)).collect()
}

fn run(tests: Tests, folder: &Folder, only: &[&Case]) -> (Suite, String) {
    let out = tempfile::tempdir().unwrap();
    let call = tests.call(out.path(), folder, only);
    for (name, text) in &call.files {
        fs::write(out.path().join(name), text).unwrap();
    }
    let path = env::join_paths(tools().into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap())));
    let kept = ["HOME", "RUSTUP_HOME", "CARGO_HOME"].map(|name| Some((name, env::var_os(name)?)));
    let ended = process::Command::new("sh")
        .args(["-c", &format!("exec 2>&1; {}", call.line())])
        .current_dir(folder.path(""))
        .env_clear()
        .envs(kept.into_iter().flatten())
        .env("PATH", path.unwrap())
        .envs(&call.env)
        .output()
        .unwrap();
    let output = String::from_utf8_lossy(&ended.stdout);
    tests.results(out.path(), folder, ended.status.success(), &output)
}

#[test]
fn pytest() {
    need!(tool("pytest"));
    let calc = "import pytest
class TestCalc:
    def test_adds(self):
        assert 1 + 1 == 2
@pytest.mark.parametrize('n', [1, 2])
def test_odd(n):
    assert n % 2
@pytest.mark.skip
def test_later(): pass
@pytest.fixture
def leaky():
    yield
    raise OSError
@pytest.mark.parametrize('path', [__file__])
def test_twice(leaky, path): assert not path
";
    let files = [("tests/test_calc.py", calc), ("tests/test_broken.py", "import nothing")];
    assert_snapshot!(results(json!("pytest -x tests --color=yes"), &files), @r"
    Errored tests/test_broken.py (tests/test_broken.py)
    Passed tests/test_calc.py::TestCalc::test_adds (tests/test_calc.py)
    Skipped tests/test_calc.py::test_later (tests/test_calc.py)
    Passed tests/test_calc.py::test_odd[1] (tests/test_calc.py)
    Failed tests/test_calc.py::test_odd[2] (tests/test_calc.py)
    Failed tests/test_calc.py::test_twice[tests/test_calc.py] (tests/test_calc.py)
    ");
}

#[test]
fn a_script_around_the_runner_need_not_hand_on_its_arguments() {
    need!(tool("pytest"));
    let files = [("check", "exec pytest"), ("test_a.py", "def test_adds(): assert 1 + 1 == 2")];
    let results = results(json!({"runner": "pytest", "run": "sh check"}), &files);
    assert_eq!(results, "Passed test_a.py::test_adds (test_a.py)\n");
}

const CRATE: [(&str, &str); 6] = [
    (
        ".config/nextest.toml",
        "[profile.default.junit]\npath = 'own.xml'\n[profile.ci]\njunit.path = 'ci.xml'\ndefault-filter = 'not test(leaves)'",
    ),
    ("Cargo.toml", "[workspace]\nmembers = ['calc']\nresolver = '3'"),
    ("calc/Cargo.toml", "[package]\nname = 'calc'\nedition = '2024'"),
    ("calc/src/lib.rs", "//! ```\n//! assert!(false);\n//! ```\nmod sums;"),
    (
        "calc/src/sums.rs",
        "#[cfg(test)]\nmod tests {\n#[test]\nfn adds() { assert!(1 < 2); }\n#[test]\nfn wrong() { todo!() }\n}",
    ),
    ("calc/tests/early.rs", "#[test]\nfn leaves() { std::process::exit(0) }"),
];

#[test]
fn cargo() {
    assert_snapshot!(results(json!("cargo test -q --color always -- --test-threads=1"), &CRATE), @r"
    Failed calc/src/lib.rs - (module) (calc/src/lib.rs)
    Passed calc/src/lib.rs::sums::tests::adds (calc/src/sums.rs)
    Failed calc/src/lib.rs::sums::tests::wrong (calc/src/sums.rs)
    Errored calc/tests/early.rs (calc/tests/early.rs)
    ");
}

#[test]
fn nextest() {
    need!(tool("cargo-nextest"));
    assert_snapshot!(results(json!({"runner": "nextest"}), &CRATE), @r"
    Skipped calc::early::leaves (calc/tests/early.rs)
    Passed calc::sums::tests::adds (calc/src/sums.rs)
    Failed calc::sums::tests::wrong (calc/src/sums.rs)
    leaves exited before it had finished
    ");
}

#[test]
fn a_nextest_profile_keeps_all_but_the_path_of_its_report() {
    need!(tool("cargo-nextest"));
    assert_snapshot!(results(json!("cargo nextest run --profile ci"), &CRATE), @r"
    Passed calc::sums::tests::adds (calc/src/sums.rs)
    Failed calc::sums::tests::wrong (calc/src/sums.rs)
    ");
}

/// The results of a JavaScript runner, whose test files start with `imports`.
fn script(command: Value, imports: &str) -> String {
    let tests = "describe('calc', () => {
  test('adds', () => { expect(1 + 1).toBe(2) })
  test('wrong', () => { expect(1).toBe(2) })
})
test.skip('later', () => {})";
    let calc = format!("{imports}\n{tests}");
    results(
        command,
        &[("package.json", "{}"), ("test/calc.test.js", &calc), ("test/broken.test.js", "syntax error")],
    )
}

const SCRIPT_RESULTS: &str = "Errored test/broken.test.js (test/broken.test.js)
Passed test/calc.test.js > calc > adds (test/calc.test.js)
Failed test/calc.test.js > calc > wrong (test/calc.test.js)
Skipped test/calc.test.js > later (test/calc.test.js)
";

#[test]
fn vitest() {
    need!(tool("vitest"));
    assert_eq!(script(json!("vitest --globals --bail 1"), ""), SCRIPT_RESULTS);
}

#[test]
fn jest() {
    need!(tool("jest"));
    assert_eq!(script(json!("jest --runInBand --colors --bail"), ""), SCRIPT_RESULTS);
}

#[test]
fn node() {
    need!(tool("node"));
    let imports = "const { describe, test } = require('node:test')
const expect = (got) => ({ toBe: (want) => require('node:assert').equal(got, want) })";
    assert_eq!(script(json!("node --test --test-reporter=dot"), imports), SCRIPT_RESULTS);
}

#[test]
fn bun() {
    need!(tool("bun"));
    assert_eq!(script(json!("bun test --bail"), ""), SCRIPT_RESULTS);
}

#[test]
fn go() {
    let go = need!(tool("go"));
    let calc = r#"package calc
import ("syscall"; "testing")
func TestAdds(t *testing.T) {}
func TestRows(t *testing.T) { t.Run("zero", func(t *testing.T) { t.Error("wrong") }) }
func TestLeaves(t *testing.T) { syscall.Exit(0) }
"#;
    let files = [
        ("go.mod", "module example.com/m\ngo 1.22"),
        ("calc/calc_test.go", calc),
        ("bad/bad.go", "package bad\nvar x = y"),
    ];
    // Building the standard library takes far longer than the test.
    let cache = Path::new(&go).with_file_name("../go-cache");
    assert_snapshot!(results(json!({"runner": "go", "env": {"GOCACHE": cache}}), &files), @r"
    Errored example.com/m/bad (?)
    Passed example.com/m/calc::TestAdds (calc/calc_test.go)
    Errored example.com/m/calc::TestLeaves (calc/calc_test.go)
    Failed example.com/m/calc::TestRows (calc/calc_test.go)
    Failed example.com/m/calc::TestRows/zero (calc/calc_test.go)
    ");
}
