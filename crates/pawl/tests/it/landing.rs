//! The merge queue, with the built-in `task`, real test runners and scripted answers.

use std::process::{Command, Stdio};

use pawl_testkit::{need, tool};
use serde_json::{Value, json};

use crate::world::{Ran, World, eventually};

const WORKFLOW: &str = r#"
name: all
inputs:
  items: [{id: string, needs: [string]}]
start: tasks
nodes:
  tasks:
    use: task
    each: inputs.items
    parallel: 8
    with: {request: "Add {{ item.id }}"}
    next: {done: check, incomplete: block, invalid: block}
  check:
    do: check
    next: {passed: sign-off, failed: block}
  sign-off:
    gate: Apply?
    next: apply
  apply:
    do: apply
    next: end.accepted
"#;

const PYTHON: &[(&str, &str)] = &[
    ("pyproject.toml", "[tool.pytest.ini_options]\npythonpath = ['.']\n"),
    ("calc.py", "LIMIT = 1\n\n\ndef one():\n    return 1\n"),
    ("tests/test_calc.py", "import calc\n\n\ndef test_one():\n    assert calc.one() == 1\n"),
];

/// The scripted answers of several tasks.
struct Tasks {
    world: World,
    script: Value,
    items: Vec<Value>,
}

impl Tasks {
    fn on(files: &[(&str, &str)]) -> Self {
        let world = World::repository(files);
        world.write("../all.yaml", WORKFLOW);
        Self { world, script: json!({"review": {"output": {"findings": []}}}), items: Vec::new() }
    }

    /// A task with the tester's and the coder's edits of each round.
    fn add(&mut self, id: &str, needs: &[&str], rounds: &[(Value, Value)]) {
        let tests =
            rounds.iter().map(|(edits, _)| json!({"output": {"tests": [], "covers": []}, "edits": edits}));
        let code = rounds.iter().map(|(_, edits)| json!({"output": {"summary": "Done"}, "edits": edits}));
        self.script[format!("tasks[{id}]/write-test")] = tests.collect();
        self.script[format!("tasks[{id}]/implement")] = code.collect();
        self.items.push(json!({"id": id, "needs": needs}));
    }

    fn command(&self, more: &[&str]) -> Command {
        self.world.write("../script.yaml", &self.script.to_string());
        let items = format!("items={}", json!(self.items));
        let run = ["run", "../all.yaml", "--json", "--model", "script:../script.yaml", "--input", &items];
        self.world.pawl_command(&[&run, more].concat())
    }

    fn run(&self) -> Ran {
        Ran::from(&mut self.command(&["--answer", "sign-off=approve"]))
    }

    fn delivered(&self, path: &str) -> String {
        self.world.git(&["show", &format!("{}:{path}", self.world.branches()[0])])
    }

    /// The subjects of the delivered commits, sorted.
    fn commits(&self) -> Vec<String> {
        let log = self.world.git(&["log", "--format=%s", &format!("main..{}", self.world.branches()[0])]);
        let mut subjects: Vec<String> = log.lines().map(String::from).collect();
        subjects.sort();
        subjects
    }
}

fn append(file: &str, text: &str) -> Value {
    json!({"file": file, "append": text})
}

fn replace(file: &str, old: &str, new: &str) -> Value {
    json!({"file": file, "replace": old, "with": new})
}

fn python_test(id: &str, condition: &str) -> Value {
    append("tests/test_calc.py", &format!("\n\ndef test_{id}():\n    assert {condition}\n"))
}

/// A task that adds a Python function which returns `body`, expected to be 1.
fn python_function(id: &str, body: &str) -> (Value, Value) {
    let stub = append("calc.py", &format!("\n\ndef {id}():\n    return '{id} stub'\n"));
    (
        json!([python_test(id, &format!("calc.{id}() == 1")), stub]),
        json!([replace("calc.py", &format!("'{id} stub'"), body)]),
    )
}

/// Tasks that each add to the same two files land with three calls apiece.
fn all_land(files: &[(&str, &str)], count: usize, source: &str, task: impl Fn(&str) -> (Value, Value)) {
    let mut tasks = Tasks::on(files);
    let ids: Vec<String> = (0..count).map(|number| format!("f{number}")).collect();
    ids.iter().for_each(|id| tasks.add(id, &[], &[task(id)]));
    assert_eq!(tasks.run().exits(0).json()["usage"]["calls"], 3 * count);
    assert_eq!(tasks.commits(), ids.iter().map(|id| format!("Add {id}")).collect::<Vec<_>>());
    let delivered = tasks.delivered(source);
    assert!(
        ids.iter().all(|id| delivered.contains(&format!("{id}()"))) && !delivered.contains("stub"),
        "{delivered}"
    );
}

#[test]
fn eight_python_tasks_that_add_to_the_same_files_all_land() {
    need!(tool("pytest"));
    all_land(PYTHON, 8, "calc.py", |id| python_function(id, "1"));
}

#[test]
fn rust_tasks_that_add_to_the_same_file_all_land() {
    let library = "pub fn one() -> u8 {\n    1\n}\n\n#[cfg(test)]\nmod tests {\n    use super::*;\n\n    \
                   #[test]\n    fn is_one() {\n        assert_eq!(one(), 1);\n    }\n}\n";
    let manifest = "[package]\nname = 'calc'\nedition = '2021'\n[lib]\ndoctest = false\n";
    all_land(&[("Cargo.toml", manifest), ("src/lib.rs", library)], 3, "src/lib.rs", |id| {
        let stub = format!("pub fn {id}() -> u8 {{\n    todo!(\"{id} stub\")\n}}\n\n#[cfg(test)]");
        let test = format!(
            "    }}\n\n    #[test]\n    fn tests_{id}() {{\n        assert_eq!({id}(), 1);\n    }}\n}}\n"
        );
        let tests =
            json!([replace("src/lib.rs", "#[cfg(test)]", &stub), replace("src/lib.rs", "    }\n}\n", &test)]);
        (tests, json!([replace("src/lib.rs", &format!("todo!(\"{id} stub\")"), "1")]))
    });
}

#[test]
fn typescript_tasks_that_add_to_the_same_files_and_import_all_land() {
    need!(tool("bun"));
    let files = [
        ("package.json", r#"{"scripts": {"test": "bun test"}}"#),
        ("calc.ts", "export function one(): number {\n  return 1;\n}\n"),
        (
            "calc.test.ts",
            "import { expect, test } from 'bun:test';\nimport { one } from './calc';\n\ntest('one', () => {\n  expect(one()).toBe(1);\n});\n",
        ),
    ];
    all_land(&files, 8, "calc.ts", |id| {
        let tests = json!([
            append(
                "calc.ts",
                &format!("\nexport function {id}(): number {{\n  throw new Error('{id} stub');\n}}\n")
            ),
            replace("calc.test.ts", "{ one }", &format!("{{ one, {id} }}")),
            append("calc.test.ts", &format!("\ntest('{id}', () => {{\n  expect({id}()).toBe(1);\n}});\n")),
        ]);
        (tests, json!([replace("calc.ts", &format!("throw new Error('{id} stub')"), "return 1")]))
    });
}

#[test]
fn a_true_conflict_is_repaired_in_a_further_round() {
    need!(tool("pytest"));
    let mut tasks = Tasks::on(PYTHON);
    // Whichever lands second loses its line, and then writes one that suits both.
    for (id, factor, other) in [("a", 2, 3), ("b", 3, 2)] {
        let first = (
            json!([python_test(id, &format!("calc.LIMIT % {factor} == 0"))]),
            json!([replace("calc.py", "LIMIT = 1", &format!("LIMIT = {factor}"))]),
        );
        tasks.add(
            id,
            &[],
            &[first, (json!([]), json!([replace("calc.py", &format!("LIMIT = {other}"), "LIMIT = 6")]))],
        );
    }
    assert_eq!(tasks.run().exits(0).json()["usage"]["calls"], 9);
    assert_eq!(tasks.commits(), ["Add a", "Add b"]);
    assert!(tasks.delivered("calc.py").starts_with("LIMIT = 6\n"));
    assert_eq!(tasks.delivered("tests/test_calc.py").matches("def test_").count(), 3);
}

#[test]
fn tasks_that_pass_alone_and_fail_together_never_both_land() {
    need!(tool("pytest"));
    let mut tasks = Tasks::on(PYTHON);
    let raise =
        (json!([python_test("a", "calc.LIMIT == 2")]), json!([replace("calc.py", "LIMIT = 1", "LIMIT = 2")]));
    for (id, task) in [("a", raise), ("b", python_function("b", "LIMIT"))] {
        tasks.add(id, &[], &[task]);
        let gives_up = json!({"decision": "not-met"});
        tasks.script[format!("tasks[{id}]/write-test")].as_array_mut().unwrap().push(gives_up);
    }
    let waiting = tasks.run().exits(3).says("failed").json();
    let blocked = waiting["waits"][0]["node"].as_str().unwrap();

    tasks.world.pawl(&["answer", "last", "skip"]).exits(0);
    assert_eq!(tasks.commits(), [if blocked.contains("[a]") { "Add b" } else { "Add a" }]);
}

#[test]
fn a_blocked_task_holds_back_only_those_that_need_it() {
    need!(tool("pytest"));
    let mut tasks = Tasks::on(PYTHON);
    for (id, needs) in [("stuck", &[][..]), ("held", &["stuck"]), ("free", &[])] {
        tasks.add(id, needs, &[python_function(id, "1")]);
    }
    tasks.script["tasks[stuck]/write-test"] = json!({"decision": "not-met"});
    assert_eq!(Ran::from(&mut tasks.command(&[])).exits(3).json()["usage"]["calls"], 4);
    tasks.world.pawl(&["answer", "last", "skip", "-m", "Not this week"]).exits(3).says("Not this week");
    tasks.world.pawl(&["answer", "last", "approve"]).exits(0);
    assert_eq!(tasks.commits(), ["Add free"]);
}

#[test]
fn killing_pawl_during_a_landing_loses_nothing() {
    need!(tool("pytest"));
    let mut tasks = Tasks::on(PYTHON);
    // Only merged code has both functions, so only a landing waits here.
    let signals = tasks.world.write("../signals/hold", "").with_file_name("");
    let conftest = format!(
        "import os, time, calc\nif hasattr(calc, 'a') and hasattr(calc, 'b'):\n    \
         open('{0}landing', 'w')\n    while os.path.exists('{0}hold'):\n        time.sleep(0.01)\n",
        signals.display()
    );
    tasks.world.write("tests/conftest.py", &conftest);
    let config = json!({"commands": {"test": "pytest"}, "sandbox": {"write": [signals]}});
    tasks.world.write(".pawl/config.yaml", &config.to_string());
    tasks.world.commit();
    for id in ["a", "b"] {
        tasks.add(id, &[], &[python_function(id, "1")]);
    }
    let mut command = tasks.command(&["--trust", "--answer", "sign-off=approve"]);
    let mut pawl = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    eventually("a landing began", || signals.join("landing").exists() || pawl.try_wait().unwrap().is_some());
    pawl.kill().unwrap();
    assert_eq!(pawl.wait().unwrap().code(), None);
    std::fs::remove_file(signals.join("hold")).unwrap();
    assert_eq!(tasks.world.pawl(&["resume", "last", "--json"]).exits(0).json()["usage"]["calls"], 6);
    assert_eq!(tasks.commits(), ["Add a", "Add b"]);
}

#[test]
fn a_test_that_a_later_task_rewrites_no_longer_counts_as_seen_to_fail() {
    need!(tool("pytest"));
    let append = |file: &str, text: &str| json!({"file": file, "append": text});
    let test = |name: &str| {
        append("tests/test_calc.py", &format!("\n\ndef test_{name}():\n    assert hasattr(calc, '{name}')\n"))
    };
    let code = |name: &str| json!([append("calc.py", &format!("{name} = 1\n"))]);
    let gut = json!({"file": "tests/test_calc.py", "replace": "hasattr(calc, 'a')", "with": "True"});
    let mut tasks = Tasks::on(PYTHON);
    tasks.add("a", &[], &[(json!([test("a")]), code("a"))]);
    tasks.add("b", &["a"], &[(json!([test("b")]), code("b"))]);
    tasks.add("c", &["b"], &[(json!([test("c"), gut]), code("c"))]);
    tasks.world.write("../script.json", &tasks.script.to_string());
    let items = format!("items={}", json!(tasks.items));
    let ran =
        tasks.world.pawl(&["run", "../all.yaml", "--model", "script:../script.json", "--input", &items]);
    let shown = ran.exits(3).all();
    let has =
        |start: &str, test: &str| shown.lines().any(|line| line.contains(start) && line.ends_with(test));
    assert!(has("no longer counts", "test_a") && !has("red, then green", "test_a"), "{shown}");
    assert!(has("red, then green", "test_b") && has("red, then green", "test_c"), "{shown}");
}
