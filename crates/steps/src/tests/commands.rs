//! `run` nodes, rows, and a program's own actions.

use insta::assert_snapshot;

use super::*;

fn lab(files: &[(&str, &str)], nodes: &str) -> Lab {
    Lab::with(files, nodes, Options::default())
}

#[test]
fn a_value_reaches_a_command_as_data() {
    let nodes = r#"
  name: {do: set, with: {text: "$(echo no); {{ '{{ run.id }}' }}"}, next: say}
  say:
    run: [sh, -c, 'printf "%s|%s|" "$1" "$TEXT"; cat; echo oops >&2; exit 3', sh, "{{ nodes.name.output.text }}"]
    env: {TEXT: "{{ nodes.name.output.text }}"}
    stdin: "{{ nodes.name.output.text }}"
    next: end.accepted"#;
    let mut lab = lab(&[], nodes);
    assert_eq!(lab.drive(), "say failed exit 3: oops");
    let stdout = ["$(echo no); {{ run.id }}"; 3].join("|");
    assert_eq!(lab.output("say"), json!({"code": 3, "stdout": stdout, "stderr": "oops\n"}));
}

#[test]
fn only_a_clean_exit_with_a_fitting_answer_decides() {
    let story = |script: &str| {
        let nodes = format!(
            "\n  pick: {{run: {script:?}, decide: [a, b], next: {{a: end.accepted, b: end.rejected}}}}"
        );
        lab(&[], &nodes).drive()
    };
    assert_eq!(story(r#"echo '{"decision": "b"}'"#), "pick b");
    for script in [r#"echo '{"decision": "a"}'; exit 1"#, r#"echo '{"decision": "c"}'"#, "echo a"] {
        assert!(story(script).starts_with("pick fault (schema): the command gave no decision"), "{script}");
    }
}

#[test]
fn a_command_that_cannot_start_or_finish_has_no_outcome() {
    assert_snapshot!(lab(&[], "\n  a: {run: [no-such-program], next: end.accepted}").drive(), @"a fault (configuration): `no-such-program` was not found in the sandbox");
    assert_snapshot!(lab(&[], "\n  a: {run: sleep 600, timeout: 1s, attempts: 1, next: end.accepted}").drive(), @"a fault (timeout): the command ran for over 1s");
}

#[test]
fn a_command_writes_through_the_gate_and_need_not_change_anything() {
    let nodes = "
  idle: {run: 'true', writes: [docs], next: look}
  look: {run: echo lost > lost.md, next: write}
  write: {run: echo more >> docs/a.md, writes: [docs], next: stray}
  stray: {run: echo x > b.md, writes: [docs], attempts: 1, next: end.accepted}";
    let mut lab = lab(&[("docs/a.md", "text\n")], nodes);
    assert_snapshot!(lab.drive(), @"
    idle passed
    look passed
    write passed docs/a.md +1
    stray refused (Write): it changed b.md, but may write only docs
    ");
    assert_eq!(
        [lab.file("docs/a.md"), lab.file("lost.md"), lab.file("b.md")],
        [Some("text\nmore\n".into()), None, None]
    );
}

const ROWS: &str = "
  first: {do: put, with: {table: t, id: a, value: one, version: 0}, next: second}
  second: {do: put, with: {table: t, id: a, value: two}, next: old}
  old: {do: get, with: {table: t, id: a, version: 1}, next: stale}
  stale: {do: put, with: {table: t, id: a, value: three, version: 1}, next: {stored: end.rejected, conflict: other}}
  other: {do: get, with: {table: t, id: b}, next: end.accepted}";

#[test]
fn rows_keep_every_version_and_a_crash_does_not_repeat_a_write() {
    let mut lab = lab(&[], ROWS);
    let attempt = lab.claim().unwrap();
    lab.steps.perform(&lab.setup, &attempt, &lab.host);
    lab.run.lost(attempt.id, Default::default(), NOW).unwrap();

    assert_snapshot!(lab.drive(), @"
    first stored t/a, version 1
    second stored t/a, version 2
    old found t/a, version 1
    stale conflict t/a is at version 2
    other missing t/b
    ");
    assert_eq!(lab.output("old"), json!({"value": "one", "version": 1}));
}

#[test]
fn a_declared_command_runs_with_its_own_settings() {
    let config = "commands: {greet: {run: 'echo $WORD; cat name', env: {WORD: hello}}}";
    let mut lab = lab(
        &[(".pawl/config.yaml", config), ("name", "you")],
        "\n  a: {run: {command: greet}, next: end.accepted}",
    );
    lab.drive();
    assert_eq!(lab.output("a")["stdout"], "hello\nyou");
}
