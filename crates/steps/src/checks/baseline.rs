//! Each check's result on the tree that a scope starts from, taken before a model is called.

use pawl_code::Project;
use pawl_code::project::Part;
use pawl_code::suite::{Doubt, Suite};
use pawl_evidence::Rev;

use super::wording::{some_of, tail};
use super::{Bench, Ran, resources};
use crate::Error;
use crate::text::counted;

impl Bench<'_> {
    /// Takes the baseline of every part, and says what in it is not as it should be.
    ///
    /// A kept result with failures is not believed, since the user may have mended their environment since.
    pub(crate) fn take_baseline(&self, base: &Rev) -> Result<Vec<String>, Error> {
        let mut notes = Vec::new();
        for part in self.project().parts() {
            let taken = Self::each_check(part, |name| match self.kept(base, part, name)? {
                Some(kept) if kept.is_clean() && !self.setup.fresh => Ok(kept),
                _ => self.run_as_baseline(base, part, name),
            })?;
            notes.extend(taken.iter().flat_map(|(name, ran)| blemishes(&part.label(name), ran)));
        }
        Ok(notes)
    }

    /// The baseline of one command.
    pub(crate) fn baseline(&self, base: &Rev, part: Part, name: &str) -> Result<Ran, Error> {
        if let Some(kept) = self.kept(base, part, name)? {
            return Ok(kept);
        }
        // Items that start from one tree all want it at once, and one run of it will do.
        let what =
            format!("the baseline of `{}` in {}", part.label(name), self.workspace.repo.root().display());
        let _turn = resources::hold(self.steps, &[what], self.io)?;
        self.kept(base, part, name)?.map_or_else(|| self.run_as_baseline(base, part, name), Ok)
    }

    fn run_as_baseline(&self, base: &Rev, part: Part, name: &str) -> Result<Ran, Error> {
        let ran = self.run(base, part, name)?;
        usable(part, name, &ran)?;
        self.keep(base, part, name, &ran)?;
        Ok(ran)
    }
}

/// Refuses a baseline in which no test got as far as an assertion: nothing could be measured against it.
pub(super) fn usable(part: Part, name: &str, ran: &Ran) -> Result<(), Error> {
    if ran.in_setup {
        let error = Error::configuration(format!("setup failed (`{}`){}", ran.command, tail(&ran.log)));
        return Err(error.with_hint(format!(
            "Correct `setup` in {}, or install what it needs. It gets no login for a registry: \
if it needs one, install the packages yourself, and give it `lazy: true`",
            Project::FILE
        )));
    }
    let counts = ran.suite.counts();
    let known = part.commands.get(name).is_some_and(|command| command.runner().is_some());
    match &ran.suite.doubt {
        Some(Doubt::NoReport) if !known => Err(Error::configuration(format!(
            "`{}` wrote no JUnit report to $PAWL_JUNIT{}",
            ran.command,
            tail(&ran.log)
        ))
        .with_hint(format!("Make it write one there, or name its `runner` in {}", Project::FILE))),
        Some(doubt @ (Doubt::NoReport | Doubt::Unreadable(_))) => Err(unusable(ran, &doubt.to_string())),
        _ if counts.errored > 0 && counts.passed + counts.failed == 0 => Err(unusable(ran, "no test loads")),
        _ => Ok(()),
    }
}

/// Whether tests ran and every one failed, which is more often the environment's doing than the code's.
pub(crate) fn none_passes(baseline: &Suite) -> bool {
    baseline.counts().passed == 0 && baseline.failing().next().is_some()
}

/// The fault for a baseline that cannot be worked from.
pub(crate) fn unusable(ran: &Ran, why: &str) -> Error {
    Error::configuration(format!("before any change, {why} (`{}`){}", ran.command, tail(&ran.log))).with_hint(
        "Run `pawl init` to see whether the sandbox lacks something that the tests need".to_owned(),
    )
}

/// What a person should know about one command's baseline.
pub(super) fn blemishes(label: &str, ran: &Ran) -> Vec<String> {
    let failing = Vec::from_iter(ran.suite.failing().map(|case| case.name.clone()));
    let skipped = ran.suite.counts().skipped;
    let mut notes = Vec::new();
    if !failing.is_empty() {
        notes.push(format!(
            "{} failed before any change: {}",
            counted(failing.len(), "test"),
            some_of(&failing)
        ));
    } else if let Some(doubt) = &ran.suite.doubt {
        notes.push(format!("Before any change, {doubt}"));
    } else if !ran.is_clean() && label.rsplit('/').next() != Some("test") {
        notes.push(format!("`{label}` failed before any change, so it cannot hold one back"));
    }
    if skipped > 0 {
        notes.push(format!("`{label}` skipped {} before any change", counted(skipped, "test")));
    }
    notes
}
