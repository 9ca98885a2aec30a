//! Which tests a change can reach, read from imports.
//!
//! The answer is a floor: where an import is unclear it is taken to lead everywhere, and a change
//! that imports say nothing about selects every test.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rayon::prelude::*;

use crate::gate::{Layout, is_harness_file};
use crate::syntax::{Family, Remembered, listed};
use crate::tree::{ancestors, join, split};
use crate::{Tree, package};

/// Modules with which a test can run code that it does not import.
const LAUNCHERS: &str =
    "subprocess pexpect child_process node:child_process node:worker_threads execa os/exec";

/// Node's modules that are commonly imported without `node:`.
const NODE_MODULES: &str =
    "assert buffer crypto events fs http https net os path process stream url util zlib";

/// How many files are held in memory, to be parsed side by side.
const BATCH: usize = 256;

/// The test files of `tree` that a change to `changed` can reach, sorted. None means all of them.
///
/// For Rust these are all files of the crates reached, since any may hold tests.
pub fn impact(changed: &[String], tree: &dyn Tree, layout: &Layout) -> Option<Vec<String>> {
    let readable = |path: &String| Family::of(path).filter(|_| tree.holds(path) && !is_harness_file(path));
    let families: Vec<Family> = changed.iter().map(readable).collect::<Option<_>>()?;
    let files: Vec<&str> = tree
        .paths()
        .iter()
        .map(String::as_str)
        .filter(|path| Family::of(path).is_some_and(|it| families.contains(&it)))
        .collect();
    let index = Index::new(&files, tree);

    // An edge leads from what is loaded to what loads it. A folder, ending in `/`, stands for a package.
    let mut loaders: HashMap<String, Vec<String>> = HashMap::new();
    let mut pending = changed.to_vec();
    if families.contains(&Family::Rust) {
        loaders.extend(index.dependents());
    }
    for (path, imports) in
        files.chunks(BATCH).flat_map(|paths| paths.iter().copied().zip(imports(paths, tree)))
    {
        let (loaded, package) = index.loads(path, imports);
        if loaded.is_none() {
            pending.push(path.to_owned());
        }
        for target in loaded.into_iter().flatten() {
            loaders.entry(target).or_default().push(path.to_owned());
        }
        loaders.entry(path.to_owned()).or_default().extend(package);
    }
    let mut reached = BTreeSet::new();
    while let Some(path) = pending.pop() {
        pending.extend(loaders.remove(&path).unwrap_or_default());
        reached.insert(path);
    }
    // A runner's own configuration that loads the change, such as a `conftest.py`, brings it to every test.
    if reached.iter().any(|path| is_harness_file(path)) {
        return None;
    }
    Some(
        reached
            .into_iter()
            .filter(|path| tree.holds(path) && (path.ends_with(".rs") || layout.is_test_file(path)))
            .collect(),
    )
}

/// The names that each of these files imports, or None if it may load anything.
fn imports(paths: &[&str], tree: &dyn Tree) -> Vec<Option<Vec<String>>> {
    static KNOWN: Remembered<Option<Vec<String>>> = Remembered::new();
    // Rust goes by manifests.
    let read = |path: &&str| if path.ends_with(".rs") { None } else { tree.text(path) };
    let parse = |(path, text): (&&str, Option<String>)| {
        let imports =
            KNOWN.get(path, &text?, |source| source.imports().filter(|_| source.error_line().is_none()))?;
        imports.filter(|imports| !imports.iter().any(|name| listed(LAUNCHERS, name)))
    };
    paths.par_iter().zip(Vec::from_iter(paths.iter().map(read))).map(parse).collect()
}

/// What resolving an import needs to know about the tree.
struct Index<'a> {
    tree: &'a dyn Tree,
    /// Python files by each dotted name under which some `sys.path` would find them.
    modules: HashMap<String, Vec<&'a str>>,
    /// The folder of each crate, npm package and Go module, by its manifest's file name and its own name.
    packages: BTreeMap<(&'a str, String), &'a str>,
    /// For each folder with a `Cargo.toml` or `package.json`, the text of it.
    manifests: HashMap<(&'a str, &'a str), String>,
}

impl<'a> Index<'a> {
    fn new(files: &[&'a str], tree: &'a dyn Tree) -> Self {
        let mut index =
            Self { tree, modules: HashMap::new(), packages: BTreeMap::new(), manifests: HashMap::new() };
        for &path in files {
            let Some(module) = path.strip_suffix("/__init__.py").or_else(|| path.strip_suffix(".py")) else {
                continue;
            };
            let names: Vec<_> = module.split('/').collect();
            for start in 0..names.len() {
                index.modules.entry(names[start..].join(".")).or_default().push(path);
            }
        }
        for path in tree.paths().iter().filter(|path| listed("Cargo.toml package.json go.mod", split(path).1))
        {
            let ((folder, kind), text) = (split(path), tree.text(path).unwrap_or_default());
            index.packages.extend(package::name(path, &text).map(|name| ((kind, name), folder)));
            index.manifests.insert((kind, folder), text);
        }
        index
    }

    /// Each crate, and those whose manifests name it.
    fn dependents(&self) -> impl Iterator<Item = (String, Vec<String>)> {
        self.packages.iter().filter(|((kind, _), _)| *kind == "Cargo.toml").map(|((_, name), folder)| {
            let users = self
                .manifests
                .iter()
                .filter(|((kind, _), text)| *kind == "Cargo.toml" && text.contains(name));
            (format!("{folder}/"), users.map(|((_, user), _)| format!("{user}/")).collect())
        })
    }

    /// The files and packages that `path` loads, if that can be known, and the package that it is part of.
    fn loads(&self, path: &str, imports: Option<Vec<String>>) -> (Option<Vec<String>>, Option<String>) {
        let folder = split(path).0;
        let owner = |kind| ancestors(path).find(|folder| self.manifests.contains_key(&(kind, *folder)));
        let package = match Family::of(path) {
            Some(Family::Rust) => owner("Cargo.toml"),
            Some(Family::Script) => owner("package.json"),
            Some(Family::Go) => Some(folder),
            Some(Family::Python) | None => None,
        };
        (self.resolve(path, imports, package), package.map(|folder| format!("{folder}/")))
    }

    fn resolve(
        &self,
        path: &str,
        imports: Option<Vec<String>>,
        package: Option<&str>,
    ) -> Option<Vec<String>> {
        let folder = split(path).0;
        Some(match Family::of(path)? {
            // A trait's `impl` acts without being imported, so every file loads its whole crate.
            Family::Rust => vec![format!("{}/", package?)],
            Family::Python => {
                let packages = ancestors(path).filter_map(|folder| join(folder, "__init__.py"));
                imports?.iter().flat_map(|name| self.python(folder, name)).chain(packages).collect()
            }
            Family::Script => {
                imports?.iter().map(|name| self.script(path, name)).collect::<Option<Vec<_>>>()?.concat()
            }
            Family::Go => {
                imports?.iter().flat_map(|name| self.go(name)).chain([format!("{folder}/")]).collect()
            }
        })
    }

    fn python(&self, folder: &str, import: &str) -> Vec<String> {
        let name = import.trim_start_matches('.');
        let name = match import.len() - name.len() {
            0 => name.to_owned(),
            dots => join(folder, &format!("{}{}", "../".repeat(dots - 1), name.replace('.', "/")))
                .unwrap_or_default()
                .replace('/', "."),
        };
        self.modules.get(&name).into_iter().flatten().map(|path| (*path).to_owned()).collect()
    }

    /// None for a name that only a bundler's aliases could explain.
    fn script(&self, path: &str, import: &str) -> Option<Vec<String>> {
        if import.starts_with('.') {
            let target = join(split(path).0, import)?;
            let stem = target
                .rsplit_once('.')
                .filter(|_| Family::of(&target).is_some())
                .map_or(target.as_str(), |(stem, _)| stem);
            let endings = ["ts", "tsx", "mts", "cts", "js", "jsx", "mjs", "cjs", "d.ts"];
            let files = endings
                .iter()
                .flat_map(|ending| [Some(format!("{stem}.{ending}")), join(stem, &format!("index.{ending}"))])
                .flatten();
            let found: Vec<_> = files.filter(|file| self.tree.holds(file)).collect();
            return (!found.is_empty() || target.ends_with(".json") || target.ends_with(".css"))
                .then_some(found);
        }
        let name =
            import.split('/').take(if import.starts_with('@') { 2 } else { 1 }).collect::<Vec<_>>().join("/");
        if let Some(folder) = self.packages.get(&("package.json", name.clone())) {
            return Some(vec![format!("{folder}/")]);
        }
        let declares = |folder| {
            self.manifests
                .get(&("package.json", folder))
                .is_some_and(|text| text.contains(&format!("\"{name}\":")))
        };
        let outside = name.contains(':')
            || listed(NODE_MODULES, &name)
            || !name.starts_with('#') && ancestors(path).any(declares);
        outside.then(Vec::new)
    }

    fn go(&self, import: &str) -> Vec<String> {
        let modules = self.packages.iter().filter(|((kind, _), _)| *kind == "go.mod");
        modules
            .filter_map(|((_, name), folder)| {
                Some(join(folder, &format!(".{}", import.strip_prefix(name)?))? + "/")
            })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Project;
    use crate::tree::fixture::Files;

    fn reached(files: &[(&str, &str)], changed: &str) -> String {
        let layout = Layout::new(&Project::default()).unwrap();
        impact(&[changed.into()], &Files::of(files), &layout).map_or("all".into(), |tests| tests.join(" "))
    }

    #[test]
    fn python_follows_absolute_and_relative_imports() {
        let files = [
            ("src/p/__init__.py", ""),
            ("src/p/a.py", "from . import b\n"),
            ("src/p/b.py", ""),
            ("src/p/c.py", ""),
            ("src/p/d.py", ""),
            ("data.json", ""),
            ("tests/conftest.py", "import p.d\n"),
            ("tests/test_a.py", "from p.a import f\n"),
            ("tests/test_c.py", "def test():\n    from p import c\n"),
            ("tests/test_cli.py", "import subprocess\n"),
        ];
        assert_eq!(reached(&files, "src/p/b.py"), "tests/test_a.py tests/test_cli.py");
        assert_eq!(reached(&files, "src/p/c.py"), "tests/test_c.py tests/test_cli.py");
        for unclear in ["src/p/d.py", "src/p/__init__.py", "data.json", "src/p/deleted.py"] {
            assert_eq!(reached(&files, unclear), "all", "{unclear}");
        }
    }

    #[test]
    fn scripts_follow_paths_and_workspace_packages() {
        let files = [
            ("package.json", r#"{"devDependencies": {"vitest": "4"}}"#),
            ("lib/package.json", r#"{"name": "@x/lib"}"#),
            ("lib/main.ts", ""),
            ("src/a.ts", "export * from './b/index.js';"),
            ("src/b/index.ts", ""),
            ("test/a.test.ts", "import {test} from 'vitest'; import '../src/a';"),
            ("test/alias.test.ts", "import '@/anything';"),
            ("test/lib.test.js", "require('node:fs'); require('@x/lib/main');"),
        ];
        assert_eq!(reached(&files, "src/b/index.ts"), "test/a.test.ts test/alias.test.ts");
        assert_eq!(reached(&files, "lib/main.ts"), "test/alias.test.ts test/lib.test.js");
    }

    #[test]
    fn go_follows_packages_and_rust_follows_crates() {
        let files = [
            ("go.mod", "module example.com/m\n"),
            ("a/a.go", "package a\nimport \"example.com/m/b\"\n"),
            ("a/a_test.go", "package a\n"),
            ("b/b.go", "package b\n"),
            ("b/b_test.go", "package b\n"),
            ("x/Cargo.toml", "[package]\nname = 'upper'\n[dependencies]\nlower.path = '../y'\n"),
            ("x/src/lib.rs", ""),
            ("y/Cargo.toml", "[package]\nname = 'lower'\n"),
            ("y/src/lib.rs", ""),
        ];
        assert_eq!(reached(&files, "a/a.go"), "a/a_test.go");
        assert_eq!(reached(&files, "b/b.go"), "a/a_test.go b/b_test.go");
        assert_eq!(reached(&files, "x/src/lib.rs"), "x/src/lib.rs");
        assert_eq!(reached(&files, "y/src/lib.rs"), "x/src/lib.rs y/src/lib.rs");
    }

    #[test]
    fn a_file_that_may_load_anything_still_reaches_those_that_load_its_package() {
        let files = [
            ("go.mod", "module \"example.com/m\" // ours\r\n"),
            ("a/a_test.go", "package a\nimport \"example.com/m/b\"\n"),
            ("b/b.go", "package b\nimport \"os/exec\"\n"),
            ("b/b_test.go", "package b\n"),
            ("lib/package.json", "\u{feff}{\"name\": \"lib\"}"),
            ("lib/main.js", "require('child_process');"),
            ("package.json", r#"{"dependencies": {"lib": "*"}}"#),
            ("test/lib.test.js", "require('lib');"),
        ];
        assert_eq!(reached(&files, "b/b.go"), "a/a_test.go b/b_test.go");
        assert_eq!(reached(&files, "lib/main.js"), "test/lib.test.js");
    }
}
