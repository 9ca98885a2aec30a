//! Types the commands of every page into the demo's project, as a reader would.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use pawl_testkit::manual::{Block, Page, invocations, page, pages};

use crate::world::{Ran, World};

/// These never end. Each runs until the end of its page.
const SERVICES: [&str; 2] = ["pawl serve", "pawl worker"];

/// Any other program that a page names, such as `kubectl`, could reach beyond the scratch folder.
const PROGRAMS: [&str; 5] = ["pawl", "mkdir", "git", "curl", "jq"];

/// What the pages take a reader to have.
const FILES: [(&str, &str); 5] = [
    ("tests/parse.rs", ""),
    (".pawl/keys.pem", ""),
    ("docs/csv.md", "One item on each line.\n"),
    ("stack.py", "class Stack:\n    def push(self): ...\n    def _grow(self): ...\n"),
    ("../pawl/config.yaml", "models: {default: {command: ['false']}}\nbudget: {calls: 0}\n"),
];

/// A run for `last` to name.
const WAITING: &str = "
start: sign-off
nodes:
  sign-off:
    gate: Apply?
    answers: [approve, revise]
    rounds: 2
    next: {approve: end.accepted, revise: {back: sign-off}}
";

#[test]
fn the_readme_shows_what_the_demo_prints_and_every_page_works_on_what_it_leaves() {
    let mut world = World::new();
    world.install_pawl();
    let printed = world.pawl(&["demo", "."]).exits(0).all();
    let transcript = page("README.md").blocks.into_iter().find(|block| block.language == "text").unwrap();
    let words = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut printed_lines = printed.lines().map(words);
    for shown in transcript.text.lines().map(words) {
        assert!(printed_lines.any(|line| line.starts_with(&shown)), "`{shown}` is not in:\n{printed}");
    }

    // The demo's approval was given in advance, and `verify` wants one from a person who saw the change.
    let script = concat!("script:", env!("CARGO_MANIFEST_DIR"), "/demo/script.yaml");
    world.pawl(&["run", "fix", "Implement List::complete", "--model", script]).exits(3);
    world.pawl(&["answer", "last", "approve"]).exits(0);
    world.git(&["merge", "--quiet", &world.branches()[0]]);
    world.git(&["branch", "pawl/my-fix"]);
    world.git(&["branch", "their-branch"]);
    world.write("team.pem", &world.pawl(&["key"]).exits(0).stdout);
    world.git(&["clone", "--quiet", "--mirror", ".", "../origin.git"]);
    world.git(&["remote", "add", "origin", "../origin.git"]);
    world.write("../home/.curlrc", "fail\nsilent\nshow-error\n");
    world.write("../waiting.yaml", WAITING);
    FILES.iter().for_each(|(path, text)| drop(world.write(path, text)));
    // The tutorial builds its own project, and has its own test.
    let typed: usize =
        pages().iter().filter(|page| page.name() != "tutorial.md").map(|page| follow(page, &mut world)).sum();
    assert!(typed >= 30, "only {typed} commands were run");
}

/// Runs a page's commands, and counts them. No model may be called, so a run need only begin.
fn follow(page: &Page, world: &mut World) -> usize {
    let (mut board, mut services, mut typed) = (Board::default(), Vec::new(), 0);
    for (line, shown) in page.blocks.iter().flat_map(Block::typed) {
        let commands = invocations(&line);
        let has = |word: &str| commands.iter().flatten().any(|own| own == word);
        let line = board.prepare(&line, world);
        // Signing in needs the agent's maker.
        if has("login") || !can_run(&line, world) {
            continue;
        }
        typed += 1;
        if SERVICES.iter().any(|service| line.starts_with(service)) {
            services.push(Service::start(&commands[0], &shown, world));
            continue;
        } else if has("last") || line.contains("/last/") {
            world.pawl(&["run", "../waiting.yaml"]).exits(3);
        }
        let ran = Ran::from(&mut world.command("sh", &["-c", &line]));
        let codes: &[_] = if has("run") { &[0, 1, 3] } else { &[0, 3] };
        assert!(codes.contains(&ran.code), "{} shows `{line}`, which gives:\n{}", page.name(), ran.all());
        board.note(&line, &ran.stdout, world);
    }
    for mut service in services {
        world.signal(&service.0, "TERM");
        assert!(service.0.wait().unwrap().success(), "{}", page.name());
    }
    typed
}

/// Whether a line begins with one of [`PROGRAMS`], and all that it needs is installed.
fn can_run(line: &str, world: &World) -> bool {
    let line = line.split(" # ").next().unwrap_or_default();
    let line = line.strip_prefix("echo \"$(").unwrap_or(line);
    let unquoted: String = line.split('\'').step_by(2).collect();
    let programs: Vec<_> =
        unquoted.split(['|', '&', ';']).filter_map(|it| it.split_whitespace().next()).collect();
    if !programs.first().is_some_and(|first| PROGRAMS.contains(first)) {
        return false;
    }
    // `$URL` is the server that the page has started.
    let stays_here = programs.iter().all(|program| PROGRAMS.contains(program))
        && !["://", "$(", "`"].iter().any(|text| line.contains(text))
        && (!programs.contains(&"curl") || line.contains(" $URL/"));
    assert!(stays_here, "`{line}` could reach beyond the scratch folder, so it cannot be tested");
    programs.into_iter().all(|program| {
        let found = Ran::from(&mut world.command("sh", &["-c", &format!("command -v {program}")]));
        found.code == 0 || pawl_testkit::skip::<()>(program).is_some()
    })
}

/// A command that never ends, and is killed when this is dropped.
struct Service(Child);

impl Service {
    /// Starts it on loopback, and waits for its first line. A server's gives `$URL` and `$TOKEN`.
    fn start(words: &[String], shown: &str, world: &mut World) -> Self {
        let words = words.iter().map(|word| if word == "0.0.0.0" { "127.0.0.1" } else { word });
        let mut words: Vec<_> = words.skip(1).collect();
        if words[0] == "serve" {
            words.extend(["--port", "0"]);
        }
        let mut service =
            Self(world.pawl_command(&words).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
        let mut first = String::new();
        BufReader::new(service.0.stdout.as_mut().unwrap()).read_line(&mut first).unwrap();
        assert!(
            first.starts_with(shown.split(":7295").next().unwrap()) && !first.is_empty(),
            "{words:?}: {first}"
        );
        if let Some((url, token)) = first.trim().trim_start_matches("Open ").split_once("/?token=") {
            world.set("URL", url).set("TOKEN", token);
        }
        service
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

/// What a reader of the ledger's page carries from one command to the next.
#[derive(Default)]
struct Board {
    tokens: HashMap<String, String>,
    task: String,
}

impl Board {
    fn prepare(&self, line: &str, world: &mut World) -> String {
        if let Some((_, token)) =
            self.tokens.iter().find(|(who, _)| line.starts_with(&format!("# With the {who}'s")))
        {
            world.set("PAWL_TOKEN", token);
        }
        line.replace("3fa9c1-1", &self.task).replace("eval ", "echo ")
    }

    fn note(&mut self, line: &str, printed: &str, world: &mut World) {
        if let Some(token) = printed.trim().strip_prefix("export PAWL_TOKEN=") {
            let invited = line.split_once("invite ").and_then(|(_, rest)| rest.split(' ').next());
            self.tokens.insert(invited.unwrap_or("lead").into(), token.into());
            world.set("PAWL_TOKEN", &self.tokens["lead"]);
        } else if line.contains("ledger create") {
            self.task = printed.split(' ').next().unwrap().into();
        }
    }
}
