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

#[test]
fn a_tracked_file_that_is_ignored_stays_tracked_when_it_moves() {
    let user = User::with(&[("doc/spec.pdf", "spec")]);
    user.sh("ln -s spec.pdf doc/link.pdf; git add doc; echo '*.pdf' > .gitignore");
    user.commit();
    let (workspace, base) = user.workspace();
    let mut checkout = workspace.take(&base, Purpose::Agent);
    checkout.sh(
        "mv doc docs; mv docs/spec.pdf docs/manual.pdf; cp docs/manual.pdf out.pdf; echo mine > spec.pdf",
    );
    let head = checkout.snapshot("Move").unwrap();
    assert_eq!(
        workspace.mirror.changed_paths(&base, &head).unwrap(),
        ["doc/link.pdf", "doc/spec.pdf", "docs/link.pdf", "docs/manual.pdf"]
    );
}

#[test]
fn an_ignored_file_is_taken_if_a_person_added_it_by_force() {
    let user = User::with(&[(".gitignore", "logs/\n")]);
    let (workspace, base) = user.workspace();
    let folder = user.folder.path().join("edit");
    workspace.export(&base, &folder).unwrap();
    user.sh("cd ../edit; mkdir logs; echo kept > 'logs/*'; touch logs/stray; git add -f 'logs/\\*'");
    let head = workspace.import(&base, &folder, "Edit").unwrap();
    assert_eq!(workspace.mirror.changed_paths(&base, &head).unwrap(), ["logs/*"]);
    assert_eq!(workspace.text(&head, "logs/*"), "kept\n");
}

#[test]
fn line_endings_that_were_never_normalised_are_no_edit() {
    let user = User::with(&[("run.bat", "one\r\n"), ("edited.bat", "one\r\n")]);
    user.sh("echo '*.bat text eol=crlf' > .gitattributes; git add .gitattributes; git commit -qm Attributes");
    let (workspace, base) = user.workspace();
    let mut checkout = workspace.take(&base, Purpose::Agent);
    checkout.sh("touch -d tomorrow run.bat; printf 'two\\r\\n' > edited.bat");
    let head = checkout.snapshot("Edit").unwrap();
    assert_eq!(workspace.mirror.changed_paths(&base, &head).unwrap(), ["edited.bat"]);
}
