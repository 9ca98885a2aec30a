//! What is read of the difference between two commits.

use super::*;

#[test]
fn a_nul_byte_hides_no_source_file_from_the_patch() {
    let user = User::with(&[("a.txt", "")]);
    let (workspace, base) = user.workspace();
    let head = workspace.edit(&base, &[("src/a.js", "// \0\nhidden();\n"), ("logo.png", "\0pixels")]);
    let patch = workspace.mirror.diff(&base, &head).unwrap();
    assert!(patch.contains("+hidden();") && !patch.contains("pixels"), "{patch}");
}

#[test]
fn a_change_that_would_fill_the_memory_is_refused() {
    let user = User::with(&[("a.txt", "")]);
    let (workspace, base) = user.workspace();
    let text = "x".repeat(400 << 10);
    let two = workspace.edit(&base, &[("out/1", &text), ("out/2", &text)]);
    assert_eq!(workspace.mirror.changes_within(&base, &two, 1).unwrap().len(), 2);
    let three = workspace.edit(&two, &[("out/3", &text)]);
    let error = workspace.mirror.changes_within(&base, &three, 1).map(drop).unwrap_err();
    assert!(
        error.to_string().contains("`out/3`, the changed files are over the 1 MiB")
            && error.is_configuration(),
        "{error}"
    );
}
