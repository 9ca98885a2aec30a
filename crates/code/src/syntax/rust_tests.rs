//! The tests inside a Rust file: test items, doctests, and whatever can change what they assert.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use tree_sitter::Node;

use super::{Construct, Embedded, Role, Source, is_comment, listed, named_children, qualified, rust};

/// Macros and attributes that tests take from the prelude, where any local name wins over them.
const PRELUDE: &str = "assert assert_eq assert_ne assert_matches debug_assert debug_assert_eq debug_assert_ne \
    panic unreachable matches vec format include include_str include_bytes test";

/// Attributes, by their last name, that make a function a test.
const TEST_ATTRIBUTES: &str = "test rstest test_case test_matrix quickcheck proptest wasm_bindgen_test";

/// Words after a code fence that leave it a doctest that runs or compiles.
const DOCTEST_WORDS: &str = "rust should_panic no_run compile_fail test_harness standalone_crate";

/// Owners are named by their last few hundred bytes, so that deep nesting stays cheap.
const MAX_OWNER: usize = 400;

pub(super) fn embedded(source: &Source) -> Vec<Embedded> {
    let mut found = Vec::new();
    let mut pending = vec![(source.root(), String::new())];
    while let Some((holder, owner)) = pending.pop() {
        let members = named_children(holder);
        let inner = |node: &Node| node.kind() == "inner_attribute_item";
        if members.iter().any(|node| inner(node) && only_under_test(&source.tokens(*node))) {
            found.push(source.embed(
                Role::Test,
                format!("the test module `{owner}`"),
                &Construct::bare(holder),
            ));
            continue;
        }
        let docs = members.iter().filter(|node| inner(node) || node.child_by_field_name("inner").is_some());
        found.extend(doctests(source, &docs.copied().collect::<Vec<_>>(), &owner));

        for construct in source.constructs(holder) {
            let name = match source.declares(construct.node).first() {
                Some(declared) if owner.len() < MAX_OWNER => qualified(&owner, &declared.name),
                _ => owner.clone(),
            };
            found.extend(doctests(source, &construct.lead, &name));
            if let Some((role, what)) = whole(source, &construct) {
                found.push(source.embed(role, describe(what, &name), &construct));
                continue;
            }
            let attributes = construct.lead.iter().chain([&construct.node]);
            for attribute in attributes.filter(|node| steers_tests(source, **node)) {
                let label = describe("the test-dependent attribute on", &name);
                found.push(source.embed(Role::Harness, label, &Construct::bare(*attribute)));
            }
            if construct.node.named_child_count() > 0
                && !matches!(construct.node.kind(), "token_tree" | "macro_rule")
            {
                pending.push((construct.node, name));
            }
        }
    }
    found.sort_by_key(|piece| piece.range.start);
    found
}

fn describe(what: &str, name: &str) -> String {
    if name.is_empty() { format!("{what} the file") } else { format!("{what} `{name}`") }
}

/// Why an item belongs to the tests as a whole, if it does.
fn whole(source: &Source, construct: &Construct) -> Option<(Role, &'static str)> {
    let node = construct.node;
    let attributes: Vec<_> =
        construct.lead.iter().filter(|n| !is_comment(**n)).map(|n| source.tokens(*n)).collect();
    let is_test_module = node.kind() == "mod_item" && source.field(node, "name") == "tests";
    if is_test_module || attributes.iter().any(|tokens| only_under_test(tokens) || marks_a_test(tokens)) {
        return Some((Role::Test, "the test code in"));
    }
    let redefines = match node.kind() {
        "macro_definition" => shadows(source.field(node, "name")),
        "function_item" => {
            shadows(source.field(node, "name"))
                && attributes.iter().flatten().any(|token| token.starts_with("proc_macro"))
        }
        "use_declaration" => {
            let tokens = source.tokens(node);
            tokens.windows(2).any(|pair| pair[0] == "as" && shadows(pair[1]))
                || rust::bound(source, node).iter().any(|name| name.contains("assert") && shadows(name))
        }
        "extern_crate_declaration" => listed("std core", source.field(node, "alias")),
        _ => false,
    };
    if redefines {
        return Some((Role::Harness, "a redefinition of a macro that tests rely on, in"));
    }
    within_macro(source, node)
}

fn shadows(name: &str) -> bool {
    listed(PRELUDE, name.trim_start_matches("r#"))
}

/// The grammar does not look inside macros, so their tokens are searched instead.
fn within_macro(source: &Source, node: Node) -> Option<(Role, &'static str)> {
    const REDEFINES: (Role, &str) = (Role::Harness, "a macro that can redefine those that tests rely on, in");
    let bare = node.child(0).filter(|_| node.kind() == "expression_statement").unwrap_or(node);
    if !matches!(bare.kind(), "macro_definition" | "macro_invocation" | "ERROR") {
        return None;
    }
    let tokens: Vec<_> =
        source.tokens(node).into_iter().filter(|t| !t.starts_with("//") && !t.starts_with("/*")).collect();
    (0..tokens.len()).find_map(|at| match &tokens[at..] {
        rest @ ["#", ..] if marks_a_test(rest) || only_under_test(rest) => {
            Some((Role::Test, "a macro that makes tests, in"))
        }
        ["cfg", "!", rest @ ..] if names_test(group(rest)) => Some((Role::Harness, "`cfg!(test)` in")),
        ["macro_rules", "!", name, ..] if shadows(name) || name.starts_with('$') => Some(REDEFINES),
        ["as", name, ";", ..] if shadows(name) => Some(REDEFINES),
        ["include", "!", _, file, ..] if hides_source(file) => {
            Some((Role::Harness, "code included from a file that is not `.rs`, in"))
        }
        _ => None,
    })
}

/// What stands between the brackets of the attribute that `tokens` start with.
fn attribute<'t, 'a>(tokens: &'t [&'a str]) -> &'t [&'a str] {
    match tokens {
        ["#", "!", rest @ ..] | ["#", rest @ ..] => group(rest),
        _ => &[],
    }
}

/// What stands in the brackets that `tokens` start with.
fn group<'t, 'a>(tokens: &'t [&'a str]) -> &'t [&'a str] {
    let mut depth = 0;
    let close = tokens.iter().position(|token| {
        depth += i32::from(matches!(*token, "(" | "[" | "{")) - i32::from(matches!(*token, ")" | "]" | "}"));
        depth <= 0
    });
    close.and_then(|close| tokens.get(1..close)).unwrap_or_default()
}

fn marks_a_test(tokens: &[&str]) -> bool {
    let path = attribute(tokens).iter().take_while(|token| !matches!(**token, "(" | "="));
    path.last().is_some_and(|name| listed(TEST_ATTRIBUTES, name.trim_start_matches("r#")))
}

fn only_under_test(tokens: &[&str]) -> bool {
    match attribute(tokens) {
        ["cfg", "(", "test" | "doctest", ")"] => true,
        ["cfg", "(", "all", rest @ ..] => {
            let terms = group(rest);
            terms.first() == Some(&"test") || terms.ends_with(&[",", "test"])
        }
        _ => false,
    }
}

fn names_test(tokens: &[&str]) -> bool {
    tokens.iter().any(|token| listed("test doctest", token.trim_start_matches("r#")))
}

/// Whether a string literal names a file that the gate would not read as Rust.
fn hides_source(literal: &str) -> bool {
    literal.contains('"') && !literal.trim_end_matches('#').ends_with(".rs\"")
}

/// Whether a node is an attribute that makes code differ under test, or changes how tests run.
fn steers_tests(source: &Source, node: Node) -> bool {
    if !node.kind().ends_with("attribute_item") {
        return false;
    }
    let tokens = source.tokens(node);
    let inside = attribute(&tokens);
    match inside {
        ["cfg_attr", "(", "test", ",", "derive" | "allow" | "expect", rest @ ..]
            if group(rest).len() + 3 == rest.len() =>
        {
            false
        }
        ["cfg" | "cfg_attr" | "doc", rest @ ..] if names_test(rest) => true,
        ["test_runner" | "reexport_test_harness_main", ..] => true,
        ["path" | "cfg_attr", ..] => inside.windows(3).any(|w| w[..2] == ["path", "="] && hides_source(w[2])),
        _ => false,
    }
}

/// The doctests in the comments and attributes that document `owner`.
fn doctests(source: &Source, lead: &[Node], owner: &str) -> Vec<Embedded> {
    let docs: Vec<Node> = lead.iter().filter_map(|node| node.child_by_field_name("doc")).collect();
    let (Some(first), Some(last)) = (docs.first().and_then(Node::parent), docs.last().and_then(Node::parent))
    else {
        return Vec::new();
    };
    let lines: Vec<&str> = docs
        .iter()
        .flat_map(|doc| {
            let text = source.text_of(*doc);
            let starred = text.trim_end().contains('\n');
            let text = if text.is_empty() { "\n" } else { text };
            text.lines()
                .map(move |line| line.trim_start().strip_prefix('*').filter(|_| starred).unwrap_or(line))
        })
        .collect();
    let indent = |line: &&str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let margin = lines.iter().filter(|line| !line.trim().is_empty()).map(indent).min().unwrap_or(0);
    let markdown: Vec<_> = lines.iter().map(|line| line.get(margin..).unwrap_or_default()).collect();

    // These can switch an example off, or swallow it in other text, without touching it.
    let conditions: Vec<String> = lead
        .iter()
        .filter(|node| !is_comment(**node))
        .map(|node| source.tokens(*node))
        .filter(|tokens| {
            let inside = attribute(tokens);
            inside.first() == Some(&"cfg") || inside.windows(2).any(|pair| pair == ["doc", "="])
        })
        .map(|tokens| tokens.concat())
        .collect();
    let piece = |example: Vec<String>| Embedded {
        role: Role::Example,
        label: describe("a doctest of", owner),
        content: [conditions.clone(), example].concat(),
        range: first.start_byte()
            ..first.start_byte().max(last.start_byte() + source.text_of(last).trim_end().len()),
    };
    examples(&markdown.join("\n")).into_iter().map(piece).collect()
}

/// The code blocks of some Markdown that rustdoc would test: for each, its fence's words and its lines.
pub(crate) fn examples(markdown: &str) -> Vec<Vec<String>> {
    let mut examples = Vec::new();
    let mut open: Option<String> = None;
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)) => open = Some(String::new()),
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                let words: Vec<_> = info.split([',', ' ', '\t']).filter(|word| !word.is_empty()).collect();
                let known = |word: &&str| listed(DOCTEST_WORDS, word) || word.starts_with("edition");
                let runs = !words.contains(&"ignore") && (words.is_empty() || words.iter().any(known));
                open = runs.then(|| if words == ["rust"] { String::new() } else { format!("{info}\n") });
            }
            Event::Text(text) => open.iter_mut().for_each(|example| example.push_str(&text)),
            Event::End(TagEnd::CodeBlock) => {
                examples
                    .extend(open.take().map(|text| text.lines().map(|l| l.trim_end().to_owned()).collect()));
            }
            _ => {}
        }
    }
    examples
}
