//! `pawl ledger`, on real folders and in the real sandbox. The rules have their tests in their own crate.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::world::{Ran, World};

struct Team {
    world: World,
    tokens: BTreeMap<&'static str, String>,
}

impl Team {
    fn new() -> Self {
        let world =
            World::repository(&[("check.sh", "grep hello greeting.txt\n"), (".gitignore", "*.local\n")]);
        let mut team = Self { world, tokens: BTreeMap::new() };
        team.join("lead", &["open"]);
        team.join("worker", &["invite", "worker"]);
        team.join("reviewer", &["invite", "reviewer"]);
        team
    }

    fn join(&mut self, name: &'static str, args: &[&str]) {
        let export = self.ask("lead", args).exits(0).stdout;
        self.tokens.insert(name, export.trim().strip_prefix("export PAWL_TOKEN=").unwrap().into());
    }

    fn command(&self, actor: &str, args: &[&str]) -> Command {
        let mut command = self.world.pawl_command(&[&["ledger"], args].concat());
        command.envs(self.tokens.get(actor).map(|token| ("PAWL_TOKEN", token)));
        command
    }

    fn ask(&self, actor: &str, args: &[&str]) -> Ran {
        Ran::from(&mut self.command(actor, args))
    }

    fn create(&self, command: &str, more: &[&str]) -> String {
        let created =
            self.ask("lead", &[&["create", "Greet", "--command", command, "--json"], more].concat());
        created.exits(0).json()["task"].as_str().unwrap().into()
    }

    fn claimed(&self, command: &str, more: &[&str]) -> String {
        let task = self.create(command, more);
        self.ask("lead", &["approve", &task]).exits(0);
        self.ask("worker", &["claim", &task]).exits(0);
        task
    }

    fn review(&self, actor: &str, task: &str) -> Ran {
        self.ask(actor, &["review", task, "--revision", "1", "--requirements", "pass", "--quality", "pass"])
    }
}

#[test]
fn a_task_is_completed_on_the_files_that_were_verified_and_no_others() {
    let team = Team::new();
    let (world, task) = (&team.world, &team.claimed("sh check.sh", &["--files", "check.sh"]));
    team.ask("worker", &["verify", task]).exits(1).says("failed (exit 2)").says("greeting.txt");
    team.ask("worker", &["deliver", task]).exits(1).says("`verify` again");

    world.write("greeting.txt", "hello\n");
    team.ask("worker", &["verify", task]).exits(0).says("worker can `deliver`");
    team.ask("worker", &["deliver", task]).exits(0);
    assert_eq!(world.git(&["status", "--short"]), "?? greeting.txt");
    team.review("worker", task).exits(1).says("never owned it");
    team.review("reviewer", task).exits(0);

    world.write("extra.txt", "");
    let refusal = team.ask("lead", &["accept", task, "--json"]).exits(1).says("`return`").json();
    assert_eq!(refusal["error"]["code"], "changed");
    std::fs::remove_file(world.project().join("extra.txt")).unwrap();
    world.commit();
    let accepted = team.ask("lead", &["accept", task, "--json"]).exits(0).json();
    assert_eq!(accepted["revision"]["tree"], world.git(&["rev-parse", "HEAD^{tree}"]));
    team.ask("reviewer", &["state", task]).exits(0).says("completed").says("sh check.sh");
    assert_eq!(team.ask("reviewer", &["log", task]).exits(0).stdout, "hello\n");
}

#[test]
fn the_command_gets_a_clean_copy_and_neither_the_token_nor_the_store() {
    let team = Team::new();
    team.world.write("pass.local", "");
    let store = team.world.path("pawl/key");
    assert!(store.exists());
    let probe = format!(
        "echo x > check.sh; ! test -e pass.local && ! cat {} && test -z \"$PAWL_TOKEN\"",
        store.display()
    );
    team.ask("worker", &["verify", &team.claimed(&probe, &[])]).exits(0);
    assert_eq!(team.world.git(&["status", "--short"]), "");
}

#[test]
fn a_known_secret_is_not_stored() {
    let mut team = Team::new();
    team.world.set("A_TOKEN", "made-up-0123456789abcdef");
    team.ask("lead", &["create", "Use made-up-0123456789abcdef", "--command", "true"]).exits(0);
    team.ask("lead", &["create", "Use", "--command", "echo made-up-0123456789abcdef"]).says("holds a secret");
    team.world.set("A_TOKEN", "");
    team.ask("lead", &["board"]).exits(0).says("Use [redacted]");
}

#[test]
fn a_command_that_outlasts_its_time_has_failed() {
    let team = Team::new();
    let task = team.claimed("sleep 600", &["--timeout", "1"]);
    team.ask("worker", &["verify", &task]).exits(1).says("failed (killed)");
}

#[test]
fn a_worker_in_a_work_tree_is_checked_there_under_the_leads_settings() {
    let team = Team::new();
    team.world.git(&["worktree", "add", "--quiet", "../side"]);
    team.world.write("../side/greeting.txt", "hello\n");
    team.world.write("../side/.pawl/config.yaml", "commands: {setup: 'false'}");
    let task = &team.create("sh check.sh", &["--files", "check.sh"]);
    team.ask("lead", &["approve", task]).exits(0);
    team.ask("worker", &["claim", task, "--folder", "../side"]).exits(0);
    team.ask("worker", &["verify", task]).exits(0);

    team.world.write(".pawl/config.yaml", &json!({"sandbox": {"env": ["LANG"]}}).to_string());
    team.ask("worker", &["verify", task]).exits(2).says("pawl trust");
    team.ask("worker", &["verify", task, "--trust"]).exits(0);
    team.world.git(&["-C", "../side", "rm", "--quiet", "check.sh"]);
    team.ask("worker", &["verify", task]).exits(1).says("requires check.sh");
}

#[test]
fn two_processes_cannot_make_a_cycle_between_them() {
    let team = Team::new();
    for _ in 0..5 {
        let (a, b) = (&team.create("true", &[]), &team.create("true", &[]));
        let racers = [(a, b), (b, a)].map(|(task, below)| {
            let mut command = team.command("lead", &["depend", task, "--prerequisites", below]);
            command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
        });
        let ended = racers.map(|racer| racer.wait_with_output().unwrap());
        let refusals: Vec<_> = ended.iter().filter(|ended| !ended.status.success()).collect();
        assert_eq!(refusals.len(), 1, "{ended:?}");
        let said = String::from_utf8_lossy(&refusals[0].stderr);
        assert!(
            said.contains("would make a cycle") && said.contains("Leave that prerequisite out"),
            "{said}"
        );
    }
}

#[test]
fn keys_and_tokens_work_as_they_do_for_programs() {
    let mut team = Team::new();
    let task = &team.create("true", &["--key", "k"]);
    assert_eq!(&team.create("true", &["--key", "k"]), task);
    team.ask("lead", &["create", "Other", "--command", "true", "--key", "k"]).exits(1).says("new `key`");
    team.ask("lead", &["approve", task, "--key", "j"]).exits(2).says("--version");
    team.ask("lead", &["approve", task, "--version", "9"]).exits(1).says("at version 1");

    team.ask("nobody", &["ready"]).exits(2).says("PAWL_TOKEN");
    team.ask("lead", &["revoke", "worker"]).exits(0).says("pawl ledger invite worker");
    team.ask("worker", &["ready"]).exits(2).says("revoked");
    team.ask("lead", &["board"]).exits(0).says("worker (revoked)");
    team.join("stranger", &["open"]);
    team.ask("stranger", &["approve", task]).exits(2).says("Use a token of that task's board");
    World::new().pawl(&["ledger", "open"]).exits(2).says("git init");
}
