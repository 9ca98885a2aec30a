//! Reads test names: the test's own title in one, and which tests a loosely written one means.

use super::{Case, Suite};

/// The name that a test has in its source: without its file, its groups or its parameters.
pub fn title(name: &str) -> &str {
    if let Some((_, title)) = name.rsplit_once(" > ") {
        return title;
    }
    let name = name.split('[').next().unwrap_or(name);
    let last = name.rsplit("::").next().unwrap_or(name);
    // What follows a slash is one of Go's subtests.
    if last.len() < name.len() { last.split('/').next().unwrap_or(last) } else { last }
}

/// The tests that `given` means. People and runners spell one test in many ways, so only its words count,
/// and the closest kind of match shuts out the looser ones.
pub fn resolve<'a>(given: &str, suite: &'a Suite) -> Vec<&'a Case> {
    if let Some(exact) = suite.get(given) {
        return vec![exact];
    }
    let wanted = words(given.split(" (line ").next().unwrap_or(given));
    if wanted.is_empty() {
        return Vec::new();
    }
    let distance = |case: &Case| {
        // Far cheaper than taking each name apart.
        if !wanted.iter().all(|word| case.name.contains(word)) {
            return None;
        }
        let name = words(&case.name);
        let mut rest = name.iter();
        let at_the_end = name.ends_with(&wanted);
        let together = name.windows(wanted.len()).any(|run| run == wanted);
        let in_order = wanted.iter().all(|word| rest.any(|other| other == word));
        [at_the_end, together, in_order].iter().position(|fits| *fits)
    };
    let closest = suite.cases().filter_map(distance).min();
    suite.cases().filter(|case| closest.is_some() && distance(case) == closest).collect()
}

/// What a test keeps when its code moves to another file: the end of its name, less the file's own.
pub(super) fn beyond_the_file(case: &Case) -> Option<Vec<&str>> {
    let file = words(case.file.as_ref()?);
    let rest = case.name.rsplit("::").next()?.rsplit(" - ").next()?;
    Some(words(rest).into_iter().filter(|word| !file.contains(word)).collect())
}

fn words(name: &str) -> Vec<&str> {
    name.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::suite::tests::suite;

    #[test]
    fn a_title_is_what_the_source_calls_the_test() {
        assert_eq!(title("tests/test_a.py::TestA::test_adds[a::b]"), "test_adds");
        assert_eq!(title("test/a.test.js > sums > adds [1]"), "adds [1]");
        assert_eq!(title("example.com/calc::TestAdds/zero"), "TestAdds");
    }

    #[test]
    fn a_test_is_found_however_it_is_spelt() {
        let suite = suite("-t/a.py::A::adds -t/a.py::A::adds_twice -t/b.py::rows[1] -t/b.py::rows[2]");
        let found = |given| Vec::from_iter(resolve(given, &suite).iter().map(|case| case.name.as_str()));
        for given in ["t/a.py::A::adds", "adds", "A.adds", "t.a.A.adds"] {
            assert_eq!(found(given), ["t/a.py::A::adds"], "{given}");
        }
        assert_eq!(found("rows").len(), 2);
        assert_eq!(found("t/a.py").len(), 2);
        assert!(found("add").is_empty() && found("::").is_empty());
    }
}
