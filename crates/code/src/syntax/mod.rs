//! Parsed source files, and the one interface behind which each language sits.
//!
//! Parsing never fails: a file with errors still gives what could be read, and says where it broke.
//! Nothing here recurses on the depth of a file, so no input can overflow the stack.

mod go;
mod outline;
mod python;
mod remembered;
mod rust;
mod rust_tests;
mod script;

use std::ops::Range;

use regex::bytes::RegexBuilder;
use tree_sitter::{Node, Parser, Tree};

pub(crate) use outline::{Construct, Declared};
pub use outline::{Kind, Symbol};
pub(crate) use remembered::Remembered;
pub(crate) use rust_tests::examples as rust_examples;

/// The most that is parsed of one file, in MiB. Its tree takes many times as much.
pub const SIZE_LIMIT_MIB: usize = 4;

/// The extensions of source files, whether or not pawl reads their symbols.
pub(crate) const EXTENSIONS: &str =
    "rs py go js jsx mjs cjs ts tsx mts cts java kt rb php cs c cc cpp swift ex scala sh";

/// Whether `path` names a source file, in any common language.
pub fn is_source(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, extension)| listed(EXTENSIONS, extension))
}

pub(crate) fn is_too_large(text: &str) -> bool {
    text.len() > SIZE_LIMIT_MIB << 20
}

/// What pawl needs to know about one programming language.
pub(crate) trait Language: Sync {
    fn grammar(&self) -> tree_sitter::Language;

    /// Valid syntax that the grammar lacks: a pattern, and a byte to write over its first group.
    fn gaps(&self) -> &'static [(&'static str, u8)];

    /// The symbols that a member of a file, or of another symbol's body, declares.
    fn declares<'t>(&self, source: &Source, node: Node<'t>) -> Vec<Declared<'t>>;

    /// The parts of a file that are tests, or that decide how tests judge.
    fn embedded(&self, source: &Source) -> Vec<Embedded>;

    /// The modules that a file loads. None if it loads one by a name that it computes.
    fn imports(&self, source: &Source) -> Option<Vec<String>>;

    /// The entries in the list of an import or re-export, if `node` is one. It may have no list.
    fn imported<'t>(&self, source: &Source, node: Node<'t>) -> Option<Vec<Node<'t>>>;
}

/// The languages that have symbols.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    Rust,
    Python,
    /// TypeScript and JavaScript.
    Script,
    Go,
}

impl Family {
    pub(crate) fn of(path: &str) -> Option<Self> {
        language(path).map(|(family, _)| family)
    }
}

fn language(path: &str) -> Option<(Family, &'static dyn Language)> {
    Some(match path.rsplit_once('.')?.1 {
        "rs" => (Family::Rust, &rust::Rust),
        "py" | "pyi" => (Family::Python, &python::Python),
        "ts" | "mts" | "cts" => (Family::Script, &script::Grammar::TypeScript),
        "tsx" => (Family::Script, &script::Grammar::Tsx),
        "js" | "mjs" | "cjs" | "jsx" => (Family::Script, &script::Grammar::JavaScript),
        "go" => (Family::Go, &go::Go),
        _ => return None,
    })
}

/// A piece of a source file that belongs to its tests.
#[derive(Debug)]
pub(crate) struct Embedded {
    pub role: Role,
    /// What it is and where, in words that survive edits to it and around it.
    pub label: String,
    /// Its meaning, without its layout.
    pub content: Vec<String>,
    pub range: Range<usize>,
}

/// What an [`Embedded`] piece does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Test,
    /// An example in documentation that a runner can execute.
    Example,
    /// Changes what tests mean, or acts differently under test.
    Harness,
}

/// A parsed file.
pub(crate) struct Source<'a> {
    pub text: &'a str,
    pub family: Family,
    language: &'static dyn Language,
    tree: Tree,
    /// What was blanked out so that the file parses, in text order. The tree has no token for it.
    gaps: Vec<Range<usize>>,
}

impl<'a> Source<'a> {
    /// None for a language without symbols, and past [`SIZE_LIMIT_MIB`].
    pub(crate) fn parse(path: &str, text: &'a str) -> Option<Self> {
        let (family, language) = language(path).filter(|_| !is_too_large(text))?;
        let mut parser = Parser::new();
        parser.set_language(&language.grammar()).ok()?;
        let tree = parser.parse(text, None)?;
        let mended = tree.root_node().has_error().then(|| parse_around_gaps(&mut parser, language, text));
        let (tree, gaps) = mended.flatten().unwrap_or((tree, Vec::new()));
        Some(Self { text, family, language, tree, gaps })
    }

    pub(crate) fn root(&self) -> Node<'_> {
        self.tree.root_node()
    }

    /// The first line that does not parse.
    pub(crate) fn error_line(&self) -> Option<usize> {
        let mut node = Some(self.root()).filter(Node::has_error)?;
        while let Some(child) = children(node).into_iter().find(Node::has_error) {
            node = child;
        }
        Some(node.start_position().row + 1)
    }

    pub(crate) fn embedded(&self) -> Vec<Embedded> {
        self.language.embedded(self)
    }

    pub(crate) fn imports(&self) -> Option<Vec<String>> {
        self.language.imports(self)
    }

    pub(crate) fn imported<'t>(&self, node: Node<'t>) -> Option<Vec<Node<'t>>> {
        self.language.imported(self, node)
    }

    /// Where a node is in the text.
    pub(crate) fn range(&self, node: Node) -> Range<usize> {
        node.start_byte().min(self.text.len())..node.end_byte().min(self.text.len())
    }

    pub(crate) fn text_of(&self, node: Node) -> &'a str {
        self.text.get(self.range(node)).unwrap_or_default()
    }

    /// The text of one of a node's fields, or nothing.
    pub(crate) fn field(&self, node: Node, name: &str) -> &'a str {
        node.child_by_field_name(name).map_or("", |child| self.text_of(child))
    }

    /// A node's tokens, the same however a formatter lays it out. A string or comment is one token.
    pub(crate) fn tokens(&self, node: Node) -> Vec<&'a str> {
        let mut tokens = Vec::new();
        walk(node, |node| {
            if node.child_count() > 0 && !is_string(node) && !is_comment(node) {
                return true;
            }
            let token = self.text_of(node).trim_end();
            if matches!(token, ")" | "]" | "}") && tokens.last() == Some(&",") {
                tokens.pop();
            }
            tokens.push(token);
            false
        });
        tokens
    }

    /// A construct, as a piece of the tests.
    fn embed(&self, role: Role, label: String, construct: &Construct) -> Embedded {
        let nodes = construct.lead.iter().filter(|node| !is_comment(**node)).chain([&construct.node]);
        let range = construct.range(self);
        let gaps = &self.gaps[self.gaps.partition_point(|gap| gap.start < range.start)..];
        let gaps =
            gaps.iter().take_while(|gap| gap.start < range.end).filter_map(|gap| self.text.get(gap.clone()));
        let content = nodes.flat_map(|node| self.tokens(*node)).chain(gaps).map(|t| t.replace("\r\n", "\n"));
        Embedded { role, label, content: content.collect(), range }
    }
}

/// Parses again with the grammar's known gaps written over, and says where that was. Offsets stay as they are.
fn parse_around_gaps(
    parser: &mut Parser,
    language: &dyn Language,
    text: &str,
) -> Option<(Tree, Vec<Range<usize>>)> {
    // Go's grammar needs the last line to end.
    let (mut masked, mut gaps) = (format!("{text}\n").into_bytes(), Vec::new());
    for (pattern, fill) in language.gaps() {
        for found in RegexBuilder::new(pattern).unicode(false).build().ok()?.captures_iter(text.as_bytes()) {
            let gap = found.get(1)?.range();
            masked[gap.clone()].fill(*fill);
            // Any other byte becomes a token, whose text is then read from the file itself.
            gaps.extend((*fill == b' ').then_some(gap));
        }
    }
    gaps.sort_by_key(|gap| gap.start);
    Some((parser.parse(&masked, None).filter(|tree| !tree.root_node().has_error())?, gaps))
}

/// Visits `node` and all below it in text order. `visit` says whether to enter a node.
pub(crate) fn walk<'t>(node: Node<'t>, mut visit: impl FnMut(Node<'t>) -> bool) {
    let mut cursor = node.walk();
    loop {
        if visit(cursor.node()) && cursor.goto_first_child() {
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return;
            }
        }
    }
}

pub(crate) fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).collect()
}

pub(crate) fn named_children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}

fn fields<'t>(node: Node<'t>, name: &str) -> Vec<Node<'t>> {
    node.children_by_field_name(name, &mut node.walk()).collect()
}

pub(crate) fn is_comment(node: Node) -> bool {
    node.kind().ends_with("comment")
}

pub(crate) fn is_string(node: Node) -> bool {
    node.is_named() && (node.kind().ends_with("string") || node.kind().ends_with("string_literal"))
}

/// Whether `word` is in a list that white space separates.
pub(crate) fn listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|entry| entry == word)
}

/// `name` as a member of `owner`, which is empty at the top of a file.
fn qualified(owner: &str, name: &str) -> String {
    if owner.is_empty() { name.to_owned() } else { format!("{owner}::{name}") }
}
