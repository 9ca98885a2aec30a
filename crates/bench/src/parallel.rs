//! Sixteen tasks, eight at a time, with scripted agents that take 5 s.
//!
//! The ideal is measured too: the same waits and test runs on eight threads, with nothing in between.

use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::Figures;
use crate::scene::Scene;

const TASKS: usize = 16;
const PARALLEL: usize = 8;
const AGENT: Duration = Duration::from_secs(5);

pub(crate) fn run() -> Figures {
    let scene = Scene::new()?;
    scene.write("pyproject.toml", "[tool.pytest.ini_options]\npythonpath = ['.']\n")?;
    scene.write("tests/test_start.py", "def test_start():\n    assert True\n")?;
    scene.write(".gitignore", ".venv/\n")?;
    scene.sh("python3 -m venv .venv; .venv/bin/pip install -q pytest")?;
    scene.commit()?;

    let mut script = json!({"review": {"output": {"findings": []}, "delay": AGENT.as_secs()}});
    for task in 0..TASKS {
        let (source, test) = (
            format!("m{task}.py"),
            format!("import m{task}\n\n\ndef test_f():\n    assert m{task}.f() == 1\n"),
        );
        script[format!("tasks[{task}]/write-test")] = json!({
            "delay": AGENT.as_secs(),
            "output": {"tests": [], "covers": []},
            "edits": [{"file": format!("tests/test_m{task}.py"), "write": test}, {"file": source, "write": "def f():\n    return 0\n"}],
        });
        script[format!("tasks[{task}]/implement")] = json!({
            "delay": AGENT.as_secs(),
            "output": {"summary": "Done"},
            "edits": [{"file": source, "replace": "0", "with": "1"}],
        });
    }
    let items: Vec<_> = (0..TASKS).map(|task| json!({"id": task.to_string()})).collect();
    let tasks = json!({
        "use": "task", "each": "inputs.items", "parallel": PARALLEL, "with": {"request": "Add {{ item.id }}"},
        "next": {"done": "end.accepted", "incomplete": "block", "invalid": "block"},
    });
    let inputs = json!({"items": {"type": [{"id": "string"}], "default": items}});
    scene.write(
        "../all.yaml",
        json!({"name": "all", "inputs": inputs, "start": "tasks", "nodes": {"tasks": tasks}}),
    )?;

    let began = Instant::now();
    let run = scene.accept(&script, &["../all.yaml"])?;
    let took = began.elapsed().as_secs_f64();
    if run["usage"]["calls"] != 3 * TASKS {
        return Err(format!("the tasks took {} calls", run["usage"]["calls"]).into());
    }
    let ideal = ideal(&scene)?;
    Ok(json!({"tasks": TASKS, "took_s": took, "ideal_s": ideal, "ratio": took / ideal}))
}

/// The baseline; then for each task a tester, two measurements, a coder, a check, a review, and a check in
/// the queue. A check is two runs: the suite and its canaries.
fn ideal(scene: &Scene) -> Result<f64, String> {
    let test = || {
        scene
            .run(scene.project().join(".venv/bin/pytest"), &["-q"])
            .map(drop)
            .map_err(|error| error.to_string())
    };
    let (queue, began) = (Mutex::new(()), Instant::now());
    let task = |_| {
        for runs in [2, 2, 0] {
            thread::sleep(AGENT);
            (0..runs).try_for_each(|_| test())?;
        }
        let _turn = queue.lock();
        (0..2).try_for_each(|_| test())
    };
    test()?;
    thread::scope(|scope| {
        let workers: Vec<_> =
            (0..PARALLEL).map(|_| scope.spawn(|| (0..TASKS / PARALLEL).try_for_each(task))).collect();
        workers
            .into_iter()
            .try_for_each(|worker| worker.join().map_err(|_| "a worker panicked".to_owned())?)
    })?;
    Ok(began.elapsed().as_secs_f64())
}
