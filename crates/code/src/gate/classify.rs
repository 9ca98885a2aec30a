//! Which categories a change touches: by the file's path, by what the checks use, then by its contents.

use std::cell::OnceCell;

use super::commands::Used;
use super::crates::TestModules;
use super::inline::{Moved, Surroundings};
use super::layout::{is_harness_file, is_instruction_file};
use super::reading::Reading;
use super::{Category, Layout, crates, inline, manifest, shadows, structure};
use crate::syntax::{Family, SIZE_LIMIT_MIB};
use crate::tree::{After, link_target, split, text_of};
use crate::{Change, Tree};

/// One thing that a change does.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Touch {
    pub category: Category,
    /// What in the file it concerns. None for the file as a whole.
    pub piece: Option<String>,
    pub verb: &'static str,
}

impl Touch {
    pub(super) fn new(category: Category, piece: Option<String>, was: bool, is: bool) -> Self {
        let verb = match (was, is) {
            (false, _) => "added",
            (true, true) => "edited",
            (true, false) => "removed",
        };
        Self { category, piece, verb }
    }
}

/// Classifies the changes of one diff. What takes reading the tree is worked out once, when first needed.
pub(super) struct Classifier<'a> {
    layout: &'a Layout,
    before: &'a dyn Tree,
    changes: &'a [Change],
    pub(super) after: After<'a>,
    modules: TestModules,
    used: OnceCell<Used>,
    moved: OnceCell<Moved>,
    runs_doctests: OnceCell<bool>,
}

impl<'a> Classifier<'a> {
    pub(super) fn new(layout: &'a Layout, before: &'a dyn Tree, changes: &'a [Change]) -> Self {
        Reading::ahead(changes.iter().filter(|change| !layout.is_test_file(&change.path)));
        Self {
            layout,
            before,
            changes,
            after: After::new(before, changes),
            modules: TestModules::default(),
            used: OnceCell::new(),
            moved: OnceCell::new(),
            runs_doctests: OnceCell::new(),
        }
    }

    /// What `change` does. Nothing, if any writer may do it.
    pub(super) fn touches(&self, change: &Change) -> Vec<Touch> {
        let path = change.path.as_str();
        let whole = |category| vec![Touch::new(category, None, change.old.is_some(), change.new.is_some())];
        if is_instruction_file(path) {
            return whole(Category::Instructions);
        }
        if self.is_harness(change) {
            return whole(Category::Harness);
        }
        if self.is_test_file(change) {
            return whole(Category::Tests);
        }
        // The pieces of a broken file cannot be told apart, and `structure` refuses it.
        if structure::broken(change).is_some() {
            return Vec::new();
        }
        let new_package = !split(path).0.is_empty() && self.before.under(split(path).0).is_empty();
        if let Some(touches) = manifest::touches(change, new_package, &self.used().scripts) {
            return touches;
        }
        if crates::is_documentation(path, self.before) {
            let [old, new] = [&change.old, &change.new].map(|file| text_of(file.as_ref()));
            return inline::readme_touches(&old, &new);
        }
        let Some([old, new]) = Reading::both(change) else {
            // Padding must not get a test past the gate. Go has none among its code.
            let may_hold_tests = Family::of(path).is_some_and(|family| family != Family::Go);
            let piece = format!(
                "source that is too large to tell its tests from its code (over {SIZE_LIMIT_MIB} MiB)"
            );
            let tests = Touch::new(Category::Tests, Some(piece), change.old.is_some(), change.new.is_some());
            return whole(Category::Code).into_iter().chain(may_hold_tests.then_some(tests)).collect();
        };
        match inline::touches(&old, &new, self) {
            // Even an empty module can hide another.
            touches if touches.is_empty() && change.old.is_some() != change.new.is_some() => {
                whole(Category::Code)
            }
            touches => touches,
        }
    }

    pub(super) fn is_test_file(&self, change: &Change) -> bool {
        let path = change.path.as_str();
        self.layout.is_test_file(path)
            || path.ends_with(".py") && self.used().python_files.cover(path)
            || path.ends_with(".rs") && self.modules.hold(change, self.before, &self.after)
    }

    fn is_harness(&self, change: &Change) -> bool {
        let path = change.path.as_str();
        // The gate reads a file by its name, so a link may not give that name to another kind of file.
        let disguised = link_target(change.new.as_ref()).is_some_and(|target| {
            manifest::is_manifest(path)
                || Family::of(path).is_some_and(|family| Family::of(&target) != Some(family))
                || is_harness_file(&format!("{path}/_"))
        });
        disguised
            || is_harness_file(path)
            || self.used().files.contains(path)
            || change.old.is_none() && shadows::takes_a_modules_place(path, self.before)
    }

    fn used(&self) -> &Used {
        self.used.get_or_init(|| Used::by(&self.layout.commands, self.before))
    }
}

impl Surroundings for Classifier<'_> {
    /// Whether anything asks for Python's doctests. Where nothing does, an example is only documentation.
    fn runs_doctests(&self) -> bool {
        *self.runs_doctests.get_or_init(|| {
            let mut deciding = self.before.paths().iter().filter(|path| {
                path.ends_with(".py") && self.layout.is_test_file(path)
                    || is_harness_file(path) && !path.starts_with(".github/")
                    || manifest::is_manifest(path)
                    || self.used().files.contains(*path)
            });
            self.layout.commands.iter().any(|(_, command)| command.contains("doctest"))
                || deciding.any(|path| self.before.text(path).is_some_and(|text| text.contains("doctest")))
        })
    }

    fn moved(&self) -> &Moved {
        self.moved
            .get_or_init(|| Moved::within(self.changes.iter().filter(|change| !self.is_test_file(change))))
    }
}
