//! Questions on a real terminal, which `script` provides.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use crate::world::{World, eventually};

const GATES: &str = "
name: gates
start: first
nodes:
  first: {gate: \"A long plan\\n\\nFirst?\", next: try}
  try: {run: 'false', next: end.accepted}
";

#[test]
fn a_question_that_is_answered_elsewhere_makes_way_and_a_block_explains_its_answers() {
    let world = World::new();
    pawl_testkit::need!(
        world.command("script", &["--version"]).output().ok().or_else(|| pawl_testkit::skip("script"))
    );
    world.write(".pawl/workflows/gates.yaml", GATES);
    let (run, screen) = (format!("'{}' run gates", env!("CARGO_BIN_EXE_pawl")), world.path("screen"));
    let mut script = world.command("script", &["--quiet", "--return", "--command", &run, "/dev/null"]);
    script.env("NO_COLOR", "1").stdin(Stdio::piped()).stdout(fs::File::create(&screen).unwrap());
    let mut terminal = script.spawn().unwrap();
    let sees =
        |text: &str| eventually(text, || fs::read_to_string(&screen).is_ok_and(|all| all.contains(text)));

    sees("? first: First?\r\n  A long plan");
    sees("Your answer");
    world.pawl(&["answer", "last", "approve", "--detach"]).exits(0);
    sees("give up this run");
    terminal.stdin.as_ref().unwrap().write_all(b"aba\r").unwrap();
    assert_eq!(terminal.wait().unwrap().code(), Some(1));
    sees("rejected");
}
