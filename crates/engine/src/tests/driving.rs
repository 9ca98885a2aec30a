//! One process carries runs on.

use pawl_core::{FaultKind, What};

use super::*;
use crate::{Logged, QueueReason, Reply, Status};

const GATED: &str = "start: first
nodes:
  first: {do: step, with: {say: hello}, next: ask}
  ask: {gate: Go on?, next: second}
  second: {do: step, next: end.accepted}";

fn words(update: &Update) -> String {
    match update {
        Update::Event(Logged { number, event, .. }) => {
            format!("{number} {}", format!("{:?}", event.what).split([' ', '(']).next().unwrap())
        }
        Update::Progress { path, line, .. } => format!("{path}: {line}"),
        Update::Performed { path, result, .. } => format!("{path}: {result}"),
        Update::Queued { path, reason, .. } => format!("{path}: {reason}"),
        Update::Warning { message } => message.clone(),
    }
}

#[test]
fn steps_in_sequence_take_one_commit_each() {
    let lab = Lab::new("");
    let engine = lab.engine();
    let looped = "do: step, with: {rounds: 20}, rounds: 20, next: {done: end.accepted, again: {back: only}}";
    let run = lab.start(&engine, &format!("start: only\nnodes:\n  only: {{{looped}}}"));
    assert_eq!(drive(&engine, &run).summary.end.as_deref(), Some("accepted"));
    assert_eq!(lab.began().len(), 20);
    assert_eq!(engine.feed(0, 100).unwrap().len(), 22, "the start, the first claim, and one for each step");
}

#[test]
fn slow_steps_side_by_side_each_get_a_thread() {
    let lab = Lab::new("");
    let engine = lab.engine();
    let items = json!((0..30).collect::<Vec<_>>());
    let run = lab.start(&engine, &one_step(&format!("each: '{items}', parallel: 30, with: {{until: go}},")));
    lab.while_driving(&engine, &run, || {
        eventually(|| lab.began().len() == 30);
        lab.open("go");
        eventually(|| engine.show(&run).unwrap().summary.status == Status::Ended);
    });
}

#[test]
fn a_listener_hears_everything_in_order_and_may_answer() {
    let lab = Lab::new("");
    let engine = lab.engine();
    let (run, mut told) = (lab.start(&engine, GATED), Vec::new());
    let mut listen = |update: Update| {
        if matches!(&update, Update::Event(logged) if matches!(logged.event.what, What::Waiting(_))) {
            engine.answer(&run, Reply::new("approve")).unwrap();
        }
        told.push(words(&update));
    };
    engine.drive(&[&run], &Cancel::default(), Some(&mut listen)).unwrap();
    let expected =
        "1 Began, 2 Started, first: hello, 3 Reported, 4 Waiting, 5 Answered, 6 Started, 7 Reported, 8 Ended";
    assert_eq!(told.join(", "), expected);
}

#[test]
fn a_run_goes_on_while_its_listener_is_busy() {
    let lab = Lab::new("");
    let engine = lab.engine();
    let run =
        lab.start(&engine, &GATED.replace("second: {do: step,", "second: {do: step, with: {limited: 50},"));
    let mut listen = |update: Update| {
        if words(&update).ends_with("Waiting") {
            engine.answer(&run, Reply::new("approve")).unwrap();
            eventually(|| engine.show(&run).unwrap().summary.status == Status::Ended);
        }
    };
    engine.drive(&[&run], &Cancel::default(), Some(&mut listen)).unwrap();
    assert_eq!(lab.began(), ["first", "second", "second"]);
}

#[test]
fn a_stop_parks_the_run_and_the_next_attempt_has_the_memo() {
    let lab = Lab::new("");
    let engine = lab.engine();
    let run = lab.start(&engine, &one_step("with: {until: go, put: 0},"));
    for tries in 1..3 {
        lab.while_driving(&engine, &run, || eventually(|| lab.began().len() == tries));
        assert_eq!(lab.engine().show(&run).unwrap().summary.status, Status::Paused);
        engine.resume(&run, None).unwrap();
    }
    lab.open("go");
    let view = drive(&engine, &run);
    assert_eq!(output(&view), &json!({"tries": 3, "put": "Stored(1)"}), "its own write is no conflict");
    assert_eq!((view.nodes[0].attempt, engine.row_history(None, "table", "id").unwrap().len()), (1, 1));
}

#[test]
fn a_rate_limit_is_shown_and_outlasts_a_restart() {
    let lab = Lab::new("");
    let engine = lab.engine();
    let run = lab.start(&engine, &one_step("with: {limited: 3600000},"));
    lab.while_driving(&engine, &run, || eventually(|| !engine.show(&run).unwrap().queued.is_empty()));
    let engine = lab.engine();
    engine.resume(&run, None).unwrap();
    let reason = &engine.show(&run).unwrap().queued[0].reason;
    assert!(matches!(reason, QueueReason::RateLimit { cause, .. } if cause == "the plan is used up"));

    let brief = lab.start(&engine, &one_step("with: {limited: 50},"));
    let view = drive(&engine, &brief);
    assert_eq!((&output(&view)["tries"], view.nodes[0].attempt), (&json!(2), 1));
}

#[test]
fn a_value_that_could_not_be_read_back_is_refused() {
    let lab = Lab::new("");
    let engine = lab.engine();
    let run = lab.start(&engine, &one_step("with: {depth: 127},"));
    drive(&engine, &run);
    let wait = &lab.engine().show(&run).unwrap().waits[0];
    assert_eq!(wait.fault, Some(FaultKind::Policy));
    assert!(wait.reason.contains("more than 64 levels"), "{}", wait.reason);

    let mut request = lab.request(&engine, &format!("inputs: {{request: string}}\n{}", one_step("")));
    request.inputs.insert("request".into(), "x".repeat(16 << 20).into());
    let error = engine.start(request, &Cancel::default(), &|_| {}).unwrap_err();
    assert_eq!(error.to_string(), "the input `request` is larger than 16 MiB, which is the limit");
}

#[test]
fn notify_is_told_of_each_wait_and_of_the_end() {
    let lab = Lab::new("");
    let file = lab.folder.path().join("told");
    let notify = json!(["sh", "-c", "echo \"$PAWL_STATUS/$PAWL_END/$PAWL_MESSAGE\" >> \"$0\"", file]);
    std::fs::write(lab.home().config_file(), format!("notify: {notify}")).unwrap();
    let told = || std::fs::read_to_string(&file).unwrap_or_default();
    let engine = lab.engine();
    let run = lab.start(&engine, GATED);
    drive(&engine, &run);
    eventually(|| told() == format!("waiting//test {run} waits at ask: Go on?\n"));
    engine.answer(&run, Reply::new("reject")).unwrap();
    eventually(|| told().ends_with(&format!("?\nended/rejected/test {run} ended rejected: ask: reject\n")));
}

#[test]
fn a_notify_that_cannot_start_is_a_warning() {
    let lab = Lab::new("notify: [/no/such/program]");
    let engine = lab.engine();
    let (run, mut told) = (lab.start(&engine, GATED), Vec::new());
    engine.drive(&[&run], &Cancel::default(), Some(&mut |update| told.push(words(&update)))).unwrap();
    assert!(told.iter().any(|line| line.contains("`/no/such/program` did not start")), "{told:?}");
}
