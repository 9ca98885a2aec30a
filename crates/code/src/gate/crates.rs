//! Finds the files that are tests only because another file of their Rust crate says so.

use std::cell::RefCell;
use std::collections::HashMap;

use super::reading::Reading;
use crate::tree::{After, ancestors, join, split, text_of};
use crate::{Change, Tree};

/// What each file declares with `#[cfg(test)] mod`, by its path and whether that is before the change.
#[derive(Default)]
pub(super) struct TestModules(RefCell<HashMap<(String, bool), Vec<String>>>);

impl TestModules {
    /// Whether a Rust file is so declared, itself or through a parent.
    pub(super) fn hold(&self, change: &Change, before: &dyn Tree, after: &After) -> bool {
        let path = change.path.as_str();
        let declares = |parent: String, module: &str| {
            let mut known = self.0.borrow_mut();
            // A file that exists cannot stop being a test by the same diff that edits it.
            let declared =
                known.entry((parent, change.old.is_some())).or_insert_with_key(|(parent, existed)| {
                    let file = if *existed { before.file(parent) } else { after.file(parent) };
                    let text = Some(text_of(file.as_ref())).filter(|text| text.contains("test"));
                    text.and_then(|text| Some(Reading::of(parent, &text)?.test_modules.clone()))
                        .unwrap_or_default()
                });
            declared.iter().any(|name| name == module || name == split(path).1)
        };
        let module = path.strip_suffix("/mod.rs").or_else(|| path.strip_suffix(".rs")).unwrap_or(path);
        let modules = std::iter::once(module).chain(ancestors(module)).filter(|module| !module.is_empty());
        modules.map(split).any(|(folder, name)| {
            let mut parents = vec![format!("{folder}.rs")];
            parents.extend(["mod.rs", "lib.rs", "main.rs"].iter().filter_map(|file| join(folder, file)));
            // `parser.rs` may name `parser_tests.rs` with `#[path]`.
            parents.extend(name.rsplit_once('_').and_then(|(stem, _)| join(folder, &format!("{stem}.rs"))));
            parents.into_iter().any(|parent| declares(parent, name))
        })
    }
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
