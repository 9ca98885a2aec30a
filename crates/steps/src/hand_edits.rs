//! Takes a person's own edits into a scope. They pass no write gate, but count as any writer's do.

use std::path::Path;

use pawl_code::gate::Rules;
use pawl_evidence::{Scope, Writer};

use crate::change::{leaks, touch_tests};
use crate::{Error, Setup, Steps};

const MESSAGE: &str = "Take in a person's edits";

impl Steps {
    /// The scope with what a person made of an export of its head, if they changed anything.
    pub fn take_edits(
        &self,
        setup: &Setup,
        scope: &Scope,
        folder: &Path,
        writer: Writer,
    ) -> Result<Option<Scope>, Error> {
        let workspace = self.workspace(setup)?;
        let (mirror, head) = (&workspace.mirror, workspace.import(&scope.head, folder, MESSAGE)?);
        if head.tree == scope.head.tree {
            return Ok(None);
        }
        let changes = mirror.changes(&scope.head, &head)?;
        if let Some((path, _)) = leaks(&self.secrets(setup), &changes).first() {
            return Err(Error::policy(format!("your edits put a secret into {path}"))
                .with_hint(format!("Take it out of {}, and answer again", folder.join(path).display())));
        }
        let mut edited = Scope { head, ..scope.clone() };
        edited.add_writer(writer);
        if touch_tests(&workspace, setup, &scope.head, &changes)? {
            edited.void_tests();
            // `measure` runs the line of tests, so it must have these too, and none of the person's code.
            let (layout, writes) = (&setup.layout()?, &["tests".to_owned()]);
            let rules = Rules { layout, writes, exports: None, locked: false, must_change: false };
            let tests = mirror.without_forbidden(&scope.head, &edited.head, &changes, &rules, MESSAGE)?;
            let line = scope.tests.as_ref().unwrap_or(&scope.base);
            let merged = mirror.merge(&scope.head, &tests, line, MESSAGE)?.rev;
            // Where an edit clashed, it has brought the coder's lines around it along.
            let brought = mirror.changes(line, &merged)?;
            let tests = mirror.without_forbidden(line, &merged, &brought, &rules, MESSAGE)?;
            edited.tests = Some(mirror.commit_tree(line, &tests.tree, MESSAGE)?);
        }
        self.publish(setup, [&edited.head].into_iter().chain(&edited.tests))?;
        Ok(Some(edited))
    }
}
