//! What an agent's files must survive, and what they may not hold.

use std::fs;
use std::process::Stdio;

use pawl_testkit::{Client, Mock, files_holding, need};
use serde_json::json;

use crate::world::{World, eventually};

const WORKFLOW: &str =
    "name: one\nstart: work\nnodes: {work: {agent: Work., writes: code, next: end.accepted}}";

/// A project whose one agent is this shell script.
fn world(agent: &str) -> World {
    let mut world = World::repository(&[(".pawl/workflows/one.yaml", WORKFLOW), ("README.md", "")]);
    let script = format!("{agent}; echo '{{\"decision\": \"done\"}}'");
    let binding = json!({"command": ["sh", "-c", script], "key_env": "MADE_UP", "env": {"WORD": "${WORD}"}});
    let config = json!({"models": {"default": binding}});
    world.write("../pawl/config.yaml", &config.to_string());
    world.set("MADE_UP", "unused").set("WORD", "any");
    world
}

/// Sends pawl a signal once its agent has written `word` to the file `draft`.
fn interrupt_at(word: &str, world: &World, arguments: &[&str], signal: &str) {
    let mut pawl = world.pawl_command(arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    eventually("the agent has begun", || {
        files_holding(&world.path("pawl/cache"), word).contains("/tree/draft")
    });
    world.signal(&pawl, signal);
    pawl.wait().unwrap();
}

fn interrupt(world: &World, arguments: &[&str], signal: &str) {
    interrupt_at("begun", world, arguments, signal);
}

/// A project whose agent talks to a mock, which has it stall halfway. A dollar buys 160 tokens: one reply.
fn stalling(client: Client) -> Option<(World, Mock)> {
    let done = client.says(json!({"decision": "done", "output": {}}));
    let stall = client.runs("echo begun > draft; sleep 600");
    let mock = Mock::start(&json!([
        client.runs("echo first-deed"),
        stall,
        client.runs("echo finished >> draft"),
        done
    ]))?;
    let (mut world, mut binding) = (world(""), client.binding(&mock.url)?);
    binding["price"] = json!({"input": 6250, "output": 6250});
    world.write("../pawl/config.yaml", &json!({"models": {"default": binding}}).to_string());
    world.set("TEST_KEY", "made-up-key-5f1c9a7e");
    Some((world, mock))
}

#[test]
fn what_an_agent_spent_before_a_crash_counts_against_the_budget() {
    let (world, mock) = need!(stalling(Client::Anthropic));
    interrupt(&world, &["run", "one", "--budget", "usd=1.5"], "KILL");
    world.pawl(&["resume", "last"]).exits(3).says("the budget of usd ($2.00 used) is spent");
    assert_eq!(mock.log().len(), 2);
}

#[test]
fn a_conversation_that_is_not_on_this_machine_starts_afresh_from_the_draft() {
    for client in [Client::Anthropic, Client::Claude, Client::Codex, Client::Gemini] {
        let (world, mock) = need!(stalling(client));
        interrupt(&world, &["run", "one"], "INT");
        fs::remove_dir_all(world.path("pawl/conversations")).unwrap();

        world.pawl(&["resume", "last"]).exits(0);
        world.pawl(&["diff", "last"]).says("+begun\n+finished");
        let request = mock.last_request();
        assert!(request.contains("Unfinished work") && !request.contains("first-deed"), "{client:?}");
    }
}

#[test]
fn the_key_is_read_where_the_attempt_runs_and_its_lack_costs_no_work() {
    let (mut world, _mock) = need!(stalling(Client::Anthropic));
    interrupt(&world, &["run", "one"], "INT");
    world.set("TEST_KEY", "").pawl(&["resume", "last"]).exits(3).says("TEST_KEY");
    world.set("TEST_KEY", "another-made-up-key").pawl(&["answer", "last", "retry"]).exits(0);
    world.pawl(&["diff", "last"]).says("+begun\n+finished");
}

#[test]
fn an_agent_that_is_interrupted_or_killed_carries_on_from_its_draft() {
    for signal in ["INT", "KILL"] {
        let world = world("[ -e draft ] || { echo begun > draft; sleep 600; }; echo finished >> draft");
        interrupt(&world, &["run", "one"], signal);
        world.pawl(&["gc"]).exits(0);
        world.pawl(&["resume", "last"]).exits(0);
        world.pawl(&["diff", "last"]).says("+begun\n+finished");
    }
}

#[test]
fn a_retry_after_too_many_crashes_keeps_the_draft() {
    let agent =
        r#"echo "try $(($(cat draft | wc -l) + 1))" > line; cat line >> draft; grep -q 5 draft || sleep 600"#;
    let world = world(agent);
    interrupt_at("try 1", &world, &["run", "one"], "KILL");
    for word in ["try 2", "try 3", "try 4"] {
        interrupt_at(word, &world, &["resume", "last"], "KILL");
    }
    world.pawl(&["resume", "last"]).exits(3).says("interrupted");
    world.pawl(&["answer", "last", "retry"]).exits(0);
    world.pawl(&["diff", "last"]).says("+try 4\n+try 5");
}

#[test]
fn what_a_crash_left_long_ago_does_not_replace_a_newer_draft() {
    let mut world = world("[ -e draft ] || { echo $WORD > draft; sleep 600; }");
    world.set("WORD", "older");
    interrupt_at("older", &world, &["run", "one"], "KILL");
    // As another machine would, the next try finds nothing to salvage.
    let (cache, away) = (world.path("pawl/cache"), world.path("away"));
    fs::rename(&cache, &away).unwrap();
    interrupt_at("newer", world.set("WORD", "newer"), &["resume", "last"], "INT");
    fs::remove_dir_all(&cache).and_then(|()| fs::rename(&away, &cache)).unwrap();
    world.pawl(&["resume", "last"]).exits(0);
    world.pawl(&["diff", "last"]).says("+newer");
}

#[test]
fn an_agent_that_writes_its_key_into_a_file_is_refused() {
    let mut world = world("echo $MADE_UP | tee settings >&2; echo $MADE_UP | base64 >&2");
    world.set("MADE_UP", "a-made-up-key");

    let ran = world.pawl(&["run", "one"]).exits(3).says("it wrote a secret into settings");
    let (diff, log) =
        (world.pawl(&["artifacts", "last", "work", "diff"]), world.pawl(&["log", "last", "--json"]));

    let transcript = world.pawl(&["artifacts", "last", "work", "transcript"]);

    for shown in [ran, transcript.says("[redacted]\n[redacted]"), diff.says("+[redacted]"), log.exits(0)] {
        assert!(!shown.all().contains("a-made-up-key"), "{}", shown.all());
    }
}
