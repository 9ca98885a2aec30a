//! What is not paid for twice, after a crash or a fault.

use insta::assert_snapshot;

use super::*;

const PROJECT: [(&str, &str); 1] = [("app.py", "x = 1\n")];

const VALIDATED: &str = "
  implement:
    agent: Do it.
    writes: code
    require: [{id: tidy, rule: It is tidy.}]
    next: end.accepted";

/// Its validator fails twice. Only the first turn has the edit that is wanted.
const SCRIPT: &str = "implement:
  - {edits: [{file: app.py, append: first}], validator: {fault: provider}}
  - {edits: [{file: app.py, append: second}], validator: {fault: timeout}}
  - {edits: [{file: app.py, append: _third}]}";

#[test]
fn a_crash_after_the_answer_does_not_buy_it_again_or_lose_its_cost() {
    let nodes = "\n  name: {ask: Pick., output: {id: string}, next: end.accepted}";
    let answer = r#"echo "{\"decision\": \"done\", \"output\": {\"id\": \"$(date +%N)\"}, \"usage\": {\"input\": 7}}""#;
    let mut lab = Lab::with(&[], nodes, shell(answer));
    let lost = lab.crash();
    assert_eq!((lab.run.usage().calls, lab.run.usage().input), (1, Some(7)));

    assert_eq!(lab.drive(), "name done");
    assert_eq!(Report { usage: lost.usage, ..lab.report("name").clone() }, lost);
    assert_eq!(lab.run.usage(), lost.usage);
}

#[test]
fn a_retry_after_too_many_crashes_buys_a_new_answer() {
    let mut lab = Lab::new(&[], "\n  name: {ask: Pick., next: end.accepted}", "name: done");
    lab.crash();
    for _ in 0..3 {
        let attempt = lab.claim().unwrap();
        lab.run.lost(attempt.id, Default::default(), NOW).unwrap();
    }
    lab.answer("retry", None);
    lab.drive();
    assert_eq!(lab.report("name").usage.calls, 1);
}

#[test]
fn a_budget_in_dollars_stops_a_command_that_reports_none() {
    let budget = "usd=1".parse().unwrap();
    let options = Options { budget, ..shell(r#"echo '{"decision": "done"}'"#) };
    let story = Lab::with(&[], "\n  name: {ask: Pick., next: end.accepted}", options).drive();
    assert!(story.starts_with("name fault (configuration)") && story.contains("reported no cost"), "{story}");
}

#[test]
fn an_agent_that_faults_leaves_its_draft_to_the_next_attempt() {
    for fault in ["provider", "timeout"] {
        let script = format!(
            "implement:
              - {{edits: [{{file: app.py, append: half}}], fault: {fault}}}
              - {{edits: [{{file: app.py, append: _done}}]}}"
        );
        let mut lab = Lab::new(&PROJECT, VALIDATED, &script);
        lab.drive();
        assert_eq!(lab.file("app.py").unwrap(), "x = 1\nhalf_done");
        assert!(lab.artifact("implement", "prompt").contains("## Unfinished work"));
    }
}

#[test]
fn a_draft_that_outlived_a_fault_still_has_to_pass_the_gate() {
    let script = "implement: [{edits: [{file: test_app.py, write: ''}], fault: timeout}, done]";
    let mut lab = Lab::new(&PROJECT, VALIDATED, script);
    assert!(lab.drive().contains("refused (Write): it added test_app.py"));
}

#[test]
fn a_validator_that_faults_is_asked_again_about_the_same_answer() {
    let mut lab = Lab::new(&PROJECT, VALIDATED, SCRIPT);
    assert_snapshot!(lab.drive(), @"
    implement fault (provider): the validator failed: a scripted failure
    implement fault (timeout): the validator failed: the model did not answer in time
    ");
    lab.answer("retry", None);
    lab.drive();
    assert_eq!(lab.file("app.py").unwrap(), "x = 1\nfirst");
    assert_eq!(lab.reports.iter().map(|(_, report)| report.usage.calls).collect::<Vec<_>>(), [2, 1, 1]);
    assert!(lab.artifact("implement", "transcript").contains("scripted edit"));
}

#[test]
fn a_comment_with_the_retry_buys_a_new_answer_from_the_draft() {
    let mut lab = Lab::new(&PROJECT, VALIDATED, SCRIPT);
    lab.drive();
    lab.answer("retry", Some("Go further."));
    lab.drive();
    assert_eq!(lab.file("app.py").unwrap(), "x = 1\nfirst_third");
}
