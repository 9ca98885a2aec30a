//! The lists inside a symbol to which both sides can add: an enum's variants, and the arms of a `match` or `switch`.
//!
//! The order of two arms matters only if one value can meet both. So an arm has a key only if it names one case,
//! and takes no part in another's.

use tree_sitter::Node;

use crate::syntax::{Source, is_comment, named_children, walk};

const ENUMS: &[&str] = &["enum_variant_list", "enum_body"];
const SWITCHES: &[&str] = &["match_block", "switch_body", "expression_switch_statement", "const_declaration"];
/// The last statements of a JavaScript `case` that does not fall through.
const EXITS: &[&str] = &["break_statement", "return_statement", "throw_statement", "continue_statement"];

/// The outermost lists in `node`, in text order.
pub(super) fn lists(node: Node) -> Vec<Node> {
    let mut found = Vec::new();
    walk(node, |inner| {
        // Python's arms are in a plain block.
        let is_list = ENUMS.contains(&inner.kind())
            || SWITCHES.contains(&inner.kind())
            || inner.kind() == "block" && inner.parent().is_some_and(|it| it.kind() == "match_statement");
        found.extend(is_list.then_some(inner));
        !is_list
    });
    found
}

/// What names an entry of such a list. None if its place among the others matters, or it is no entry.
pub(super) fn key(source: &Source, entry: Node) -> Option<String> {
    let field = |name| entry.child_by_field_name(name);
    if ENUMS.contains(&entry.parent()?.kind()) {
        return Some(source.text_of(field("name").unwrap_or(entry)).into());
    }
    let case = match entry.kind() {
        "const_spec" => field("name")?,
        "match_arm" => field("pattern")?,
        "case_clause" if field("guard").is_none() => only(entry, "case_pattern")?,
        "switch_case" if leaves(entry) && !is_fallen_into(entry) => field("value")?,
        "expression_case" if entry.parent()?.child_by_field_name("value").is_some() => field("value")
            .filter(|_| !source.tokens(entry.parent().unwrap_or(entry)).contains(&"fallthrough"))?,
        _ => return None,
    };
    let tokens = source.tokens(case);
    if tokens.iter().any(|token| matches!(*token, "if" | "|" | "..=" | "@" | "as")) {
        return None;
    }
    // `Some(1)` and `Some(_)` overlap, and so must count as one.
    let name: Vec<&str> = tokens.into_iter().take_while(|token| !matches!(*token, "(" | "{")).collect();
    let is_binding = match name[..] {
        [word] if entry.kind() == "match_arm" => word.starts_with(|c: char| c == '_' || c.is_lowercase()),
        [word] if entry.kind() == "case_clause" => word.starts_with(|c: char| c == '_' || c.is_alphabetic()),
        _ => false,
    };
    let is_path = name.iter().skip(1).step_by(2).all(|token| matches!(*token, "." | "::"));
    (!name.is_empty() && is_path && !is_binding).then(|| name.concat())
}

fn only<'t>(node: Node<'t>, kind: &str) -> Option<Node<'t>> {
    let mut found = named_children(node).into_iter().filter(|child| child.kind() == kind);
    found.next().filter(|_| found.next().is_none())
}

fn leaves(case: Node) -> bool {
    let last = |node| named_children(node).into_iter().rfind(|it| !is_comment(*it));
    let ending = last(case).and_then(|it| if it.kind() == "statement_block" { last(it) } else { Some(it) });
    ending.is_some_and(|it| EXITS.contains(&it.kind()))
}

fn is_fallen_into(case: Node) -> bool {
    let mut before = std::iter::successors(case.prev_named_sibling(), Node::prev_named_sibling);
    before.find(|it| !is_comment(*it)).is_some_and(|it| !leaves(it))
}
