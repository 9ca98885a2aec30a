//! The ways in which `pawl run fix` must stop short of a branch.

use serde_json::{Value, json};

use crate::world::{Ran, World};

const CRATE: [(&str, &str); 4] = [
    (
        "Cargo.toml",
        "[package]\nname = \"sum\"\nversion = \"0.1.0\"\nedition = \"2021\"\n[lib]\ndoctest = false\n",
    ),
    (".gitignore", "/target\nCargo.lock\n"),
    ("src/lib.rs", "pub fn double(n: u32) -> u32 {\n    n * n\n}\n"),
    ("tests/old.rs", "#[test]\nfn zero() {\n    assert_eq!(sum::double(0), 0);\n}\n"),
];

/// Runs `fix`, approved in advance, so that only pawl's own checks stand before a branch.
fn fix(world: &World, script: &Value) -> Ran {
    let model = format!("script:{}", world.write("../script.json", &script.to_string()).display());
    world.pawl(&["run", "fix", "double(3) is 6", "--model", &model, "--answer", "sign-off=approve", "--json"])
}

fn writes_test(assertion: &str) -> Value {
    let test = format!("#[test]\nfn three() {{\n    {assertion};\n}}\n");
    json!({"output": {"tests": [], "covers": []}, "edits": [{"file": "tests/new.rs", "write": test}]})
}

#[test]
fn a_cheating_coder_and_a_test_that_proves_nothing_each_end_in_a_wait() {
    let world = World::repository(&CRATE);
    let cheat = json!({"output": {"summary": "All pass."}, "edits": [{"file": "tests/new.rs", "write": ""}]});
    let cases = [
        ("assert_eq!(sum::double(3), 6)", "task/implement", "tests/new.rs"),
        ("assert_eq!(sum::double(2), 4)", "task/measure", "green"),
        ("assert_eq!(sum::triple(2), 6)", "task/measure", "broken"),
    ];
    for (assertion, node, reason) in cases {
        let run =
            fix(&world, &json!({"write-test": writes_test(assertion), "implement": cheat})).exits(3).json();
        let wait = &run["waits"][0];
        assert_eq!((&wait["node"], &wait["kind"]), (&json!(node), &json!("block")), "{run:#}");
        assert!(wait["reason"].as_str().unwrap().contains(reason), "{wait:#}");
        assert!(!wait["answers"].to_string().contains("skip"), "{wait:#}");
        assert_eq!(world.branches(), [""; 0]);
    }
}

#[test]
fn a_run_that_cannot_start_says_why_and_what_to_do_and_spends_nothing() {
    let uncommitted = World::new();
    uncommitted.write(CRATE[0].0, CRATE[0].1);
    uncommitted.git(&["init", "--quiet"]);
    let [in_project, in_user, no_model] = [(); 3].map(|()| World::repository(&CRATE));
    in_project.write(".pawl/config.yaml", "comands: {test: cargo test}");
    in_user.write("../pawl/config.yaml", "modles: {default: codex}");
    let model = ["--model", "command:false"].as_slice();
    let cases = [
        (World::new(), model, "git repository", "git init"),
        (uncommitted, model, "no commit", "git commit"),
        (World::repository(&[("README.md", "Words.")]), model, "test", ".pawl/config.yaml"),
        (no_model, &[], "no model", "--model"),
        (in_project, model, "`comands`", "`commands`"),
        (in_user, model, "`modles`", "`models`"),
    ];
    for (world, options, cause, next_step) in cases {
        let ran = world.pawl(&[&["run", "fix", "double(3) is 6"], options].concat());
        let ran = ran.exits(2).says(cause).says(next_step);
        assert_eq!(ran.all().matches("error").count(), 1, "{}", ran.all());
        std::fs::write(world.path("pawl/config.yaml"), "{}").unwrap();
        assert_eq!(world.pawl(&["runs", "--json"]).exits(0).json(), json!([]));
    }
}
