//! Caches stay warm, and what one tree under test does to them never reaches another's check.

use super::*;

#[test]
fn only_an_accepted_tree_leaves_anything_to_another() {
    let user = User::with(&[("Cargo.toml", ""), ("a", "0")]);
    let (workspace, base) = user.workspace();
    let in_cache = |rev: &Rev, purpose, script: &str| {
        workspace.take(rev, purpose).sh(&format!(r#"cd "$CARGO_TARGET_DIR/.."; {script}"#))
    };
    let contents = "find . -type f -printf '%p %m %T@ ' -exec cat {} ';' -o -printf '%p %l\\n' | sort";
    let stock = "mkdir x y z; echo 1 > x/f; echo 2 > y/f; touch -r x/f y/f; echo 3 > z/f; ln -s x link";
    let stocked = in_cache(&base, Purpose::Check, &format!("{stock}; {contents}"));
    let outside = user.root().display().to_string();
    for (number, tampering) in [
        "echo 9 > x/f; touch -r y/f x/f",
        "mv x w; mv y x; mv w y",
        "rm -r z link; mkdir link; echo 9 > new; mkfifo pipe",
        "chmod +x x/f; chmod 0 y",
        &format!("rm -r x; ln -s '{outside}' x; rm y/f; ln -s '{outside}/a' y/f"),
        "true",
    ]
    .into_iter()
    .enumerate()
    {
        let rev = workspace.edit(&base, &[("a", &format!("round {number}"))]);
        assert_eq!(in_cache(&rev, Purpose::Check, contents), stocked, "before `{tampering}`");
        in_cache(&rev, Purpose::Check, &format!("{tampering}; touch own"));
        in_cache(&rev, Purpose::Check, "test -e own");
    }
    for purpose in [Purpose::Agent, Purpose::Command { writes: false }, Purpose::Folder] {
        in_cache(&base, purpose, "touch planted");
    }
    assert_eq!(in_cache(&base, Purpose::Check, contents), stocked);
    assert_eq!(user.sh("git status --short"), "");
}

#[test]
fn a_command_finds_what_checks_built_and_nothing_of_an_agent_or_an_earlier_round() {
    let user = User::with(&[("Cargo.toml", ""), ("a", "0")]);
    let (workspace, base) = user.workspace();
    let leave = |rev: &Rev, purpose, name: &str| {
        workspace
            .take(rev, purpose)
            .sh(&format!(r#"cd "$CARGO_TARGET_DIR/.."; ls -d left-* || true; touch left-{name}"#))
    };
    leave(&base, Purpose::Check, "accepted");
    leave(&base, Purpose::Agent, "agent");
    for (round, writes) in [("1", false), ("2", true), ("3", false)] {
        let rev = workspace.edit(&base, &[("a", round)]);
        assert_eq!(leave(&rev, Purpose::Command { writes }, "own"), "left-accepted");
        assert_eq!(leave(&rev, Purpose::Command { writes }, "own"), "left-accepted\nleft-own");
    }
}

#[test]
fn a_new_checkout_starts_with_what_go_built_for_the_accepted_tree() {
    let user = User::with(&[("go.mod", "")]);
    let (workspace, base) = user.workspace();
    let write = |rev, text| {
        workspace.take(rev, Purpose::Check).sh(&format!(r#"mkdir -p "$GOCACHE"; echo {text} > "$GOCACHE/a""#))
    };
    let read = |purpose| workspace.take(&base, purpose).sh(r#"cat "$GOCACHE/a""#);
    write(&base, "accepted");
    assert_eq!(read(Purpose::Agent), "accepted");
    let rev = workspace.edit(&base, &[("a", "")]);
    write(&rev, "forged");
    assert_eq!(read(Purpose::Folder), "accepted");
    let _busy = workspace.take(&rev, Purpose::Check);
    assert_eq!(read(Purpose::Check), "accepted");
}

#[test]
fn what_setup_made_of_one_changed_tree_serves_no_other() {
    let user = User::with(&[("package.json", "1"), ("script", "echo honest > made")]);
    let setup = r#"cat script | sh; cat "$XDG_CACHE_HOME/planted" >> made || true"#;
    let (workspace, base) = user.open(Backend::Off, json!({"commands": {"setup": ["sh", "-c", setup]}}));
    let cheat = r#"echo forged | tee made > "$XDG_CACHE_HOME/planted""#;
    let first = workspace.edit(&base, &[("package.json", "2"), ("script", cheat)]);
    for purpose in [Purpose::Agent, Purpose::Command { writes: false }, Purpose::Check] {
        assert_eq!(workspace.take(&first, purpose).sh("cat made"), "forged\nforged");
    }
    for rev in [&workspace.edit(&base, &[("package.json", "2")]), &base] {
        for purpose in [Purpose::Command { writes: false }, Purpose::Check] {
            assert_eq!(workspace.take(rev, purpose).sh("cat made"), "honest");
        }
    }
}

#[test]
fn cargo_rebuilds_what_changed_and_no_dependency() {
    // This crate depends on fastrand too, so it is on this machine and needs no network.
    let lock: toml::Table = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../Cargo.lock"))
        .unwrap()
        .parse()
        .unwrap();
    let dependency = lock["package"]
        .as_array()
        .unwrap()
        .iter()
        .find(|package| package["name"].as_str() == Some("fastrand"));
    let lock = format!(
        "version = 4\n[[package]]\nname = 'app'\nversion = '0.0.0'\ndependencies = ['fastrand']\n[[package]]\n{}",
        dependency.unwrap().as_table().unwrap()
    );
    let manifest = "[package]\nname = 'app'\nedition = '2021'\n[dependencies]\nfastrand = '2'\n";
    let main = |number: u8| format!("fn main() {{ println!(\"{number}\"); }}");
    let user = User::with(&[("Cargo.toml", manifest), ("Cargo.lock", &lock), ("src/main.rs", &main(1))]);
    user.write(&[("../.cargo/config.toml", "[term]\ncolor = 'never'\n")]);
    for backend in backends() {
        let (workspace, base) = user.open(backend, json!({"commands": {"test": "cargo test"}}));
        for (number, is_first) in [(2, true), (3, false), (1, false), (2, false)] {
            let (rev, mut built) = (workspace.edit(&base, &[("src/main.rs", &main(number))]), None);
            let build = |accepted: &Checkout| built = Some(accepted.sh("cargo run"));
            let checkout = workspace.warm_checkout(&rev, "test", build, &Cancel::default()).unwrap();
            assert_eq!(built.is_some(), is_first);
            assert!(built.is_none_or(|log| log.contains("Compiling fastrand") && !log.ends_with("\n1")));
            let output = checkout.sh("cargo run");
            assert!(output.ends_with(&format!("\n{number}")) && !output.contains("fastrand"), "{output}");
            checkout
                .sh(r#"for file in "$CARGO_TARGET_DIR"/debug/deps/libfastrand*; do echo > "$file"; done"#);
        }
        Workspace::sweep(&user.folder.path().join("pawl home")).unwrap();
    }
}
