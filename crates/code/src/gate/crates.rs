//! Finds the files that are tests only because another file of their Rust crate says so.

use crate::syntax::{Role, Source};
use crate::tree::{after, ancestors, join, split, text_of};
use crate::{Change, Tree};

/// Whether a Rust file is declared, itself or through a parent, by a `#[cfg(test)] mod`.
pub(super) fn is_test_module(change: &Change, before: &dyn Tree, changes: &[Change]) -> bool {
    let path = change.path.as_str();
    // A file that exists cannot stop being a test by the same diff that edits it.
    let read = |parent: &str| {
        if change.old.is_some() { before.file(parent) } else { after(before, changes, parent) }
    };
    let module = path.strip_suffix("/mod.rs").or_else(|| path.strip_suffix(".rs")).unwrap_or(path);
    std::iter::once(module).chain(ancestors(module)).filter(|module| !module.is_empty()).map(split).any(
        |(folder, name)| {
            let mut parents = vec![format!("{folder}.rs")];
            parents.extend(["mod.rs", "lib.rs", "main.rs"].iter().filter_map(|file| join(folder, file)));
            // `parser.rs` may name `parser_tests.rs` with `#[path]`.
            parents.extend(name.rsplit_once('_').and_then(|(stem, _)| join(folder, &format!("{stem}.rs"))));
            parents
                .iter()
                .any(|parent| declares(parent, &text_of(read(parent).as_ref()), name, split(path).1))
        },
    )
}

fn declares(parent: &str, text: &str, module: &str, file: &str) -> bool {
    let source = text.contains("test").then(|| Source::parse(parent, text)).flatten();
    let mut tests = source.iter().flat_map(Source::embedded).filter(|piece| piece.role == Role::Test);
    let names_it = |tokens: &[String]| {
        tokens == ["mod", module, ";"]
            || tokens[..2] == ["path", "="] && split(tokens[2].trim_matches('"')).1 == file
    };
    tests.any(|piece| piece.content.windows(3).any(names_it))
}

/// Whether `path` is Markdown that a crate includes as documentation, so that its examples are doctests.
pub(super) fn is_documentation(path: &str, before: &dyn Tree) -> bool {
    let includes = |root: String| {
        let text = before.text(&root).unwrap_or_default();
        let quoted = text.split("include_str!(").skip(1).filter_map(|rest| rest.split('"').nth(1));
        quoted.filter_map(|file| join(split(&root).0, file)).any(|included| included == path)
    };
    path.ends_with(".md") && ancestors(path).filter_map(|folder| join(folder, "src/lib.rs")).any(includes)
}
