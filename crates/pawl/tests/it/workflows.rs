//! The commands that work on workflows: `check`, `paths`, `graph`, `schema`, `workflows` and `test`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;

use crate::world::World;

const QUICK_FIX: &str = include_str!("../../../../examples/quick-fix.yaml");

const TRIAGE: &str = r#"
inputs: {report: string}
start: classify
nodes:
  classify:
    ask: "Classify: {{ inputs.report }}"
    decide: [bug, question]
    output: {quote: string}
    require:
      - {id: quoted, rule: The quote is from the report., check: output.quote in inputs.report}
      - {id: grounded, rule: The decision follows from the quote.}
    next: {bug: file, question: end.rejected}
  file:
    run: [file-issue, "{{ nodes.classify.output.quote }}"]
    rounds: 2
    next: {passed: end.accepted, failed: {back: file, else: end.rejected}}
output: {issue: nodes.file.output.stdout}
"#;

fn named(name: &str, body: &str) -> String {
    format!("name: {name}\nstart: a\nnodes:\n  a: {{{body}, next: end.accepted}}\n")
}

#[test]
fn check_and_paths_give_their_json() {
    let world = World::new();
    world.write("w.yaml", QUICK_FIX);
    assert_eq!(
        world.pawl(&["check", "w.yaml", "--json"]).exits(0).json(),
        json!({"ok": true, "defects": [], "worst_case": {"calls": "16", "commands": "10"}})
    );
    let mut paths = world.pawl(&["paths", "w.yaml", "--list", "--json"]).exits(0).json();
    let list = paths.as_object_mut().unwrap().remove("list").unwrap();
    assert_eq!(
        paths,
        json!({"paths": "208", "ends": {"accepted": "39", "rejected": "39"}, "blocked": "130", "untaken": []})
    );
    assert_eq!(list.as_array().unwrap().iter().filter(|path| path["end"] == "accepted").count(), 39);
    assert_eq!(world.pawl(&["paths", "w.yaml", "--list"]).stdout.lines().count(), 208);

    world.write("w.yaml", &QUICK_FIX.replace("green: block", "green: implement"));
    let report = world.pawl(&["check", "w.yaml", "--json"]).exits(2).json();
    let defect = &report["defects"][0];
    assert_eq!(
        json!([report["ok"], defect["code"], defect["file"], defect["line"]]),
        json!([false, "proof-failed", "w.yaml", 46])
    );
    assert_eq!(defect["path"][1], "measure=green");
    world.pawl(&["paths", "w.yaml"]).exits(2).says("error[proof-failed]");
}

#[test]
fn an_endless_list_of_paths_ends_when_its_reader_leaves() {
    let world = World::new();
    let mut child = world.pawl_command(&["paths", "fix", "--list"]).stdout(Stdio::piped()).spawn().unwrap();
    let first = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(
        first.starts_with("task/write-test=written ") && first.ends_with(" apply=applied -> accepted"),
        "{first}"
    );
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_name_is_found_in_the_project_then_the_users_folder_then_the_built_ins() {
    let world = World::repository(&[("deep/er/file", "")]);
    let found = || {
        let mut command = world.pawl_command(&["check", "fix"]);
        let said =
            crate::world::Ran::from(command.current_dir(world.project().join("deep/er"))).exits(0).stdout;
        said.split(':').next().unwrap().to_owned()
    };
    assert_eq!(found(), "fix");
    world.write("../pawl/workflows/fix.yml", &named("yours", "run: make"));
    assert_eq!(found(), "yours");
    world.write(".pawl/workflows/fix.yaml", &named("ours", "run: make"));
    assert_eq!(found(), "ours");
    world.pawl(&["check", "fxi"]).exits(2).says("did you mean `fix`?");
    world.write("lone.yaml", &named("lone", "run: make"));
    world.pawl(&["check", "lone"]).exits(2).says("did you mean the file `lone.yaml`?");
}

#[test]
fn a_copy_takes_the_place_of_its_built_in_and_is_never_overwritten() {
    let world = World::repository(&[]);
    world.pawl(&["check"]).exits(2).says("no workflows");
    world.pawl(&["workflows", "--copy", "task"]).exits(0).says(".pawl/workflows/task.test.yaml");
    world.pawl(&["test"]).exits(0).says("task:");
    world.write(".pawl/workflows/tsak.test.yaml", "scenarios: []");
    world.pawl(&["test"]).exits(2).says("tsak.test.yaml lies beside no workflow");
    let copy = world.write(".pawl/workflows/task.yaml", "nodes: oops");
    world.pawl(&["workflows", "--copy", "task"]).exits(2).says("already exists");
    assert_eq!(std::fs::read_to_string(copy).unwrap(), "nodes: oops");
    world.pawl(&["check", "fix"]).exits(2).says("--> .pawl/workflows/task.yaml:1:8");
    world.pawl(&["workflows"]).exits(0).says("has defects");
}

#[test]
fn a_prompt_comes_only_from_the_workflows_own_project() {
    let world = World::repository(&[
        ("prompts/ok.md", "Hello."),
        ("flows/inner.yaml", &named("inner", "ask: {file: ../prompts/ok.md}")),
    ]);
    world.write("flows/outer.yaml", &named("outer", "use: inner"));
    world.pawl(&["check", "flows/outer.yaml"]).exits(0);
    let secret = world.write("../home/secret", "hunter2 {{");
    std::os::unix::fs::symlink(&secret, world.project().join("flows/link.md")).unwrap();
    for path in ["../../home/secret", secret.to_str().unwrap(), "link.md", "../.git/config"] {
        world.write("flows/inner.yaml", &named("inner", &format!("ask: {{file: {path}}}")));
        let ran = world
            .pawl(&["check", "flows/outer.yaml"])
            .exits(2)
            .says("is not a file of this workflow's project");
        assert!(!ran.all().contains("hunter2"));
    }
}

#[test]
fn a_file_that_is_not_utf8_or_too_large_names_the_cause() {
    let world = World::new();
    let utf16: Vec<u8> = "\u{feff}name: x".encode_utf16().flat_map(u16::to_le_bytes).collect();
    std::fs::write(world.project().join("wide.yaml"), utf16).unwrap();
    world.pawl(&["check", "wide.yaml"]).exits(2).says("wide.yaml is not UTF-8 text");
    world.write("big.yaml", &"é".repeat(1 << 20));
    world.pawl(&["check", "big.yaml"]).exits(2).says("larger than the limit of 1 MiB");
}

#[test]
fn every_format_of_graph_and_the_schema_are_printed() {
    let world = World::new();
    for (flag, start) in
        [("--quiet", "start → task"), ("--mermaid", "flowchart TD"), ("--dot", "digraph"), ("--svg", "<svg")]
    {
        assert!(world.pawl(&["graph", "fix", flag]).exits(0).stdout.starts_with(start));
    }
    world.pawl(&["graph", "fix", "--dot", "--svg"]).exits(2);
    assert_eq!(world.pawl(&["schema"]).exits(0).json(), world.pawl(&["schema", "--json"]).json());
}

#[test]
fn scripted_answers_meet_the_schema_the_checks_and_the_validator() {
    let world = World::new();
    world.write("triage.yaml", TRIAGE);
    world.write(
        "triage.test.yaml",
        r"
inputs: {report: It crashes on start.}
script: {classify: &good {decision: bug, output: {quote: It crashes}}}
scenarios:
  - name: a check refuses a made-up quote
    script: {classify: [{decision: bug, output: {quote: It hangs}}, *good], file: {output: {stdout: '#7'}}}
    expect: {end: accepted, trace: [classify=refused, classify=bug, file=passed], output: {issue: '#7'}}
  - name: a validator refuses every attempt
    script:
      classify:
        <<: *good
        validator: {decision: fail, output: {objections: [{id: grounded, quote: It crashes, why: It is no bug.}]}}
    blocks: {classify: [retry]}
    expect: {waiting: classify, trace: [classify=refused, classify=fault, classify=retry, classify=fault]}
  - name: an answer outside the schema blocks
    script: {classify: {decision: bug, output: {quote: 7}}}
    expect: {waiting: classify, trace: [classify=fault]}
  - name: a spent loop rejects
    script: {file: [{fault: timeout}, failed]}
    expect: {end: rejected, trace: [classify=bug, file=fault, file=failed, file=failed]}
",
    );
    world.pawl(&["test", "triage.yaml"]).exits(0).says("4 of 4 scripted scenarios passed");
    let report = world.pawl(&["test", "triage.test.yaml", "--every-edge", "--json"]).exits(1).json();
    assert_eq!(report["workflows"][0]["untaken"], json!(["classify.question"]));
}

#[test]
fn a_scenario_that_fails_says_why() {
    let world = World::new();
    world.write("triage.yaml", TRIAGE);
    world.pawl(&["test", "triage.yaml"]).exits(2).says("has no scenarios");
    world.write("triage.test.yaml", "scenarios: []");
    world.pawl(&["test", "triage.yaml"]).exits(2).says("has no scenarios");
    world.write(
        "triage.test.yaml",
        r"
inputs: {report: x}
scenarios:
  - {name: no answer, expect: {waiting: classify}}
  - {name: bad input, inputs: {report: 1.10}, expect: {end: accepted}}
  - name: wrong in every way
    script: {classify: &bug {output: {quote: x}}, fille: failed}
    expect: {end: rejected, trace: [classify=bug, file=failed], output: {issue: '#7'}}
  - {name: no such outcome, script: {classify: *bug, file: faild}, expect: {end: rejected}}
  - {name: expects nothing, script: {classify: *bug}, expect: {}}
",
    );
    insta::assert_snapshot!(world.pawl(&["test", "triage.yaml"]).exits(1).all(), @r##"
    triage: 0 of 5 scripted scenarios passed
      failed  no answer
              `classify`: this calls a model, and the script has no answer for it
              trace: []
      failed  bad input
              the inputs do not fit `triage`: `report` must be `string`, but is 1.1
              trace: []
      failed  wrong in every way
              there is no node `fille` to script; did you mean `file`?
              expected the end `rejected`, but it ended `accepted` (file: passed)
              step 2 of the trace: expected `file=failed`, but found `file=passed`
              expected the output `issue` to be "#7", but it is ""
              trace: [classify=bug, file=passed]
      failed  no such outcome
              `file`: it has no outcome `faild`; did you mean `failed`?
              trace: [classify=bug]
      failed  expects nothing
              `expect` needs either `end` or `waiting`; it ended `accepted` (file: passed)
              trace: [classify=bug, file=passed]
      no scenario takes: classify.question, file.failed, file.failed else
    "##);
}
