//! What the prover passes, what it refuses, and which block answers it leaves a person.

use pawl_graph::{Code, Kind, Workflow, check_str};

use crate::{codes, file, passed};

/// Each node that may be skipped or overridden, with those inside a `use`.
fn answers(workflow: &Workflow) -> String {
    let own = workflow.nodes.iter().flat_map(|node| {
        let inside = if let Kind::Use(used) = &node.kind { answers(&used.workflow) } else { String::new() };
        let offers =
            [(node.can_skip, "skip"), (node.can_override, "override")].into_iter().filter(|(can, _)| *can);
        let inside: Vec<_> =
            inside.split_whitespace().map(|offer| format!("{}/{offer}", node.name)).collect();
        offers.map(|(_, answer)| format!("{}:{answer}", node.name)).chain(inside)
    });
    own.collect::<Vec<_>>().join(" ")
}

#[test]
fn an_answer_is_offered_only_where_its_kind_allows_it() {
    let workflow = passed(&[
        "a: {ask: Go., next: b}",
        "b: {ask: Go., decide: [x, y], next: {x: c, y: c}}",
        "c: {run: make, next: d}",
        "d: {do: check, next: e}",
        "e: {gate: Go?, next: f}",
        "f: {do: check, each: [1], next: end.accepted}",
    ]);
    assert_eq!(answers(&workflow), "a:skip a:override b:override c:skip f:skip");
}

#[test]
fn a_reference_withdraws_only_the_answers_that_would_break_it() {
    let offered = |prompt: &str| {
        let reader = format!("b: {{gate: '{{{{ {prompt} }}}}', next: end.accepted}}");
        answers(&passed(&["a: {ask: Go., output: {v: string}, next: b}", &reader]))
    };
    assert_eq!(offered("nodes.a.output.v"), "");
    assert_eq!(offered("nodes.a.outcome"), "a:override");
    assert_eq!(offered("nodes.a.output.v ?? null"), "a:skip a:override");
    let only_on_failure = passed(&[
        "a: {run: make, next: {passed: end.accepted, failed: b}}",
        "b: {gate: '{{ nodes.a.output.stderr }}', next: end.accepted}",
    ]);
    assert_eq!(answers(&only_on_failure), "a:skip");
}

#[test]
fn a_user_withdraws_the_answers_inside_that_it_relies_on() {
    let offered = |top: &str| {
        answers(&passed(&[
            "a: {use: middle, next: end.accepted}",
            top,
            "--- middle",
            "a: {use: inner, next: end.accepted}",
            "--- inner",
            "a: {run: make, next: b}",
            "b: {run: make, next: end.accepted}",
        ]))
    };
    assert_eq!(offered(""), "a:skip a/a:skip a/a/a:skip a/a/b:skip");
    assert_eq!(offered("^prove: {reaching: end.accepted, needs: a/a/b.passed}"), "a/a/a:skip");
}

#[test]
fn a_use_that_gives_the_check_or_the_landing_cannot_be_skipped() {
    let checking = [
        "a: {use: middle, next: b}",
        "b: {gate: Apply?, next: c}",
        "c: {do: apply, next: end.accepted}",
        "--- middle",
        "a: {run: make, writes: code, next: b}",
        "b: {use: inner, next: end.accepted}",
        "--- inner",
        "a: {do: check, next: end.accepted}",
    ];
    assert_eq!(answers(&passed(&checking)), "a/a:skip");
    let landing = [
        &["a: {use: middle, each: [1], next: end.accepted}"],
        &checking[3..7],
        &["a: {do: land, next: end.accepted}"],
    ];
    assert_eq!(answers(&passed(&landing.concat())), "a:skip a/a:skip");
}

#[test]
fn facts_add_up_under_join_all_and_not_under_join_any() {
    let joined = |join: &str| {
        codes(&[
            "a: {run: make, next: [b, c]}",
            "b: {run: make, next: {passed: d, failed: end.rejected}}",
            "c: {run: make, next: {passed: d, failed: end.rejected}}",
            &format!("d: {{gate: '{{{{ nodes.b.outcome }}}}', join: {join}, next: end.accepted}}"),
            "^prove: {reaching: d, needs: [a.passed, c.passed]}",
        ])
    };
    assert_eq!(joined("all"), []);
    assert_eq!(joined("any"), [Code::MayNotHaveRun, Code::ProofFailed]);
}

#[test]
fn a_reference_to_a_parallel_branch_is_refused_even_with_a_default() {
    let lines = [
        "a: {run: make, next: [b, c]}",
        "b: {run: make, next: end.accepted}",
        "c: {gate: '{{ nodes.b.outcome ?? null }}', next: end.accepted}",
    ];
    assert_eq!(codes(&lines), [Code::BadReference]);
}

#[test]
fn a_use_has_an_output_only_when_it_is_accepted() {
    let read_after = |next: &str| {
        codes(&[
            &format!("a: {{use: inner, with: {{n: 1}}, next: {next}}}"),
            "b: {gate: '{{ nodes.a.output.twice + 1 }}', next: end.accepted}",
            "--- inner",
            "a: {run: make, next: end.accepted}",
            "^inputs: {n: integer}",
            "^output: {twice: inputs.n + inputs.n}",
        ])
    };
    assert_eq!(read_after("b"), []);
    assert_eq!(read_after("{accepted: b, rejected: b}"), [Code::MayNotHaveRun]);
}

#[test]
fn nothing_can_be_proved_of_rejected_or_from_inside_an_each() {
    let gate = "a: {gate: Go?, next: end.accepted}";
    assert_eq!(codes(&[gate, "^prove: {reaching: end.rejected, needs: a.reject}"]), [Code::ProofFailed]);
    let each = "a: {use: inner, each: [1], next: end.accepted}";
    assert_eq!(
        codes(&[each, "^prove: {reaching: end.accepted, needs: a/a.approve}", "--- inner", gate]),
        [Code::UnknownNode]
    );
}

#[test]
fn a_check_does_not_survive_a_later_round_that_writes() {
    let lines = [
        "a: {do: check, next: b}",
        "b: {ask: Good?, decide: [good, bad], rounds: 2, next: {good: d, bad: c}}",
        "c: {agent: Fix it., writes: code, next: {back: b}}",
        "d: {gate: Apply?, next: e}",
        "e: {do: apply, next: end.accepted}",
    ];
    assert_eq!(codes(&lines), [Code::UncheckedApply]);
}

#[test]
fn a_check_does_not_survive_a_write_on_a_parallel_branch() {
    let lines = |writer: &'static str| {
        codes(&[
            "a: {do: check, next: [b, c]}",
            "b: {ask: Think., next: d}",
            writer,
            "d: {gate: Apply?, join: all, next: e}",
            "e: {do: apply, next: end.accepted}",
        ])
    };
    assert_eq!(lines("c: {agent: Read., next: d}"), []);
    assert_eq!(lines("c: {agent: Write., writes: code, next: d}"), [Code::UncheckedApply]);
}

#[test]
fn a_spent_loop_approves_nothing_and_an_item_applies_nothing() {
    let apply = "c: {do: apply, next: end.accepted}";
    let spent = ["a: {do: check, rounds: 2, next: b}", "b: {gate: Apply?, next: {back: a, else: c}}", apply];
    assert_eq!(codes(&spent), [Code::UnapprovedApply]);
    let item = [
        "a: {use: inner, each: [1], next: end.accepted}",
        "--- inner",
        "a: {do: check, next: b}",
        "b: {gate: Apply?, next: c}",
        apply,
    ];
    assert_eq!(codes(&item), [Code::RepeatedApply]);
}

#[test]
fn a_command_leaves_the_sandbox_after_an_approval_or_in_an_ungated_workflow() {
    let deploy = "b: {run: deploy, sandbox: off, next: end.accepted}";
    assert_eq!(codes(&["a: {gate: Go?, next: b}", deploy]), []);
    assert_eq!(codes(&["a: {gate: Go?, next: {approve: b, reject: b}}", deploy]), [Code::Ungated]);
    assert_eq!(codes(&["a: {run: make, next: b}", deploy, "^ungated: true"]), []);
}

#[test]
fn loops_that_are_written_overlapping_nest_and_multiply() {
    let lines = [
        "a: {ask: Go., attempts: 1, rounds: 10000, next: b}",
        "b: {ask: Go., attempts: 1, rounds: 10000, next: c}",
        "c: {run: make, attempts: 1, next: {passed: d, failed: {back: a}}}",
        "d: {use: inner, each: [1], max: 10000, next: {done: end.accepted, incomplete: {back: b}, invalid: block}}",
        "--- inner",
        "a: {ask: Go., each: [1], max: 10000, rounds: 10000, escalate: big, require: {id: r, rule: R}, next: {done: end.accepted, incomplete: {back: a}, invalid: block}}",
    ];
    let checked = check_str(&file(&lines)).unwrap();
    let loops: Vec<_> = checked
        .workflow
        .loops
        .iter()
        .map(|it| (it.members.len(), it.parent.map(|parent| parent.0)))
        .collect();
    assert_eq!(loops, [(4, None), (3, Some(0))]);
    assert_eq!(
        checked.worst_case.calls.to_string(),
        (9 * 10_u128.pow(20) + 10_u128.pow(8) + 10_000).to_string()
    );
    assert_eq!(checked.worst_case.commands.to_string(), "100000000");
}
