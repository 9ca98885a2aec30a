//! What a reviewer is shown, and when it is not asked.

use insta::assert_snapshot;

use super::*;

const PROJECT: [(&str, &str); 1] = [("app.py", "x = 1\n")];

fn nodes(reviews: &str) -> String {
    format!(
        "
  implement: {{agent: Code., writes: code, rounds: 2, next: review}}
  review:
    ask: Review.
    reviews: {reviews}
    decide: [approve, changes]
    next: {{approve: end.accepted, changes: {{back: implement}}}}"
    )
}

#[test]
fn a_reviewer_sees_tests_code_and_stubs_apart() {
    let nodes =
        format!("\n  test: {{agent: Test., writes: [tests, stubs], next: implement}}{}", nodes("true"));
    let script = r#"
test: {edits: [{file: test_app.py, write: "assert f()\n"}, {file: app.py, append: "def f(): pass\n"}]}
implement: {edits: [{file: app.py, replace: pass, with: return 1}]}
review: approve"#;
    let mut lab = Lab::new(&PROJECT, &nodes, script);
    lab.drive();
    assert_snapshot!(lab.artifact("review", "prompt"), @"
    Review.

    ## What pawl ran on this code

    ```
    Nothing.
    ```

    ## The change: tests

    ```
    diff --git a/test_app.py b/test_app.py
    new file mode 100644
    index 0000000..58ffa2b
    --- /dev/null
    +++ b/test_app.py
    @@ -0,0 +1 @@
    +assert f()
    ```

    ## The change: code

    ```
    diff --git a/app.py b/app.py
    index 7d4290a..8ff410e 100644
    --- a/app.py
    +++ b/app.py
    @@ -1 +1,2 @@
     x = 1
    +def f(): return 1
    ```

    ## The tester's stubs, as they were before the code was written over them

    ```
    diff --git a/app.py b/app.py
    index 7d4290a..8d68839 100644
    --- a/app.py
    +++ b/app.py
    @@ -1 +1,2 @@
     x = 1
    +def f(): pass
    ```
    ");
}

#[test]
fn a_refused_tree_is_refused_again_without_a_call_until_a_person_comments() {
    let script = "{implement: [{edits: [{file: app.py, write: x = 2}]}, done], review: [changes, approve]}";
    let mut lab = Lab::new(&PROJECT, &nodes("true"), script);
    assert_snapshot!(lab.drive(), @"
    implement done app.py +1 -1
    review changes
    implement done
    review changes the same tree as before, so the same answer
    ");
    assert_eq!(lab.report("review").usage.calls, 0);

    lab.answer("retry", Some("That is how we want it."));
    assert_eq!(lab.drive(), "implement done\nreview approve");
}

#[test]
fn a_writer_s_model_may_not_give_an_other_model_review() {
    let script = "{implement: {edits: [{file: app.py, write: x = 2}]}, review: approve}";
    let mut lab = Lab::new(&PROJECT, &nodes("other-model"), script);
    assert_snapshot!(lab.drive(), @"
    implement done app.py +1 -1
    review fault (policy): this review needs another model than the writers', but `scripted` wrote for `implement`
    ");
    assert_eq!(lab.report("review").usage.calls, 0);
}

#[test]
fn a_diff_too_long_to_review_whole_is_never_shortened() {
    let script = format!(
        "{{implement: {{edits: [{{file: data.txt, write: {}}}]}}, review: approve}}",
        "x".repeat(300_000)
    );
    let mut lab = Lab::new(&PROJECT, &nodes("true"), &script);
    assert!(lab.drive().contains("review fault (policy): the diff has 300"));
}

#[test]
fn a_reviewer_cannot_write_its_checkout() {
    let nodes = "\n  review: {agent: Review., reviews: true, output: {wrote: boolean}, next: end.accepted}";
    let answer = r#"echo "{\"decision\": \"done\", \"output\": {\"wrote\": $(touch new && echo true || echo false)}}""#;
    let mut lab = Lab::with(&PROJECT, nodes, shell(answer));
    lab.drive();
    assert_eq!(lab.output("review"), json!({"wrote": false}));
}

#[test]
fn a_decision_that_stops_the_work_is_no_approval_wherever_it_is_listed() {
    let nodes = "\n  review: {ask: Review., reviews: true, decide: [bad, good], next: {bad: block, good: end.accepted}}";
    for decision in ["bad", "good"] {
        let mut lab = Lab::new(&PROJECT, nodes, &format!("review: {decision}"));
        lab.drive();
        let Verdict::Done(done) = &lab.report("review").verdict else { panic!("it was not done") };
        assert_eq!(json!(done.evidence)[0]["approves"], decision == "good");
    }
}

#[test]
fn a_review_s_validator_is_shown_the_diff_once_and_may_quote_it() {
    let nodes = nodes("true\n    require: [{id: fair, rule: It is fair.}]");
    let script = "
implement: {edits: [{file: app.py, write: x = 2}]}
review: {validator: {decision: fail, output: {objections: [{id: fair, quote: +x = 2, why: Missed.}]}}}";
    let mut lab = Lab::new(&PROJECT, &nodes, script);
    assert!(lab.drive().ends_with("it breaks `fair` at \"+x = 2\": Missed."));
    assert_eq!(lab.artifact("review", "validator-1/prompt").matches("+x = 2").count(), 1);
}
