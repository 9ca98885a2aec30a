//! What goes with a prompt: the rules that apply, the change so far, pawl's evidence, and files to read.

use std::collections::{BTreeMap, BTreeSet};

use pawl_code::gate::Globs;
use pawl_evidence::{Purpose, Receipt, Record, Scope};
use pawl_graph::Model;

use super::prompt::{ROOM, bullets};
use crate::change::{Code, is_tester};
use crate::rules::Rule;
use crate::{Context, Diff, Error, FileDiff};

/// The longest diff that leaves room in a prompt for all else.
const LONGEST_DIFF: usize = ROOM / 4 * 3;

/// Past this many, each file's share of a prompt would say nothing.
const MOST_FILES: usize = 500;

/// Something that is shown to the model, under a title.
pub(super) struct Attachment {
    pub(super) title: String,
    pub(super) text: String,
    /// Whether it must not be cut.
    pub(super) whole: bool,
}

#[derive(Default)]
pub(super) struct Material<'a> {
    pub(super) rules: Vec<&'a Rule>,
    pub(super) attachments: Vec<Attachment>,
    /// The scope's diff, if the node is shown it.
    pub(super) diff: String,
    /// What a reviewer is warned of, as the approver will be.
    pub(super) notices: Vec<String>,
    /// What a person has told the agents of this scope while they worked.
    pub(super) steering: Vec<String>,
    /// The paths that are shown, in the diff or whole.
    shown: Vec<String>,
}

impl<'a> Material<'a> {
    pub(super) fn gather(cx: &'a Context, model: &Model, code: Option<&Code>) -> Result<Self, Error> {
        let mut material = Self::default();
        if model.agent || code.is_some() {
            material.steering = super::steering::said(cx)?;
        }
        if let Some(code) = code {
            let reviews = model.reviews.is_some();
            if model.writes.is_some() && !is_tester(cx) || reviews {
                material.locked_tests(code.scope);
            }
            if reviews {
                material.evidence(cx, code)?;
            }
            if reviews || model.diff {
                material.change(cx, code.scope, reviews)?;
            }
            if is_tester(cx) {
                let rest = code.workspace.mirror.diff(code.start, &code.scope.head)?;
                material.attach("The implementation so far, which your files leave out", rest, false);
            }
            material.files(cx, model, code)?;
            // Before any cut, which could leave half of a secret that nothing would then recognise.
            let texts = material.attachments.iter_mut().map(|attachment| &mut attachment.text);
            texts.chain([&mut material.diff]).for_each(|text| cx.io.secrets().redact_in_place(text));
        }

        let tree =
            code.filter(|_| model.agent).map(|code| code.workspace.mirror.files(code.start)).transpose()?;
        let in_play = tree.as_deref().unwrap_or(&material.shown);
        for rule in &cx.setup.rules {
            if rule.applies(&model.role, [&cx.setup.workflow, &cx.attempt.workflow.name], in_play)? {
                cx.io.attach(&format!("rules/{}", rule.name), &rule.text)?;
                material.rules.push(rule);
            }
        }
        Ok(material)
    }

    fn attach(&mut self, title: impl Into<String>, text: String, whole: bool) {
        self.attachments.push(Attachment { title: title.into(), text, whole });
    }

    fn locked_tests(&mut self, scope: &Scope) {
        if let Some(oracle) = scope.oracle.as_ref().filter(|oracle| oracle.locked) {
            self.attach(
                "The locked tests, which pawl saw fail without the code",
                oracle.tests.join("\n"),
                false,
            );
        }
    }

    fn evidence(&mut self, cx: &Context, code: &Code) -> Result<(), Error> {
        let mut latest = BTreeMap::new();
        for record in &cx.attempt.evidence {
            if let Record::Receipt(receipt) = record
                && receipt.tree == code.scope.head.tree
                && receipt.purpose != Purpose::Measure
            {
                latest.insert((receipt.purpose == Purpose::Mutate, &receipt.name), receipt);
            }
        }
        let receipts = bullets(latest.into_values().map(describe));
        self.attach(
            "What pawl ran on this code",
            if receipts.is_empty() { "Nothing.".into() } else { receipts },
            true,
        );
        // The code may have come from a branch or from a person, past no writer's check.
        self.notices = code.credentials(code.scope)?;
        let standing = cx.attempt.notices.iter().map(|notice| &notice.text);
        self.attach("What pawl noticed", bullets(BTreeSet::from_iter(standing.chain(&self.notices))), false);
        Ok(())
    }

    /// The scope's diff, in the categories that the write gate tells apart.
    fn change(&mut self, cx: &Context, scope: &Scope, reviews: bool) -> Result<(), Error> {
        let Diff { files, stubs } = cx.steps.diff(cx.setup, scope)?;
        let joined = |files: &[FileDiff]| files.iter().map(|file| file.patch.as_str()).collect::<String>();
        for group in files.chunk_by(|a, b| a.category == b.category) {
            self.attach(format!("The change: {}", group[0].category), joined(group), reviews);
        }
        if files.is_empty() {
            self.attach("The change", "No file has changed.".into(), true);
        }
        self.diff = joined(&files);
        self.shown.extend(files.into_iter().map(|file| file.path));
        if reviews {
            self.diff += &joined(&stubs);
            self.attach(
                "The tester's stubs, as they were before the code was written over them",
                joined(&stubs),
                true,
            );
            fits_whole(&self.diff)?;
        }
        Ok(())
    }

    /// The files that `read` names, as they are in the draft.
    fn files(&mut self, cx: &Context, model: &Model, code: &Code) -> Result<(), Error> {
        if model.read.is_empty() {
            return Ok(());
        }
        let mirror = &code.workspace.mirror;
        let patterns =
            model.read.iter().map(|glob| glob.render(&cx.attempt.values)).collect::<Result<Vec<_>, _>>()?;
        let (globs, all) = (Globs::new(&patterns)?, mirror.files(code.draft())?);
        let paths: Vec<_> = all.iter().filter(|path| globs.cover(path)).collect();
        if paths.len() > MOST_FILES {
            return Err(Error::policy(format!(
                "`read` names {} files, and the limit is {MOST_FILES}",
                paths.len()
            ))
            .with_hint("Narrow its globs, or use an `agent`, which reads what it needs".to_owned()));
        }
        if paths.is_empty() {
            self.attach("Files", format!("No file matches {}", patterns.join(" or ")), true);
        }
        for path in paths {
            let bytes = mirror.read(code.draft(), path)?.map(|file| file.bytes).unwrap_or_default();
            let text = match String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}') {
                text if text.contains('\0') => format!("[a binary file of {} bytes]", bytes.len()),
                text if text.trim().is_empty() => "[an empty file]".into(),
                text => text.into(),
            };
            self.attach(format!("The file {}", path.escape_debug()), text, false);
            self.shown.push(path.clone());
        }
        Ok(())
    }
}

/// Refuses a diff that a judge could not be shown all of.
pub(super) fn fits_whole(diff: &str) -> Result<(), Error> {
    if diff.len() <= LONGEST_DIFF {
        return Ok(());
    }
    Err(Error::policy(format!(
        "the diff has {} bytes, and at most {LONGEST_DIFF} can be judged whole",
        diff.len()
    ))
    .with_hint("Ask for a smaller change, or keep generated files out of it".to_owned()))
}

fn describe(Receipt { name, command, passed, counts, .. }: &Receipt) -> String {
    let counts = counts.map(|counts| format!(" ({counts})")).unwrap_or_default();
    format!("{name}, `{command}`: {}{counts}", if *passed { "passed" } else { "failed" })
}
