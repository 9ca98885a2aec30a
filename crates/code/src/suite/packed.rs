//! How a suite's results are stored. Most differ from the one before only in the end of their name, and only
//! that is written.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Case;

/// One result, and those after it that are the same but for their names.
#[derive(Serialize, Deserialize)]
struct Alike<C, T> {
    first: C,
    /// How many bytes of its name all the others share.
    shared: usize,
    endings: Vec<T>,
}

pub(super) fn serialize<S: Serializer>(cases: &BTreeMap<String, Case>, output: S) -> Result<S::Ok, S::Error> {
    let cases = Vec::from_iter(cases.values());
    let is_alike = |a: &&Case, b: &&Case| {
        let Case { name: _, status, file, target, message, flaky } = a;
        (status, file, target, message, flaky) == (&b.status, &b.file, &b.target, &b.message, &b.flaky)
    };
    output.collect_seq(cases.chunk_by(is_alike).filter_map(|alike| {
        let (first, others) = alike.split_first()?;
        // The names are in order, so the first and the last share the least.
        let same = first.name.bytes().zip(alike.last()?.name.bytes()).take_while(|(a, b)| a == b);
        let shared = first.name.floor_char_boundary(same.count());
        Some(Alike { first, shared, endings: others.iter().map(|case| &case.name[shared..]).collect() })
    }))
}

pub(super) fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<BTreeMap<String, Case>, D::Error> {
    let mut cases = Vec::new();
    for Alike { first, shared, endings } in Vec::<Alike<Case, String>>::deserialize(input)? {
        let start =
            first.name.get(..shared).ok_or_else(|| serde::de::Error::custom("a name is cut short"))?;
        cases.push(first.clone());
        cases.extend(endings.iter().map(|ending| Case { name: format!("{start}{ending}"), ..first.clone() }));
    }
    Ok(cases.into_iter().map(|case| (case.name.clone(), case)).collect())
}

#[cfg(test)]
mod tests {
    use crate::suite::Suite;
    use crate::suite::tests::suite;

    #[test]
    fn a_suite_comes_back_as_it_was_and_names_its_files_once() {
        let suite = suite("+a.py::é +a.py::è +a.py::èb -a.py::ü +b.py::x +b.py::x ~lone");
        let stored = serde_json::to_string(&suite).unwrap();
        assert_eq!(serde_json::from_str::<Suite>(&stored).unwrap(), suite);
        assert_eq!(stored.matches("b.py::").count(), 1, "{stored}");
    }
}
