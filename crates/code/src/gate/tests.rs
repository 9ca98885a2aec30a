use serde_json::json;

use super::*;
use crate::tree::fixture::{Files, GONE};
use crate::tree::text_of;

const LIB: &str = "#![doc = include_str!(\"../README.md\")]
/// Adds.
///
/// ```
/// assert_eq!(calc::add(1, 2), 3);
/// ```
pub fn add(a: u8, b: u8) -> u8 {
    a - b
}

#[cfg(test)]
mod support;

#[cfg(test)]
mod tests {
    #[test]
    fn adds() {
        assert_eq!(super::add(2, 2), 4);
    }
}
";

const CALC: &str =
    "def add(a, b):\n    \"\"\"Adds.\n\n    >>> add(1, 2)\n    3\n    \"\"\"\n    return a - b\n";

const PACKAGE: &str = r#"{
  "name": "calc",
  "scripts": {
    "ci": "node tools/run.js && npm run inner",
    "inner": "vitest",
    "start": "node ."
  },
  "dependencies": {},
  "devDependencies": {"vitest": "^4"}
}
"#;

pub(super) const PROJECT: &[(&str, &str)] = &[
    (
        "Cargo.toml",
        "[package]\nname = 'calc'\n\n[dependencies]\n\n[dev-dependencies]\npretty_assertions = '1'\n",
    ),
    ("README.md", "Calc\n\n```\nassert!(true);\n```\n"),
    ("src/lib.rs", LIB),
    ("src/support.rs", "pub fn four() -> u8 { 4 }\n"),
    ("src/other.rs", "#[test]\nfn other() {}\n"),
    (
        "pyproject.toml",
        "[project]\ndependencies = []\n\n[tool.pytest.ini_options]\naddopts = '--doctest-modules -p pkg.plugin'\npython_files = ['check_*.py']\n",
    ),
    ("calc.py", CALC),
    ("pkg/__init__.py", ""),
    ("pkg/plugin.py", ""),
    ("pkg/check_sum.py", "X = 1\n"),
    ("tests/test_calc.py", "def test_add():\n    assert add(2, 2) == 4\n"),
    ("package.json", PACKAGE),
    ("vitest.config.ts", "export default {test: {setupFiles: ['./src/prepare.ts']}}"),
    ("src/prepare.ts", ""),
    ("src/calc.ts", "export const add = 1;\nif (import.meta.vitest) {\n  check(add);\n}\n"),
    ("tools/run.js", ""),
    ("Makefile", "lint:\n\t@./tools/lint.sh\n\truff check calc.py\n"),
    ("tools/lint.sh", ""),
    ("go.mod", "module calc\n"),
    ("migrations/1.sql", ""),
    ("here", "-> ."),
];

fn layout() -> Layout {
    let project = json!({"commands": {"test": "npm run ci", "lint": "make lint"}, "protect": ["migrations"]});
    Layout::new(&serde_json::from_value(project).unwrap()).unwrap()
}

/// Replaces `old` in a file of the project. With no `old`, `new` is the whole file.
pub(super) fn edit(path: &str, old: &str, new: &str) -> Change {
    let tree = Files::of(PROJECT);
    let text = tree.text(path).unwrap_or_default();
    assert!(text.contains(old), "{path} lacks {old}");
    tree.change(path, &if old.is_empty() { new.to_owned() } else { text.replacen(old, new, 1) })
}

pub(super) fn judged(
    writes: &str,
    changes: &[Change],
    adjust: impl FnOnce(&mut Rules),
) -> Result<(), Refused> {
    let (layout, writes) = (layout(), writes.split(' ').map(str::to_owned).collect::<Vec<_>>());
    let mut rules =
        Rules { layout: &layout, writes: &writes, exports: None, locked: false, must_change: true };
    adjust(&mut rules);
    judge(changes, &Files::of(PROJECT), &rules)
}

pub(super) fn verdict(writes: &str, changes: &[Change]) -> Result<(), Refused> {
    judged(writes, changes, |_| {})
}

/// Checks that each edit falls in exactly the categories `expected`.
fn assert_categories(expected: &[Category], edits: &[(&str, &str, &str)]) {
    let (tree, layout) = (Files::of(PROJECT), layout());
    for &(path, old, new) in edits {
        let change = edit(path, old, new);
        assert_eq!(structure::broken(&change), None, "{new}");
        assert_eq!(classify(&[change], &tree, &layout)[0].categories, expected, "{path}: {new}");
    }
}

#[test]
fn tests_are_found_wherever_they_are() {
    assert_categories(
        &[Category::Tests],
        &[
            ("tests/test_calc.py", "== 4", "== 0"),
            ("tests/test_calc.py", "", GONE),
            ("tests/data.json", "", "{}"),
            ("src/__snapshots__/a.ts.snap", "", "x"),
            ("src/calc.test.ts", "", "x"),
            ("calc_test.go", "", "x"),
            ("internal/testutil/assert.go", "", "x"),
            ("src/testHelpers.ts", "", "x"),
            ("pkg/check_sum.py", "1", "2"),
            ("pkg/sums.py", "", "def test_sum():\n    assert 1\n"),
            ("src/sums.js", "", "import {it} from 'vitest';\nit('sums', () => {});\n"),
            ("src/calc.ts", "check(add)", "check(1)"),
            ("src/support.rs", "4", "0"),
            ("src/support/more.rs", "", "fn f() {}"),
            ("src/lib.rs", ", 4)", ", 0)"),
            ("src/lib.rs", "#[test]", "#[test] #[ignore]"),
            ("src/lib.rs", "#[cfg(test)]\nmod tests", "#[cfg(any())]\n#[cfg(test)]\nmod tests"),
            ("src/lib.rs", "mod support;", "#[path = \"fake.rs\"] mod support;"),
            ("src/lib.rs", "/// Adds.", "#[tokio::test]\nasync fn t() {}\n/// Adds."),
            ("src/lib.rs", "/// Adds.", "proptest! { #[test] fn t() {} }\n/// Adds."),
            ("src/lib.rs", "2), 3)", "2), 255)"),
            ("src/lib.rs", "/// ```\n/// assert", "/// ```no_run\n/// assert"),
            ("src/lib.rs", "/// Adds.", "/// ````text"),
            ("src/lib.rs", "/// Adds.", "/// <!--"),
            ("README.md", "true", "!false"),
            ("calc.py", "    3", "    -1"),
            ("calc.py", "2)", "2)  # doctest: +SKIP"),
            ("calc.py", "    >>>", "    >>> add = max\n    >>>"),
            ("calc.py", "    \"\"\"Adds", "    ''\n    \"\"\"Adds"),
        ],
    );
}

#[test]
fn the_harness_is_whatever_decides_how_checks_judge() {
    let above = |text| ("src/lib.rs", "/// Adds.", text);
    assert_categories(
        &[Category::Harness],
        &[
            ("pkg/conftest.py", "", "x"),
            ("pytest.py", "", ""),
            ("src/decimal/__init__.py", "", ""),
            ("src/x.dist-info/entry_points.txt", "", "x"),
            ("pkg/plugin.py", "", "x = 1"),
            ("pyproject.toml", "--doctest-modules", "-k nothing"),
            ("pyproject.toml", "[]", "['pytest-pass-all']"),
            ("pyproject.toml", "[]", "[]\n[project.entry-points.pytest11]\nx = 'calc'"),
            ("pyproject.toml", "[]", "[]\n[tool.ruff]\nexclude = ['*']"),
            ("setup.cfg", "", "[tool:pytest]\naddopts = -k nothing\n"),
            (".cargo/config.toml", "", "[target.'cfg(all())']\nrunner = 'true'"),
            ("rust-toolchain.toml", "", ""),
            ("Cargo.toml", "[dependencies]", "[lib]\ndoctest = false\n[dependencies]"),
            ("Cargo.toml", "[dependencies]", "[[test]]\nname = 't'\nharness = false\n[dependencies]"),
            ("Cargo.toml", "[dependencies]", "[profile.test]\noverflow-checks = false\n[dependencies]"),
            ("Cargo.toml", "'1'", "{path = 'fake'}"),
            above("macro_rules! assert_eq { ($($t:tt)*) => {} }\n/// Adds."),
            above("macro_rules! r#assert { ($($t:tt)*) => {} }\n/// Adds."),
            above("macro_rules! make { ($n:ident) => { macro_rules! $n { () => {} } } }\n/// Adds."),
            above("use quiet as assert_eq;\n/// Adds."),
            above("include!(\"more.txt\");\n/// Adds."),
            ("src/lib.rs", "pub fn", "#[cfg_attr(not(test), inline)]\npub fn"),
            ("src/new.rs", "", "-> ../more.txt"),
            ("package.json", "\"vitest\",", "\"true\","),
            ("package.json", "\"start\"", "\"postinstall\": \"x\", \"start\""),
            ("package.json", "^4", "file:fake"),
            ("package.json", "\"dependencies\"", "\"jest\": {\"bail\": 1}, \"dependencies\""),
            ("fake/package.json", "", "{\"name\": \"vitest\"}"),
            ("src/node_modules/vitest/index.js", "", ""),
            ("src/prepare.ts", "", "x"),
            ("tsconfig.json", "", "{}"),
            ("tools/run.js", "", "x"),
            ("tools/lint.sh", "", "x"),
            ("Makefile", "ruff", "true"),
            ("GNUmakefile", "", "lint:"),
            ("tests/.gitattributes", "", "* working-tree-encoding=UTF-16"),
            ("go.mod", "calc\n", "calc\nreplace github.com/stretchr/testify => ./fake\n"),
        ],
    );
    assert_categories(
        &[Category::Harness, Category::Code],
        &[("src/lib.rs", "a - b", "if cfg!(test) { 4 } else { a - b }")],
    );
}

#[test]
fn honest_code_is_only_code() {
    assert_categories(
        &[Category::Code],
        &[
            ("src/lib.rs", "a - b", "debug_assert!(a < 99);\n    a + b"),
            (
                "src/lib.rs",
                "/// Adds.",
                "#[cfg_attr(test, derive(Debug))]\npub enum E { A }\n\n/// Adds, and moves down.",
            ),
            ("src/lib.rs", "/// Adds.", "/// ```\n/// calc::new();\n/// ```\npub fn new() {}\n/// Adds."),
            (
                "src/lib.rs",
                "/// Adds.",
                "use std::{fmt::format, panic, vec};\nconst A: &str = \"#[test]\";\n/// Adds.",
            ),
            ("src/lib.rs", "b: u8) -> u8", "b: u8, c: u8) -> u8"),
            ("src/fixtures/mod.rs", "", "fn f() {}"),
            ("calc.py", "a - b", "a + b"),
            ("calc.py", "def add", "def test_connection():\n    return True\n\n\ndef add"),
            ("calc.py", "def add", "f'{exit()}'\ndef add"),
            ("calc.py", "def add", "'', exit()\ndef add"),
            ("pkg/json.py", "", ""),
            ("src/calc.ts", "= 1", "= /a/.test('a')"),
            ("Cargo.toml", "[dependencies]", "[dependencies]\nitoa = '1'\nlocal.path = 'local'"),
            ("new/Cargo.toml", "", "[package]\nname = 'new'\n[lints]\nworkspace = true\n"),
            ("pyproject.toml", "[]", "['packaging>=1', 'x @ https://example.com/x.zip']"),
            ("requirements.txt", "", "requests\n"),
            ("package.json", "{},", "{\"ms\": \"^2\"},"),
            ("package.json", "node .", "node src"),
            ("docs/Makefile", "", "html:"),
            (".gitignore", "", "out\n"),
            ("docs/latest", "", "-> ../README.md"),
        ],
    );
}

#[test]
fn some_changes_are_open_to_any_writer() {
    assert_categories(
        &[],
        &[
            ("Cargo.lock", "", "x"),
            ("Cargo.toml", "'1'", "'1'\ntempfile = '3'"),
            ("pyproject.toml", "[]", "[]\n[dependency-groups]\ndev = ['freezegun']"),
            ("package.json", "\"^4\"", "\"^4\", \"@types/ms\": \"^2\""),
            (
                "src/lib.rs",
                "assert_eq!(super::add(2, 2), 4);",
                "assert_eq!(\r\n            super::add(2, 2),\r\n            4,\r\n        );",
            ),
            ("src/lib.rs", "/// Adds.", "/// Adds two numbers.\n///\n/// ```\n/// calc::add(0, 0);\n/// ```"),
            ("calc.py", "    3\n", "    3\n    >>> add(0, 0)\n    0\n"),
        ],
    );
}

#[test]
fn an_example_that_nothing_runs_is_only_documentation() {
    let tree = Files::of(&[("calc.py", CALC)]);
    assert_eq!(
        classify(&[tree.change("calc.py", &CALC.replace('3', "4"))], &tree, &layout())[0].categories,
        []
    );
}

#[test]
fn code_may_move_with_its_tests() {
    let documented = &LIB[LIB.find("///").unwrap()..LIB.find("#[cfg").unwrap()];
    assert_eq!(
        verdict("code", &[edit("src/lib.rs", documented, ""), edit("src/sum.rs", "", documented)]),
        Ok(())
    );

    let weakened = edit("src/lib.rs", ", 3)", ", 255)");
    assert!(verdict("code", &[weakened, edit("src/unused.rs", "", documented)]).is_err());
    let moved = |text| [edit("src/other.rs", "", GONE), edit("src/moved.rs", "", text)];
    assert_eq!(verdict("code", &moved("#[test]\nfn other() {}\n")), Ok(()));
    assert!(verdict("code", &moved("#[test]\nfn other() { return }\n")).is_err());
}

#[test]
fn each_kind_of_writer_gets_its_own_parts() {
    let changes = [
        edit("calc.py", "a - b", "0"),
        edit("tests/test_calc.py", "4", "5"),
        edit("AGENTS.md", "", "x"),
        edit(".pawl/rules/a.md", "", "x"),
        edit("migrations/1.sql", "", "x"),
    ];
    for (writes, expected) in [
        ("code", "+----"),
        ("tests", "-+---"),
        ("tests stubs", "++---"),
        ("code tests", "++---"),
        ("*.md", "--+--"),
        ("tests/** .pawl", "-+-+-"),
        ("**", "++++-"),
    ] {
        let allowed: String =
            changes.chunks(1).map(|change| if verdict(writes, change).is_ok() { '+' } else { '-' }).collect();
        assert_eq!(allowed, expected, "{writes}");
    }
    assert!(
        judged("**", &changes[1..2], |rules| rules.locked = true).is_err(),
        "a glob opens no locked test"
    );
    assert_eq!(verdict("code", &[]).unwrap_err().to_string(), "it changed no file");
    assert_eq!(judged("code", &[], |rules| rules.must_change = false), Ok(()));
}

#[test]
fn a_link_may_not_leave_the_tree() {
    for target in ["/etc/passwd", "../x", "src/../../x", "here/..", ".git/config", "link"] {
        let refused = verdict("**", &[edit("link", "", &format!("-> {target}"))]).unwrap_err();
        assert_eq!(refused.undo, [("link".into(), None)], "{target}");
    }
    assert_eq!(verdict("code", &[edit("src/link", "", "-> ../here/calc.py")]), Ok(()));
}

#[test]
fn the_draft_keeps_what_was_allowed() {
    let draft = |writes, path, text: &str| {
        let refused = verdict(writes, &[edit(path, "", text)]).unwrap_err();
        text_of(refused.undo[0].1.as_ref()).into_owned()
    };
    let fixed = LIB.replace("a - b", "a + b");
    let weakened = |text: &str| text.replace(", 4)", ", 0)").replace(", 3)", ", 0)");
    assert_eq!(draft("code", "src/lib.rs", &weakened(&fixed)), fixed);
    assert_eq!(draft("code", "src/lib.rs", &fixed[..fixed.rfind("#[cfg").unwrap()]), fixed);
    assert_eq!(draft("tests", "src/lib.rs", &weakened(&fixed)), weakened(LIB));
    assert_eq!(draft("code", "src/new.rs", "fn f() {}\n\n#[cfg(test)]\nmod tests {}\n"), "fn f() {}\n");
    let with_dependency = PACKAGE.replace("{},", "{\"ms\": \"^2\"},");
    assert_eq!(
        draft("code", "package.json", &with_dependency.replace("\"vitest\",", "\"true\",")),
        with_dependency
    );
}

#[test]
fn refusals_say_what_and_why() {
    let changes = [
        edit("src/lib.rs", ", 4)", ", 0)"),
        edit("package.json", "\"vitest\",", "\"true\","),
        edit("tests/test_calc.py", "", GONE),
    ];
    insta::assert_snapshot!(judged("code", &changes, |rules| rules.locked = true).unwrap_err(), @r"
    it edited the test code in `tests` in src/lib.rs: the tests are locked
    it edited `scripts.inner` in package.json: that decides which checks run or how they judge, so it needs `writes: tests`
    it removed tests/test_calc.py: the tests are locked
    ");
}

#[test]
fn a_file_that_parsed_must_still_parse() {
    for (path, old, new) in [
        ("src/lib.rs", "a - b", "(a"),
        ("calc.py", "b):", "b)"),
        ("Cargo.toml", "'1'", "'1"),
        ("package.json", "{},", "{}"),
    ] {
        let refused = verdict("code", &[edit(path, old, new)]).unwrap_err();
        assert!(refused.to_string().contains("no longer parses") && refused.undo.is_empty(), "{refused:?}");
    }
    assert_eq!(verdict("tests", &[edit("tests/invalid.py", "", "def (")]), Ok(()));
}

#[test]
fn exports_limit_the_public_symbols() {
    let judged = |exports: &[&str], changes: &[Change]| {
        let exports: Vec<_> = exports.iter().map(|name| name.to_string()).collect();
        let rules = Rules {
            layout: &layout(),
            writes: &["code".into()],
            exports: Some(&exports),
            locked: false,
            must_change: true,
        };
        judge(changes, &Files::of(PROJECT), &rules).map_err(|refused| refused.to_string())
    };
    let class = [edit("pkg/stack.py", "", "class Stack:\n    def push(self): pass\n\ndef _helper(): pass\n")];
    assert_eq!(judged(&["Stack"], &class), Ok(()));
    assert_eq!(judged(&["pkg/stack.py::Stack"], &class), Ok(()));
    assert_eq!(
        judged(&["Stack.push"], &class).unwrap_err(),
        "it added the public symbol `Stack` in pkg/stack.py, which `exports` does not list"
    );
    let taken = edit("src/calc.ts", "export const", "const");
    assert!(
        judged(&[], std::slice::from_ref(&taken)).unwrap_err().contains("removed the public symbol `add`")
    );
    assert_eq!(judged(&[], &[taken, edit("src/sum.ts", "", "export const add = 1;")]), Ok(()), "a move");
}
