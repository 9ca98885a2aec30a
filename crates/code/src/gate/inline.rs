//! Tells the tests inside a source file from its code.
//!
//! A new example in documentation is free to any writer. One that exists is a test.

use std::collections::{BTreeSet, HashMap};

use super::{Part, Touch};
use crate::Change;
use crate::syntax::{Embedded, Family, Role, Source, is_comment, rust_examples, walk};
use crate::text::{splice, with_its_lines};
use crate::tree::text_of;

/// The pieces of `these` that `those` do not hold just as they are.
fn absent<'p>(these: &'p [Embedded], those: &[Embedded]) -> Vec<&'p Embedded> {
    let mut counts: HashMap<_, usize> = HashMap::new();
    for piece in those {
        *counts.entry((&piece.label, &piece.content)).or_default() += 1;
    }
    let mut take = |piece: &'p Embedded| match counts.get_mut(&(&piece.label, &piece.content)) {
        Some(count @ 1..) => {
            *count -= 1;
            true
        }
        _ => false,
    };
    these.iter().filter(|piece| !take(piece)).collect()
}

/// The tests that one diff takes out of some files and puts, as they were, into others.
pub(super) struct Moved(HashMap<(String, Vec<String>), isize>);

impl Moved {
    pub(super) fn within<'c>(changes: impl Iterator<Item = &'c Change>) -> Self {
        let mut balance = HashMap::new();
        for change in changes {
            for (file, step) in [(&change.old, -1), (&change.new, 1)] {
                let text = text_of(file.as_ref());
                let pieces = Source::parse(&change.path, &text).map(|source| source.embedded());
                // What steers tests may be harmless in one place and not in another.
                for piece in pieces.into_iter().flatten().filter(|piece| {
                    piece.role != Role::Harness || change.old.is_none() || change.new.is_none()
                }) {
                    *balance.entry((piece.label, piece.content)).or_default() += step;
                }
            }
        }
        Self(balance)
    }

    fn holds(&self, piece: &Embedded) -> bool {
        self.0.get(&(piece.label.clone(), piece.content.clone())) == Some(&0)
    }
}

/// What the surrounding diff and project say about a piece. Asked only about those that changed.
pub(super) trait Surroundings {
    fn moved(&self) -> &Moved;
    fn runs_doctests(&self) -> bool;
}

/// What a change does to a source file's tests and to its code.
pub(super) fn touches(old: &Source, new: &Source, around: &impl Surroundings) -> Vec<Touch> {
    let (before, now) = (old.embedded(), new.embedded());
    let (gone, come) = (absent(&before, &now), absent(&now, &before));
    let mut touches = BTreeSet::new();
    let mut code_changed = code(old, &before) != code(new, &now);
    for piece in gone.iter().chain(come.iter().filter(|piece| piece.role != Role::Example)) {
        let [was, is] = [&gone, &come].map(|pieces| pieces.iter().any(|other| other.label == piece.label));
        if piece.role == Role::Example && old.family == Family::Python && !around.runs_doctests() {
            continue;
        }
        // A test has not just moved if another takes its name here.
        if was != is && around.moved().holds(piece) {
            code_changed = true;
        } else {
            let part = if piece.role == Role::Harness { Part::Harness } else { Part::Tests };
            touches.insert(Touch::new(part, Some(piece.label.clone()), was, is));
        }
    }
    touches.extend(code_changed.then(|| Touch::new(Part::Code, Some("the code".into()), true, true)));
    touches.into_iter().collect()
}

/// What a change does to Markdown whose examples are a crate's doctests.
pub(super) fn readme_touches(old: &str, new: &str) -> Vec<Touch> {
    let kept = rust_examples(new);
    let lost = rust_examples(old).iter().any(|example| !kept.contains(example));
    Vec::from_iter(lost.then(|| Touch::new(Part::Tests, Some("a doctest".into()), true, true)))
}

/// A file's lines without its tests, comments and documentation.
fn code(source: &Source, embedded: &[Embedded]) -> Vec<String> {
    let tests = embedded.iter().filter(|piece| piece.role != Role::Example);
    let mut left_out: Vec<_> = tests.map(|piece| (piece.range.clone(), "")).collect();
    walk(source.root(), |node| {
        let is_docstring = source.family == Family::Python
            && node.kind() == "expression_statement"
            && node.named_child(0).is_some_and(|child| child.kind() == "string");
        // Go's build constraints and directives are comments only in form.
        let is_remark = is_comment(node) && !source.text_of(node).starts_with("//go:");
        if is_docstring || is_remark {
            left_out.push((source.range(node), "\n"));
        }
        true
    });
    splice(source.text, left_out)
        .lines()
        .map(str::trim_end)
        .filter(|line| !line.is_empty())
        .map(str::to_owned)
        .collect()
}

/// `new` without the tests that it added, and with those that it edited as they were in `old`.
pub(super) fn with_old_tests(old: &Source, new: &Source) -> String {
    let (before, now) = (old.embedded(), new.embedded());
    let gone = absent(&before, &now);
    let put_back = |piece: &Embedded| match gone.iter().find(|was| was.label == piece.label) {
        Some(was) => Some((piece.range.clone(), old.text.get(was.range.clone())?)),
        None => (piece.role != Role::Example).then(|| (with_its_lines(new.text, piece.range.clone()), "")),
    };
    splice(new.text, absent(&now, &before).into_iter().filter_map(put_back))
}
