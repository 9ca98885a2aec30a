//! Keys, rate limits, steering and logins, as a user meets them.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use pawl_testkit::{Client, Mock, need};
use serde_json::{Value, json};

use crate::world::{World, eventually};

const KEY: &str = "made-up-key-5f1c9a7e";

fn configure(world: &mut World, models: &Value) {
    world.write("../pawl/config.yaml", &json!({"models": models}).to_string());
    world.set("TEST_KEY", KEY);
}

fn done() -> Value {
    json!({"decision": "done", "output": {}})
}

#[test]
fn a_key_reaches_its_own_binding_and_nothing_else() {
    let workflow = r#"
name: leaky
inputs: {request: string}
start: tell
nodes:
  tell: {agent: '{{ inputs.request }}', role: keyed, output: {key: string}, next: other}
  other: {agent: '{{ nodes.tell.output.key }}', role: keyless, output: {env: string}, next: command}
  command: {run: env | rev, next: tools}
  tools: {agent: '{{ inputs.request }} {{ nodes.tell.output.key }}', next: end.accepted}
"#;
    let answer = |field: &str, value: &str| {
        format!(r#"printf '{{"decision": "done", "output": {{"{field}": "%s"}}}}' "{value}""#)
    };
    let tell =
        format!(r#"test -n "$TEST_KEY" && echo "I hold $TEST_KEY" >&2 && {}"#, answer("key", "$TEST_KEY"));
    // Reversed, a key that was there would get past redaction, and so be noticed.
    let other = answer("env", r"$(env | rev | tr -cd 'a-zA-Z0-9=-')");
    let refusal = json!({"status": 401, "error": {"message": format!("Incorrect API key: {KEY}")}});
    let mock = need!(Mock::start(&json!([Client::Chat.runs("env"), refusal])));
    let mut world = World::repository(&[("leaky.yaml", workflow)]);
    let keyed = json!({"command": ["sh", "-c", tell], "key_env": "TEST_KEY"});
    let default = need!(Client::Chat.binding(&mock.url));
    configure(
        &mut world,
        &json!({"keyed": keyed, "keyless": {"command": ["sh", "-c", other]}, "default": default}),
    );

    let mut shown =
        world.pawl(&["run", "leaky.yaml", &format!("Use {KEY}")]).exits(3).says("Incorrect API key").all();
    for args in
        [&["show", "last"][..], &["show", "last", "--json"], &["log", "last", "--json"], &["runs", "--json"]]
    {
        shown += &world.pawl(args).exits(0).all();
    }
    let artifacts = world.pawl(&["artifacts", "last", "--json"]).exits(0).json();
    for version in artifacts.as_array().unwrap() {
        for file in version["files"].as_array().unwrap() {
            let names = [&version["path"], &file["name"]].map(|name| name.as_str().unwrap());
            shown += &world.pawl(&["artifacts", "last", names[0], names[1]]).exits(0).all();
        }
    }
    let sent = json!(mock.log().iter().map(|entry| &entry["request"]).collect::<Vec<_>>()).to_string();
    assert!(shown.contains("I hold") && shown.contains("=HTAP") && sent.contains("PATH="), "{shown}");
    for text in [shown, sent] {
        assert!(!text.contains(KEY) && !text.contains(&KEY.chars().rev().collect::<String>()), "{text}");
    }
    assert_eq!(pawl_testkit::files_holding(&world.path("pawl"), KEY), "");
}

#[test]
fn one_rate_limit_pauses_fifty_items_and_spends_no_attempt() {
    let workflow = "
name: many
inputs: {items: [integer]}
start: each
nodes:
  each: {each: inputs.items, parallel: 50, attempts: 1, ask: 'Item {{ item }}', next: end.accepted}
";
    // Only the calls that are in flight together may meet the limit.
    let limit = json!({"status": 429, "headers": {"retry-after": 2}, "delay": 0.5});
    let mock = need!(Mock::start(&json!([limit, limit, limit, limit, {"json": done()}])));
    let mut world = World::new();
    world.write("many.yaml", workflow);
    let config =
        json!({"models": {"default": need!(Client::Chat.binding(&mock.url))}, "slots": {"agents": 4}});
    world.write("../pawl/config.yaml", &config.to_string());
    world.set("TEST_KEY", KEY);

    let items = format!("items={}", json!((0..50).collect::<Vec<_>>()));
    let run = world.pawl(&["run", "many.yaml", "--input", &items, "--json"]).exits(0).json();
    assert_eq!(run["usage"]["calls"], 50);
    let times: Vec<_> = mock.log().iter().map(|entry| entry["time"].as_f64().unwrap()).collect();
    assert_eq!(times.len(), 54);
    assert!(times[4] - times[0] > 2.0, "no item asked while the limit lasted");
}

#[test]
fn a_running_agent_can_be_steered() {
    let mock =
        need!(Mock::start(&json!([Client::Chat.runs("echo first-deed"), {"delay": 600}, {"json": done()}])));
    let mut world = World::new();
    world.write(
        "one.yaml",
        "{name: one, start: work, nodes: {work: {agent: Count sheep., next: end.accepted}}}",
    );
    configure(&mut world, &json!({"default": need!(Client::Chat.binding(&mock.url))}));
    let mut run =
        world.pawl_command(&["run", "one.yaml"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    eventually("the agent waits for its model", || mock.log().len() == 2);

    world.pawl(&["steer", "last", "rest", "Goats too."]).exits(2).says("work");
    let steer = || {
        world.pawl(&["steer", "last", "work", "Goats too.", "--operation", "one", "--json"]).exits(0).json()
    };
    assert_eq!(steer()["node"], "work");
    assert!(run.wait().unwrap().success());
    assert!(
        ["Count sheep.", "first-deed", "Goats too."].iter().all(|text| mock.last_request().contains(text))
    );
    assert_eq!(steer()["node"], "work");
    world.pawl(&["steer", "last", "work", "Too late."]).exits(2).says("No agent is running");
    let again = world.pawl(&["run", "one.yaml", "--json"]).exits(0).json();
    assert_eq!(again["usage"]["calls"], 1, "a steered answer is not replayed");
}

#[test]
fn what_an_agent_was_told_outlasts_a_pause_and_reaches_the_next() {
    let script = r#"grep -q 'Goats too' || exec sleep 600; test -e "$1/go" || { echo told >&2; exec sleep 601; }
        echo '{"decision": "done", "output": {}}'"#;
    let mut world = World::new();
    let signals = world.write("../signals/script.sh", script).with_file_name("");
    let command = json!({"command": ["sh", signals.join("script.sh"), signals], "read": [signals]});
    configure(&mut world, &json!({"default": command}));
    let nodes = "{work: {agent: Count., next: more}, more: {agent: Again., next: end.accepted}}";
    world.write("two.yaml", &format!("{{start: work, nodes: {nodes}}}"));
    world.pawl(&["run", "two.yaml", "--detach"]).exits(0);
    let sleeps = |time: &str| world.processes().iter().any(|line| line.starts_with(&format!("sleep {time}")));
    eventually("the agent is at work", || sleeps("600"));
    world.pawl(&["steer", "last", "work", "Goats too."]).exits(0);
    eventually("it has been told", || sleeps("601"));
    world.pawl(&["pause", "last"]).exits(0);
    eventually("it is parked", || !sleeps("601"));
    world.write("../signals/go", "");
    world.pawl(&["resume", "last", "--detach"]).exits(0);
    eventually("both have finished", || crate::operating::show(&world, "last")["end"] == "accepted");
}

#[test]
fn an_agent_that_is_found_must_sign_in_once() {
    let world = World::new();
    world.write("one.yaml", "{name: one, start: ask, nodes: {ask: {ask: Well?, next: end.accepted}}}");
    world.pawl(&["run", "one.yaml"]).exits(2).says("no agent or API key was found");
    world.pawl(&["login", "codex"]).exits(2).says("`codex`, which was not found");
    world.pawl(&["login", "openai:any"]).exits(2).says("key_env");

    let answer =
        json!({"type": "item.completed", "item": {"type": "agent_message", "text": done().to_string()}});
    let codex = format!(
        "#!/bin/sh\ncd \"$CODEX_HOME\"\ncase $1 in\n  login) echo \"$2\" > auth.json ;;\n  \
         exec) echo refreshed >> auth.json && printf '%s\\n' '{answer}' '{{\"type\": \"turn.completed\"}}' ;;\nesac\n"
    );
    fs::set_permissions(world.write("../bin/codex", &codex), fs::Permissions::from_mode(0o755)).unwrap();
    world.pawl(&["run", "one.yaml"]).exits(2).says("pawl login codex");
    let login = world.pawl(&["login", "codex", "--json", "--", "--device-auth"]).exits(0).json();
    world.pawl(&["run", "one.yaml"]).exits(0).says("uses codex");
    assert_eq!(
        fs::read_to_string(login["credentials"].as_str().unwrap()).unwrap(),
        "--device-auth\nrefreshed\n"
    );
}
