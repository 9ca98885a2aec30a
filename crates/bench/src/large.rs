//! A very large suite, and a very large change to a real source tree, each beside one a tenth of its size.
//!
//! The test runner is a script that only writes pytest's report, so most of the time is pawl's own. GNU `time`
//! takes the peak memory.

use std::fs;

use serde_json::{Value, json};

use crate::Figures;
use crate::scene::{Fallible, Scene};

const TESTS_IN_A_FILE: usize = 100;

/// Takes pytest's arguments and writes its report. `test_adds` fails until the bug is fixed, and a canary always.
const RUNNER: &str = r#"for word; do
    case $word in --junitxml=*) report=${word#*=} ;; ./*) files="$files ${word#./}" ;; esac
done
grep -q 'a + b' calc.py || bug=1
awk -F '[ (]' -v bug="$bug" 'BEGIN { print "<testsuite>" } END { print "</testsuite>"; exit failed }
    /^def test/ { name = $2; module = FILENAME; sub(/.py$/, "", module); sub("/", ".", module); getline
        fails = /assert [0-9]/ || bug && name == "test_adds"; failed = failed || fails
        printf "<testcase classname=\"%s\" name=\"%s\">%s</testcase>\n", module, name, fails ? "<failure/>" : "" }
' ${files:-tests/*.py} > "$report"
"#;

/// Adds a function to one in every `$STEP` of the library's files, and then checks the change and shows it.
const CHANGE: &str = r#"
name: large
inputs: {step: string}
start: edit
nodes:
  edit:
    run: |
      git ls-files 'lib/*.py' | awk "NR % $STEP == 0" | while read -r file; do
        printf '\n\ndef added(a):\n    return a + 1\n' >> "$file"
      done
    env: {STEP: "{{ inputs.step }}"}
    writes: [code, tests]
    verify: [tests]
    next: check
  check: {do: check, next: {passed: mutate, failed: end.rejected}}
  mutate: {do: mutate, with: {min: 0}, next: {killed: end.accepted, survived: end.rejected}}
"#;

/// Takes 5,000 tests and 50,000 through `init`, a `fix`, `show` and `verify`.
pub(crate) fn suite() -> Figures {
    Ok(json!({"tests_5000": fix(5_000)?, "tests_50000": fix(50_000)?}))
}

fn fix(tests: usize) -> Figures {
    let scene = project(tests)?;
    scene.commit()?;
    let test = "import calc\n\n\ndef test_adds():\n    assert calc.add(2, 2) == 4\n";
    let script = json!({
        "write-test": {
            "output": {"tests": ["test_adds"], "covers": []},
            "edits": [{"file": "tests/test_new.py", "write": test}],
        },
        "implement": {
            "output": {"summary": "Done"},
            "edits": [{"file": "calc.py", "replace": "a - b", "with": "a + b"}],
        },
        "review": {"output": {"findings": []}},
    });
    scene.write("../script.yaml", script)?;
    let (init, _) = scene.cost("init", 0)?;
    let (fix, run) =
        scene.cost("run fix add --fresh --model script:../script.yaml --answer sign-off=approve", 0)?;
    let (show, shown) = scene.cost("show last", 0)?;
    expect(node(&shown, "task/check")["counts"]["passed"] == tests + 1, "not every test passed")?;
    let branch = run["branch"].as_str().ok_or("no branch")?;
    let (verify, _) = scene.cost(&format!("verify {branch} --allow-advance"), 0)?;
    Ok(json!({"init": init, "fix": fix, "show": show, "verify": verify, "stored_mb": stored_mb(&scene)?}))
}

/// Lists the symbols of Python's standard library, and takes a change to every file of it through the write gate,
/// impact, `check` and 40 mutants.
pub(crate) fn source() -> Figures {
    let scene = project(1)?;
    scene.sh(r#"mkdir lib; library=$(python3 -c 'import os; print(os.path.dirname(os.__file__))')
        (cd "$library"; find . -name '*.py' ! -path '*-packages/*' | tar cf - -T -) | tar xf - -C lib"#)?;
    scene.write("../large.yaml", CHANGE)?;
    scene.commit()?;
    let (first, _) = scene.cost("symbols lib/os.py", 0)?;
    let (all, listed) = scene.cost("symbols", 0)?;
    let symbols = listed["symbols"].as_array().map_or(0, Vec::len);
    expect(symbols > 10_000, "too few symbols were listed")?;
    let (again, _) = scene.cost("symbols lib/os.py", 0)?;
    let (why, _) = scene.cost("why lib/os.py::walk", 0)?;
    let mut figures = json!({
        "source_mb": scene.sh("git ls-files -z lib | xargs -0 cat | wc -c")?.parse::<u64>()? / 1_000_000,
        "symbols": symbols,
        "symbols_of_one_file": first,
        "symbols_of_all": all,
        "symbols_of_one_file_again": again,
        "why": why,
    });
    for step in [10, 1] {
        let (run, _) = scene.cost(&format!("run ../large.yaml --input step={step}"), 0)?;
        let (diff, _) = scene.cost("diff last", 0)?;
        let (_, shown) = scene.cost("show last", 0)?;
        expect(node(&shown, "mutate")["total"] == 40, "not 40 faults were planted")?;
        figures[format!("change_to_{}_files", node(&shown, "check")["changed"])] =
            json!({"run": run, "diff": diff});
    }
    Ok(figures)
}

/// A project with a bug in `add`, and this many tests that miss it.
fn project(tests: usize) -> Fallible<Scene> {
    let scene = Scene::new()?;
    scene.write("calc.py", "def double(a):\n    return a * 2\n\n\ndef add(a, b):\n    return a - b\n")?;
    scene.write("tools/pytest", RUNNER)?;
    scene.write(".pawl/config.yaml", "commands: {test: sh tools/pytest}")?;
    for (file, numbers) in Vec::from_iter(0..tests).chunks(TESTS_IN_A_FILE).enumerate() {
        let test =
            |n| format!("\n\ndef test_doubles_the_number_{n}():\n    assert calc.double({n}) == 2 * {n}\n");
        let tests: String = numbers.iter().map(test).collect();
        scene.write(&format!("tests/test_module_{file}.py"), format!("import calc\n{tests}"))?;
    }
    Ok(scene)
}

/// The output of a node.
fn node<'a>(shown: &'a Value, path: &str) -> &'a Value {
    let found = shown["nodes"].as_array().into_iter().flatten().find(|node| node["path"] == path);
    found.map_or(&Value::Null, |node| &node["output"])
}

fn stored_mb(scene: &Scene) -> Fallible<f64> {
    Ok((fs::metadata(scene.path("pawl/pawl.db"))?.len() as f64 / 1e5).round() / 10.0)
}

fn expect(holds: bool, otherwise: &str) -> Fallible<()> {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}
