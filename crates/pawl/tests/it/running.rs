//! `run`, `answer` and `show`, as a script sees them.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::world::{Ran, World};

const ASK: &str = "
name: ask
inputs:
  request: string
  copies: {type: integer, default: 1}
start: choose
nodes:
  choose: {gate: '{{ inputs.request }}', output: {size: integer, name: string}, next: end.accepted}
output: {size: nodes.choose.output.size + inputs.copies, name: nodes.choose.output.name}
";

fn asking() -> World {
    let world = World::new();
    world.write(".pawl/workflows/ask.yaml", ASK);
    world
}

#[test]
fn inputs_and_fields_keep_their_types() {
    let world = asking();
    let run = world.pawl(&["run", "ask", "1.10", "--input", "copies=2", "--json"]).exits(3).json();
    assert_eq!((&run["status"], &run["waits"][0]["reason"]), (&json!("waiting"), &json!("1.10")));
    world
        .pawl(&["answer", "last", "approve", "--field", "size=big", "--field", "name=x"])
        .exits(2)
        .says("size");
    let ended =
        world.pawl(&["answer", "last", "approve", "--field", "size=3", "--field", "name=007", "--json"]);
    assert_eq!(ended.exits(0).json()["output"], json!({"size": 5, "name": "007"}));
    world.pawl(&["resume", "last"]).exits(0).says("accepted");
}

#[test]
fn a_request_saved_on_windows_reads_like_a_clean_one() {
    let world = asking();
    world.write("request.md", "\u{feff}Caf\u{e9}\r\nau lait\r\n");
    let run = world.pawl(&["run", "ask", "--input", "request=@request.md", "--json"]).exits(3).json();
    assert_eq!(run["inputs"]["request"], "Caf\u{e9}\nau lait\n");
}

#[test]
fn bad_input_names_its_cause_and_starts_no_run() {
    let world = asking();
    world.write("huge.md", &"\u{e9}".repeat(9 << 20));
    let cases: [(&[&str], &str); 7] = [
        (&[], "Say what you want done: pawl run ask"),
        (&[" "], "the request is empty"),
        (&["x", "--input", "copeis=2"], "did you mean `copies`"),
        (&["x", "--input", "request=y"], "given twice"),
        (&["--input", "request=@nowhere.md"], "cannot read nowhere.md"),
        (&["--input", "request=@huge.md"], "16 MiB"),
        (&["x", "--answer", "sign-off=approve"], "no gate is named `sign-off`; choose from choose"),
    ];
    for (arguments, cause) in cases {
        world.pawl(&[&["run", "ask"], arguments].concat()).exits(2).says(cause);
    }
    assert_eq!(world.pawl(&["runs", "--json"]).exits(0).json(), json!([]));
    world
        .pawl(&["workflows", "ask"])
        .exits(0)
        .says("request  string; required")
        .says("copies  integer; default 1");
}

#[test]
fn an_issue_becomes_the_request() {
    let world = asking();
    let stand_in = r#"#!/bin/sh
[ "$*" = "issue view 7 --json title,body" ] || { echo "no such issue" >&2; exit 1; }
printf %s '{"title": "It breaks", "body": "Often.\r\nLoudly."}'"#;
    fs::set_permissions(world.write("../bin/gh", stand_in), fs::Permissions::from_mode(0o755)).unwrap();
    let run = world.pawl(&["run", "ask", "Be quick.", "--issue", "7", "--json"]).exits(3).json();
    assert_eq!(run["inputs"]["request"], "It breaks\n\nOften.\nLoudly.\n\nBe quick.");
    world.pawl(&["run", "ask", "--issue", "8"]).exits(2).says("no such issue");
}

#[test]
fn terminal_escapes_stay_text_in_every_command() {
    let mut world = World::repository(&[("a.txt", "a\n")]);
    world.set("CLICOLOR_FORCE", "1");
    let nodes = r#"
  write: {run: "printf '\\033[2Jwiped' | tee a.txt", writes: code, next: look}
  look: {gate: '{{ inputs.request }}', next: end.accepted}"#;
    world.write(
        "../loud.yaml",
        &format!("name: loud\ninputs: {{request: string}}\nstart: write\nnodes:{nodes}"),
    );
    let run = world.pawl(&["run", "../loud.yaml", "\u{1b}[2Jwiped"]).exits(3);
    let later = [&["show", "last"][..], &["runs"], &["log", "last"], &["artifacts", "last"]];
    for ran in later.into_iter().map(|arguments| world.pawl(arguments).exits(0)).chain([run]) {
        assert!(!ran.all().contains("\u{1b}[2J"), "{}", ran.all());
    }
    world.pawl(&["show", "last"]).says(r"\u{1b}[2Jwiped");
    // A patch in a pipe must apply, so there it is exact.
    world.pawl(&["diff", "last"]).says("+\u{1b}[2Jwiped");
}

#[test]
fn last_is_the_newest_run_of_this_repository_and_a_list_names_each_project() {
    let world = World::repository(&[(
        ".pawl/workflows/ask.yaml",
        &ASK.replace("start: choose\nnodes:", "start: look\nnodes:\n  look: {run: ls, next: choose}"),
    )]);
    world.git(&["clone", "--quiet", ".", "../other"]);
    let pawl_in = |folder: &str, arguments: &[&str]| {
        Ran::from(world.pawl_command(arguments).current_dir(world.path(folder)))
    };
    let start =
        |folder, request| pawl_in(folder, &["run", "ask", request, "--json"]).exits(3).json()["id"].clone();
    let long = "word ".repeat(30);
    let (own, other) = (start("project", "Mine"), start("other", &long));

    assert_eq!(pawl_in("project", &["cancel", "last", "--json"]).exits(0).json()["id"], own);
    let newest = pawl_in("home", &["show", "last", "--json"]).exits(0).json();
    assert_eq!((&newest["id"], &newest["status"]), (&other, &json!("waiting")));
    assert!(newest["title"].as_str().unwrap().ends_with('…'));
    world.pawl(&["runs"]).says("  other    ask").says("  project  ask");
}

#[test]
fn last_is_never_a_run_that_was_started_in_another_repository() {
    let world = World::repository(&[(".pawl/workflows/ask.yaml", ASK)]);
    world.git(&["clone", "--quiet", ".", "../other"]);
    let in_other =
        |arguments: &[&str]| Ran::from(world.pawl_command(arguments).current_dir(world.path("other")));
    let other = in_other(&["run", "ask", "Theirs", "--json"]).exits(3).json()["id"].clone();
    world.pawl(&["cancel", "last"]).exits(2).says("no run was started in").says(other.as_str().unwrap());
    world.pawl(&["run", "ask", "Mine"]).exits(3);
    assert_eq!(in_other(&["show", "last", "--json"]).exits(0).json()["id"], other);
}

#[test]
fn a_gate_names_its_fields_and_the_one_that_is_missing() {
    let world = asking();
    world.pawl(&["run", "ask", "Which?"]).exits(3).says("--field size=VALUE: integer");
    world.pawl(&["answer", "last", "approve", "--field", "name=x"]).exits(2).says("`size` is missing");
    world
        .pawl(&["run", "ask", "Which?", "--input", "copies=12345678901234567890123"])
        .exits(2)
        .says("integer");
}

#[test]
fn a_role_that_nothing_uses_is_refused() {
    let world = World::repository(&[]);
    world.pawl(&["run", "fix", "It", "--model", "reviwer=codex"]).exits(2).says("did you mean `reviewer`");
}

#[test]
fn a_result_that_cannot_be_written_is_a_failure() {
    let world = asking();
    world.pawl(&["run", "ask", "Which?"]).exits(3);
    for arguments in
        [&["log", "last", "--json"][..], &["show", "last"], &["schema"], &["paths", "ask", "--list"]]
    {
        let full = fs::File::create("/dev/full").unwrap();
        Ran::from(world.pawl_command(arguments).stdout(full)).exits(4).says("standard output");
    }
}

#[test]
fn a_project_file_below_the_top_is_not_passed_over_in_silence() {
    let world = World::repository(&[("app/.pawl/config.yaml", "protect: [a]")]);
    let mut run = world.pawl_command(&["run", "fix", "It"]);
    Ran::from(run.current_dir(world.project().join("app"))).exits(2).says("would not be read");
}
