//! Gives SQLite and Postgres the same seeded operations, and compares all that they answer.

use fastrand::Rng;
use pawl_testkit::need;

use super::{Place, postgres};
use crate::{Error, Lease, Result, RunRow, Tx};

/// Names that sort differently under a locale, that are prefixes of each other, or that `TEXT` cannot hold.
const NAMES: &[&str] =
    &["", "a", "A", "a/b", "a b", "a-b", "ab", "b", "é", "%", "_", "'", "\\", "a\0b", "😀"];

#[test]
fn both_databases_give_the_same_answers() {
    let server = need!(postgres());
    for seed in 0..4 {
        let places = [Place::file(), Place::on(&server)];
        let stores = places.each_ref().map(Place::open);
        let mut rng = Rng::with_seed(seed);
        let mut failures = 0;
        for turn in 0..150 {
            let choices = rng.u64(..);
            let [sqlite, postgres] = stores.each_ref().map(|store| {
                let mut rng = Rng::with_seed(choices);
                store.write(|tx| (0..rng.u8(1..8)).map(|_| operate(tx, &mut rng)).collect::<Result<Vec<_>>>())
            });
            // Postgres may tell of a conflict only after a later operation has failed for a reason of its own.
            assert_eq!(sqlite.as_ref().ok(), postgres.as_ref().ok(), "seed {seed}, turn {turn}");
            failures += u32::from(sqlite == Err(Error::Conflict) && postgres == sqlite);
        }
        assert!(failures > 0, "seed {seed} met no conflict");
        let [sqlite, postgres] = stores.each_ref().map(|store| store.read(everything).unwrap());
        assert_eq!(sqlite, postgres, "seed {seed}");
    }
}

fn operate(tx: &Tx, rng: &mut Rng) -> Result<String> {
    let [space, name] = [3, NAMES.len()].map(|among| NAMES[rng.usize(..among)]);
    let (number, body) = (rng.u64(..6), vec![rng.u8(..); rng.usize(..40)]);
    let run = tx.run(name)?;
    let said = |answer: &dyn std::fmt::Debug| format!("{answer:?}");
    Ok(match (rng.u8(..30), run) {
        (0..4, Some(run)) => said(&tx.append(&run, number, &body)?),
        (4..6, Some(run)) => {
            let (driver, load) = (rng.bool().then(|| space.into()), rng.bool().then(|| body.clone()));
            said(&tx.save_run(&RunRow { driver, load, ..run }, &body)?)
        }
        (6, Some(run)) => said(&tx.batches(&run, number, 3)?),
        (7, Some(run)) => said(&tx.delete_run(run.key)?),
        (0..9, _) => said(&tx.add_run(name)?),
        (9, _) => said(&(tx.run_ids(name, number)?, tx.loaded_runs()?, tx.summary(name))),
        (10, _) => said(&(tx.feed(number, 5)?, tx.changed_runs(number)?, tx.last_sequence()?)),
        (11, _) => said(&tx.release_run(name, Some(&body[..]).filter(|_| number % 2 == 0))?),
        (12..15, _) => said(&tx.push(space, name, &body)?),
        (15..18, run) => said(&tx.set(space, name, run.map(|run| run.key), &body)?),
        (18, _) => said(&(tx.get(space, name)?, tx.history(space, name)?)),
        (19 | 20, _) => said(&(tx.list(space, name)?, tx.names(space)?)),
        (21, _) => said(&tx.remove(space, name)?),
        (22, _) if number == 0 => said(&tx.clear(space)?),
        (22..25, _) => said(&tx.put_blob(name, &body, number)?),
        (25, _) => said(&(tx.blob(name)?, tx.blobs_until(number)?)),
        (26, _) => said(&tx.delete_blob(name)?),
        (27, _) => said(&tx.renew(&Lease { owner: name.into(), until: number, is_worker: rng.bool() })?),
        (28, _) => said(&(tx.drop_lease(name)?, tx.leases()?)),
        _ => return Err(Error::Damaged("a change of mind".into())),
    })
}

fn everything(tx: &Tx) -> Result<Vec<String>> {
    let mut rows = vec![format!("{:?}", (tx.feed(0, u64::MAX)?, tx.blobs_until(u64::MAX)?, tx.leases()?))];
    tx.summaries(None, u64::MAX, |run, summary| rows.push(format!("{run:?} {summary:?}")))?;
    tx.scan(|entry| rows.push(format!("{entry:?}")))?;
    rows.sort();
    Ok(rows)
}
