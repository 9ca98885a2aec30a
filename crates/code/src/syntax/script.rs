//! TypeScript and JavaScript, whose grammars share their node names.

use tree_sitter::Node;

use super::{
    Construct, Declared, Embedded, Kind, Language, Role, Source, children, listed, named_children, walk,
};

pub(super) enum Grammar {
    TypeScript,
    Tsx,
    JavaScript,
}

impl Language for Grammar {
    fn grammar(&self) -> tree_sitter::Language {
        match self {
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
            Self::JavaScript => tree_sitter_javascript::LANGUAGE,
        }
        .into()
    }

    fn gaps(&self) -> &'static [(&'static str, u8)] {
        &[
            (r"\bexport\s+(type)\s*\*", b' '),
            (r"\bimport\s+(defer)\s*\*", b' '),
            (r"[<,]\s*(in\s+out|in|out) +[A-Z]", b' '),
            (r"\b(accessor) +[#\w]", b' '),
            (r#"["'] *(with *\{[^{}\n]*\})"#, b' '),
            (r"(?:\btypeof |: |<)(import\([^()\n]*\))", b'x'),
            (r"[^&](&)[^&=]", b'|'),
            (r"\n *(<[\w ,]+>)\(", b' '),
        ]
    }

    fn declares<'t>(&self, source: &Source, node: Node<'t>) -> Vec<Declared<'t>> {
        let exported = node.kind() == "export_statement";
        let mut node = node;
        while listed("export_statement ambient_declaration expression_statement", node.kind()) {
            let wrapped = if node.kind() == "export_statement" {
                node.child_by_field_name("declaration")
            } else {
                node.named_child(0)
            };
            let Some(inner) = wrapped else { return exports(source, node) };
            node = inner;
        }
        let name = unquoted(source.field(node, "name"));
        let body = node.child_by_field_name("body");
        vec![match node.kind() {
            "function_declaration" | "generator_function_declaration" | "function_signature" => {
                Declared::new(name, Kind::Function, exported)
            }
            "class_declaration" | "abstract_class_declaration" | "interface_declaration" => {
                Declared::new(name, Kind::Type, exported).holding(body)
            }
            "enum_declaration" | "type_alias_declaration" => Declared::new(name, Kind::Type, exported),
            "internal_module" | "module" => Declared::new(name, Kind::Module, exported).holding(body),
            "method_definition" | "method_signature" | "abstract_method_signature" => {
                Declared::new(name, Kind::Method, is_visible(source, node, name))
            }
            "public_field_definition" | "property_signature" | "field_definition" => {
                let name = if name.is_empty() { source.field(node, "property") } else { name };
                Declared::new(name, kind_of_value(node, "value"), is_visible(source, node, name))
            }
            "lexical_declaration" | "variable_declaration" => return variables(source, node, exported),
            "assignment_expression" => return common_js(source, node),
            "call_expression" => return test(source, node).into_iter().collect(),
            _ => return Vec::new(),
        }]
    }

    fn embedded(&self, source: &Source) -> Vec<Embedded> {
        let mut found = Vec::new();
        // A file that declares tests at its top level is a test file, whatever its name.
        if source.symbols().iter().any(|symbol| symbol.kind == Kind::Test) {
            return vec![source.embed(
                Role::Test,
                "the tests in the file".into(),
                &Construct::bare(source.root()),
            )];
        }
        for construct in source.constructs(source.root()) {
            let reads =
                |node| source.tokens(node).windows(5).any(|w| w == ["import", ".", "meta", ".", "vitest"]);
            if source.text_of(construct.node).contains("vitest") && reads(construct.node) {
                found.push(source.embed(
                    Role::Test,
                    "the tests under `import.meta.vitest`".into(),
                    &construct,
                ));
            }
        }
        found
    }

    fn imports(&self, source: &Source) -> Option<Vec<String>> {
        let mut modules = Vec::new();
        walk(source.root(), |node| {
            let callee = source.field(node, "function");
            let loads = listed(
                "import require vi.mock vi.importActual jest.mock jest.requireActual import.meta.glob",
                callee,
            );
            let named = if loads { first_argument(node) } else { node.child_by_field_name("source") };
            modules.extend(named.map(|it| {
                (it.kind() == "string" && !callee.ends_with("glob"))
                    .then(|| unquoted(source.text_of(it)).to_owned())
            }));
            true
        });
        modules.into_iter().collect()
    }

    fn imported<'t>(&self, source: &Source, node: Node<'t>) -> Option<Vec<Node<'t>>> {
        let text = source.text_of(node);
        let offers = node.kind() == "export_statement"
            && ["declaration", "value"].iter().all(|field| node.child_by_field_name(field).is_none());
        let requires = node.kind() == "lexical_declaration"
            && node.named_child(0).is_some_and(|it| source.field(it, "value").starts_with("require("));
        if node.kind() != "import_statement"
            && !offers
            && !requires
            && !text.starts_with("module.exports = {")
        {
            return None;
        }
        let mut list = None;
        walk(node, |inner| {
            list = list
                .or(listed("named_imports export_clause object_pattern object", inner.kind())
                    .then_some(inner));
            list.is_none()
        });
        Some(list.map(named_children).unwrap_or_default())
    }
}

fn unquoted(text: &str) -> &str {
    text.trim_matches(['"', '\'', '`'])
}

fn first_argument(call: Node) -> Option<Node> {
    call.child_by_field_name("arguments")?.named_child(0)
}

fn is_visible(source: &Source, member: Node, name: &str) -> bool {
    let hides = |node: &Node| node.kind() == "accessibility_modifier" && source.text_of(*node) == "private";
    !name.starts_with('#') && !children(member).iter().any(hides)
}

fn kind_of_value(node: Node, field: &str) -> Kind {
    match node.child_by_field_name(field).map(|value| value.kind()) {
        Some("arrow_function" | "function_expression" | "generator_function") => Kind::Function,
        Some("class") => Kind::Type,
        _ => Kind::Value,
    }
}

fn variables<'t>(source: &Source, declaration: Node, exported: bool) -> Vec<Declared<'t>> {
    let mut found = Vec::new();
    for declarator in named_children(declaration) {
        let Some(pattern) = declarator.child_by_field_name("name") else { continue };
        if source.field(declarator, "value").starts_with("require(") {
            continue;
        }
        walk(pattern, |node| {
            if listed("identifier shorthand_property_identifier_pattern", node.kind()) {
                found.push(Declared::new(source.text_of(node), kind_of_value(declarator, "value"), exported));
            }
            true
        });
    }
    found
}

/// The names offered by an `export` that declares nothing itself.
fn exports<'t>(source: &Source, statement: Node) -> Vec<Declared<'t>> {
    let offer = |name: &str| Declared::new(unquoted(name), Kind::Export, true);
    if statement.child_by_field_name("value").is_some() {
        return vec![Declared::new("default", kind_of_value(statement, "value"), true)];
    }
    let list =
        named_children(statement).into_iter().find(|it| listed("export_clause namespace_export", it.kind()));
    match (list, source.field(statement, "source")) {
        (Some(list), _) => named_children(list)
            .into_iter()
            .filter(|entry| !entry.is_extra())
            .map(|entry| offer(source.text_of(named_children(entry).pop().unwrap_or(entry))))
            .collect(),
        (None, "") => Vec::new(),
        (None, from) => vec![offer(&format!("* from {}", unquoted(from)))],
    }
}

/// `exports.name = ...` and `module.exports = {...}`.
fn common_js<'t>(source: &Source, assignment: Node) -> Vec<Declared<'t>> {
    let target = source.field(assignment, "left");
    if let Some(name) = target.trim_start_matches("module.").strip_prefix("exports.") {
        return vec![Declared::new(name, kind_of_value(assignment, "right"), true)];
    }
    match assignment.child_by_field_name("right").filter(|_| target == "module.exports") {
        Some(object) if object.kind() == "object" => named_children(object)
            .into_iter()
            .filter(|entry| !entry.is_extra())
            .map(|entry| {
                Declared::new(
                    unquoted(source.text_of(entry.named_child(0).unwrap_or(entry))),
                    Kind::Export,
                    true,
                )
            })
            .collect(),
        Some(_) => vec![Declared::new("default", kind_of_value(assignment, "right"), true)],
        None => Vec::new(),
    }
}

/// `describe("name", () => {...})` and its kin. A modifier such as `.skip` leaves it the same symbol.
fn test<'t>(source: &Source, call: Node<'t>) -> Option<Declared<'t>> {
    let callee = source.field(call, "function").split(['.', '(', '`']).next()?;
    let title = first_argument(call)
        .filter(|it| listed("describe suite test it", callee) && it.kind().ends_with("string"))?;
    let arguments = named_children(call.child_by_field_name("arguments")?);
    let body = arguments.iter().find_map(|argument| argument.child_by_field_name("body"))?;
    let members = listed("describe suite", callee).then_some(body);
    Some(Declared::new(unquoted(source.text_of(title)), Kind::Test, false).holding(members))
}
