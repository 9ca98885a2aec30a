//! When evidence is enough. Records are given oldest first, and the latest of a kind wins.

use std::collections::BTreeMap;

use crate::{Approval, Oid, Purpose, Receipt, Record};

/// Why a tree may not move forward.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unproven {
    #[error("no check has run on tree {}", .0.short())]
    Unchecked(Oid),
    #[error("the latest run of `{0}` on this tree did not pass")]
    Failed(String),
    #[error("nobody has approved tree {}", .0.short())]
    Unapproved(Oid),
}

/// The latest receipt of each check on `tree`, if there is one and all of them passed.
pub fn passing_receipts<'a>(
    tree: &Oid,
    records: impl IntoIterator<Item = &'a Record>,
) -> Result<Vec<&'a Receipt>, Unproven> {
    let mut latest = BTreeMap::new();
    for record in records {
        if let Record::Receipt(receipt) = record
            && receipt.tree == *tree
            && receipt.purpose == Purpose::Check
        {
            latest.insert(&receipt.name, receipt);
        }
    }
    match latest.values().find(|receipt| !receipt.passed) {
        Some(failed) => Err(Unproven::Failed(failed.name.clone())),
        None if latest.is_empty() => Err(Unproven::Unchecked(tree.clone())),
        None => Ok(latest.into_values().collect()),
    }
}

/// The approval under which `tree` may be applied: its checks passed, and the last word on it is `approve`.
pub fn admit<'a>(tree: &Oid, records: &'a [Record]) -> Result<&'a Approval, Unproven> {
    passing_receipts(tree, records)?;
    let latest = records.iter().rev().find_map(|record| match record {
        Record::Approval(approval) if approval.tree == *tree => Some(approval),
        Record::Approval(_) | Record::Receipt(_) | Record::Review(_) => None,
    });
    latest.filter(|approval| approval.answer == "approve").ok_or_else(|| Unproven::Unapproved(tree.clone()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Digest;

    fn tree(id: &str) -> Oid {
        Oid(id.into())
    }

    fn receipt(id: &str, purpose: Purpose, name: &str, passed: bool) -> Record {
        Record::Receipt(Receipt {
            tree: tree(id),
            purpose,
            name: name.into(),
            command: name.into(),
            exit: Some(0),
            passed,
            counts: None,
            log: Digest::of(""),
            report: None,
            sandbox: "landlock".into(),
        })
    }

    fn check(id: &str, name: &str, passed: bool) -> Record {
        receipt(id, Purpose::Check, name, passed)
    }

    fn answer(id: &str, answer: &str) -> Record {
        let (who, answer) = ("dev".into(), answer.into());
        Record::Approval(Approval {
            tree: tree(id),
            who,
            answer,
            comment: None,
            in_advance: false,
            shown: vec![],
        })
    }

    fn verdict(records: &[Record]) -> Result<(), Unproven> {
        admit(&tree("a"), records).map(drop)
    }

    #[test]
    fn evidence_counts_only_for_its_own_tree() {
        assert_eq!(verdict(&[check("a", "test", true), answer("a", "approve")]), Ok(()));
        assert_eq!(
            verdict(&[check("b", "test", true), answer("a", "approve")]),
            Err(Unproven::Unchecked(tree("a")))
        );
        assert_eq!(
            verdict(&[check("a", "test", true), answer("b", "approve")]),
            Err(Unproven::Unapproved(tree("a")))
        );
    }

    #[test]
    fn the_latest_word_wins() {
        let (pass, fail, yes) = (check("a", "test", true), check("a", "test", false), answer("a", "approve"));
        assert_eq!(verdict(&[fail.clone(), pass.clone(), yes.clone()]), Ok(()));
        assert_eq!(verdict(&[pass.clone(), fail, yes.clone()]), Err(Unproven::Failed("test".into())));
        assert_eq!(verdict(&[pass, yes, answer("a", "reject")]), Err(Unproven::Unapproved(tree("a"))));
    }

    #[test]
    fn one_passing_command_does_not_cover_for_another() {
        let records = [check("a", "lint", false), check("a", "test", true), answer("a", "approve")];
        assert_eq!(verdict(&records), Err(Unproven::Failed("lint".into())));
    }

    #[test]
    fn a_measurement_is_not_a_check() {
        let records = [receipt("a", Purpose::Measure, "test", true), answer("a", "approve")];
        assert_eq!(verdict(&records), Err(Unproven::Unchecked(tree("a"))));
    }
}
