//! pawl's own time in a `fix` of real projects: all of the run but its commands. The answers are scripted.
//!
//! It downloads the projects from PyPI and crates.io.

use std::fs;
use std::time::Instant;

use serde_json::{Value, json};

use crate::Figures;
use crate::scene::{Fallible, Scene};
use crate::timing::median;

const RUNS: usize = 5;

/// Runs its arguments, and notes in the log beside it when they began and ended.
const TIMER: &str =
    r#"began=$EPOCHREALTIME; "$@"; code=$?; echo "$began $EPOCHREALTIME" >> "${0%/*}/log"; exit $code"#;

pub(crate) fn run() -> Figures {
    Ok(json!({
        "cachetools": python("cachetools", "8.0.5", "src/cachetools/keys.py")?,
        "inflection": python("inflection", "0.6.1", "inflection/__init__.py")?,
        "toolz": python("toolz", "1.2.0", "toolz/utils.py")?,
        "strsim": rust("strsim", "0.11.1")?,
        "semver": rust("semver", "1.0.26")?,
    }))
}

fn python(name: &str, version: &str, source: &str) -> Figures {
    let scene = Scene::new()?;
    scene.sh(&format!(
        "python3 -m venv .venv; .venv/bin/pip download -q --no-deps --no-binary {name} {name}=={version} -d ..
         tar xf ../{name}-*.tar.gz --strip-components 1; .venv/bin/pip install -q pytest -e .
         printf '.venv/\\n__pycache__/\\n' > .gitignore"
    ))?;
    let module = source
        .trim_start_matches("src/")
        .trim_end_matches(".py")
        .trim_end_matches("/__init__")
        .replace('/', ".");
    let folder =
        if scene.project().join("tests").exists() { "tests".into() } else { format!("{name}/tests") };
    measure(&scene, json!({"test": ["pytest", ".venv/bin/pytest"]}), |number| {
        let test =
            format!("from {module} import answer\n\n\ndef test_answer():\n    assert answer() == {number}\n");
        let tests = json!([
            {"file": format!("{folder}/test_answer.py"), "write": test},
            {"file": source, "append": "\n\ndef answer():\n    raise NotImplementedError('stub')\n"},
        ]);
        (
            tests,
            json!([{"file": source, "replace": "raise NotImplementedError('stub')", "with": format!("return {number}")}]),
        )
    })
}

fn rust(name: &str, version: &str) -> Figures {
    let scene = Scene::new()?;
    scene.sh(&format!(
        "cargo new -q ../fetch; cd ../fetch; cargo add -q {name}@={version}; cargo vendor -q
         cp -r vendor/{name}/. ../project; cd ../project; rm .cargo-checksum.json; cargo fetch -q
         sed -i '/^autotests = false/d' Cargo.toml"
    ))?;
    measure(
        &scene,
        json!({"test": ["cargo", "cargo", "test"], "setup": [null, "cargo", "fetch"]}),
        |number| {
            let test = format!("#[test]\nfn answers() {{\n    assert_eq!({name}::answer(), {number});\n}}\n");
            let tests = json!([
                {"file": "tests/answer.rs", "write": test},
                {"file": "src/lib.rs", "append": "\n/// The answer.\npub fn answer() -> usize {\n    usize::MAX - 7\n}\n"},
            ]);
            (tests, json!([{"file": "src/lib.rs", "replace": "usize::MAX - 7", "with": number.to_string()}]))
        },
    )
}

/// `commands` gives each one's runner and then its words, and `edits` the tester's and the coder's edits.
fn measure(scene: &Scene, mut commands: Value, edits: impl Fn(usize) -> (Value, Value)) -> Figures {
    let (timer, log) = (scene.path("timer/run"), scene.path("timer/log"));
    scene.write("../timer/run", TIMER)?;
    for command in commands.as_object_mut().into_iter().flat_map(|commands| commands.values_mut()) {
        let (runner, words) = command.as_array().and_then(|words| words.split_first()).ok_or("no command")?;
        let run = [&[json!("bash"), json!(timer)], words].concat();
        *command = if runner.is_null() { json!({"run": run}) } else { json!({"runner": runner, "run": run}) };
    }
    scene.write(
        ".pawl/config.yaml",
        json!({"commands": commands, "sandbox": {"write": [scene.path("timer")]}}),
    )?;
    scene.commit()?;

    let mut own = Vec::new();
    for number in 0..RUNS {
        fs::write(&log, "")?;
        let (tests, code) = edits(number);
        let script = json!({
            "write-test": {"output": {"tests": [], "covers": []}, "edits": tests},
            "implement": {"output": {"summary": "Done"}, "edits": code},
            "review": {"output": {"findings": []}},
        });
        let began = Instant::now();
        let run = scene.accept(&script, &["fix", "Give the answer", "--answer", "sign-off=approve"])?;
        own.push(began.elapsed().as_secs_f64() - busy(&fs::read_to_string(&log)?)?);
        scene.git(&["cat-file", "-e", run["branch"].as_str().ok_or("no branch")?])?;
    }
    Ok(json!({"first_s": own.remove(0), "later_s": median(own)}))
}

/// For how long at least one command was running.
fn busy(log: &str) -> Fallible<f64> {
    let times =
        log.split_whitespace().map(|time| time.replace(',', ".").parse()).collect::<Result<Vec<f64>, _>>()?;
    let mut spans: Vec<_> = times.chunks_exact(2).collect();
    spans.sort_by(|a, b| a[0].total_cmp(&b[0]));
    let (total, _) = spans.iter().fold((0.0, 0.0_f64), |(total, end), span| {
        (total + (span[1] - span[0].max(end)).max(0.0), end.max(span[1]))
    });
    Ok(total)
}
