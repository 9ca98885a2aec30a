//! What must hold on every database.

use pawl_testkit::need;

use super::{Place, add, bodies, postgres, sql};
use crate::{Error, KeySource, Result, Store};

const SUITE: &[fn(&Place)] = &[
    a_failed_transaction_changes_nothing,
    a_value_opens_only_in_its_own_row,
    one_damaged_summary_does_not_stop_the_list,
    openers_that_race_agree_on_one_key_and_lose_no_write,
    entries_keep_history_only_when_pushed,
    deleting_a_run_takes_its_entries_and_frees_no_sequence_number,
    a_blob_comes_back_whole_or_not_at_all,
    a_newer_schema_is_refused_even_by_a_store_that_is_already_open,
    a_swallowed_failure_is_never_half_a_commit,
    a_read_sees_one_snapshot_and_holds_up_no_writer,
    reads_may_nest_deeper_than_there_are_connections,
    another_key_is_refused_and_changes_nothing,
];

#[test]
fn sqlite_conforms() {
    SUITE.iter().for_each(|promise| promise(&Place::file()));
}

#[test]
fn postgres_conforms() {
    let server = need!(postgres());
    SUITE.iter().for_each(|promise| promise(&Place::on(&server)));
}

fn a_failed_transaction_changes_nothing(place: &Place) {
    let store = place.open();
    let run = add(&store, "a", &["one"]);
    let stale = store.write(|tx| {
        tx.set("space", "name", None, b"value")?;
        tx.append(&run, 0, b"also one")
    });
    assert_eq!(stale, Err(Error::Conflict));
    assert_eq!(store.read(|tx| tx.get("space", "name")), Ok(None));
    assert_eq!(bodies(&place.open(), &run), [Ok("one".into())]);
}

fn a_value_opens_only_in_its_own_row(place: &Place) {
    let store = place.open();
    let (a, b) = (add(&store, "a", &["a0", "a1"]), add(&store, "b", &["b0"]));
    sql(&store, "UPDATE events SET body = (SELECT body FROM events WHERE sequence = 1) WHERE sequence > 1");
    assert_eq!(bodies(&store, &a), [Ok("a0".into()), Err(Error::Damaged("events/a/1".into()))]);
    assert_eq!(bodies(&store, &b), [Err(Error::Damaged("events/b/0".into()))]);

    store.write(|tx| tx.push("a/b", "c", b"value")).unwrap();
    sql(&store, "UPDATE entries SET space = 'a', name = 'b/c'");
    assert!(matches!(store.read(|tx| tx.get("a", "b/c")), Err(Error::Damaged(_))));
}

fn one_damaged_summary_does_not_stop_the_list(place: &Place) {
    let store = place.open();
    for id in ["a", "b", "c"] {
        add(&store, id, &[]);
    }
    sql(&store, "UPDATE runs SET summary = 'damaged' WHERE id = 'b'");
    let mut listed = Vec::new();
    store
        .read(|tx| tx.summaries(None, u64::MAX, |run, summary| listed.push((run.id, summary.is_ok()))))
        .unwrap();
    assert_eq!(listed, [("c".into(), true), ("b".into(), false), ("a".into(), true)]);
}

fn openers_that_race_agree_on_one_key_and_lose_no_write(place: &Place) {
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| place.open().write(|tx| tx.push("space", "name", b"value")).unwrap());
        }
    });
    assert_eq!(place.open().read(|tx| tx.history("space", "name")).unwrap().len(), 8);
}

fn entries_keep_history_only_when_pushed(place: &Place) {
    let store = place.open();
    let listed = store.write(|tx| {
        for body in [b"1", b"2"] {
            tx.push("space", "t/pushed", body)?;
            tx.set("space", "t/set", None, body)?;
            tx.push("space", "u/other", body)?;
        }
        assert_eq!(tx.history("space", "t/pushed")?[0].body, b"1");
        tx.list("space", "t/")
    });
    let listed: Vec<_> = listed.unwrap().into_iter().map(|e| (e.name, e.version, e.body)).collect();
    assert_eq!(listed, [("t/pushed".into(), 2, b"2".to_vec()), ("t/set".into(), 1, b"2".to_vec())]);
}

fn deleting_a_run_takes_its_entries_and_frees_no_sequence_number(place: &Place) {
    let store = place.open();
    let run = add(&store, "a", &["a0", "a1"]);
    store.write(|tx| tx.set("memos", "a", Some(run.key), b"memo")).unwrap();
    store.write(|tx| tx.delete_run(run.key)).unwrap();
    add(&store, "b", &["b0"]);
    assert_eq!(store.read(|tx| tx.get("memos", "a")), Ok(None));
    let feed = store.read(|tx| tx.feed(0, 10)).unwrap();
    assert_eq!(feed.iter().map(|batch| (batch.sequence, &*batch.run)).collect::<Vec<_>>(), [(3, "b")]);
}

fn a_blob_comes_back_whole_or_not_at_all(place: &Place) {
    let store = place.open();
    for size in [0, 1 << 20, (1 << 20) + 1] {
        let (digest, bytes) = (size.to_string(), vec![7; size]);
        store.write(|tx| tx.put_blob(&digest, &bytes, 0)).unwrap();
        assert!(store.read(|tx| tx.blob(&digest)) == Ok(Some(bytes)), "{size} bytes");
    }
    let stored = store.read(|tx| tx.number("SELECT max(length(body)) FROM blobs", &[])).unwrap();
    assert!(stored < 10_000, "a part takes {stored} bytes");
    sql(&store, "DELETE FROM blobs WHERE part = 1");
    assert_eq!(store.read(|tx| tx.blob("1048577")), Err(Error::Damaged("blobs/1048577/1".into())));
    assert_eq!(store.read(|tx| tx.blob("other")), Ok(None));
}

fn a_newer_schema_is_refused_even_by_a_store_that_is_already_open(place: &Place) {
    let store = place.open();
    sql(
        &place.open(),
        if store.is_shared() { "UPDATE version SET number = 99" } else { "PRAGMA user_version = 99" },
    );
    let newer = Error::Newer { found: 99, known: 1 };
    assert_eq!(place.try_open().err(), Some(newer.clone()));
    assert_eq!(store.write(|tx| tx.add_run("a")), Err(newer));
}

fn a_swallowed_failure_is_never_half_a_commit(place: &Place) {
    let store = place.open();
    let run = add(&store, "a", &["one"]);
    let committed = store.write(|tx| {
        tx.set("space", "name", None, b"value")?;
        let _ = (tx.append(&run, 0, b"also one"), tx.leases());
        Ok::<_, Error>(())
    });
    assert_eq!(committed.is_ok(), store.read(|tx| tx.get("space", "name")).unwrap().is_some());
}

fn a_read_sees_one_snapshot_and_holds_up_no_writer(place: &Place) {
    let (store, other) = (place.open(), place.open());
    let run = add(&store, "a", &["one"]);
    let seen = store.read(|tx| {
        let before = tx.last_sequence()?;
        other.write(|tx| tx.append(&run, 1, b"two"))?;
        Ok::<_, Error>([before, tx.feed(0, 9)?.len() as u64, store.read(|tx| tx.last_sequence())?])
    });
    assert_eq!(seen, Ok([1, 1, 2]));
}

fn reads_may_nest_deeper_than_there_are_connections(place: &Place) {
    fn nest(store: &Store, depth: u32) -> Result<u64> {
        store.read(|tx| Ok(tx.last_sequence()? + if depth > 1 { nest(store, depth - 1)? } else { 0 }))
    }
    let store = place.open();
    add(&store, "a", &["one"]);
    assert_eq!(nest(&store, 6), Ok(6));
}

fn another_key_is_refused_and_changes_nothing(place: &Place) {
    let run = add(&place.open(), "a", &["kept"]);
    let other = place.open_with(&KeySource::Variable("7".repeat(64)));
    assert_eq!(other.err(), Some(Error::WrongKey("PAWL_KEY".into())));
    assert_eq!(bodies(&place.open(), &run), [Ok("kept".into())]);
}
