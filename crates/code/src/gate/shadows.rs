//! Finds the new Python files that would be imported in place of a module that the checks rely on.

use crate::Tree;
use crate::syntax::listed;
use crate::tree::{join, split};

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

/// Whether a file that `before` lacks would hide one of those modules.
pub(super) fn takes_a_modules_place(path: &str, before: &dyn Tree) -> bool {
    let Some((folder, name)) = module(path) else { return false };
    let holds = |folder: &str, file: &str| join(folder, file).is_some_and(|path| before.holds(&path));
    let is_top = |folder: &str| {
        folder.is_empty()
            || ["pyproject.toml", "setup.py", "conftest.py"].iter().any(|file| holds(folder, file))
    };
    let (above, folder_name) = split(folder);
    let is_source_root = listed("src lib", folder_name) && is_top(above) && !holds(folder, "__init__.py");
    // The project may be that very tool.
    let is_own = holds(folder, &format!("{name}.py")) || holds(folder, &format!("{name}/__init__.py"));
    (is_top(folder) || is_source_root)
        && !is_own
        && (listed(PYTHON_MODULES, name) || name.starts_with("pytest_"))
}

/// The folder and name of the module that a file defines.
fn module(path: &str) -> Option<(&str, &str)> {
    match split(path) {
        (package, "__init__.py") => Some(split(package)),
        (folder, file) if file.ends_with(".py") || file.ends_with(".so") => {
            Some((folder, file.split('.').next()?))
        }
        _ => None,
    }
}
