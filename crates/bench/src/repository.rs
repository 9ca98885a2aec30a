//! Every command that touches git, on repositories of 10,000 and 100,000 files. The answers are scripted.
//!
//! The project's tests take no time, so the figures are pawl's and git's.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::Figures;
use crate::scene::{Fallible, Scene};

const RUNNER: &str = r#"{ echo '<testsuite>'; for test in tests/*.sh; do
    echo "<testcase classname=\"$test\" name=\"it\">"; sh "$test" || echo '<failure/>'; echo '</testcase>'
done; echo '</testsuite>'; } > "$PAWL_JUNIT"; ! grep -q failure "$PAWL_JUNIT""#;

pub(crate) fn run() -> Figures {
    Ok(json!({"10000": measure(10_000)?, "100000": measure(100_000)?}))
}

fn measure(files: usize) -> Figures {
    let (scene, mut figures) = (repository(files)?, json!({}));
    let mut time = |name: &str, words: &str, code: i32| -> Fallible<Value> {
        let (cost, printed) = scene.cost(words, code)?;
        figures[name] = cost;
        Ok(printed)
    };
    let delivered = |run: Value, word: &str| -> Fallible<String> {
        let branch = run["branch"].as_str().ok_or("no branch")?;
        scene.git(&["cat-file", "-e", &format!("{branch}:{word}.py")]).map(|_| branch.into())
    };
    let scripted = "Add --fresh --model script:../script.yaml --answer";
    time("init", "init", 0)?;
    for (name, word) in [("fix_first", "a"), ("fix", "b")] {
        scene.write("../script.yaml", task(word))?;
        delivered(time(name, &format!("run fix {scripted} sign-off=approve"), 0)?, word)?;
    }

    let to_sign_off = format!("run feature {scripted} plan-approval=approve");
    scene.write("../script.yaml", feature(["c", "d"]))?;
    time("feature_first", &to_sign_off, 3)?;
    if time("diff", "diff last", 0)?["files"].as_array().map(Vec::len) != Some(4) {
        return Err("the diff is not of two modules and their tests".into());
    }
    time("edit", "edit last", 0)?;
    let branch = delivered(time("apply_after_edit", "answer last approve", 0)?, "d")?;
    time("verify", &format!("verify {branch}"), 0)?;
    scene.write("../script.yaml", feature(["e", "f"]))?;
    time("feature", &to_sign_off, 3)?;
    delivered(time("apply", "answer last approve", 0)?, "f")?;
    time("gc", "gc", 0)?;
    pawl_code::Workspace::discard(&scene.project())?;
    Ok(figures)
}

/// `files` modules of 40 lines, in one packed commit.
fn repository(files: usize) -> Fallible<Scene> {
    let (scene, mut stream) = (Scene::new()?, String::new());
    scene.write(".pawl/config.yaml", "commands: {test: {run: sh tests/run}}\ntests: [tests/**]\n")?;
    scene.write("tests/run", RUNNER)?;
    scene.write("tests/start.sh", "true")?;
    scene.commit()?;
    let branch = scene.git(&["symbolic-ref", "HEAD"])?;
    writeln!(
        stream,
        "commit {branch}\ncommitter dev <dev@example.com> 1 +0000\ndata 4\nGrow\nfrom {branch}^0"
    )?;
    for number in 0..files {
        let text =
            String::from_iter((0..20).map(|it| format!("def f_{number}_{it}(x):\n    return x + {it}\n")));
        let path = format!("package{}/module{}/file{number}.py", number / 1000, number / 25 % 40);
        writeln!(stream, "M 100644 inline {path}\ndata {}\n{text}", text.len())?;
    }
    scene.write("../stream", stream)?;
    scene.sh("git fast-import --quiet < ../stream; git -c checkout.workers=0 reset -q --hard")?;
    Ok(scene)
}

/// The answers that add one module with its test.
fn task(word: &str) -> Value {
    json!({
        "obligations": {"output": {"obligations": [{"id": word, "stimulus": "Look.", "expected": "It is there."}]}},
        "write-test": {
            "output": {"tests": [], "covers": [{"obligation": word, "test": format!("{word}.sh")}]},
            "edits": [{"file": format!("tests/{word}.sh"), "write": format!("test -e {word}.py")}],
        },
        "implement": {"output": {"summary": "Done"}, "edits": [{"file": format!("{word}.py"), "write": "x = 1\n"}]},
        "review": {"output": {"findings": []}},
    })
}

/// The answers that plan and deliver two such modules side by side.
fn feature(words: [&str; 2]) -> Value {
    let observation = "The project has one more module than it had before";
    let steps = words.map(|word| {
        json!({"id": word, "observation": observation, "needs": [], "authority": "Add", "touches": [format!("{word}.py")]})
    });
    let mut script = json!({
        "research": {"output": {"notes": ""}},
        "decompose": {"output": {"summary": "", "steps": steps}},
        "slices": {"output": {"findings": []}},
        "review": {"output": {"findings": []}},
    });
    for word in words {
        for (node, answer) in task(word).as_object().into_iter().flatten() {
            script[format!("tasks[{word}]/{node}")] = answer.clone();
        }
    }
    script
}
