//! Shares and `setup`: whatever runs, it is the checkout's code.

use pawl_testkit::{need, tool};

use super::*;
use crate::Error;

/// A project with one package, and a virtual environment whose script `show` prints a value from it.
fn python_project(install: &str) -> Option<User> {
    let python = tool("pytest")?.canonicalize().ok()?.with_file_name("python");
    let user = User::with(&[("pyproject.toml", ""), ("src/calc/__init__.py", "VALUE = 'old'\n")]);
    user.sh(&format!(
        r#"'{}' -m venv --without-pip .venv; site=$(echo .venv/lib/*/site-packages)
        printf '#!/bin/sh\nexec "%s/.venv/bin/python" -c "import calc, other; print(calc.VALUE)"' "$PWD" > .venv/bin/show
        chmod +x .venv/bin/show; mkdir "$site/other"; touch "$site/other/__init__.py"; {install}"#,
        python.display()
    ));
    assert_eq!(user.sh(".venv/bin/show"), "old");
    Some(user)
}

#[test]
fn python_imports_the_checkout_however_the_project_was_installed() {
    for install in [r#"echo "$PWD/src" > "$site/calc.pth""#, r#"cp -r src/calc "$site""#] {
        let user = need!(python_project(install));
        for backend in backends().chain([Backend::Off]) {
            let (workspace, base) = user.open(backend, json!({}));
            let impostor = ("src/other/__init__.py", "raise SystemExit('impostor')");
            let rev = workspace.edit(&base, &[("src/calc/__init__.py", "VALUE = 'new'\n"), impostor]);
            let mut checkout = workspace.take(&rev, Purpose::Check);
            assert_eq!(checkout.sh(".venv/bin/show"), "new", "{install}");
            assert_eq!(checkout.snapshot("Nothing").unwrap(), rev);
        }
    }
}

#[test]
fn an_environment_may_be_a_link_to_another_worktrees_or_to_any_folder() {
    for relink in [
        r#"old=$PWD; cd ..; mv "$old" main; mkdir "$old"; cp -r main/.git main/src main/pyproject.toml "$old"
        sed -i "s#$old#$PWD/main#" main/.venv/bin/show main/.venv/lib/*/*/calc.pth; ln -s ../main/.venv "$old""#,
        r#"mv .venv ../env; sed -i "s#$PWD/.venv#${PWD%/*}/env#" ../env/bin/show; ln -s ../env .venv"#,
    ] {
        let user = need!(python_project(r#"echo "$PWD/src" > "$site/calc.pth""#));
        user.sh(relink);
        for backend in backends() {
            let (workspace, base) = user.open(backend, json!({}));
            let rev = workspace.edit(&base, &[("src/calc/__init__.py", "VALUE = 'new'\n")]);
            assert_eq!(workspace.take(&rev, Purpose::Check).sh(".venv/bin/show"), "new", "{relink}");
        }
    }
}

#[test]
fn an_installed_copy_whose_source_is_unknown_cannot_be_imported() {
    let user = need!(python_project(
        r#"git mv src code; git commit -qm Move; cp -r code/calc "$site"; mkdir "$site/calc-1.dist-info"
        echo 'calc/__init__.py,,' > "$site/calc-1.dist-info/RECORD"
        echo "{\"url\": \"file://$PWD\", \"dir_info\": {}}" | sed 's/y p/y%20p/' > "$site/calc-1.dist-info/direct_url.json""#
    ));
    let (workspace, base) = user.workspace();
    let output = workspace.take(&base, Purpose::Check).try_sh(".venv/bin/show").unwrap_err();
    assert!(output.contains("'calc'"), "{output}");
}

#[test]
fn a_copy_installed_outside_the_repository_loses_to_the_checkout() {
    let user = need!(python_project(r#"cp -r src/calc "$site""#));
    user.sh("mv .venv ../outside");
    let outside = user.root().with_file_name("outside/bin/python");
    for backend in backends() {
        let (workspace, base) = user.open(backend, json!({}));
        let checkout = workspace
            .take(&workspace.edit(&base, &[("src/calc/__init__.py", "VALUE = 'new'")]), Purpose::Check);
        let jail = pawl_sandbox::Jail { programs: vec![outside.clone()], ..checkout.jail() };
        let process = Process::new([outside.to_str().unwrap(), "-c", "import calc; print(calc.VALUE)"]);
        assert_eq!(jail.run(&process, &Cancel::default()).unwrap().stdout, "new\n");
    }
}

#[test]
fn workspace_links_reach_the_checkout_and_writes_to_a_share_do_not_last() {
    let user = User::with(&[(".gitignore", "node_modules/\n_version.py\n.env\n"), ("lib/index.js", "old")]);
    user.write(&[
        ("node_modules/dep/index.js", "dep"),
        ("node_modules/.cache/x", ""),
        ("lib/_version.py", "1"),
        (".env", ""),
    ]);
    user.sh("mkdir node_modules/@app; ln -s ../../lib node_modules/@app/lib");
    for backend in backends() {
        let (workspace, base) = user.open(backend, json!({}));
        let rev =
            workspace.edit(&base, &[("lib/index.js", "new"), ("node_modules/dep/index.js", "committed")]);
        for _ in 0..2 {
            let checkout = workspace.take(&rev, Purpose::Check);
            let script = "cat node_modules/@app/lib/index.js node_modules/dep/index.js lib/_version.py; \
                          test ! -e .env; mkdir node_modules/.cache; echo 2 > lib/_version.py";
            assert_eq!(checkout.sh(script), "newdep1");
            assert!(checkout.try_sh("echo changed > node_modules/dep/index.js").is_err());
        }
    }
    assert_eq!(user.sh("cat node_modules/dep/index.js lib/_version.py"), "dep1");
}

#[test]
fn a_generated_package_is_shared_and_build_output_is_not() {
    let user = User::with(&[(".gitignore", "gen/\ndist/\nprivate/\n"), ("src/a.ts", "")]);
    user.write(&[("src/gen/api.ts", "api"), ("src/dist/a.js", ""), ("private/notes.py", "")]);
    let (workspace, base) = user.workspace();
    assert_eq!(
        workspace.take(&base, Purpose::Check).sh("echo * src/*; cat src/gen/*"),
        "src src/a.ts src/gen\napi"
    );
}

#[test]
fn a_project_can_list_its_own_shares() {
    let user = User::with(&[(".gitignore", "data/\nbuild/\n*.db\n"), ("sub/a", "")]);
    user.write(&[("data/x/y", "1"), ("build/gen/z", "2"), ("build/other", ""), ("sub/test.db", "3")]);
    let (workspace, base) = user.open(Backend::Off, json!({"share": ["data/**", "build/gen", "*.db"]}));
    assert_eq!(
        workspace.take(&base, Purpose::Check).sh("cat data/x/y build/gen/z sub/test.db; ls build"),
        "123gen"
    );
}

#[test]
fn setup_runs_on_a_private_copy_once_for_each_manifest() {
    let user = User::with(&[("package.json", "1"), ("a", "")]);
    user.write(&[("node_modules/mine/index.js", "mine")]);
    let setup = "grep -q '[0-9]' package.json; echo + >> node_modules/mine/index.js; \
                 mkdir vendor; cp package.json vendor; echo run >> \"$XDG_CACHE_HOME/runs\"";
    for backend in backends() {
        let (workspace, base) = user.open(backend, json!({"commands": {"setup": ["sh", "-ec", setup]}}));
        let seen =
            |rev: &Rev, purpose| workspace.take(rev, purpose).try_sh("cat vendor/* node_modules/mine/*");
        assert_eq!(seen(&base, Purpose::Agent).unwrap(), "1mine+");
        assert_eq!(seen(&workspace.edit(&base, &[("a", "code")]), Purpose::Check).unwrap(), "1mine+");
        assert_eq!(seen(&workspace.edit(&base, &[("package.json", "2")]), Purpose::Check).unwrap(), "2mine+");
        assert_eq!(fs::read_to_string(workspace.downloads().join("runs")).unwrap(), "run\n");
        assert_eq!(workspace.take(&base, Purpose::Agent).snapshot("Nothing").unwrap(), base);

        let broken = workspace.edit(&base, &[("package.json", "broken")]);
        assert!(matches!(
            workspace.checkout(&broken, Purpose::Check, &Cancel::default()),
            Err(Error::Setup { .. })
        ));
        assert_eq!(workspace.take(&broken, Purpose::Agent).sh("cat package.json"), "broken");
        Workspace::sweep(&user.folder.path().join("pawl home")).unwrap();
        assert!(!workspace.downloads().exists());
    }
    assert_eq!(user.sh("cat node_modules/mine/*"), "mine");
}
