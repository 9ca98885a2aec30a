use super::*;

const TASKS: &str = "
name: tasks
inputs:
  steps: [{id: string, needs: [string], touches: [string]}]
start: tasks
nodes:
  tasks: {use: task, each: inputs.steps, parallel: 2, next: ok}
  ok: {gate: x, next: end.accepted}
---
name: task
start: write
nodes:
  write: {agent: x, writes: code, next: check}
  check: {do: check, next: land}
  land: {do: land, next: end.accepted}
";

/// Each step is its id, then what it needs after `<` and what it touches after `@`.
fn tasks(steps: &[&str]) -> Scenario {
    let step = |step: &&str| {
        let marked = |mark| step.split(' ').filter_map(|word| word.strip_prefix(mark)).collect::<Vec<_>>();
        json!({"id": step.split(' ').next(), "needs": marked('<'), "touches": marked('@')})
    };
    let inputs = Arc::new(json!({"steps": steps.iter().map(step).collect::<Value>()}));
    Scenario::with(TASKS, Start { inputs, ..Start::default() })
}

impl Scenario {
    fn ready(&mut self, id: &str) -> &mut Self {
        self.finish(&format!("tasks[{id}]/write"), "done").finish(&format!("tasks[{id}]/check"), "passed")
    }

    fn land(&mut self, id: &str) -> &mut Self {
        let parent = Some(Scope { head: rev(id), ..Scope::at(rev("base")) });
        let landed = Done { parent, notices: vec![format!("from {id}")], ..Done::new("landed", Value::Null) };
        self.report(&format!("tasks[{id}]/land"), Verdict::from(landed))
    }

    fn rows(&self) -> Vec<String> {
        let rows = self.run.nodes().swap_remove(0).output;
        let row =
            |row: &Value| format!("{}={}", row["id"].as_str().unwrap(), row["outcome"].as_str().unwrap());
        rows.as_array().unwrap().iter().map(row).collect()
    }
}

#[test]
fn an_item_starts_from_the_code_that_its_needs_landed() {
    let mut run = tasks(&["a", "b <a"]);
    let b = run.shows("tasks[a]/write").ready("a").land("a").claim("tasks[b]/write");
    assert_eq!(b.scope, Some(Scope::at(rev("a"))));
    assert_eq!(run.ready("b").land("b").shows("ok? approve/reject").rows(), ["a=accepted", "b=accepted"]);
    assert_eq!(run.run.standing(&"ok".into()).notices.len(), 2);
}

#[test]
fn one_item_lands_at_a_time_and_sees_the_latest_parent() {
    let mut run = tasks(&["a", "b"]);
    run.ready("a").ready("b").claim("tasks[a]/land");
    let landing = run.shows("tasks[a]/land running").land("a").claim("tasks[b]/land").landing.unwrap();
    assert_eq!((landing.item.as_str(), landing.parent.head), ("b", rev("a")));
}

#[test]
fn items_whose_leases_overlap_run_in_list_order() {
    let mut run = tasks(&["a @src", "b @src/lib.rs @docs", "c @docs", "d @web"]);
    run.shows("tasks[a]/write, tasks[d]/write").ready("a").land("a").shows("tasks[d]/write, tasks[b]/write");
}

#[test]
fn a_blocked_item_leaves_its_place_but_never_overfills_it() {
    let mut run = tasks(&["a", "b", "c"]);
    run.report("tasks[a]/write", fault(FaultKind::NotMet));
    run.claim("tasks[b]/write");
    run.claim("tasks[c]/write");
    run.answer("tasks[a]/write", "retry").shows("tasks[b]/write running, tasks[c]/write running");
}

#[test]
fn skipping_an_item_drops_those_that_need_it_and_says_so() {
    let mut run = tasks(&["a", "b <a", "c"]);
    run.report("tasks[a]/write", fault(FaultKind::NotMet)).ready("c").land("c").say(
        "tasks[a]/write",
        "skip",
        "Later",
    );
    assert_eq!(run.shows("ok? approve/reject").rows(), ["a=skipped", "b=skipped", "c=accepted"]);
    assert_eq!(
        run.run.standing(&"ok".into()).skipped[0].text,
        "Later (dropped with it, since they need it: b)"
    );
}

#[test]
fn retrying_an_incomplete_list_repeats_only_what_failed() {
    let mut run = tasks(&["a", "b <a", "c"]);
    run.report("tasks[a]/write", fault(FaultKind::NotMet))
        .answer("tasks[a]/write", "abandon")
        .ready("c")
        .land("c");
    assert_eq!(run.rows(), ["a=rejected", "b=held", "c=accepted"]);
    run.answer("tasks", "retry").shows("tasks[a]/write").ready("a").land("a").ready("b").land("b");
    run.shows("ok? approve/reject");
}

#[test]
fn an_empty_list_is_done_and_a_circular_one_runs_nothing() {
    tasks(&[]).shows("ok? approve/reject");
    let run = tasks(&["a <b", "b <a"]);
    assert!(run.wait("tasks").reason.starts_with("invalid: "), "{}", run.wait("tasks").reason);
}

const HOLDING: &str = "
name: outer
inputs: {items: {type: [string], default: [x, y]}}
start: work
nodes: {work: {use: inner, each: inputs.items, resources: [db], next: end.accepted}}
---
name: inner
start: [a, b]
nodes:
  a: {run: 'true', resources: [db, port], next: ok}
  b: {run: 'true', resources: [db], next: ok}
  ok: {gate: x, join: all, next: end.accepted}
";

#[test]
fn nodes_take_turns_with_a_resource_that_is_held_around_them() {
    let mut run = Scenario::with(HOLDING, Start { id: "r".into(), ..Start::default() });
    run.run.grant(&"work[1]".into(), Time(0));
    let locks: Vec<_> =
        run.run.locks().map(|lock| format!("{}: {}", lock.path, lock.names.join(" + "))).collect();
    let inside = "in work[1] of run r";
    assert_eq!(
        locks,
        [
            "work[1]: db + port",
            &format!("work[1]/a: db, {inside} + port, {inside}"),
            &format!("work[1]/b: db, {inside}"),
            "work[2]: db + port"
        ]
    );

    for node in ["work[1]/a", "work[1]/b"] {
        run.run.grant(&node.into(), Time(0));
        assert_eq!(run.shows(node).run.status(), Status::Running);
        run.finish(node, "passed");
    }
    assert_eq!(run.run.status(), Status::Waiting, "only the gate keeps the second item back");
    assert_eq!(run.answer("work[1]/ok", "approve").run.status(), Status::Running);
}

#[test]
fn two_holders_whose_insides_cross_cannot_both_begin() {
    let run = Scenario::new(
        "{start: [x, y, free], nodes: {
           x: {use: middle, resources: [a], next: end.accepted},
           y: {use: wants-a, resources: [b], next: end.accepted},
           free: {use: wants-a, next: end.accepted}}}
---
name: middle
start: n
nodes: {n: {use: wants-b, next: end.accepted}}
---
name: wants-a
start: n
nodes: {n: {run: 'true', resources: [a], next: end.accepted}}
---
name: wants-b
start: n
nodes: {n: {run: 'true', resources: [b], next: end.accepted}}",
    );
    let locks: Vec<_> =
        run.run.locks().map(|lock| format!("{}: {}", lock.path, lock.names.join(" + "))).collect();
    assert_eq!(locks, ["free/n: a", "x: a + b", "y: a + b"]);
}

#[test]
fn an_item_names_only_resources_that_the_holder_around_it_has() {
    let listing = |name: &str| {
        let mut run = Scenario::new(&format!(
            "{{start: x, nodes: {{x: {{use: inner, resources: [a], next: end.accepted}}}}}}
---
name: inner
start: n
nodes: {{n: {{run: 'true', each: [{{id: i, resources: [\"{name}\"]}}], next: end.accepted}}}}"
        ));
        run.run.grant(&"x".into(), Time(0));
        run.run.waits().map(|wait| wait.reason.clone()).collect::<String>()
    };
    assert_eq!(listing("a"), "");
    assert_eq!(
        listing("b"),
        "invalid: `i` names the resource `b`, so `x`, which holds others, must list it too"
    );
}

#[test]
fn what_a_failed_item_found_in_the_shared_code_is_shown() {
    let mut run = Scenario::new(
        "{name: x, inputs: {angles: {type: [string], default: [a]}}, start: look, nodes: {
           look: {run: 'true', each: inputs.angles, next: {done: ok, incomplete: ok, invalid: block}},
           ok: {gate: x, next: end.accepted}}}",
    );
    run.report(
        "look[1]",
        Verdict::from(Done { notices: vec!["It leaks".into()], ..Done::new("failed", Value::Null) }),
    );
    assert_eq!(run.run.standing(&"ok".into()).notices[0].text, "It leaks");
}
