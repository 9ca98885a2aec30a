//! A store that schema version 1 wrote, which every later version must open, read and carry on.
//!
//! Until that version is released, `PAWL_REMAKE_SAMPLE=1` makes it again. After that it never changes.

use std::{env, fs};

use crate::crashes::Fix;
use crate::world::World;

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/store-1.db");
const KEY: &str = "1111111111111111111111111111111111111111111111111111111111111111";

const UNFINISHED: &str = "
name: unfinished
start: save
nodes:
  save: {do: put, with: {table: notes, id: first, value: kept}, next: count}
  count: {run: [echo, '{{ item }}'], each: '[\"a\", \"b\"]', resources: [db], next: ask}
  ask: {gate: Go on?, next: load}
  load: {do: get, with: {table: notes, id: first}, next: end.accepted}
output: {value: nodes.load.output.value}";

/// A `fix` that was killed once and then applied, and a run outside any repository that waits at a gate.
fn remake() {
    let mut fix = Fix::new();
    fix.world.set("PAWL_KEY", KEY);
    assert!(fix.crash_at("after-memo:1"));
    fix.finish();
    fix.world.write("../home/unfinished.yaml", UNFINISHED);
    let mut run = fix.world.pawl_command(&["run", "unfinished.yaml"]);
    assert_eq!(run.current_dir(fix.world.path("home")).output().unwrap().status.code(), Some(3));
    fs::copy(fix.world.path("pawl/pawl.db"), SAMPLE).unwrap();
}

#[test]
fn a_store_of_version_1_can_be_read_and_carried_on() {
    if env::var_os("PAWL_REMAKE_SAMPLE").is_some() {
        remake();
    }
    let mut world = World::new();
    fs::copy(SAMPLE, world.set("PAWL_KEY", KEY).path("pawl/pawl.db")).unwrap();
    let runs = world.pawl(&["runs", "--json"]).exits(0).json();
    assert_eq!((&runs[0]["status"], &runs[1]["end"]), (&"waiting".into(), &"accepted".into()));

    let fix = runs[1]["id"].as_str().unwrap();
    world.pawl(&["show", fix]).exits(0).says("pawl/say-hello").says("4 calls");
    world.pawl(&["log", fix]).exits(0).says("interrupted").says("applied");
    world.pawl(&["artifacts", fix, "implement", "diff"]).exits(0).says("+hello");
    assert_eq!(
        world.pawl(&["answer", "last", "approve", "--json"]).exits(0).json()["output"]["value"],
        "kept"
    );
}
