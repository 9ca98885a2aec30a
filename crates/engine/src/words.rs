//! How runs are put into words, so that the terminal and the pages say the same.

use std::fmt::Write;
use std::time::Duration;

use pawl_core::{Done, Fault, Path, Then, Time, Verdict, WaitKind, What};
pub use pawl_steps::{counted as count, outline};
use serde_json::{Map, Value};

use crate::{NodeView, RunSummary, RunView, Status, WaitView};

/// The outcomes of the built-in actions and workflows that set a run back. Any other reads as progress.
const SETBACKS: &str = "failed broken flaky green indeterminate survived conflict moved invalid incomplete \
                        changes test-changes test-wrong impl-wrong revise reject rejected abandon";

/// Whether news is welcome. The words always say so too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Good,
    Caution,
    Bad,
    Quiet,
}

impl Tone {
    /// Of a run's state.
    pub fn of_run(run: &RunSummary) -> Self {
        match run.status {
            Status::Ended if run.is_accepted() => Self::Good,
            Status::Ended | Status::Damaged => Self::Bad,
            Status::Cancelling | Status::Cancelled => Self::Quiet,
            Status::Running | Status::Waiting | Status::Pausing | Status::Paused | Status::Interrupted => {
                Self::Caution
            }
        }
    }

    /// The one word for a node as it stands, and its tone.
    pub fn of_node(node: &NodeView) -> (Self, String) {
        match (&node.outcome, node.fault) {
            (Some(outcome), _) => (Self::of_outcome(outcome), outcome.clone()),
            (None, Some(fault)) => (Self::Bad, fault.to_string()),
            (None, None) if node.status.is_live() => (Self::Caution, node.status.to_string()),
            (None, None) => (Self::Quiet, node.status.to_string()),
        }
    }

    fn of_outcome(outcome: &str) -> Self {
        if SETBACKS.split(' ').any(|setback| setback == outcome) { Self::Caution } else { Self::Good }
    }
}

/// An event in one line: where, one word, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Told {
    pub path: Path,
    pub tone: Tone,
    /// The outcome or answer, where there is one.
    pub word: String,
    pub detail: String,
}

impl Told {
    /// None for an event that is only bookkeeping.
    pub fn of(what: &What) -> Option<Self> {
        Some(match what {
            What::Reported { path, then: Then::Discard, .. } => Self::new(path, Tone::Quiet, "stopped", ""),
            What::Reported { path, report, then, .. } => match &report.verdict {
                Verdict::Done(done) if report.replayed => Self::done(path, done).and("(replayed)").then(then),
                Verdict::Done(done) => Self::done(path, done).then(then),
                Verdict::Refused(refusal) => Self::new(path, Tone::Bad, "refused", &refusal.reason),
                Verdict::Fault(fault) => Self::fault(path, fault).then(then),
                Verdict::Deferred { reason, .. } => Self::new(path, Tone::Quiet, "deferred", reason),
                Verdict::Stopped => Self::new(path, Tone::Quiet, "parked", ""),
            },
            What::Decided { path, done, then } => Self::done(path, done).then(then),
            What::Faulted { path, fault, then } => Self::fault(path, fault).then(then),
            What::Waiting(wait) => match wait.kind {
                WaitKind::Gate => Self::new(&wait.path, Tone::Quiet, "asks", question(&wait.reason).0),
                WaitKind::Block => Self::new(&wait.path, Tone::Caution, "blocked", ""),
            },
            What::Answered { path, answer, then, .. } => {
                let by = answer.as_result().summary;
                let said = answer.comment.as_ref().map(|comment| format!(": {comment}")).unwrap_or_default();
                Self::new(path, Tone::of_outcome(&answer.choice), &answer.choice, &(by + &said)).then(then)
            }
            What::Began(_)
            | What::Granted { .. }
            | What::Entered { .. }
            | What::Listed { .. }
            | What::Admitted { .. }
            | What::Started { .. }
            | What::Paused
            | What::Resumed
            | What::Cancelled
            | What::Ended(_) => return None,
        })
    }

    /// Only the start of a long `detail` is kept.
    pub fn new(path: &Path, tone: Tone, word: &str, detail: &str) -> Self {
        Self { path: path.clone(), tone, word: word.into(), detail: brief(detail, 160) }
    }

    fn done(path: &Path, done: &Done) -> Self {
        Self::new(path, Tone::of_outcome(&done.outcome), &done.outcome, &done.summary)
    }

    fn fault(path: &Path, fault: &Fault) -> Self {
        Self::new(path, Tone::Bad, &fault.kind.to_string(), &fault.message)
    }

    fn then(mut self, then: &Then) -> Self {
        if self.tone == Tone::Good && matches!(then, Then::Back { .. } | Then::Otherwise { .. } | Then::Block)
        {
            self.tone = Tone::Caution;
        }
        match then {
            Then::Back { head, .. } => self.and(&format!("→ back to {head}")),
            Then::Otherwise { .. } => self.and("→ no rounds left"),
            Then::Retry { .. } | Then::Resume { .. } => self.and("→ trying again"),
            Then::Route | Then::Block | Then::Abandon | Then::Discard => self,
        }
    }

    fn and(self, more: &str) -> Self {
        Self { detail: format!("{} {more}", self.detail).trim_start().into(), ..self }
    }
}

/// Whether this is a switch, a `set` or an accepted `use` going straight on, which adds nothing to the lines around it.
pub fn is_routine(what: &What) -> bool {
    matches!(what, What::Decided { done, then: Then::Route, .. } if done.summary.is_empty() || done.outcome == "accepted")
}

/// A wait's words, as their one main line and the rest. The main line is a closing question, or else the first.
pub fn question(words: &str) -> (&str, &str) {
    let words = words.trim();
    let closing = words.rsplit_once('\n').filter(|_| words.ends_with('?')).map(|(rest, last)| (last, rest));
    let (main, rest) = closing.or(words.split_once('\n')).unwrap_or((words, ""));
    (main.trim(), rest.trim_matches('\n'))
}

/// What an answer to a block does. A gate's answers mean what its workflow makes of them.
pub fn meaning(wait: &WaitView, answer: &str) -> Option<String> {
    let is_item = wait.node.as_str().contains('[');
    let words = match answer.split_once(':').unwrap_or((answer, "")) {
        _ if wait.kind == WaitKind::Gate => return None,
        ("retry", _) => "try once more".into(),
        ("back", head) => format!("go back to {head} for another round"),
        ("override", decision) => format!("decide `{decision}` in the model's place"),
        ("skip", _) if is_item => "drop this item and those that need it, and keep the others".into(),
        ("skip", _) => "go on without it".into(),
        ("abandon", _) if is_item => "give up this item, which leaves the whole incomplete".into(),
        ("abandon", _) => "give up this run".into(),
        _ => return None,
    };
    Some(words)
}

/// What each reviewer found, in a run that is over and applied nothing. No gate may have shown it.
pub fn findings(view: &RunView) -> Map<String, Value> {
    let is_all_there_is = view.summary.status == Status::Ended && view.summary.branch.is_none();
    let found = view.nodes.iter().filter(|_| is_all_there_is).filter_map(|node| {
        let findings = node.output.get("findings")?.as_array().filter(|findings| !findings.is_empty())?;
        Some((node.path.to_string(), findings.clone().into()))
    });
    found.collect()
}

/// The name of the folder that a run works on, or nothing.
pub fn project(run: &RunSummary) -> &str {
    run.repository.as_deref().and_then(|root| root.rsplit('/').next()).unwrap_or_default()
}

/// The time between two moments, in at most two units.
pub fn span(from: Time, to: Time) -> String {
    let span = Duration::from_millis(to.0.saturating_sub(from.0));
    match span.as_secs() {
        0..10 => format!("{:.1}s", span.as_secs_f64()),
        s @ 10..60 => format!("{s}s"),
        s @ 60..3_600 => format!("{}m{:02}s", s / 60, s % 60),
        s @ 3_600..86_400 => format!("{}h{:02}m", s / 3_600, s / 60 % 60),
        s => format!("{}d{:02}h", s / 86_400, s / 3_600 % 24),
    }
}

/// The first line of `text`, cut to `width` characters.
pub fn brief(text: &str, width: usize) -> String {
    let line = text.trim().lines().next().unwrap_or_default();
    match line.chars().nth(width) {
        Some(_) => line.chars().take(width.saturating_sub(1)).chain(['…']).collect(),
        None => line.to_owned(),
    }
}

/// `text` with its control characters spelt out, so that it cannot move a cursor or reorder what an approver reads.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || (c.is_control() && c != '\n' && c != '\t') {
            let _ = write!(shown, "{}", c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_keep_two_units() {
        let spans = [1_240, 59_000, 130_000, 7_260_000, 90_000_000].map(|ms| span(Time(0), Time(ms)));
        assert_eq!(spans, ["1.2s", "59s", "2m10s", "2h01m", "1d01h"]);
    }

    #[test]
    fn escapes_stay_text() {
        assert_eq!(visible("é\tok\r\n\u{1b}[2J\r\u{9b}\u{202e}"), "é\tok\n\\u{1b}[2J\\r\\u{9b}\\u{202e}");
    }
}
