//! Checkouts and snapshots.

use std::os::unix::ffi::OsStrExt;

use super::*;
use crate::Error;

#[test]
fn every_kind_of_change_survives_a_snapshot() {
    let user = User::with(&[
        ("moved", "one\ntwo\n"),
        ("gone", ""),
        ("tool", ""),
        ("file", ""),
        ("folder/inner", ""),
    ]);
    let (workspace, base) = user.workspace();
    let mut checkout = workspace.take(&base, Purpose::Agent);
    assert_eq!(checkout.snapshot("Nothing").unwrap(), base);
    checkout.sh(r#"mv moved renamed; rm -r gone file folder; chmod +x tool; mkdir file; touch file/inner;
        ln -s file folder; printf '\0\377' > binary; touch -- '-n "odd"
*é\'"#);
    let rev = checkout.snapshot("Change").unwrap();
    drop(checkout);

    let changes = workspace.mirror.changes(&base, &rev).unwrap();
    let found: Vec<_> =
        changes.iter().map(|c| (c.path.as_str(), c.new.as_ref().map(|file| file.mode))).collect();
    let regular = Some(Mode::Regular);
    let expected = [
        ("-n \"odd\"\n*é\\", regular),
        ("binary", regular),
        ("file", None),
        ("file/inner", regular),
        ("folder", Some(Mode::Link)),
        ("folder/inner", None),
        ("gone", None),
        ("moved", None),
        ("renamed", regular),
        ("tool", Some(Mode::Executable)),
    ];
    assert_eq!(found, expected);
    assert_eq!(workspace.mirror.read(&rev, "binary").unwrap().unwrap().bytes, [0, 0xff]);
    assert!(workspace.mirror.diff(&base, &rev).unwrap().contains("rename from moved"));
    assert_eq!(workspace.mirror.summary(&base, &rev).unwrap(), "10 files +3 -2");

    let undo: Vec<_> = changes.iter().map(|change| (change.path.clone(), change.old.clone())).collect();
    assert_eq!(workspace.mirror.commit(&rev, &undo, "Undo").unwrap().tree, base.tree);
    let redo: Vec<_> = changes.into_iter().map(|change| (change.path, change.new)).collect();
    assert_eq!(workspace.mirror.commit(&base, &redo, "Redo").unwrap().tree, rev.tree);
    assert_eq!(
        workspace.take(&rev, Purpose::Check).sh("test -x tool; git status --short; readlink folder"),
        "file"
    );
}

#[test]
fn a_reused_checkout_keeps_nothing() {
    let user = User::with(&[(".gitignore", "ignored\n"), ("src/a", "a\n")]);
    let (workspace, base) = user.workspace();
    let first = workspace.take(&base, Purpose::Check);
    first.sh("echo b > src/a; touch ignored ~/note; mkdir -p new/deep; chmod 0 new; git commit -qm x src; \
              echo '* text eol=crlf' > .gitattributes");
    let path = first.path().to_owned();
    assert_ne!(workspace.take(&base, Purpose::Check).path(), path);
    drop(first);
    assert_ne!(workspace.take(&base, Purpose::Agent).path(), path);

    fs::write(path.with_file_name("index.lock"), "left by a killed git").unwrap();
    let second = workspace.take(&base, Purpose::Check);
    assert_eq!(second.path(), path);
    assert_eq!(
        second.sh("ls -A . | xargs; ls -A \"$HOME\"; cat src/a; git log --format=%s"),
        ".git .gitignore src\na\nWork"
    );
}

#[test]
fn a_checkout_moves_between_any_two_trees_whatever_was_left_in_it() {
    let user = User::with(&[("file", "1"), ("folder/inner", "2"), ("same", "3"), ("deep/a", "")]);
    let (workspace, base) = user.workspace();
    let mut checkout = workspace.take(&base, Purpose::Agent);
    checkout.sh("rm -r file folder; mkdir file; echo 4 > file/inner; echo 5 > folder");
    let other = checkout.snapshot("Swap").unwrap();
    let contents =
        "find . -path ./.git -prune -o -type f -print -exec cat {} ';' -o -printf '%p %m\\n' | sort";
    let expected = [workspace.take(&base, Purpose::Agent).sh(contents), checkout.sh(contents)];
    for mess in [
        "true",
        "mkdir -p new/deep",
        "rm -r file; mkdir file; touch file/stray",
        "printf 9 > same",
        "mkdir deep/.git; touch deep/.git/stray; mkfifo deep/pipe",
        "touch deep/stray; chmod 311 deep",
    ] {
        for (rev, expected) in [&base, &other].into_iter().zip(&expected).flat_map(|it| [it, it]) {
            assert_eq!(
                workspace.take(rev, Purpose::Check).sh(&format!("{contents}; {mess}")),
                *expected,
                "{mess}"
            );
        }
    }
}

#[test]
fn nothing_left_in_a_checkout_runs_in_a_snapshot() {
    let user = User::with(&[("a", "a\n")]);
    let (workspace, base) = user.workspace();
    let mut checkout = workspace.take(&base, Purpose::Agent);
    checkout.sh(r#"git config filter.x.clean 'touch ran; cat'; git config core.fsmonitor 'touch ran'
        mkdir .git/hooks; printf '#!/bin/sh\ntouch ran' > .git/hooks/post-index-change; chmod +x .git/hooks/*
        echo '* filter=x' > .gitattributes; echo b > a; mkdir __pycache__; touch __pycache__/a.pyc; ln -s . .venv"#);
    let rev = checkout.snapshot("Change").unwrap();
    assert_eq!(workspace.mirror.changed_paths(&base, &rev).unwrap(), [".gitattributes", "a"]);
    assert!(!checkout.path().join("ran").exists());
}

#[test]
fn what_a_commit_cannot_hold_is_named_and_the_rest_is_kept() {
    let user = User::with(&[("a", "a\n"), ("pipe", "")]);
    let (workspace, base) = user.workspace();
    let mut checkout = workspace.take(&base, Purpose::Agent);
    checkout.sh("echo b > a; git init -q nested; touch nested/file; rm pipe; mkfifo pipe");
    let is_odd = fs::write(checkout.path().join(std::ffi::OsStr::from_bytes(b"caf\xe9")), "").is_ok();
    let Err(Error::Unrecordable { reason, draft }) = checkout.snapshot("Change") else {
        panic!("it was recorded")
    };
    assert!(
        reason.contains("`nested/` is a git repository") && reason.contains("`pipe` is neither"),
        "{reason}"
    );
    assert_eq!(reason.contains("not UTF-8"), is_odd);
    assert_eq!(workspace.mirror.changed_paths(&base, &draft).unwrap(), ["a"]);
}

#[test]
fn a_file_that_was_changed_and_put_back_is_noticed() {
    let user = User::with(&[("a", "a\n"), ("b", "b\n")]);
    let (workspace, base) = user.workspace();
    let checkout = workspace.take(&base, Purpose::Check);
    assert_eq!(checkout.rewritten(|_| true).unwrap(), [""; 0]);
    checkout.sh("sleep 0.02; cat a; cp -p b kept; echo x > b; cp -p kept b");
    assert_eq!(checkout.rewritten(|_| true).unwrap(), ["b"]);
    assert_eq!(checkout.rewritten(|path| path == "a").unwrap(), [""; 0]);
}

#[test]
fn submodules_are_checked_out_and_cannot_be_edited() {
    let user = User::with(&[("a", "")]);
    user.add_submodule("vendor/lib");
    let (workspace, base) = user.workspace();
    let mut checkout = workspace.take(&base, Purpose::Agent);
    assert_eq!(checkout.sh("touch vendor/lib/lib.txt; cat vendor/lib/lib.txt"), "library");
    assert_eq!(checkout.snapshot("Nothing").unwrap(), base);
    checkout.sh("echo changed > vendor/lib/lib.txt");
    let error = checkout.snapshot("Change").unwrap_err().to_string();
    assert!(error.starts_with("`vendor/lib` is a submodule"), "{error}");

    checkout.sh(&format!("rm -r vendor; ln -s '{}' vendor", user.root().join("vendor").display()));
    user.write(&[("vendor/lib/mine", "")]);
    drop(checkout);
    assert_eq!(
        workspace.take(&base, Purpose::Agent).sh("ls -A vendor/lib; cat vendor/lib/*"),
        "lib.txt\nlibrary"
    );
    assert!(user.root().join("vendor/lib/mine").exists());
}

#[test]
fn a_person_can_edit_an_export() {
    let user = User::with(&[("a", "a\n"), ("b", "b\n")]);
    let (workspace, base) = user.workspace();
    let folder = user.folder.path().join("edit");
    workspace.export(&base, &folder).unwrap();
    assert_eq!(workspace.import(&base, &folder, "Edit").unwrap(), base);
    write(&folder, &[("a", "edited\n")]);
    let rev = workspace.import(&base, &folder, "Edit").unwrap();
    assert_eq!(workspace.mirror.summary(&base, &rev).unwrap(), "a +1 -1");
    assert_eq!(user.sh("git -C ../edit status --short"), " M a");
    user.sh("cd ../edit; git commit -qam Mine; rm .git/pawl-index");
    assert_eq!(workspace.import(&base, &folder, "Edit").unwrap().tree, rev.tree);

    user.sh("cd ../edit; seq 200 | xargs mkdir; touch 7/file; ln -s '../my project' link");
    Workspace::discard(&folder).unwrap();
    assert!(!folder.exists() && user.root().join("a").exists());
}

#[test]
fn a_confined_command_sees_neither_the_users_folder_nor_pawls() {
    let user = User::with(&[("a", "a\n"), (".gitignore", ".env\n")]);
    user.write(&[(".env", "secret"), ("../pawl home/key", "secret")]);
    for backend in backends() {
        let (workspace, base) = user.open(backend, json!({}));
        let checkout = workspace.take(&base, Purpose::Agent);
        let root = user.root().display().to_string();
        assert_eq!(
            checkout.sh("echo b > a; git diff --stat | tail -1; git checkout -q a; cat a").lines().last(),
            Some("a")
        );
        for script in [format!("cat '{root}/.env'"), format!("cat '{root}/../pawl home/key'")] {
            assert!(checkout.try_sh(&script).is_err(), "{script}");
        }
        assert!(checkout.try_sh("touch \"$(cat .git/objects/info/alternates)/planted\"").is_err());
        let _ = checkout.try_sh(&format!("echo changed > '{root}/a'"));
        assert_eq!(user.sh("git status --short"), "");
    }
}
