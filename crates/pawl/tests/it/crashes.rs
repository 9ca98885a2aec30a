//! Kills the real binary in the middle of a real `fix`. `PAWL_KILLS` sets how often, and `PAWL_SEED` when.

use std::collections::BTreeSet;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Instant;
use std::{env, fs, thread};

use serde_json::{Value, json};

use crate::world::{Ran, World, eventually};

/// Each file in `tests/` is a test.
const RUNNER: &str = r#"for test in tests/*.sh; do
  sh "$test" && failure= || failure='<failure message="assertion failed"/>'
  cases="$cases<testcase classname=\"tests\" name=\"$test\">$failure</testcase>"
done
echo "<testsuite>$cases</testsuite>" > "$PAWL_JUNIT"
case $cases in *failure*) exit 1 ;; esac"#;

/// Plays every role from a script. It notes each call in `$0`, and leaves a process behind.
const AGENT: &str = r#"node=$(sed -n 's/.*"node": *"\([a-z-]*\)".*/\1/p')
echo "$node" >> "$0"
setsid sleep 600 >/dev/null 2>&1 &
case $node in
write-test) echo 'grep -q hello greeting' > tests/hello.sh
            echo '{"decision": "written", "output": {"tests": [], "covers": []}}' ;;
implement) echo hello > greeting; echo '{"decision": "done", "output": {"summary": "Greets."}}' ;;
review) echo '{"decision": "approve", "output": {"findings": []}}' ;;
esac"#;

/// The commits that a `fix` makes. Each is a crash point on both sides.
const POINTS: [&str; 5] = ["start", "step", "memo", "answer", "cache"];

pub struct Fix {
    pub world: World,
    /// The calls that the agent had had when each of its nodes was first seen recorded.
    recorded: Vec<(String, usize)>,
}

impl Fix {
    pub fn new() -> Self {
        let world = World::repository(&[("greeting", "bye\n"), ("tests/old.sh", "true\n")]);
        let calls = world.write("../calls/list", "");
        let project = json!({"commands": {"test": RUNNER}, "tests": ["tests/**"], "sandbox": {"write": [calls.parent()]}});
        world.write(".pawl/config.yaml", &project.to_string());
        world.commit();
        world.write(
            "../pawl/config.yaml",
            &json!({"models": {"default": {"command": ["sh", "-c", AGENT, calls]}}}).to_string(),
        );
        Self { world, recorded: Vec::new() }
    }

    /// What a user would type next, or None once the run has ended.
    pub fn next(&self) -> Option<&'static [&'static str]> {
        let runs = self.world.pawl(&["runs", "--json"]).exits(0).json();
        assert!(runs.as_array().unwrap().len() <= 1, "{runs}");
        match runs[0]["status"].as_str() {
            None => Some(&["run", "fix", "Say hello", "--trust"]),
            // An attempt that is interrupted a fourth time blocks.
            Some("waiting")
                if self.world.pawl(&["show", "last", "--json"]).json()["waits"][0]["fault"]
                    == "interrupted" =>
            {
                Some(&["answer", "last", "retry"])
            }
            Some("waiting") => Some(&["answer", "last", "approve"]),
            Some("ended") => None,
            Some(_) => Some(&["resume", "last"]),
        }
    }

    fn calls(&self, node: &str) -> usize {
        fs::read_to_string(self.world.path("calls/list"))
            .unwrap()
            .lines()
            .filter(|line| *line == node)
            .count()
    }

    fn events(&self) -> Vec<Value> {
        let log = self.world.pawl(&["log", "last", "--json"]).stdout;
        log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["what"].take()).collect()
    }

    fn note_what_is_recorded(&mut self) {
        for event in self.events().iter().filter(|event| is_result(event)) {
            let node = event["reported"]["path"].as_str().unwrap().trim_start_matches("task/");
            self.recorded.push((node.into(), self.calls(node)));
        }
    }

    /// Carries the run to its end, and checks every promise.
    pub fn finish(&self) {
        while let Some(command) = self.next() {
            let ran = self.world.pawl(command);
            assert!([0, 3].contains(&ran.code), "{}\n{}", ran.all(), self.world.pawl(&["log", "last"]).all());
        }
        assert_eq!(self.world.branches(), ["pawl/say-hello"]);
        let change =
            self.world.git(&["log", "--format=%s", "--patch", "--unified=0", "main..pawl/say-hello"]);
        let lines: Vec<_> = change
            .lines()
            .filter(|line| line.starts_with(['S', '+', '-']) && !line.starts_with("---"))
            .collect();
        assert_eq!(
            lines,
            [
                "Say hello",
                "+++ b/greeting",
                "-bye",
                "+hello",
                "+++ b/tests/hello.sh",
                "+grep -q hello greeting"
            ]
        );

        let mut done = BTreeSet::new();
        for event in self.events() {
            assert!(
                !done.contains(&event["started"]["path"].to_string()),
                "a recorded step started again: {event}"
            );
            done.extend(is_result(&event).then(|| event["reported"]["path"].to_string()));
        }
        for (node, calls) in &self.recorded {
            assert_eq!(self.calls(node), *calls, "{node} was called again after it was recorded");
        }
        eventually("no process is left", || self.world.processes().is_empty());
    }

    /// Whether pawl got as far as the point, and died there.
    pub fn crash_at(&mut self, point: &str) -> bool {
        while let Some(command) = self.next() {
            let ran = Ran::from(self.world.pawl_command(command).env("PAWL_CRASH_AT", point));
            if ran.code == -1 {
                self.note_what_is_recorded();
                return true;
            }
            assert!([0, 3].contains(&ran.code), "{point}: {}", ran.all());
        }
        false
    }
}

fn is_result(event: &Value) -> bool {
    event["reported"]["report"]["verdict"]["done"].is_object()
}

fn setting(name: &str) -> Option<u64> {
    env::var(name).ok().map(|text| text.parse().unwrap())
}

#[test]
fn a_kill_at_a_random_moment_changes_nothing_but_the_time() {
    let seed = setting("PAWL_SEED").unwrap_or_else(|| fastrand::u64(..));
    eprintln!("PAWL_SEED={seed}");
    let (mut rng, wanted) = (fastrand::Rng::with_seed(seed), setting("PAWL_KILLS").unwrap_or(6));
    let (fix, began) = (Fix::new(), Instant::now());
    fix.world.pawl(fix.next().unwrap()).exits(3);
    let (whole, mut kills) = (began.elapsed(), 0);
    while kills < wanted {
        let mut fix = Fix::new();
        while let Some(command) = fix.next().filter(|_| kills < wanted) {
            let moment = whole.mul_f64(rng.f64() * if command.contains(&"approve") { 0.2 } else { 1.0 });
            let mut command = fix.world.pawl_command(command);
            let mut pawl = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            let began = Instant::now();
            while began.elapsed() < moment && pawl.try_wait().unwrap().is_none() {
                thread::sleep(whole / 1000);
            }
            pawl.kill().unwrap();
            kills += u64::from(pawl.wait().unwrap().signal().is_some());
            fix.note_what_is_recorded();
        }
        fix.finish();
    }
    eprintln!("{kills} kills");
}

/// By default one run dies at each side of each point in turn. With `PAWL_KILLS`, every pass of every point has a run.
#[test]
fn a_kill_on_either_side_of_each_commit_loses_nothing() {
    let sides = |point| ["before", "after"].map(|side| format!("{side}-{point}"));
    if setting("PAWL_KILLS").is_none() {
        let mut fix = Fix::new();
        for side in POINTS.iter().flat_map(sides) {
            assert!(fix.crash_at(&format!("{side}:1")), "{side} was never passed");
        }
        return fix.finish();
    }
    for side in POINTS.iter().flat_map(sides) {
        let crashes = (1..).take_while(|pass| {
            let mut fix = Fix::new();
            let crashed = fix.crash_at(&format!("{side}:{pass}"));
            fix.finish();
            crashed
        });
        let crashes = crashes.count();
        eprintln!("{side}: {crashes} kills");
        assert!(crashes > 0, "{side} was never passed");
    }
}
