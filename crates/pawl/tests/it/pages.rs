//! The web pages, in a real browser. The steps themselves are in `pages.mjs`.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::Stdio;

use pawl_testkit::{need, tool};

use crate::server::{GATES, Server};
use crate::world::{Ran, World};

const HERE: &str = env!("CARGO_MANIFEST_DIR");

/// What the scripted coder does when it is sent back at sign-off.
const REVISION: &str = r#"
  - decision: done
    output: {summary: Added a remark.}
    edits: [{file: src/lib.rs, append: "// <img src=x onerror=alert(1)> \e[31m\n"}]

review:"#;

const WATCH: &str = "
name: watch
start: count
nodes:
  count: {run: 'n=0; while :; do n=$((n + 1)); echo \"tick $n\"; sleep 0.2; done', next: end.accepted}
";

const LARGE: &str = "
name: large
start: write
nodes:
  write: {run: seq 20000 > numbers.txt, writes: code, next: look}
  look: {gate: Keep it?, next: end.accepted}
";

const STUCK: &str = "{name: stuck, start: try, nodes: {try: {run: 'false', next: end.accepted}}}";

#[test]
fn a_person_can_do_it_all_in_a_browser() {
    let (node, chromium) = (need!(tool("node")), need!(tool("chromium")));
    let world = World::new();
    let example = Path::new(HERE).join("../../examples/todo/.");
    Ran::from(&mut world.command("cp", &["-R", example.to_str().unwrap(), "."])).exits(0);
    world.git(&["init", "--quiet"]);
    for (name, text) in [("gates", GATES), ("watch", WATCH), ("stuck", STUCK), ("large", LARGE)] {
        world.write(&format!(".pawl/workflows/{name}.yaml"), text);
    }
    world.commit();
    let script = world
        .write("../script.yaml", &include_str!("../../demo/script.yaml").replace("\n\nreview:", REVISION));
    world.write("../pawl/config.yaml", &format!("models: {{default: {{script: {}}}}}", script.display()));
    world.pawl(&["run", "gates", "<script>alert(1)</script>"]).exits(3);

    let mut server = Server::start(&world, "0");
    let mut browser =
        world.command(node, &[&format!("{HERE}/tests/it/pages.mjs"), &server.url, &server.token]);
    browser.env("CHROMIUM", &chromium).env("NODE_PATH", chromium.with_file_name("../browser/node_modules"));
    browser.envs(std::env::var_os("PAWL_TEST_SCREENSHOTS").map(|folder| ("SCREENSHOTS", folder)));
    let mut browser = browser.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    for line in BufReader::new(browser.stdout.take().unwrap()).lines() {
        assert_eq!(line.unwrap(), "restart");
        let port = server.address().rsplit(':').next().unwrap().to_owned();
        drop(server);
        world.pawl(&["answer", "last", "approve"]).exits(3);
        server = Server::start(&world, &port);
        writeln!(browser.stdin.as_mut().unwrap()).unwrap();
    }
    assert!(browser.wait().unwrap().success());
    assert_eq!(world.branches().len(), 2);
}
