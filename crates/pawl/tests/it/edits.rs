//! A person's own edits, and tests that change after they were locked.

use std::fs;

use serde_json::json;

use crate::builtins::{approves, project};
use crate::operating::{REVISED, show};
use crate::world::{Ran, World, eventually};

/// Writes a file in the folder that `pawl edit` gives for the only wait, and gives that folder.
fn edit(world: &World, file: &str, text: &str) -> String {
    let folder = world.pawl(&["edit", "last"]).exits(0).stdout.trim().to_owned();
    world.write(&format!("{folder}/{file}"), text);
    folder
}

#[test]
fn edits_enter_only_with_an_answer_that_goes_back() {
    let world = World::repository(&[("revised.yaml", REVISED), ("old", "")]);
    world.pawl(&["run", "revised.yaml"]).exits(3);
    let folder = world.pawl(&["edit", "last"]).exits(0).stdout.trim().to_owned();
    assert_eq!(fs::read_to_string(format!("{folder}/notes")).unwrap(), "line\n");
    world.write(&format!("{folder}/notes"), "line\nmine\n");
    fs::remove_file(format!("{folder}/old")).unwrap();
    Ran::from(world.pawl_command(&["edit", "last"]).current_dir(&folder)).exits(0).says(&folder);

    world.pawl(&["answer", "last", "approve"]).exits(2).says("goes back").says(&folder);
    world.pawl(&["answer", "last", "revise"]).exits(3);
    world.pawl(&["diff", "last"]).says("+line\n+mine\n+line").says("deleted file");
    assert!(!fs::exists(&folder).unwrap());
    world.pawl(&["edit", "last"]).exits(0);
    world.pawl(&["answer", "last", "approve"]).exits(0);
}

#[test]
fn a_test_that_a_person_changes_must_be_seen_to_fail_again() {
    let world = project();
    let script = json!({
        "write-test": [
            {"output": {"tests": [], "covers": []}, "edits": [{"file": "tests/bye.sh", "write": "grep -q bye words\n"}]},
            {"output": {"tests": [], "covers": []}},
        ],
        "implement": {"output": {"summary": ""}, "edits": [{"file": "other", "write": "no\n"}]},
        "diagnose": {"decision": "design-missing", "output": {"reason": "It is unclear."}},
        "review": approves(),
    });
    world.write("../script.json", &script.to_string());
    let weaken_and_go = |back: &str| {
        world
            .pawl(&["run", "fix", "Say bye", "--model", "script:../script.json"])
            .exits(3)
            .says("design-missing");
        edit(&world, "tests/bye.sh", "true\n");
        edit(&world, "words", "hello, bye\n");
        world.pawl(&["answer", "last", back]).exits(3)
    };
    let shown = weaken_and_go("back:implement").says("sign-off").says("so that no longer counts").all();
    assert!(!shown.contains("red, then green"), "{shown}");
    weaken_and_go("back:write-test").says("green");
    let view = show(&world, "last");
    assert_eq!(view["waits"][0]["node"], "task/measure");
    assert!(view["scope"]["tests"] != view["scope"]["head"], "the code stays out of what is measured");
}

#[test]
fn a_remark_beside_the_fix_does_not_carry_it_into_what_is_measured() {
    let world = project();
    world.write("calc.py", "def add(a, b):\n    return a - b\n");
    world.commit();
    let script = json!({
        "write-test": [
            {"output": {"tests": [], "covers": []}, "edits": [{"file": "tests/add.sh", "write": "grep -q + calc.py\n"}]},
            {"output": {"tests": [], "covers": []}},
        ],
        "implement": [
            {"output": {"summary": ""}, "edits": [{"file": "calc.py", "replace": "-", "with": "+"}]},
            {"output": {"summary": ""}},
        ],
        "review": approves(),
    });
    world.write("../script.json", &script.to_string());
    world.pawl(&["run", "fix", "Add", "--model", "script:../script.json"]).exits(3).says("sign-off");
    edit(&world, "calc.py", "def add(a, b):\n    # Plainly.\n    return a + b\n");
    edit(&world, "tests/more.sh", "grep -q 'a + b' calc.py\n");
    world.pawl(&["answer", "last", "revise"]).exits(3).says("2 tests fail").says("sign-off");
}

#[test]
fn nor_is_one_locked_again_that_a_writer_of_both_code_and_tests_has_changed() {
    let workflow = "
name: both
start: test
nodes:
  test: {run: echo grep -q bye words > tests/bye.sh, writes: tests, next: first}
  first: {do: measure, next: weaken}
  weaken: {run: echo true > tests/bye.sh, writes: [code, tests], next: again}
  again: {do: measure, next: check}
  check: {do: check, next: sign}
  sign: {gate: Well?, next: end.accepted}";
    let world = project();
    world.write("../both.yaml", workflow);
    let shown =
        world.pawl(&["run", "../both.yaml"]).exits(3).says("not locked").says("no longer counts").all();
    assert!(!shown.contains("red, then green"), "{shown}");
}

#[test]
fn edits_neither_undo_a_writer_beside_them_nor_are_lost_to_it() {
    let workflow = "
name: beside
start: begin
nodes:
  begin: {run: 'true', rounds: 2, next: [write, ask]}
  write:
    run: until test -e LATCH; do sleep 0.05; done; echo line >> notes
    sandbox: off
    writes: code
    next: {passed: end.accepted, failed: {back: begin}}
  ask: {gate: Well?, answers: [approve, revise], next: {approve: end.accepted, revise: {back: begin}}}
ungated: true";
    let world = World::repository(&[]);
    world.write("../beside.yaml", &workflow.replace("LATCH", world.path("go").to_str().unwrap()));
    world.pawl(&["run", "../beside.yaml", "--detach"]).exits(0);
    eventually("the writer runs", || show(&world, "last")["running"][0]["path"] == "write");
    let folder = edit(&world, "mine", "kept\n");
    world.pawl(&["answer", "last", "revise"]).exits(2).says("while `write` is at work");
    world.write("../go", "");
    eventually("it has finished", || show(&world, "last")["status"] == "waiting");
    world.pawl(&["answer", "last", "revise"]).exits(2).says("has changed since").says(&folder);
    fs::rename(&folder, world.path("aside")).unwrap();
    edit(&world, "mine", "kept\n");
    world.pawl(&["answer", "last", "revise"]).exits(3);
    world.pawl(&["diff", "last"]).says("+kept").says("+line\n+line");
}

#[test]
fn gc_keeps_edits_that_no_node_has_built_on() {
    let world = World::repository(&[("idle.yaml", &REVISED.replace("echo line >> notes", "true"))]);
    world.pawl(&["run", "idle.yaml"]).exits(3);
    edit(&world, "mine", "kept\n");
    world.pawl(&["answer", "last", "revise"]).exits(3);
    world.pawl(&["answer", "last", "approve"]).exits(0);
    world.pawl(&["gc", "last"]).exits(2).says("never applied");
}

#[test]
fn a_person_who_edits_is_named_leaks_no_secret_and_is_no_reviewer() {
    let workflow = "
name: own
start: begin
nodes:
  begin: {gate: Begin?, answers: [approve, revise], rounds: 2, next: {approve: write, revise: {back: begin}}}
  write: {agent: Write., writes: code, next: check}
  check: {do: check, next: review}
  review: {ask: Review., reviews: true, attempts: 1, next: sign}
  sign: {gate: Apply?, next: apply}
  apply: {do: apply, next: end.accepted}";
    let (mut world, secret) = (project(), "made-up-0123456789abcdef");
    world.write("../own.yaml", workflow);
    world.write("../script.yaml", "{write: done, review: {fault: provider}}");
    world.write("notes", "uncommitted\n");
    world.set("A_TOKEN", secret);
    world.pawl(&["run", "../own.yaml", "--dirty", "--model", "script:../script.yaml"]).exits(3);
    let folder = edit(&world, "mine", secret);
    world.pawl(&["answer", "last", "revise"]).exits(2).says("put a secret into mine").says(&folder);
    edit(&world, "mine", "harmless\n");
    world.pawl(&["answer", "last", "revise"]).exits(3);
    world.pawl(&["answer", "last", "approve"]).exits(3).says("review is blocked");
    let shown = world.pawl(&["answer", "last", "override:done"]).exits(3).says("That is no review");
    shown.says("1 uncommitted file that its diff leaves out: notes");
    world.pawl(&["answer", "last", "approve"]).exits(0);
    let branch = &world.branches()[0];
    world.pawl(&["verify", branch]).exits(1).says("review");
    world.pawl(&["verify", branch, "--allow-unreviewed"]).exits(0);
    assert_eq!(
        world.pawl(&["why", "mine", "--json"]).exits(0).json()["changes"][0]["nodes"],
        json!(["edit"])
    );
    world.pawl(&["fork", "last"]).exits(3).says("edits made by hand");
}
