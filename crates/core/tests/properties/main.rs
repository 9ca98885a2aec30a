//! What the prover claims, held against the real core on seeded random workflows.
//!
//! `PAWL_SEED` sets the first seed; a failure's own is the last that it printed.

#![allow(clippy::print_stdout, clippy::unwrap_used, unreachable_pub)]

mod drive;
mod generate;
mod rules;
mod text;

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use fastrand::Rng;
use num_bigint::BigUint;
use pawl_core::paths::{self, Stop};
use pawl_core::{Attempt, Fault, FaultKind, Run, Time, Verdict, Wait, WaitKind, What};
use pawl_graph::{Action, End, Kind, WorstCase, check_str};

use self::drive::{Watch, answer, begin, done, drive};
use self::generate::{applying, sample};
use self::rules::Rules;

fn seeds(count: u64) -> impl Iterator<Item = Rng> {
    let first = std::env::var("PAWL_SEED").map_or(0, |seed| seed.parse().unwrap());
    (first..first + count).inspect(|seed| println!("PAWL_SEED={seed}")).map(Rng::with_seed)
}

#[test]
fn no_run_of_a_passed_workflow_breaks_a_rule() {
    let mut seen = BTreeMap::new();
    for mut rng in seeds(700) {
        let sample = sample(&mut rng, true);
        for _ in 0..8 {
            drive(
                &sample.checked.workflow,
                rng.u64(..),
                &mut rng,
                |_, _| true,
                &mut Rules::new(&sample.text, &mut seen),
            );
        }
    }
    println!("{seen:#?}");
    let rules = [
        "references",
        "proofs",
        "proofs through a use",
        "proofs of an end",
        "joins",
        "one user of the code",
        "apply",
        "the sandbox",
    ];
    for what in
        rules.into_iter().chain(["landing", "outputs", "retry", "back", "override", "skip", "abandon"])
    {
        assert!(seen.get(what) >= Some(&20), "too few runs tested {what}");
    }
}

#[test]
fn nothing_is_applied_unchecked_unapproved_or_twice() {
    let mut seen = BTreeMap::new();
    for mut rng in seeds(2500) {
        let Some(sample) = applying(&mut rng) else { continue };
        for _ in 0..16 {
            let rules = &mut Rules::new(&sample.text, &mut seen);
            drive(&sample.checked.workflow, rng.u64(..), &mut rng, |_, _| true, rules);
        }
    }
    assert!(seen.get("apply") >= Some(&100), "too few runs applied: {seen:?}");
}

#[test]
fn finishing_order_changes_neither_the_end_nor_what_an_accepted_run_did() {
    /// The results of the workflow's own nodes. What a stopping end cuts short inside a `use` may differ.
    #[derive(Default)]
    struct Results(Vec<String>);

    impl Watch for Results {
        fn happened(&mut self, _: &Run, what: &What) {
            let (path, result) = match what {
                What::Reported { path, report, .. } => (path, format!("{:?}", report.verdict)),
                What::Decided { path, done, .. } => (path, done.outcome.clone()),
                What::Answered { path, answer, .. } => (path, answer.choice.clone()),
                _ => return,
            };
            self.0.extend((path.node() == path.as_str()).then(|| format!("{path}={result}")));
        }
    }

    // A person who abandons a scope, or drops an item, does race with its ends.
    let never_gives_up = |wait: &Wait, answer: &str| {
        answer != "abandon" && (answer != "skip" || !wait.path.as_str().contains('['))
    };
    let mut reordered = 0;
    for mut rng in seeds(250) {
        let sample = sample(&mut rng, true);
        for fate in 0..3 {
            let runs = [(); 4].map(|()| {
                let mut results = Results::default();
                let run = drive(&sample.checked.workflow, fate, &mut rng, never_gives_up, &mut results);
                (run.ending().map(|ending| ending.end.clone()), results.0)
            });
            reordered += usize::from(runs.iter().any(|run| run.1 != runs[0].1));
            let runs = runs.map(|(end, mut results)| {
                results.sort();
                results.retain(|_| end == Some(End::Accepted));
                (end, results)
            });
            assert!(runs.iter().all(|run| *run == runs[0]), "{runs:#?}\n{}", sample.text);
        }
    }
    assert!(reordered >= 50, "only {reordered} runs had a choice of order");
}

#[test]
fn no_run_passes_the_worst_case_unless_a_person_buys_more() {
    #[derive(Default)]
    struct Spent(WorstCase);

    impl Watch for Spent {
        fn claimed(&mut self, _: &Run, attempt: &Attempt) {
            let node = attempt.node();
            match &node.kind {
                Kind::Model(model) => self.0.calls += model.calls_per_attempt(),
                _ => self.0.commands += u8::from(node.action() != Some(&Action::Apply)),
            }
            self.0.commands += node.writes().map_or(0, |writes| writes.verify.len());
        }
    }

    let mut reached = 0;
    for mut rng in seeds(150) {
        let sample = sample(&mut rng, true);
        let worst = &sample.checked.worst_case;
        for _ in 0..10 {
            let mut spent = Spent::default();
            let buys_nothing = |_: &Wait, answer: &str| answer == "skip" || answer.starts_with("override");
            drive(&sample.checked.workflow, rng.u64(..), &mut rng, buys_nothing, &mut spent);
            assert!(
                spent.0.calls <= worst.calls && spent.0.commands <= worst.commands,
                "{:?}\n{}",
                spent.0,
                sample.text
            );
            reached += usize::from(spent.0.calls == worst.calls && worst.calls > BigUint::ZERO);
        }
    }
    assert!(reached > 0, "the bound is never reached, so it may be loose enough to hide anything");
}

/// Walks every path by copying the run at each choice, and counts where each stops.
fn enumerate(run: &Run, faults: bool, stops: &mut BTreeMap<Option<End>, BigUint>) {
    if run.ending().is_some() || run.waits().any(|wait| wait.kind == WaitKind::Block) {
        *stops.entry(run.ending().map(|ending| ending.end.clone())).or_default() += 1_u8;
        return;
    }
    for node in run.nodes() {
        if let Some(wait) = run.waits().find(|wait| wait.path == node.path) {
            return wait.answers.iter().for_each(|choice| {
                let mut run = run.clone();
                answer(&mut run, wait, choice);
                enumerate(&run, faults, stops);
            });
        } else if let Some(queued) = run.queue().find(|queued| *queued.path == node.path) {
            let fault = faults.then(|| Verdict::Fault(Fault::new(FaultKind::NotMet, "lasting")));
            return queued.node.outcomes.iter().map(|outcome| done(outcome)).chain(fault).for_each(
                |verdict| {
                    let mut run = run.clone();
                    let attempt = run.claim(queued.ticket, "test", Time(0)).unwrap();
                    run.report(attempt.id, verdict.into(), Time(0)).unwrap();
                    run.drain();
                    enumerate(&run, faults, stops);
                },
            );
        }
    }
    panic!("the run has neither ended nor anything to do");
}

#[test]
fn the_count_of_paths_equals_plain_enumeration() {
    let mut compared = 0;
    for mut rng in seeds(150) {
        let (sample, faults) = (sample(&mut rng, false), rng.bool());
        let workflow = &sample.checked.workflow;
        let count = paths::count(workflow, faults).unwrap();
        if count.paths > 200_u32.into() {
            continue;
        }
        let ends = count.ends.into_iter().map(|(end, paths)| (Some(end), paths));
        let counted: BTreeMap<_, _> =
            ends.chain([(None, count.blocked)]).filter(|(_, paths)| *paths > BigUint::ZERO).collect();
        let (mut walked, mut listed) = (BTreeMap::new(), BTreeMap::<_, BigUint>::new());
        enumerate(&begin(workflow), faults, &mut walked);
        paths::list(workflow, faults, &mut |_, stop| {
            *listed.entry(if let Stop::End(end) = stop { Some(end.clone()) } else { None }).or_default() +=
                1_u8;
            ControlFlow::Continue(())
        })
        .unwrap();
        assert_eq!((&counted, &counted), (&walked, &listed), "faults: {faults}\n{}", sample.text);
        compared += 1;
    }
    assert!(compared >= 75, "only {compared} workflows were small enough to walk");
}

#[test]
fn the_example_has_208_paths_of_which_39_are_accepted() {
    let workflow = check_str(include_str!("../../../../examples/quick-fix.yaml")).unwrap().workflow;
    let count = paths::count(&workflow, false).unwrap();
    assert_eq!((count.paths, &count.ends[&End::Accepted]), (208_u8.into(), &39_u8.into()));
    let mut walked = BTreeMap::new();
    enumerate(&begin(&workflow), false, &mut walked);
    assert_eq!(walked.values().sum::<BigUint>(), 208_u8.into());
}
