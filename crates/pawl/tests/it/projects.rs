//! `pawl init`, `doctor` and `trust`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::checks::RUNNER;
use crate::world::World;

const CHECK: &str = "name: look\nstart: check\nnodes:\n  check: {do: check, next: {passed: end.accepted, failed: end.rejected}}";

fn shell_project(files: &[(&str, &str)]) -> World {
    let usual = [
        ("junit.sh", RUNNER),
        ("tests/fine.sh", "true"),
        (".pawl/config.yaml", "\u{feff}commands:\r\n  test: sh junit.sh\r\n"),
        (".pawl/workflows/look.yaml", CHECK),
    ];
    World::repository(&[&usual, files].concat())
}

#[test]
fn init_writes_a_file_that_reads_back_and_keeps_one_that_is_there() {
    let package = r#"{"scripts": {"test": "vitest --dir 'a: #b'", "lint": "eslint"}}"#;
    let world =
        World::repository(&[("web/package.json", package), ("web/pnpm-lock.yaml", ""), ("go.mod", "")]);
    // Without one, a machine that has Corepack would be told to use that.
    fs::set_permissions(world.write("../bin/pnpm", ""), fs::Permissions::from_mode(0o755)).unwrap();
    let first = world.pawl(&["init", "--no-run", "--json"]).exits(0).json();
    insta::assert_snapshot!(fs::read_to_string(world.project().join(".pawl/config.yaml")).unwrap(), @r#"
    # How pawl checks this project. `pawl init` tries these commands again.
    commands:
      test:
        run: go test ./...
        runner: go
    parts:
      web:
        root: web
        commands:
          setup: pnpm install --config.confirmModulesPurge=false
          lint: pnpm run lint
          test:
            run: "vitest --dir 'a: #b'"
            runner: vitest

    # protect: ["migrations/**"]   # no node may write these
    # share: [.venv, .env.test]    # ignored files that the tests need, in place of the defaults
    "#);
    let second = world.pawl(&["init", "--no-run", "--json"]).exits(0).json();
    assert_eq!((&second["written"], &second["project"]), (&json!(false), &first["project"]));

    world.write(".pawl/config.yaml", "comands: {}");
    world.pawl(&["init"]).exits(2).says("commands");
    world.pawl(&["init", "--force", "--no-run"]).exits(0).says("Wrote");
}

#[test]
fn init_names_what_the_sandbox_lacks() {
    let mut world = shell_project(&[
        (".gitignore", "data/"),
        ("tests/data.sh", "cat data/rows.csv"),
        ("tests/variable.sh", ": ${DATABASE_URL:?}"),
    ]);
    world.write("data/rows.csv", "1");
    world.set("DATABASE_URL", "local");
    world
        .pawl(&["init"])
        .exits(1)
        .says("1 passed, 2 failed")
        .says("It needs data/rows.csv, which git ignores")
        .says("sandbox: {env: [DATABASE_URL]}");

    world.write(
        ".pawl/config.yaml",
        "commands: {test: sh junit.sh}\nshare: [data]\nsandbox: {env: [DATABASE_URL]}",
    );
    world.pawl(&["init", "--trust"]).exits(0).says("3 passed");
}

#[test]
fn with_no_runner_or_two_nothing_is_guessed() {
    let world = World::repository(&[(".pawl/workflows/look.yaml", CHECK)]);
    world.pawl(&["run", "look"]).exits(2).says("no test runner was found");
    world.write("package.json", r#"{"devDependencies": {"jest": "30", "vitest": "4"}}"#);
    for command in [&["run", "look"][..], &["init"]] {
        world.pawl(command).exits(2).says("could be tested with vitest or with jest");
    }
}

#[test]
fn a_request_needs_trust_once_and_again_when_it_changes() {
    let world = shell_project(&[]);
    let asks_for = |name| {
        world.write(
            ".pawl/config.yaml",
            &format!("commands: {{test: sh junit.sh}}\nsandbox: {{env: [{name}]}}"),
        )
    };
    asks_for("ONE");
    world.pawl(&["run", "look"]).exits(2).says("see the variable ONE").says("pawl trust");
    world.pawl(&["trust", "--show"]).exits(0).says("not trusted");
    world.pawl(&["run", "look"]).exits(2);
    world.pawl(&["trust"]).exits(0);
    world.pawl(&["run", "look"]).exits(0);
    asks_for("TWO");
    world.pawl(&["run", "look"]).exits(2).says("TWO");
    world.pawl(&["run", "look", "--trust"]).exits(0);
    world.pawl(&["run", "look"]).exits(0);
    world.pawl(&["trust", "--revoke"]).exits(0);
    world.pawl(&["run", "look"]).exits(2);
}

#[test]
fn a_projects_workflow_needs_trust_to_leave_the_sandbox_and_the_users_own_does_not() {
    let world = shell_project(&[]);
    let leaves = |program| {
        format!(
            "name: out\nungated: true\nstart: go\nnodes:\n  go: {{run: [{program}], sandbox: off, next: end.accepted}}"
        )
    };
    world.write(".pawl/workflows/out.yaml", &leaves("pwd"));
    world.pawl(&["run", "out"]).exits(2).says("leave the sandbox in out/go");
    world.pawl(&["trust"]).exits(0);
    world.pawl(&["run", "out"]).exits(0);
    world.write(".pawl/workflows/out.yaml", &leaves("ls"));
    world.pawl(&["run", "out"]).exits(2);
    world.write("../pawl/workflows/mine.yaml", &leaves("ls"));
    world.pawl(&["run", "mine"]).exits(0);
}

#[test]
fn a_command_cannot_open_a_file_of_the_host_by_naming_it_as_its_program() {
    let world = shell_project(&[]);
    let secret = world.write("../home/notes", "planted words");
    let commands = json!({"test": format!("{0} || cat {0}", secret.display())});
    world.write(".pawl/config.yaml", &json!({"commands": commands}).to_string());
    let ran = world.pawl(&["run", "look"]).exits(2);
    assert!(!ran.all().contains("planted words"), "{ran:?}");
}

#[test]
fn doctor_says_what_is_in_force_and_what_is_missing() {
    let mut world = shell_project(&[]);
    world.set("PAWL_SANDBOX", "landlock");
    let report = world.pawl(&["doctor", "--json"]).exits(0).json();
    assert_eq!(report["sandbox"], "landlock");
    world.write(".pawl/config.yaml", "commands: {test: no-such-runner --all}");
    world.pawl(&["doctor"]).exits(1).says("not installed: no-such-runner");
    world.write(".pawl/rules/style.md", "---\nrole: [coder]\n---\nBe brief.");
    world.pawl(&["doctor"]).exits(1).says("style.md");
}

#[test]
fn init_names_what_already_fails_and_runs_a_passing_lint_once() {
    let config = "commands: {lint: touch linted, test: sh junit.sh}";
    let world = shell_project(&[("tests/old.sh", "false"), (".pawl/config.yaml", config)]);
    world.pawl(&["init"]).exits(0).says("already failing").says("old");
    assert!(!world.project().join("linted").exists());
    world.write(".pawl/config.yaml", "commands: {lint: echo $((6 * 7)) slips; false, test: sh junit.sh}");
    world.pawl(&["init"]).exits(0).says("42 slips");
    world.write(".pawl/config.yaml", "commands: {test: no-such-runner}");
    world.pawl(&["init"]).exits(1).says("`setup: npm ci`");
}

#[test]
fn a_lazy_setup_runs_only_once_a_manifest_changes_or_nothing_is_installed() {
    let config =
        "commands: {setup: {run: mkdir -p node_modules && echo fresh > node_modules/by, lazy: true}}";
    let flow = "name: look\nstart: before\nnodes:
  before: {run: cat node_modules/by, next: edit}
  edit: {run: echo 1 > package.json, writes: code, next: after}
  after: {run: cat node_modules/by, next: end.accepted}
output: {by: nodes.before.output.stdout + nodes.after.output.stdout}";
    let files = [(".gitignore", "node_modules"), ("package.json", "{}\n"), (".pawl/config.yaml", config)];
    let world = World::repository(&[&files[..], &[(".pawl/workflows/look.yaml", flow)]].concat());
    let installed_by = || world.pawl(&["run", "look", "--json"]).exits(0).json()["output"]["by"].clone();
    assert_eq!(installed_by(), "fresh\nfresh\n");
    world.write("node_modules/by", "user\n");
    world.write("package.json", "{}\r\n");
    assert_eq!(installed_by(), "user\nfresh\n");
}

/// A project with this `setup`, whose workflow `look` gives what `script` prints in a checkout.
fn set_up_by(setup: &str, script: &str) -> World {
    let look = json!({"run": script, "next": "end.accepted"});
    let flow =
        json!({"start": "look", "nodes": {"look": look}, "output": {"seen": "nodes.look.output.stdout"}});
    World::repository(&[
        ("package.json", "{}"),
        ("go.mod", ""),
        (".pawl/config.yaml", &json!({"commands": {"setup": setup}}).to_string()),
        (".pawl/workflows/look.yaml", &flow.to_string()),
    ])
}

fn seen(world: &World) -> serde_json::Value {
    world.pawl(&["run", "look", "--json"]).exits(0).json()["output"]["seen"].clone()
}

#[test]
fn setup_is_told_the_users_registries_and_no_login() {
    let world = set_up_by("cat ~/.npmrc ~/.config/pip/pip.conf > told", "cat told; echo $GOPROXY");
    world.write("../home/.npmrc", "registry=https://npm.invalid/\n//npm.invalid/:_authToken=secret\n");
    world.write("../home/.config/pip/pip.conf", "[global]\nindex-url = https://me:secret@pip.invalid/\n");
    world.write("../home/.config/go/env", "GOPROXY=https://go.invalid\n");
    assert_eq!(
        seen(&world),
        "registry=https://npm.invalid/\n[global]\nindex-url = https://pip.invalid/\nhttps://go.invalid\n"
    );
    let flow = "{start: again, nodes: {again: {run: {command: setup}, next: end.accepted}}}";
    world.write(".pawl/workflows/look.yaml", flow);
    world.pawl(&["run", "look", "--trust"]).exits(0);
}

#[test]
fn setup_runs_again_for_another_interpreter() {
    let world = set_up_by("node > built", "cat built");
    for version in ["9", "10"] {
        let node = world.write("../bin/node", &format!("#!/bin/sh\nprintf {version}\n"));
        fs::set_permissions(node, fs::Permissions::from_mode(0o755)).unwrap();
        assert_eq!(seen(&world), version);
    }
}

#[test]
fn a_check_has_the_package_managers_that_corepack_got_for_setup_or_for_the_user() {
    let setup = "cd $COREPACK_HOME/v1 && mkdir -p pnpm/9 && echo pnpm > pnpm/9/it && ln -s /etc pnpm/link";
    let world = set_up_by(setup, "cd $COREPACK_HOME/v1 && cat */*/it && ls pnpm && ! (echo >> yarn/4/it)");
    world.write("../home/.cache/node/corepack/v1/yarn/4/it", "yarn\n");
    assert_eq!(seen(&world), "pnpm\nyarn\n9\n");
}

#[test]
fn init_lets_npx_download_nothing_outside_the_sandbox() {
    let test = "echo $npm_config_yes > allowed; sh junit.sh";
    let world = shell_project(&[(".pawl/config.yaml", &json!({"commands": {"test": test}}).to_string())]);
    world.pawl(&["init"]).exits(0);
    assert_eq!(fs::read_to_string(world.project().join("allowed")).unwrap(), "false\n");
}
