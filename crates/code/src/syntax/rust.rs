//! Rust.

use tree_sitter::Node;

use super::outline::transparent;
use super::{Declared, Embedded, Kind, Language, Source, named_children, rust_tests, walk};

pub(super) struct Rust;

impl Language for Rust {
    fn grammar(&self) -> tree_sitter::Language {
        tree_sitter_rust::LANGUAGE.into()
    }

    fn gaps(&self) -> &'static [(&'static str, u8)] {
        &[
            (r"\b(safe)\s+(?:fn|static)\b", b' '),
            (r"\b(str|try)!", b'x'),
            (r"(~)", b'!'),
            (r"[(\[](\$)[)\]]", b' '),
            (r"\b(pub type \w+);", b';'),
            (r"[(,{]\s*(#\[cfg\((?:feature|unix|windows|target_)[^\[\]()\n]*\)\])", b' '),
        ]
    }

    fn declares<'t>(&self, source: &Source, node: Node<'t>) -> Vec<Declared<'t>> {
        let public = node.child(0).is_some_and(|first| source.text_of(first) == "pub");
        let named = |kind| Declared::new(source.field(node, "name"), kind, public);
        let body = node.child_by_field_name("body");
        vec![match node.kind() {
            "function_item" | "function_signature_item" => named(Kind::Function),
            "struct_item" | "enum_item" | "union_item" | "type_item" | "associated_type" => named(Kind::Type),
            "const_item" | "static_item" => named(Kind::Value),
            "macro_definition" => Declared { public: is_exported(source, node), ..named(Kind::Macro) },
            "mod_item" => named(Kind::Module).holding(body),
            "trait_item" => Declared { open: true, ..named(Kind::Type).holding(body) },
            "impl_item" => {
                Declared { name: implemented(source, node), kind: None, public: true, body, open: false }
            }
            "foreign_mod_item" => return body.map(transparent).into_iter().collect(),
            "use_declaration" if public => {
                return bound(source, node)
                    .iter()
                    .map(|name| Declared::new(name, Kind::Export, true))
                    .collect();
            }
            _ => return Vec::new(),
        }]
    }

    fn embedded(&self, source: &Source) -> Vec<Embedded> {
        rust_tests::embedded(source)
    }

    /// The unit of impact is the crate.
    fn imports(&self, _: &Source) -> Option<Vec<String>> {
        Some(Vec::new())
    }

    fn imported<'t>(&self, _: &Source, node: Node<'t>) -> Option<Vec<Node<'t>>> {
        if node.kind() != "use_declaration" {
            return (node.kind() == "extern_crate_declaration").then(Vec::new);
        }
        let path = node.child_by_field_name("argument")?;
        Some(
            path.child_by_field_name("list")
                .map_or_else(|| Vec::from_iter(path.child_by_field_name("name")), named_children),
        )
    }
}

fn is_exported(source: &Source, node: Node) -> bool {
    std::iter::successors(node.prev_named_sibling(), Node::prev_named_sibling)
        .take_while(|before| before.kind() == "attribute_item" || before.is_extra())
        .any(|before| source.text_of(before).starts_with("#[macro_export"))
}

/// The type that an `impl` is for, without its path or parameters.
fn implemented(source: &Source, node: Node) -> String {
    let mut at = node;
    while let Some(next) = at.child_by_field_name("type").or_else(|| at.child_by_field_name("name")) {
        at = next;
    }
    source.tokens(at).concat()
}

/// The names that a `use` brings into scope.
pub(super) fn bound<'a>(source: &Source<'a>, declaration: Node) -> Vec<&'a str> {
    let mut names = Vec::new();
    walk(declaration, |node| {
        let entries = match node.kind() {
            "use_declaration" => node.child_by_field_name("argument").into_iter().collect(),
            "use_list" => named_children(node),
            _ => return true,
        };
        names.extend(entries.into_iter().filter_map(|entry| match entry.kind() {
            "identifier" | "use_wildcard" => Some(source.text_of(entry)),
            "scoped_identifier" => Some(source.field(entry, "name")),
            "use_as_clause" => Some(source.field(entry, "alias")),
            _ => None,
        }));
        true
    });
    names
}
