//! Several homes on one Postgres, each as another machine would have it. The answers are scripted.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use pawl_testkit::{Client, Mock, Postgres, files_holding, need};
use serde_json::{Value, json};

use crate::builtins::{approves, project, step};
use crate::terminal;
use crate::world::{Ran, World, eventually};

const COMMAND: &str = "{name: work, start: work, nodes: {work: {run: 'true', next: end.accepted}}}";

/// The user's world, with a store and a remote that the other homes share.
struct Team {
    /// By the name of its home. Each is killed when the test ends.
    processes: BTreeMap<&'static str, Child>,
    world: World,
    postgres: Postgres,
    config: Value,
}

impl Team {
    fn new(mut world: World, more: Value) -> Option<Self> {
        let postgres = Postgres::start(&std::env::temp_dir())?;
        let remote = world.path("remote.git");
        world.git(&["init", "--quiet", "--bare", remote.to_str().unwrap()]);
        let store = format!("{}?sslrootcert={}", postgres.url(), postgres.authority().display());
        let mut config = json!({"store": store, "remote": remote, "lease": "15s"});
        config.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        world.set("PAWL_KEY", "5".repeat(64)).set("TEST_KEY", "made-up");
        let team = Self { processes: BTreeMap::new(), world, postgres, config };
        team.settle("pawl");
        Some(team)
    }

    /// Makes a home, and gives it its folder's name.
    fn settle(&self, home: &str) {
        self.world.write(&format!("../{home}/config.yaml"), &self.config.to_string());
        self.world.write(&format!("../{home}/name"), home);
    }

    /// A command of another home, in a folder that has no code.
    fn at(&self, home: &str, arguments: &[&str]) -> std::process::Command {
        self.settle(home);
        let mut command = self.world.pawl_command(arguments);
        command.env("PAWL_HOME", self.world.path(home)).current_dir(self.world.path(home));
        command
    }

    fn hire(&mut self, home: &'static str, slots: &str) {
        let mut command = self.at(home, &["worker", "--slots", slots]);
        let log = File::create(self.world.path(&format!("{home}.log"))).unwrap();
        let worker = command.stdout(Stdio::null()).stderr(log).spawn().unwrap();
        let lease = format!("SELECT count(*) FROM pawl.leases WHERE owner LIKE '{home}.{}-%'", worker.id());
        self.processes.insert(home, worker);
        self.world.pawl(&["runs"]).exits(0);
        eventually("the worker has a lease", || self.postgres.sql(&lease) == "1");
    }

    fn signal(&self, home: &str, signal: &str) {
        self.world.signal(&self.processes[home], signal);
    }

    fn exit_of(&mut self, home: &str) -> Option<i32> {
        let process = self.processes.get_mut(home).unwrap();
        eventually("the process has ended", || process.try_wait().unwrap().is_some());
        process.wait().unwrap().code()
    }

    fn show(&self) -> Value {
        self.world.pawl(&["show", "last", "--json"]).exits(0).json()
    }

    /// The attempts that a home has in flight.
    fn running(&self, home: &str) -> Vec<Value> {
        let running = self.show()["running"].as_array().unwrap().clone();
        running.into_iter().filter(|attempt| attempt["home"] == home).collect()
    }

    /// Freezes a worker while it is at one of the tasks, and gives that attempt's number.
    fn freeze_at_work(&self, home: &str) -> Value {
        let at_task =
            || self.running(home).pop().filter(|it| it["path"].as_str().unwrap().starts_with("tasks["));
        let mut attempt = None;
        eventually("the worker is frozen at work", || {
            if at_task().is_some() {
                self.signal(home, "STOP");
                attempt = at_task();
                if attempt.is_none() {
                    self.signal(home, "CONT");
                }
            }
            attempt.is_some()
        });
        attempt.unwrap()["attempt"].clone()
    }

    /// The run's events of one kind, each with its time as `at`.
    fn events(&self, run: &str, kind: &str) -> Vec<Value> {
        let log = self.world.pawl(&["log", run, "--json"]).exits(0).stdout;
        let lines = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let timed = |line: Value| {
            let mut event = line["what"].get(kind)?.clone();
            event["at"] = line["at"].clone();
            Some(event)
        };
        lines.filter_map(timed).collect()
    }

    /// Each attempt of a run, in the order of its report, with its `home` and `began`.
    fn attempts(&self, run: &str) -> Vec<Value> {
        let (started, mut reported) = (self.events(run, "started"), self.events(run, "reported"));
        for report in &mut reported {
            let start = started.iter().find(|start| start["attempt"] == report["attempt"]).unwrap();
            (report["home"], report["began"]) = (home_of(&start["owner"]).into(), start["at"].clone());
        }
        reported
    }

    fn remote_refs(&self) -> String {
        self.world.git(&["ls-remote", self.config["remote"].as_str().unwrap()])
    }
}

impl Drop for Team {
    fn drop(&mut self) {
        for (home, worker) in &mut self.processes {
            let _ = (worker.kill(), worker.wait());
            if std::thread::panicking() {
                let log = fs::read_to_string(self.world.path(&format!("{home}.log"))).unwrap_or_default();
                std::io::stderr().write_all(format!("{home}:\n{log}").as_bytes()).unwrap();
            }
        }
    }
}

fn home_of(owner: &Value) -> &str {
    owner.as_str().unwrap().split('.').next().unwrap()
}

/// A project with more history than a mirror keeps, and a script that plans and delivers `tasks`.
fn feature(tasks: &[&str]) -> World {
    let world = project();
    let history = "for n in $(seq 105); do
        printf 'commit refs/heads/main\\ncommitter dev <dev@example.com> 0 +0000\\ndata 0\\n'
        [ $n != 1 ] || echo 'from refs/heads/main^0'
    done | git fast-import --quiet";
    Ran::from(&mut world.command("sh", &["-ec", history])).exits(0);
    let steps: Vec<_> = tasks.iter().map(|id| step(id, &[], id)).collect();
    let mut script = json!({
        "research": {"output": {"notes": "None."}},
        "decompose": {"decision": "proposed", "output": {"summary": "", "steps": steps}},
        "slices": {"decision": "all-ok", "output": {"findings": []}},
        "obligations": {"output": {"obligations": [{"id": "bye", "stimulus": "Read it.", "expected": "bye"}]}},
        "review": approves(),
    });
    for id in tasks {
        script[format!("tasks[{id}]/write-test")] = json!({
            "delay": 2,
            "output": {"tests": [], "covers": [{"obligation": "bye", "test": format!("{id}.sh")}]},
            "edits": [{"file": format!("tests/{id}.sh"), "write": format!("grep -q bye {id}")}],
        });
        script[format!("tasks[{id}]/implement")] =
            json!({"delay": 2, "output": {"summary": ""}, "edits": [{"file": id, "write": "bye\n"}]});
    }
    world.write("../script.json", &script.to_string());
    world
}

const FEATURE: &[&str] = &[
    "run",
    "feature",
    "Say bye",
    "--model",
    "script:../script.json",
    "--answer",
    "plan-approval=approve",
    "--json",
];

#[test]
fn three_workers_deliver_a_feature_through_a_kill_a_freeze_and_a_crash_of_postgres() {
    let tasks = ["a", "b", "c", "d", "e", "f"];
    let mut team = need!(Team::new(feature(&tasks), json!({})));
    ["one", "two", "three"].into_iter().for_each(|home| team.hire(home, "1"));
    let run = team.world.pawl_command(FEATURE).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    team.processes.insert("pawl", run);
    eventually("the run has started", || team.world.pawl(&["show", "last"]).code != 2);

    let killed = team.freeze_at_work("one");
    team.signal("one", "KILL");
    let frozen = team.freeze_at_work("two");
    team.world.pawl(&["show", "last"]).says("on two for ");
    team.exit_of("one");
    // It comes back with nothing of its own.
    fs::remove_dir_all(team.world.path("one")).unwrap();
    team.hire("one", "1");
    team.postgres.crash();
    team.postgres.resume();
    eventually("the frozen worker has lost its lease", || team.running("two").is_empty());
    team.signal("two", "CONT");

    let waiting = team.exit_of("pawl");
    let view = team.show();
    assert_eq!((waiting, &view["waits"][0]["node"]), (Some(3), &json!("sign-off")), "{view}");
    let id = view["id"].as_str().unwrap();
    Ran::from(&mut team.at("colleague", &["answer", "last", "approve"]))
        .exits(2)
        .says("there is no run `last`");
    Ran::from(&mut team.at("colleague", &["diff", id])).exits(0).says("+bye");
    let branch = team.world.pawl(&["answer", id, "approve", "--json"]).exits(0).json()["branch"].clone();
    let branch = branch.as_str().unwrap();
    assert_eq!(team.world.git(&["rev-list", "--count", &format!("main..{branch}")]), tasks.len().to_string());
    assert!(tasks.iter().all(|id| team.world.git(&["show", &format!("{branch}:{id}")]) == "bye"));

    let attempts = team.attempts(id);
    let fault = |number: &Value| {
        let attempt = attempts.iter().find(|attempt| attempt["attempt"] == *number).unwrap();
        attempt["report"]["verdict"]["fault"]["kind"].clone()
    };
    assert_eq!([fault(&killed), fault(&frozen)], ["interrupted", "interrupted"]);
    let done = attempts.iter().filter(|attempt| attempt["report"]["verdict"].get("done").is_some());
    let done: Vec<_> = done.map(|it| (it["path"].as_str().unwrap(), it["home"].as_str().unwrap())).collect();
    assert_eq!(BTreeSet::from_iter(done.iter().map(|(path, _)| path)).len(), done.len(), "{done:?}");
    let homes =
        |part: &str| BTreeSet::from_iter(done.iter().filter(|(path, _)| path.contains(part)).map(|it| it.1));
    assert_eq!(homes("tasks["), ["one", "two", "three"].into(), "{done:?}");
    assert_eq!(homes("apply"), ["pawl"].into());

    for home in ["one", "two", "three"] {
        team.signal(home, "TERM");
        assert_eq!(team.exit_of(home), Some(0));
    }
    assert!(team.remote_refs().contains("refs/pawl/"));
    team.world.pawl(&["gc", id]).exits(0);
    assert_eq!(team.remote_refs(), "");
    assert_eq!(team.world.processes(), [""; 0]);
}

#[test]
fn an_approval_from_another_home_waits_for_the_one_that_has_the_repository() {
    let notify = r#"echo "${PAWL_HOME##*/} $PAWL_STATUS" >> "$HOME/told""#;
    let mut team = need!(Team::new(feature(&["a"]), json!({"notify": notify})));
    team.hire("worker", "2");
    team.world.write("notes", "uncommitted\n");
    let id =
        team.world.pawl(&[FEATURE, &["--dirty"]].concat()).exits(3).json()["id"].as_str().unwrap().to_owned();
    let told = || fs::read_to_string(team.world.path("home/told")).unwrap_or_default();
    eventually("the user's own home has told them", || told() == "pawl waiting\n");
    let mut answer = team
        .at("colleague", &["answer", &id, "approve"])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    eventually("the run says what it waits for", || team.show()["queued"][0]["name"] == "pawl");
    team.world.pawl(&["show", &id]).says("waiting for `pawl resume` on pawl");
    assert_eq!(team.world.branches(), [""; 0]);
    team.world.pawl(&["resume", &id]).exits(0);
    assert!(answer.wait().unwrap().success());
    assert_eq!(team.world.git(&["show", &format!("{}:a", team.world.branches()[0])]), "bye");
}

#[test]
fn a_run_that_needs_this_machine_stays_on_it() {
    let world = World::repository(&[(".gitignore", "generated.py\n")]);
    world.write("../work.yaml", COMMAND);
    let mut team = need!(Team::new(world, json!({})));
    team.hire("worker", "1");
    let home = |more: &[&str], note: &str| {
        let ran = team.world.pawl(&[&["run", "../work.yaml"], more].concat()).exits(0);
        assert_eq!(ran.says(note).all().contains("No other machine"), !note.is_empty());
        team.attempts("last")[0]["home"].clone()
    };
    assert_eq!(home(&[], ""), "worker");
    assert_eq!(home(&["--no-sandbox"], "it has no sandbox"), "pawl");
    team.world.write("generated.py", "");
    assert_eq!(home(&[], "your ignored `generated.py`"), "pawl");
}

#[test]
fn a_stopped_worker_leaves_its_draft_to_another_and_no_secret_reaches_the_remote() {
    let agent = r#"cat >/dev/null; [ ! -e draft ] || exec echo '{"decision": "done", "output": {}}'
        echo half > draft; echo "$LEAK" > leak; exec sleep 600"#;
    let binding = json!({"command": ["sh", "-c", agent], "env": {"LEAK": "${A_TOKEN}"}});
    let mut team = need!(Team::new(project(), json!({"models": {"default": binding}})));
    let secret = "made-up-0123456789abcdef";
    team.world.set("A_TOKEN", secret);
    let workflow =
        "{name: work, start: work, nodes: {work: {agent: Write., writes: [code], next: end.accepted}}}";
    team.world.write("../work.yaml", workflow);
    team.hire("one", "1");
    team.world.pawl(&["run", "../work.yaml", "--detach"]).exits(0);
    eventually("the agent has written", || !files_holding(&team.world.path("one/cache"), secret).is_empty());
    team.hire("two", "1");
    team.signal("one", "TERM");
    eventually("the run has ended", || team.show()["status"] != "running");

    let homes: Vec<_> = team.attempts("last").iter().map(|attempt| attempt["home"].clone()).collect();
    assert_eq!((&team.show()["end"], &homes[..]), (&json!("accepted"), &[json!("one"), json!("two")][..]));
    let pushed = team.world.git(&["-C", team.config["remote"].as_str().unwrap(), "log", "--all", "--patch"]);
    assert!(pushed.contains("+half") && !pushed.contains(secret), "{pushed}");
}

#[test]
fn a_remote_that_is_away_costs_no_answer_and_a_refused_draft_leaks_no_secret() {
    let (secret, files) =
        ("made-up-0123456789abcdef", [("pyproject.toml", ""), ("src/calc/__init__.py", "")]);
    let mut team = need!(Team::new(World::repository(&files), json!({})));
    team.world.set("A_TOKEN", secret);
    let workflow = "
name: work
start: write
nodes:
  write:
    agent: Write.
    writes: [code]
    output: {n: integer}
    require: [{id: two, rule: Say two., check: output.n == 2}]
    next: imports
  imports: {run: 'test -f $PYTHONPATH/calc/__init__.py', next: {passed: end.accepted, failed: end.rejected}}";
    team.world.write("../work.yaml", workflow);
    let agent = format!(
        r#"cat >/dev/null; if [ -e first ]; then echo 2 > second; echo '{}'; else echo 1 > first; echo "$LEAK" > leak; echo '{}'; fi"#,
        json!({"decision": "done", "output": {"n": 2}}),
        json!({"decision": "done", "output": {"n": 1}}),
    );
    team.config["models"] =
        json!({"default": {"command": ["sh", "-c", agent], "env": {"LEAK": "${A_TOKEN}"}}});
    team.hire("worker", "1");
    team.settle("pawl");
    // It refuses the second answer's work until it is mended.
    let hook = "#!/bin/sh\nread old new ref\n! git cat-file -e $new:second 2>/dev/null || test -e mended\n";
    let hook = team.world.write("../remote.git/hooks/pre-receive", hook);
    fs::set_permissions(hook, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    team.world.pawl(&["run", "../work.yaml", "--detach"]).exits(0);
    eventually("the run says why it waits", || {
        team.show()["queued"].to_string().contains("pre-receive hook")
    });
    team.world.write("../remote.git/mended", "");
    eventually("the run has ended", || team.show()["status"] != "running");

    let view = team.show();
    assert_eq!((&view["end"], &view["usage"]["calls"]), (&json!("accepted"), &json!(2)), "{view}");
    team.world.pawl(&["log", "last"]).says("it breaks `two`");
    let pushed = team.world.git(&["-C", team.config["remote"].as_str().unwrap(), "log", "--all", "--patch"]);
    assert!(pushed.contains("b/first") && !pushed.contains(secret), "{pushed}");
    Ran::from(&mut team.at("colleague", &["fork", view["id"].as_str().unwrap()]))
        .exits(2)
        .says("started on pawl");
}

#[test]
fn gc_keeps_a_run_until_its_commits_are_off_the_remote() {
    let team = need!(Team::new(project(), json!({})));
    team.world.write("../work.yaml", COMMAND);
    team.world.pawl(&["run", "../work.yaml"]).exits(0);
    let (remote, away) = (team.world.path("remote.git"), team.world.path("away"));
    fs::rename(&remote, &away).unwrap();
    team.world.pawl(&["gc", "last"]).says("could not be taken off the remote");
    fs::rename(&away, &remote).unwrap();
    assert_ne!(team.remote_refs(), "");
    team.world.pawl(&["gc", "last"]).exits(0);
    assert_eq!(team.remote_refs(), "");
}

#[test]
fn a_question_on_a_terminal_outlasts_a_crash_of_postgres() {
    let team = need!(Team::new(terminal::world(), json!({})));
    let mut asking = need!(terminal::asking(&team.world));
    let type_in = |keys: &[u8]| asking.stdin.as_ref().unwrap().write_all(keys).unwrap();
    team.postgres.crash();
    type_in(b"app\r");
    terminal::sees(&team.world, "error: ");
    team.postgres.resume();
    type_in(b"app\r");
    terminal::sees(&team.world, "give up this run");
    type_in(b"aba\r");
    assert_eq!(asking.wait().unwrap().code(), Some(1));
}

#[test]
fn a_password_in_a_url_reaches_its_server_and_no_message() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let remote = format!("http://me:hunter%402@{}/runs.git", listener.local_addr().unwrap());
    let mut team = need!(Team::new(project(), json!({})));
    let server = std::thread::spawn(move || {
        listener.incoming().flatten().find_map(|mut stream| {
            let head =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let login = head.filter(|line| line.starts_with("Authorization")).last();
            let refusal = "HTTP/1.1 401 No\r\nWWW-Authenticate: Basic realm=r\r\nConnection: close\r\n\r\n";
            stream.write_all(refusal.as_bytes()).unwrap();
            login
        })
    });
    team.world.set("PAWL_REMOTE", &remote);
    team.world.write("../work.yaml", COMMAND);
    let refused = team.world.pawl(&["run", "../work.yaml"]).exits(2).says("Authentication failed").all();
    // "me:hunter@2"
    assert_eq!(server.join().unwrap().unwrap(), "Authorization: Basic bWU6aHVudGVyQDI=");
    team.world.write("../pawl/config.yaml", &format!("remot: {remote}\n"));
    let misspelt = team.world.pawl(&["runs"]).exits(2).says("remot: http://***@").all();
    assert!(!(refused + &misspelt).contains("hunter"));
}

#[test]
fn slots_resources_and_rate_limits_hold_across_workers() {
    let answer = json!({"json": {"decision": "done", "output": {}}, "delay": 0.2});
    let limit = json!({"status": 429, "headers": {"retry-after": 2}, "delay": 0.5});
    let mock = need!(Mock::start(&json!([limit, limit, limit, answer])));
    let config =
        json!({"models": {"default": need!(Client::Chat.binding(&mock.url))}, "slots": {"agents": 3}});
    let mut team = need!(Team::new(World::new(), config));
    ["one", "two"].into_iter().for_each(|home| team.hire(home, "2"));
    let workflow = "
name: many
inputs: {items: {type: [integer], default: [1, 2, 3, 4, 5, 6, 7, 8]}}
start: free
nodes:
  free: {each: inputs.items, parallel: 8, ask: 'Item {{ item }}', next: locked}
  locked: {each: inputs.items, parallel: 8, resources: [db], ask: 'Lock {{ item }}', next: end.accepted}";
    team.world.write("many.yaml", workflow);
    team.world.pawl(&["run", "many.yaml"]).exits(0);

    let attempts = team.attempts("last");
    let at_once = |node: &str| {
        let of_node =
            || attempts.iter().filter(|attempt| attempt["path"].as_str().unwrap().starts_with(node));
        let spans: Vec<_> =
            of_node().map(|it| it["began"].as_u64().unwrap()..it["at"].as_u64().unwrap()).collect();
        spans.iter().map(|span| spans.iter().filter(|other| other.contains(&span.start)).count()).max()
    };
    assert_eq!((at_once("free"), at_once("locked")), (Some(3), Some(1)));
    let times: Vec<_> = mock.log().iter().map(|entry| entry["time"].as_f64().unwrap()).collect();
    assert!(
        times.len() == 19 && times[3] - times[0] > 2.0,
        "a worker asked while the limit lasted: {times:?}"
    );
}
