//! The server with 10,000 stored runs and 100 open streams: how fast pages come, and events.

use std::io::BufRead;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use pawl_engine::{Cancel, Engine, Home};
use serde_json::{Value, json};

use crate::client::{Client, serving};
use crate::scene::{Fallible, Scene};
use crate::{Figures, lab};

const STORED_RUNS: usize = 10_000;
const STREAMS: usize = 100;
const SAMPLES: usize = 200;
const DIFF_LINES: usize = 20_000;

const LARGE_CHANGE: &str = "
name: large
start: write
nodes:
  write: {run: seq 20000 > numbers.txt, writes: code, next: look}
  look: {gate: Keep it?, next: end.accepted}";

pub(crate) fn run() -> Figures {
    let scene = Scene::new()?;
    scene.write("README", "A project")?;
    scene.commit()?;
    let home = lab::folder()?;
    let engine = lab::open(home.path())?;
    let sequence = engine.check_text(lab::SEQUENCE)?;
    for _ in 0..STORED_RUNS / 250 {
        lab::run(&engine, &sequence, &json!({"steps": 10}), 250)?;
    }
    drop(engine);
    let engine = Arc::new(Engine::open(Home::at(&home))?);
    let mut request = engine.request(pawl_graph::check_str(LARGE_CHANGE)?);
    request.options.cwd = scene.project();
    let mut waiting = String::new();
    for _ in 0..5 {
        waiting = engine.start(request.clone(), &Cancel::default(), &|_| {})?.id;
        engine.drive(&[&waiting], &Cancel::default(), None)?;
    }

    serving(&engine, scene.project(), |client| measure(&engine, &client, &waiting))
}

fn measure(engine: &Engine, client: &Client, run: &str) -> Figures {
    let (arrived, arrivals) = mpsc::channel();
    for _ in 0..STREAMS {
        let (mut lines, arrived) =
            (client.open("/api/events", None)?.lines().map_while(Result::ok), arrived.clone());
        lines.find(|line| line.starts_with("retry:")).ok_or("a stream did not open")?;
        thread::spawn(move || {
            lines.filter(|line| line.starts_with("data:")).try_for_each(|_| arrived.send(Instant::now()))
        });
    }
    let mut delays = Vec::new();
    for change in [Engine::pause, Engine::resume].iter().cycle().take(SAMPLES) {
        let began = Instant::now();
        change(engine, run, None)?;
        for _ in 0..STREAMS {
            delays.push(arrivals.recv_timeout(Duration::from_secs(10))?.duration_since(began));
        }
    }

    let inbox = client.get("/")?;
    let patch = inbox.split("data-load=\"").nth(1).and_then(|rest| rest.split('"').next());
    let patch = patch.ok_or("the inbox shows no change")?.replace("&amp;", "&");
    if client.get(&patch)?.matches("<ins").count() != DIFF_LINES {
        return Err("the diff is not whole".into());
    }
    let run = format!("/runs/{run}");
    let pages = [
        ("inbox", "/"),
        ("jobs", "/jobs"),
        ("run", &run),
        ("workflows", "/workflows"),
        ("feature", "/workflows/feature"),
        ("usage", "/usage"),
        ("diff", &patch),
    ];
    let mut page_p99_ms = json!({});
    for (name, path) in pages {
        let time = |_| {
            let began = Instant::now();
            client.get(path).map(|_| began.elapsed())
        };
        page_p99_ms[name] = p99_ms((0..SAMPLES).map(time).collect::<Fallible<_>>()?);
    }
    Ok(
        json!({"stored_runs": STORED_RUNS, "streams": STREAMS, "page_p99_ms": page_p99_ms, "commit_to_stream_p99_ms": p99_ms(delays)}),
    )
}

fn p99_ms(mut times: Vec<Duration>) -> Value {
    times.sort();
    (times[(times.len() - 1) * 99 / 100].as_micros() as f64 / 1000.0).into()
}
