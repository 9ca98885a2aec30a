//! One promise a test, each on a fresh file.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use tempfile::TempDir;

use crate::{Error, KeySource, Result, RunRow, Store};

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn file(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn try_open(&self) -> Result<Store> {
        Store::open(&self.file("pawl.db"), &KeySource::File(self.file("key")))
    }

    fn open(&self) -> Store {
        self.try_open().unwrap()
    }
}

fn add(store: &Store, id: &str, batches: &[&str]) -> RunRow {
    let added = store.write(|tx| {
        let run = tx.add_run(id)?.unwrap();
        tx.save_run(&run, id.as_bytes())?;
        for (first, body) in (0..).zip(batches) {
            tx.append(&run, first, body.as_bytes())?;
        }
        Ok::<_, Error>(run)
    });
    added.unwrap()
}

fn bodies(store: &Store, run: &RunRow) -> Vec<Result<String>> {
    let batches = store.read(|tx| tx.batches(run, 0, 100)).unwrap();
    batches.into_iter().map(|batch| batch.body.map(|body| String::from_utf8(body).unwrap())).collect()
}

fn sql(store: &Store, sql: &str) {
    store.write(|tx| tx.execute(sql, &[])).unwrap();
}

#[test]
fn commits_are_synced_to_a_write_ahead_log() {
    let folder = Folder::new();
    let store = folder.open();
    let mode = store.write(|tx| tx.one("PRAGMA journal_mode", &[], |row| Ok(crate::sql::text(row, 0))));
    assert_eq!(mode.unwrap().unwrap(), "wal");
    assert_eq!(store.write(|tx| tx.number("PRAGMA synchronous", &[])), Ok(2));
}

#[test]
fn a_failed_transaction_changes_nothing() {
    let folder = Folder::new();
    let store = folder.open();
    let run = add(&store, "a", &["one"]);
    let stale = store.write(|tx| {
        tx.set("space", "name", None, b"value")?;
        tx.append(&run, 0, b"also one")
    });
    assert_eq!(stale, Err(Error::Conflict));
    assert_eq!(store.read(|tx| tx.get("space", "name")), Ok(None));
    assert_eq!(bodies(&folder.open(), &run), [Ok("one".into())]);
}

#[test]
fn no_content_is_readable_on_disk_and_only_the_owner_may_look() {
    let folder = Folder::new();
    let store = folder.open();
    let run = add(&store, "a", &["marzipan"]);
    let stored = store.write(|tx| {
        tx.save_run(&run, b"marzipan")?;
        tx.put_blob("digest", b"marzipan", 0)?;
        tx.push("space", "name", b"marzipan")
    });
    stored.unwrap();
    for file in fs::read_dir(folder.0.path()).unwrap().map(|file| file.unwrap().path()) {
        assert!(!fs::read(&file).unwrap().windows(8).any(|bytes| bytes == b"marzipan"), "{file:?}");
        assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o077, 0, "{file:?}");
    }
}

#[test]
fn a_value_opens_only_in_its_own_row() {
    let store = Store::in_memory().unwrap();
    let (a, b) = (add(&store, "a", &["a0", "a1"]), add(&store, "b", &["b0"]));
    sql(&store, "UPDATE events SET body = (SELECT body FROM events WHERE sequence = 1) WHERE sequence > 1");
    assert_eq!(bodies(&store, &a), [Ok("a0".into()), Err(Error::Damaged("events/a/1".into()))]);
    assert_eq!(bodies(&store, &b), [Err(Error::Damaged("events/b/0".into()))]);

    store.write(|tx| tx.push("a/b", "c", b"value")).unwrap();
    sql(&store, "UPDATE entries SET space = 'a', name = 'b/c'");
    assert!(matches!(store.read(|tx| tx.get("a", "b/c")), Err(Error::Damaged(_))));
}

#[test]
fn one_damaged_summary_does_not_stop_the_list() {
    let store = Store::in_memory().unwrap();
    for id in ["a", "b", "c"] {
        add(&store, id, &[]);
    }
    sql(&store, "UPDATE runs SET summary = 7 WHERE id = 'b'");
    let mut listed = Vec::new();
    store
        .read(|tx| tx.summaries(None, u64::MAX, |run, summary| listed.push((run.id, summary.is_ok()))))
        .unwrap();
    assert_eq!(listed, [("c".into(), true), ("b".into(), false), ("a".into(), true)]);
}

#[test]
fn a_lost_wrong_or_exposed_key_is_refused_and_changes_nothing() {
    let folder = Folder::new();
    let run = add(&folder.open(), "a", &["kept"]);
    let (path, key) = (folder.file("key"), fs::read_to_string(folder.file("key")).unwrap());
    let with = |digits: &str| Store::open(&folder.file("pawl.db"), &KeySource::Variable(digits.into()));

    fs::set_permissions(&path, fs::Permissions::from_mode(0o644)).unwrap();
    assert_eq!(folder.try_open().err(), Some(Error::ExposedKey(path.clone())));
    fs::remove_file(&path).unwrap();
    assert_eq!(folder.try_open().err(), Some(Error::KeyLost(path.clone())));
    assert!(!path.exists());
    assert_eq!(with(&"7".repeat(64)).err(), Some(Error::WrongKey("PAWL_KEY".into())));
    assert_eq!(with("hunter2").err(), Some(Error::MalformedKey("PAWL_KEY".into())));
    assert_eq!(bodies(&with(&format!("\u{feff}{}\r\n", key.trim())).unwrap(), &run), [Ok("kept".into())]);
}

#[test]
fn a_newer_schema_is_refused_even_by_a_store_that_is_already_open() {
    let folder = Folder::new();
    let store = folder.open();
    sql(&folder.open(), "PRAGMA user_version = 99");
    let newer = Error::Newer { found: 99, known: 1 };
    assert_eq!(folder.try_open().err(), Some(newer.clone()));
    assert_eq!(store.write(|tx| tx.add_run("a")), Err(newer));
}

#[test]
fn a_file_that_is_no_database_is_named() {
    let folder = Folder::new();
    fs::write(folder.file("pawl.db"), "not a database ".repeat(100)).unwrap();
    assert!(matches!(folder.try_open(), Err(Error::Corrupt { .. })));
}

#[test]
fn a_full_database_loses_nothing_and_recovers() {
    let folder = Folder::new();
    let store = folder.open();
    let run = add(&store, "a", &["kept"]);
    sql(&store, "PRAGMA max_page_count = 30");
    assert!(matches!(store.write(|tx| tx.append(&run, 1, &[0; 200_000])), Err(Error::Full(_))));
    store.write(|tx| tx.append(&run, 1, b"fits")).unwrap();
    assert_eq!(bodies(&store, &run), [Ok("kept".into()), Ok("fits".into())]);
}

#[test]
fn openers_that_race_agree_on_one_key_and_lose_no_write() {
    let folder = Folder::new();
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| folder.open().write(|tx| tx.push("space", "name", b"value")).unwrap());
        }
    });
    assert_eq!(folder.open().read(|tx| tx.history("space", "name")).unwrap().len(), 8);
}

#[test]
fn entries_keep_history_only_when_pushed() {
    let store = Store::in_memory().unwrap();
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

#[test]
fn deleting_a_run_takes_its_entries_and_frees_no_sequence_number() {
    let store = Store::in_memory().unwrap();
    let run = add(&store, "a", &["a0", "a1"]);
    store.write(|tx| tx.set("memos", "a", Some(run.key), b"memo")).unwrap();
    store.write(|tx| tx.delete_run(run.key)).unwrap();
    add(&store, "b", &["b0"]);
    assert_eq!(store.read(|tx| tx.get("memos", "a")), Ok(None));
    let feed = store.read(|tx| tx.feed(0, 10)).unwrap();
    assert_eq!(feed.iter().map(|batch| (batch.sequence, &*batch.run)).collect::<Vec<_>>(), [(3, "b")]);
}

#[test]
fn a_blob_comes_back_whole_or_not_at_all() {
    let store = Store::in_memory().unwrap();
    for size in [0, 1 << 20, (1 << 20) + 1] {
        let (digest, bytes) = (size.to_string(), vec![7; size]);
        store.write(|tx| tx.put_blob(&digest, &bytes, 0)).unwrap();
        assert!(store.read(|tx| tx.blob(&digest)) == Ok(Some(bytes)), "{size} bytes");
    }
    sql(&store, "DELETE FROM blobs WHERE part = 1");
    assert_eq!(store.read(|tx| tx.blob("1048577")), Err(Error::Damaged("blobs/1048577/1".into())));
    assert_eq!(store.read(|tx| tx.blob("other")), Ok(None));
}
