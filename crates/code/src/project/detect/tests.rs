use std::fs;

use super::*;

/// Each command found in a project with these files. The machine has the programs under `bin/`.
fn detect(install: Install, files: &[(&str, &str)]) -> Result<Vec<String>, Undecided> {
    let top = tempfile::tempdir().unwrap();
    for (file, text) in files {
        fs::create_dir_all(top.path().join(split(file).0)).unwrap();
        fs::write(top.path().join(file), text).unwrap();
    }
    let folder = Folder::new(top.path(), top.path(), files.iter().map(|(file, _)| file.to_string()));
    let project = Project::detect_among(&folder, install, &|program| folder.has(&join("bin", program)))?;
    let line = |command: &Command| {
        let linker = command.env.get("YARN_NODE_LINKER").map(|linker| format!("YARN_NODE_LINKER={linker} "));
        format!("{}{command}{}", linker.unwrap_or_default(), if command.lazy { " (lazy)" } else { "" })
    };
    let lines = project.parts().flat_map(|part| {
        part.commands.iter().map(move |(name, command)| format!("{}: {}", part.label(name), line(command)))
    });
    Ok(lines.collect())
}

fn found(files: &[(&str, &str)]) -> Vec<String> {
    detect(Install::Always, files).unwrap()
}

#[test]
fn python_projects_install_with_their_own_tool() {
    let with = |file| found(&[("pyproject.toml", ""), ("tests/test_a.py", ""), (file, "")]);
    assert_eq!(with("uv.lock"), ["setup: uv sync", "test: pytest"]);
    assert!(with("poetry.lock")[0].ends_with("poetry install"));
    assert!(with("requirements-dev.txt")[0].ends_with("pip install pytest -r requirements-dev.txt"));
    assert_eq!(found(&[("test_a.py", "")]), ["test: pytest"]);
}

#[test]
fn a_first_run_uses_the_environment_that_is_there() {
    let files = [
        ("pyproject.toml", "[tool.pytest]\n[tool.ruff]"),
        ("uv.lock", ""),
        (".venv/bin/pytest", ""),
        (".venv/bin/ruff", ""),
    ];
    assert_eq!(
        detect(Install::IfMissing, &files).unwrap(),
        ["lint: ruff check .", "setup: uv sync (lazy)", "test: pytest"]
    );
    let files = [
        ("package.json", r#"{"devDependencies": {"jest": "30"}}"#),
        ("yarn.lock", ""),
        ("node_modules/.cache/a", ""),
        ("node_modules/jest/a", ""),
    ];
    assert_eq!(found(&files), ["setup: yarn install (lazy)", "test: npx jest"]);
    assert_eq!(found(&files[..3]), ["setup: yarn install", "test: npx jest"]);
}

#[test]
fn a_package_with_no_lock_file_is_installed_unless_the_machine_has_its_runner() {
    let pyproject = "[project]\noptional-dependencies = {docs = [], test = ['pytest']}\n\
                     [dependency-groups]\ndev = ['freezegun>=1', {include-group = 'lint'}]";
    let python = [("pyproject.toml", pyproject), ("requirements-docs.txt", ""), ("bin/pytest", "")];
    assert_eq!(
        found(&python[..2])[0],
        "setup: test -d .venv || python3 -m venv .venv && .venv/bin/pip install pytest -e '.[test]' 'freezegun>=1'"
    );
    assert_eq!(found(&python), ["test: pytest"]);
    let made_by_uv = [("setup.py", ""), ("test_a.py", ""), (".venv/pyvenv.cfg", "home = /bin\nuv = 0.9")];
    assert!(found(&made_by_uv)[0].ends_with("uv pip install pytest -e ."));

    let javascript = [("package.json", r#"{"devDependencies": {"jest": "30"}}"#), ("bin/jest", "")];
    assert_eq!(found(&javascript[..1]), ["setup: npm install --no-package-lock", "test: npx jest"]);
    assert_eq!(found(&javascript), ["test: npx jest"]);
}

#[test]
fn the_tests_imports_name_a_runner_that_the_script_hides() {
    let with = |test| {
        found(&[("package.json", r#"{"scripts": {"test": "scripts test"}}"#), ("src/a.spec.ts", test)])
    };
    assert_eq!(with("import { it } from 'vitest';"), ["test: npx vitest run"]);
    assert_eq!(with("// Not vitest yet.\nrequire('chai');"), [""; 0]);
}

#[test]
fn the_test_script_decides_between_installed_runners() {
    let both = r#""devDependencies": {"jest": "30", "vitest": "4"}"#;
    let scripted =
        format!("\u{feff}{{{both}, \"scripts\": {{\"test\": \"jest --silent\", \"lint\": \"eslint\"}}}}");
    let expected = ["lint: npm run lint", "setup: npm install", "test: jest --silent"];
    assert_eq!(found(&[("package.json", &scripted), ("package-lock.json", "")]), expected);
    let error = detect(Install::Always, &[("package.json", &format!("{{{both}}}"))]).unwrap_err();
    assert_eq!(error.to_string(), "this project could be tested with vitest or with jest");
    assert_eq!(found(&[("package.json", "{}"), ("bun.lock", "")]), ["setup: bun install", "test: bun test"]);
}

#[test]
fn two_toolchains_in_one_folder_are_not_guessed_between() {
    let files = [("Cargo.toml", ""), ("pyproject.toml", ""), ("tests/test_a.py", "")];
    assert_eq!(detect(Install::Always, &files), Err(Undecided::new("", [Runner::CARGO, Runner::PYTEST])));
    assert_eq!(
        found(&[("Cargo.toml", ""), ("package.json", "{}"), ("pyproject.toml", "")]),
        ["test: cargo test"]
    );
}

#[test]
fn a_workspace_is_one_command_or_a_part_for_each_member() {
    assert_eq!(
        found(&[("Cargo.toml", "[workspace]"), ("a/Cargo.toml", "")]),
        ["test: cargo test --workspace"]
    );
    let go = [("go.work", "use (\n\t.\n\t./b\n)"), ("go.mod", ""), ("b/go.mod", "")];
    assert_eq!(found(&go), ["test: go test ./... ./b/..."]);
    let members = [
        ("package.json", r#"{"scripts": {"test": "pnpm -r test"}}"#),
        ("pnpm-workspace.yaml", ""),
        ("pnpm-lock.yaml", ""),
        ("apps/web/package.json", r#"{"scripts": {"test": "vitest"}, "devDependencies": {"vitest": "4"}}"#),
        ("api/go.mod", ""),
        ("examples/a/go.mod", ""),
    ];
    assert_eq!(
        found(&members),
        [
            "setup: pnpm install --config.confirmModulesPurge=false",
            "api/test: go test ./...",
            "apps-web/test: vitest"
        ]
    );
}

#[test]
fn yarn_is_told_to_make_a_node_modules() {
    let package = ("package.json", r#"{"scripts": {"test": "jest"}}"#);
    let files =
        [package, ("yarn.lock", "# Generated\n\n__metadata:\n"), (".yarnrc.yml", "nodeLinker: node-modules")];
    assert_eq!(found(&files[..2])[0], "setup: YARN_NODE_LINKER=node-modules yarn install");
    assert_eq!(found(&files)[0], "setup: yarn install");
}

#[test]
fn every_go_module_with_tests_is_run_and_no_other() {
    let work = "use (\n\t\"./a/\"\n\t// ./old\n)\nreplace example.com/x => ./fork\n";
    let files = [("go.work", work), ("a/go.mod", ""), ("old/go.mod", ""), ("fork/go.mod", "")];
    assert_eq!(found(&files), ["test: go test ./a/..."]);
    let files = [("go.mod", ""), ("v2/go.mod", ""), ("v2/a_test.go", ""), ("tools/go.mod", "")];
    assert_eq!(found(&files), ["test: go test ./...", "v2/test: go test ./..."]);
}

#[test]
fn two_folders_that_give_one_name_are_both_parts() {
    assert_eq!(
        found(&[("a/b/go.mod", ""), ("a-b/go.mod", "")]).len(),
        2 * found(&[("a-b/go.mod", "")]).len()
    );
}

#[test]
fn the_declared_package_manager_is_used_and_through_corepack_if_need_be() {
    let package = r#"{"packageManager": "pnpm@10.1.0", "scripts": {"test": "jest", "lint": "eslint"}}"#;
    let files =
        [("package.json", package), ("package-lock.json", ""), ("bin/corepack", ""), ("bin/pnpm", "")];
    assert_eq!(found(&files)[0], "lint: pnpm run lint");
    assert_eq!(found(&files[..3])[0], "lint: corepack pnpm run lint");
    let berry = r#"{"packageManager": "yarn@4.1.0", "scripts": {"test": "jest"}}"#;
    assert_eq!(found(&[("package.json", berry)])[0], "setup: YARN_NODE_LINKER=node-modules yarn install");
}

#[test]
fn a_list_of_tools_does_not_stand_for_the_packages_own_needs() {
    let with = |list| found(&[("setup.py", ""), ("test_a.py", ""), (list, "")]).remove(0);
    assert!(with("requirements-dev.txt").ends_with("pytest -r requirements-dev.txt -e ."));
    assert!(with("requirements.txt").ends_with("pytest -r requirements.txt"));
}

#[test]
fn mypy_is_a_check_wherever_it_is_configured() {
    let checks = |file| {
        found(&[("test_a.py", ""), (".venv/bin/mypy", ""), file]).contains(&"typecheck: mypy .".into())
    };
    let files =
        [("pyproject.toml", "[tool.mypy]"), ("setup.cfg", "[mypy]"), ("mypy.ini", ""), (".mypy.ini", "")];
    assert_eq!(files.map(checks), [true; 4]);
    assert!(!checks(("setup.cfg", "")));
}
