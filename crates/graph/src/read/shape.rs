//! The shorthand for types: `string`, `[T]`, a map, `a | b` and `T | null`.

use super::Reader;
use crate::defect::{Code, Source, Span, suggest};
use crate::yaml::{Shape, Tree, load};
use crate::{Schema, Type};

const NAMED: [(&str, Type); 5] = [
    ("string", Type::String),
    ("integer", Type::Integer),
    ("number", Type::Number),
    ("boolean", Type::Boolean),
    ("any", Type::Any),
];

struct Wrong {
    span: Span,
    message: String,
    help: String,
}

impl Reader<'_, '_> {
    pub(super) fn shape(&mut self, tree: &Tree) -> Type {
        let mut wrong = Vec::new();
        let shape = shape(tree, &mut wrong);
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
        if of_model && self.report.defects.len() == before && shape.parts().any(|part| *part == Type::Any) {
            let defect =
                self.report.add(Code::BadSchema, &tree.span, "providers cannot enforce the type `any`");
            defect.help("give every part of a model's output a type");
        }
        Some(shape.into())
    }
}

fn shape(tree: &Tree, wrong: &mut Vec<Wrong>) -> Type {
    let (message, help) = match tree.shape() {
        Shape::Map(entries) => {
            return Type::object(entries.iter().map(|entry| (entry.name(), shape(&entry.value, wrong))));
        }
        Shape::List(items) => match &items[..] {
            [element] => return shape(element, wrong).list(),
            _ => (
                "a list type names one type".into(),
                "write `[string]` for a list, or `a | b` for a choice".into(),
            ),
        },
        Shape::Scalar { text, .. } => match union(text) {
            Ok(shape) => return shape,
            Err(problem) => problem,
        },
    };
    wrong.push(Wrong { span: tree.span.clone(), message, help });
    Type::Any
}

/// A type that is written as text. It fails with a message and a fix.
fn union(text: &str) -> Result<Type, (String, String)> {
    let text = text.trim();
    if text.starts_with(['[', '{']) {
        return bracketed(text);
    }
    let (nulls, parts): (Vec<_>, Vec<_>) = text.split('|').map(str::trim).partition(|part| *part == "null");
    let named = |part: &str| NAMED.into_iter().find(|(name, _)| *name == part).map(|(_, shape)| shape);
    let shape = match parts[..] {
        [] | [""] => return Err(("a type is missing here".into(), suggest("", NAMED.map(|(name, _)| name)))),
        [only] => named(only).ok_or_else(|| {
            (format!("there is no type `{only}`"), suggest(only, NAMED.map(|(name, _)| name)))
        })?,
        _ if parts
            .iter()
            .any(|part| part.is_empty() || named(part).is_some_and(|shape| shape != Type::Any)) =>
        {
            let help = "`|` joins words into a choice, as in `low | high`, or adds `null` to one type";
            return Err((format!("`{text}` is not a type"), help.into()));
        }
        _ => Type::one_of(parts.into_iter().collect::<indexmap::IndexSet<_>>()),
    };
    Ok(if nulls.is_empty() { shape } else { shape.nullable() })
}

/// `"[string] | null"`: YAML can only hold a list or map beside `| null` as text.
fn bracketed(text: &str) -> Result<Type, (String, String)> {
    let inner = text.strip_suffix("null").and_then(|rest| rest.trim_end().strip_suffix('|'));
    let Ok(tree) = load(&Source::new("", inner.unwrap_or(text))) else {
        return Err((format!("`{text}` is not a type"), "write it like `\"[string] | null\"`".into()));
    };
    let mut wrong = Vec::new();
    let shape = shape(&tree, &mut wrong);
    match wrong.into_iter().next() {
        Some(Wrong { message, help, .. }) => Err((message, help)),
        None => Ok(if inner.is_some() { shape.nullable() } else { shape }),
    }
}
