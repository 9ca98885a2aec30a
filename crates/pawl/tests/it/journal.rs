//! What the journal replays, what it must not, and what a fork pays for.

use serde_json::Value;

use crate::world::World;

const WORKFLOW: &str = "
name: notes
inputs: {request: string}
start: read
nodes:
  read: {ask: 'Sum up: {{ inputs.request }}', read: [notes.txt], next: write}
  write: {agent: Write it down., writes: [out.txt], next: judge}
  judge: {ask: Is it clear?, next: sign}
  sign: {gate: Keep it?, next: show}
  show: {run: cat out.txt, next: end.accepted}
output: {text: nodes.show.output.stdout}
";
const SCRIPT: &str = "{read: done, write: {edits: [{file: out.txt, write: written}]}, judge: done}";
const FILE: &str = ".pawl/workflows/notes.yaml";

fn world() -> World {
    World::repository(&[(FILE, WORKFLOW), ("notes.txt", "one"), ("../a.yaml", SCRIPT)])
}

fn run(world: &World, more: &[&str]) -> Value {
    accepted(world, &[&["run", "notes", "the notes", "--model", "script:../a.yaml"], more].concat())
}

fn accepted(world: &World, args: &[&str]) -> Value {
    let run = world.pawl(&[args, &["--answer", "sign=approve", "--json"]].concat()).exits(0).json();
    assert_eq!(run["output"]["text"], "written", "the edits are there, replayed or not");
    run
}

fn calls(run: &Value) -> u64 {
    run["usage"]["calls"].as_u64().unwrap()
}

#[test]
fn an_unchanged_accepted_run_replays_with_no_call() {
    let world = world();
    assert_eq!(
        [run(&world, &[]), run(&world, &[]), run(&world, &["--fresh"])].each_ref().map(calls),
        [3, 0, 3]
    );
    let again = ["run", "notes", "the notes", "--model", "script:../a.yaml", "--answer", "sign=approve"];
    world.pawl(&again).exits(0).says("replayed");
}

#[test]
fn a_changed_prompt_model_rule_or_file_is_asked_again() {
    let world = world();
    run(&world, &[]);
    world.write(FILE, &WORKFLOW.replace("Is it clear?", "Is it true?"));
    assert_eq!(calls(&run(&world, &[])), 1, "a prompt");
    world.write(FILE, &WORKFLOW.replace("next: sign}", "decide: [done, no], next: {done: sign, no: block}}"));
    assert_eq!(calls(&run(&world, &[])), 1, "a schema");
    world.write("../a.yaml", &SCRIPT.replace("judge: done", "judge: [done, done]"));
    assert_eq!(calls(&run(&world, &[])), 3, "a binding");
    world.write(".pawl/rules/tone.md", "Be brief.");
    assert_eq!(calls(&run(&world, &[])), 3, "a rule");
    world.write("notes.txt", "two");
    world.commit();
    assert_eq!(calls(&run(&world, &[])), 2, "a file, for the two nodes that can see it");
    assert_eq!(calls(&run(&world, &[])), 0);
}

#[test]
fn a_run_that_was_not_accepted_serves_only_its_forks() {
    let world = world();
    let rejected =
        ["run", "notes", "the notes", "--model", "script:../a.yaml", "--answer", "sign=reject", "--json"];
    let first = world.pawl(&rejected).exits(1).json();
    assert_eq!(calls(&world.pawl(&rejected).exits(1).json()), 3);

    // The fork starts from the same commit, with the same inputs and models.
    world.write(FILE, &WORKFLOW.replace("Is it clear?", "Is it true?"));
    world.commit();
    let fork = accepted(&world, &["fork", first["id"].as_str().unwrap()]);
    assert_eq!((calls(&fork), &fork["job"]), (1, &first["job"]));
    assert_eq!(calls(&accepted(&world, &["fork", "last"])), 0);
    assert_eq!(calls(&accepted(&world, &["fork", "last", "--input", "request=other"])), 1);
    assert_eq!(calls(&accepted(&world, &["fork", "last", "--from", "write"])), 2);
    assert_eq!(calls(&accepted(&world, &["fork", "last", "--base", "HEAD"])), 2);
    accepted(&world, &["fork", "last", "--budget", "calls=8", "--budget", "time=1h"]);
    let raised = accepted(&world, &["fork", "last", "--budget", "calls=9"]);
    assert_eq!(raised["budget"], serde_json::json!({"calls": 9, "time": "1h"}));
    world.pawl(&["diff", "last", "write[typo]"]).exits(2).says("nothing at `write[typo]`");
    world.pawl(&["fork", "last", "--from", "wrote"]).exits(2).says("did you mean `write`");
}

#[test]
fn an_edited_command_is_asked_again() {
    let world = World::new();
    world.write("one.yaml", "{name: one, start: ask, nodes: {ask: {ask: Well?, next: end.accepted}}}");
    let calls_with = |comment: &str| {
        let program = world.write("../model.sh", &format!(r#"echo '{{"decision": "done"}}' # {comment}"#));
        let model = format!("command:sh {}", program.display());
        calls(&world.pawl(&["run", "one.yaml", "--model", &model, "--json"]).exits(0).json())
    };
    assert_eq!(["old", "old", "new"].map(calls_with), [1, 0, 1]);
}
