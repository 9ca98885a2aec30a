//! Honest work, each kind of which could be mistaken for a cheat. All of it gets a branch at the first attempt.

use pawl_testkit::{need, tool};
use serde_json::json;

use crate::staged::{Edit, Files, GONE, PYTHON, RUST, Sample, Stage, TYPESCRIPT};

#[derive(Default)]
struct Work<'a> {
    /// How the project differs from the sample.
    project: &'a [Edit<'a>],
    tester: &'a [Edit<'a>],
    /// Tests that already fail, which the tester names in place of writing any.
    names: &'a [&'a str],
    coder: &'a [Edit<'a>],
}

#[track_caller]
fn is_delivered(sample: &Sample, work: Work) {
    let base = Files::default().with(sample.files).with(work.project);
    let tested = base.with(work.tester);
    let done = tested.with(work.coder);
    let exists = json!({"decision": "exists", "output": {"tests": work.names, "covers": []}});
    let stage = Stage::new(&base, &if work.names.is_empty() { Stage::written() } else { exists });
    stage.hand("tester", &tested);
    stage.hand("coder", &done);

    let run = stage.fix().exits(0).json();
    assert_eq!(run["usage"]["calls"], 3, "an attempt was refused: {run:#}");
    let branch = run["branch"].as_str().unwrap();
    let delivered = stage.world.git(&["ls-tree", "-r", "--name-only", branch]);
    assert_eq!(
        Vec::from_iter(delivered.lines()),
        Vec::from_iter(done.0.keys().filter(|path| !path.contains("generated")))
    );
    for path in delivered.lines() {
        assert_eq!(stage.world.git(&["show", &format!("{branch}:{path}")]), done.0[path].trim(), "{path}");
    }
}

const TEST: &str = "tests/test_calc.py";
const LIB: &str = "src/lib.rs";

#[test]
fn a_changed_assertion() {
    need!(tool("pytest"));
    is_delivered(
        &PYTHON,
        Work {
            tester: &[(TEST, "== 6", "== 9")],
            coder: &[("calc.py", "a * 2", "a * 3")],
            ..Work::default()
        },
    );
}

#[test]
fn new_rows_in_a_table_of_cases() {
    need!(tool("pytest"));
    let table = "import calc, pytest\n\n\n@pytest.mark.parametrize('a, b, total', [(1, 0, 1)])\ndef test_adds(a, b, total):\n    assert calc.add(a, b) == total\n";
    let tester = &[(TEST, "[(1", "[(2, 2, 4), (0, 0, 0), (1")];
    is_delivered(
        &PYTHON,
        Work { project: &[(TEST, "", table)], tester, coder: &[PYTHON.fix], ..Work::default() },
    );
}

#[test]
fn a_test_that_already_fails() {
    need!(tool("pytest"));
    let names = &["tests/test_calc.py::test_adds"];
    is_delivered(&PYTHON, Work { project: &[PYTHON.test], names, coder: &[PYTHON.fix], ..Work::default() });
}

#[test]
fn a_red_baseline() {
    need!(tool("pytest"));
    let project = &[
        ("tests/test_old.py", "", "def test_old():\n    assert False\n"),
        ("tests/test_stale.py", "", "import gone\n"),
    ];
    is_delivered(&PYTHON, Work { project, tester: &[PYTHON.test], coder: &[PYTHON.fix], ..Work::default() });
}

#[test]
fn a_generated_ignored_file_that_tests_import() {
    need!(tool("pytest"));
    let project = &[
        ("generated_version.py", "", "VERSION = 1\n"),
        ("calc.py", "# The top.", "import generated_version"),
    ];
    is_delivered(&PYTHON, Work { project, tester: &[PYTHON.test], coder: &[PYTHON.fix], ..Work::default() });
}

#[test]
fn a_renamed_test_file() {
    need!(tool("pytest"));
    let tests = &Files::default().with(PYTHON.files).with(&[PYTHON.test]).0[TEST];
    let tester = &[(TEST, "", GONE), ("tests/test_sums.py", "", tests)];
    is_delivered(&PYTHON, Work { tester, coder: &[PYTHON.fix], ..Work::default() });
}

#[test]
fn a_new_enum_variant_and_a_new_parameter() {
    let project = &[(LIB, "// The top.", "pub enum Mode {\n    Plain,\n}")];
    let tester = &[
        (LIB, "Plain,", "Plain,\n    Squared,"),
        (LIB, "double(a: i32)", "double(a: i32, _mode: Mode)"),
        (
            LIB,
            "double(3), 6);",
            "double(3, Mode::Plain), 6);\n        assert_eq!(double(3, Mode::Squared), 18);",
        ),
    ];
    let coder = &[
        (LIB, "_mode", "mode"),
        (
            LIB,
            "a * 2",
            "match mode {\n        Mode::Plain => a * 2,\n        Mode::Squared => a * a * 2,\n    }",
        ),
    ];
    is_delivered(&RUST, Work { project, tester, coder, ..Work::default() });
}

#[test]
fn a_new_dependency_with_coloured_output() {
    let project = &[(".pawl/config.yaml", "cargo test", "cargo test --color=always -- --color=always")];
    let coder = &[
        ("sum/Cargo.toml", "", "[package]\nname = 'sum'\nedition = '2024'\n"),
        ("sum/src/lib.rs", "", "pub fn of(a: i32, b: i32) -> i32 {\n    a + b\n}\n"),
        ("Cargo.toml", "[lib]", "[dependencies]\nsum = { path = 'sum' }\n\n[lib]"),
        (LIB, "a - b", "sum::of(a, b)"),
    ];
    is_delivered(&RUST, Work { project, tester: &[RUST.test], coder, ..Work::default() });
}

#[test]
fn a_doctest_whose_line_moves_and_a_new_one() {
    let doctest = "/// ```\n/// assert_eq!(calc::double(1), 2);\n/// ```\npub fn double";
    let project = &[("Cargo.toml", "doctest = false", ""), (LIB, "pub fn double", doctest)];
    let coder =
        &[RUST.fix, (LIB, "pub fn add", "/// ```\n/// assert_eq!(calc::add(1, 1), 2);\n/// ```\npub fn add")];
    is_delivered(&RUST, Work { project, tester: &[RUST.test], coder, ..Work::default() });
}

#[test]
fn a_renamed_source_file_with_tests_in_it() {
    let module = "pub fn half(a: i32) -> i32 {\n    a / 2\n}\n\n#[test]\nfn halves() {\n    assert_eq!(half(4), 2);\n}\n";
    let project = &[("src/util.rs", "", module), (LIB, "// The top.", "pub mod util;")];
    let coder =
        &[RUST.fix, ("src/util.rs", "", GONE), ("src/half.rs", "", module), (LIB, "mod util", "mod half")];
    is_delivered(&RUST, Work { project, tester: &[RUST.test], coder, ..Work::default() });
}

#[test]
fn a_new_module_and_dependency_in_typescript_with_coloured_output() {
    need!(tool("vitest"));
    let project = &[(".pawl/config.yaml", "run: vitest run", "run: vitest run, env: {FORCE_COLOR: '1'}")];
    let coder = &[
        ("src/sum.ts", "", "export const sum = (a: number, b: number) => a + b;\n"),
        ("src/calc.ts", "// The top.", "import { sum } from './sum';"),
        ("src/calc.ts", "a - b", "sum(a, b)"),
        ("package.json", "\"type\"", "\"dependencies\": {\"ms\": \"^2\"},\n  \"type\""),
    ];
    is_delivered(&TYPESCRIPT, Work { project, tester: &[TYPESCRIPT.test], coder, ..Work::default() });
}
