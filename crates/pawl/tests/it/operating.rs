//! `pause`, `cancel`, `log`, `artifacts` and `gc`, on runs that other processes drive.

use std::process::Stdio;

use serde_json::Value;

use crate::server::Server;
use crate::world::{World, eventually};

const SLOW: &str = "
name: slow
start: work
nodes:
  work: {run: [sleep, '600'], next: end.accepted}";

pub const REVISED: &str = "
name: revised
start: write
nodes:
  write: {run: 'echo line >> notes', writes: code, rounds: 3, next: save}
  save: {do: put, with: {table: notes, id: latest, value: '{{ round }}'}, next: sign}
  sign:
    gate: Well?
    answers: [approve, revise]
    next: {approve: end.accepted, revise: {back: write}}";

pub fn show(world: &World, run: &str) -> Value {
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
