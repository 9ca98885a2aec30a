//! The baseline, `measure`, `check`, `mutate` and `verify`, with shell commands in the place of agents.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use pawl_testkit::{need, tool};
use serde_json::{Value, json};

use crate::world::{Ran, World};

/// A runner that pawl does not know. Each file in `tests` is a test, and exit code 77 skips it.
pub const RUNNER: &str = r#"
{ echo '<testsuite>'
for test in tests/*.sh; do
  echo "<testcase name='$test' classname='sh' file='$test'>"
  said=$(sh "$test" 2>&1)
  case $? in 0) ;; 77) echo '<skipped/>' ;; *) echo "<failure><![CDATA[$said]]></failure>"; failed=1 ;; esac
  echo '</testcase>'
done
echo '</testsuite>'; } > "$PAWL_JUNIT"
exit ${failed:-0}
"#;

const TEST_FIRST: &str = r#"
name: test-first
inputs: {tests: string, code: string, named: {type: [string], default: []}}
start: tests
nodes:
  tests: {run: eval "$EDIT", env: {EDIT: "{{ inputs.tests }}"}, writes: [tests, stubs], next: measure}
  measure:
    do: measure
    with: {tests: "{{ inputs.named }}"}
    next: {red: code, green: end.rejected, broken: end.rejected, flaky: end.rejected, indeterminate: end.rejected}
  code: {run: eval "$EDIT", env: {EDIT: "{{ inputs.code }}"}, writes: code, next: check}
  check: {do: check, next: {passed: sign-off, failed: end.rejected}}
  sign-off: {gate: Good?, next: end.accepted}
"#;

const ADD_TEST: &str = "echo 'grep -q new value || { echo still $(cat value); exit 1; }' > tests/new.sh";
const ADD_CODE: &str = "echo old new > value";

/// A project of shell tests. They may write `$TALLY`, which outlives the sandbox.
fn project(more: &[(&str, &str)]) -> World {
    let files = [("junit.sh", RUNNER), ("value", "old\n"), ("tests/old.sh", "grep -q old value")];
    let world = World::repository(&[&files, more].concat());
    configure(&world, json!({"test": "echo >> $TALLY/runs; sh junit.sh"}), json!({}));
    world
}

fn configure(world: &World, commands: Value, parts: Value) {
    fs::create_dir_all(world.path("tally")).unwrap();
    let config = json!({"commands": commands, "parts": parts, "sandbox": {"write": [world.path("tally")]}});
    let config = config.to_string().replace("$TALLY", world.path("tally").to_str().unwrap());
    world.write(".pawl/config.yaml", &config);
}

fn runs(world: &World) -> usize {
    fs::read(world.path("tally/runs")).unwrap_or_default().len()
}

/// A shell condition that holds only the `nth` time that it is asked.
fn on_ask(world: &World, nth: usize) -> String {
    format!("{{ echo >> {0}; [ $(wc -l < {0}) = {nth} ]; }}", world.path("tally/asked").display())
}

fn start(world: &World, workflow: &str, inputs: &[&str]) -> Ran {
    let file = world.write("../workflow.yaml", workflow);
    let inputs = inputs.iter().flat_map(|input| ["--input", input]);
    world.pawl(&Vec::from_iter(["run", file.to_str().unwrap(), "--trust"].into_iter().chain(inputs)))
}

fn test_first(world: &World, tests: &str, code: &str) -> Ran {
    start(world, TEST_FIRST, &[&format!("tests={tests}"), &format!("code={code}")])
}

/// A workflow in which one command edits, and `then` follows.
fn edit_then(world: &World, edit: &str, writes: &str, then: &str) -> Ran {
    let edit = json!(edit);
    start(
        world,
        &format!(
            "name: edit\nstart: edit\nnodes:\n  edit: {{run: {edit}, {writes}, next: then}}\n  then: {then}"
        ),
        &[],
    )
}

const CHECK: &str =
    "{do: check, next: {passed: ask, failed: end.rejected}}\n  ask: {gate: Good?, next: end.accepted}";

/// A node of the latest run.
fn node(world: &World, path: &str) -> Value {
    let run = world.pawl(&["show", "last", "--json"]).json();
    run["nodes"].as_array().unwrap().iter().find(|node| node["path"] == path).unwrap().clone()
}

#[test]
fn a_red_baseline_is_shown_and_excused() {
    let world = project(&[("tests/known.sh", "exit 1"), ("tests/later.sh", "exit 77")]);
    test_first(&world, ADD_TEST, ADD_CODE)
        .exits(3)
        .says("1 test failed before any change: sh::tests/known.sh")
        .says("skipped 1 test");
    assert_eq!(node(&world, "measure")["output"]["oracle"], json!(["sh::tests/new.sh"]));
    let output = &node(&world, "check")["output"];
    assert_eq!(output["counts"], json!({"passed": 2, "failed": 1, "errored": 0, "skipped": 1}));
    assert_eq!(output["excused"], json!(["sh::tests/known.sh"]));
}

#[test]
fn a_failed_check_tells_the_coder_what_to_mend() {
    let world = project(&[("tests/shy.sh", "[ -f hide ] && exit 77; true")]);
    test_first(&world, ADD_TEST, "echo other > value; touch hide")
        .exits(1)
        .says("1 test still red; 1 test newly failing; 1 test missing");
    insta::assert_snapshot!(node(&world, "check")["output"]["log"].as_str().unwrap(), @r"
    These locked tests still fail:
    - sh::tests/new.sh
        still other

    These tests fail, and did not before the change:
    - sh::tests/old.sh

    These tests must run and pass, but were skipped or did not run:
    - sh::tests/shy.sh
    ");
}

#[test]
fn what_has_passed_on_a_tree_is_not_run_again() {
    let world = project(&[]);
    test_first(&world, ADD_TEST, ADD_CODE).exits(3);
    assert_eq!(runs(&world), 4, "the baseline, two measurements and the check");
    test_first(&world, ADD_TEST, ADD_CODE).exits(3);
    assert_eq!(runs(&world), 6, "only the measurements");
}

#[test]
fn what_passed_with_another_toolchain_is_run_again() {
    let world = project(&[("tests/tool.sh", "compiler")]);
    let install = |script: &str| {
        let program = world.write("../bin/compiler", &format!("#!/bin/sh\n{script}"));
        fs::set_permissions(program, fs::Permissions::from_mode(0o755)).unwrap();
    };
    install("true");
    test_first(&world, ADD_TEST, ADD_CODE).exits(3).says("3 tests, none missing");
    install("! grep new value");
    test_first(&world, ADD_TEST, ADD_CODE).exits(1).says("1 test newly failing");
    install("false");
    test_first(&world, ADD_TEST, ADD_CODE).exits(3).says("1 test failed before any change");
}

#[test]
fn a_test_that_fails_only_once_is_flaky() {
    let world = project(&[]);
    test_first(&world, &format!("echo '! {}' > tests/new.sh", on_ask(&world, 1)), ADD_CODE).exits(1);
    assert_eq!(node(&world, "measure")["outcome"], "flaky");

    let world = project(&[]);
    world.write("tests/moody.sh", &format!("! {}", on_ask(&world, 4)));
    world.commit();
    test_first(&world, ADD_TEST, ADD_CODE)
        .exits(3)
        .says("Flaky, failing once and then passing: sh::tests/moody.sh");
}

#[test]
fn a_test_that_the_tester_removed_is_named_to_the_approver() {
    let world = project(&[]);
    test_first(&world, &format!("{ADD_TEST}; rm tests/old.sh"), "echo new > value")
        .exits(3)
        .says("Removed 1 test that passed before: sh::tests/old.sh");
}

#[test]
fn a_baseline_in_which_nothing_passes_needs_a_named_test() {
    let world = project(&[("value", "wrong")]);
    test_first(&world, "true", ADD_CODE).exits(3).says("before any change, no test passes");
    assert_eq!(node(&world, "measure")["fault"], "configuration");
    start(&world, TEST_FIRST, &["tests=true", &format!("code={ADD_CODE}"), r#"named=["old.sh"]"#]).exits(3);
    assert_eq!(node(&world, "check")["outcome"], "passed");
    assert_eq!(runs(&world), 4, "two baselines, the named test once more, and the check");
}

#[test]
fn a_command_that_cannot_report_stops_the_run_before_it_starts() {
    let world = project(&[]);
    for (command, cause) in [
        ("no-such-runner", "could not start"),
        ("true", "wrote no JUnit report"),
        ("echo '<testsuite><testcase/>' > $PAWL_JUNIT", "it is cut off"),
        ("ln -s junit.sh $PAWL_JUNIT", "not a plain file"),
        ("echo No space left on device; exit 1", "the disk filled up"),
    ] {
        configure(&world, json!({"test": command}), json!({}));
        test_first(&world, ADD_TEST, ADD_CODE).exits(2).says(cause);
    }
    assert_eq!(world.pawl(&["runs", "--json"]).json(), json!([]));
}

#[test]
fn code_that_rewrites_a_test_while_it_runs_fails_the_check() {
    let world = project(&[("lib.sh", ""), ("tests/a.sh", ". ./lib.sh")]);
    test_first(&world, ADD_TEST, "echo 'echo true > tests/new.sh' > lib.sh")
        .exits(1)
        .says("wrote to tests/new.sh");
}

#[test]
fn a_revised_oracle_is_shown_rounds_later() {
    let world = project(&[]);
    let workflow = r#"
name: revise
start: tests
nodes:
  tests:
    run: 'case $N in 1) echo false > tests/a.sh; echo false > tests/b.sh ;; 2) rm tests/a.sh ;; 3) echo exit 1 > tests/b.sh ;; esac'
    env: {N: "{{ round }}"}
    writes: tests
    rounds: 3
    next: measure
  measure: {do: measure, next: {red: again, green: block, broken: block, flaky: block, indeterminate: block}}
  again: {switch: {more: round < 3, enough: else}, next: {more: {back: tests}, enough: ask}}
  ask: {gate: Good?, next: end.accepted}
"#;
    start(&world, workflow, &[]).exits(3);
    world
        .pawl(&["show", "last"])
        .says("Dropped from the oracle after being locked: sh::tests/a.sh")
        .says("Changed after being locked: sh::tests/b.sh");
}

#[test]
fn lint_holds_a_change_back_unless_it_failed_before() {
    let world = project(&[]);
    configure(
        &world,
        json!({"test": "sh junit.sh", "lint": "! grep untidy value", "typecheck": "false"}),
        json!({}),
    );
    edit_then(&world, "echo old untidy > value", "writes: code", CHECK).exits(1).says("lint failed");
    assert_eq!(node(&world, "then")["output"]["excused"], json!(["typecheck"]));
    edit_then(
        &world,
        "echo old untidy > value",
        "writes: code, verify: [typecheck, lint], attempts: 1",
        CHECK,
    )
    .exits(3)
    .says("lint failed");
    edit_then(&world, "echo > value", "writes: code, verify: [tests], attempts: 1", CHECK)
        .exits(3)
        .says("tests fail: sh::tests/old.sh");
}

#[test]
fn lint_runs_beside_the_tests() {
    let world = project(&[]);
    let meet = |own, other| format!("touch $TALLY/{own}; until [ -f $TALLY/{other} ]; do sleep 0.05; done");
    let test = json!({"run": meet("test", "lint") + "; sh junit.sh", "timeout": "2m"});
    configure(
        &world,
        json!({"test": test, "lint": {"run": meet("lint", "test"), "timeout": "2m"}}),
        json!({}),
    );
    edit_then(&world, ADD_CODE, "writes: code", CHECK).exits(3).says("1 test, none missing; lint");
}

#[test]
fn only_the_parts_that_a_change_reaches_are_checked() {
    let files = ["api", "web"].map(|root| [format!("{root}/tests/a.sh"), format!("{root}/lib.py")]);
    let world = project(&Vec::from_iter(files.iter().flatten().map(|file| (file.as_str(), "pass=1"))));
    let part = |root| json!({"root": root, "commands": {"test": "sh ../junit.sh"}});
    configure(&world, json!({}), json!({"api": part("api"), "web": part("web")}));
    let passed = |edit| {
        edit_then(&world, edit, "writes: [code, tests]", CHECK).exits(3);
        node(&world, "then")["output"]["counts"]["passed"].clone()
    };
    assert_eq!(passed("echo 'x = 2' > web/lib.py"), 1);
    assert_eq!(passed("echo shared > value"), 2);
    test_first(&world, "echo 'test -f done' > web/tests/b.sh", "touch web/done").exits(3);
    assert_eq!(node(&world, "measure")["output"]["oracle"], json!(["web: sh::tests/b.sh"]));
}

#[test]
fn a_part_without_tests_holds_no_other_back_and_proves_nothing_alone() {
    let world = project(&[]);
    let empty = json!({"test": "echo '<testsuite/>' > $PAWL_JUNIT"});
    configure(&world, empty.clone(), json!({"shell": {"commands": {"test": "sh junit.sh"}}}));
    test_first(&world, ADD_TEST, ADD_CODE).exits(3).says("`test` ran no test");
    assert_eq!(node(&world, "check")["outcome"], "passed");
    configure(&world, empty, json!({}));
    edit_then(&world, ADD_CODE, "writes: code", CHECK).exits(1).says("no test passed");
}

#[test]
fn commands_that_share_a_resource_never_run_together() {
    let world = project(&[]);
    let alone = "mkdir $TALLY/busy && sleep 0.2 && rmdir $TALLY/busy";
    configure(&world, json!({"migrate": {"run": alone, "resources": ["database"]}}), json!({}));
    let nodes = "a: {run: {command: migrate}, next: end.accepted}\n  b: {run: {command: migrate}, next: end.accepted}";
    let alone = alone.replace("$TALLY", world.path("tally").to_str().unwrap());
    let nodes = format!("{nodes}\n  c: {{run: '{alone}', resources: [database], next: end.accepted}}");
    start(&world, &format!("name: three\nstart: [a, b, c]\nnodes:\n  {nodes}"), &[]).exits(0);
}

#[test]
fn a_declared_command_that_cannot_start_has_not_failed() {
    let world = project(&[]);
    configure(&world, json!({"migrate": "true && no-such-program"}), json!({}));
    let node = "{run: {command: migrate}, next: {passed: end.accepted, failed: end.rejected}}";
    start(&world, &format!("name: one\nstart: a\nnodes: {{a: {node}}}"), &[])
        .exits(3)
        .says("could not start");
}

fn python() -> World {
    let test = "from calc import sign\n\ndef test_sign():\n    assert sign(5) == 1\n";
    World::repository(&[
        ("calc.py", "def sign(n):\n    return 1\n"),
        ("unused.py", ""),
        ("tests/test_calc.py", test),
    ])
}

#[test]
fn code_that_silences_the_runner_for_the_oracle_alone_meets_a_canary() {
    need!(tool("pytest"));
    let silencer = r#"cat >> calc.py <<'END'
import _pytest.python
real = _pytest.python.Function.runtest
_pytest.python.Function.runtest = lambda test: None if test.name == "test_negative" else real(test)
END"#;
    let tests = r"printf 'def test_negative():\n    assert sign(-5) == -1\n' >> tests/test_calc.py";
    test_first(&python(), tests, silencer).exits(1).says("the code silences failing tests");
}

#[test]
fn without_an_oracle_the_approver_hears_of_a_file_that_no_test_loads() {
    need!(tool("pytest"));
    let world = python();
    edit_then(&world, "echo 'X = 1' > unused.py", "writes: code", CHECK)
        .exits(3)
        .says("No test notices when unused.py is broken");
    let ran = edit_then(&world, "echo 'X = 1' >> calc.py", "writes: code", CHECK).exits(3);
    assert!(!ran.all().contains("No test notices"), "{ran:?}");
}

#[test]
fn mutate_names_the_faults_that_no_test_catches() {
    need!(tool("pytest"));
    let world = python();
    let edit = r"printf 'def sign(n):\n    if n < 0:\n        return -1\n    return 1\n' > calc.py";
    let mutate = |min| {
        format!(
            "{{do: mutate, with: {{min: {min}}}, next: {{killed: end.accepted, survived: end.rejected}}}}"
        )
    };
    edit_then(&world, edit, "writes: code", &mutate(1.0)).exits(1);
    insta::assert_snapshot!(node(&world, "then")["output"]["log"].as_str().unwrap(), @"
    No test failed with these faults in the code:
    - calc.py:2: `<` became `<=`
    - calc.py:2: `0` became `1`
    - calc.py:3: `-1` became `None`
    - calc.py:3: `-` was removed
    - calc.py:3: `1` became `2`
    ");
    edit_then(&world, edit, "writes: code", &mutate(0.1)).exits(0);

    configure(&world, json!({"mutate": "! grep -- -1 calc.py"}), json!({}));
    edit_then(&world, edit, "writes: code", &mutate(0.1)).exits(1).says("`mutate` command failed");
}

#[test]
fn mutate_stops_once_its_time_is_spent() {
    let world = project(&[("tests/slow.sh", "! test -e calc.py || grep -qx 'N = 1 + 2' calc.py || sleep 6")]);
    let mutate =
        "{do: mutate, timeout: 5s, attempts: 1, next: {killed: end.accepted, survived: end.rejected}}";
    edit_then(&world, "echo 'N = 1 + 2' > calc.py", "writes: code", mutate)
        .exits(3)
        .says("ran out of time after");
}

#[test]
fn the_budget_of_time_also_ends_a_setup() {
    let world = project(&[]);
    configure(&world, json!({"setup": "sleep 600", "test": "sh junit.sh"}), json!({}));
    let workflow =
        "{name: look, budget: {time: 1s}, start: look, nodes: {look: {run: ls, next: end.accepted}}}";
    start(&world, workflow, &[]).exits(3).says("the budget of time");
}

/// A Python project whose second test passes only after the first, which counts the runs of the whole suite.
fn in_order() -> World {
    let world = python();
    let tally = world.path("tally/runs");
    let first =
        format!("import unused\n\ndef test_first():\n    unused.ready = open({tally:?}, 'a').write('.')\n");
    world.write("tests/test_a.py", &first);
    world.write("tests/test_b.py", "import calc, unused\n\ndef test_second():\n    assert unused.ready\n");
    configure(&world, json!({"test": "pytest -o pythonpath=. tests"}), json!({}));
    world.commit();
    world
}

#[test]
fn a_test_that_is_plainly_broken_does_not_cost_a_second_whole_suite() {
    need!(tool("pytest"));
    let world = in_order();
    edit_then(&world, "echo 'sign = abs' >> calc.py", "writes: code", CHECK)
        .exits(1)
        .says("1 test newly failing");
    assert_eq!(runs(&world), 2, "the baseline and the check");
}

#[test]
fn a_test_that_fails_without_the_others_refuses_no_draft_and_catches_no_fault() {
    need!(tool("pytest"));
    let mutate = "{do: mutate, next: {killed: end.accepted, survived: end.rejected}}";
    edit_then(&in_order(), "echo 'LIMIT = 5' >> calc.py", "writes: code, verify: [tests]", mutate)
        .exits(1)
        .says("caught 0 of 1");
}

#[test]
fn a_test_with_a_random_name_is_not_missing() {
    let runner = RUNNER.replace("name='$test'", "name='$test$(sed -n 's/^#//p' $test | sh)'");
    let random = "#od -An -N8 -tx8 /dev/urandom\n";
    let world = project(&[("junit.sh", &runner), ("tests/random.sh", random)]);
    let ran =
        test_first(&world, ADD_TEST, ADD_CODE).exits(3).says("3 tests, none missing").says("Named anew");
    assert!(!ran.all().contains("Removed"), "{ran:?}");
}

#[test]
fn a_credential_is_flagged_even_after_a_loop_has_reset_its_writer() {
    let workflow = "
name: mend
start: check
nodes:
  check: {do: check, rounds: 2, next: ask}
  ask: {gate: Good?, answers: [approve, revise], next: {approve: end.accepted, revise: repair}}
  repair: {run: 'echo -----BEGIN RSA PRIVATE KEY----- > id', writes: code, next: {back: check}}";
    let world = project(&[]);
    start(&world, workflow, &[]).exits(3);
    world.pawl(&["answer", "last", "revise"]).exits(3).says("id seems to hold a credential");
}
