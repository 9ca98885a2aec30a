//! What is particular to a store on a server: who may connect, and what a broken connection does.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use pawl_testkit::{Postgres, need};

use super::{Place, add, at, bodies, postgres};
use crate::{Error, KeySource, Server, Store};

fn connect(server: &Server) -> Result<Store, Error> {
    Store::connect(server, &KeySource::Variable("1".repeat(64)))
}

#[test]
fn a_server_must_prove_its_name_and_a_client_its_password() {
    let server = need!(postgres());
    let (url, authority) = (server.url(), format!("?sslrootcert={}", server.authority().display()));
    let refusal = |url: String| match connect(&at(&url)) {
        Err(error @ Error::Refused { .. }) => error.to_string(),
        other => panic!("{url}: {:?}", other.err()),
    };
    assert!(refusal(url.clone() + "?sslmode=require").contains("UnknownIssuer"));
    assert!(refusal(url.replace("127.0.0.1", "localhost") + &authority).contains("not valid for name"));
    assert!(refusal(url.replace("/postgres", "/other")).ends_with(r#"database "other" does not exist"#));
    let wrong = refusal(url.replace(Postgres::PASSWORD, "hunter2"));
    assert!(wrong.contains("password authentication failed") && !wrong.contains("hunter2"), "{wrong}");

    let bare = url.replace(&format!(":{}", Postgres::PASSWORD), "") + &authority;
    let store = connect(&Server { password: Some(Postgres::PASSWORD), ..at(&bare) }).unwrap();
    add(&store, "a", &["marzipan"]);
    let encrypted =
        "SELECT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'pawl test'";
    assert_eq!(server.sql(encrypted), "t");
    assert_eq!(server.sql("SELECT position('marzipan' IN body) FROM pawl.events"), "0");
}

#[test]
fn a_crash_of_the_server_loses_no_commit_and_the_store_reconnects() {
    let server = need!(postgres());
    let place = Place::on(&server);
    server.sql("ALTER DATABASE postgres SET synchronous_commit = off");
    let store = place.open();
    let setting =
        store.write(|tx| tx.one("SHOW synchronous_commit", &[], |row| Ok(crate::sql::text(row, 0))));
    assert_eq!(setting, Ok(Some("on".into())));
    let run = add(&store, "a", &["kept"]);
    assert_eq!(bodies(&store, &run).len(), 1);
    let cut = store.write(|tx| {
        tx.append(&run, 1, b"never committed")?;
        server.crash();
        Ok(())
    });
    for failed in [cut, store.read(|tx| tx.leases()).map(drop), place.try_open().map(drop)] {
        assert!(matches!(failed, Err(Error::Unreachable { .. })), "{failed:?}");
    }
    server.resume();
    store.write(|tx| tx.append(&run, 1, b"after")).unwrap();
    assert_eq!(bodies(&store, &run), [Ok("kept".into()), Ok("after".into())]);
}

#[test]
fn a_writer_that_stalls_is_cut_off_so_that_others_go_on() {
    let server = need!(postgres());
    let url = server.url();
    let other = connect(&at(&url)).unwrap();
    let run = add(&other, "a", &[]);
    let staller = connect(&Server { name: "staller", patience: Duration::from_secs(1), ..at(&url) }).unwrap();
    let mut sessions = other.read(|tx| tx.sessions()).unwrap();
    sessions.sort();
    assert_eq!(sessions, ["staller", "test"]);

    let (inside, is_inside) = mpsc::channel();
    thread::scope(|scope| {
        let (other, run) = (&other, &run);
        let waiter =
            scope.spawn(move || is_inside.recv().map(|()| other.write(|tx| tx.append(run, 0, b"other"))));
        let stalled = staller.write(move |tx| {
            tx.append(run, 0, b"stalled")?;
            inside.send(()).unwrap();
            assert_eq!(waiter.join().unwrap(), Ok(Ok(())));
            Ok(())
        });
        assert!(matches!(stalled, Err(Error::Unreachable { .. })), "{stalled:?}");
    });
    assert_eq!(bodies(&staller, &run), [Ok("other".into())]);
}
