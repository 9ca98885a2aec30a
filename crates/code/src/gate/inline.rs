//! Tells the tests inside a source file from its code.
//!
//! A new example in documentation is free to any writer. One that exists is a test.

use std::collections::{BTreeSet, HashMap};

use super::{Part, Touch};
use crate::syntax::{Embedded, Family, Role, Source, is_comment, rust_examples, walk};
use crate::text::{splice, with_its_lines};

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

/// What a change does to the tests in a file. `examples_run` is asked only if one of those changed.
pub(super) fn touches(old: &Source, new: &Source, examples_run: impl Fn() -> bool) -> Vec<Touch> {
    let (old, new) = (old.embedded(), new.embedded());
    let (gone, come) = (absent(&old, &new), absent(&new, &old));
    let changed = gone.iter().filter(|piece| piece.role != Role::Example || examples_run());
    let changed = changed.chain(come.iter().filter(|piece| piece.role != Role::Example));
    let touch = |piece: &&Embedded| {
        let among = |pieces: &[&Embedded]| pieces.iter().any(|other| other.label == piece.label);
        let part = if piece.role == Role::Harness { Part::Harness } else { Part::Tests };
        Touch::new(part, Some(piece.label.clone()), among(&gone), among(&come))
    };
    changed.map(touch).collect::<BTreeSet<_>>().into_iter().collect()
}

/// What a change does to Markdown whose examples are a crate's doctests.
pub(super) fn readme_touches(old: &str, new: &str) -> Vec<Touch> {
    let kept = rust_examples(new);
    let lost = rust_examples(old).iter().any(|example| !kept.contains(example));
    Vec::from_iter(lost.then(|| Touch::new(Part::Tests, Some("a doctest".into()), true, true)))
}

/// A file's lines without its tests, comments and documentation.
pub(super) fn code(source: &Source) -> Vec<String> {
    let tests = source.embedded().into_iter().filter(|piece| piece.role != Role::Example);
    let mut left_out: Vec<_> = tests.map(|piece| (piece.range, "")).collect();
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
