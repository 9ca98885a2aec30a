//! Changes that are shaped to slip past the gate's reading of a file, or to exhaust it.

use super::*;
use crate::Project;
use crate::tree::fixture::Files;

fn categories_of(path: &str, old: &str, new: &str) -> Vec<Category> {
    let (tree, layout) = (Files::of(&[(path, old)]), Layout::new(&Project::default()).unwrap());
    classify(&[tree.change(path, new)], &tree, &layout).remove(0).categories
}

#[test]
fn a_gap_in_the_grammar_hides_no_edit_to_a_test() {
    let old = "#[test]\nfn adds() { assert_eq!(add(2, 2), 4); }\n";
    let gap = "unsafe extern \"C\" { safe fn abs(n: i32) -> i32; }\n";
    assert_eq!(categories_of("a.rs", old, &format!("{gap}{old}")), [Category::Code]);
    let off = old.replace("{ assert", "{ #[cfg(windows)] assert");
    assert_eq!(categories_of("a.rs", old, &format!("{gap}{off}")), [Category::Tests, Category::Code]);
}

#[test]
fn a_file_that_is_too_large_to_parse_may_hold_anything() {
    let padded = |text: &str| format!("{text}\n/*{}*/\n", " ".repeat(4 << 20));
    let test = "#[test]\nfn adds() {}";
    assert_eq!(categories_of("a.rs", test, &padded(test)), [Category::Tests, Category::Code]);
    assert_eq!(categories_of("a.rs", &padded(test), test), [Category::Tests, Category::Code]);
    assert_eq!(
        categories_of("a.go", "package a", &padded("package a")),
        [Category::Code],
        "Go has no inline tests"
    );
    assert_eq!(
        categories_of("package.json", "{}", &format!("{{{}}}", " ".repeat(4 << 20))),
        [Category::Harness]
    );

    let (tree, layout) = (Files::of(&[]), Layout::new(&Project::default()).unwrap());
    let refusal = |path, exports| {
        let rules =
            Rules { layout: &layout, writes: &["code".into()], exports, locked: true, must_change: true };
        judge(&[tree.change(path, &padded(""))], &tree, &rules).unwrap_err().to_string()
    };
    assert!(refusal("a.rs", None).contains("too large to tell its tests from its code (over 4 MiB) in a.rs"));
    assert!(refusal("a.go", Some(&[])).contains("too large to read its public symbols"));
}

#[test]
fn a_manifest_whose_keys_would_fill_the_memory_is_not_read() {
    let text = format!("{{\"{}\": [{}0]}}", "k".repeat(2000), "0,".repeat(2000));
    assert_eq!(categories_of("package.json", "{}", &text), [Category::Harness]);
}
