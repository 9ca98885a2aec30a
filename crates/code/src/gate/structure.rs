//! The `structure` stage: files still parse, and the public surface changes only as listed.

use std::collections::BTreeMap;

use super::manifest;
use super::reading::Reading;
use crate::Change;
use crate::syntax::{Family, Role, SIZE_LIMIT_MIB, Source};
use crate::tree::{link_target, text_of};

/// Why a change is refused, if its file parsed before and no longer does.
pub(super) fn broken(change: &Change) -> Option<String> {
    let error = |file: &Option<_>| {
        let file = file.as_ref().filter(|file| link_target(Some(file)).is_none())?;
        let text = text_of(Some(file));
        Some(match Reading::of(&change.path, &text) {
            Some(reading) => reading.error_line.map(|line| format!("there is a syntax error at line {line}")),
            None => manifest::syntax_error(&change.path, &text),
        })
    };
    let cause = change.old.as_ref().and_then(|_| error(&change.new))??;
    error(&change.old)?.is_none().then(|| format!("{} no longer parses: {cause}", change.path))
}

/// A reason for each public symbol that the changes add or remove and `listed` does not name.
///
/// A symbol that moves to another file is neither. Listing a symbol lists its members.
pub(super) fn unlisted_exports<'c>(
    changes: impl Iterator<Item = &'c Change>,
    listed: &[String],
) -> Vec<String> {
    let mut places: BTreeMap<String, [Vec<&str>; 2]> = BTreeMap::new();
    for Change { path, old, new } in changes.filter(|change| Family::of(&change.path).is_some()) {
        for (side, file) in [old, new].into_iter().enumerate() {
            let Some(names) = public_names(path, &text_of(file.as_ref())) else {
                return vec![format!(
                    "it changed {path}, which is too large to read its public symbols (over {SIZE_LIMIT_MIB} MiB)"
                )];
            };
            for name in names {
                places.entry(name).or_default()[side].push(path);
            }
        }
    }
    let mut reasons = Vec::new();
    for (name, [was, is]) in &places {
        let (verb, more, fewer) =
            if is.len() > was.len() { ("added", is, was) } else { ("removed", was, is) };
        let paths = more.iter().filter(|path| !fewer.contains(path)).take(more.len() - fewer.len());
        for path in paths.filter(|path| !listed.iter().any(|entry| names(entry, path, name))) {
            reasons.push(format!(
                "it {verb} the public symbol `{name}` in {path}, which `exports` does not list"
            ));
        }
    }
    reasons
}

fn public_names(path: &str, text: &str) -> Option<Vec<String>> {
    let source = Source::parse(path, text)?;
    let tests: Vec<_> = source.embedded().into_iter().filter(|piece| piece.role == Role::Test).collect();
    let symbols = source.symbols().into_iter().filter(|symbol| symbol.public);
    let mut names: Vec<_> = symbols
        .filter(|symbol| !tests.iter().any(|test| test.range.contains(&symbol.range.start)))
        .map(|symbol| symbol.name)
        .collect();
    names.sort();
    names.dedup();
    Some(names)
}

/// Whether an entry of `exports`, such as `push`, `Stack.push` or `src/lib.rs::Stack`, covers a symbol.
fn names(entry: &str, path: &str, symbol: &str) -> bool {
    let entry = entry.strip_prefix(path).and_then(|rest| rest.strip_prefix("::")).unwrap_or(entry);
    entry == symbol || format!("::{symbol}::").contains(&format!("::{}::", entry.replace('.', "::")))
}
