//! A file, or the body of a symbol, cut into its members. The pieces join to give its text exactly.

use std::mem;
use std::ops::Range;

use tree_sitter::Node;

use super::entries;
use crate::syntax::{Family, Source, children, is_comment, named_children};
use crate::text::line_end;

/// Bodies nested deeper than this are merged as text.
const MAX_DEPTH: usize = 16;

/// Members, with the text that opens and closes them.
#[derive(Default)]
pub(super) struct Block<'a> {
    pub head: &'a str,
    pub members: Vec<Member<'a>>,
    pub tail: &'a str,
}

pub(super) struct Member<'a> {
    /// Says which member this is in every version of the file.
    pub key: String,
    /// The blank lines and loose comments above it.
    pub gap: &'a str,
    pub text: &'a str,
    pub form: Form<'a>,
    /// Its text, cut after each enum or `match` in it. Empty if it has none, or has members.
    pub lists: Vec<Block<'a>>,
}

pub(super) enum Form<'a> {
    /// A definition, with its members if it has any of its own.
    Symbol(Option<Block<'a>>),
    Import(Option<List<'a>>),
    Statement,
}

/// An import cut around its names.
pub(super) struct List<'a> {
    pub prefix: &'a str,
    pub names: Vec<&'a str>,
    /// What goes between two names. None if the import would first need brackets.
    pub separator: Option<String>,
    pub suffix: &'a str,
}

impl<'a> Block<'a> {
    pub(super) fn of_file(source: &Source<'a>) -> Option<Self> {
        Self::cut(source, source.root(), 0..source.text.len(), 0)
    }

    /// Cuts `span`, which holds the node `body`.
    fn cut(source: &Source<'a>, body: Node, span: Range<usize>, depth: usize) -> Option<Self> {
        let text = source.text;
        let mut constructs = source.constructs(body);
        // Go's `switch` has no node for its body alone.
        constructs.retain(|construct| {
            body.kind() != "expression_switch_statement" || construct.node.kind().ends_with("_case")
        });
        let ranges: Vec<_> = constructs.iter().map(|construct| construct.range(source)).collect();
        let closer = children(body).pop().filter(|last| matches!(last.kind(), "}" | ")"));
        let inner_end = closer.map_or(span.end, |closer| closer.start_byte());
        // A piece ends with its line, unless the next one starts on that line.
        let ending =
            |end: usize, next: usize| Some(line_end(text, end)).filter(|at| *at <= next).unwrap_or(end);

        let first = ranges.first().map_or(inner_end, |range| range.start);
        let opening = text.get(span.start..first)?.trim_end().len();
        let mut at = if opening == 0 { span.start } else { ending(span.start + opening, first) };
        let head = text.get(span.start..at)?;
        let mut members = Vec::new();
        for (index, (construct, range)) in constructs.iter().zip(&ranges).enumerate() {
            let next = ranges.get(index + 1).map_or(inner_end, |next| next.start);
            let start = at + text.get(at..range.start)?.rfind('\n').map_or(0, |newline| newline + 1);
            let end = ending(range.start + text.get(range.clone())?.trim_end().len(), next);
            let (key, form) = describe(source, construct.node, start..end, depth);
            let has_lists = depth < MAX_DEPTH && matches!(form, Form::Symbol(None) | Form::Statement);
            let lists = has_lists.then(|| Self::lists(source, construct.node, start..end, depth + 1));
            let lists = lists.flatten().unwrap_or_default();
            members.push(Member { key, gap: text.get(at..start)?, text: text.get(start..end)?, form, lists });
            at = end;
        }
        Some(Self { head, members, tail: text.get(at..span.end)? })
    }

    /// Cuts `span`, which holds `node`, into one block for each list of entries.
    fn lists(source: &Source<'a>, node: Node, span: Range<usize>, depth: usize) -> Option<Vec<Self>> {
        let lists = entries::lists(node);
        let inner_ends = lists.iter().rev().skip(1).rev().map(|list| source.range(*list).end);
        let mut start = span.start;
        let cut =
            |(list, end): (&Node, usize)| Self::cut(source, *list, mem::replace(&mut start, end)..end, depth);
        lists.iter().zip(inner_ends.chain([span.end])).map(cut).collect()
    }
}

fn describe<'a>(source: &Source<'a>, node: Node, span: Range<usize>, depth: usize) -> (String, Form<'a>) {
    if let Some(key) = entries::key(source, node) {
        return (key, Form::Symbol(None));
    }
    if let Some(names) = source.imported(node) {
        let (Some(first), Some(last)) = (names.first(), names.last()) else {
            return (source.text_of(node).to_owned(), Form::Import(None));
        };
        let range = source.range(node);
        let around =
            [&source.text[range.start..first.start_byte()], &source.text[last.end_byte()..range.end]];
        let key = around.concat().replace(|c: char| c.is_whitespace() || "{}()[],;".contains(c), "");
        return (key, Form::Import(list(source, node, &names, span)));
    }
    let declared = source.declares(node);
    match &declared[..] {
        [one] if !one.name.is_empty() => {
            let block = one
                .body
                .filter(|_| depth < MAX_DEPTH)
                .and_then(|body| Block::cut(source, body, span, depth + 1));
            // Several `impl` blocks can bear one type's name.
            let heading = one
                .body
                .filter(|_| one.kind.is_none())
                .map(|body| &source.text[node.start_byte()..body.start_byte()]);
            (heading.unwrap_or(&one.name).to_owned(), Form::Symbol(block))
        }
        [first, _, ..] => (first.name.clone(), Form::Symbol(None)),
        _ => (source.text_of(node).lines().take(1).collect(), Form::Statement),
    }
}

fn list<'a>(source: &Source<'a>, import: Node, names: &[Node], span: Range<usize>) -> Option<List<'a>> {
    // A comment belongs with one name, and could end up beside another.
    if names.iter().chain(&named_children(import)).any(|node| is_comment(*node)) {
        return None;
    }
    let prefix = source.text.get(span.start..names.first()?.start_byte())?;
    let separator = match names {
        [first, second, ..] => source.text.get(first.end_byte()..second.start_byte()).map(str::to_owned),
        _ if source.family != Family::Python && !prefix.trim_end().ends_with(['{', '(']) => None,
        _ => {
            let space = &prefix[prefix.trim_end().len()..];
            Some(match (source.family, space.contains('\n')) {
                (Family::Go, true) => space.to_owned(),
                (Family::Go, false) => "; ".to_owned(),
                (_, true) => format!(",{space}"),
                (_, false) => ", ".to_owned(),
            })
        }
    };
    let suffix = source.text.get(names.last()?.end_byte()..span.end)?;
    Some(List { prefix, names: names.iter().map(|name| source.text_of(*name)).collect(), separator, suffix })
}
