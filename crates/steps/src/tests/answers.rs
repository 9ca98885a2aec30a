//! How an answer is asked for and judged, where no code is written.

use insta::assert_snapshot;

use super::*;

const TRIAGE: &str = r#"
  triage:
    ask: Classify this report.
    decide: [bug, question]
    output: {quote: string}
    require:
      - {id: quoted, rule: The quote is from the report., check: 'output.quote in "it crashes"'}
      - {id: grounded, rule: The decision follows from the quote.}
    escalate: planner
    next: {bug: end.accepted, question: end.rejected}
"#;

const OBJECTION: &str =
    "{decision: fail, output: {objections: [{id: grounded, quote: crashes, why: That is a bug.}]}}";

#[test]
fn each_refusal_reaches_the_next_prompt_until_an_escalated_answer_stands() {
    let script = format!(
        "triage:
          - {{decision: bug, output: {{quote: it hangs}}}}
          - {{decision: question, output: {{quote: crashes}}, validator: {OBJECTION}}}
          - {{decision: bug, output: {{quote: crashes}}}}"
    );
    let mut lab = Lab::new(&[], TRIAGE, &script);
    assert_snapshot!(lab.drive(), @r#"
    triage refused (Check): it breaks `quoted`: The quote is from the report.
    triage refused (Validator): it breaks `grounded` at "crashes": That is a bug.
    triage bug
    "#);
    assert_snapshot!(lab.artifact("triage", "prompt"), @r#"
    Classify this report.

    ## Refusal 1 of an earlier attempt

    ```
    it breaks `quoted`: The quote is from the report.
    The answer was: {"decision":"bug","output":{"quote":"it hangs"}}
    ```

    ## Refusal 2 of an earlier attempt

    ```
    it breaks `grounded` at "crashes": That is a bug.
    ```

    ## Requirements that pawl checks

    - `quoted`: The quote is from the report.
    - `grounded`: The decision follows from the quote.
    "#);
    let calls: Vec<_> = lab.reports.iter().map(|(_, report)| report.usage.calls).collect();
    assert_eq!(calls, [1, 2, 2], "a failed check costs no validator");
}

#[test]
fn the_extra_attempt_goes_to_the_other_role() {
    let answer = r#"case "$(cat)" in
        *'"kind":"validate"'*) echo '{"decision": "pass", "output": {"objections": []}}';;
        *'"role":"planner"'*) echo '{"decision": "bug", "output": {"quote": "crashes"}}';;
        *) echo '{"decision": "bug", "output": {"quote": "hangs"}}';;
    esac"#;
    let mut lab = Lab::with(&[], TRIAGE, shell(answer));
    assert!(lab.drive().ends_with("report.\ntriage bug"));
    assert_eq!(lab.reports.len(), 3);
}

#[test]
fn an_answer_outside_the_schema_ends_the_step_at_once_and_is_shown() {
    let mut lab = Lab::new(&[], TRIAGE, "triage: {text: It is a bug I think}");
    assert_snapshot!(lab.drive(), @"triage fault (schema): the answer does not fit the schema: it is not JSON (expected value at line 1 column 1)");
    assert!(lab.run.waits().next().unwrap().reason.contains("The answer was: It is a bug I think"));
}

#[test]
fn a_validator_that_errs_or_objects_without_a_quote_never_passes() {
    let story = |validator: &str| {
        let script = format!("triage: {{decision: bug, output: {{quote: crashes}}, validator: {validator}}}");
        let mut lab = Lab::new(&[], TRIAGE, &script);
        let story = lab.drive();
        assert!(lab.run.ending().is_none());
        story
    };
    assert_snapshot!(story(&OBJECTION.replace("crashes", "burns")), @r#"triage fault (schema): the validator gave no usable verdict: "burns" is not in the answer or its diff; then "burns" is not in the answer or its diff"#);
    assert_snapshot!(story("{fault: provider}"), @"
    triage fault (provider): the validator failed: a scripted failure
    triage fault (provider): the validator failed: a scripted failure
    ");
    assert_snapshot!(story("{text: Looks fine}"), @"triage fault (schema): the validator failed: the answer does not fit the schema: it is not JSON (expected value at line 1 column 1)");
}

#[test]
fn the_validator_is_not_called_past_the_budget() {
    let script = serde_json::from_value(json!({"triage": {"output": {"quote": "crashes"}}})).unwrap();
    let options =
        Options { roles: Roles::scripted(script), budget: "calls=1".parse().unwrap(), ..Options::default() };
    let mut lab = Lab::with(&[], TRIAGE, options);
    assert_snapshot!(lab.drive(), @"triage fault (budget): the budget of calls ran out before the answer was validated");
    assert_eq!(lab.run.usage().calls, 1);
}

#[test]
fn an_agent_that_gives_up_blocks_with_its_reason() {
    let script = "work: {decision: not-met, output: {reason: There is no such API.}}";
    let mut lab = Lab::new(&[], "\n  work: {agent: Do it., next: end.accepted}", script);
    assert_snapshot!(lab.drive(), @"work fault (not-met): the agent says that it cannot do this: There is no such API.");
}

#[test]
fn a_login_s_token_is_redacted_though_it_is_newer_than_the_process() {
    let token = "made-up-token-0123456789abcdef0123456789";
    let answer = format!(r#"echo {token} >&2; echo '{{"decision": "done"}}'"#);
    let mut lab = Lab::with(&[], "\n  leak: {agent: Do it., next: end.accepted}", shell(&answer));
    assert_eq!(lab.steps.secrets(&lab.setup).redact(token), token);
    let login = lab.steps.folders().logins().join("codex");
    fs::create_dir_all(&login).unwrap();
    fs::write(login.join("auth.json"), json!({"tokens": {"access_token": token}}).to_string()).unwrap();
    lab.drive();
    assert_eq!(lab.artifact("leak", "transcript"), "[redacted]\n");
}

#[test]
fn the_parts_of_a_prompt_come_in_their_order() {
    let files = [
        ("notes/a.md", "\u{feff}A note.\n"),
        ("notes/b.bin", "\0\0"),
        ("other.md", "Unread."),
        (".pawl/rules/all.md", "Be brief."),
        (".pawl/rules/notes.md", "---\npaths: [notes]\n---\nKeep notes short."),
        (".pawl/rules/web.md", "---\npaths: [web/**]\n---\nUnused."),
        (".pawl/rules/coder.md", "---\nroles: [coder]\n---\nUnused."),
    ];
    let nodes = "
  look: {ask: Look., next: write}
  write: {ask: Summarise the notes., read: [notes/*], rounds: 2, next: judge}
  judge:
    gate: Good?
    answers: [approve, revise]
    next: {approve: end.accepted, revise: {back: write}}";
    let mut lab = Lab::new(&files, nodes, "{look: {fault: configuration}, write: done}");
    lab.drive();
    lab.answer("skip", Some("It is down."));
    lab.drive();
    lab.answer("revise", Some("In French."));
    lab.drive();

    assert_snapshot!(lab.artifact("write", "prompt"), @"
    Summarise the notes.

    ## A person has amended the request

    - In French.

    ## The work was sent back: `judge` said `revise`

    ```
    comment: In French.
    ```

    ## The project's rule all.md

    Be brief.

    ## The project's rule notes.md, for notes

    Keep notes short.

    ## The file notes/a.md

    ```
    A note.
    ```

    ## The file notes/b.bin

    ```
    [a binary file of 2 bytes]
    ```

    ## What a person has skipped

    - look: It is down.
    ");
    assert_eq!(lab.artifact("write", "rules/notes.md"), "Keep notes short.");
}
