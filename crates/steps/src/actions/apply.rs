//! `do: apply`: gives the approved tree to the user.
//!
//! The commits and the branch's name are recorded before anything of the user's changes. An attempt
//! that follows a crash or a `retry` carries out the same record, and finds what is already done.

use std::collections::BTreeSet;

use pawl_code::{Delivery, Forward, PullRequest, Task, Workspace};
use pawl_core::Done;
use pawl_evidence::{Approval, Oid, Record, Scope, Writer, admit, passing_receipts};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::text::counted;
use crate::{Context, Error, Shelf};

const SUBJECT_WIDTH: usize = 72;
/// A subject that says a whole thing reads better than a cut one, at these lengths.
const WHOLE_SUBJECT: std::ops::RangeInclusive<usize> = 20..=90;
/// What starts a clause that a subject can do without.
const CLAUSES: &[&str] = &[
    "; ",
    ": ",
    " - ",
    " (",
    ", and ",
    ", so ",
    ", which ",
    " but ",
    ", or ",
    " although ",
    " when ",
    " because ",
    " instead of ",
    " so that ",
];
const BRANCH_WORDS: usize = 5;
/// A ref is a file, and some scripts have no spaces to end a word.
const BRANCH_BYTES: usize = 90;
const FILLERS: &[&str] = &[
    "a", "an", "and", "as", "but", "for", "in", "is", "it", "of", "on", "or", "so", "that", "the", "to",
    "with",
];

#[derive(Deserialize)]
struct With {
    to: Option<Target>,
    branch: Option<String>,
    message: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Target {
    Branch,
    Checkout,
    Pr,
}

/// What is about to be done.
#[derive(Serialize, Deserialize)]
struct Intent {
    delivery: Delivery,
    /// The new branch, should one be needed.
    branch: String,
}

pub(super) fn perform(cx: &Context) -> Result<Done, Error> {
    let (with, scope, workspace): (With, _, _) = (cx.with()?, cx.scope()?, cx.workspace()?);
    let (run, repo) = (&cx.attempt.values.run, &workspace.repo);
    let approval = admitted(cx, &scope.head.tree)?;
    let message = describe(cx, with.message);
    let named = with.branch.filter(|name| !name.is_empty());
    let wanted =
        named.clone().unwrap_or_else(|| format!("pawl/{}", slug(&message).unwrap_or_else(|| run.clone())));

    let key = format!("apply/{run}/{}/{}", cx.attempt.path, scope.head.tree);
    let mut intent = match cx.io.kept(Shelf::Cache, &key)? {
        Some(intent) => intent,
        None => {
            let delivery = workspace.compose(&scope.head, &tasks(scope, &message, run))?;
            let intent = Intent { delivery, branch: repo.free_branch(&wanted)? };
            cx.io.keep(Shelf::Cache, &key, &intent)?;
            intent
        }
    };
    let commit = intent.delivery.tip.commit.clone();
    let done = |outcome: &str, branch: &str, url: Option<String>, summary: String| Done {
        summary,
        ..Done::new(outcome, json!({"branch": branch, "commit": commit, "url": url}))
    };

    // With `--head` or `--dirty` there may be something to deliver that no node wrote.
    if commit == scope.base.commit && cx.setup.uncommitted.is_empty() {
        return Ok(done("applied", "", None, "nothing changed, so there is no branch".into()));
    }
    hand_over(cx, &workspace, &intent.delivery)?;

    let (to, own_branch) = (with.to.unwrap_or(Target::Branch), cx.setup.branch.as_deref());
    let mut obstacle = None;
    if to == Target::Checkout {
        let forward = if approval.in_advance {
            Forward::Refused("an approval given in advance cannot change your checkout".into())
        } else if !cx.setup.uncommitted.is_empty() {
            Forward::Refused("a run with `--dirty` does not start from your branch's commit".into())
        } else {
            repo.fast_forward(own_branch, &intent.delivery)?
        };
        match (forward, own_branch.unwrap_or_default()) {
            (Forward::Done, own) if commit == intent.delivery.start => {
                return Ok(done("applied", own, None, format!("{own} has this change already")));
            }
            (Forward::Done, own) => {
                return Ok(done("applied", own, None, format!("{own} is now at {}", commit.short())));
            }
            (Forward::Refused(why), _) => obstacle = Some(why),
        }
    }
    while !repo.create_branch(&intent.branch, &commit)? {
        intent.branch = repo.free_branch(&wanted)?;
        cx.io.keep(Shelf::Cache, &key, &intent)?;
    }
    let branch = &intent.branch;
    let taken =
        named.filter(|named| named != branch).map(|named| format!("there already is a branch `{named}`"));
    if let Some(why) = obstacle.or(taken) {
        return Ok(done("moved", branch, None, format!("left on branch {branch}: {why}")));
    }
    if to == Target::Pr {
        cx.io.progress(&format!("pushing {branch}"));
        // Before the branch, whose push starts CI. Some hosts refuse notes, and still take the branch.
        let unpushed = workspace.push_notes(cx.io.cancel()).err();
        let unpushed =
            unpushed.map(|why| format!("; the attestation was not pushed: {why}")).unwrap_or_default();
        let (title, body) = (subject(&message), account(cx, scope, &message));
        let request =
            PullRequest { branch, start: &intent.delivery.start, own_branch, title: &title, body: &body };
        let url = repo.open_pull_request(request, cx.io.cancel())?;
        return Ok(done("applied", branch, Some(url.clone()), format!("branch {branch}, {url}{unpushed}")));
    }
    Ok(done("applied", branch, None, format!("branch {branch}")))
}

/// The approval of `tree`, if its evidence holds and the logs that its receipts name are still what they were.
fn admitted<'a>(cx: &Context<'a>, tree: &Oid) -> Result<&'a Approval, Error> {
    let refuse = |why: String| Error::policy(format!("nothing can be applied: {why}"));
    let approval = admit(tree, &cx.attempt.evidence).map_err(|why| refuse(why.to_string()))?;
    for receipt in passing_receipts(tree, &cx.attempt.evidence).unwrap_or_default() {
        if cx.io.blob(&receipt.log)?.is_none() {
            return Err(refuse(format!(
                "the log of `{}` is gone, or no longer matches its receipt",
                receipt.name
            ))
            .with_hint("Restore the store from a backup, or start the run again".to_owned()));
        }
    }
    Ok(approval)
}

/// Puts into the user's repository all that must be there before a ref names the delivery.
fn hand_over(cx: &Context, workspace: &Workspace, delivery: &Delivery) -> Result<(), Error> {
    workspace.send(delivery)?;
    let attestation = cx.io.attest(&cx.setup.workflow, cx.scope()?, &cx.attempt.evidence)?;
    Ok(workspace.add_note(&delivery.tip.tree, &attestation)?)
}

/// What a change is for: the node's `message`, else the run's request, else the workflow's name.
pub(super) fn describe(cx: &Context, message: Option<String>) -> String {
    let request = cx.attempt.run_inputs["request"].as_str().map(String::from);
    let text = [message, request].into_iter().flatten().find(|text| !text.trim().is_empty());
    let text =
        text.unwrap_or_else(|| format!("Run the {} workflow", cx.setup.workflow)).replace("\r\n", "\n");
    // A commit's message is printed by tools that pass escape codes on to the terminal.
    let text = text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), " ");
    cx.io.secrets().redact(text.trim()).into_owned()
}

/// A commit for each item that landed, and one for whatever was done beyond them.
fn tasks(scope: &Scope, message: &str, run: &str) -> Vec<Task> {
    let works_on = |writer: &Writer, item: &str| writer.node.contains(&format!("[{item}]"));
    let commit = |message: &str, is_own: &dyn Fn(&Writer) -> bool| {
        let (subject, mut nodes) = (subject(message), Vec::new());
        let body = message.strip_prefix(&subject).and_then(|rest| {
            // What follows a line or a sentence stands alone. After less than that, the whole is said again.
            rest.strip_prefix('.').or(Some(rest).filter(|rest| rest.is_empty() || rest.starts_with('\n')))
        });
        for writer in scope.writers.iter().filter(|writer| is_own(writer)) {
            let trailer = format!("\nPawl-Node: {}", writer.node);
            if !nodes.contains(&trailer) {
                nodes.push(trailer);
            }
        }
        let parts = [&subject, body.unwrap_or(message).trim(), &format!("Pawl-Run: {run}{}", nodes.concat())];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
    };
    let items = scope.landed.iter().map(|landed| Task {
        tree: landed.rev.tree.clone(),
        message: commit(&landed.message, &|writer| works_on(writer, &landed.item)),
    });
    let rest = commit(message, &|writer| !scope.landed.iter().any(|landed| works_on(writer, &landed.item)));
    items.chain([Task { tree: scope.head.tree.clone(), message: rest }]).collect()
}

/// The first line. Of a long one: its first sentence, else its first clauses, and only then its first words.
fn subject(message: &str) -> String {
    let line = message.lines().next().unwrap_or_default().trim();
    if line.chars().count() <= SUBJECT_WIDTH {
        return line.into();
    }
    let fits = |text: &&str| WHOLE_SUBJECT.contains(&text.chars().count());
    let is_closed = |text: &&str| {
        let count = |marks: &[char]| text.matches(marks).count();
        count(&['(', '[', '{']) == count(&[')', ']', '}']) && count(&['`']) % 2 == 0 && count(&['"']) % 2 == 0
    };
    let before = |mark: &'static str| {
        let starts = line.match_indices(mark).map(|(at, _)| &line[..at]).take(SUBJECT_WIDTH);
        starts.filter(fits).filter(is_closed)
    };
    let sentence = before(". ").find(|text| !text.ends_with("e.g") && !text.ends_with("i.e"));
    let clauses = CLAUSES.iter().flat_map(|mark| before(mark)).map(|text| text.trim_end_matches(','));
    let nearest = clauses.min_by_key(|text| text.chars().count().abs_diff(SUBJECT_WIDTH));
    if let Some(whole) = sentence.or(Some(line.trim_end_matches('.')).filter(fits)).or(nearest) {
        return whole.into();
    }
    let start: String = line.chars().take(SUBJECT_WIDTH - 3).collect();
    format!("{}...", start.rsplit_once(' ').map_or(&*start, |(words, _)| words))
}

/// A few of the message's words, fit for a branch's name.
fn slug(message: &str) -> Option<String> {
    let line = subject(message).to_lowercase().replace('\'', "");
    let words = line.split(|c: char| !c.is_alphanumeric());
    let words = words.filter(|word| word.chars().any(char::is_alphabetic) && !FILLERS.contains(word));
    let slug = words.take(BRANCH_WORDS).collect::<Vec<_>>().join("-");
    let slug = slug[..slug.floor_char_boundary(BRANCH_BYTES)].trim_end_matches('-');
    Some(slug.to_owned()).filter(|slug| !slug.is_empty())
}

/// The text of a pull request: what was asked, and the evidence for this tree.
fn account(cx: &Context, scope: &Scope, message: &str) -> String {
    let (tree, evidence) = (&scope.head.tree, &cx.attempt.evidence);
    let mut lines = vec![format!("{message}\n\nEvidence for tree `{}`:\n", tree.short())];
    for receipt in passing_receipts(tree, evidence).unwrap_or_default() {
        let tests = receipt.counts.map(|counts| format!(" ({})", counted(counts.passed, "test")));
        lines.push(format!("- `{}` passed{}", receipt.name, tests.unwrap_or_default()));
    }
    lines.extend(evidence.iter().filter(|record| record.tree() == tree).filter_map(|record| match record {
        Record::Review(review) => Some(format!("- Review by {}: {}", review.reviewer, review.decision)),
        Record::Approval(approval) if approval.in_advance => {
            Some(format!("- Approved in advance by {}", approval.who))
        }
        Record::Approval(approval) => Some(format!("- Answer from {}: {}", approval.who, approval.answer)),
        Record::Receipt(_) => None,
    }));
    let notices = BTreeSet::from_iter(cx.attempt.notices.iter().map(|notice| &notice.text));
    lines.extend(notices.iter().map(|notice| format!("- Note: {notice}")));
    cx.io.secrets().redact(&lines.join("\n")).into_owned()
}

#[cfg(test)]
mod tests {
    use pawl_evidence::{Landed, Rev};

    use super::*;

    #[test]
    fn a_branch_is_named_by_the_words_that_matter() {
        assert_eq!(
            slug("fractional(-1.3) prints two minus signs").unwrap(),
            "fractional-prints-two-minus-signs"
        );
        assert_eq!(slug("Don't crash on the empty list\n\nmore").unwrap(), "dont-crash-empty-list");
        assert_eq!(slug(&"語".repeat(88)).unwrap(), "語".repeat(30));
        assert_eq!(slug("--> 42 .. ~"), None);
    }

    #[test]
    fn a_long_subject_ends_where_a_sentence_or_a_clause_does() {
        let (start, more) =
            ("truncate(\"a. b; c\", 3) drops the last word", "with plenty of room left for it");
        for rest in [". It does so", " instead of keeping it", ", but only in ASCII"] {
            assert_eq!(subject(&format!("{start}{rest} {more} {more}")), start);
        }
        assert_eq!(subject(&format!("{start} {more}, too.")), format!("{start} {more}, too"));
    }

    #[test]
    fn each_task_is_a_commit_that_names_its_writers() {
        let rev = |id: &str| Rev { commit: Oid(id.into()), tree: Oid(id.into()) };
        let writers = ["tasks[a]/implement", "tasks[ab]/implement", "repair"];
        let landed = Landed {
            item: "a".into(),
            message: "Add a\nand say why".into(),
            rev: rev("1"),
            tests: vec![],
            is_void: false,
        };
        let scope = Scope {
            head: rev("2"),
            writers: writers.map(|node| Writer { node: node.into(), ..Writer::default() }).into(),
            landed: vec![landed],
            ..Scope::at(rev("0"))
        };
        let long = "word ".repeat(20) + "end";
        let messages: Vec<String> = tasks(&scope, &long, "r1").into_iter().map(|task| task.message).collect();
        assert_eq!(messages[0], "Add a\n\nand say why\n\nPawl-Run: r1\nPawl-Node: tasks[a]/implement");
        let sentences = format!("Keep the first sentence whole. {long}");
        let last = tasks(&scope, &sentences, "r1").remove(1).message;
        assert!(last.starts_with(&format!("Keep the first sentence whole\n\n{long}\n")), "{last}");
        let subject = "word ".repeat(12) + "word...";
        assert_eq!(
            messages[1],
            format!("{subject}\n\n{long}\n\nPawl-Run: r1\nPawl-Node: tasks[ab]/implement\nPawl-Node: repair")
        );
    }
}
