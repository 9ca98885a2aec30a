//! Merges.

use pawl_evidence::Scope;

use super::*;

#[test]
fn functions_added_at_one_place_are_both_kept() {
    let user = User::with(&[("lib.py", "def a():\n    return 1\n")]);
    let (workspace, base) = user.workspace();
    let adding = |name: &str| {
        let text = format!("def a():\n    return 1\n\n\ndef {name}():\n    return 1\n");
        workspace.edit(&base, &[("lib.py", &text), (name, name)])
    };
    let merged = workspace.mirror.merge(&base, &adding("b"), &adding("c"), "Merge").unwrap();
    assert_eq!(merged.conflicts, [""; 0]);
    assert_eq!(workspace.mirror.files(&merged.rev).unwrap()[..], ["b", "c", "lib.py"]);
    assert_eq!(workspace.text(&merged.rev, "lib.py").matches("():\n    return 1\n").count(), 3);
}

#[test]
fn in_a_conflict_ours_stands_and_the_rest_of_theirs_is_kept() {
    let user = User::with(&[("text", "1\n2\n3\n4\n5\n6\n"), ("binary", "\0"), ("doomed", "1\n")]);
    let (workspace, base) = user.workspace();
    let ours = workspace
        .edit(&base, &[("text", "ours\n2\n3\n4\n5\n6\n"), ("binary", "\0o"), ("x", "file"), ("y/z", "")]);
    let ours = workspace.mirror.commit(&ours, &[("doomed".into(), None)], "Delete").unwrap();
    let theirs = [
        ("text", "theirs\n2\n3\n4\n5\nsix\n"),
        ("binary", "\0t"),
        ("doomed", "2\n"),
        ("x/z", "1"),
        ("y", "2"),
    ];
    let merged = workspace.mirror.merge(&base, &ours, &workspace.edit(&base, &theirs), "Merge").unwrap();
    assert_eq!(merged.conflicts, ["binary", "doomed", "text", "x", "y"]);
    assert_eq!(workspace.mirror.changed_paths(&ours, &merged.rev).unwrap(), ["text"]);
    assert_eq!(workspace.text(&merged.rev, "text"), "ours\n2\n3\n4\n5\nsix\n");
}

#[test]
fn code_wins_over_stubs_and_a_corrected_test_over_the_old_one() {
    let file = |body: &str, expected: u8| {
        format!("pub fn f() -> u8 {{ {body} }}\n#[test] fn t() {{ assert_eq!(f(), {expected}); }}\n")
    };
    let user = User::with(&[("src/lib.rs", "")]);
    let (workspace, base) = user.workspace();
    let tests = workspace.edit(&base, &[("src/lib.rs", &file("0", 1))]);
    assert_eq!(workspace.merge_tests(&Scope::at(base.clone()), &tests).unwrap(), tests);

    let head = workspace.edit(&tests, &[("src/lib.rs", &file("1 + 1", 1))]);
    let corrected = workspace.edit(&tests, &[("src/lib.rs", &file("9", 2))]);
    let scope = Scope { head, tests: Some(tests), ..Scope::at(base) };
    assert_eq!(
        workspace.text(&workspace.merge_tests(&scope, &corrected).unwrap(), "src/lib.rs"),
        file("1 + 1", 2)
    );
}
