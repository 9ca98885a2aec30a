use pawl_graph::Budget;

use super::*;

const ONE: &str = "
name: one
start: work
nodes:
  work: {agent: x, attempts: 2, escalate: planner, next: end.accepted}
";

#[test]
fn a_provider_fault_backs_off_and_then_blocks() {
    let mut run = Scenario::new(ONE);
    run.report("work", fault(FaultKind::Provider));
    let queued = run.run.queue().next().unwrap();
    assert_eq!(queued.not_before, Time(1000));
    assert!(run.run.claim(queued.ticket, "early", Time(999)).is_none());
    run.report("work", fault(FaultKind::Provider)).shows("work? retry/override:done/skip/abandon");
    assert_eq!(run.answer("work", "retry").claim("work").number, 3);
}

#[test]
fn refusals_are_passed_on_and_the_last_attempt_escalates() {
    let mut run = Scenario::new(ONE);
    run.report("work", refusal()).report("work", refusal());
    assert_eq!(run.run.queue().next().unwrap().role, Some("planner"));
    let last = run.claim("work");
    assert_eq!((last.number, last.escalated, last.refusals.len()), (3, true, 2));
    assert_eq!(run.report("work", refusal()).wait("work").fault.as_ref().unwrap().kind, FaultKind::Exhausted);
}

#[test]
fn an_unknown_outcome_is_never_routed() {
    let mut run = Scenario::new(ONE);
    assert_eq!(run.finish("work", "splendid").wait("work").fault.as_ref().unwrap().kind, FaultKind::Schema);
}

#[test]
fn a_lost_attempt_is_taken_up_three_times_and_its_late_result_refused() {
    let mut run = Scenario::new(ONE);
    let mut lost = None;
    for _ in 0..4 {
        let attempt = run.claim("work");
        assert_eq!((attempt.number, attempt.turn, attempt.resumes), (1, 1, lost));
        run.run.lost(attempt.id, Default::default(), Time(0)).unwrap();
        assert_eq!(run.run.report(attempt.id, Verdict::Stopped.into(), Time(0)), Err(Rejected::Stale));
        lost = Some(attempt.id);
    }
    assert_eq!(run.wait("work").fault.as_ref().unwrap().kind, FaultKind::Interrupted);
    let retried = run.answer("work", "retry").claim("work");
    assert_eq!((retried.number, retried.turn, retried.resumes), (2, 1, lost));
}

#[test]
fn an_unconfined_command_is_never_repeated_unasked() {
    let mut run = Scenario::new(
        "{name: x, ungated: true, start: deploy, nodes: {deploy: {run: 'true', sandbox: off, fault: end.rejected, next: end.accepted}}}",
    );
    run.report("deploy", Verdict::Stopped).shows("deploy? retry/skip/abandon");
}

#[test]
fn a_rate_limit_spends_no_attempt() {
    let mut run = Scenario::new(ONE);
    for until in [500, 900, 1200] {
        run.report("work", Verdict::Deferred { until: Time(until), reason: "limit".into() });
    }
    assert_eq!((run.claim("work").number, run.now), (1, Time(1200)));
}

#[test]
fn a_fault_route_does_not_catch_what_a_person_must_settle() {
    let workflow =
        "{name: x, start: a, nodes: {a: {ask: x, attempts: 1, fault: end.rejected, next: end.accepted}}}";
    Scenario::new(workflow).report("a", fault(FaultKind::Timeout)).shows("rejected (a: a fault)");
    Scenario::new(workflow)
        .report("a", fault(FaultKind::Policy))
        .shows("a? retry/override:done/skip/abandon");
}

#[test]
fn calls_side_by_side_cannot_overspend_and_retry_adds_more() {
    let workflow =
        "{name: x, start: [a, b], nodes: {a: {ask: x, next: end.accepted}, b: {ask: x, next: end.accepted}}}";
    let mut run = Scenario::with(
        workflow,
        Start { budget: Budget { calls: Some(1), ..Budget::default() }, ..Start::default() },
    );
    run.claim("a");
    let done = Verdict::from(Done::new("done", Value::Null));
    run.shows("a running").report("a", Report { usage: Usage::call(None, None, None), ..done.into() });
    assert!(run.try_claim("b").is_none());
    assert_eq!(
        run.wait("b").reason,
        "budget: the budget of calls (1 made) is spent; `retry` adds as much again"
    );
    assert_eq!(run.answer("b", "retry").claim("b").allowance.calls, Some(1));
}

#[test]
fn a_cost_that_is_partly_unknown_says_so() {
    let mut usage = Usage::call(Some(10), Some(5), None);
    assert_eq!(usage.to_string(), "1 call, 15 tokens");
    usage += Usage::call(None, None, Some(0.41));
    assert_eq!(usage.to_string(), "2 calls, at least $0.41");
}

#[test]
fn only_time_spent_working_is_charged() {
    let mut run = Scenario::new(
        "{name: x, budget: {time: 10s}, start: a, nodes: {a: {run: 'true', next: ok}, ok: {gate: x, next: b}, b: {run: 'true', next: end.accepted}}}",
    );
    run.claim("a");
    run.now = Time(4_000);
    run.finish("a", "passed").now = Time(9_000_000);
    assert_eq!(run.answer("ok", "approve").claim("b").allowance.time.unwrap().as_secs(), 6);
}

#[test]
fn an_attempt_that_the_budget_cuts_short_blocks_whatever_its_route() {
    let workflow = "{name: x, budget: {time: 10s}, start: a, nodes: {a: {run: 'true', attempts: 1, fault: end.accepted, next: end.accepted}}}";
    for (took, picture) in [(9_000, "accepted (a: a fault)"), (10_000, "a? retry/skip/abandon")] {
        let mut run = Scenario::new(workflow);
        run.claim("a");
        run.now = Time(took);
        run.report("a", fault(FaultKind::Timeout)).shows(picture);
    }
}

#[test]
fn a_pause_parks_agents_and_lets_commands_finish() {
    let mut run = Scenario::new(
        "{name: x, start: [a, b], nodes: {a: {agent: x, next: end.accepted}, b: {run: 'true', next: end.accepted}}}",
    );
    let (agent, _) = (run.claim("a"), run.claim("b"));
    run.run.pause(Time(0)).unwrap();
    assert_eq!(run.shows("a stopping, b running").run.status(), Status::Pausing);
    assert_eq!(
        run.report("a", Verdict::Stopped).finish("b", "passed").shows("").run.status(),
        Status::Paused
    );
    run.run.resume(Time(0)).unwrap();
    assert_eq!(run.claim("a").resumes, Some(agent.id));
}

#[test]
fn a_cancelled_run_takes_no_further_step() {
    let mut run = Scenario::new(ONE);
    run.claim("work");
    run.run.cancel(Time(0)).unwrap();
    assert_eq!(run.run.status(), Status::Cancelling);
    assert_eq!(run.finish("work", "done").shows("").run.status(), Status::Cancelled);
    assert_eq!(run.run.resume(Time(0)), Err(Rejected::Over));
}
