use pawl_evidence::{Digest, Purpose, Receipt, Record, Review};

use super::*;

const SHIP: &str = "
name: ship
start: write
nodes:
  write: {agent: x, writes: code, rounds: 2, next: check}
  check: {do: check, next: {passed: sign-off, failed: {back: write}}}
  sign-off: {gate: Apply?, answers: [approve, revise], next: {approve: apply, revise: {back: write}}}
  apply: {do: apply, next: end.accepted}
";

fn wrote(tree: &str) -> Verdict {
    Done {
        scope: Some(Scope { head: rev(tree), ..Scope::at(rev("base")) }),
        ..Done::new("done", Value::Null)
    }
    .into()
}

fn checked(tree: &str) -> Verdict {
    let receipt = Receipt {
        tree: rev(tree).tree,
        purpose: Purpose::Check,
        name: "test".into(),
        command: "test".into(),
        exit: Some(0),
        passed: true,
        counts: None,
        log: Digest::of(""),
        report: None,
        sandbox: "landlock".into(),
    };
    Done { evidence: vec![Record::Receipt(receipt)], ..Done::new("passed", Value::Null) }.into()
}

#[test]
fn apply_is_given_the_evidence_of_this_round_alone() {
    let mut run = Scenario::new(SHIP);
    run.report("write", wrote("one")).report("check", checked("one")).answer("sign-off", "revise");
    run.report("write", wrote("two")).report("check", checked("two")).answer("sign-off", "approve");
    let [receipt, Record::Approval(approval)] = &run.claim("apply").evidence[..] else { panic!() };
    assert_eq!((&approval.tree, &approval.shown), (receipt.tree(), &vec![receipt.digest()]));
    assert_eq!(approval.tree, rev("two").tree);
}

#[test]
fn apply_refuses_a_check_of_another_tree() {
    let mut run = Scenario::new(SHIP);
    run.report("write", wrote("one")).report("check", checked("other")).answer("sign-off", "approve");
    assert!(run.try_claim("apply").is_none());
    assert_eq!(run.wait("apply").reason, "policy: nothing can be applied: no check has run on tree one");
}

#[test]
fn a_late_answer_cannot_approve_newer_work() {
    let mut run = Scenario::new(SHIP);
    let shown = run.report("write", wrote("one")).report("check", checked("one")).wait("sign-off").id;
    run.answer("sign-off", "revise").report("write", wrote("two")).report("check", checked("two"));
    let approve = Answer { choice: "approve".into(), ..Answer::default() };
    assert_eq!(run.run.answer(shown, approve, Time(0)), Err(Rejected::MovedOn));
}

#[test]
fn a_spent_loop_offers_another_round_and_never_a_pass() {
    let mut run = Scenario::new(SHIP);
    for _ in 0..2 {
        run.finish("write", "done").finish("check", "failed");
    }
    run.shows("check? retry/back:write/abandon");
    assert_eq!(run.wait("check").reason, "`write` has had its 2 rounds; the outcome is failed");
    let third = run.say("check", "retry", "Look at the parser").claim("write");
    assert_eq!((third.values.round, third.comments[0].text.as_str()), (3, "Look at the parser"));
    run.finish("write", "done")
        .finish("check", "failed")
        .answer("check", "abandon")
        .shows("rejected (abandoned at check)");
}

#[test]
fn edits_enter_only_with_an_answer_that_goes_back() {
    let mut run = Scenario::new(SHIP);
    let id = run.report("write", wrote("one")).report("check", checked("one")).wait("sign-off").id;
    let edited = |choice: &str| Answer {
        choice: choice.into(),
        edits: Some(Scope::at(rev("mine"))),
        ..Answer::default()
    };
    assert_eq!(run.run.answer(id, edited("approve"), Time(0)), Err(Rejected::Edits));
    run.run.answer(id, edited("revise"), Time(0)).unwrap();
    assert_eq!(run.claim("write").scope.unwrap().head, rev("mine"));
}

#[test]
fn an_answer_in_advance_is_recorded_as_one_and_used_once() {
    let answering = |choice: &str| {
        let mut run = Scenario::with(
            SHIP,
            Start { answers: [("sign-off".into(), choice.into())].into(), ..Start::default() },
        );
        run.report("write", wrote("one")).report("check", checked("one"));
        run
    };
    assert!(
        matches!(&answering("approve").claim("apply").evidence[1], Record::Approval(approval) if approval.in_advance)
    );
    answering("revise")
        .report("write", wrote("two"))
        .report("check", checked("two"))
        .shows("sign-off? approve/revise");
}

#[test]
fn an_answer_in_advance_must_name_a_gate_and_one_of_its_answers() {
    let workflow = Scenario::new(SHIP).run.workflow;
    let refusal = |gate, answer| check_advance(&workflow, gate, answer).unwrap_err().to_string();
    assert_eq!(refusal("signoff", "approve"), "no gate is named `signoff`; choose from sign-off");
    assert_eq!(refusal("typo/sign-off", "approve"), "no gate is named `typo/sign-off`; choose from sign-off");
    assert_eq!(refusal("sign-off", "yes"), "`yes` is not an answer here; choose from approve, revise");
}

#[test]
fn what_a_person_skipped_or_decided_is_shown_later() {
    let mut run = Scenario::new(
        "
name: x
start: polish
nodes:
  polish: {agent: x, next: judge}
  judge: {ask: x, decide: [good, bad], next: {good: ok, bad: end.rejected}}
  ok: {gate: x, next: end.accepted}
",
    );
    run.report("polish", fault(FaultKind::NotMet)).say("polish", "skip", "Not needed");
    assert_eq!(run.claim("judge").skipped, [Note { path: "polish".into(), text: "Not needed".into() }]);
    run.report("judge", fault(FaultKind::Schema)).shows("judge? retry/override:good/override:bad/abandon");
    let standing = run.answer("judge", "override:good").run.standing(&"ok".into());
    assert_eq!(
        (standing.skipped.len(), standing.notices[0].text.as_str()),
        (1, "dev decided `good` in the model's place")
    );
}

#[test]
fn a_review_that_is_needed_must_be_of_the_tree_that_is_applied() {
    let mut run = Scenario::new(
        "
name: x
start: review
nodes:
  review: {ask: x, reviews: true, next: check}
  check: {do: check, rounds: 2, next: sign-off}
  sign-off: {gate: x, answers: [approve, revise], next: {approve: apply, revise: repair}}
  repair: {ask: x, next: {done: {back: check}}}
  apply: {do: apply, next: end.accepted}
prove: [{reaching: apply, needs: [review.done]}]
",
    );
    let (tree, reviewer, decision) = (rev("base").tree, "model".into(), "done".into());
    let review = Record::Review(Review { tree, reviewer, decision, approves: true, findings: Value::Null });
    run.report("review", Verdict::from(Done { evidence: vec![review], ..Done::new("done", Value::Null) }));
    let id = run.report("check", checked("base")).wait("sign-off").id;
    let edits = Some(Scope::at(rev("mine")));
    run.run.answer(id, Answer { choice: "revise".into(), edits, ..Answer::default() }, Time(0)).unwrap();
    run.finish("repair", "done").report("check", checked("mine")).answer("sign-off", "approve");
    assert!(run.try_claim("apply").is_none());
    assert!(run.wait("apply").reason.ends_with("the review by review, and the code has changed since"));
}

#[test]
fn a_person_in_a_reviewers_place_approves_by_the_same_decision() {
    let workflow = "
name: x
start: review
nodes:
  review: {ask: x, reviews: true, decide: [concerns, approve], next: {concerns: ok, approve: ok}}
  ok: {gate: x, next: end.accepted}";
    for (choice, approves) in [("override:concerns", false), ("override:approve", true)] {
        let mut run = Scenario::new(workflow);
        run.report("review", fault(FaultKind::Schema)).answer("review", choice);
        let evidence = run.run.standing(&"ok".into()).evidence;
        assert!(
            matches!(&evidence[..], [(_, Record::Review(review))] if review.approves == approves),
            "{choice}"
        );
    }
}

#[test]
fn a_gate_asks_only_for_the_fields_that_can_matter() {
    let workflow = "{name: x, start: ok, nodes: {ok: {gate: x, output: {size: integer, note: string | null}, next: end.accepted}}}";
    Scenario::new(workflow).answer("ok", "reject").shows("rejected (ok: reject)");
    let mut run = Scenario::new(workflow).run;
    let approve = |fields: Value| Answer {
        choice: "approve".into(),
        output: fields.as_object().unwrap().clone(),
        ..Answer::default()
    };
    assert!(matches!(run.answer(WaitId(1), approve(json!({})), Time(0)), Err(Rejected::Fields(_))));
    run.answer(WaitId(1), approve(json!({"size": 1})), Time(0)).unwrap();
    assert_eq!(*run.nodes()[0].output, json!({"size": 1, "note": null, "comment": ""}));
}
