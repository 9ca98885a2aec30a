use super::keep_both;

/// Lands eight tasks, each made from `base` by `task`, one after another.
fn eight(path: &str, base: &str, task: impl Fn(&str) -> String) -> String {
    ["b", "c", "d", "e", "f", "g", "h", "i"].into_iter().fold(base.to_owned(), |head, name| {
        keep_both(path, base, &head, &task(name)).unwrap_or_else(|| panic!("{name} conflicts with:\n{head}"))
    })
}

/// `text` once for each of the eight tasks, with its name for `NAME`.
fn each(text: &str) -> String {
    ('b'..='i').map(|name| text.replace("NAME", &name.to_string())).collect()
}

const ALL: &str = "a, b, c, d, e, f, g, h, i";

/// Checks a file made by `file(names, additions)`, where each task adds its name and one addition.
fn grows(path: &str, addition: &str, file: impl Fn(&str, &str) -> String) {
    let merged =
        eight(path, &file("a", ""), |name| file(&format!("a, {name}"), &addition.replace("NAME", name)));
    assert_eq!(merged, file(ALL, &each(addition)));
}

#[test]
fn eight_tasks_add_to_one_python_file() {
    grows("t.py", "\n\n@mark\ndef test_NAME():\n    assert NAME()\n", |names, added| {
        format!(
            "\"\"\"Tests.\"\"\"\n\nfrom calc import {names}\n\n\ndef test_a():\n    assert a()\n{added}\n\nif __name__ == '__main__':\n    main()\n"
        )
    });
    grows("t.py", "\n    def NAME(self):\n        return 1\n", |_, added| {
        format!("class A:\n    def a(self):\n        return 1\n{added}")
    });
    grows("t.py", "\r\ndef NAME():\r\n    pass\r\n", |names, added| {
        format!("\u{feff}__all__ = [{names}]\r\n{added}")
    });
}

#[test]
fn eight_tasks_add_to_one_rust_file() {
    grows(
        "lib.rs",
        "\n    /// Doc.\n    #[inline]\n    pub fn NAME() -> u8 {\n        1\n    }\n",
        |names, added| {
            let import = if names == "a" { "a".into() } else { format!("{{{names}}}") };
            let tests = added.replace("inline", "test");
            format!(
                "//! Top.\nuse x::{import};\n\nimpl A {{\n    fn a() {{}}\n{added}}}\n\n#[cfg(test)]\nmod tests {{\n    use super::*;\n{tests}}}\n"
            )
        },
    );
}

#[test]
fn eight_tasks_add_to_one_typescript_or_go_file() {
    grows("a.test.ts", "\n  it('NAME', () => {\n    expect(NAME()).toBe(1);\n  });\n", |names, added| {
        format!(
            "import {{ {names} }} from './a';\n\ndescribe('all', () => {{\n  it('a', () => {{}});\n{added}}});\n"
        )
    });
    grows("a.ts", "\nexport function NAME(): number {\n  return 1;\n}\n", |_, added| {
        format!("export const a = 1;\n\n// More below.\n{added}")
    });
    grows("a.js", "  NAME = 1;\n", |names, added| {
        format!(
            "const {{ {names} }} = require('x');\nclass A {{\n{added}}}\nmodule.exports = {{ {names} }};\n"
        )
    });
    grows("a.go", "\nfunc (t T) NAME() {}\n", |names, added| {
        let lines: String = names.split(", ").map(|name| format!("\t\"{name}\"\n")).collect();
        let import = if names == "a" { "\"a\"\n".into() } else { format!("(\n{lines})\n") };
        format!("package p\n\nimport {import}{added}")
    });
}

#[test]
fn eight_tasks_add_variants_and_arms() {
    grows("a.rs", "    /// Doc.\n    V_NAME { size: u8 },\n", |_, added| {
        format!("enum E {{\n    A,\n{added}}}\n")
    });
    grows("a.rs", "", |names, _| format!("enum E {{ {names} }}\n"));
    grows("a.rs", "            E::NAME(x) => {{\n                go(x);\n            }}\n", |_, added| {
        let arms = format!("match e {{\n            E::A => {{}}\n{added}            _ => {{}}\n        }}");
        format!("impl E {{\n    fn f(e: E) {{\n        {arms};\n        {arms}\n    }}\n}}\n")
    });
    grows("a.rs", "            \"NAME\" => 1,\n", |_, added| {
        format!(
            "fn f() {{\n    match a {{\n        Some(b) => match b {{\n{added}            _ => 0,\n        }},\n    }}\n}}\n"
        )
    });
    grows("a.ts", "  NAME = 'NAME',\n", |_, added| format!("export enum E {{\n  a,\n{added}}}\n"));
    grows("a.ts", "    case E.NAME:\n      return 1;\n", |_, added| {
        format!("function f(e: E) {{\n  switch (e) {{\n{added}    default:\n      return 0;\n  }}\n}}\n")
    });
    grows("a.go", "\tNAME\n", |_, added| format!("package p\n\nconst (\n\tz = iota\n\ta\n{added})\n"));
    grows("a.go", "\tcase NAME:\n\t\treturn 1\n", |_, added| {
        format!(
            "package p\n\nfunc f(e E) int {{\n\tswitch e {{\n\tcase a:\n\t\treturn 0\n{added}\t}}\n\treturn 2\n}}\n"
        )
    });
    grows("a.py", "        case E.NAME:\n            return 1\n", |_, added| {
        format!("def f(e):\n    match e:\n        case 'a':\n            return 0\n{added}    return 2\n")
    });
}

#[test]
fn arms_whose_order_matters_are_a_conflict() {
    let rust = ("a.rs", "fn f() {\n    match e {\n        E::A => 0,\nARM\n    }\n}\n");
    let script = ("a.js", "function f() {\n  switch (e) {\n    case 0: return;\nARM\n  }\n}\n");
    let python = ("a.py", "def f():\n    match e:\n        case 0: pass\n        ARM\n");
    let go = ("a.go", "package p\nfunc f() {\nswitch {\ncase a:\nARM\n}\n}\n");
    for ((path, file), ours, theirs) in [
        (rust, "E::B => 1,", "E::B => 2,"),
        (rust, "Some(1) => 1,", "Some(_) => 2,"),
        (rust, "other => 1,", "E::B => 2,"),
        (rust, "E::B => 1,", "x if x.odd() => 2,"),
        (rust, "E::B | E::C => 1,", "E::C => 2,"),
        (rust, "1..9 => 1,", "5 => 2,"),
        (rust, "(1, _) => 1,", "(_, 1) => 2,"),
        (script, "case 1: go();", "case 2: return;"),
        (python, "case other: pass", "case 1: pass"),
        (python, "case 1 if x: pass", "case 1: go()"),
        (go, "case b:", "case c:"),
    ] {
        let [base, ours, theirs] = ["", ours, theirs].map(|arm| file.replace("ARM", arm));
        assert_eq!(keep_both(path, &base, &ours, &theirs), None, "{ours}");
        assert_eq!(keep_both(path, &base, &base, &theirs).as_ref(), Some(&theirs));
    }
}

#[test]
fn a_file_or_test_module_that_each_task_creates_is_shared() {
    let file = |functions: &str, tests: &str| {
        format!("fn a() {{}}\n{functions}\n#[cfg(test)]\nmod tests {{\n    use super::*;\n{tests}}}\n")
    };
    let (function, test) = ("\nfn NAME() {}\n", "\n    #[test]\n    fn NAME() {}\n");
    let merged = eight("lib.rs", "fn a() {}", |name| file(function, test).replace("NAME", name));
    assert_eq!(merged, file(&each(function), &each(test)));

    let test = "\n\ndef test_NAME():\n    pass\n";
    let merged = eight("t.py", "", |name| format!("from calc import NAME\n{test}").replace("NAME", name));
    assert_eq!(merged, format!("from calc import {}\n{}", &ALL[3..], each(test)));
}

#[test]
fn other_changes_that_git_would_merge_come_along() {
    let file = |first, last, added| format!("def a():\n    x = {first}\n    y = 0\n    z = {last}\n{added}");
    let merged = keep_both("a.py", &file(1, 1, ""), &file(2, 1, "b = 1\n"), &file(1, 2, "c = 1\n"));
    assert_eq!(merged, Some(file(2, 2, "b = 1\nc = 1\n")));
}

#[test]
fn a_real_conflict_stays_one() {
    let base = "def a():\n    return 1\n";
    for (why, ours, theirs) in [
        ("one body, two ways", "def a():\n    return 2\n", "def a():\n    return 3\n"),
        ("one name, two bodies", "def a():\n    return 1\nb = 1\n", "def a():\n    return 1\nb = 2\n"),
        ("edited and removed", "def a():\n    return 2\n", ""),
        ("removed and edited", "", "def a():\n    return 2\n"),
        ("two renames", "def b():\n    return 1\n", "def c():\n    return 1\n"),
        ("statements, whose order matters", "def a():\n    return 1\nx()\n", "def a():\n    return 1\ny()\n"),
        ("a side that does not parse", "def a():\n    return 1\nb = (\n", "def a():\n    return 1\nc = 1\n"),
    ] {
        assert_eq!(keep_both("a.py", base, ours, theirs), None, "{why}");
    }
    assert_eq!(keep_both("notes.txt", "", "a\n", "b\n"), None);
}
