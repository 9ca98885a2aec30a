//! Holds the readers and the rules to recorded runs of real runners, which `PAWL_TEST_JUNIT` names.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use pawl_testkit::{file, need};
use serde_json::{Value, json};

use super::*;
use crate::Project;
use crate::suite::{Measured, Measurement, Status};

fn entries(path: &Path) -> Vec<Value> {
    let entries: Vec<Value> = serde_json::from_str(&fs::read_to_string(path).unwrap()).unwrap();
    assert!(!entries.is_empty());
    entries
}

fn assert_counts(report: &str, expected: &Value, name: &str) {
    let tests = junit::tests::parse(report).unwrap();
    let count = |status| tests.iter().filter(|test| test.status == status).count();
    let counts = json!({
        "testcases": tests.len(),
        "passed": count(Status::Passed),
        "failed": count(Status::Failed),
        "errored": count(Status::Errored),
        "skipped": count(Status::Skipped),
        "flaky": tests.iter().filter(|test| test.flaky).count(),
    });
    assert_eq!(&counts, expected, "{name}");
}

fn verdict(command: &Value, case: &Value, report: Option<&str>) -> &'static str {
    let project: Project = serde_json::from_value(json!({"commands": {"test": command}})).unwrap();
    let tests = project.parts().find_map(Tests::of).unwrap();
    let files = ["tests/test_calc.py", "test/calc.test.js", "test/other.test.js"].map(String::from);
    let folder = Folder::new(Path::new("/project"), Path::new("/project"), files);
    let run =
        tests.read(report, case["console_tail"].as_str().unwrap_or(""), case["exit_code"] == 0, &folder);
    let nothing =
        Measurement { baseline: &Suite::default(), touched: &BTreeSet::new(), stubs: false, named: &[] };
    match nothing.judge(&run) {
        Measured::Red(_) => "red",
        Measured::Green => "green",
        Measured::Broken(..) => "broken",
        Measured::Indeterminate(_) => "indeterminate",
        Measured::Flaky(_) => "flaky",
    }
}

/// Each run is read as that of an unknown command, and again as its runner's if pawl reads that one's JUnit.
#[test]
fn every_recorded_run_gets_the_best_verdict_that_its_report_allows() {
    let corpus = need!(file("PAWL_TEST_JUNIT"));
    for case in entries(&corpus.join("cases.json")) {
        let name = format!("{} {}", case["runner"], case["scenario"]);
        let report = case["report"].as_str().map(|report| fs::read_to_string(corpus.join(report)).unwrap());
        if let Some(report) = &report {
            assert_counts(report, &case["counts"], &name);
        }
        let runner =
            ["pytest", "nextest", "node", "vitest", "bun"].into_iter().find(|runner| name.contains(runner));
        let right = [&case["verdict"], &case["verdict_from_report"], &case["also_acceptable"]];
        for command in
            [json!("./run-tests")].into_iter().chain(runner.map(|runner| json!({"runner": runner})))
        {
            let verdict = verdict(&command, &case, report.as_deref());
            assert!(right.contains(&&json!(verdict)), "{name} as {command}: {verdict}, not {right:?}");
        }
    }
}

#[test]
fn reports_in_other_dialects_get_their_counts() {
    let public = need!(file("PAWL_TEST_JUNIT")).join("public");
    for entry in entries(&public.join("index.json")) {
        let name = entry["file"].as_str().unwrap();
        let report = fs::read_to_string(public.join(name)).unwrap();
        assert_counts(&report, &entry["expected"], name);
        let left = Left { report: Some(&report), output: "", tree: &Folder::default() };
        for (status, count) in json!(junit::any(&left).unwrap().counts()).as_object().unwrap() {
            assert_eq!(count, &entry["expected"][status], "{name}");
        }
    }
}
