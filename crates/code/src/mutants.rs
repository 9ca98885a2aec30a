//! Small faults to plant in the lines that a change wrote. Tests that mean something notice each one.

use std::ops::Range;

use tree_sitter::Node;

use crate::syntax::{Family, Role, Source, children, listed, walk};
use crate::text::{hunks, splice};

/// Each operator, and the one that takes its place.
const SWAPS: &str = "+:- -:+ *:/ /:* //:* %:* <:<= <=:< >:>= >=:> ==:!= !=:== ===:!== !==:=== &&:|| ||:&& and:or or:and \
    +=:-= -=:+= *=:/= /=:*= &:| |:& <<:>> >>:<< ++:-- --:++ ..:..= ..=:..";

/// The kinds of node, over all the grammars, that apply an operator.
const OPERATIONS: &str = "binary_expression binary_operator boolean_operator comparison_operator compound_assignment_expr \
    augmented_assignment augmented_assignment_expression assignment_statement update_expression inc_statement \
    dec_statement range_expression";

/// Kinds of node that nothing executes.
const INERT: &str = "type type_annotation type_arguments type_parameters array_type type_alias_declaration \
    interface_declaration attribute_item inner_attribute_item token_tree macro_definition";

/// One fault in one file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mutant {
    /// From 1.
    pub line: usize,
    /// What was done, such as "`<` became `<=`".
    pub description: String,
    range: Range<usize>,
    replacement: String,
}

impl Mutant {
    /// The file's text with the fault in it. `text` is the one that the mutant was made from.
    pub fn apply(&self, text: &str) -> String {
        splice(text, [(self.range.clone(), self.replacement.as_str())])
    }
}

/// The mutants for the lines of `new` that are not in `old`, in text order. Tests in the file get none.
pub fn mutants(path: &str, old: Option<&str>, new: &str) -> Vec<Mutant> {
    let Some(source) = Source::parse(path, new) else { return Vec::new() };
    let written = hunks(old.unwrap_or_default(), new);
    let next_hunk = |at: usize| written.get(written.partition_point(|hunk| hunk.new.end <= at));
    let tests: Vec<_> = source.embedded().into_iter().filter(|piece| piece.role != Role::Example).collect();
    let mut mutants = Vec::new();
    walk(source.root(), |node| {
        let range = source.range(node);
        if next_hunk(range.start).is_none_or(|hunk| range.end <= hunk.new.start)
            || tests.iter().any(|test| test.range.start <= range.start && range.end <= test.range.end)
            || node.is_named() && listed(INERT, node.kind())
        {
            return false;
        }
        for (target, replacement) in faults(&source, node) {
            let range = source.range(target);
            if next_hunk(range.start).is_some_and(|hunk| hunk.new.contains(&range.start)) {
                let was = brief(source.text_of(target));
                let description = match replacement.as_str() {
                    "" | ";" | "pass" => format!("`{was}` was removed"),
                    other => format!("`{was}` became `{}`", brief(other)),
                };
                mutants.push(Mutant {
                    line: target.start_position().row + 1,
                    description,
                    range,
                    replacement,
                });
            }
        }
        true
    });
    mutants.sort_by_key(|mutant| mutant.range.start);
    mutants
}

/// The faults that suit `node`: what to replace, and with what.
fn faults<'t>(source: &Source, node: Node<'t>) -> Vec<(Node<'t>, String)> {
    let text = source.text_of(node);
    let python = source.family == Family::Python;
    let one = |target: Option<Node<'t>>, replacement: &str| {
        Vec::from_iter(target.map(|it| (it, replacement.to_owned())))
    };
    match node.kind() {
        kind if listed(OPERATIONS, kind) => {
            // A range without an end cannot include it.
            let open = kind == "range_expression" && node.named_child_count() < 2;
            let operators = children(node).into_iter().filter(|child| !child.is_named() && !open);
            operators.filter_map(|operator| Some((operator, swapped(operator.kind())?.to_owned()))).collect()
        }
        "true" | "false" | "boolean_literal" if node.is_named() => {
            let opposites = [("true", "false"), ("false", "true"), ("True", "False"), ("False", "True")];
            opposites
                .iter()
                .filter(|(word, _)| *word == text)
                .map(|(_, other)| (node, (*other).to_owned()))
                .collect()
        }
        "integer" | "integer_literal" | "int_literal" | "number" => {
            // `pair.0` names a field.
            let is_field = source.text[..node.start_byte()].ends_with('.')
                && !source.text[..node.start_byte()].ends_with("..");
            Vec::from_iter(
                text.parse::<u32>()
                    .ok()
                    .filter(|_| !is_field)
                    .map(|value| (node, (u64::from(value) + 1).to_string())),
            )
        }
        "unary_expression" | "unary_operator" | "not_operator" => {
            one(node.child(0).filter(|operator| listed("! - not", operator.kind())), "")
        }
        "if_statement" | "if_expression" | "elif_clause" | "ternary_expression" => {
            let Some(condition) =
                node.child_by_field_name("condition").filter(|it| !it.kind().starts_with("let_"))
            else {
                return Vec::new();
            };
            let written = source.text_of(condition);
            vec![(
                condition,
                match source.family {
                    Family::Python => format!("not ({written})"),
                    Family::Script => format!("(!({written}))"),
                    Family::Rust | Family::Go => format!("!({written})"),
                },
            )]
        }
        "expression_statement"
            if node.named_child(0).is_some_and(|it| listed("call call_expression", it.kind())) =>
        {
            one(
                Some(node),
                if python {
                    "pass"
                } else if text.ends_with(';') {
                    ";"
                } else {
                    ""
                },
            )
        }
        // A typed language would only fail to compile.
        "return_statement" if python || source.family == Family::Script => {
            let value =
                node.named_child(0).filter(|it| !listed("none undefined null true false comment", it.kind()));
            one(value, if python { "None" } else { "undefined" })
        }
        _ => Vec::new(),
    }
}

fn swapped(operator: &str) -> Option<&'static str> {
    let words = [("in", "not in"), ("not in", "in"), ("is", "is not"), ("is not", "is")];
    let mut swaps = SWAPS.split_ascii_whitespace().filter_map(|pair| pair.split_once(':')).chain(words);
    swaps.find(|(from, _)| *from == operator).map(|(_, to)| to)
}

/// The start of some code, on one line.
fn brief(code: &str) -> String {
    const MAX_CHARS: usize = 48;
    let line = code.split_whitespace().collect::<Vec<_>>().join(" ");
    line.char_indices().nth(MAX_CHARS).map_or_else(|| line.clone(), |(end, _)| format!("{}...", &line[..end]))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Describes the mutants, having checked that each changes the file and still parses.
    fn described(path: &str, old: &str, new: &str) -> String {
        let describe = |mutant: &Mutant| {
            let text = mutant.apply(new);
            assert_ne!(text, new);
            assert_eq!(Source::parse(path, &text).unwrap().error_line(), None, "{text}");
            format!("{}: {}\n", mutant.line, mutant.description)
        };
        mutants(path, Some(old), new).iter().map(describe).collect()
    }

    #[test]
    fn only_changed_code_is_mutated() {
        let old = "fn a() -> u8 { 1 + 2 }\n";
        let new = format!(
            "{old}fn b(p: ([u8; 4], bool)) -> bool {{ p.0[3..].len() < 2 && !p.1 }}\n#[test]\nfn t() {{ a() + 1; }}\n"
        );
        insta::assert_snapshot!(described("a.rs", old, &new), @r"
        2: `3` became `4`
        2: `<` became `<=`
        2: `2` became `3`
        2: `&&` became `||`
        2: `!` was removed
        ");
    }

    #[test]
    fn each_language_has_mutants() {
        let all = [
            described(
                "a.py",
                "",
                "def f(a: Literal[1]):\n    if a not in b:\n        log(a)\n    return True\n",
            ),
            described(
                "a.ts",
                "",
                "function f(a: 1 | 2): number {\n  if (a === b) g(a);\n  return a * c;\n}\n",
            ),
            described("a.js", "", "const f = (a) => a ? -b : false;\n"),
            described(
                "a.go",
                "",
                "package a\nfunc F(a int) int {\n\tif a >= b {\n\t\ta++\n\t}\n\treturn a\n}\n",
            ),
        ];
        insta::assert_snapshot!(all.join("--\n"), @r"
        2: `a not in b` became `not (a not in b)`
        2: `not in` became `in`
        3: `log(a)` was removed
        4: `True` became `False`
        --
        2: `(a === b)` became `(!((a === b)))`
        2: `===` became `!==`
        2: `g(a);` was removed
        3: `a * c` became `undefined`
        3: `*` became `/`
        --
        1: `a` became `(!(a))`
        1: `-` was removed
        1: `false` became `true`
        --
        3: `a >= b` became `!(a >= b)`
        3: `>=` became `>`
        4: `++` became `--`
        ");
    }
}
