//! Several processes on one home.

use super::*;
use crate::{QueueReason, Status};

fn status(engine: &Engine, run: &str) -> Status {
    engine.show(run).unwrap().summary.status
}

fn reason(engine: &Engine, run: &str) -> Option<QueueReason> {
    engine.show(run).unwrap().queued.pop().map(|queued| queued.reason)
}

#[test]
fn a_cancel_from_elsewhere_stops_what_is_in_flight() {
    let lab = Lab::new("");
    let (driver, other) = (lab.engine(), lab.engine());
    let run = lab.start(&driver, &one_step("with: {until: never, say: working},"));
    lab.while_driving(&driver, &run, || {
        eventually(|| {
            other.show(&run).unwrap().running.iter().any(|running| running.progress == ["working"])
        });
        other.cancel(&run, None).unwrap();
        assert_eq!(drive(&other, &run).summary.status, Status::Cancelled);
    });
}

#[test]
fn a_pause_lets_a_step_finish_and_starts_no_other() {
    let lab = Lab::new("");
    let (driver, other) = (lab.engine(), lab.engine());
    let nodes = "  a: {do: step, with: {until: go}, next: b}\n  b: {do: step, next: end.accepted}";
    let run = lab.start(&driver, &format!("start: a\nnodes:\n{nodes}"));
    lab.while_driving(&driver, &run, || {
        eventually(|| lab.began() == ["a"]);
        other.pause(&run, None).unwrap();
        assert_eq!(status(&other, &run), Status::Pausing);
        lab.open("go");
        assert_eq!(drive(&other, &run).summary.status, Status::Paused);
    });
    other.resume(&run, None).unwrap();
    assert_eq!(
        (drive(&other, &run).summary.status, lab.began()),
        (Status::Ended, vec!["a".into(), "b".into()])
    );
}

#[test]
fn a_run_whose_process_is_gone_is_interrupted_until_a_server_takes_it() {
    let lab = Lab::new("");
    let server = lab.engine();
    let run = lab.start(&lab.engine(), &one_step("with: {until: go},"));
    assert_eq!(server.runs(None).unwrap()[0].status, Status::Interrupted);
    let serve = |until: &dyn Fn() -> bool| {
        let stop = Cancel::default();
        thread::scope(|scope| {
            scope.spawn(|| server.serve(&stop, None));
            eventually(until);
            stop.cancel();
        });
    };
    serve(&|| lab.began().len() == 1);
    assert_eq!(status(&lab.engine(), &run), Status::Interrupted, "a server that stops pauses nothing");
    lab.open("go");
    serve(&|| status(&server, &run) == Status::Ended);
}

#[test]
fn a_server_drives_a_run_that_its_own_engine_started_before_it() {
    let lab = Lab::new("");
    let (engine, stop) = (lab.engine(), Cancel::default());
    let run = lab.start(&engine, &one_step(""));
    thread::scope(|scope| {
        scope.spawn(|| engine.serve(&stop, None));
        eventually(|| status(&engine, &run) == Status::Ended);
        stop.cancel();
    });
}

#[test]
fn a_resource_goes_to_those_who_asked_first_and_a_parked_run_gives_it_up() {
    let lab = Lab::new("");
    let engines = [lab.engine(), lab.engine(), lab.engine()];
    let start = |engine, keys| lab.start(engine, &one_step(keys));
    let first = start(&engines[0], "resources: [db], with: {until: never},");
    let second = start(&engines[1], "resources: [db, port], with: {until: go},");
    let third = start(&engines[2], "resources: [port],");
    let behind = |name: &str, run: &str| Some(QueueReason::Resource { name: name.into(), run: run.into() });
    let told = lab.while_driving(&engines[2], &third, || {
        lab.while_driving(&engines[1], &second, || {
            lab.while_driving(&engines[0], &first, || {
                eventually(|| lab.began().len() == 1);
                assert_eq!(reason(&engines[0], &second), behind("db", &first));
                assert_eq!(reason(&engines[0], &third), behind("port", &second));
            });
            eventually(|| lab.began().len() == 2);
            assert_eq!(reason(&engines[0], &third), behind("port", &second));
            lab.open("go");
            eventually(|| status(&engines[0], &third) == Status::Ended);
        });
    });
    let queued = told.iter().filter(|update| matches!(update, Update::Queued { .. }));
    assert!(queued.count() <= 1, "a reason is told once: {told:?}");
}

#[test]
fn a_run_over_the_limit_is_queued_and_a_waiting_one_holds_no_slot() {
    let lab = Lab::new("slots: {runs: 1}");
    let (one, two) = (lab.engine(), lab.engine());
    let nodes = "  a: {do: step, with: {until: go}, next: b}\n  b: {gate: Well?, next: end.accepted}";
    let first = lab.start(&one, &format!("start: a\nnodes:\n{nodes}"));
    lab.while_driving(&one, &first, || {
        eventually(|| lab.began().len() == 1);
        let second = lab.start(&two, &one_step(""));
        assert_eq!(reason(&one, &second), Some(QueueReason::RunSlot { limit: 1 }));
        lab.open("go");
        assert_eq!(drive(&two, &second).summary.status, Status::Ended);
    });
    assert_eq!(one.waiting().unwrap(), [first]);
}
