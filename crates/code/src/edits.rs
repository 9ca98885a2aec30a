//! The edits with which a model that has no tools writes. They apply in order, all or none.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::text::{line_end, splice};
use crate::tree::{ancestors, join};
use crate::{File, Mode, Tree, symbols};

/// One edit to one file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
pub enum Edit {
    /// Replaces text that occurs exactly once.
    Text {
        file: String,
        replace: String,
        with: String,
    },
    /// Replaces a symbol. What stands above it is kept unless the new text brings its own.
    Symbol {
        file: String,
        symbol: String,
        with: String,
    },
    Write {
        file: String,
        write: String,
    },
    Delete {
        file: String,
        delete: bool,
    },
}

/// An edit that does not fit the files.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("edit {number} ({file}): {cause}")]
pub struct Error {
    /// Its place in the list, from 1.
    pub number: usize,
    pub file: String,
    pub cause: String,
}

/// The JSON Schema of one edit, within what providers can enforce.
pub fn schema() -> Value {
    let text = |description: &str| json!({"type": "string", "description": description});
    let edit = |fields: Vec<(&str, Value)>| {
        let file = ("file", text("The path from the top of the repository"));
        let properties: serde_json::Map<_, _> =
            [file].into_iter().chain(fields).map(|(name, schema)| (name.to_owned(), schema)).collect();
        let required: Vec<_> = properties.keys().collect();
        json!({"type": "object", "required": required, "properties": properties, "additionalProperties": false})
    };
    json!({"anyOf": [
        edit(vec![("replace", text("Text that occurs exactly once in the file")), ("with", text("What takes its place"))]),
        edit(vec![("symbol", text("A definition's name, such as `parse` or `Stack::push`")), ("with", text("The whole new definition"))]),
        edit(vec![("write", text("The file's whole new text"))]),
        edit(vec![("delete", json!({"type": "boolean", "description": "True, to delete the file"}))]),
    ]})
}

/// The files that `edits` leave, by path. A deleted one is None.
pub fn apply(edits: &[Edit], tree: &dyn Tree) -> Result<Vec<(String, Option<File>)>, Error> {
    let mut written: BTreeMap<String, Option<File>> = BTreeMap::new();
    for (edit, number) in edits.iter().zip(1..) {
        let (Edit::Text { file, .. }
        | Edit::Symbol { file, .. }
        | Edit::Write { file, .. }
        | Edit::Delete { file, .. }) = edit;
        let fail = |cause: String| Error { number, file: file.clone(), cause };
        let path = join("", file)
            .filter(|path| !path.is_empty() && !path.contains(char::is_control))
            .filter(|path| !path.split('/').any(|name| name.eq_ignore_ascii_case(".git")))
            .ok_or_else(|| fail("that is not a path inside the repository".into()))?;
        let current = |path: &str| written.get(path).cloned().unwrap_or_else(|| tree.file(path));
        if let Some(folder) = ancestors(&path).find(|folder| !folder.is_empty() && current(folder).is_some())
        {
            return Err(fail(format!("{folder} is not a folder")));
        }
        let prefix = format!("{path}/");
        let mut inside =
            tree.under(&path).iter().chain(written.keys().filter(|other| other.starts_with(&prefix)));
        if inside.any(|other| current(other).is_some()) {
            return Err(fail("that is a folder".into()));
        }
        let result = edited(edit, &path, current(&path)).map_err(fail)?;
        written.insert(path, result);
    }
    Ok(written.into_iter().collect())
}

fn edited(edit: &Edit, path: &str, file: Option<File>) -> Result<Option<File>, String> {
    let mode = file.as_ref().map_or(Mode::Regular, |file| file.mode);
    let text = || {
        let file = file.as_ref().ok_or("there is no such file")?;
        str::from_utf8(&file.bytes).map_err(|_| "the file is not UTF-8 text")
    };
    // Models write line feeds, whatever the file has.
    let crlf = text().is_ok_and(|text| text.find('\n').is_some_and(|end| text[..end].ends_with('\r')));
    let styled =
        |new: &str| if crlf { new.replace("\r\n", "\n").replace('\n', "\r\n") } else { new.to_owned() };
    let new = match edit {
        Edit::Delete { delete: false, .. } => return Ok(file),
        Edit::Delete { .. } => return file.map(|_| None).ok_or_else(|| "there is no such file".into()),
        _ if !matches!(mode, Mode::Regular | Mode::Executable) => {
            return Err("that is a link or a submodule".into());
        }
        Edit::Write { write, .. } => styled(write),
        Edit::Text { replace, with, .. } => replace_text(text()?, &styled(replace), &styled(with))?,
        Edit::Symbol { symbol, with, .. } => replace_symbol(path, text()?, symbol, &styled(with))?,
    };
    Ok(Some(File { mode, bytes: new.into() }))
}

fn replace_text(text: &str, old: &str, new: &str) -> Result<String, String> {
    match (text.find(old), text.rfind(old)) {
        (Some(first), Some(last)) if first == last => Ok(text.replacen(old, new, 1)),
        (None, _) => Err("the text to replace is not in the file; copy it exactly".into()),
        (Some(_), _) => Err("the text to replace occurs more than once; add lines around it".into()),
    }
}

fn replace_symbol(path: &str, text: &str, name: &str, new: &str) -> Result<String, String> {
    let outline = symbols::outline(path, text)
        .ok_or("pawl reads no symbols in this language, or in so large a file; replace text instead")?;
    let symbol = outline.find(name).map_err(|error| error.to_string())?;
    // A definition given bare keeps the comments, attributes and decorators of the one that it replaces.
    let mut start = symbol.range.start;
    let is_above = |at: usize| is_lead(&text[at..]) || text[..at].matches('\n').count() + 1 < symbol.line;
    while !new.trim().is_empty()
        && !is_lead(new)
        && is_above(start)
        && line_end(text, start) < symbol.range.end
    {
        start = line_end(text, start);
    }
    start += margin(&text[start..]);
    let indent =
        text[..start].rsplit('\n').next().filter(|before| before.trim().is_empty()).unwrap_or_default();
    let new = indented(new, &text[start..symbol.range.end], indent);
    Ok(splice(text, [(start..symbol.range.end, new.trim())]))
}

fn is_lead(line: &str) -> bool {
    ["#", "//", "/*", "*", "@"].iter().any(|start| line.trim_start().starts_with(start))
}

fn margin(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// `new`, fitted to the place of `old`. It may come with that indentation, without any, or without that of its first line.
fn indented(new: &str, old: &str, indent: &str) -> String {
    let margins =
        |text: &str| text.lines().filter(|line| !line.trim().is_empty()).map(margin).collect::<Vec<_>>();
    let least_below_the_first = |text: &str| margins(text).into_iter().skip(1).min();
    let expected = least_below_the_first(old).unwrap_or(indent.len() + 1);
    if margins(new).first() != Some(&0) || least_below_the_first(new).is_none_or(|found| found >= expected) {
        return new.to_owned();
    }
    new.split_inclusive('\n')
        .flat_map(|line| [if line.trim().is_empty() { "" } else { indent }, line])
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tree::fixture::Files;
    use crate::tree::text_of;

    const CLASS: &str =
        "class A:\n    @property\n    def f(self):\n        return 1\n\n    def g(self):\n        return 1\n";

    fn run(edits: Value) -> Result<Vec<(String, Option<String>)>, String> {
        let tree = Files::of(&[
            ("a.py", CLASS),
            ("src/lib.rs", "/// One.\r\n#[inline]\r\nfn f() -> u8 {\r\n    1\r\n}\r\n"),
            ("link", "-> src"),
        ]);
        let edits: Vec<Edit> = serde_json::from_value(edits).map_err(|error| error.to_string())?;
        let files = apply(&edits, &tree).map_err(|error| error.to_string())?;
        Ok(files
            .into_iter()
            .map(|(path, file)| (path, file.map(|file| text_of(Some(&file)).into_owned())))
            .collect())
    }

    fn text_after(edit: Value) -> String {
        run(json!([edit])).unwrap().remove(0).1.unwrap()
    }

    #[test]
    fn edits_apply_in_order() {
        let files = run(json!([
            {"file": "./new/b.txt", "write": "one two"},
            {"file": "new/b.txt", "replace": "two", "with": "three"},
            {"file": "a.py", "delete": true},
        ]));
        assert_eq!(files.unwrap(), [("a.py".into(), None), ("new/b.txt".into(), Some("one three".into()))]);
    }

    #[test]
    fn a_symbol_is_replaced_however_it_is_indented() {
        for with in [
            "def f(self):\n    return 2\n",
            "    def f(self):\n        return 2",
            "def f(self):\n        return 2",
            "@property\ndef f(self):\n    return 2",
        ] {
            assert_eq!(
                text_after(json!({"file": "a.py", "symbol": "A.f", "with": with})),
                CLASS.replacen('1', "2", 1),
                "{with}"
            );
        }
    }

    #[test]
    fn line_ends_and_what_leads_a_symbol_are_kept() {
        let expected = "/// One.\r\n#[inline]\r\nfn f() -> u8 {\r\n    2\r\n}\r\n";
        assert_eq!(
            text_after(json!({"file": "src/lib.rs", "symbol": "f", "with": "fn f() -> u8 {\n    2\n}"})),
            expected
        );
        assert_eq!(
            text_after(json!({"file": "src/lib.rs", "replace": "{\n    1", "with": "{\n    2"})),
            expected
        );
    }

    #[test]
    fn an_edit_that_does_not_fit_says_why() {
        for (edit, cause) in [
            (json!({"file": "../x", "write": ""}), "not a path inside"),
            (json!({"file": "/etc/x", "write": ""}), "not a path inside"),
            (json!({"file": ".git/config", "write": ""}), "not a path inside"),
            (json!({"file": "link/x", "write": ""}), "link is not a folder"),
            (json!({"file": "link", "write": ""}), "a link"),
            (json!({"file": "src", "write": ""}), "is a folder"),
            (json!({"file": "b.py", "delete": true}), "no such file"),
            (json!({"file": "a.py", "replace": "return 1", "with": ""}), "more than once"),
            (json!({"file": "a.py", "replace": "return 3", "with": ""}), "not in the file"),
            (json!({"file": "a.py", "symbol": "h", "with": ""}), "A, A::f, A::g"),
        ] {
            let error = run(json!([edit])).unwrap_err();
            assert!(error.starts_with("edit 1 (") && error.contains(cause), "{error}");
        }
    }
}
