//! `pause`, `cancel`, `log`, `artifacts`, `edit` and `gc`, on runs that other processes drive.

use std::fs;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::builtins::{approves, project};
use crate::server::Server;
use crate::world::{World, eventually};

const SLOW: &str = "
name: slow
start: work
nodes:
  work: {run: [sleep, '600'], next: end.accepted}";

const REVISED: &str = "
name: revised
start: write
nodes:
  write: {run: 'echo line >> notes', writes: code, rounds: 3, next: save}
  save: {do: put, with: {table: notes, id: latest, value: '{{ round }}'}, next: sign}
  sign:
    gate: Well?
    answers: [approve, revise]
    next: {approve: end.accepted, revise: {back: write}}";

fn show(world: &World, run: &str) -> Value {
    world.pawl(&["show", run, "--json"]).json()
}

fn detach(world: &World) -> String {
    world.pawl(&["run", "slow.yaml", "--detach", "--json"]).exits(0).json()["id"].as_str().unwrap().into()
}

#[test]
fn detached_runs_share_slots_and_can_be_followed_paused_and_cancelled() {
    let world = World::new();
    world.write("slow.yaml", SLOW);
    world.write("../pawl/config.yaml", "slots: {sandboxes: 1}");
    let first = detach(&world);
    eventually("the first has the slot", || show(&world, &first)["running"][0].is_object());
    let second = detach(&world);
    world.pawl(&["show", &second]).says("waiting for a sandbox slot (`slots.sandboxes` is 1)");
    let follower = world.pawl_command(&["log", &first, "--follow"]).stdout(Stdio::piped()).spawn().unwrap();

    world.pawl(&["pause", &first]).exits(0).says("pausing").says("work has yet to stop");
    world.pawl(&["gc", &first, "--force"]).exits(2).says("it is running");
    world.pawl(&["cancel", &first]).exits(0);
    eventually("the second has the slot", || show(&world, &second)["running"][0].is_object());
    world.pawl(&["cancel", &second]).exits(0);
    world.pawl(&["cancel", &second]).exits(2).says("the run is over");

    let log = String::from_utf8(follower.wait_with_output().unwrap().stdout).unwrap();
    let words: Vec<_> = log.lines().filter_map(|line| line.split_whitespace().nth(2)).collect();
    assert_eq!(words, ["began", "started", "paused", "cancelled", "stopped"], "{log}");
    eventually("no process is left", || world.processes().is_empty());
    assert_eq!(show(&world, &second)["status"], "cancelled");
}

#[test]
fn a_detached_run_keeps_its_own_environment_beside_a_server() {
    let mut world = World::new();
    world.write("slow.yaml", "{name: who, start: who, nodes: {who: {run: whose, next: end.accepted}}}");
    let _server = Server::start(&world, "0");
    // Only the commands that follow can find it.
    let program = world.write("../later/whose", "#!/bin/sh\n");
    std::fs::set_permissions(&program, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    world.set("PATH", format!("{}:/usr/bin:/bin", world.path("later").display()));
    for _ in 0..5 {
        let run = world.pawl(&["run", "slow.yaml", "--detach", "--no-sandbox", "--json"]).exits(0).json();
        let view = || show(&world, run["id"].as_str().unwrap());
        eventually("the run has stopped", || view()["status"] != "running");
        assert_eq!(view()["end"], "accepted", "{}", view());
    }
}

#[test]
fn edits_enter_only_with_an_answer_that_goes_back() {
    let world = World::repository(&[("revised.yaml", REVISED), ("old", "")]);
    world.pawl(&["run", "revised.yaml"]).exits(3);
    let folder = world.pawl(&["edit", "last"]).exits(0).stdout.trim().to_owned();
    assert_eq!(fs::read_to_string(format!("{folder}/notes")).unwrap(), "line\n");
    world.write(&format!("{folder}/notes"), "line\nmine\n");
    fs::remove_file(format!("{folder}/old")).unwrap();
    world.pawl(&["edit", "last"]).says(&folder);

    world.pawl(&["answer", "last", "approve"]).exits(2).says("goes back").says(&folder);
    world.pawl(&["answer", "last", "revise"]).exits(3);
    world.pawl(&["diff", "last"]).says("+line\n+mine\n+line").says("deleted file");
    assert!(!fs::exists(&folder).unwrap());
    world.pawl(&["edit", "last"]).exits(0);
    world.pawl(&["answer", "last", "approve"]).exits(0);
}

/// Writes a file in the folder that `pawl edit` gives for the only wait, and gives that folder.
fn edit(world: &World, file: &str, text: &str) -> String {
    let folder = world.pawl(&["edit", "last"]).exits(0).stdout.trim().to_owned();
    world.write(&format!("{folder}/{file}"), text);
    folder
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
fn every_version_stays_readable_until_gc_is_told_to_take_it() {
    let world = World::repository(&[("revised.yaml", REVISED)]);
    world.pawl(&["run", "revised.yaml"]).exits(3);
    world.pawl(&["answer", "last", "revise", "-m", "Once more"]).exits(3);
    world.pawl(&["answer", "last", "approve", "--wait", "1"]).exits(2).says("that wait is over");

    world
        .pawl(&["artifacts", "last"])
        .exits(0)
        .says("write@1")
        .says("replaced by @2")
        .says("stale: built on write@1");
    world.pawl(&["artifacts", "last", "sign@1"]).exits(0).says("write@1, save@1").says("Once more");
    world.pawl(&["artifacts", "last", "write@1", "diff"]).exits(0).says("new file");
    world.pawl(&["artifacts", "last", "write@3"]).exits(2).says("no artifact `write@3`");
    world.pawl(&["artifacts", "last", "write", "prompt"]).exits(2).says("Choose from output");

    world.pawl(&["answer", "last", "approve"]).exits(0);
    world
        .pawl(&["gc", "--older-than", "0s"])
        .exits(0)
        .says("Deleted the idle checkouts")
        .says("its change was never applied");
    world.pawl(&["diff", "last"]).exits(0).says("+line");
    world.pawl(&["gc", "last", "--force"]).exits(0).says("Deleted 1 run");
    let rows = world.pawl(&["artifacts", "--table", "notes", "--id", "latest", "--json"]).exits(0).json();
    assert_eq!((&rows[0]["value"], &rows[1]["value"]), (&1.into(), &2.into()));
}
