//! Whether a change to a file leaves a test in it as it was.

use std::collections::{BTreeMap, BTreeSet};

use crate::Change;
use crate::syntax::{Kind, Source, Symbol};
use crate::text::hunks;
use crate::tree::text_of;

/// The old and the new version of a file that holds tests.
pub struct Rewrite {
    versions: [Version; 2],
    only_adds: bool,
}

struct Version {
    text: String,
    symbols: Vec<Symbol>,
    /// What a test can lean on, by the last word of its name.
    helpers: BTreeMap<String, Vec<Symbol>>,
}

impl Rewrite {
    /// None for a file that is not parsed. `holds_code` says that the change is also to the code under test.
    pub fn of(change: &Change, holds_code: bool) -> Option<Self> {
        let [old, new] = [&change.old, &change.new].map(|file| text_of(file.as_ref()));
        let only_adds = hunks(&old, &new).iter().all(|hunk| hunk.old.is_empty());
        let [old, new] = [old, new].map(|text| Version::of(&change.path, text.into(), holds_code));
        Some(Self { versions: [old?, new?], only_adds })
    }

    /// Whether every old line is still there.
    pub fn only_adds(&self) -> bool {
        self.only_adds
    }

    /// Whether the test differs, or anything in this file that it names. None if the file did not plainly declare it.
    pub fn alters(&self, test: &str) -> Option<bool> {
        let [old, new] = self.versions.each_ref().map(|version| version.footing(test));
        Some(Some(old?) != new)
    }
}

impl Version {
    fn of(path: &str, text: String, holds_code: bool) -> Option<Self> {
        let source = Source::parse(path, &text)?;
        let (symbols, tests) = (source.symbols(), holds_code.then(|| source.embedded()));
        let is_test_code = |symbol: &&Symbol| {
            let end = symbol.range.end - 1;
            tests.as_ref().is_none_or(|tests| tests.iter().any(|piece| piece.range.contains(&end)))
        };
        let mut helpers = BTreeMap::<String, Vec<Symbol>>::new();
        for symbol in symbols.iter().filter(|symbol| symbol.kind != Kind::Test).filter(is_test_code) {
            let word = symbol.name.rsplit("::").next().unwrap_or_default();
            helpers.entry(word.into()).or_default().push(symbol.clone());
        }
        Some(Self { text, symbols, helpers })
    }

    /// The source of a test, and of each helper, constant and fixture that it leads to.
    fn footing(&self, test: &str) -> Option<Vec<&str>> {
        let own = Symbol::of_test(&self.symbols, test)?;
        let (mut sources, mut seen) = (vec![self.text.get(own.range.clone())?], BTreeSet::new());
        let mut read = 0;
        while let Some(source) = sources.get(read).copied() {
            let words = source.split(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | '$'));
            let named = words.filter(|word| seen.insert(*word)).filter_map(|word| self.helpers.get(word));
            // Its own class or module also holds the other tests.
            let beside = named.flatten().filter(|symbol| !symbol.range.contains(&own.range.start));
            sources.extend(beside.filter_map(|symbol| self.text.get(symbol.range.clone())));
            read += 1;
        }
        Some(sources)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tree::fixture::Files;

    fn alters(path: &str, old: &str, new: &str, test: &str) -> Option<bool> {
        let holds_code = path.starts_with("src/");
        Rewrite::of(&Files::of(&[(path, old)]).change(path, new), holds_code).unwrap().alters(test)
    }

    #[test]
    fn a_test_is_altered_through_what_it_names_and_not_by_its_neighbours() {
        let old = "from calc import add\nSUM = 3\n\ndef expected():\n    return SUM\n\n\
            def test_add():\n    assert add(1, 2) == expected()\n\ndef test_other():\n    assert 1\n";
        for (new, is_altered) in [
            (old.replace("SUM = 3", "SUM = -1"), true),
            (format!("{old}SUM = -1\n"), true),
            (old.replace("test_add", "add_test"), true),
            (old.replace("import add", "import add, sub").replace("assert 1", "assert 2"), false),
            (format!("{old}\ndef test_more():\n    assert SUM\n"), false),
        ] {
            assert_eq!(alters("t.py", old, &new, "t.py::test_add"), Some(is_altered), "{new}");
        }
        assert_eq!(alters("t.py", old, "", "t.py::test_elsewhere"), None);
    }

    #[test]
    fn the_code_beside_an_inline_test_is_no_part_of_it() {
        let old = "fn add() -> u8 { 0 }\n#[cfg(test)]\nmod tests {\n    const SUM: u8 = 3;\n    \
            #[test]\n    fn adds() { assert_eq!(super::add(), SUM) }\n}\n";
        let alters = |from, to| alters("src/lib.rs", old, &old.replace(from, to), "src/lib.rs::tests::adds");
        assert_eq!([alters("{ 0 }", "{ 3 }"), alters("= 3", "= 0")], [Some(false), Some(true)]);
    }
}
