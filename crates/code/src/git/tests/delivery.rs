//! Branches and fast-forwards in the user's repository.

use super::*;
use crate::{Error, Forward};

#[test]
fn each_task_becomes_one_commit_by_the_user() {
    let user = User::with(&[("a", "")]);
    user.write(&[("mine", "")]);
    let (workspace, _) = user.workspace();
    let base = workspace.start(Start { dirty: true, ..Start::default() }).unwrap().0.base;
    let first = workspace.edit(&workspace.edit(&base, &[("draft", "")]), &[("one", "")]);
    let second = workspace.edit(&first, &[("two", "")]);
    let tasks = [(&first, "One"), (&second, "Two"), (&second, "Nothing more")];
    let tasks = tasks.map(|(rev, message)| Task { tree: rev.tree.clone(), message: message.into() });
    let delivery = workspace.compose(&second, &tasks).unwrap();
    workspace.send(&delivery).unwrap();
    for _ in 0..2 {
        assert!(workspace.repo.create_branch("pawl/x", &delivery.tip.commit).unwrap());
    }
    assert!(!workspace.repo.create_branch("main", &delivery.tip.commit).unwrap());

    let log = user.sh("git fsck --strict; git log --format='%s, %an <%ae>' pawl/x");
    assert_eq!(
        log,
        ["Two", "One", "Uncommitted work", "Work"].map(|s| format!("{s}, Dev <dev@example.com>")).join("\n")
    );
    assert_eq!(user.sh("git rev-parse 'pawl/x^{tree}'"), second.tree.as_str());
    assert_eq!(user.sh("git status --short --branch"), "## main\n?? mine");
}

#[test]
fn a_new_branch_takes_a_name_that_is_free() {
    let user = User::with(&[("a", "")]);
    user.sh("git branch pawl/x; git update-ref refs/remotes/origin/pawl/x-2 HEAD; git branch top");
    let repo = Repo::discover(&user.root()).unwrap();
    for (wanted, free) in
        [("pawl/y", "pawl/y"), ("pawl/x", "pawl/x-3"), ("pawl", "pawl-2"), ("top/x", "top-x")]
    {
        assert_eq!(repo.free_branch(wanted).unwrap(), free);
    }
    for bad in ["a..b", "-x", "@{-1}", "HEAD"] {
        assert!(matches!(repo.free_branch(bad), Err(Error::BadBranch(_))), "{bad}");
    }
}

#[test]
fn a_fast_forward_never_costs_the_user_a_file() {
    let user = User::with(&[("a", "a\n"), ("b", "b\n"), (".gitignore", "ignored\n")]);
    user.sh("git config merge.autoStash true; git branch other");
    let (workspace, base) = user.workspace();
    let delivery =
        workspace.deliver(&workspace.edit(&base, &[("a", "new\n"), ("ignored", "new\n"), ("c", "new\n")]));
    let forward = || workspace.repo.fast_forward(Some("main"), &delivery).unwrap();
    for (obstacle, why, undo) in [
        ("echo mine > a", "it would overwrite your a", "grep mine a; git checkout -q a"),
        ("echo mine > c", "it would overwrite your c", "grep mine c; rm c"),
        ("echo mine > ignored", "it would overwrite your ignored", "grep mine ignored; rm ignored"),
        ("git checkout -q other", "`main` is no longer checked out", "git checkout -q main"),
        (
            "git commit -q --allow-empty -m More",
            "`main` is not at the commit that the run started from",
            "git reset -q HEAD^",
        ),
    ] {
        user.sh(obstacle);
        assert_eq!(forward(), Forward::Refused(why.into()));
        user.sh(undo);
    }
    user.sh("echo mine > b");
    assert_eq!([forward(), forward()], [Forward::Done, Forward::Done]);
    assert_eq!(user.sh("cat a b; git log --format=%s"), "new\nmine\nDeliver\nWork");
}

#[test]
fn a_clone_becomes_shallow_only_where_it_has_lost_the_history() {
    let user = User::with(&[("a", "")]);
    user.sh("for n in $(seq 101); do git commit -q --allow-empty -m $n; done");
    let (workspace, base) = user.workspace();
    user.sh("git reset -q --hard HEAD~101");
    workspace.deliver(&workspace.edit(&base, &[("b", "")]));
    assert_eq!(user.sh("git rev-parse --is-shallow-repository"), "false");

    user.sh("git commit -q --allow-empty -m Later; mv .git ../old.git
        git clone -q --depth 1 --no-checkout \"file://$PWD/../old.git\" ../again; mv ../again/.git .");
    let delivery = workspace.deliver(&workspace.edit(&base, &[("c", "")]));
    assert!(workspace.repo.create_branch("pawl/x", &delivery.tip.commit).unwrap());
    user.sh("git fsck; git log pawl/x");
}
