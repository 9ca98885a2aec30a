//! `do: mutate`: plants small faults in the changed lines, one at a time, and expects the tests to fail on each.

use std::time::{Duration, Instant};

use pawl_code::runners::Tests;
use pawl_code::suite::{Case, Doubt, Status};
use pawl_code::{Mutant, mutants};
use pawl_core::{Done, FaultKind};
use pawl_evidence::{Purpose, Rev, Scope};
use serde::Deserialize;
use serde_json::json;

use crate::checks::wording::excerpt;
use crate::checks::{Bench, Delta, Ran, Scratch};
use crate::text::counted;
use crate::{Context, Error};

/// The most faults that are tried. Each costs a run of the tests.
const MOST: usize = 40;

#[derive(Deserialize)]
struct With {
    /// The share of the faults that must be caught.
    min: Option<f64>,
}

/// A part's tests, and how they end without a fault.
struct Judge<'a> {
    tests: Tests<'a>,
    sound: Ran,
    /// The tests to try on a fault, one set after another. An empty set is the whole suite.
    sets: Vec<Vec<Case>>,
}

impl Judge<'_> {
    /// Picks the oracle, which is small and catches most faults, and then all that the change can reach.
    fn choose_sets(&mut self, bench: &Bench, scope: &Scope, delta: &Delta) -> Result<(), Error> {
        let whole = &self.sound.suite;
        let oracle = scope.oracle.iter().flat_map(|oracle| &oracle.tests).filter_map(|name| whole.get(name));
        let (oracle, reached) = (Vec::from_iter(oracle.cloned()), delta.selection(self.tests, whole));
        self.sets = match [self.size_alone(bench, scope, &oracle)?, self.size_alone(bench, scope, &reached)?]
        {
            [Some(few), Some(more)] if few < more => vec![oracle, reached],
            [_, Some(_)] => vec![reached],
            [Some(_), None] => vec![oracle, Vec::new()],
            [None, None] => vec![Vec::new()],
        };
        Ok(())
    }

    /// How many tests run when these are asked for, if that is not all and they pass without the others.
    /// One that fails on its own would seem to catch every fault.
    fn size_alone(&self, bench: &Bench, scope: &Scope, set: &[Case]) -> Result<Option<usize>, Error> {
        let (only, whole) = (Vec::from_iter(set), &self.sound.suite);
        if !self.tests.can_select(&only) {
            return Ok(None);
        }
        let scratch = Scratch { why: "with no fault", only, ..Scratch::default() };
        let run = bench.run_scratch(&scope.head, self.tests.part, "test", &scratch)?.suite;
        let passes = run.failing().all(|case| whole.failed(&case.name));
        Ok(Some(run.size()).filter(|size| passes && (1..whole.size()).contains(size)))
    }
}

/// A fault, and the file that it goes into.
struct Planted<'a> {
    path: &'a str,
    text: &'a str,
    mutant: Mutant,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Killed,
    Survived,
    /// It does not build, so it says nothing of the tests.
    Unviable,
}

pub(super) fn perform(cx: &Context) -> Result<Done, Error> {
    let min = match cx.with::<With>()?.min.unwrap_or(1.0) {
        share @ 0.0..=1.0 => share,
        percent @ 1.0..=100.0 => percent / 100.0,
        other => {
            return Err(Error::configuration(format!("`min` is {other}, but must be a share from 0 to 1")));
        }
    };
    let (bench, scope) = (Bench::of(cx)?, cx.scope()?);
    let (began, limit) = (Instant::now(), cx.timeout(Duration::MAX));
    let delta = bench.delta(&scope.base, &scope.head)?;
    let (mut evidence, mut objections, mut judges) = (Vec::new(), Vec::new(), Vec::new());
    for part in bench.project().parts().filter(|part| delta.reaches(*part)) {
        if part.commands.get("mutate").is_some() {
            let (label, ran) = (part.label("mutate"), bench.run_unless_passed(&scope.head, part, "mutate")?);
            evidence.push(bench.receipt(&scope.head, Purpose::Mutate, &label, &ran, ran.is_clean())?);
            objections.extend(
                (!ran.is_clean()).then(|| format!("`{}` failed:\n{}", ran.command, excerpt(&ran.log))),
            );
        } else if let Some(tests) = Tests::of(part) {
            let sound = bench.baseline(&scope.head, part, "test")?;
            judges.push(Judge { tests, sound, sets: Vec::new() });
        }
    }
    let (mut killed, mut survivors) = (0, Vec::new());
    let faults = if judges.is_empty() { Vec::new() } else { faults(&delta) };
    if !faults.is_empty() {
        judges.iter_mut().try_for_each(|judge| judge.choose_sets(&bench, scope, &delta))?;
    }
    for (index, fault) in faults.iter().enumerate() {
        // A run that was cut short would count as a catch, so the limit is looked at only between them.
        if began.elapsed() >= limit {
            let cause = format!("it ran out of time after {index} of {} planted faults", faults.len());
            return Err(Error::timed_out(cause));
        }
        match fate(
            &bench,
            &scope.head,
            &judges,
            fault,
            &format!("with fault {} of {}", index + 1, faults.len()),
        )? {
            Fate::Killed => killed += 1,
            Fate::Survived => {
                survivors.push(format!("{}:{}: {}", fault.path, fault.mutant.line, fault.mutant.description))
            }
            Fate::Unviable => {}
        }
    }
    let total = killed + survivors.len();
    let enough = total == 0 || killed as f64 / total as f64 >= min;
    let summary = match (total, evidence.is_empty(), objections.is_empty()) {
        (0, true, _) => "no fault can be planted in the changed lines".into(),
        (0, false, true) => "the project's `mutate` command passed".into(),
        (_, _, false) => "the project's `mutate` command failed".into(),
        _ => format!("the tests caught {killed} of {}", counted(total, "planted fault")),
    };
    let passed = enough && objections.is_empty();
    let missed = (!survivors.is_empty())
        .then(|| format!("No test failed with these faults in the code:\n- {}", survivors.join("\n- ")));
    if total > 0 {
        let log = format!("{summary}\n{}", missed.as_deref().unwrap_or_default());
        let ran = Ran {
            command: judges[0].sound.command.clone(),
            exit: Some((!enough).into()),
            log,
            ..Ran::default()
        };
        evidence.push(bench.receipt(&scope.head, Purpose::Mutate, "mutants", &ran, enough)?);
    }
    objections.extend(missed.clone());
    let output =
        json!({"killed": killed, "total": total, "survivors": survivors, "log": objections.join("\n\n")});
    let done = Done::new(if passed { "killed" } else { "survived" }, output);
    Ok(Done { summary, evidence, notices: missed.into_iter().collect(), ..done })
}

/// The faults to try, spread evenly over the change if there are too many.
fn faults<'a>(delta: &'a Delta) -> Vec<Planted<'a>> {
    let mut all = Vec::new();
    for change in delta.code() {
        let [old, new] = [&change.old, &change.new].map(|file| str::from_utf8(&file.as_ref()?.bytes).ok());
        let Some(text) = new else { continue };
        all.extend(mutants(&change.path, old, text).into_iter().map(|mutant| Planted {
            path: &change.path,
            text,
            mutant,
        }));
    }
    let count = all.len();
    all.into_iter()
        .enumerate()
        .filter(|(index, _)| index * MOST % count < MOST)
        .map(|(_, fault)| fault)
        .collect()
}

fn fate(bench: &Bench, head: &Rev, judges: &[Judge], fault: &Planted, why: &str) -> Result<Fate, Error> {
    for (Judge { tests, sound, .. }, only) in
        judges.iter().flat_map(|it| it.sets.iter().map(move |set| (it, set)))
    {
        let scratch = Scratch {
            why,
            files: [(fault.path.to_owned(), fault.mutant.apply(fault.text))].into(),
            only: only.iter().collect(),
            // A fault may make a loop endless, and the tests have then caught it.
            timeout: Some((sound.elapsed * 5 + Duration::from_secs(20)).min(tests.command.timeout())),
        };
        let run = match bench.run_scratch(head, tests.part, "test", &scratch) {
            Err(Error::Fault { kind: FaultKind::Timeout, .. }) => return Ok(Fate::Killed),
            ran => ran?.suite,
        };
        let broke = Vec::from_iter(run.failing().filter(|case| !sound.suite.failed(&case.name)));
        if broke.iter().any(|case| case.status == Status::Failed || case.file.is_some()) {
            return Ok(Fate::Killed);
        }
        if !broke.is_empty() || run.doubt == Some(Doubt::NoReport) {
            return Ok(Fate::Unviable);
        }
    }
    Ok(Fate::Survived)
}
