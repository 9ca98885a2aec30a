//! Real `pawl worker` processes, each with a home of its own, on one Postgres. The model is scripted.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Instant;
use std::{env, fs};

use pawl_testkit::Postgres;
use serde_json::json;

use crate::scene::{Fallible, Scene};
use crate::{Figures, lab};

const SLOTS: usize = 4;
const ASK: &str = "
name: ask
inputs: {items: [integer]}
start: ask
nodes:
  ask: {ask: 'Item {{ item }}', each: inputs.items, parallel: 64, max: 10000, next: end.accepted}";

/// Steps a second with a model that takes 200 ms, for one worker and for four; then with one that takes no time.
pub(crate) fn run() -> Figures {
    let (one, four) = (measure(1, 0.2, 160)?, measure(4, 0.2, 640)?);
    let unhindered = measure(4, 0.0, 2000)?;
    Ok(json!({
        "slots_each": SLOTS,
        "one_worker_steps_per_s": one,
        "four_workers_steps_per_s": four,
        "ratio": four / one,
        "instant_model_steps_per_s": unhindered,
    }))
}

fn measure(workers: usize, delay: f64, steps: usize) -> Fallible<f64> {
    let (scene, postgres) = (Scene::new()?, lab::postgres()?);
    scene.write("../ask.yaml", ASK)?;
    let homes = ["pawl".into()].into_iter().chain((0..workers).map(|worker| format!("worker-{worker}")));
    for home in homes {
        scene.write(&format!("../{home}/config.yaml"), json!({"store": postgres.url()}))?;
    }
    // This makes the store, and its key.
    let pawl = env::current_exe()?.with_file_name("pawl");
    scene.run(&pawl, &["runs"])?;
    let key = fs::read_to_string(scene.path("pawl/key"))?;
    let hire = |worker| {
        let mut command = Command::new(&pawl);
        command.args(["worker", "--slots", &SLOTS.to_string()]).stdout(Stdio::piped()).stderr(Stdio::null());
        Worker::of(command.env("PAWL_HOME", scene.path(&format!("worker-{worker}"))).env("PAWL_KEY", &key))
    };
    let _workers = (0..workers).map(hire).collect::<Fallible<Vec<_>>>()?;
    wait_for_leases(&postgres, workers);

    let (items, began) = (format!("items={}", json!(Vec::from_iter(0..steps))), Instant::now());
    let run = scene.accept(&json!({"ask": {"delay": delay}}), &["../ask.yaml", "--input", &items])?;
    let seconds = began.elapsed().as_secs_f64();
    let log = scene.run(&pawl, &["log", "last"])?;
    let own = fs::read_to_string(scene.path("pawl/name"))?;
    if run["usage"]["calls"] != steps || log.contains(own.trim()) {
        return Err(format!("the workers did not make all of the {} calls", run["usage"]["calls"]).into());
    }
    Ok((steps as f64 / seconds * 10.0).round() / 10.0)
}

fn wait_for_leases(postgres: &Postgres, workers: usize) {
    let leases = || postgres.sql("SELECT count(*) FROM pawl.leases WHERE worker = 1");
    (0..1000).find(|_| leases() == workers.to_string());
}

/// It is killed when dropped.
struct Worker(Child);

impl Worker {
    fn of(command: &mut Command) -> Fallible<Self> {
        let mut worker = Self(command.spawn()?);
        let greeting = BufReader::new(worker.0.stdout.take().ok_or("no output")?).lines().next();
        greeting.ok_or("a worker did not start")??;
        Ok(worker)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}
