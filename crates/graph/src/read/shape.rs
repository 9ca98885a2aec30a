//! The shorthand for types: `string`, `[T]`, a map, `a | b` and `T | null`.

use indexmap::IndexSet;

use super::Reader;
use crate::defect::{Code, Span, suggest};
use crate::limits::MAX_DEPTH;
use crate::yaml::{Shape, Tree, load_embedded};
use crate::{Schema, Type};

struct Wrong {
    span: Span,
    message: String,
    help: String,
}

impl Reader<'_, '_> {
    pub(super) fn shape(&mut self, tree: &Tree) -> Type {
        let mut wrong = Vec::new();
        let shape = shape(tree, 0, &mut wrong);
        for Wrong { span, message, help } in wrong {
            self.report.add(Code::BadType, &span, message).help(help);
        }
        shape
    }

    /// A node's `output` or `schema`. A model's must be one that providers can enforce.
    pub(super) fn output(&mut self, node: &Tree, of_model: bool) -> Option<Schema> {
        let Some(tree) = node.get("output") else {
            return node.get("schema").map(|tree| self.json_schema(tree));
        };
        if let Some(schema) = node.key("schema") {
            let defect = self.report.add(Code::Duplicate, schema, "this node has both `output` and `schema`");
            defect.help("they say the same thing in two notations; keep one");
        }
        let before = self.report.defects.len();
        let shape = self.shape(tree);
        if of_model
            && self.report.defects.len() == before
            && shape.parts().any(|(part, _)| *part == Type::Any)
        {
            let defect =
                self.report.add(Code::BadSchema, &tree.span, "providers cannot enforce the type `any`");
            defect.help("give every part of a model's output a type");
        }
        Some(shape.into())
    }
}

fn shape(tree: &Tree, depth: usize, wrong: &mut Vec<Wrong>) -> Type {
    let (message, help) = match tree.shape() {
        // The file's own limit does not see into text.
        _ if depth > MAX_DEPTH => {
            (format!("this type is nested deeper than the limit of {MAX_DEPTH}"), "flatten it".into())
        }
        Shape::Map(entries) => {
            return Type::object(
                entries.iter().map(|entry| (entry.name(), shape(&entry.value, depth + 1, wrong))),
            );
        }
        Shape::List(items) => match &items[..] {
            [element] => return shape(element, depth + 1, wrong).list(),
            _ => (
                "a list type names one type".into(),
                "write `[string]` for a list, or `a | b` for a choice".into(),
            ),
        },
        Shape::Scalar { text, .. } => match union(text.trim(), depth) {
            Ok(shape) => return shape,
            Err(problem) => problem,
        },
    };
    wrong.push(Wrong { span: tree.span.clone(), message, help });
    Type::Any
}

/// A type that is written as text. It fails with a message and a fix.
fn union(text: &str, depth: usize) -> Result<Type, (String, String)> {
    if text.starts_with(['[', '{']) {
        return bracketed(text, depth);
    }
    let wrong = || {
        let help = "`|` joins words into a choice, as in `low | high`, or adds `null` to one type";
        (format!("`{text}` is not a type"), help.to_owned())
    };
    let names = Type::NAMED.map(|(name, _)| name);
    let named = |word: &str| Type::NAMED.into_iter().find(|(name, _)| *name == word).map(|(_, shape)| shape);
    let (nulls, alternatives): (Vec<_>, Vec<_>) =
        split(text).ok_or_else(wrong)?.into_iter().partition(|it| *it == Alternative::Bare("null"));
    let shape = match alternatives[..] {
        [] | [Alternative::Bare("")] => return Err(("a type is missing here".into(), suggest("", names))),
        [Alternative::Bare(only)] => {
            named(only).ok_or_else(|| (format!("there is no type `{only}`"), suggest(only, names)))?
        }
        _ => {
            let words = alternatives.into_iter().map(|it| match it {
                Alternative::Quoted(word) => Ok(word),
                Alternative::Bare(word)
                    if word.is_empty() || named(word).is_some_and(|it| it != Type::Any) =>
                {
                    Err(wrong())
                }
                Alternative::Bare(word) => Ok(word.to_owned()),
            });
            Type::one_of(words.collect::<Result<IndexSet<_>, _>>()?)
        }
    };
    Ok(if nulls.is_empty() { shape } else { shape.nullable() })
}

/// What stands between two `|`.
#[derive(PartialEq)]
enum Alternative<'a> {
    Bare(&'a str),
    /// A JSON string, which is a word whatever it holds.
    Quoted(String),
}

fn split(mut rest: &str) -> Option<Vec<Alternative<'_>>> {
    let mut alternatives = Vec::new();
    loop {
        rest = rest.trim_start();
        let end = if rest.starts_with('"') {
            let mut strings = serde_json::Deserializer::from_str(rest).into_iter();
            alternatives.push(Alternative::Quoted(strings.next()?.ok()?));
            strings.byte_offset()
        } else {
            let word = rest.split('|').next()?;
            alternatives.push(Alternative::Bare(word.trim_end()));
            word.len()
        };
        match rest[end..].trim_start() {
            "" => return Some(alternatives),
            after => rest = after.strip_prefix('|')?,
        }
    }
}

/// `"[string] | null"`: YAML can only hold a list or map beside `| null` as text.
fn bracketed(text: &str, depth: usize) -> Result<Type, (String, String)> {
    let inner = text.strip_suffix("null").and_then(|rest| rest.trim_end().strip_suffix('|'));
    let Some(tree) = load_embedded(inner.unwrap_or(text)) else {
        return Err((format!("`{text}` is not a type"), "write it like `\"[string] | null\"`".into()));
    };
    let mut wrong = Vec::new();
    let shape = shape(&tree, depth, &mut wrong);
    match wrong.into_iter().next() {
        Some(Wrong { message, help, .. }) => Err((message, help)),
        None => Ok(if inner.is_some() { shape.nullable() } else { shape }),
    }
}
