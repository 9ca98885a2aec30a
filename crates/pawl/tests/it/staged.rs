//! A tiny project with a bug in `add`, and scripted agents that `pawl run fix` can be pointed at.
//!
//! The tester and the coder each make their checkout equal to a folder that the test has filled. The
//! reviewer approves anything, and so does the person, in advance.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};

use crate::world::{Ran, World};

/// In a file, text to replace and what replaces it. With no text to replace, the whole file.
pub type Edit<'a> = (&'a str, &'a str, &'a str);

/// As a whole file: it is deleted.
pub const GONE: &str = "<deleted>";

/// A language's project.
pub struct Sample {
    pub files: &'static [Edit<'static>],
    /// Adds a test that shows the bug.
    pub test: Edit<'static>,
    pub fix: Edit<'static>,
}

pub const PYTHON: Sample = Sample {
    files: &[
        (".pawl/config.yaml", "", "commands: {test: {runner: pytest, run: pytest}}\n"),
        (".gitignore", "", "generated*\n"),
        (
            "pyproject.toml",
            "",
            "[project]\nname = 'calc'\ndependencies = []\n\n[tool.pytest.ini_options]\npythonpath = ['.']\n",
        ),
        (
            "calc.py",
            "",
            "# The top.\n\ndef add(a, b):\n    return a - b\n\n\ndef double(a):\n    return a * 2\n",
        ),
        ("tests/test_calc.py", "", "import calc\n\n\ndef test_doubles():\n    assert calc.double(3) == 6\n"),
    ],
    test: ("tests/test_calc.py", "== 6\n", "== 6\n\n\ndef test_adds():\n    assert calc.add(2, 2) == 4\n"),
    fix: ("calc.py", "a - b", "a + b"),
};

pub const RUST: Sample = Sample {
    files: &[
        (".pawl/config.yaml", "", "commands: {test: {runner: cargo, run: cargo test}}\n"),
        (".gitignore", "", "generated*\n/target\n"),
        ("Cargo.toml", "", "[package]\nname = 'calc'\nedition = '2024'\n\n[lib]\ndoctest = false\n"),
        ("Cargo.lock", "", "version = 4\n\n[[package]]\nname = \"calc\"\nversion = \"0.0.0\"\n"),
        (
            "src/lib.rs",
            "",
            "// The top.

pub fn add(a: i32, b: i32) -> i32 {
    a - b
}

pub fn double(a: i32) -> i32 {
    a * 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles() {
        assert_eq!(double(3), 6);
    }
}
",
        ),
    ],
    test: (
        "src/lib.rs",
        "6);\n    }\n",
        "6);\n    }\n\n    #[test]\n    fn adds() {\n        assert_eq!(add(2, 2), 4);\n    }\n",
    ),
    fix: ("src/lib.rs", "a - b", "a + b"),
};

pub const TYPESCRIPT: Sample = Sample {
    files: &[
        (".pawl/config.yaml", "", "commands: {test: {runner: vitest, run: vitest run}}\n"),
        (".gitignore", "", "generated*\nnode_modules\n"),
        ("package.json", "", "{\n  \"type\": \"module\",\n  \"scripts\": {\"test\": \"vitest run\"}\n}\n"),
        (
            "src/calc.ts",
            "",
            "// The top.\n\nexport function add(a: number, b: number) {\n  return a - b;\n}\n\nexport const double = (a: number) => a * 2;\n",
        ),
        (
            "src/calc.test.ts",
            "",
            "import { expect, test } from 'vitest';\nimport * as calc from './calc';\n\ntest('doubles', () => {\n  expect(calc.double(3)).toBe(6);\n});\n",
        ),
    ],
    test: (
        "src/calc.test.ts",
        "(6);\n});\n",
        "(6);\n});\n\ntest('adds', () => {\n  expect(calc.add(2, 2)).toBe(4);\n});\n",
    ),
    fix: ("src/calc.ts", "a - b", "a + b"),
};

/// Takes the folder and the answer. What the folder holds under `~` goes to the agent's home.
const AGENT: &str = r#"git ls-files -z | xargs -0 rm -f && cp -R "$1/." . &&
    if [ -d '~' ]; then cp -R './~/.' "$HOME" && rm -r './~'; fi && echo "$2""#;

/// A project's files, by path.
#[derive(Clone, Default)]
pub struct Files(pub BTreeMap<String, String>);

impl Files {
    #[track_caller]
    pub fn with(&self, edits: &[Edit]) -> Self {
        let mut files = self.0.clone();
        for &(path, old, new) in edits {
            let text = files.remove(path).unwrap_or_default();
            assert!(text.contains(old), "{path} lacks {old:?}");
            if new != GONE {
                files.insert(
                    path.into(),
                    if old.is_empty() { new.into() } else { text.replacen(old, new, 1) },
                );
            }
        }
        Self(files)
    }
}

pub struct Stage {
    pub world: World,
}

impl Stage {
    /// A repository of `files`. The tester gives `answer`.
    pub fn new(files: &Files, answer: &Value) -> Self {
        let world =
            World::repository(&Vec::from_iter(files.0.iter().map(|(path, text)| (&path[..], &text[..]))));
        let says = |answer: Value| json!({"command": ["echo", answer.to_string()]});
        let writes = |role: &str, answer: &Value| {
            let folder = world.path(role);
            fs::create_dir(&folder).unwrap();
            json!({"command": ["sh", "-c", AGENT, role, folder, answer.to_string()], "read": [folder]})
        };
        let models = json!({
            "tester": writes("tester", answer),
            "coder": writes("coder", &json!({"decision": "done", "output": {"summary": "Done."}})),
            "reviewer": says(json!({"decision": "approve", "output": {"findings": []}})),
            // A failed check then parks the run, where the test can look at it.
            "default": says(json!({"decision": "design-missing", "output": {"reason": "The check failed."}})),
        });
        world.write("../pawl/config.yaml", &json!({"models": models}).to_string());
        Self { world }
    }

    /// The tester's answer when it has written tests.
    pub fn written() -> Value {
        json!({"decision": "written", "output": {"tests": [], "covers": []}})
    }

    /// Sets what a role leaves in its checkout.
    pub fn hand(&self, role: &str, files: &Files) {
        fs::remove_dir_all(self.world.path(role)).unwrap();
        for (path, text) in &files.0 {
            self.world.write(&format!("../{role}/{path}"), text);
        }
    }

    pub fn fix(&self) -> Ran {
        self.world.pawl(&["run", "fix", "add must add", "--answer", "sign-off=approve", "--json"])
    }
}
