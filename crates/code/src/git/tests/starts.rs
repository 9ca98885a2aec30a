//! Where a run starts, and what it leaves alone.

use super::*;
use crate::Error;

#[test]
fn a_missing_repository_commit_or_revision_is_named() {
    let user = User::with(&[("a", "")]);
    assert!(matches!(Repo::discover(user.folder.path()), Err(Error::NoRepository(_))));
    let repo = Repo::discover(&user.root()).unwrap();
    for revision in ["nope", "--all", "HEAD:a", "HEAD\nHEAD", ""] {
        assert!(matches!(repo.resolve(revision), Err(Error::UnknownRevision(_))), "{revision}");
    }
    user.sh("git checkout -q --orphan new");
    assert!(matches!(repo.resolve("HEAD"), Err(Error::NoCommit)));
}

#[test]
fn uncommitted_work_is_named_or_included_and_never_touched() {
    let user = User::with(&[("a", "a\n"), ("gone", ""), ("staged-gone", ""), (".gitignore", ".env\n")]);
    user.write(&[
        ("a", "changed\n"),
        ("new/file", ""),
        (".env", ""),
        ("env/pyvenv.cfg", ""),
        (".pawl/config.yaml", ""),
    ]);
    user.sh("rm gone; git rm -q staged-gone; echo x > staged; git add staged; echo y > staged");
    let state = || {
        user.sh("cksum .git/index; git for-each-ref; git count-objects; git --no-optional-locks status -s")
    };
    let before = state();
    let (workspace, head) = user.workspace();

    let notes = workspace.start(Start::default()).unwrap().1;
    assert_eq!(
        notes,
        ["Uncommitted work is left out (`--dirty` includes it): a, gone, staged, staged-gone, new/"]
    );
    let (scope, notes) = workspace.start(Start { dirty: true, ..Start::default() }).unwrap();
    assert!(notes.is_empty() && scope.base == scope.head);
    let changed = workspace.mirror.changed_paths(&head, &scope.base).unwrap();
    assert_eq!(changed, ["a", "gone", "new/file", "staged", "staged-gone"]);
    assert_eq!(workspace.text(&scope.base, "staged"), "y\n");
    assert_eq!(state(), before);
}

#[test]
fn a_head_is_measured_from_where_it_left_its_base() {
    let user = User::with(&[("a", "")]);
    user.sh("git checkout -qb topic; touch topic; git add .; git commit -qm Topic; git checkout -q main; touch later");
    user.commit();
    let (workspace, _) = user.workspace();
    let (scope, _) = workspace.start(Start { head: Some("topic"), ..Start::default() }).unwrap();
    assert_eq!(workspace.mirror.changed_paths(&scope.base, &scope.head).unwrap(), ["topic"]);
    let elsewhere = workspace.start(Start { base: Some("topic"), dirty: true, head: None });
    assert!(matches!(elsewhere, Err(Error::DirtyElsewhere(_))));
}

#[test]
fn the_mirror_holds_no_other_branch_and_outlasts_the_users_pruning() {
    let user = User::with(&[("a", "kept\n")]);
    let secret = user.sh("echo secret > b; git add b; git stash -q; git rev-parse stash:b");
    let (workspace, base) = user.workspace();
    assert_eq!(workspace.mirror.find(&secret).unwrap(), None);
    user.sh("rm -rf .git/objects/*");
    assert_eq!(workspace.take(&base, Purpose::Check).sh("cat a"), "kept");
}

#[test]
fn a_replaced_commit_is_taken_as_it_is() {
    let user = User::with(&[("a", "one")]);
    user.sh("echo two > a; git commit -qam Two; git replace HEAD $(git commit-tree -m Other $(git mktree < /dev/null))");
    let (workspace, base) = user.workspace();
    assert_eq!(workspace.text(&base, "a"), "two\n");
}

#[test]
fn shallow_partial_linked_and_sha256_repositories_work() {
    let user = User::with(&[("a", "one\n")]);
    user.sh("echo two > a; git commit -qam Two; git config uploadpack.allowFilter true
        git clone -q --depth 1 \"file://$PWD\" ../shallow; git clone -q --filter=blob:none \"file://$PWD\" ../partial
        git worktree add -q ../linked
        git init -q --object-format=sha256 ../sha256; cp a ../sha256; cd ../sha256; git add a
        git -c user.name=Dev -c user.email=dev@example.com commit -qm One");
    for name in ["shallow", "partial", "linked", "sha256"] {
        let (repo, home) =
            (Repo::discover(&user.folder.path().join(name)).unwrap(), user.folder.path().join("home"));
        let workspace =
            Workspace::open(repo, &home, &home, Backend::Off, Default::default(), Vec::new()).unwrap();
        let mut checkout = workspace.take(&workspace.start(Start::default()).unwrap().0.base, Purpose::Agent);
        assert_eq!(checkout.sh("git log > /dev/null; cat a; echo three > a"), "two", "{name}");
        let head = checkout.snapshot("Three").unwrap();
        let delivery = workspace.deliver(&head);
        assert_eq!(user.sh(&format!("git -C ../{name} show {}:a", delivery.tip.commit)), "three", "{name}");
    }
}

#[test]
fn large_files_go_through_lfs_both_ways() {
    pawl_testkit::need!(lfs());
    let user = User::with(&[("a", "")]);
    user.sh("git config lfs.storage elsewhere; mkdir .git/elsewhere ../disk; ln -s ../../../disk .git/elsewhere/objects");
    user.sh("git lfs install --local; git lfs track '*.bin'; echo old > old.bin; echo lost > lost.bin");
    user.commit();
    user.sh("rm lost.bin $(grep -rl lost ../disk)");
    let (workspace, base) = user.workspace();
    let mut checkout = workspace.take(&base, Purpose::Agent);
    assert_eq!(
        checkout.sh("cat old.bin; head -c 7 lost.bin; touch *.bin; echo new > new.bin"),
        "old\nversion"
    );
    let head = checkout.snapshot("New").unwrap();
    assert_eq!(workspace.mirror.changed_paths(&base, &head).unwrap(), ["new.bin"]);
    assert!(workspace.text(&head, "new.bin").starts_with("version https://git-lfs"));

    let delivery = workspace.deliver(&head);
    assert_eq!(workspace.repo.fast_forward(Some("main"), &delivery).unwrap(), crate::Forward::Done);
    assert_eq!(user.sh("cat new.bin; test -L .git/elsewhere/objects"), "new");
}

#[test]
fn a_whole_folder_is_taken_with_changes_that_status_omits_and_never_with_a_changed_submodule() {
    let user = User::with(&[("a.txt", "a"), (".pawl/check.sh", "false")]);
    user.sh("git clone -q . ../inner && git -c protocol.file.allow=always submodule -q add ../inner inner");
    user.commit();
    let (workspace, base) = user.workspace();
    assert_eq!(workspace.import_folder().unwrap(), base);

    user.sh("git update-index --assume-unchanged a.txt && echo b > a.txt && echo true > .pawl/check.sh");
    let changed = workspace.mirror.changed_paths(&base, &workspace.import_folder().unwrap()).unwrap();
    assert_eq!(changed, [".pawl/check.sh", "a.txt"]);

    user.write(&[("inner/a.txt", "b")]);
    assert!(workspace.import_folder().unwrap_err().to_string().contains("submodule `inner`"));
}

#[test]
fn dirty_takes_no_more_than_status_lists_and_nothing_of_pawls_own() {
    let user = User::with(&[("a", ""), ("settings", "")]);
    user.write(&[("a", "work"), ("settings", "a password"), ("local/note", ""), ("local/pawl/key", "")]);
    user.sh("git update-index --skip-worktree settings");
    let open = |home: &Path| {
        let repo = Repo::discover(&user.root()).unwrap();
        Workspace::open(repo, home, home, Backend::Off, Default::default(), Vec::new())
    };
    let workspace = open(&user.root().join("local/pawl")).unwrap();
    let head = workspace.repo.resolve("HEAD").unwrap();
    let base = workspace.start(Start { dirty: true, ..Start::default() }).unwrap().0.base;
    assert_eq!(workspace.mirror.changed_paths(&head, &base).unwrap(), ["a", "local/note"]);
    assert!(workspace.mirror.read(&workspace.import_folder().unwrap(), "local/pawl/key").unwrap().is_none());
    assert!(matches!(open(&user.root()), Err(Error::HomeIsRepository(_))));
}

#[test]
fn a_partial_clone_is_told_how_to_get_the_files_that_it_lacks() {
    let user = User::with(&[("a", "a"), ("deep/b", "b")]);
    user.sh("git config uploadpack.allowFilter true; git clone -q --filter=blob:none --sparse \"file://$PWD\" ../partial");
    let (repo, home) =
        (Repo::discover(&user.folder.path().join("partial")).unwrap(), user.folder.path().join("home"));
    let workspace =
        Workspace::open(repo, &home, &home, Backend::Off, Default::default(), Vec::new()).unwrap();
    // An old git fetches them by itself.
    if let Err(error) = workspace.start(Start::default()) {
        user.sh(&format!("cd ../partial; {}", error.hint().unwrap().split('`').nth(1).unwrap()));
    }
    assert_eq!(workspace.text(&workspace.start(Start::default()).unwrap().0.base, "deep/b"), "b");
}
