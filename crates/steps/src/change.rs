//! A node's way with code: where it starts, and how what it wrote passes the gate and enters its scope.
//!
//! A change is always judged from where the node started, never from a draft, so nothing that was
//! refused can enter in two steps.

use std::sync::Arc;

use pawl_code::gate::{self, Classified, Rules};
use pawl_code::{Change, File, Purpose, Workspace, edits};
use pawl_core::{Cause, Done};
use pawl_evidence::{Rev, Scope, Writer};
use pawl_graph::Writes;
use serde::Deserialize;
use serde_json::Value;

use crate::checks::Bench;
use crate::desk::Desk;
use crate::secrets::suspicious_lines;
use crate::{Context, Error, Secrets, Setup};

/// The code that one attempt works on.
pub(crate) struct Code<'a> {
    cx: &'a Context<'a>,
    pub(crate) workspace: Arc<Workspace>,
    pub(crate) scope: &'a Scope,
    /// What the node is given: the scope's head or, for a tester, its line of tests.
    pub(crate) start: &'a Rev,
}

/// Work that has passed the gate.
pub(crate) struct Passed {
    pub(crate) work: Rev,
    changes: Vec<Change>,
    pub(crate) patch: String,
}

impl<'a> Code<'a> {
    /// None if the run has no code.
    pub(crate) fn open(cx: &'a Context<'a>) -> Result<Option<Self>, Error> {
        let Some(scope) = &cx.attempt.scope else { return Ok(None) };
        let start = if is_tester(cx) { scope.tests.as_ref().unwrap_or(&scope.base) } else { &scope.head };
        Ok(Some(Self { cx, workspace: cx.workspace()?, scope, start }))
    }

    /// Where this attempt takes the work up: at the last refused draft, or else at the start.
    pub(crate) fn draft(&self) -> &'a Rev {
        self.cx.attempt.refusals.iter().rev().find_map(|refusal| refusal.draft.as_ref()).unwrap_or(self.start)
    }

    /// A checkout of `rev`.
    pub(crate) fn desk(&self, rev: &Rev, purpose: Purpose) -> Result<Desk<'_>, Error> {
        Ok(Desk::Checkout(Box::new(self.workspace.checkout(rev, purpose, &self.cx.io)?)))
    }

    /// The code as it now stands at `desk`.
    pub(crate) fn snapshot(&self, desk: &mut Desk) -> Result<Rev, Error> {
        match desk {
            Desk::Checkout(checkout) => match checkout.snapshot(&self.message()) {
                Err(pawl_code::Error::Unrecordable { reason, draft }) => {
                    Err(Error::refused(Cause::Write, reason, Some(&self.scrub(&draft)?)))
                }
                other => Ok(other?),
            },
            Desk::Empty { .. } => Ok(self.start.clone()),
        }
    }

    /// The draft with an answer's edits made.
    pub(crate) fn edit(&self, edits: &Value) -> Result<Rev, Error> {
        let (mirror, draft) = (&self.workspace.mirror, self.draft());
        let refuse =
            |why: String| Error::refused(Cause::Write, format!("its edits do not apply: {why}"), None);
        let edits =
            Option::<Vec<edits::Edit>>::deserialize(edits).map_err(|error| refuse(error.to_string()))?;
        let files = mirror.with_tree(draft, |tree| edits::apply(&edits.unwrap_or_default(), tree))?;
        Ok(mirror.commit(draft, &files.map_err(|error| refuse(error.to_string()))?, &self.message())?)
    }

    /// The tree of `work` as one commit of this attempt, whatever led to it.
    pub(crate) fn redo(&self, work: &Rev) -> Result<Rev, Error> {
        Ok(self.workspace.mirror.commit_tree(self.start, &work.tree, &self.message())?)
    }

    /// Work that the gate has not seen, with each file put back to which it adds a secret. It may leave this machine.
    pub(crate) fn scrub(&self, work: &Rev) -> Result<Rev, Error> {
        let undo = leaks(self.cx.io.secrets(), &self.workspace.mirror.changes(self.start, work)?);
        if undo.is_empty() { Ok(work.clone()) } else { self.undo(work, &undo) }
    }

    /// It gets a commit of its own, so that no history leads to what was forbidden.
    fn undo(&self, work: &Rev, edits: &[(String, Option<File>)]) -> Result<Rev, Error> {
        self.redo(&self.workspace.mirror.commit(work, edits, &self.message())?)
    }

    pub(crate) fn message(&self) -> String {
        let attempt = self.cx.attempt;
        format!("{}, round {}, attempt {}", attempt.path, attempt.values.round, attempt.number)
    }

    /// Passes `work` through the write gate, or refuses it.
    pub(crate) fn gate(&self, writes: &Writes, work: &Rev, decision: Option<&str>) -> Result<Passed, Error> {
        let Self { cx, scope, start, .. } = *self;
        let mirror = &self.workspace.mirror;
        let (changes, patch) = (mirror.changes(start, work)?, mirror.diff(start, work)?);
        if !patch.is_empty() {
            cx.io.attach("diff", &patch)?;
        }
        let refuse = |reason: String, undo: &[_]| match self.undo(work, undo) {
            Ok(draft) => Error::refused(Cause::Write, reason, Some(&draft)),
            Err(error) => error,
        };

        let leaks = leaks(self.cx.io.secrets(), &changes);
        if !leaks.is_empty() {
            let reasons: Vec<_> =
                leaks.iter().map(|(path, _)| format!("it wrote a secret into {path}")).collect();
            return Err(refuse(reasons.join("\n"), &leaks));
        }

        let kinds = [(writes.tests, "tests"), (writes.stubs, "stubs"), (writes.code, "code")];
        let kinds = kinds.into_iter().filter(|(allowed, _)| *allowed).map(|(_, kind)| kind.to_owned());
        // A person may have left it nothing to do.
        let has_written = scope.editors().next().is_some()
            || scope.writers.iter().any(|writer| writer.node == cx.attempt.path.as_str());
        let rules = Rules {
            layout: &cx.setup.layout()?,
            writes: &kinds.chain(writes.globs.iter().cloned()).collect::<Vec<_>>(),
            exports: writes.exports.as_deref(),
            locked: scope.oracle.as_ref().is_some_and(|oracle| oracle.locked),
            must_change: !has_written
                && decision == cx.attempt.node().item_outcomes.first().map(String::as_str),
        };
        if let Err(refused) = mirror.with_tree(start, |before| gate::judge(&changes, before, &rules))? {
            return Err(refuse(refused.to_string(), &refused.undo));
        }
        if !changes.is_empty()
            && !writes.verify.is_empty()
            && let Some(reason) = Bench::of(cx)?.verify(scope, work, &writes.verify)?
        {
            return Err(Error::refused(Cause::Write, reason, Some(work)));
        }
        Ok(Passed { work: work.clone(), changes, patch })
    }

    /// Makes `done` carry the scope with this work in it.
    pub(crate) fn accept(&self, passed: Passed, model: Option<&str>, done: &mut Done) -> Result<(), Error> {
        let Passed { work, changes, .. } = passed;
        let mut scope = self.scope.clone();
        if !changes.is_empty() {
            done.summary = self.workspace.mirror.summary(self.start, &work)?;
            let writes_tests = self.cx.attempt.node().writes().is_some_and(|writes| writes.tests);
            if is_tester(self.cx)
                || writes_tests && touch_tests(&self.workspace, self.cx.setup, self.start, &changes)?
            {
                scope.void_tests();
            }
            if is_tester(self.cx) {
                scope.head = self.workspace.merge_tests(self.scope, &work)?;
                scope.tests = Some(work);
            } else {
                scope.head = work;
            }
            scope.add_writer(Writer {
                node: self.cx.attempt.path.to_string(),
                model: model.map(String::from),
                person: None,
            });
        }
        // A loop that resets this node drops its notices and keeps its code, so look at the whole scope.
        done.notices.extend(self.credentials(&scope)?);
        done.scope = (scope != *self.scope).then_some(scope);
        Ok(())
    }

    /// The [`credentials`] in all that a scope has changed.
    pub(crate) fn credentials(&self, scope: &Scope) -> Result<Vec<String>, Error> {
        Ok(credentials(&self.workspace.mirror.changes(&scope.base, &scope.head)?).collect())
    }
}

/// The edits that put back each file to which a change adds a secret.
pub(crate) fn leaks(secrets: &Secrets, changes: &[Change]) -> Vec<(String, Option<File>)> {
    let leaks = changes.iter().filter(|change| secrets.added(bytes(&change.old), bytes(&change.new)));
    leaks.map(|change| (change.path.clone(), change.old.clone())).collect()
}

/// Whether any of these changes to `from` is to a test or to the harness.
pub(crate) fn touch_tests(
    workspace: &Workspace,
    setup: &Setup,
    from: &Rev,
    changes: &[Change],
) -> Result<bool, Error> {
    let layout = setup.layout()?;
    let files = workspace.mirror.with_tree(from, |before| gate::classify(changes, before, &layout))?;
    Ok(files.iter().any(Classified::touches_tests))
}

/// Whether the node writes tests but no code, and so never works on the implementation.
pub(crate) fn is_tester(cx: &Context) -> bool {
    cx.attempt.node().writes().is_some_and(|writes| writes.tests && !writes.code)
}

/// A notice for each file to which a change adds what looks like a credential. It never repeats the text.
pub(crate) fn credentials<'a>(changes: impl IntoIterator<Item = &'a Change>) -> impl Iterator<Item = String> {
    changes.into_iter().filter_map(|Change { path, old, new }| {
        let lines =
            suspicious_lines(&String::from_utf8_lossy(bytes(old)), &String::from_utf8_lossy(bytes(new)));
        let lines: Vec<_> = lines.iter().take(10).map(usize::to_string).collect();
        (!lines.is_empty())
            .then(|| format!("{path} seems to hold a credential, on line {}", lines.join(", ")))
    })
}

fn bytes(file: &Option<File>) -> &[u8] {
    file.as_ref().map_or(&[], |file| &file.bytes)
}
