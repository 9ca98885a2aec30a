//! Real agent CLIs deliver a fix inside each sandbox, against a mock that plays their model.

use std::os::unix::fs::symlink;

use pawl_testkit::{Client, Mock, need};
use serde_json::json;

use crate::world::World;

const PROJECT: [(&str, &str); 4] = [
    (".pawl/config.yaml", "commands: {test: {runner: pytest, run: pytest}}\n"),
    ("calc.py", "def double(n):\n    return n * n\n"),
    ("test_calc.py", "from calc import double\n\ndef test_two():\n    assert double(2) == 4\n"),
    ("docs/guide.md", "Keep-it-small.\n"),
];

fn delivers_a_fix(client: Client, sandbox: &str) {
    need!(pawl_testkit::tool("pytest"));
    if sandbox == "bubblewrap" {
        need!(pawl_testkit::tool("bwrap"));
    }
    let mock = need!(Mock::start(&json!([
        client.runs(r"printf '\ndef test_three():\n    assert double(3) == 6\n' >> test_calc.py; pytest -q"),
        client.says(json!({"decision": "written", "output": {"tests": [], "covers": []}})),
        client.runs("sed -i 's/n [*] n/n + n/' calc.py"),
        client.says(json!({"decision": "done", "output": {"summary": "It adds."}})),
        client.says(json!({"decision": "approve", "output": {"findings": []}})),
    ])));
    let mut world = World::repository(&PROJECT);
    symlink("docs/guide.md", world.project().join("AGENTS.md")).unwrap();
    world.commit();
    world.write(
        "../pawl/config.yaml",
        &json!({"models": {"default": need!(client.binding(&mock.url))}}).to_string(),
    );
    world.set("TEST_KEY", "made-up-key-5f1c9a7e").set("PAWL_SANDBOX", sandbox);

    let run = world
        .pawl(&["run", "fix", "double(3) is 9", "--answer", "sign-off=approve", "--json"])
        .exits(0)
        .json();
    let branch = run["branch"].as_str().unwrap();
    assert!(world.git(&["show", &format!("{branch}:calc.py")]).ends_with("return n + n"));
    assert_eq!(world.git(&["diff", "--name-only", "main", branch]), "calc.py\ntest_calc.py");
    assert_eq!([&run["usage"]["calls"], &run["usage"]["input"]], [3, 5 * 140]);
    let after_the_tests = mock.log()[1]["request"].to_string();
    assert!(after_the_tests.contains("1 failed, 1 passed"), "the agent can run the project's tests");
    assert!(after_the_tests.contains("Keep-it-small."), "and is given its instructions");
}

macro_rules! in_each_sandbox {
    ($($name:ident: $client:ident),*) => {$(
        mod $name {
            #[test]
            fn delivers_a_fix_under_bubblewrap() {
                super::delivers_a_fix(super::Client::$client, "bubblewrap");
            }

            #[test]
            fn delivers_a_fix_under_landlock() {
                super::delivers_a_fix(super::Client::$client, "landlock");
            }
        }
    )*};
}

in_each_sandbox!(claude_code: Claude, codex: Codex, gemini_over_acp: Gemini, pawls_own_tools: Anthropic);
