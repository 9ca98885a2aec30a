//! The workflows that ship.

use serde_json::{Value, json};

use crate::world::{Ran, World};

#[test]
fn every_built_in_has_proofs_and_scenarios_that_take_each_of_its_edges() {
    let world = World::new();
    let listed = world.pawl(&["workflows", "--json"]).exits(0).json();
    let names: Vec<_> = listed.as_array().unwrap().iter().map(|row| row["name"].as_str().unwrap()).collect();
    let shipped =
        ["author", "change", "feature", "fix", "obligations", "plan", "review", "roadmap", "step", "task"];
    assert_eq!(names, shipped);
    for name in names {
        world.pawl(&["check", name]).exits(0).says("proved");
        world.pawl(&["test", name, "--every-edge"]).exits(0);
        assert_eq!(world.pawl(&["paths", name, "--json"]).exits(0).json()["untaken"], json!([]), "{name}");
    }
}

/// A project whose tests are shell scripts, which cost next to nothing to run.
pub fn project() -> World {
    let config = "commands: {test: {run: sh tests/run}}\ntests: [tests/**]\nprotect: [migrations/**]\n";
    let runner = r#"{ echo '<testsuite>'; for test in tests/*.sh; do
        echo "<testcase classname=\"$test\" name=\"it\">"; sh "$test" || echo '<failure/>'; echo '</testcase>'
    done; echo '</testsuite>'; } > "$PAWL_JUNIT"; ! grep -q failure "$PAWL_JUNIT""#;
    World::repository(&[
        (".pawl/config.yaml", config),
        ("tests/run", runner),
        ("tests/hello.sh", "grep -q hello words"),
        ("words", "hello\n"),
    ])
}

fn run(world: &World, arguments: &[&str], script: &Value) -> Ran {
    let model = format!("script:{}", world.write("../script.json", &script.to_string()).display());
    world.pawl(&[&["run", "--model", &model, "--json"], arguments].concat())
}

pub fn step(id: &str, needs: &[&str], touches: &str) -> Value {
    let observation = "The list of words also holds a word of farewell";
    json!({"id": id, "observation": observation, "needs": needs, "authority": "bye", "touches": [touches]})
}

pub fn approves() -> Value {
    json!({"decision": "approve", "output": {"findings": []}})
}

/// The answers that deliver one step.
fn delivers_bye() -> Value {
    json!({
        "obligations": {"output": {"obligations": [{"id": "bye", "stimulus": "Read it.", "expected": "bye"}]}},
        "write-test": {
            "output": {"tests": [], "covers": [{"obligation": "bye", "test": "bye.sh"}]},
            "edits": [{"file": "tests/bye.sh", "write": "grep -q bye words"}],
        },
        "implement": {"output": {"summary": ""}, "edits": [{"file": "words", "append": "bye\n"}]},
        "review": approves(),
    })
}

#[test]
fn a_defective_plan_goes_back_with_each_defect_named_and_a_stored_one_is_delivered_later() {
    let world = project();
    let plans = [
        vec![],
        vec![step("a", &["b"], "words"), step("b", &["a"], "migrations/1.sql")],
        (0..51).map(|id| step(&id.to_string(), &[], "words")).collect(),
        vec![step("bye", &[], "words")],
    ];
    let proposals =
        plans.map(|steps| json!({"decision": "proposed", "output": {"summary": "", "steps": steps}}));
    let script =
        json!({"decompose": proposals, "slices": {"decision": "all-ok", "output": {"findings": []}}});
    let arguments = ["roadmap", "Say bye", "--input", "name=bye", "--answer", "plan-approval=approve"];
    assert_eq!(run(&world, &arguments, &script).exits(0).json()["output"]["roadmap"], "bye");

    let prompt =
        |round: &str| world.pawl(&["artifacts", "last", &format!("decompose@{round}"), "prompt"]).exits(0);
    prompt("2").says("the plan has no steps");
    prompt("3").says("a cycle: a -> b -> a").says("`b` touches `migrations/1.sql`, which is protected");
    prompt("4").says("there are 51 items, and at most 50 are allowed");

    // The script has no planner, so asking one would block the run.
    let arguments = ["feature", "--input", "roadmap=bye", "--answer", "sign-off=approve"];
    let delivered = run(&world, &arguments, &delivers_bye()).exits(0).json();
    assert_eq!(
        world.git(&["show", &format!("{}:words", delivered["branch"].as_str().unwrap())]),
        "hello\nbye"
    );
}

#[test]
fn a_step_is_given_the_research_and_its_reviewer_the_test_for_each_obligation() {
    let (world, mut script) = (project(), delivers_bye());
    script["research"] = json!({"output": {"notes": "Words are kept one to a line."}});
    script["decompose"] = json!({"output": {"summary": "", "steps": [step("bye", &[], "words")]}});
    script["slices"] = json!({"output": {"findings": []}});
    let arguments = ["feature", "Say bye", "--input", "to=pr", "--answer", "plan-approval=approve"];
    run(&world, &arguments, &script).exits(3).says("Destination: pr");

    let prompt = |node| world.pawl(&["artifacts", "last", node, "prompt"]).exits(0);
    prompt("write-test").says("Words are kept one to a line.");
    prompt("tasks[bye]/task/review").says(r#""test":"bye.sh""#);
    assert_eq!(world.pawl(&["show", "last"]).stdout.matches("review: approve").count(), 1);
}

#[test]
fn a_plans_doubts_are_a_list_and_a_feature_is_shown_with_all_its_commits() {
    let (world, mut script) = (project(), delivers_bye());
    script["research"] = json!({"output": {"notes": ""}});
    script["decompose"] = json!({"output": {"summary": "", "steps": [step("bye", &[], "words")]}});
    script["slices"] = json!({"decision": "cannot-tell", "output": {"findings": ["Which word?"]}});
    run(&world, &["feature", "Say bye", "--answer", "sign-off=approve"], &script).exits(3);
    world.pawl(&["show", "last"]).says("Its reviewer doubts:\n  - Which word?");
    world.pawl(&["answer", "last", "approve"]).exits(0).says("git log -p ").says("..pawl/say-bye");
}

#[test]
fn plan_needs_no_repository() {
    let script = json!({"research": {"output": {"notes": "None."}}, "plan": {"output": {"plan": "Begin."}}});
    let planned = run(&World::new(), &["plan", "Move house", "--answer", "plan-approval=approve"], &script);
    assert_eq!(planned.exits(0).json()["output"], json!({"plan": "Begin."}));
}

#[test]
fn review_keeps_only_a_finding_that_quotes_the_branch_s_diff() {
    let world = project();
    world.git(&["switch", "--quiet", "--create", "theirs"]);
    world.write("words", "hello\nteh end\n");
    world.commit();
    world.git(&["switch", "--quiet", "main"]);
    let finds =
        |quote| json!({"findings": [{"file": "words", "quote": quote, "problem": "It is misspelt."}]});
    let turns = ["hte end", "teh end"].map(|quote| json!({"decision": "changes", "output": finds(quote)}));

    let script = json!({"review": approves(), "review[correctness]": turns});
    let reviewed = run(&world, &["review", "--head", "theirs"], &script).exits(1).json();

    assert_eq!(reviewed["end"], "changes");
    assert_eq!(reviewed["usage"]["calls"], 5, "three reviewers, one retry, and a validator for the finding");
    let found =
        reviewed["nodes"].as_array().unwrap().iter().find(|node| node["path"] == "review[correctness]");
    assert_eq!((&found.unwrap()["attempt"], &found.unwrap()["output"]), (&json!(2), &finds("teh end")));
    world.pawl(&["show", "last"]).says("review[correctness]:").says("problem: It is misspelt.");
}

#[test]
fn author_repeats_until_pawl_accepts_the_workflow_and_its_scenarios() {
    let world = project();
    let writes = |next: &str, end: &str| {
        let workflow = format!("name: team\nstart: ask\nnodes: {{ask: {{gate: Go on, next: {next}}}}}");
        let scenarios =
            format!("scenarios: [{{name: refused, script: {{ask: reject}}, expect: {{end: {end}}}}}]");
        let edits = [("team.yaml", workflow), ("team.test.yaml", scenarios)]
            .map(|(name, text)| json!({"file": format!(".pawl/workflows/{name}"), "write": text}));
        json!({"output": {"summary": "A gate."}, "edits": edits})
    };
    let turns = [
        writes("nowhere", "rejected"),
        writes("end.accepted", "accepted"),
        writes("end.accepted", "rejected"),
    ];

    let arguments = ["author", "A person agrees first", "--answer", "sign-off=approve"];
    let authored = run(&world, &arguments, &json!({"write": turns})).exits(0).json();

    assert_eq!(authored["usage"]["calls"], 3);
    world.git(&["switch", "--quiet", authored["branch"].as_str().unwrap()]);
    world.pawl(&["test", "team"]).exits(0);
}

#[test]
fn a_revision_of_a_feature_reaches_the_repairer_and_the_reviewer() {
    let world = project();
    let mut script = delivers_bye();
    script["research"] = json!({"output": {"notes": ""}});
    script["decompose"] = json!({"output": {"summary": "", "steps": [step("bye", &[], "words")]}});
    script["slices"] = json!({"output": {"findings": []}});
    script["repair"] = json!({"output": {"summary": ""}, "edits": [{"file": "words", "append": "ciao\n"}]});
    run(&world, &["feature", "Say bye", "--answer", "plan-approval=approve"], &script).exits(3);

    world.pawl(&["answer", "last", "revise", "-m", "In Italian too."]).exits(3);
    for node in ["repair", "review"] {
        world.pawl(&["artifacts", "last", node, "prompt"]).says("In Italian too.");
    }
    world.pawl(&["answer", "last", "approve"]).exits(0);
    assert_eq!(world.git(&["show", &format!("{}:words", world.branches()[0])]), "hello\nbye\nciao");
}
