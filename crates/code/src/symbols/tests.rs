use super::*;

/// One line for each symbol. A public one is marked `+`.
fn listing(path: &str, text: &str) -> String {
    let outline = outline(path, text).unwrap();
    assert_eq!(outline.error_line, None, "{text}");
    let line = |it: &Symbol| format!("{}{} {}\n", if it.public { "+" } else { "-" }, it.kind, it.name);
    outline.symbols.iter().map(line).collect()
}

#[test]
fn rust() {
    let text = "pub const A: u8 = 1; static B: u8 = 1; pub(crate) struct S<T>(T); pub use x::{y as z, w};
        pub trait T { type O; fn required(); } impl<X> crate::S<X> { pub fn new() {} fn hidden() {} }
        #[macro_export] macro_rules! m { () => {} } mod inner { pub enum E {} } extern \"C\" { pub fn c(); }";
    insta::assert_snapshot!(listing("a.rs", text), @r"
    +value A
    -value B
    -type S
    +export z
    +export w
    +type T
    +type T::O
    +method T::required
    +method S::new
    -method S::hidden
    +macro m
    -module inner
    -type inner::E
    +function c
    ");
}

#[test]
fn python() {
    let text = "A, _b = 1, 2\ntype T[X] = X\n@d\nclass C:\n    x: int\n    async def m(self):\n        def local(): pass\n\
        try:\n    def f(): pass\nexcept E:\n    pass\nif __name__ == '__main__':\n    args = 1\n";
    insta::assert_snapshot!(listing("a.py", text), @r"
    +value A
    -value _b
    +type T
    +type C
    +value C::x
    +method C::m
    +function f
    ");
}

#[test]
fn typescript_and_javascript() {
    let text = "export const f = () => 1, {v} = o; function g() {} export {g as h}; export * from './x';
        export default class C { private p = 1; get q() { return 1 } #r() {} } export interface I { m(): void }
        export enum E {} type T = 1; export namespace N { export function n() {} } declare function d(): void;
        describe('s', () => { it.skip('t', () => {}) })";
    let common = "const {x} = require('x'); exports.a = function () {}; module.exports = {b, c: 1}; class K { f = () => <i/> }";
    insta::assert_snapshot!(listing("a.ts", text) + &listing("a.js", common), @r"
    +function f
    +value v
    -function g
    +export h
    +export * from ./x
    +type C
    -value C::p
    +method C::q
    -method C::#r
    +type I
    +method I::m
    +type E
    -type T
    +module N
    +function N::n
    -function d
    -test s
    -test s::t
    +function a
    +export b
    +export c
    -type K
    -method K::f
    ");
}

#[test]
fn go() {
    let text = "package p\nconst (\n\tA, b = 1, 2\n)\nvar (\n\tV int\n)\nvar _ = 1\ntype T[K any] struct{}\nfunc (t *T[K]) M() {}\nfunc f() {}\n";
    insta::assert_snapshot!(listing("a.go", text), @r"
    +value A
    -value b
    +value V
    +type T
    +method T::M
    -function f
    ");
}

#[test]
fn valid_syntax_that_a_grammar_lacks_is_no_error() {
    for (path, text) in [
        ("a.ts", "export type * from 'a'; interface A<in out T> {} class B { accessor x = 1 }"),
        (
            "a.ts",
            "export {a} from 'a' with {type: 'json'}; f<typeof import('a')>(); let a: import('a').B<C>[];",
        ),
        ("a.ts", "interface A {\n  <T>(a: T): 1\n  <U>(b: U): 2\n}"),
        ("a.jsx", "const a = <a>x & y</a>"),
        (
            "a.rs",
            "unsafe extern \"C\" { pub safe fn f(); #[a] pub type T; } fn g() { str![\"\"]; m!(~a); m!($); h(#[cfg(unix)] 1); }",
        ),
        ("a.py", "def f[T = int, *Ts](x: T): pass\n"),
        ("a.go", "package a\nvar a = new(1 + 2)\ntype A struct{}"),
    ] {
        assert_eq!(outline(path, text).unwrap().error_line, None, "{text}");
    }
    assert_eq!(outline("a.rs", "fn a() {}\nfn b( {}\n").unwrap().error_line, Some(2));
}

#[test]
fn a_symbol_keeps_its_id() {
    let mut inventory = Inventory::default();
    let mut ids = |files: &[(&str, &str)], declared: &[Rename]| -> Vec<String> {
        inventory.update(
            files.iter().map(|(path, text)| (path.to_string(), text.to_string())),
            |_| true,
            declared,
        );
        inventory.symbols().map(|(id, _)| id.clone()).collect()
    };
    let class = |name: &str, body: u8| format!("class {name}:\n    def m(self):\n        return {body}\n");
    let first = ids(&[("a.py", &class("A", 1))], &[]);
    assert_eq!(ids(&[("a.py", &format!("\n\n{}", class("A", 2)))], &[]), first, "edited");
    assert_eq!(ids(&[("b.py", &class("A", 3))], &[]), first, "moved and edited");
    assert_eq!(ids(&[("b.py", &class("B", 3))], &[]), first, "renamed, and the same otherwise");
    let declared = Rename { from: "B".into(), to: "C".into() };
    assert_eq!(ids(&[("b.py", &class("C", 4))], &[declared]), first, "renamed and edited, as declared");

    let with_namesake = ids(&[("b.py", &class("C", 4)), ("a.py", &class("A", 1))], &[]);
    assert!(
        with_namesake[2..] == first && !first.contains(&with_namesake[0]),
        "a new symbol at the old place"
    );
    assert!(!first.contains(&ids(&[("b.py", &class("D", 5))], &[])[0]), "replaced");
}

#[test]
fn a_file_is_parsed_once_it_is_wanted_or_has_changed() {
    let mut inventory = Inventory::default();
    let mut list = |wanted: &str, texts: [&str; 3]| {
        let files =
            ["a.py", "b.py", "c.py"].into_iter().zip(texts).map(|(path, text)| (path.into(), text.into()));
        let is_new = inventory.update(files, |path| path == wanted, &[]);
        (is_new, Vec::from_iter(inventory.symbols().map(|(id, it)| (it.file.clone(), id.clone()))))
    };
    let (_, first) = list("a.py", ["x = 1", "", "x = 1"]);
    assert_eq!(first.len(), 1);
    assert_eq!(list("a.py", ["x = 1", "", "x = 1"]), (false, first.clone()));
    // It moves to a file that nobody has asked about, and its namesake was there all along.
    let (_, later) = list("c.py", ["", "x = 1", "x = 1"]);
    assert_eq!(later[0], ("b.py".into(), first[0].1.clone()));
    assert_ne!(later[1].1, first[0].1);
}
