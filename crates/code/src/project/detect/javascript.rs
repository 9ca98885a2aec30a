//! Finds how a JavaScript or TypeScript project is installed, linted and tested.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Found, Place, Undecided, setup, tested_by};
use crate::project::{Folder, Line, Runner};

/// Each lock file, and the package manager that writes it.
const MANAGERS: [(&str, &str); 6] = [
    ("pnpm-lock.yaml", "pnpm"),
    ("bun.lock", "bun"),
    ("bun.lockb", "bun"),
    ("yarn.lock", "yarn"),
    ("package-lock.json", "npm"),
    ("npm-shrinkwrap.json", "npm"),
];

/// The modules by which a test names its runner.
const MODULES: [(&str, Runner); 4] = [
    ("vitest", Runner::VITEST),
    ("@jest/globals", Runner::JEST),
    ("bun:test", Runner::BUN),
    ("node:test", Runner::NODE),
];

/// How many test files are read for their imports.
const SAMPLE: usize = 20;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Package {
    scripts: BTreeMap<String, String>,
    dependencies: BTreeMap<String, String>,
    dev_dependencies: BTreeMap<String, String>,
    workspaces: Option<serde_json::Value>,
    package_manager: String,
}

pub(super) fn find(place: &Place) -> Result<Found, Undecided> {
    let folder = &place.folder;
    let package: Package = serde_json::from_str(&folder.read("package.json")).unwrap_or_default();
    let declared = MANAGERS.iter().find(|(_, name)| package.package_manager.starts_with(&format!("{name}@")));
    let locked = MANAGERS.iter().find(|(lock, _)| folder.has(lock));
    // npm is the default anyway, and is then told to write no lock file.
    let chosen = declared.filter(|(_, name)| *name != "npm").or(locked).map(|(_, name)| *name);
    let manager = match chosen {
        Some(name @ ("pnpm" | "yarn")) if !(place.has_program)(name) && (place.has_program)("corepack") => {
            format!("corepack {name}")
        }
        _ => chosen.unwrap_or("npm").into(),
    };
    let depends =
        |name: &str| package.dependencies.contains_key(name) || package.dev_dependencies.contains_key(name);
    let workspace = package.workspaces.is_some() || folder.has("pnpm-workspace.yaml");
    let script = package.scripts.get("test").filter(|script| !script.contains("no test specified"));
    let named =
        script.and_then(|script| Some((Runner::named_in(&Line::Shell(script.clone()).words())?, script)));
    let usual = |runner: Runner| tested_by(runner, runner.usual_command());
    let mut found = match (named, depends("vitest"), depends("jest")) {
        (Some((runner, _)), ..) if package.scripts.contains_key("pretest") => {
            tested_by(runner, &format!("{manager} run test"))
        }
        (Some((runner, script)), ..) => tested_by(runner, script),
        // The script hands over to the members.
        (None, ..) if script.is_some() && workspace => Found::new(),
        (None, true, true) => return Err(Undecided::new(place.root, [Runner::VITEST, Runner::JEST])),
        (None, true, false) => usual(Runner::VITEST),
        (None, false, true) => usual(Runner::JEST),
        (None, ..) if workspace => Found::new(),
        (None, ..) if script.is_none() && manager == "bun" => usual(Runner::BUN),
        (None, ..) => imported(folder).map(usual).unwrap_or_default(),
    };
    if found.is_empty() && !workspace {
        return Ok(found);
    }
    let packages = || package.dependencies.keys().chain(package.dev_dependencies.keys());
    let needs_packages = packages().next().is_some();
    // A tool's cache is enough to make a `node_modules`.
    let modules = folder.path("node_modules");
    let is_installed =
        if needs_packages { packages().any(|name| modules.join(name).exists()) } else { modules.exists() };
    let is_global = ["vitest", "jest"].into_iter().any(|name| depends(name) && (place.has_program)(name));
    let installer = match chosen {
        // It would stop to ask before it replaces packages that came from another store.
        Some("pnpm") => Some(format!("{manager} install --config.confirmModulesPurge=false")),
        Some(_) => Some(format!("{manager} install")),
        // The workspace above it installs its packages.
        None if place.is_nested => None,
        None => {
            (needs_packages && (is_installed || !is_global)).then(|| "npm install --no-package-lock".into())
        }
    };
    found.extend(installer.map(|line| setup(&line, is_installed)));
    for (name, script) in [("lint", "lint"), ("typecheck", "type-check"), ("typecheck", "typecheck")] {
        if package.scripts.contains_key(script) {
            found.insert(name.into(), format!("{manager} run {script}").as_str().into());
        }
    }
    if is_plug_and_play(folder, &package) {
        // Its loader holds paths into a cache in the user's home, which the sandbox hides.
        let linker = ("YARN_NODE_LINKER".to_owned(), "node-modules".to_owned());
        found.values_mut().for_each(|command| command.env.extend([linker.clone()]));
        found.entry("setup".into()).and_modify(|setup| setup.lazy = false);
    }
    Ok(found)
}

/// Whether Yarn 2 or later installs its packages without a `node_modules`, as it does by default.
fn is_plug_and_play(folder: &Folder, package: &Package) -> bool {
    let settings = folder.read(".yarnrc.yml");
    let linker = settings.lines().find_map(|line| line.strip_prefix("nodeLinker:"));
    let is_declared = package.package_manager.strip_prefix("yarn@").is_some_and(|it| !it.starts_with("1."));
    (is_declared || folder.read("yarn.lock").contains("\n__metadata:"))
        && linker.is_none_or(|linker| !linker.contains("node-modules") && !linker.contains("pnpm"))
}

/// The runner that the tests import. A `test` script may hide it inside a tool of its own.
fn imported(folder: &Folder) -> Option<Runner> {
    let is_test = |file: &&str| {
        [".test.", ".spec.", "__tests__/"].iter().any(|mark| file.contains(mark)) || file.starts_with("test/")
    };
    folder.files().filter(is_test).take(SAMPLE).find_map(|file| {
        let text = folder.read(file);
        let quotes =
            |module: &str| ['"', '\''].iter().any(|quote| text.contains(&format!("{quote}{module}{quote}")));
        MODULES.into_iter().find(|(module, _)| quotes(module)).map(|(_, runner)| runner)
    })
}
