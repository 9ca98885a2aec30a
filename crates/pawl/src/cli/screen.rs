//! A run on one screen: where it is, why, what it cost and what to type next.

use pawl_core::{NodeStatus, Path, WaitKind};
use pawl_engine::words::{Told, Tone, count, findings, meaning, outline, question, span};
use pawl_engine::{Diff, Engine, FileDiff, Line, NodeView, RunSummary, RunView, Status, WaitView, now};
use pawl_evidence::{Purpose, Record};

use super::Exit;
use super::row::Rows;
use super::text::{Text, bad, bold, caution, command, dim, good, toned};

/// The most nodes, waits, files and tests that are listed unless all are asked for.
const NODES: usize = 24;
const WAITS: usize = 3;
const FILES: usize = 12;
const TESTS: usize = 4;

pub(crate) fn exit(run: &RunSummary) -> Exit {
    match run.status {
        Status::Ended if run.is_accepted() => Exit::Done,
        Status::Ended | Status::Cancelled | Status::Cancelling => Exit::No,
        Status::Running | Status::Waiting | Status::Pausing | Status::Paused | Status::Interrupted => {
            Exit::Waiting
        }
        Status::Damaged => Exit::Internal,
    }
}

pub(crate) fn headline(view: &RunView) -> Text {
    let run = &view.summary;
    let took = view.took();
    let why = view.reason.as_ref().filter(|_| !run.is_accepted()).map(|why| format!(" ({why})"));
    let state = toned(Tone::of_run(run), run.state()) + why.unwrap_or_default();
    bold(format!("{} {}", run.workflow, run.id)) + "  " + state + dim(format!("  {}, {took}", run.usage))
}

/// The nodes that have begun. Unless `all` are wanted, finished items are folded and old rows left out.
pub(crate) fn nodes(view: &RunView, all: bool) -> Vec<Text> {
    let mut folded: Option<&Path> = None;
    let mut shown = Vec::new();
    for node in &view.nodes {
        let has_begun = !matches!(node.status, NodeStatus::Pending | NodeStatus::Dead);
        if all || (has_begun && !folded.is_some_and(|item| node.path.is_within(item))) {
            shown.push(node);
            folded = Some(&node.path)
                .filter(|path| node.status == NodeStatus::Done && path.as_str().ends_with(']'));
        }
    }
    let mut surplus = if all { 0 } else { shown.len().saturating_sub(NODES) };
    let before = shown.len();
    shown.retain(|node| {
        let goes = surplus > 0 && node.status == NodeStatus::Done;
        surplus -= usize::from(goes);
        !goes
    });
    shown.truncate(if all { usize::MAX } else { NODES });
    let mut rows = Rows::fitting(shown.iter().map(|node| &node.path));
    let left_out =
        (before > shown.len()).then(|| dim(format!("  and {} more; --all lists them", before - shown.len())));
    shown.into_iter().map(|node| node_row(view, node, &mut rows)).chain(left_out).collect()
}

fn node_row(view: &RunView, node: &NodeView, rows: &mut Rows) -> Text {
    let running = view.running.iter().find(|running| running.path == node.path);
    let queued = view.queued.iter().find(|queued| queued.path == node.path);
    let doing = running.map(|running| {
        let line = running.progress.last().map(|line| format!(": {line}")).unwrap_or_default();
        let home = running.home.as_ref().map(|home| format!("on {home} ")).unwrap_or_default();
        format!("{home}for {}{line}", span(running.since, now()))
    });
    let detail =
        doing.or(queued.map(|queued| queued.reason.to_string())).unwrap_or_else(|| node.summary.clone());
    let (tone, word) = Tone::of_node(node);
    let tries =
        [("round", node.round), ("attempt", node.attempt)].into_iter().filter(|(_, number)| *number > 1);
    let tries: Vec<_> = tries.map(|(what, number)| format!("{what} {number}")).collect();
    let row = rows.row(&Told::new(&node.path, tone, &word, &detail));
    if tries.is_empty() { row } else { row + dim(format!("  ({})", tries.join(", "))) }
}

/// The change that a wait is about.
pub(crate) fn change(engine: &Engine, run: &str, wait: &WaitView) -> Result<Diff, pawl_engine::Error> {
    wait.scope.as_ref().map_or(Ok(Diff::default()), |scope| engine.diff_of(run, scope))
}

/// A wait's question, and all that a person needs in order to answer it.
pub(crate) fn briefing(engine: &Engine, run: &str, wait: &WaitView) -> Vec<Text> {
    let blocked = if wait.kind == WaitKind::Block { " is blocked" } else { "" };
    let (question, detail) = question(&wait.reason);
    let mut lines =
        vec![Text::default(), caution("? ") + bold(format!("{}{blocked}: ", wait.node)) + question];
    lines.extend((!detail.is_empty()).then(|| Text::from("  ") + indented(detail, 2)));
    if wait.kind == WaitKind::Gate {
        match change(engine, run, wait) {
            Ok(diff) => lines.extend(changed_files(&diff.files)),
            Err(error) => lines.push(bad(format!("  the change cannot be shown: {error}"))),
        }
        let tests = wait.proven_tests();
        lines.extend(tests.iter().take(TESTS).map(|test| good("  ✓ ") + "red, then green: " + test));
        lines.extend((tests.len() > TESTS).then(|| dim(format!("    and {} more", tests.len() - TESTS))));
        lines.extend(wait.current_evidence().filter_map(record));
    }
    lines.extend(wait.notices.iter().map(|note| caution("  ! ") + indented(&note.text, 4)));
    lines.extend(
        wait.skipped
            .iter()
            .map(|note| caution("  ! ") + format!("skipped {}: ", note.path) + indented(&note.text, 4)),
    );
    lines
}

fn changed_files(files: &[FileDiff]) -> impl Iterator<Item = Text> {
    let width = files.iter().take(FILES).map(|file| file.path.chars().count()).max().unwrap_or(0);
    let line = move |file: &FileDiff| {
        let counts = good(format!("{:<5}", format!("+{}", file.added)))
            + bad(format!(" {:<4}", format!("-{}", file.removed)));
        let fate = file.fate().map(|fate| format!(", {fate}")).unwrap_or_default();
        Text::from(format!("  {:<width$}  ", file.path)) + counts + dim(format!("  {}{fate}", file.category))
    };
    let more =
        (files.len() > FILES).then(|| dim(format!("  and {}", count(files.len() - FILES, "more file"))));
    files.iter().take(FILES).map(line).chain(more)
}

fn record(record: &Record) -> Option<Text> {
    let (passed, text) = match record {
        Record::Receipt(receipt) if receipt.purpose == Purpose::Measure => return None,
        Record::Receipt(receipt) => {
            let counts = receipt.counts.map(|counts| format!(": {counts}")).unwrap_or_default();
            (
                receipt.passed,
                Text::from(format!("{}{counts}", receipt.name))
                    + dim(format!("  sandbox: {}", receipt.sandbox)),
            )
        }
        Record::Review(review) => {
            let findings = Some(outline(&review.findings)).filter(|findings| !findings.is_empty());
            let findings = findings.map(|findings| indented(&format!("\n{findings}"), 4)).unwrap_or_default();
            (
                review.approves,
                Text::from(format!("review: {}", review.decision))
                    + dim(format!("  {}", review.reviewer))
                    + findings,
            )
        }
        Record::Approval(approval) => (approval.approves(), approval.to_string().into()),
    };
    Some(if passed { good("  ✓ ") } else { bad("  ✗ ") } + text)
}

/// The open waits with the commands that answer them, or whatever else comes next.
pub(crate) fn next_steps(engine: &Engine, view: &RunView, all: bool) -> Vec<Text> {
    let (run, id) = (&view.summary, &view.summary.id);
    let mut lines = Vec::new();
    for wait in view.waits.iter().take(if all { usize::MAX } else { WAITS }) {
        lines.extend(briefing(engine, id, wait));
        let choices = dim(format!("   ANSWER is {}; -m adds a comment", wait.answers.join(", ")));
        lines.push(
            Text::from("  ") + command(format!("pawl answer {id} ANSWER --wait {}", wait.id)) + choices,
        );
        lines.extend(wait.fields().map(|(name, shape)| dim(format!("    --field {name}=VALUE: {shape}"))));
        let explained = |answer: &String| Some(dim(format!("    {answer}: {}", meaning(wait, answer)?)));
        lines.extend(wait.answers.iter().filter_map(explained));
    }
    if !all && view.waits.len() > WAITS {
        let more = count(view.waits.len() - WAITS, "more wait");
        lines.push(Text::from(format!("\n{more}: ")) + command(format!("pawl show {id} --all")));
    }
    let has_changes = view.scope.as_ref().is_some_and(|scope| scope.head.tree != scope.base.tree);
    let mut offer =
        |what: &str, typed: String| lines.push(Text::from("  ") + command(typed) + dim(format!("   {what}")));
    match (&run.branch, run.status) {
        (Some(branch), _) => {
            // Each item that landed is a commit of its own.
            let several = view.scope.as_ref().filter(|scope| !scope.landed.is_empty());
            let show =
                several.map_or("show ".into(), |scope| format!("log -p {}..", scope.base.commit.short()));
            offer("the change is on this branch", format!("{} {show}{branch}", git_in(run)))
        }
        (None, Status::Paused | Status::Pausing | Status::Interrupted) => {
            offer("carries on", format!("pawl resume {id}"))
        }
        (None, Status::Running) => offer("follows it", format!("pawl log {id} --follow")),
        (None, _) if has_changes => offer("shows the change", format!("pawl diff {id}")),
        (None, _) => {}
    }
    lines
}

/// How to call git on the run's repository from here.
fn git_in(run: &RunSummary) -> String {
    let elsewhere = run
        .repository
        .as_ref()
        .filter(|root| !std::env::current_dir().is_ok_and(|here| here.starts_with(root)));
    elsewhere
        .and_then(|root| shlex::try_quote(root).ok())
        .map_or("git".into(), |root| format!("git -C {root}"))
}

/// What a run's `output` says beyond its branch, and what its reviewers found.
pub(crate) fn output(view: &RunView) -> Option<Text> {
    let mut fields = view.output.as_object().cloned().unwrap_or_default();
    fields.extend(findings(view));
    fields.retain(|_, value| value.as_str().is_none_or(|text| Some(text) != view.summary.branch.as_deref()));
    let text = outline(&fields.into());
    (!text.is_empty()).then(|| format!("  {}", indented(&text, 2)).into())
}

/// `text` with every line but the first indented.
fn indented(text: &str, by: usize) -> String {
    text.trim_end().replace('\n', &format!("\n{:by$}", ""))
}

/// A patch, coloured.
pub(crate) fn patch(diff: &Diff) -> impl Iterator<Item = Text> {
    diff.files.iter().flat_map(FileDiff::lines).map(|(kind, line)| match kind {
        Line::Header => bold(line),
        Line::Note => command(line),
        Line::Added(_) => good(line),
        Line::Removed => bad(line),
        Line::Kept(_) => line.into(),
    })
}
