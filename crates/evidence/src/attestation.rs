//! Signed in-toto statements of the evidence for a tree.
//!
//! A note holds one envelope to a line, so that the notes of several people merge by union. Checking
//! one applies the same rules to its records as a run does: a signature alone proves nothing.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::dsse::Envelope;
use crate::{
    Approval, Digest, Oid, PublicKey, Record, Rev, Review, Scope, SigningKey, Unproven, Writer, admit,
    passing_reviews,
};

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";
const PREDICATE_TYPE: &str = "urn:pawl:evidence:v1";

/// What a run had to show for the tree that it applied.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attestation {
    pub run: String,
    pub workflow: String,
    /// Of the workflow's text, and of all that it uses.
    pub workflow_digest: Digest,
    pub base: Rev,
    pub writers: Vec<Writer>,
    /// Oldest first, without the words of any reviewer or approver.
    pub records: Vec<Record>,
}

/// What a verifier will do without.
#[derive(Clone, Copy, Debug, Default)]
pub struct Allow {
    /// An approval that was given when the run began counts.
    pub advance: bool,
    /// A tree that nobody reviewed counts. One that failed a review never does.
    pub unreviewed: bool,
}

/// Why a note does not vouch for a tree, from the furthest off to the nearest miss.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Unattested {
    #[error("it has no attestation")]
    Missing,
    #[error("its note is not an attestation that this pawl can read")]
    Unreadable,
    #[error("its attestation was not signed by a trusted key")]
    UnknownKey,
    #[error("its attestation was changed after it was signed")]
    Altered,
    #[error("its attestation speaks of another tree")]
    OtherTree,
    #[error(transparent)]
    Unproven(#[from] Unproven),
    #[error("it was approved in advance, by someone who had not seen it")]
    InAdvance,
}

impl Attestation {
    /// The evidence for the head of `scope`. Findings and comments are left out: the note is published.
    pub fn new(
        run: &str,
        workflow: &str,
        workflow_digest: Digest,
        scope: &Scope,
        records: &[Record],
    ) -> Self {
        let records = records.iter().filter(|record| *record.tree() == scope.head.tree).cloned();
        let records = records.map(|record| match record {
            Record::Receipt(_) => record,
            Record::Review(review) => Record::Review(Review { findings: Value::Null, ..review }),
            Record::Approval(approval) => Record::Approval(Approval { comment: None, ..approval }),
        });
        Self {
            run: run.into(),
            workflow: workflow.into(),
            workflow_digest,
            base: scope.base.clone(),
            writers: scope.writers.clone(),
            records: records.collect(),
        }
    }

    /// The line for the note on `tree`. The same arguments give the same line.
    pub fn sign(&self, tree: &Oid, key: &SigningKey) -> String {
        let statement = json!({
            "_type": STATEMENT_TYPE,
            "subject": subject(tree),
            "predicateType": PREDICATE_TYPE,
            "predicate": self,
        });
        json!(Envelope::seal(PAYLOAD_TYPE, statement.to_string().as_bytes(), key)).to_string()
    }

    /// An attestation in `note` which shows that `tree` was tested, reviewed and approved, and its signer.
    pub fn verify<'a>(
        note: &str,
        tree: &Oid,
        trusted: &'a [PublicKey],
        allow: Allow,
    ) -> Result<(Self, &'a PublicKey), Unattested> {
        let mut nearest = Unattested::Missing;
        for line in note.lines().filter(|line| !line.trim().is_empty()) {
            let found = Self::open(line, tree, trusted)
                .and_then(|(attestation, key)| attestation.judge(tree, allow).map(|()| (attestation, key)));
            match found {
                Ok(found) => return Ok(found),
                Err(why) => nearest = nearest.max(why),
            }
        }
        Err(nearest)
    }

    fn open<'a>(
        line: &str,
        tree: &Oid,
        trusted: &'a [PublicKey],
    ) -> Result<(Self, &'a PublicKey), Unattested> {
        let envelope: Envelope = serde_json::from_str(line).map_err(|_| Unattested::Unreadable)?;
        let opened = trusted.iter().find_map(|key| Some((envelope.open(PAYLOAD_TYPE, key)?, key)));
        let Some((payload, key)) = opened else {
            let named = trusted.iter().any(|key| envelope.names(key));
            return Err(if named { Unattested::Altered } else { Unattested::UnknownKey });
        };
        let statement: Value = serde_json::from_slice(&payload).map_err(|_| Unattested::Unreadable)?;
        if statement["_type"] != STATEMENT_TYPE || statement["predicateType"] != PREDICATE_TYPE {
            return Err(Unattested::Unreadable);
        }
        if statement["subject"] != subject(tree) {
            return Err(Unattested::OtherTree);
        }
        Ok((Self::deserialize(&statement["predicate"]).map_err(|_| Unattested::Unreadable)?, key))
    }

    fn judge(&self, tree: &Oid, allow: Allow) -> Result<(), Unattested> {
        let approval = admit(tree, &self.records)?;
        // In a run no reviewer is a writer: a node cannot be both, and each starts its own conversation.
        match passing_reviews(tree, &self.records, &[]) {
            Err(Unproven::Unreviewed(_)) if allow.unreviewed => {}
            reviews => drop(reviews?),
        }
        if approval.in_advance && !allow.advance { Err(Unattested::InAdvance) } else { Ok(()) }
    }
}

fn subject(tree: &Oid) -> Value {
    json!([{"name": "tree", "digest": {"gitTree": tree}}])
}

#[cfg(test)]
mod tests {
    use base64::Engine as _;
    use base64::engine::general_purpose::STANDARD;

    use super::*;
    use crate::rules::tests::{answer, check, review, tree};

    fn key(byte: u8) -> SigningKey {
        SigningKey::from_seed(&[byte; 32])
    }

    fn attest(records: &[Record]) -> Attestation {
        let scope = Scope::at(Rev { commit: tree("c"), tree: tree("a") });
        Attestation::new("run", "fix", Digest::of("workflow"), &scope, records)
    }

    fn note(records: &[Record]) -> String {
        attest(records).sign(&tree("a"), &key(1))
    }

    fn sound() -> [Record; 3] {
        [check("a", "test", true), review("a", "reviewer", true), answer("a", "approve")]
    }

    fn verdict(note: &str, allow: Allow) -> Result<(), Unattested> {
        Attestation::verify(note, &tree("a"), &[key(1).public()], allow).map(drop)
    }

    #[test]
    fn a_note_counts_only_with_its_key_its_bytes_and_its_tree() {
        let strict = Allow::default();
        assert_eq!(verdict(&note(&sound()), strict), Ok(()));
        assert_eq!(verdict("\n", strict), Err(Unattested::Missing));
        assert_eq!(verdict("looks good", strict), Err(Unattested::Unreadable));
        assert_eq!(verdict(&attest(&sound()).sign(&tree("a"), &key(2)), strict), Err(Unattested::UnknownKey));
        assert_eq!(verdict(&attest(&sound()).sign(&tree("b"), &key(1)), strict), Err(Unattested::OtherTree));

        let mut edited: Value = serde_json::from_str(&note(&sound())).unwrap();
        let statement = String::from_utf8(STANDARD.decode(edited["payload"].as_str().unwrap()).unwrap());
        edited["payload"] = STANDARD.encode(statement.unwrap().replace("dev", "eve")).into();
        assert_eq!(verdict(&edited.to_string(), strict), Err(Unattested::Altered));
    }

    #[test]
    fn a_signature_does_not_make_up_for_evidence() {
        let [tested, reviewed, approved] = sound();
        let lenient = Allow { advance: true, unreviewed: true };
        let unproven = |records: &[Record], allow| match verdict(&note(records), allow) {
            Err(Unattested::Unproven(why)) => Some(why),
            other => other.map(|()| None).unwrap(),
        };
        assert_eq!(
            unproven(&[reviewed.clone(), approved.clone()], lenient),
            Some(Unproven::Unchecked(tree("a")))
        );
        assert_eq!(unproven(&[tested.clone(), reviewed], lenient), Some(Unproven::Unapproved(tree("a"))));

        let unreviewed = [tested.clone(), approved.clone()];
        assert_eq!(unproven(&unreviewed, Allow::default()), Some(Unproven::Unreviewed(tree("a"))));
        assert_eq!(unproven(&unreviewed, lenient), None);
        let refused = [tested, review("a", "reviewer", false), approved];
        assert_eq!(unproven(&refused, lenient), Some(Unproven::Refused("reviewer".into())));
    }

    #[test]
    fn a_writing_node_may_be_named_like_the_model_that_reviews() {
        let writers = vec![Writer { node: "reviewer".into(), ..Writer::default() }];
        let note = Attestation { writers, ..attest(&sound()) }.sign(&tree("a"), &key(1));
        assert_eq!(verdict(&note, Allow::default()), Ok(()));
    }

    #[test]
    fn an_approval_in_advance_must_be_allowed() {
        let [tested, reviewed, Record::Approval(approval)] = sound() else { unreachable!() };
        let note = note(&[tested, reviewed, Record::Approval(Approval { in_advance: true, ..approval })]);
        assert_eq!(verdict(&note, Allow::default()), Err(Unattested::InAdvance));
        assert_eq!(verdict(&note, Allow { advance: true, ..Allow::default() }), Ok(()));
    }

    #[test]
    fn one_good_line_is_enough_and_otherwise_the_nearest_miss_is_named() {
        let stranger = attest(&sound()).sign(&tree("a"), &key(2));
        let lines = |ours: String| format!("{stranger}\r\n\r\n{ours}\r\nnonsense");
        assert_eq!(verdict(&lines(note(&sound())), Allow::default()), Ok(()));
        let missed = verdict(&lines(note(&sound()[..2])), Allow::default());
        assert_eq!(missed, Err(Unproven::Unapproved(tree("a")).into()));
    }

    #[test]
    fn nobodys_words_are_published() {
        let [_, Record::Review(review), Record::Approval(approval)] = sound() else { unreachable!() };
        let attestation = attest(&[
            check("b", "private", true),
            Record::Review(Review { findings: json!(["private"]), ..review }),
            Record::Approval(Approval { comment: Some("private".into()), ..approval }),
        ]);
        assert_eq!(attestation.records.len(), 2);
        assert!(!json!(attestation).to_string().contains("private"));
    }
}
