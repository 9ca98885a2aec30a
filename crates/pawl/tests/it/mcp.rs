//! `pawl mcp`, driven by the official Python SDK, and `pawl init --agent`.

use std::fs;

use pawl_testkit::{need, tool};
use serde_json::{Value, json};

use crate::greeter::greeter;
use crate::world::{Ran, World};

fn drive(world: &World, scenario: &str) -> Option<Ran> {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients/drive_mcp.py");
    let mut client = world.command(tool("python-clients")?, &[script, env!("CARGO_BIN_EXE_pawl"), scenario]);
    Some(Ran::from(&mut client))
}

#[test]
fn three_identities_take_a_task_from_create_to_accept() {
    need!(drive(&World::repository(&[("notes.txt", "")]), "ledger")).exits(0);
}

#[test]
fn an_agent_starts_and_reads_a_run_and_only_a_person_answers_it() {
    let world = greeter();
    need!(drive(&world, "runs")).exits(0);
    assert!(world.branches().is_empty());
    world.pawl(&["answer", "last", "approve"]).exits(0).says("pawl/greet");
}

#[test]
fn it_ends_quietly_with_its_input() {
    assert_eq!(World::new().pawl(&["mcp"]).exits(0).all(), "");
}

#[test]
fn init_adds_the_server_and_the_skill_and_keeps_what_was_there() {
    let world = greeter();
    let servers = world.write(".mcp.json", "\u{feff}{\"mcpServers\": {\"other\": {\"command\": \"x\"}}}\r\n");
    world.pawl(&["init", "--agent"]).exits(0).says(".mcp.json");
    let merged: Value = serde_json::from_slice(&fs::read(&servers).unwrap()).unwrap();
    assert_eq!(
        merged,
        json!({"mcpServers": {"other": {"command": "x"}, "pawl": {"command": "pawl", "args": ["mcp"]}}})
    );
    let skill = world.project().join(".claude/skills/pawl/SKILL.md");
    assert!(fs::read_to_string(&skill).unwrap().starts_with("---\nname: pawl\ndescription: "));

    let own = r#"{"mcpServers": {"pawl": {"command": "pawl", "args": ["mcp", "--read-only"]}}}"#;
    for (text, code) in [(own, 0), ("{\"mcpServers\": ", 2), ("{\"mcpServers\": []}", 2), ("[]", 2)] {
        fs::write(&servers, text).and(fs::write(&skill, "mine")).unwrap();
        world.pawl(&["init", "--agent"]).exits(code);
        assert_eq!([&servers, &skill].map(|file| fs::read_to_string(file).unwrap()), [text, "mine"]);
    }
}
