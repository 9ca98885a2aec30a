//! Go.

use tree_sitter::Node;

use super::outline::transparent;
use super::{Declared, Embedded, Kind, Language, Source, fields, listed, named_children, qualified, walk};

pub(super) struct Go;

impl Language for Go {
    fn grammar(&self) -> tree_sitter::Language {
        tree_sitter_go::LANGUAGE.into()
    }

    fn gaps(&self) -> &'static [(&'static str, u8)] {
        &[(r#"\b(new)\([\w"]"#, b'x'), (r"\bfunc \([^()\n]*\) \w+(\[[^()\n]*\])\(", b' ')]
    }

    fn declares<'t>(&self, source: &Source, node: Node<'t>) -> Vec<Declared<'t>> {
        let public = |name: &str| name.starts_with(char::is_uppercase);
        let named = |node: Node, kind| -> Vec<Declared<'t>> {
            let names =
                fields(node, "name").into_iter().filter(Node::is_named).map(|name| source.text_of(name));
            names.filter(|name| *name != "_").map(|name| Declared::new(name, kind, public(name))).collect()
        };
        match node.kind() {
            "function_declaration" => named(node, Kind::Function),
            "method_declaration" => {
                let name = source.field(node, "name");
                vec![Declared::new(&qualified(receiver(source, node), name), Kind::Method, public(name))]
            }
            "const_spec" | "var_spec" => named(node, Kind::Value),
            "type_spec" | "type_alias" => named(node, Kind::Type),
            "const_declaration" | "var_declaration" | "type_declaration" | "var_spec_list" => {
                // A lone entry takes in its keyword and comment; in a group each stands for itself.
                let lone = node.child(1).filter(|entry| entry.is_named() && node.kind() != "var_spec_list");
                lone.map_or_else(|| vec![transparent(node)], |entry| self.declares(source, entry))
            }
            _ => Vec::new(),
        }
    }

    /// Go runs tests only from `_test.go` files.
    fn embedded(&self, _: &Source) -> Vec<Embedded> {
        Vec::new()
    }

    fn imports(&self, source: &Source) -> Option<Vec<String>> {
        let mut packages = Vec::new();
        walk(source.root(), |node| {
            if node.kind() == "import_spec" {
                packages.push(source.field(node, "path").trim_matches(['"', '`']).to_owned());
            }
            listed("source_file import_declaration import_spec_list", node.kind())
        });
        Some(packages)
    }

    fn imported<'t>(&self, _: &Source, node: Node<'t>) -> Option<Vec<Node<'t>>> {
        let inner = node.named_child(0).filter(|_| node.kind() == "import_declaration")?;
        Some(if inner.kind() == "import_spec_list" { named_children(inner) } else { vec![inner] })
    }
}

fn receiver<'a>(source: &Source<'a>, method: Node) -> &'a str {
    let parameter = method.child_by_field_name("receiver").and_then(|list| list.named_child(0));
    let written = parameter.map_or("", |parameter| source.field(parameter, "type"));
    written.trim_start_matches('*').split('[').next().unwrap_or_default()
}
