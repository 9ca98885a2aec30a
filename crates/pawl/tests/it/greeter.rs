//! A project whose one workflow reaches `apply` at once, with a local remote and a stand-in for `gh`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::world::World;

const WORKFLOW: &str = r#"
name: greet
inputs:
  request: string
  to: {type: branch | checkout | pr, default: branch}
start: write
nodes:
  write:
    run: echo hello >> greeting.txt
    writes: code
    next: check
  check:
    do: check
    next: {passed: review, failed: block}
  review:
    ask: Is it polite?
    reviews: true
    decide: [approve, changes]
    output: {findings: string}
    next: {approve: sign-off, changes: end.rejected}
  sign-off:
    gate: Apply?
    next: apply
  apply:
    do: apply
    with: {to: "{{ inputs.to }}"}
    next: {applied: end.accepted, moved: block}
"#;

/// Keeps one pull request in a file. With `../fail` there, it opens it and then reports a failure.
const GH: &str = r#"#!/bin/sh
case "$2" in
list) if [ -e ../opened ]; then echo '[{"url": "https://example.com/pull/1"}]'; else echo '[]'; fi ;;
create) { echo "$@"; cat; } >> ../opened; if [ -e ../fail ]; then echo 'connection lost' >&2; exit 1; fi
        echo https://example.com/pull/1 ;;
esac
"#;

/// A project whose workflow `greet` writes a file, checks it, has a scripted review and asks to apply.
pub fn greeter() -> World {
    let report = r#"echo '<testsuite><testcase classname="a" name="b"/></testsuite>' > "$PAWL_JUNIT""#;
    let config = json!({"commands": {"test": report}}).to_string();
    let world = World::repository(&[
        ("notes.txt", "notes\n"),
        (".pawl/config.yaml", &config),
        (".pawl/workflows/greet.yaml", WORKFLOW),
    ]);
    let script = world.write("../script.yaml", "review: {decision: approve, output: {findings: private}}");
    world.write("../pawl/config.yaml", &json!({"models": {"default": {"script": script}}}).to_string());
    world
}

/// Gives it a clone as `origin`, in `../remote.git`, and a `gh` that records in `../opened` what it is asked.
pub fn add_remote(world: &World) {
    fs::set_permissions(world.write("../bin/gh", GH), fs::Permissions::from_mode(0o755)).unwrap();
    world.git(&["clone", "--quiet", "--bare", ".", "../remote.git"]);
    world.git(&["remote", "add", "origin", "../remote.git"]);
    world.git(&["fetch", "--quiet", "origin"]);
}
