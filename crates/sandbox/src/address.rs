//! Takes logins out of the addresses of registries, which confined processes need in order to get packages.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// An HTTP address. `,` and `|` part those in a list.
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    // People leave a `/` in a password unescaped, and then nothing tells it from a port and a path.
    let unclear = r"[^/\s:,|]*:[^/\s@,|]*/(?:[^\s:]|:[^/\s])*[^/\s]@";
    let rest = r#"(?<host>[^/?\s"',|]*)(?<path>[^?\s"',|]*)(?:\?[^\s"',]*)?"#;
    Regex::new(&format!(r"(?i)(?<scheme>https?://)(?:[^/\s]*@|(?<unclear>{unclear}))?{rest}"))
        .expect("the pattern is valid")
});

/// `text` with no login, query or token in any HTTP address in it.
///
/// An address that needs them stays, so that its packages are not sought at the public registry instead.
pub fn without_logins(text: &str) -> String {
    let anonymous = |address: &Captures| {
        if address.name("unclear").is_some() {
            return format!("{}hidden.invalid/", &address["scheme"]);
        }
        let path = address["path"].split('/').map(|part| if is_token(part) { "hidden" } else { part });
        format!("{}{}{}", &address["scheme"], &address["host"], path.collect::<Vec<_>>().join("/"))
    };
    ADDRESS.replace_all(text, anonymous).into()
}

/// Some registries take a token as a part of the path. Nothing marks it but that it looks random.
fn is_token(part: &str) -> bool {
    let kinds = [u8::is_ascii_uppercase, u8::is_ascii_lowercase, u8::is_ascii_digit];
    let is_mixed = kinds.iter().all(|is_kind| part.as_bytes().iter().any(is_kind));
    (part.len() >= 16 && is_mixed) || (part.len() >= 32 && part.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

#[test]
fn only_what_may_be_a_login_is_taken_out() {
    for (given, passed) in [
        ("https://me:se;c@ret@mirror/@own/?key=secret", "https://mirror/@own/"),
        ("https://mirror/aB3dE5gH7jK9mN1p/team/simple/,direct", "https://mirror/hidden/team/simple/,direct"),
        ("sparse+https://mirror:8443/artifactory/crates-remote-2024/", ""),
        ("https://a/go|https://me:secret@b/go", "https://a/go|https://b/go"),
        ("https://a:8443|https://me:secret@b:8443/@own?a|b", "https://a:8443|https://b:8443/@own"),
        ("https://a:8443/x,https://me:12/se|cret@b/simple", "https://a:8443/x,https://hidden.invalid/"),
        ("https://me:/secret@b/ https://me:se/cret@b/", "https://hidden.invalid/ https://hidden.invalid/"),
        ("https://mirror:8443/@own/", ""),
        ("https://mirror/feed@Local/", ""),
        ("ssh://git@own/Index", ""),
    ] {
        assert_eq!(without_logins(given), if passed.is_empty() { given } else { passed });
    }
}
