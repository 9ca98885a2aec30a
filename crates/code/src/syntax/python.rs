//! Python.

use tree_sitter::Node;

use super::outline::transparent;
use super::{
    Construct, Declared, Embedded, Kind, Language, Role, Source, fields, listed, named_children, walk,
};

pub(super) struct Python;

impl Language for Python {
    fn grammar(&self) -> tree_sitter::Language {
        tree_sitter_python::LANGUAGE.into()
    }

    fn gaps(&self) -> &'static [(&'static str, u8)] {
        &[(r"\b(?:def|class|type) \w+(\[[^\n(]*=[^\n(]*?\])\s*[(:=]", b' ')]
    }

    fn declares<'t>(&self, source: &Source, node: Node<'t>) -> Vec<Declared<'t>> {
        let node = node.child_by_field_name("definition").unwrap_or(node);
        let named = |name: &str, kind| Declared::new(name, kind, !name.starts_with('_'));
        match node.kind() {
            "function_definition" => vec![named(source.field(node, "name"), Kind::Function)],
            "class_definition" => {
                vec![named(source.field(node, "name"), Kind::Type).holding(node.child_by_field_name("body"))]
            }
            "type_alias_statement" => {
                source.field(node, "left").split('[').take(1).map(|name| named(name, Kind::Type)).collect()
            }
            "expression_statement" => {
                let assignment = node.named_child(0).filter(|child| child.kind() == "assignment");
                let Some(left) = assignment.and_then(|it| it.child_by_field_name("left")) else {
                    return Vec::new();
                };
                let targets = if left.kind().contains("pattern") { named_children(left) } else { vec![left] };
                let names = targets.into_iter().filter(|target| target.kind() == "identifier");
                names.map(|name| named(source.text_of(name), Kind::Value)).collect()
            }
            "if_statement" if source.field(node, "condition").contains("__name__") => Vec::new(),
            "if_statement" | "try_statement" | "elif_clause" | "else_clause" | "except_clause" | "block" => {
                vec![transparent(node)]
            }
            _ => Vec::new(),
        }
    }

    fn embedded(&self, source: &Source) -> Vec<Embedded> {
        let mut found = doctests(source);
        for construct in source.constructs(source.root()) {
            if let Some(name) = test_name(source, &construct) {
                // Indentation has meaning here, and tokens leave it out.
                let content =
                    source.text_of(construct.node).lines().map(|line| line.trim_end().to_owned()).collect();
                found.push(Embedded {
                    content,
                    ..source.embed(Role::Test, format!("the test `{name}`"), &construct)
                });
            }
        }
        found
    }

    fn imports(&self, source: &Source) -> Option<Vec<String>> {
        let mut modules = Vec::new();
        let mut computed = false;
        walk(source.root(), |node| {
            let names = || {
                let names = fields(node, "name").into_iter();
                names.map(|name| source.text_of(name.child_by_field_name("name").unwrap_or(name)))
            };
            match node.kind() {
                "import_statement" => modules.extend(names().map(str::to_owned)),
                "import_from_statement" => {
                    let from = source.field(node, "module_name");
                    let dot = if from.ends_with('.') { "" } else { "." };
                    modules.push(from.to_owned());
                    modules.extend(names().map(|name| format!("{from}{dot}{name}")));
                }
                "identifier" => {
                    computed |=
                        listed("__import__ importlib runpy pkgutil pytest_plugins", source.text_of(node))
                }
                _ => {}
            }
            true
        });
        (!computed).then_some(modules)
    }

    fn imported<'t>(&self, source: &Source, node: Node<'t>) -> Option<Vec<Node<'t>>> {
        match node.kind() {
            "import_statement" => Some(Vec::new()),
            "import_from_statement" | "future_import_statement" => Some(fields(node, "name")),
            "expression_statement" => {
                let assignment = node.named_child(0).filter(|it| source.field(*it, "left") == "__all__")?;
                assignment
                    .child_by_field_name("right")
                    .filter(|it| listed("list tuple", it.kind()))
                    .map(named_children)
            }
            _ => None,
        }
    }
}

/// The name of a definition that is a test by both its name and what it does.
///
/// The name alone is not enough: `test_connection` is a fair name in production code.
fn test_name<'a>(source: &Source<'a>, construct: &Construct) -> Option<&'a str> {
    let definition = construct.node.child_by_field_name("definition").unwrap_or(construct.node);
    let name = source.field(definition, "name");
    let named_so = match definition.kind() {
        "function_definition" => name.starts_with("test_"),
        "class_definition" => {
            name.starts_with("Test") || source.field(definition, "superclasses").contains("TestCase")
        }
        _ => false,
    };
    let tokens = if named_so { source.tokens(construct.node) } else { return None };
    let has_case = tokens.windows(2).any(|pair| pair[0] == "def" && pair[1].starts_with("test"));
    (has_case && tokens.iter().any(|token| token.starts_with("assert") || *token == "pytest")).then_some(name)
}

/// The examples in docstrings. Each is known by its place in its docstring, since they share variables.
fn doctests(source: &Source) -> Vec<Embedded> {
    if !source.text.contains(">>>") {
        return Vec::new();
    }
    let symbols = source.symbols();
    let mut found = Vec::new();
    walk(source.root(), |node| {
        let Some(text) = docstring(source, node) else { return true };
        let range = source.range(node);
        let owner = symbols.iter().rfind(|symbol| symbol.range.contains(&range.start));
        let owner = owner.map_or("the module".to_owned(), |symbol| format!("`{}`", symbol.name));
        let mut examples: Vec<Vec<String>> = Vec::new();
        let mut margin = None;
        for line in text.lines().map(str::trim_end) {
            let indent = line.len() - line.trim_start().len();
            if line.trim_start().starts_with(">>>") {
                margin = Some(indent);
                examples.push(Vec::new());
            }
            margin = margin.filter(|_| !line.is_empty());
            if let (Some(margin), Some(example)) = (margin, examples.last_mut()) {
                example.push(line.get(margin.min(indent)..).unwrap_or(line).to_owned());
            }
        }
        found.extend(examples.into_iter().zip(1..).map(|(content, number)| Embedded {
            role: Role::Example,
            label: format!("example {number} in the docstring of {owner}"),
            content,
            range: range.clone(),
        }));
        false
    });
    found
}

/// The text between the quotes, if `node` is the string that opens a module or a body.
fn docstring<'a>(source: &Source<'a>, node: Node) -> Option<&'a str> {
    let string = node
        .named_child(0)
        .filter(|child| node.kind() == "expression_statement" && child.kind() == "string")?;
    let mut before = std::iter::successors(node.prev_named_sibling(), Node::prev_named_sibling);
    before
        .all(|node| node.is_extra())
        .then(|| string.named_child(1).map(|content| source.text_of(content)))?
}
