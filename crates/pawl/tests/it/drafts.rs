//! What an agent's files must survive, and what they may not hold.

use std::fs;
use std::path::Path;
use std::process::Stdio;

use serde_json::json;

use crate::world::{World, eventually};

const WORKFLOW: &str =
    "name: one\nstart: work\nnodes: {work: {agent: Work., writes: code, next: end.accepted}}";

/// A project whose one agent is this shell script.
fn world(agent: &str) -> World {
    let world = World::repository(&[(".pawl/workflows/one.yaml", WORKFLOW), ("README.md", "")]);
    let script = format!("{agent}; echo '{{\"decision\": \"done\"}}'");
    let config = json!({"models": {"default": {"command": ["sh", "-c", script], "key_env": "MADE_UP"}}});
    world.write("../pawl/config.yaml", &config.to_string());
    world
}

/// Whether a file of this name has been written anywhere below `folder`.
fn holds(folder: &Path, name: &str) -> bool {
    fs::metadata(folder.join(name)).is_ok_and(|file| file.len() > 0)
        || fs::read_dir(folder).into_iter().flatten().flatten().any(|entry| holds(&entry.path(), name))
}

#[test]
fn an_agent_that_is_interrupted_or_killed_carries_on_from_its_draft() {
    for signal in ["-INT", "-KILL"] {
        let mut world = world("[ -e draft ] || { echo begun > draft; sleep 600; }; echo finished >> draft");
        world.set("MADE_UP", "unused");
        let mut command = world.pawl_command(&["run", "one"]);
        let mut pawl = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        eventually("the agent has begun", || holds(&world.path("pawl"), "draft"));
        assert!(
            world.command("sh", &["-c", &format!("kill {signal} {}", pawl.id())]).status().unwrap().success()
        );
        pawl.wait().unwrap();

        world.pawl(&["gc"]).exits(0);
        world.pawl(&["resume", "last"]).exits(0);
        world.pawl(&["diff", "last"]).says("+begun\n+finished");
    }
}

#[test]
fn an_agent_that_writes_its_key_into_a_file_is_refused() {
    let mut world = world("echo $MADE_UP | tee settings >&2");
    world.set("MADE_UP", "a-made-up-key");

    let ran = world.pawl(&["run", "one"]).exits(3).says("it wrote a secret into settings");
    let (diff, log) =
        (world.pawl(&["artifacts", "last", "work", "diff"]), world.pawl(&["log", "last", "--json"]));

    for shown in [ran, diff.says("+[redacted]"), log.exits(0)] {
        assert!(!shown.all().contains("a-made-up-key"), "{}", shown.all());
    }
}
