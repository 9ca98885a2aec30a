//! What is particular to a store in a file.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::{Place, add, bodies, sql};
use crate::{Error, KeySource, Store};

#[test]
fn commits_are_synced_to_a_write_ahead_log() {
    let place = Place::file();
    let store = place.open();
    let mode = store.write(|tx| tx.one("PRAGMA journal_mode", &[], |row| Ok(crate::sql::text(row, 0))));
    assert_eq!(mode.unwrap().unwrap(), "wal");
    assert_eq!(store.write(|tx| tx.number("PRAGMA synchronous", &[])), Ok(2));
}

#[test]
fn no_content_is_readable_on_disk_and_only_the_owner_may_look() {
    let place = Place::file();
    let store = place.open();
    let run = add(&store, "a", &["marzipan"]);
    let stored = store.write(|tx| {
        tx.save_run(&run, b"marzipan")?;
        tx.put_blob("digest", b"marzipan", 0)?;
        tx.push("space", "name", b"marzipan")
    });
    stored.unwrap();
    for file in fs::read_dir(place.path("")).unwrap().map(|file| file.unwrap().path()) {
        assert!(!fs::read(&file).unwrap().windows(8).any(|bytes| bytes == b"marzipan"), "{file:?}");
        assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o077, 0, "{file:?}");
    }
}

#[test]
fn a_lost_wrong_or_exposed_key_is_refused_and_changes_nothing() {
    let place = Place::file();
    let run = add(&place.open(), "a", &["kept"]);
    let (path, key) = (place.path("key"), fs::read_to_string(place.path("key")).unwrap());
    let with = |digits: &str| Store::open(&place.path("pawl.db"), &KeySource::Variable(digits.into()));

    fs::set_permissions(&path, fs::Permissions::from_mode(0o644)).unwrap();
    assert_eq!(place.try_open().err(), Some(Error::ExposedKey(path.clone())));
    fs::remove_file(&path).unwrap();
    assert_eq!(place.try_open().err(), Some(Error::KeyLost(path.clone())));
    assert!(!path.exists());
    assert_eq!(with(&"7".repeat(64)).err(), Some(Error::WrongKey("PAWL_KEY".into())));
    assert_eq!(with("hunter2").err(), Some(Error::MalformedKey("PAWL_KEY".into())));
    assert_eq!(bodies(&with(&format!("\u{feff}{}\r\n", key.trim())).unwrap(), &run), [Ok("kept".into())]);
}

#[test]
fn a_file_that_is_no_database_is_named() {
    let place = Place::file();
    fs::write(place.path("pawl.db"), "not a database ".repeat(100)).unwrap();
    assert!(matches!(place.try_open(), Err(Error::Corrupt { .. })));
}

#[test]
fn a_full_database_loses_nothing_and_recovers() {
    let place = Place::file();
    let store = place.open();
    let run = add(&store, "a", &["kept"]);
    sql(&store, "PRAGMA max_page_count = 30");
    assert!(matches!(store.write(|tx| tx.append(&run, 1, &noise(200_000))), Err(Error::Full(_))));
    store.write(|tx| tx.append(&run, 1, b"fits")).unwrap();
    assert_eq!(bodies(&store, &run), [Ok("kept".into()), Ok("fits".into())]);
}

#[test]
fn nothing_is_written_after_a_full_disk_has_ended_the_transaction() {
    let place = Place::file();
    let store = place.open();
    sql(&store, "PRAGMA max_page_count = 30");
    let written = store.write(|tx| {
        let _ = tx.set("space", "large", None, &noise(200_000));
        tx.set("space", "small", None, b"half of the change")
    });
    assert!(matches!(written, Err(Error::Full(_))), "{written:?}");
    assert_eq!(store.write(|tx| tx.get("space", "small")), Ok(None));
}

#[test]
fn compacting_leaves_no_copy_in_the_log_and_waits_for_no_reader() {
    let place = Place::file();
    let store = place.open();
    store.write(|tx| tx.put_blob("kept", &noise(300_000), 0)).unwrap();
    store.write(|tx| tx.put_blob("deleted", &noise(300_000), 0)).unwrap();
    store.write(|tx| tx.delete_blob("deleted")).unwrap();
    store.read(|tx| tx.last_sequence().and_then(|_| store.compact())).unwrap();
    store.compact().unwrap();
    let [file, log] = ["pawl.db", "pawl.db-wal"].map(|name| place.path(name).metadata().unwrap().len());
    assert!(file < 400_000 && log == 0, "{file} and {log} bytes");
}

/// Bytes that do not compress.
fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}
