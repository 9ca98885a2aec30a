//! Which parts a change touches: by the file's path, by what the checks use, then by its contents.

use std::cell::OnceCell;

use super::commands::Used;
use super::inline::{Moved, Surroundings};
use super::layout::{is_harness_file, is_instruction_file};
use super::{Layout, Part, inline, manifest, structure};
use crate::syntax::{Family, Role, Source, listed};
use crate::tree::{after, ancestors, join, link_target, split, text_of};
use crate::{Change, Tree};

/// Python's test tools, what they load, and the standard library. A new top-level module of
/// such a name is imported in place of the real one.
const PYTHON_MODULES: &str = "pytest _pytest py pluggy iniconfig packaging pygments exceptiongroup tomli colorama coverage \
    hypothesis mock mypy ruff flake8 pylint pyright black xdist execnet anyio typing_extensions \
    abc argparse ast asyncio base64 bdb bisect calendar cmd code codecs codeop collections concurrent configparser \
    contextlib copy csv dataclasses datetime decimal difflib dis doctest email encodings enum filecmp fnmatch fractions \
    functools getpass gettext glob hashlib heapq html http importlib inspect io ipaddress json keyword linecache locale \
    logging math multiprocessing numbers opcode operator os pathlib pdb pickle pkgutil platform pprint queue random re \
    reprlib runpy selectors shlex shutil signal site socket statistics string struct subprocess sysconfig tempfile \
    textwrap threading token tokenize tomllib traceback types typing unicodedata unittest urllib uuid warnings weakref \
    xml zipfile";

/// One thing that a change does.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Touch {
    pub part: Part,
    /// What in the file it concerns. None for the file as a whole.
    pub piece: Option<String>,
    pub verb: &'static str,
}

impl Touch {
    pub(super) fn new(part: Part, piece: Option<String>, was: bool, is: bool) -> Self {
        let verb = match (was, is) {
            (false, _) => "added",
            (true, true) => "edited",
            (true, false) => "removed",
        };
        Self { part, piece, verb }
    }
}

/// Classifies the changes of one diff. What takes reading the tree is worked out once, when first needed.
pub(super) struct Classifier<'a> {
    layout: &'a Layout,
    before: &'a dyn Tree,
    changes: &'a [Change],
    used: OnceCell<Used>,
    moved: OnceCell<Moved>,
    runs_doctests: OnceCell<bool>,
}

impl<'a> Classifier<'a> {
    pub(super) fn new(layout: &'a Layout, before: &'a dyn Tree, changes: &'a [Change]) -> Self {
        Self {
            layout,
            before,
            changes,
            used: OnceCell::new(),
            moved: OnceCell::new(),
            runs_doctests: OnceCell::new(),
        }
    }

    /// What `change` does. Nothing, if any writer may do it.
    pub(super) fn touches(&self, change: &Change) -> Vec<Touch> {
        let path = change.path.as_str();
        let whole = |part| vec![Touch::new(part, None, change.old.is_some(), change.new.is_some())];
        if is_instruction_file(path) {
            return whole(Part::Instructions);
        }
        if self.is_harness(change) {
            return whole(Part::Harness);
        }
        if self.is_test_file(change) {
            return whole(Part::Tests);
        }
        // The parts of a broken file cannot be told apart, and `structure` refuses it.
        if structure::broken(change).is_some() {
            return Vec::new();
        }
        let new_package = !split(path).0.is_empty() && self.before.under(split(path).0).is_empty();
        if let Some(touches) = manifest::touches(change, new_package, &self.used().scripts) {
            return touches;
        }
        let [old, new] = [&change.old, &change.new].map(|file| text_of(file.as_ref()));
        if self.is_crate_documentation(path) {
            return inline::readme_touches(&old, &new);
        }
        let (Some(old), Some(new)) = (Source::parse(path, &old), Source::parse(path, &new)) else {
            return whole(Part::Code);
        };
        match inline::touches(&old, &new, self) {
            // Even an empty module can hide another.
            touches if touches.is_empty() && change.old.is_some() != change.new.is_some() => {
                whole(Part::Code)
            }
            touches => touches,
        }
    }

    pub(super) fn is_test_file(&self, change: &Change) -> bool {
        let path = change.path.as_str();
        self.layout.is_test_file(path)
            || path.ends_with(".py") && self.used().python_files.cover(path)
            || path.ends_with(".rs") && self.is_test_module(path, change.old.is_none())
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
            || change.old.is_none() && self.shadows(path)
    }

    fn used(&self) -> &Used {
        self.used.get_or_init(|| Used::by(&self.layout.commands, self.before))
    }

    /// Whether a new file would be imported in place of one of Python's own modules, or a test tool's.
    fn shadows(&self, path: &str) -> bool {
        let Some(module) =
            path.strip_suffix("/__init__.py").or_else(|| path.strip_suffix(".py")).or_else(|| {
                let (folder, name) = split(path);
                name.ends_with(".so").then(|| {
                    &path[..folder.len() + usize::from(!folder.is_empty()) + name.find('.').unwrap_or(0)]
                })
            })
        else {
            return false;
        };
        let (folder, name) = split(module);
        let holds =
            |folder: &str, file: &str| join(folder, file).is_some_and(|path| self.before.holds(&path));
        let is_top = |folder: &str| {
            folder.is_empty()
                || ["pyproject.toml", "setup.py", "conftest.py"].iter().any(|file| holds(folder, file))
        };
        let on_the_path = is_top(folder)
            || listed("src lib", split(folder).1) && is_top(split(folder).0) && !holds(folder, "__init__.py");
        let is_own =
            self.before.holds(&format!("{module}.py")) || self.before.holds(&format!("{module}/__init__.py"));
        on_the_path && !is_own && (listed(PYTHON_MODULES, name) || name.starts_with("pytest_"))
    }

    /// Whether a Rust file is declared, itself or through a parent, by a `#[cfg(test)] mod`.
    fn is_test_module(&self, path: &str, is_new: bool) -> bool {
        let module = path.strip_suffix("/mod.rs").or_else(|| path.strip_suffix(".rs")).unwrap_or(path);
        let names = std::iter::once(module).chain(ancestors(module)).map(|inner| split(inner).1);
        ancestors(module).zip(names).any(|(folder, name)| {
            let parents =
                ["mod.rs", "lib.rs", "main.rs"].map(|file| join(folder, file)).into_iter().flatten();
            let beside = self.before.under(folder).iter().filter(|other| {
                split(other).0 == folder && path.starts_with(other.trim_end_matches(".rs")) && *other != path
            });
            parents.chain([format!("{folder}.rs")]).chain(beside.cloned()).any(|parent| {
                let file = if is_new {
                    after(self.before, self.changes, &parent)
                } else {
                    self.before.file(&parent)
                };
                let text = text_of(file.as_ref());
                text.contains("test")
                    && Source::parse(&parent, &text)
                        .is_some_and(|source| declares_test_module(&source, name, split(path).1))
            })
        })
    }

    /// Whether `path` is Markdown that a crate includes as documentation, so that its examples are doctests.
    fn is_crate_documentation(&self, path: &str) -> bool {
        let includes = |root: String| {
            let text = self.before.text(&root).unwrap_or_default();
            let quoted = text.split("include_str!(").skip(1).filter_map(|rest| rest.split('"').nth(1));
            quoted.filter_map(|file| join(split(&root).0, file)).any(|included| included == path)
        };
        path.ends_with(".md") && ancestors(path).filter_map(|folder| join(folder, "src/lib.rs")).any(includes)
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

fn declares_test_module(parent: &Source, name: &str, file: &str) -> bool {
    let tests = parent.embedded().into_iter().filter(|piece| piece.role == Role::Test);
    tests.into_iter().any(|piece| {
        piece.content.windows(3).any(|tokens| {
            tokens == ["mod", name, ";"]
                || tokens[..2] == ["path", "="] && split(tokens[2].trim_matches('"')).1 == file
        })
    })
}
