//! The little that the gate needs to know of one version of a source file.

use std::ops::Range;
use std::sync::Arc;

use pawl_evidence::Digest;
use rayon::prelude::*;
use tree_sitter::Node;

use crate::Change;
use crate::syntax::{Embedded, Family, Remembered, Role, Source, is_comment, named_children, walk};
use crate::text::splice;
use crate::tree::{split, text_of};

pub(super) struct Reading {
    pub family: Family,
    /// The first line that does not parse.
    pub error_line: Option<usize>,
    pub pieces: Vec<Piece>,
    /// Of its lines without its tests, comments and documentation.
    pub code: Digest,
    /// The modules that Rust's test code declares, by name, and by file name where `#[path]` gives one.
    pub test_modules: Vec<String>,
}

/// An [`Embedded`] piece, with a digest in place of its content.
pub(super) struct Piece {
    pub role: Role,
    pub label: String,
    pub content: Digest,
    pub range: Range<usize>,
}

impl Reading {
    /// None for a file that is not parsed.
    pub(super) fn of(path: &str, text: &str) -> Option<Arc<Self>> {
        static KNOWN: Remembered<Arc<Reading>> = Remembered::new();
        KNOWN.get(path, text, |source| Arc::new(Self::new(source)))
    }

    /// Of the old version and the new. A missing file is an empty one.
    pub(super) fn both(change: &Change) -> Option<[Arc<Self>; 2]> {
        let [old, new] =
            [&change.old, &change.new].map(|file| Self::of(&change.path, &text_of(file.as_ref())));
        Some([old?, new?])
    }

    /// Reads these changes on every core, so that they are remembered.
    pub(super) fn ahead<'c>(changes: impl Iterator<Item = &'c Change>) {
        Vec::from_iter(changes).into_par_iter().for_each(|change| drop(Self::both(change)));
    }

    fn new(source: &Source) -> Self {
        let embedded = source.embedded();
        let tokens = embedded.iter().filter(|it| it.role == Role::Test).flat_map(|it| it.content.windows(3));
        let declared = tokens.filter_map(|tokens| match [0, 1, 2].map(|at| tokens[at].as_str()) {
            ["mod", module, ";"] => Some(module.to_owned()),
            ["path", "=", file] => Some(split(file.trim_matches('"')).1.to_owned()),
            _ => None,
        });
        let (test_modules, code) = (declared.collect(), code(source, &embedded));
        let piece = |Embedded { role, label, content, range }| Piece {
            role,
            label,
            content: Digest::of(serde_json::to_vec(&content).unwrap_or_default()),
            range,
        };
        let pieces = embedded.into_iter().map(piece).collect();
        Self { family: source.family, error_line: source.error_line(), pieces, code, test_modules }
    }
}

fn code(source: &Source, embedded: &[Embedded]) -> Digest {
    let tests = embedded.iter().filter(|piece| piece.role != Role::Example);
    let mut left_out: Vec<_> = tests.map(|piece| (piece.range.clone(), "")).collect();
    walk(source.root(), |node| {
        // Go's build constraints and directives are comments only in form.
        let is_remark = is_comment(node) && !source.text_of(node).starts_with("//go:");
        if is_remark || source.family == Family::Python && is_bare_string(node) {
            left_out.push((source.range(node), "\n"));
        }
        true
    });
    let text = splice(source.text, left_out);
    Digest::of(Vec::from_iter(text.lines().map(str::trim_end).filter(|line| !line.is_empty())).join("\n"))
}

/// Whether a Python statement is one string and runs nothing, as a docstring is.
fn is_bare_string(statement: Node) -> bool {
    let is_plain = |string: Node| named_children(string).iter().all(|part| part.kind() != "interpolation");
    statement.kind() == "expression_statement"
        && matches!(named_children(statement)[..], [only] if only.kind() == "string" && is_plain(only))
}
