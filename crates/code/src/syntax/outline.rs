//! The symbols of a file: what each language declares, with names qualified and extents found.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use tree_sitter::Node;

use super::{Source, is_comment, named_children, qualified};
use crate::suite::title;

/// Symbols nested deeper than this are part of the one that holds them.
const MAX_DEPTH: usize = 32;

/// A named definition in a source file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    /// Its name within the file, after those of the symbols that hold it: `Stack::push`.
    pub name: String,
    pub kind: Kind,
    /// Whether code outside its module or package may use it.
    pub public: bool,
    /// Its bytes, with its attributes and the comments above it.
    pub range: Range<usize>,
    /// The line on which the definition itself starts, from 1.
    pub line: usize,
}

impl Symbol {
    /// The function or call among a file's `symbols` that plainly declares the test called `name`.
    pub(crate) fn of_test<'s>(symbols: &'s [Self], name: &str) -> Option<&'s Self> {
        let title = title(name);
        let has_title =
            |own: &str| own.strip_suffix(title).is_some_and(|it| it.is_empty() || it.ends_with("::"));
        let closeness = |own: &str| (own.split("::").all(|owner| name.contains(owner)), own.len());
        symbols.iter().filter(|symbol| has_title(&symbol.name)).max_by_key(|symbol| closeness(&symbol.name))
    }
}

/// What a symbol is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Function,
    Method,
    /// A class, struct, enum, trait, interface or alias.
    Type,
    /// A constant, variable or property.
    Value,
    Module,
    Macro,
    /// A name that the file takes from elsewhere and offers again.
    Export,
    /// A test, or a group of them, that a call such as `test("name", ...)` declares.
    Test,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// What a language says that one node declares.
pub(crate) struct Declared<'t> {
    pub name: String,
    /// None for a block that only lends its name to its members, such as Rust's `impl`.
    pub kind: Option<Kind>,
    pub public: bool,
    /// The node that holds its members.
    pub body: Option<Node<'t>>,
    /// Whether its members are as public as it is, whatever they say.
    pub open: bool,
}

impl<'t> Declared<'t> {
    pub(super) fn new(name: &str, kind: Kind, public: bool) -> Self {
        Self { name: name.to_owned(), kind: Some(kind), public, body: None, open: false }
    }

    pub(super) fn holding(self, body: Option<Node<'t>>) -> Self {
        Self { body, ..self }
    }
}

/// A node with the attributes and comments that lead up to it.
pub(crate) struct Construct<'t> {
    pub lead: Vec<Node<'t>>,
    pub node: Node<'t>,
}

impl<'t> Construct<'t> {
    pub(super) fn bare(node: Node<'t>) -> Self {
        Self { lead: Vec::new(), node }
    }

    pub(crate) fn range(&self, source: &Source) -> Range<usize> {
        self.lead.first().unwrap_or(&self.node).start_byte()..source.range(self.node).end
    }
}

impl Source<'_> {
    /// The members of a node. A comment that leads nothing is left out.
    pub(crate) fn constructs<'t>(&self, holder: Node<'t>) -> Vec<Construct<'t>> {
        let mut constructs = Vec::new();
        let mut lead: Vec<Node> = Vec::new();
        // Whether the lead binds to the next construct even across blank lines.
        let mut bound = false;
        for node in named_children(holder) {
            if !bound && lead.last().is_some_and(|last| self.apart(*last, node)) {
                lead.clear();
            }
            let binds = matches!(node.kind(), "attribute_item" | "decorator")
                || is_comment(node) && node.child_by_field_name("outer").is_some();
            if binds || is_comment(node) && (bound || self.heads_a_line(node)) {
                bound |= binds;
                lead.push(node);
            } else if !is_comment(node) {
                constructs.push(Construct { lead: std::mem::take(&mut lead), node });
                bound = false;
            }
        }
        constructs
    }

    /// Whether a comment is about what follows it, not about its own line or the whole module.
    fn heads_a_line(&self, comment: Node) -> bool {
        let before = self.text.get(..comment.start_byte()).unwrap_or_default().trim_end_matches([' ', '\t']);
        (before.is_empty() || before.ends_with('\n')) && comment.child_by_field_name("inner").is_none()
    }

    fn apart(&self, first: Node, second: Node) -> bool {
        let end = first.start_byte() + self.text_of(first).trim_end().len();
        self.text.get(end..second.start_byte()).is_some_and(|gap| gap.matches('\n').count() > 1)
    }

    /// What one member of a file or body declares.
    pub(crate) fn declares<'t>(&self, node: Node<'t>) -> Vec<Declared<'t>> {
        self.language.declares(self, node)
    }

    /// Every symbol, in text order, each before its members.
    pub(crate) fn symbols(&self) -> Vec<Symbol> {
        let file = Declared::new("", Kind::Module, true).holding(Some(self.root()));
        let mut symbols = Vec::new();
        self.members(&file, 0, &mut symbols);
        symbols
    }

    fn members(&self, owner: &Declared, depth: usize, symbols: &mut Vec<Symbol>) {
        let Some(body) = owner.body.filter(|_| depth < MAX_DEPTH) else { return };
        let in_type = !owner.name.is_empty() && matches!(owner.kind, Some(Kind::Type) | None);
        for construct in self.constructs(body) {
            for mut member in self.declares(construct.node) {
                member.public = owner.public && (member.public || owner.open);
                if member.name.is_empty() {
                    (member.name, member.kind) = (owner.name.clone(), owner.kind);
                } else {
                    member.name = qualified(&owner.name, &member.name);
                    symbols.extend(member.kind.map(|kind| Symbol {
                        name: member.name.clone(),
                        kind: if in_type && kind == Kind::Function { Kind::Method } else { kind },
                        public: member.public,
                        range: construct.range(self),
                        line: construct.node.start_position().row + 1,
                    }));
                }
                self.members(&member, depth + 1, symbols);
            }
        }
    }
}

/// A block without a name, whose members belong to whatever holds it.
pub(super) fn transparent(body: Node) -> Declared {
    Declared::new("", Kind::Module, true).holding(Some(body))
}
