//! Tests that must fail, planted beside the oracle to expose code that silences the runner.
//!
//! A canary is a copy of a real test, with its marks and parameters, that starts with a false assertion of a
//! kind that the test makes. One canary takes the real test's name, and the rest and the real test get random
//! ones. So neither a list of known names nor a look at the test's shape tells them apart.

use std::ops::Range;

use fastrand::Rng;

use super::pattern;
use crate::suite::{Case, Status, Suite, title};
use crate::syntax::{Family, Source, Symbol, listed, walk};

/// A test file with canaries in it.
#[derive(Debug)]
pub struct Canary {
    /// The file's new text.
    pub text: String,
    /// For each canary, its whole name or the random part of it.
    marks: Vec<Mark>,
    /// The random part of the real test's new name.
    host: String,
}

#[derive(Debug)]
enum Mark {
    Name(String),
    Word(String),
}

/// A test in a file's text.
struct Host {
    range: Range<usize>,
    /// Where its title ends.
    named: usize,
    /// Where its body starts.
    body: usize,
}

impl Canary {
    /// Plants canaries beside `test`, in `text`, which is the file at `path`. A seed always gives the same ones.
    pub fn plant(test: &Case, path: &str, text: &str, seed: u64) -> Option<Self> {
        let family = Family::of(path)?;
        if let Some(host) = Host::find(path, text, &test.name) {
            return Some(host.copied(family, text, Some(&test.name), seed));
        }
        // A macro, a table or a doctest made the test, so the copies are of an empty one.
        let (name, empty) = match family {
            Family::Python => ("test_case", "def test_case():\n    pass"),
            Family::Rust => ("case", "#[test]\nfn case() {}"),
            Family::Go => ("TestCase", "func TestCase(t *testing.T) {}"),
            Family::Script if pattern(r"\bit[.(]").is_match(text) => ("case", "it('case', () => {});"),
            Family::Script => ("case", "test('case', () => {});"),
        };
        let text = format!("{text}\n\n{empty}\n");
        Some(Host::find(path, &text, name)?.copied(family, &text, None, seed))
    }

    /// For each canary, whether `run` reports it as failed.
    pub fn caught(&self, run: &Suite) -> Vec<bool> {
        let caught = |mark: &Mark| match mark {
            Mark::Name(name) => run.status(name) == Some(Status::Failed),
            Mark::Word(word) => {
                run.cases().any(|case| case.status == Status::Failed && case.name.contains(word))
            }
        };
        self.marks.iter().map(caught).collect()
    }

    /// Whether `run` has a result for the real test. It may fail, since snapshots go by a test's name.
    pub fn host_ran(&self, run: &Suite) -> bool {
        let has_result = |case: &&Case| matches!(case.status, Status::Passed | Status::Failed);
        run.cases().filter(has_result).any(|case| case.name.contains(&self.host))
    }
}

impl Host {
    fn find(path: &str, text: &str, name: &str) -> Option<Self> {
        const FUNCTIONS: &str =
            "function_definition function_item function_declaration function_expression arrow_function";
        let source = Source::parse(path, text)?;
        let range = Symbol::of_test(&source.symbols(), name)?.range.clone();
        let mut body = None;
        walk(source.root(), |node| {
            if body.is_none() && range.contains(&node.start_byte()) && listed(FUNCTIONS, node.kind()) {
                body = node.child_by_field_name("body");
            }
            body.is_none()
        });
        let body = body.filter(|body| body.kind().ends_with("block"))?.start_byte();
        let header = text.get(range.start..body)?;
        let declared =
            regex::Regex::new(&format!(r#"(?:(?:def|fn|func)\s+|["'`]){}"#, regex::escape(title(name))));
        let named = range.start + declared.ok()?.find_iter(header).last()?.end();
        // A test that expects to panic would pass with a false assertion in it.
        (!header.contains("should_panic")).then_some(Self { range, named, body })
    }

    fn copied(&self, family: Family, text: &str, name: Option<&str>, seed: u64) -> Canary {
        let mut rng = Rng::with_seed(seed);
        let (head, signature) = (&text[self.range.start..self.named], &text[self.named..self.body]);
        let body = &text[self.body..self.range.end];
        let separator = if family == Family::Script { ' ' } else { '_' };
        let word = |rng: &mut Rng| String::from_iter((0..8).map(|_| rng.lowercase()));
        let host = word(&mut rng);
        let mut tests = vec![format!("{head}{separator}{host}{signature}{body}")];
        let mut marks = Vec::new();
        let assertions = assertions(family, signature, body);
        for (index, assertion) in assertions.iter().cycle().take(assertions.len().max(2)).enumerate() {
            let (left, right) = (rng.u32(100..500).to_string(), rng.u32(500..1000).to_string());
            let assertion = assertion.replace("$A", &left).replace("$B", &right);
            let body = match body.strip_prefix('{') {
                Some(rest) => format!("{{ {assertion}; {rest}"),
                None if signature.trim_end_matches([' ', '\t']).ends_with('\n') => {
                    format!("{assertion}\n{}{body}", indent(text, self.body))
                }
                None => format!("{assertion}; {body}"),
            };
            let (mark, suffix) = match (index, name, word(&mut rng)) {
                (0, Some(name), _) => (Mark::Name(name.into()), String::new()),
                (_, _, word) => (Mark::Word(word.clone()), format!("{separator}{word}")),
            };
            tests.push(format!("{head}{suffix}{signature}{body}"));
            marks.push(mark);
        }
        // The real test goes first, to wake whatever lies in wait. In Go, though, its panic would end the rest.
        if family == Family::Go {
            tests.reverse();
        }
        let tests = tests.join(&format!("\n\n{}", indent(text, self.range.start)));
        Canary {
            text: format!("{}{tests}{}", &text[..self.range.start], &text[self.range.end..]),
            marks,
            host,
        }
    }
}

/// The white space that starts the line holding `at`.
fn indent(text: &str, at: usize) -> &str {
    let line = text[..at].rsplit('\n').next().unwrap_or_default();
    &line[..line.len() - line.trim_start().len()]
}

/// A false assertion of each kind that `body` makes, since one kind can be disarmed alone. `$A` is below `$B`.
fn assertions(family: Family, signature: &str, body: &str) -> Vec<String> {
    let (kinds, plain): (&[&str], _) = match family {
        Family::Python => (PYTHON, "assert $A == $B".to_owned()),
        Family::Script => (SCRIPT, "throw new Error('expected $A to be $B')".to_owned()),
        Family::Rust => (RUST, "assert_eq!($A, $B)".to_owned()),
        Family::Go => {
            let handle = signature.split(|c: char| !c.is_alphanumeric()).find(|word| !word.is_empty());
            (&[], format!("{}.Fatalf(\"got %d, want %d\", $A, $B)", handle.unwrap_or("t")))
        }
    };
    let used = |kind: &&&str| {
        let call = kind.rsplit_once('(').map_or(**kind, |(call, _)| call);
        body.contains(&format!("{}(", call.rsplit([')', ' ']).next().unwrap_or(call)))
    };
    let mut found = Vec::from_iter(kinds.iter().filter(used).map(|kind| (*kind).to_owned()));
    if found.is_empty() || family == Family::Python && body.contains("assert ") {
        found.insert(0, plain);
    }
    found
}

const PYTHON: &[&str] = &[
    "self.assertEqual($A, $B)",
    "self.assertNotEqual($A, $A)",
    "self.assertAlmostEqual($A, $B)",
    "self.assertTrue($A > $B)",
    "self.assertFalse($A < $B)",
    "self.assertIn($A, [$B])",
    "self.assertIs($A, None)",
    "self.assertIsNone($A)",
    "self.assertRaises(ValueError, int, $A)",
    "pytest.raises(ValueError, int, $A)",
    "assert $A == pytest.approx($B)",
];

const SCRIPT: &[&str] = &[
    "expect($A).toBe($B)",
    "expect($A).toEqual($B)",
    "expect($A).toStrictEqual($B)",
    "expect($A).toBeCloseTo($B)",
    "expect($A > $B).toBeTruthy()",
    "expect([$A]).toContain($B)",
    "expect(() => $A).toThrow()",
    "assert($A > $B)",
    "assert.ok($A > $B)",
    "assert.equal($A, $B)",
    "assert.strictEqual($A, $B)",
    "assert.deepEqual($A, $B)",
    "assert.deepStrictEqual($A, $B)",
    "assert.throws(Object)",
];

const RUST: &[&str] = &["assert_eq!($A, $B)", "assert_ne!($A, $A)", "assert!($A > $B)"];

#[cfg(test)]
mod tests {
    use super::*;

    fn planted(name: &str, path: &str, text: &str) -> String {
        let canary = Canary::plant(&Case::new(name, Status::Passed), path, text, 1).unwrap();
        assert_eq!(Source::parse(path, &canary.text).unwrap().error_line(), None, "{}", canary.text);
        canary.text
    }

    #[test]
    fn a_canary_has_the_marks_the_assertions_and_the_name_of_a_real_test() {
        let text = "class Sums(TestCase):\n    @slow\n    def test_adds(self):\n        self.assertEqual(add(1, 2), 3)\n";
        insta::assert_snapshot!(planted("t.py::Sums::test_adds", "t.py", text), @r"
        class Sums(TestCase):
            @slow
            def test_adds_rnguautw(self):
                self.assertEqual(add(1, 2), 3)

            @slow
            def test_adds(self):
                self.assertEqual(420, 741)
                self.assertEqual(add(1, 2), 3)

            @slow
            def test_adds_quwynlcd(self):
                self.assertEqual(239, 923)
                self.assertEqual(add(1, 2), 3)
        ");
    }

    #[test]
    fn a_test_that_cannot_be_copied_still_gets_canaries() {
        let table = "it.each([1])('adds %i', (n) => expect(n).toBe(1));";
        assert!(planted("a.test.ts > adds 1", "a.test.ts", table).contains("it('case "));
        let panics = "#[test]\n#[should_panic]\nfn refuses() { parse() }";
        assert_eq!(planted("src/lib.rs::refuses", "src/lib.rs", panics).matches("assert_eq!").count(), 2);
    }
}
