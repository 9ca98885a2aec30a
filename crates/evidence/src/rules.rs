//! When evidence is enough. Records are given oldest first, and the latest of a kind wins.

use std::collections::BTreeMap;

use crate::{Approval, Oid, Purpose, Receipt, Record, Review};

/// Why a tree may not move forward.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Unproven {
    #[error("no check has run on tree {}", .0.short())]
    Unchecked(Oid),
    #[error("the latest run of `{0}` on this tree did not pass")]
    Failed(String),
    #[error("nobody has reviewed tree {}", .0.short())]
    Unreviewed(Oid),
    #[error("the review by {0} did not pass")]
    Refused(String),
    #[error("{0} worked on this tree, and so cannot review it")]
    OwnWork(String),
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

/// The reviews of `tree`, if there is one, all approve, and none is by one of its `writers`.
///
/// A later review never replaces one that failed, or asking often enough would pass anything.
pub fn passing_reviews<'a>(
    tree: &Oid,
    records: impl IntoIterator<Item = &'a Record>,
    writers: &[String],
) -> Result<Vec<&'a Review>, Unproven> {
    let mut reviews = Vec::new();
    for record in records {
        if let Record::Review(review) = record
            && review.tree == *tree
        {
            independent(&review.reviewer, writers)?;
            if !review.approves {
                return Err(Unproven::Refused(review.reviewer.clone()));
            }
            reviews.push(review);
        }
    }
    if reviews.is_empty() { Err(Unproven::Unreviewed(tree.clone())) } else { Ok(reviews) }
}

/// Whether `reviewer` may judge what these `writers` made.
pub fn independent(reviewer: &str, writers: &[String]) -> Result<(), Unproven> {
    let wrote = writers.iter().any(|writer| writer == reviewer);
    if wrote { Err(Unproven::OwnWork(reviewer.into())) } else { Ok(()) }
}

/// The approval under which `tree` may be applied: its checks passed, and the last word on it is `approve`.
pub fn admit<'a>(tree: &Oid, records: &'a [Record]) -> Result<&'a Approval, Unproven> {
    passing_receipts(tree, records)?;
    let latest = records.iter().rev().find_map(|record| match record {
        Record::Approval(approval) if approval.tree == *tree => Some(approval),
        Record::Approval(_) | Record::Receipt(_) | Record::Review(_) => None,
    });
    latest.filter(|approval| approval.approves()).ok_or_else(|| Unproven::Unapproved(tree.clone()))
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use crate::Digest;

    pub(crate) fn tree(id: &str) -> Oid {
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

    pub(crate) fn check(id: &str, name: &str, passed: bool) -> Record {
        receipt(id, Purpose::Check, name, passed)
    }

    pub(crate) fn answer(id: &str, answer: &str) -> Record {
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

    pub(crate) fn review(id: &str, reviewer: &str, approves: bool) -> Record {
        let (reviewer, decision, findings) = (reviewer.into(), approves.to_string(), serde_json::Value::Null);
        Record::Review(Review { tree: tree(id), reviewer, decision, approves, findings })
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
    fn every_review_of_the_tree_must_pass_and_be_independent() {
        let judge =
            |records: &[Record]| passing_reviews(&tree("a"), records, &["coder".into()]).map(|all| all.len());
        assert_eq!(judge(&[review("b", "one", false), review("a", "one", true)]), Ok(1));
        assert_eq!(judge(&[review("b", "one", true)]), Err(Unproven::Unreviewed(tree("a"))));
        assert_eq!(judge(&[review("a", "coder", true)]), Err(Unproven::OwnWork("coder".into())));
        let asked_again = [review("a", "one", false), review("a", "one", true)];
        assert_eq!(judge(&asked_again), Err(Unproven::Refused("one".into())));
    }

    #[test]
    fn a_measurement_is_not_a_check() {
        let records = [receipt("a", Purpose::Measure, "test", true), answer("a", "approve")];
        assert_eq!(verdict(&records), Err(Unproven::Unchecked(tree("a"))));
    }
}
