//! What the store keeps, loses to damage, and gives up to `gc`.

use pawl_evidence::Digest;

use super::*;
use crate::{Error, Garbage, Reply, Status};

fn damage(lab: &Lab, sql: &str) {
    let db = rusqlite::Connection::open(lab.folder.path().join("pawl.db")).unwrap();
    assert_eq!(db.execute(sql, []).unwrap(), 1);
}

#[test]
fn a_damaged_run_is_named_and_gives_way_to_the_others() {
    let lab = Lab::new("");
    let [bad, good] = [(); 2].map(|()| lab.start(&lab.engine(), &one_step("resources: [db],")));
    damage(&lab, "UPDATE events SET body = x'00' WHERE sequence = 1");
    let engine = lab.engine();
    let error = engine.drive(&[&bad, &good], &Cancel::default(), Some(&mut |_| {})).unwrap_err();
    assert_eq!(
        error.to_string(),
        format!("run {bad} cannot be read: the stored record `events/{bad}/0` is damaged")
    );
    assert_eq!(engine.show(&good).unwrap().summary.status, Status::Ended);
    assert_eq!(engine.runs(None).unwrap().len(), 2);
    assert!(engine.feed(0, 10).unwrap()[0].events.is_empty());

    let named = Garbage { job: Some(bad.clone()), ..Garbage::default() };
    assert_eq!(engine.gc(&named).unwrap().spared[0].reason, "it cannot be read");
    assert_eq!(engine.gc(&Garbage { force: true, ..named }).unwrap().runs, [bad]);
}

#[test]
fn a_run_that_one_server_cannot_read_is_left_to_another() {
    let lab = Lab::new("");
    lab.start(&lab.engine(), &one_step(""));
    let serve = |until: &(dyn Fn(&Update) -> bool + Sync)| {
        let stop = Cancel::default();
        thread::scope(|scope| {
            // Only to end a test that has failed.
            scope.spawn(|| (stop.wait(Duration::from_secs(60)), stop.cancel()));
            lab.engine().serve(&stop, Some(&mut |update| _ = until(&update).then(|| stop.cancel())));
        });
    };
    damage(&lab, "UPDATE events SET first = first + 9 WHERE sequence = 1");
    serve(&|update| matches!(update, Update::Warning { .. }));
    damage(&lab, "UPDATE events SET first = first - 9 WHERE sequence = 1");
    serve(&|update| matches!(update, Update::Performed { .. }));
    assert_eq!(lab.began(), ["only"]);
}

#[test]
fn a_missing_event_is_noticed_and_a_damaged_summary_is_made_again() {
    let lab = Lab::new("");
    let engine = lab.engine();
    let run = lab.start(&engine, &one_step(""));
    let summary = drive(&engine, &run).summary;
    damage(&lab, "UPDATE runs SET summary = x'00'");
    assert_eq!(lab.engine().runs(None).unwrap(), [summary]);
    damage(&lab, "DELETE FROM events WHERE sequence = 2");
    assert!(
        matches!(lab.engine().show(&run), Err(Error::Damaged { cause, .. }) if cause == "event 2 is missing")
    );
    assert_eq!(lab.engine().runs(None).unwrap()[0].status, Status::Damaged);
}

#[test]
fn gc_takes_a_job_with_its_forks_and_keeps_what_others_name() {
    let lab = Lab::new("");
    let engine = lab.engine();
    let run = |log: &str, fork_of: Option<&String>| {
        let request = lab.request(&engine, &one_step(&format!("with: {{attach: {log}, put: 0}},")));
        let run = engine.start(Request { fork_of: fork_of.cloned(), ..request }, &Cancel::default(), &|_| {});
        drive(&engine, &run.unwrap().id).summary.id
    };
    let source = run("private", None);
    let (fork, other) = (run("shared", Some(&source)), run("shared", None));
    let job = Garbage { job: Some(source.clone()), ..Garbage::default() };
    assert_eq!(engine.gc(&Garbage { dry_run: true, ..job.clone() }).unwrap().runs.len(), 2);
    assert_eq!(engine.gc(&job).unwrap().runs, [fork, source]);

    let is_kept = |text| engine.blob(&Digest::of(text)).unwrap().is_some();
    assert!(!is_kept("private") && is_kept("shared"));
    assert_eq!(lab.engine().pinned(&other).unwrap().workflow.name, "test");
    assert_eq!(engine.rows(None, Some("table")).unwrap().len(), 1, "rows belong to the repository");
}

#[test]
fn gc_spares_what_is_unfinished_or_recent() {
    let lab = Lab::new("");
    let engine = lab.engine();
    let run = lab.start(&engine, "start: ask\nnodes:\n  ask: {gate: Well?, next: end.accepted}");
    let older_than = |secs| Garbage { older_than: Some(Duration::from_secs(secs)), ..Garbage::default() };
    let named = |run: &String, force| Garbage { job: Some(run.clone()), force, ..Garbage::default() };
    assert_eq!(engine.gc(&named(&run, false)).unwrap().spared[0].reason, "it has not finished");
    assert!(engine.gc(&older_than(0)).unwrap().runs.is_empty());
    engine.answer(&run, Reply::new("approve")).unwrap();
    assert!(engine.gc(&older_than(3600)).unwrap().runs.is_empty());
    assert_eq!(engine.gc(&older_than(0)).unwrap().runs, [run]);

    let running = lab.start(&engine, &one_step(""));
    assert_eq!(
        lab.engine().gc(&named(&running, true)).unwrap().spared[0].reason,
        "it is running; cancel it first"
    );
}
