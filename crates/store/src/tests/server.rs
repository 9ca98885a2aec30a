//! What is particular to a store on a server: who may connect, and what a broken connection does.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use pawl_testkit::{Postgres, need};

use super::{Place, add, at, bodies, postgres};
use crate::sql::text;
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
    let bare = bare + "&channel_binding=require";
    let store = connect(&Server { password: Some(Postgres::PASSWORD), ..at(&bare) }).unwrap();
    add(&store, "a", &["marzipan"]);
    let encrypted = "SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'pawl test'";
    assert_eq!(server.sql(encrypted), "t");
    assert_eq!(server.sql("SELECT position('marzipan' IN body) FROM pawl.events"), "0");
}

#[test]
fn a_crash_of_the_server_loses_no_commit_and_the_store_reconnects() {
    let server = need!(postgres());
    let place = Place::on(&server);
    let store = place.open();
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
    // After a failover, the server's name may still lead to one that has become a standby.
    server.sql("ALTER DATABASE postgres SET default_transaction_read_only = on");
    let early = store.write(|tx| tx.append(&run, 1, b"early"));
    assert!(matches!(early, Err(Error::Unreachable { .. })), "{early:?}");
    server.sql("BEGIN READ WRITE; ALTER DATABASE postgres RESET ALL; COMMIT");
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

#[test]
fn a_session_has_pawls_settings_or_is_refused() {
    let server = need!(postgres());
    let settings = [
        ("synchronous_commit", "off", "on"),
        ("statement_timeout", "50s", "0"),
        ("idle_session_timeout", "50s", "0"),
    ];
    for (name, usual, _) in settings {
        server.sql(&format!("ALTER DATABASE postgres SET {name} = '{usual}'"));
    }
    server.sql("ALTER DATABASE postgres SET default_transaction_isolation = serializable");
    let store = connect(&at(&server.url())).unwrap();
    let show = |name| store.write(|tx| tx.one(&format!("SHOW {name}"), &[], |row| Ok(text(row, 0))));
    for (name, _, wanted) in settings {
        assert_eq!(show(name), Ok(Some(wanted.into())), "{name}");
    }
    assert_eq!(show("transaction_isolation"), Ok(Some("read committed".into())));

    // A pooler in transaction mode hands out sessions that lack the settings, or the prepared statements.
    for swap in ["RESET ALL", "DEALLOCATE ALL"] {
        let store = connect(&at(&server.url())).unwrap();
        let _ = store.write(|tx| tx.execute(swap, &[]));
        let refusal = store.write(|tx| tx.add_run("a"));
        assert!(matches!(refusal, Err(Error::Pooled(_))), "{swap}: {refusal:?}");
    }
}
