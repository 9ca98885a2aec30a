//! `pawl demo`, with no key, no agent and no git identity.

use std::fs;

use serde_json::json;

use crate::world::{Ran, World};

fn fresh_machine() -> World {
    let world = World::new();
    fs::remove_file(world.path("home/.gitconfig")).unwrap();
    world
}

/// The test results of the one branch that the demo made.
fn cargo_test_on_the_branch(world: &World) -> Ran {
    let [branch] = &world.branches()[..] else { panic!("there is not one branch") };
    world.git(&["switch", "--quiet", branch]);
    Ran::from(&mut world.command("cargo", &["test", "--offline", "--tests"])).exits(0)
}

#[test]
fn the_demo_measures_red_refuses_a_weakened_test_and_leaves_a_branch_that_passes() {
    let world = fresh_machine();
    let shown = world.pawl(&["demo", "."]).exits(0).says("scripted").all();

    let mut rest = shown.as_str();
    for words in
        [["measure", "red"], ["refused", "tests/complete.rs"], ["check", "passed"], ["apply", "pawl/"]]
    {
        let line = rest.lines().find(|line| words.iter().all(|word| line.contains(word)));
        rest = rest
            .split_once(line.unwrap_or_else(|| panic!("no {words:?} in its place in:\n{shown}")))
            .unwrap()
            .1;
    }
    assert_eq!(world.git(&["status", "--porcelain"]), "");
    assert_eq!(world.git(&["rev-list", "--count", "HEAD"]), "1");
    cargo_test_on_the_branch(&world).says("completing_an_unknown_item_is_an_error ... ok");
    assert!(world.git(&["show", "HEAD:tests/complete.rs"]).contains("Err(NotFound(7))"));
}

#[test]
fn the_feature_demo_delivers_two_steps_as_one_commit_each() {
    let world = fresh_machine();
    let run = world.pawl(&["demo", ".", "--feature", "--json"]).exits(0).json();

    let outcome = |path: &str| {
        let node = run["nodes"].as_array().unwrap().iter().find(|node| node["path"] == path);
        node.unwrap_or_else(|| panic!("no {path} in {run:#}"))["outcome"].clone()
    };
    assert_eq!(outcome("roadmap/plan-approval"), json!("approve"));
    for step in ["complete", "remove"] {
        let outcomes = ["specify/obligations", "task/measure", "task/land"];
        assert_eq!(outcomes.map(|node| outcome(&format!("tasks[{step}]/{node}"))), ["done", "red", "landed"]);
    }
    cargo_test_on_the_branch(&world)
        .says("completing_an_unknown_item_is_an_error ... ok")
        .says("removing_an_unknown_item_is_an_error ... ok");
    let log = world.git(&["log", "--format=%s"]);
    let mut subjects: Vec<_> = log.lines().filter_map(|subject| subject.split(' ').next()).collect();
    subjects.sort_unstable();
    assert_eq!(subjects, ["List::complete", "List::remove", "Start"]);
}

#[test]
fn the_demo_leaves_a_folder_in_use_alone() {
    let world = World::new();
    world.write("notes.txt", "mine");
    world.pawl(&["demo", "."]).exits(2).says("is not empty");
    assert_eq!(fs::read_dir(world.project()).unwrap().count(), 1);
}

#[test]
fn a_demo_that_cannot_start_leaves_nothing_behind() {
    let world = World::new();
    for folder in ["new", "."] {
        world.pawl(&["demo", folder, "--model", "codex"]).exits(2).says("codex");
        assert_eq!(fs::read_dir(world.project()).unwrap().count(), 0);
    }
}
