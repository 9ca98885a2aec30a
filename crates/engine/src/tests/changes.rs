//! Answers and other changes from outside.

use pawl_core::Rejected;

use super::*;
use crate::{Error, Reply, Status, Which};

const REVISED: &str = "start: draft
nodes:
  draft: {do: step, rounds: 3, next: polish}
  polish: {do: step, with: {attach: 'round {{ round }}'}, next: sign}
  sign: {gate: Well?, answers: [approve, revise], next: {approve: end.accepted, revise: {back: draft}}}";

#[test]
fn an_answer_to_a_gate_that_has_moved_on_is_refused() {
    let lab = Lab::new("");
    let engine = lab.engine();
    let run = lab.start(&engine, REVISED);
    let shown = drive(&engine, &run).waits[0].id;
    engine.answer(&run, Reply::new("revise")).unwrap();
    drive(&engine, &run);
    for to in [Which::Wait(shown), Which::Node(shown.to_string())] {
        let late = lab.engine().answer(&run, Reply { to, ..Reply::new("approve") });
        assert!(matches!(late, Err(Error::Rejected(Rejected::MovedOn))), "{late:?}");
    }
    assert_eq!(engine.show(&run).unwrap().summary.status, Status::Waiting);
}

#[test]
fn a_repeated_operation_gives_its_first_result_and_does_nothing() {
    let lab = Lab::new("");
    let engine = lab.engine();
    let start = || {
        let request = Request { operation: Some("start".into()), ..lab.request(&engine, REVISED) };
        engine.start(request, &Cancel::default(), &|_| {}).unwrap()
    };
    let run = start().id;
    let mut elsewhere = Request { operation: Some("start".into()), ..lab.request(&engine, REVISED) };
    elsewhere.options.base = Some("other".into());
    assert!(matches!(engine.start(elsewhere, &Cancel::default(), &|_| {}), Err(Error::OperationReused(_))));
    let revise = Reply { operation: Some("answer".into()), ..Reply::new("revise") };
    for _ in 0..2 {
        assert_eq!(start().id, run);
        drive(&engine, &run);
        assert_eq!(engine.answer(&run, revise.clone()).unwrap(), ["sign".into()]);
    }
    assert_eq!(engine.show(&run).unwrap().nodes[0].round, 2);
    let reused = engine.answer(&run, Reply { choice: "approve".into(), ..revise });
    assert!(matches!(reused, Err(Error::OperationReused(_))));
    for _ in 0..2 {
        engine.cancel(&run, Some("cancel")).unwrap();
    }
    assert!(matches!(engine.cancel(&run, None), Err(Error::Rejected(Rejected::Over))));
    assert!(engine.waiting().unwrap().is_empty());
}

#[test]
fn all_answers_the_blocks_that_share_a_cause() {
    let lab = Lab::new("");
    let engine = lab.engine();
    let run = lab.start(
        &engine,
        "start: [deep, early]
nodes:
  deep: {do: step, each: '[1, 2, 3]', with: {depth: 99}, next: end.accepted}
  early: {do: step, with: {rounds: 9}, next: end.accepted}",
    );
    assert_eq!(drive(&engine, &run).waits.len(), 4);
    let all = Reply { all: true, ..Reply::new("skip") };
    assert!(matches!(engine.answer(&run, all.clone()), Err(Error::SeveralWaits { .. })));
    assert_eq!(engine.answer(&run, Reply { to: Which::Node("deep[2]".into()), ..all }).unwrap().len(), 3);
    assert_eq!(drive(&engine, &run).waits[0].node.as_str(), "early");
}

#[test]
fn a_run_is_named_by_a_unique_prefix_or_as_the_last() {
    let lab = Lab::new("");
    let engine = lab.engine();
    let requests = vec![lab.request(&engine, &one_step("")); 24];
    let runs = engine.start_all(requests, &Cancel::default(), &|_| {}).unwrap();
    assert_eq!(engine.resolve("last").unwrap(), runs[23].id);
    assert_eq!(engine.resolve(&runs[5].id[..7]).unwrap(), runs[5].id);
    assert!(runs.iter().any(|run| matches!(engine.resolve(&run.id[..1]), Err(Error::Usage { .. }))));
    assert!(["", "%", "las"].iter().all(|name| matches!(engine.resolve(name), Err(Error::NoSuchRun(_)))));
    let page = engine.runs_before(Some(&runs[2].id), Some(5)).unwrap();
    assert_eq!(page.iter().map(|run| &run.id).collect::<Vec<_>>(), [&runs[1].id, &runs[0].id]);
}

#[test]
fn what_was_built_on_a_replaced_version_is_stale() {
    let lab = Lab::new("");
    let engine = lab.engine();
    let run = lab.start(&engine, &REVISED.replace("polish: {do: step,", "polish: {do: step, each: '[1]',"));
    drive(&engine, &run);
    engine.answer(&run, Reply::new("revise")).unwrap();
    drive(&engine, &run);
    let versions = engine.artifacts(&run).unwrap();
    let lines = versions.iter().map(|version| {
        let given: Vec<_> = version.given.iter().map(ToString::to_string).collect();
        let stale = version.stale.as_ref().map_or("fresh".into(), |cause| format!("stale by {cause}"));
        format!(
            "{}@{} round {} [{}] {stale}\n",
            version.path,
            version.version,
            version.round,
            given.join(" ")
        )
    });
    insta::assert_snapshot!(lines.collect::<String>(), @r"
    draft@1 round 1 [] fresh
    polish[1]@1 round 1 [draft@1] stale by draft@1
    polish@1 round 1 [draft@1] stale by draft@1
    sign@1 round 1 [draft@1 polish@1] stale by draft@1
    draft@2 round 2 [] fresh
    polish[1]@2 round 2 [draft@2] fresh
    polish@2 round 2 [draft@2] fresh
    sign@2 round 2 [draft@2 polish@2] fresh
    ");
    assert_eq!((versions[0].replaced_by, versions[4].replaced_by), (Some(2), None));
    assert_eq!(engine.blob(&versions[1].files[0].digest).unwrap().unwrap(), b"round 1");
}
