//! `pawl verify`

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use pawl_code::Repo;
use pawl_evidence::{Allow, Attestation, PublicKey, Record, Unattested, Unproven};
use serde_json::json;

use super::Ending;
use crate::cli::text::{Text, bad, bold, caution, dim, good};
use crate::cli::{Exit, Failure, Out, open};

/// Room for several thousand keys.
const MAX_KEY_FILE: u64 = 1 << 20;

/// Check, offline, that a commit's files are the ones that were tested, reviewed and approved
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pawl verify
  git fetch origin refs/notes/pawl:refs/notes/pawl && pawl verify HEAD --key team.pem")]
pub(crate) struct Args {
    #[arg(default_value = "HEAD")]
    commit: String,
    /// Trust the public keys in this file, and not your own. `pawl key` prints one
    #[arg(long, value_name = "FILE")]
    key: Vec<PathBuf>,
    /// Count an approval that was given in advance, with `--answer`
    #[arg(long)]
    allow_advance: bool,
    /// Count a tree from a workflow that has no review
    #[arg(long)]
    allow_unreviewed: bool,
}

impl Args {
    pub(super) fn run(self, out: &Out) -> Ending {
        let repo = Repo::discover(Path::new("."))?;
        let rev = repo.resolve(&self.commit)?;
        let trusted = match &self.key[..] {
            [] => vec![open()?.public_key()?],
            files => files.iter().map(|file| keys(file)).collect::<Result<Vec<_>, _>>()?.concat(),
        };
        let allow = Allow { advance: self.allow_advance, unreviewed: self.allow_unreviewed };
        let subject = format!("commit {} (tree {})", rev.commit.short(), rev.tree.short());
        let mut verdict = json!({"ok": false, "commit": rev.commit, "tree": rev.tree});
        let exit = match Attestation::verify(&repo.note(&rev.tree)?, &rev.tree, &trusted, allow) {
            Ok((attestation, key)) => {
                out.line(good("verified") + " " + subject);
                attestation.records.chunk_by(Record::eq).for_each(|same| out.line(line(&same[0])));
                let Attestation { run, workflow, .. } = &attestation;
                out.line(dim(format!(
                    "  signed    by key {:.16}, for run {run} of {workflow}",
                    key.id().as_str()
                )));
                (verdict["ok"], verdict["key"], verdict["attestation"]) =
                    (json!(true), json!(key.id()), json!(attestation));
                Exit::Done
            }
            Err(why) => {
                out.line(bad("not verified") + " " + subject + ": " + why.to_string());
                out.warn(Text::from(" ") + bold("hint") + ": " + hint(&why));
                (verdict["reason"], verdict["hint"]) = (json!(why.to_string()), json!(hint(&why)));
                Exit::No
            }
        };
        out.json(&verdict);
        Ok(exit)
    }
}

fn keys(file: &Path) -> Result<Vec<PublicKey>, Failure> {
    let unfit = |why: String| Failure::usage(why).hint("Whoever signed can print their key with `pawl key`");
    let text = File::open(file).and_then(|file| io::read_to_string(file.take(MAX_KEY_FILE)));
    let text = text.map_err(|error| unfit(format!("cannot read {}: {error}", file.display())))?;
    let keys = PublicKey::all_in(&text);
    keys.ok_or_else(|| unfit(format!("{} is not a file of Ed25519 public keys in PEM", file.display())))
}

fn line(record: &Record) -> Text {
    match record {
        Record::Receipt(receipt) => {
            let verdict = if receipt.passed { good("passed") } else { bad("failed") };
            Text::from(format!("  {:9} ", receipt.name))
                + verdict
                + format!(": {} ", receipt.command)
                + dim(format!("(sandbox: {})", receipt.sandbox))
        }
        Record::Review(review) => format!("  review    {}, by {}", review.decision, review.reviewer).into(),
        Record::Approval(approval) => {
            let when = caution(if approval.in_advance { ", in advance" } else { "" });
            Text::from(format!("  approval  {}, by {}", approval.answer, approval.who)) + when
        }
    }
}

fn hint(why: &Unattested) -> &'static str {
    match why {
        Unattested::Missing => {
            "In a clone, first run `git fetch origin refs/notes/pawl:refs/notes/pawl`. If any file has \
             changed since pawl applied it, as in a rebase, the tree needs evidence of its own"
        }
        Unattested::UnknownKey => "If you trust whoever signed it, give their `pawl key` with `--key FILE`",
        Unattested::InAdvance => "If that is enough for you, add `--allow-advance`",
        Unattested::Unproven(Unproven::Unreviewed(_)) => {
            "If that is enough for you, add `--allow-unreviewed`"
        }
        Unattested::Unreadable => "If a newer pawl signed it, upgrade this one",
        Unattested::Altered | Unattested::OtherTree => {
            "`git log refs/notes/pawl` shows who changed the notes"
        }
        Unattested::Unproven(_) => {
            "Run the change through a workflow that checks, reviews and asks for approval"
        }
    }
}
