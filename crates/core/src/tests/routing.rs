use super::*;

const DIAMOND: &str = "
name: diamond
start: [a, b]
nodes:
  a: {run: 'true', next: {passed: both, failed: end.rejected}}
  b: {run: 'true', next: {passed: both, failed: other}}
  other: {ask: Why?, next: both}
  both: {ask: Go on, join: any, next: end.accepted}
";

#[test]
fn a_join_runs_once_when_no_source_is_pending() {
    let mut run = Scenario::new(DIAMOND);
    run.shows("a, b").finish("a", "passed").shows("b").finish("b", "failed").shows("other");
    run.finish("other", "done").shows("both").finish("both", "done").shows("accepted (both: done)");
}

#[test]
fn a_stopping_end_waits_for_what_it_stops() {
    let mut run = Scenario::new(DIAMOND);
    run.claim("b");
    run.finish("a", "failed").shows("b stopping").finish("b", "passed").shows("rejected (a: failed)");
}

#[test]
fn a_run_that_reaches_no_end_says_why() {
    let mut run = Scenario::new(
        "
name: starved
start: [a, b]
nodes:
  a: {run: 'true', next: {passed: both, failed: either}}
  b: {run: 'true', next: {passed: both, failed: either}}
  either: {ask: x, join: all, next: end.accepted}
  both: {ask: x, join: all, next: end.accepted}
",
    );
    run.finish("a", "passed").finish("b", "failed");
    run.shows("rejected (`either` needs all of its sources, and one went elsewhere)");
}

const NESTED: &str = "
name: nested
start: plan
nodes:
  plan: {ask: Plan, rounds: 2, next: write}
  write: {agent: Write, writes: code, rounds: 2, next: [lint, test]}
  lint: {run: 'true', next: {passed: done, failed: {back: write}}}
  test: {run: 'true', next: {passed: done, failed: {back: write, else: {back: plan}}}}
  done: {ask: Sum up, join: all, next: end.accepted}
";

#[test]
fn going_back_waits_for_the_loop_and_gathers_feedback_in_file_order() {
    let mut run = Scenario::new(NESTED);
    run.finish("plan", "done").finish("write", "done").output("test", "failed", json!("t")).shows("lint");
    let again = run.output("lint", "failed", json!("l")).claim("write");
    assert_eq!((again.values.round, again.number, again.turn), (2, 1, 2));
    assert_eq!(
        json!(again.feedback),
        json!([{"node": "lint", "outcome": "failed", "output": "l"}, {"node": "test", "outcome": "failed", "output": "t"}])
    );
    assert_eq!(run.finish("write", "done").claim("lint").feedback, []);
}

#[test]
fn an_outer_round_resets_inner_counts() {
    let mut run = Scenario::new(NESTED);
    run.finish("plan", "done");
    for _ in 0..2 {
        run.finish("write", "done").finish("lint", "passed").finish("test", "failed");
    }
    assert_eq!(run.shows("plan").finish("plan", "done").claim("write").values.round, 1);
}

#[test]
fn values_flow_through_set_and_switch() {
    let mut run = Scenario::new(
        "
name: values
start: count
nodes:
  count: {ask: Count, output: {n: integer}, next: name}
  name: {do: set, with: {twice: '{{ nodes.count.output.n + nodes.count.output.n }}'}, next: size}
  size: {switch: {big: nodes.name.output.twice > 5, small: else}, next: {big: end.accepted, small: end.rejected}}
output: {twice: nodes.name.output.twice}
",
    );
    run.output("count", "done", json!({"n": 3})).shows("accepted (size: big)");
    assert_eq!(*run.run.ending().unwrap().output, json!({"twice": 6}));
}

#[test]
fn feedback_reaches_the_first_node_and_the_writers_inside_a_use() {
    let mut run = Scenario::new(
        "
name: outer
start: work
nodes:
  work: {use: inner, rounds: 2, next: ok}
  ok: {gate: Good?, answers: [approve, revise], next: {approve: end.accepted, revise: {back: work}}}
---
name: inner
start: think
nodes:
  think: {ask: x, next: muse}
  muse: {ask: x, next: write}
  write: {agent: x, writes: code, next: end.accepted}
",
    );
    let nodes = ["work/think", "work/muse", "work/write"];
    nodes.iter().fold(&mut run, |run, node| run.finish(node, "done")).say("ok", "revise", "Shorter");
    let told = nodes.map(|node| {
        let attempt = run.claim(node);
        run.finish(node, "done");
        (attempt.feedback.len(), attempt.comments.len())
    });
    assert_eq!(told, [(1, 1), (0, 1), (1, 1)]);
}

#[test]
fn events_of_another_run_are_refused_not_trusted() {
    let mut run = Scenario::new(DIAMOND);
    run.finish("a", "passed");
    let replay = |events: &[Event]| Run::replay(Scenario::new(NESTED).run.workflow, events.to_vec()).err();
    assert_eq!(replay(&run.events), Some(Damaged::Misfit("a".into())));
    assert_eq!(replay(&run.events[1..]), Some(Damaged::NoBeginning));
}

#[test]
fn a_value_that_grows_with_every_round_blocks_before_the_run_cannot_be_read() {
    let run = Scenario::new(
        "{start: a, nodes: {a: {do: set, with: {before: '{{ feedback }}'}, rounds: 200,
                                next: {back: a, else: end.rejected}}}}",
    );
    assert!(run.wait("a").reason.contains("more than 64 levels"), "{}", run.wait("a").reason);
}

#[test]
fn a_route_that_no_path_takes_is_named_once_however_often_its_workflow_is_used() {
    let run = Scenario::new(
        "{start: a, nodes: {a: {use: inner, next: b}, b: {use: inner, next: end.accepted}}}
---
name: inner
start: n
nodes: {n: {run: 'true', rounds: 1, next: {passed: end.accepted, failed: {back: n}}}}",
    );
    assert_eq!(paths::count(run.run.workflow(), false).unwrap().untaken, ["a/n.failed"]);
}
