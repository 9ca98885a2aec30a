//! Questions on a real terminal, which `script` provides.

use std::fs;
use std::io::Write;
use std::process::{Child, Stdio};

use pawl_testkit::need;

use crate::world::{Ran, World, eventually};

const GATES: &str = "
name: gates
start: first
nodes:
  first: {gate: \"A long plan\\n\\nFirst?\", next: try}
  try: {run: 'false', next: end.accepted}
";

pub fn world() -> World {
    let world = World::new();
    world.write(".pawl/workflows/gates.yaml", GATES);
    world
}

/// `pawl run gates` on a terminal, once it asks its first question.
pub fn asking(world: &World) -> Option<Child> {
    let run = format!("exec '{}' run gates", env!("CARGO_BIN_EXE_pawl"));
    let mut script = world.command("script", &["--quiet", "--return", "--command", &run, "/dev/null"]);
    script.env("NO_COLOR", "1").stdin(Stdio::piped()).stdout(fs::File::create(world.path("screen")).unwrap());
    let terminal = script.spawn().ok().or_else(|| pawl_testkit::skip("script"))?;
    sees(world, "Your answer");
    Some(terminal)
}

#[track_caller]
pub fn sees(world: &World, text: &str) {
    eventually(text, || fs::read_to_string(world.path("screen")).is_ok_and(|all| all.contains(text)));
}

#[test]
fn a_question_that_is_answered_elsewhere_makes_way_and_a_block_explains_its_answers() {
    let world = world();
    let mut terminal = need!(asking(&world));
    sees(&world, "? first: First?\r\n  A long plan");
    world.pawl(&["answer", "last", "approve", "--detach"]).exits(0);
    sees(&world, "give up this run");
    terminal.stdin.as_ref().unwrap().write_all(b"aba\r").unwrap();
    assert_eq!(terminal.wait().unwrap().code(), Some(1));
    sees(&world, "rejected");
}

#[test]
fn closing_the_terminal_at_a_question_leaves_no_process() {
    let world = world();
    let mut terminal = need!(asking(&world));
    terminal.kill().and_then(|()| terminal.wait()).unwrap();
    eventually("no process is left", || world.processes().is_empty());
    assert_eq!(world.pawl(&["show", "last", "--json"]).exits(0).json()["status"], "waiting");
}

#[test]
fn under_nohup_a_hang_up_stops_nothing() {
    let world = World::new();
    let pid = world.path("pid");
    let hang_up = format!(
        "{{run: 'kill -HUP $(cat {}) && sleep 0.2', sandbox: off, next: end.accepted}}",
        pid.display()
    );
    world.write("../go.yaml", &format!("name: go\nungated: true\nstart: go\nnodes:\n  go: {hang_up}"));
    let line = "echo $$ > ../pid; exec nohup \"$0\" run ../go.yaml";
    Ran::from(&mut world.command("sh", &["-c", line, env!("CARGO_BIN_EXE_pawl")])).exits(0).says("accepted");
}
