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

#[test]
fn resources_are_held_from_grant_to_finish_and_not_asked_for_twice() {
    let mut run = Scenario::new(
        "
{name: outer, start: work, nodes: {work: {use: inner, resources: [db], next: end.accepted}}}
---
name: inner
start: a
nodes: {a: {run: 'true', resources: [db, port], next: end.accepted}}
",
    );
    for (path, names) in [("work", ["db"]), ("work/a", ["port"])] {
        let wanted = run.shows("").run.locks().find(|lock| !lock.granted).unwrap().clone();
        assert_eq!((wanted.path.as_str(), wanted.names), (path, names.map(String::from).to_vec()));
        run.run.grant(&path.into(), Time(0));
    }
    assert_eq!(run.finish("work/a", "passed").run.locks().count(), 0);
}
