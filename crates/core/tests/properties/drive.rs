//! Runs a workflow on the real core, with random outcomes, faults and answers, in a random order.
//!
//! What happens at a place depends only on the `fate` and on how the run got there, never on the order,
//! so two runs with one fate differ in nothing but which branch finishes first.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use fastrand::Rng;
use pawl_core::{
    Answer, Attempt, Cause, Done, Fault, FaultKind, Path, Refusal, Run, Start, Time, Verdict, Wait, WaitKind,
    What,
};
use pawl_graph::{Budget, Kind, Workflow};
use serde_json::json;

/// Which answers to a block the person may give.
pub type Person = fn(&Wait, &str) -> bool;

/// Sees each attempt as it is claimed, and each event with the run as it stands after that call.
pub trait Watch {
    fn claimed(&mut self, _run: &Run, _attempt: &Attempt) {}
    fn happened(&mut self, _run: &Run, _what: &What) {}
}

/// How often a person answers a block at one place before giving up on it.
const PATIENCE: u32 = 3;

pub fn begin(workflow: &Arc<Workflow>) -> Run {
    let budget = Budget { repeats: Some(u64::MAX / 2), ..Budget::default() };
    Run::begin(workflow.clone(), Start { id: "run".into(), budget, ..Start::default() }, Time(0))
}

pub fn done(outcome: &str) -> Verdict {
    Done::new(outcome, json!({"v": "set"})).into()
}

pub fn answer(run: &mut Run, wait: &Wait, choice: &str) {
    run.answer(wait.id, Answer { choice: choice.into(), ..Answer::default() }, Time(0)).unwrap();
}

/// Goes on until the run ends or nothing is left that the person will answer.
pub fn drive(
    workflow: &Arc<Workflow>,
    fate: u64,
    order: &mut Rng,
    person: Person,
    watch: &mut dyn Watch,
) -> Run {
    let mut run = begin(workflow);
    let mut fates = Fates { fate, visits: BTreeMap::new() };
    let mut running: Vec<(Attempt, Rng)> = Vec::new();
    for _ in 0..1_000_000 {
        for event in run.drain() {
            fates.note(&event.what);
            watch.happened(&run, &event.what);
        }
        let queued: Vec<_> = run.queue().map(|queued| (queued.ticket, queued.not_before)).collect();
        let is_heard = |wait: &&Wait| {
            wait.kind == WaitKind::Gate
                || (fates.visits(&blocks(&wait.path)) < PATIENCE
                    && wait.answers.iter().any(|answer| person(wait, answer)))
        };
        let waits: Vec<_> = run.waits().filter(is_heard).cloned().collect();
        let Some(pick) = order.choice(0..queued.len() + running.len() + waits.len()) else { return run };
        if let Some(&(ticket, due)) = queued.get(pick) {
            running.extend(run.claim(ticket, "test", due).map(|attempt| {
                watch.claimed(&run, &attempt);
                let rng = fates.visit(&attempt.path);
                (attempt, rng)
            }));
        } else if let Some(wait) = waits.get(pick - queued.len()) {
            let is_gate = wait.kind == WaitKind::Gate;
            let offered: Vec<_> =
                wait.answers.iter().filter(|answer| is_gate || person(wait, answer)).collect();
            let rng = &mut fates.visit(&if is_gate { wait.path.clone() } else { blocks(&wait.path) });
            let choice =
                if is_gate { mostly_first(rng, &offered) } else { &offered[rng.usize(..offered.len())] };
            answer(&mut run, wait, choice);
        } else {
            let (attempt, mut rng) = running.swap_remove(pick - queued.len() - waits.len());
            run.report(attempt.id, verdict(&attempt, fate, &mut rng).into(), Time(0)).unwrap();
        }
    }
    panic!("the run did not come to rest");
}

/// One fate in four has each node spend all its attempts, so that some runs reach the worst case.
/// Another has most nodes succeed, so that some reach the last nodes of a long graph.
fn verdict(attempt: &Attempt, fate: u64, rng: &mut Rng) -> Verdict {
    let node = attempt.node();
    let escalates = matches!(&node.kind, Kind::Model(model) if model.escalate.is_some());
    let is_spending = fate % 4 == 3 && attempt.number < node.attempts + u32::from(escalates);
    if fate % 4 == 2 && rng.u8(..4) > 0 {
        return done(&node.item_outcomes[0]);
    }
    match if is_spending { 1 } else { rng.u8(..14) } {
        0 => Verdict::Fault(Fault::new(FaultKind::Timeout, "passing")),
        1 => Verdict::Refused(Refusal { cause: Cause::Check, reason: "refused".into(), draft: None }),
        2 | 3 => Verdict::Fault(Fault::new(FaultKind::NotMet, "lasting")),
        _ => done(mostly_first(rng, &attempt.node().item_outcomes).as_str()),
    }
}

/// The first outcome tends to lead on, so it is favoured, or few runs would reach the last nodes.
fn mostly_first<'a, T>(rng: &mut Rng, choices: &'a [T]) -> &'a T {
    &choices[if rng.u8(..3) == 0 { 0 } else { rng.usize(..choices.len()) }]
}

/// Where the answers to a place's blocks are counted, apart from its attempts.
fn blocks(path: &Path) -> Path {
    format!("{path}!").as_str().into()
}

struct Fates {
    fate: u64,
    /// How often each place has been visited since the `use` or `each` around it began.
    visits: BTreeMap<Path, u32>,
}

impl Fates {
    fn visits(&self, path: &Path) -> u32 {
        self.visits.get(path).copied().unwrap_or(0)
    }

    fn visit(&mut self, path: &Path) -> Rng {
        *self.visits.entry(path.clone()).or_default() += 1;
        let mut hasher = DefaultHasher::new();
        self.fate.hash(&mut hasher);
        self.visits
            .iter()
            .filter(|(around, _)| path.is_within(around))
            .for_each(|visit| visit.hash(&mut hasher));
        Rng::with_seed(hasher.finish())
    }

    fn note(&mut self, what: &What) {
        if let What::Entered { path, .. } | What::Listed { path, .. } = what {
            self.visits.retain(|other, _| other == path || !other.is_within(path));
            self.visit(path);
        }
    }
}
