//! Pruning the mirror.

use std::collections::HashSet;

use super::*;
use crate::Error;

impl User {
    fn prune(&self, kept: &[&Rev]) -> u64 {
        let named = kept.iter().map(|rev| rev.commit.clone()).chain([pawl_evidence::Oid("f".repeat(64))]);
        Workspace::prune(&self.folder.path().join("pawl home"), || Ok::<_, Error>(HashSet::from_iter(named)))
            .unwrap()
    }
}

#[test]
fn what_is_named_can_still_be_checked_out_and_applied_and_the_rest_goes() {
    let user = User::with(&[("a", "")]);
    user.add_submodule("lib");
    let (workspace, base) = user.workspace();
    let (kept, dropped) =
        (workspace.edit(&base, &[("a", "kept")]), workspace.edit(&base, &[("a", "dropped")]));
    user.sh("seq 100000 > later; git add later; git commit -qm Later");
    let later = workspace.start(Start::default()).unwrap().0.base;
    assert_eq!(user.prune(&[]), 0, "it is in use");
    let git_dir = workspace.mirror.git_dir.clone();
    drop(workspace);

    assert!(user.prune(&[&kept]) > 100_000);
    user.sh(&format!("git --git-dir '{}' fsck; git reset -q --hard HEAD^", git_dir.display()));
    let workspace = user.workspace().0;
    for gone in [&dropped, &later] {
        assert_eq!(workspace.mirror.find(gone.tree.as_str()).unwrap(), None);
    }
    assert_eq!(workspace.take(&kept, Purpose::Check).sh("cat a lib/*"), "keptlibrary");
    assert_eq!(workspace.deliver(&kept).start, base.commit);
    drop(workspace);

    user.prune(&[]);
    assert!(!git_dir.exists());
    assert_eq!(user.workspace().1, base);
}

#[test]
fn a_large_file_goes_with_its_last_pointer() {
    pawl_testkit::need!(lfs());
    let user = User::with(&[(".gitattributes", "*.bin filter=lfs -text\n")]);
    user.sh("git lfs install --local; echo first > a.bin; git add -A; git commit -qm Large");
    let (workspace, base) = user.workspace();
    let mut checkout = workspace.take(&base, Purpose::Agent);
    checkout.sh("echo second > a.bin");
    checkout.snapshot("Change").unwrap();
    let stored = format!("cat '{}'/lfs/objects/*/*/* | sort", workspace.mirror.git_dir.display());
    drop(checkout);
    drop(workspace);
    assert_eq!(user.sh(&stored), "first\nsecond");
    user.prune(&[&base]);
    assert_eq!(user.sh(&stored), "first");
}
