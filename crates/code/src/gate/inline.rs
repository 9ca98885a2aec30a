//! Tells the tests inside a source file from its code.
//!
//! A new example in documentation is free to any writer. One that exists is a test.

use std::collections::{BTreeSet, HashMap};

use pawl_evidence::Digest;

use super::reading::{Piece, Reading};
use super::{Category, Touch};
use crate::Change;
use crate::syntax::{Family, Role, rust_examples};
use crate::text::{splice, with_its_lines};

/// The pieces of `these` that `those` do not hold just as they are.
fn absent<'p>(these: &'p [Piece], those: &[Piece]) -> Vec<&'p Piece> {
    let mut counts: HashMap<_, usize> = HashMap::new();
    for piece in those {
        *counts.entry((&piece.label, &piece.content)).or_default() += 1;
    }
    let mut take = |piece: &'p Piece| match counts.get_mut(&(&piece.label, &piece.content)) {
        Some(count @ 1..) => {
            *count -= 1;
            true
        }
        _ => false,
    };
    these.iter().filter(|piece| !take(piece)).collect()
}

/// The tests that one diff takes out of some files and puts, as they were, into others.
pub(super) struct Moved(HashMap<(String, Digest), isize>);

impl Moved {
    pub(super) fn within<'c>(changes: impl Iterator<Item = &'c Change>) -> Self {
        let mut balance = HashMap::new();
        for change in changes {
            for (reading, step) in Reading::both(change).into_iter().flatten().zip([-1, 1]) {
                // What steers tests may be harmless in one place and not in another.
                for piece in reading.pieces.iter().filter(|piece| {
                    piece.role != Role::Harness || change.old.is_none() || change.new.is_none()
                }) {
                    *balance.entry((piece.label.clone(), piece.content.clone())).or_default() += step;
                }
            }
        }
        Self(balance)
    }

    fn holds(&self, piece: &Piece) -> bool {
        self.0.get(&(piece.label.clone(), piece.content.clone())) == Some(&0)
    }
}

/// What the surrounding diff and project say about a piece. Asked only about those that changed.
pub(super) trait Surroundings {
    fn moved(&self) -> &Moved;
    fn runs_doctests(&self) -> bool;
}

/// What a change does to a source file's tests and to its code.
pub(super) fn touches(old: &Reading, new: &Reading, around: &impl Surroundings) -> Vec<Touch> {
    let (gone, come) = (absent(&old.pieces, &new.pieces), absent(&new.pieces, &old.pieces));
    let labels = [&gone, &come].map(|pieces| BTreeSet::from_iter(pieces.iter().map(|piece| &piece.label)));
    let mut touches = BTreeSet::new();
    let mut code_changed = old.code != new.code;
    for piece in gone.iter().chain(come.iter().filter(|piece| piece.role != Role::Example)) {
        let [was, is] = labels.each_ref().map(|labels| labels.contains(&piece.label));
        if piece.role == Role::Example && old.family == Family::Python && !around.runs_doctests() {
            continue;
        }
        // A test has not just moved if another takes its name here.
        if was != is && around.moved().holds(piece) {
            code_changed = true;
        } else {
            let category = if piece.role == Role::Harness { Category::Harness } else { Category::Tests };
            touches.insert(Touch::new(category, Some(piece.label.clone()), was, is));
        }
    }
    touches.extend(code_changed.then(|| Touch::new(Category::Code, Some("the code".into()), true, true)));
    touches.into_iter().collect()
}

/// What a change does to Markdown whose examples are a crate's doctests.
pub(super) fn readme_touches(old: &str, new: &str) -> Vec<Touch> {
    let kept = rust_examples(new);
    let lost = rust_examples(old).iter().any(|example| !kept.contains(example));
    Vec::from_iter(lost.then(|| Touch::new(Category::Tests, Some("a doctest".into()), true, true)))
}

/// `new` without the tests that it added, and with those that it edited as they were in `old`.
pub(super) fn with_old_tests(old: &str, new: &str, [before, now]: [&Reading; 2]) -> String {
    let gone = absent(&before.pieces, &now.pieces);
    let put_back = |piece: &Piece| match gone.iter().find(|was| was.label == piece.label) {
        Some(was) => Some((piece.range.clone(), old.get(was.range.clone())?)),
        None => (piece.role != Role::Example).then(|| (with_its_lines(new, piece.range.clone()), "")),
    };
    splice(new, absent(&now.pieces, &before.pieces).into_iter().filter_map(put_back))
}
