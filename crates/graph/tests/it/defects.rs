//! The message of every defect code, as a person sees it.

use pawl_graph::{Code, check_str};

use crate::{QUICK_FIX, file};

/// Workflows whose every defect has this code.
fn cases(code: Code) -> &'static [&'static [&'static str]] {
    match code {
        Code::NotFound => &[&["a: {use: tsak, next: b}", "b: {ask: {file: b.md}, next: end.accepted}"]],
        Code::Syntax => &[
            &["a:", "  ask: Fix this: now", "  next: end.accepted"],
            &["a:", "  ask: {{ inputs.request }}"],
            &["a:", "  switch:", "    quick: !inputs.thorough"],
            &["a:", "  writes: *.md"],
        ],
        Code::Limit => &[&["a: {run: make, rounds: 20000, next: {passed: end.accepted, failed: {back: a}}}"]],
        Code::Duplicate => &[
            &["a: {run: make, next: end.accepted}", "a: {run: make, next: end.accepted}"],
            &["a: {ask: Why?, decide: [ok, ok], next: end.accepted}"],
        ],
        Code::UnknownKey => &[&[
            "a: {ask: Why?, atempts: 3, next: b}",
            "b: {gate: Go on?, timeout: 1h, next: c}",
            "c: {do: mutate, with: {mn: 0.8}, next: end.accepted}",
            "^budget: {call: 3}",
        ]],
        Code::MissingKey => {
            &[&["a: {ask: Why?, parallel: 2, next: b}", "b: {do: get, with: {id: x}, next: end.accepted}"]]
        }
        Code::BadValue => &[&[
            "a: {run: make, timeout: 90, network: yes, next: b}",
            "b: {switch: {big: round > 1}, next: c}",
            "c: {agent: Go., writes: [stubs, ../x], next: end.accepted}",
        ]],
        Code::BadName => {
            &[&["a: {run: make, next: unit tests}", "unit tests: {run: make, next: end.accepted}"]]
        }
        Code::NodeKind => &[&["a: {ask: Why?, run: make, next: b}", "b: {next: end.accepted}"]],
        Code::UnknownAction => &[&["a: {do: chek, next: {passed: end.accepted, failed: block}}"]],
        Code::RecursiveUse => {
            &[&["a: {use: inner, next: end.accepted}", "--- inner", "a: {use: inner, next: end.accepted}"]]
        }
        Code::ShellTemplate => &[&[
            "a: {run: 'echo {{ run.id }}', next: b}",
            "b: {run: [bash, -ec, 'echo {{ run.id }}'], next: end.accepted}",
        ]],
        Code::BadType => &[&[
            "a: {ask: Why?, output: {why: strng, n: integer | string, tags: [a, b]}, next: end.accepted}",
        ]],
        Code::BadSchema => &[&[
            "a: {ask: Why?, schema: {oneOf: [{type: string}]}, next: b}",
            "b: {ask: Why?, schema: {type: array, items: {$ref: '#'}}, next: c}",
            "c: {ask: Why?, schema: {type: strng}, next: d}",
            "d: {ask: Why?, output: {why: any}, next: end.accepted}",
        ]],
        Code::BadExpression => &[&[
            "a: {switch: {first: round = 1, later: else}, next: {first: b, later: b}}",
            "b:",
            "  ask: |",
            "    Résumé:",
            "    {{ length(run.id) }}",
            "  next: c",
            "c: {ask: 'Run {{ run.id', next: end.accepted}",
        ]],
        Code::BadReference => &[&[
            "a: {ask: '{{ inputs.requst }} {{ round-1 }}', output: {summary: string}, next: b}",
            "b: {ask: '{{ nodes.a.output.sumary }} {{ nodes.a.summary }}', next: c}",
            "c: {ask: '{{ nodes.d.outcome ?? null }} {{ item }}', next: d}",
            "d: {ask: '{{ nodes.c.output.text }}', next: end.accepted}",
            "^inputs: {request: string}",
        ]],
        Code::TypeMismatch => &[&[
            "a: {run: make, next: b}",
            "b:",
            "  switch:",
            "    big: nodes.a.output.stdout > 99",
            "    many: inputs.count > 3",
            "    fine: nodes.a.outcome == 'pased'",
            "    some: nodes.a.output.code",
            "    other: else",
            "  next: {big: c, many: c, fine: c, some: c, other: c}",
            "c: {do: mutate, with: {min: most}, next: end.accepted}",
            "^inputs: {count: integer | null}",
        ]],
        Code::MayNotHaveRun => &[&[
            "a: {run: make, next: {passed: c, failed: b}}",
            "b: {ask: Why?, output: {why: string}, next: c}",
            "c: {ask: 'Report: {{ nodes.b.output.why }}', next: end.accepted}",
        ]],
        Code::UnroutedOutcome => &[&[
            "a: {do: check, next: {passed: b}}",
            "b: {ask: Why?, decide: [bug, question], next: c}",
            "c: {run: make}",
        ]],
        Code::UnknownOutcome => {
            &[&["a: {run: make, next: {passed: end.accepted, failed: block, faild: block}}"]]
        }
        Code::UnknownNode => &[&[
            "a: {run: make, next: {passed: reveiw, failed: rejected}}",
            "review: {run: make, next: end.accepted}",
        ]],
        Code::UnknownEnd => &[&["a: {run: make, next: {passed: end.acepted, failed: end.gave-up}}"]],
        Code::BadRoute => &[&[
            "a: {run: make, rounds: 2, next: b}",
            "b: {run: make, rounds: 2, next: {passed: c, failed: {back: a, else: {back: b}}}}",
            "c: {run: make, next: {passed: end.accepted, failed: {back: b, else: end.accepted}}}",
        ]],
        Code::Unreachable => &[&["a: {run: make, next: end.accepted}", "b: {run: make, next: end.accepted}"]],
        Code::NoEnd => &[&["a: {run: make, next: b}", "b: {run: make, next: block}"]],
        Code::Cycle => {
            &[&["a: {agent: Fix it., next: b}", "b: {do: check, next: {passed: end.accepted, failed: a}}"]]
        }
        Code::MissingRounds => &[&[
            "a: {agent: Fix it., next: b}",
            "b: {do: check, next: {passed: end.accepted, failed: {back: a}}}",
        ]],
        Code::UnusedRounds => &[&["a: {agent: Fix it., rounds: 3, next: end.accepted}"]],
        Code::HeadAvoided => &[&[
            "a: {run: make, next: {passed: c, failed: b}}",
            "b: {agent: Fix it., rounds: 3, next: c}",
            "c: {do: check, next: {passed: end.accepted, failed: {back: b}}}",
        ]],
        Code::MissingJoin => &[&[
            "a: {run: make, next: [b, c]}",
            "b: {run: make lint, next: d}",
            "c: {run: make test, next: d}",
            "d: {run: make, next: end.accepted}",
        ]],
        Code::ImpossibleJoin => &[&[
            "a: {run: make, next: {passed: b, failed: c}}",
            "b: {run: make lint, next: d}",
            "c: {run: make test, next: d}",
            "d: {run: make, join: all, next: end.accepted}",
        ]],
        Code::RacingEnds => &[&[
            "a: {run: make, next: [b, c]}",
            "b: {run: make lint, next: {passed: end.accepted, failed: end.rejected}}",
            "c: {run: make test, next: {passed: end.accepted, failed: end.broken}}",
            "^ends: [broken]",
        ]],
        Code::SharedCode => &[&[
            "a: {run: make, next: [b, c]}",
            "b: {agent: Fix it., writes: code, next: end.accepted}",
            "c: {run: make test, next: end.accepted}",
        ]],
        Code::UnlandedItem => {
            &[&["a: {agent: 'Fix {{ item }}', each: [x, y], writes: code, next: end.accepted}"]]
        }
        Code::UnapprovedApply => &[&["a: {do: check, next: b}", "b: {do: apply, next: end.accepted}"]],
        Code::UncheckedApply => &[&[
            "a: {do: check, next: b}",
            "b: {run: make format, writes: code, next: c}",
            "c: {gate: Apply?, next: d}",
            "d: {do: apply, next: end.accepted}",
        ]],
        Code::RepeatedApply => &[&[
            "a: {do: check, rounds: 2, next: b}",
            "b: {gate: Apply?, next: c}",
            "c: {do: apply, next: {applied: end.accepted, moved: {back: a}}}",
        ]],
        Code::Ungated => {
            &[&["a: {run: make, next: b}", "b: {run: make deploy, sandbox: off, next: end.accepted}"]]
        }
        Code::ProofFailed => &[&[
            "a: {run: make, next: b}",
            "b: {ask: Is it good?, next: c, fault: c}",
            "c: {run: make release, next: end.accepted}",
            "^prove: [{reaching: c, needs: [a.passed, b.done]}]",
        ]],
    }
}

#[test]
fn every_code_has_a_message_with_its_line_and_a_fix() {
    for &code in Code::ALL {
        let shown = cases(code).iter().map(|lines| {
            let defects = check_str(&file(lines)).expect_err(code.as_str());
            assert!(defects.0.iter().all(|defect| defect.code == code && defect.help.is_some()), "{defects}");
            defects.to_string()
        });
        let shown = shown.collect::<Vec<_>>().join("\n\n");
        insta::with_settings!({ omit_expression => true, prepend_module_to_snapshot => false }, {
            insta::assert_snapshot!(code.as_str(), shown);
        });
    }
}

#[test]
fn the_example_is_proved_and_bounded() {
    let worst = check_str(QUICK_FIX).unwrap().worst_case;
    // Two attempts each: write-test and measure in 2 rounds; implement, check and review in 3.
    assert_eq!(serde_json::to_string(&worst).unwrap(), r#"{"calls":"16","commands":"10"}"#);
}

#[test]
fn removing_any_guard_of_the_example_fails_its_proof_with_a_path() {
    for (guard, route, bypass) in [
        ("measure.red", "green: block", "green: implement"),
        ("check.passed", "failed: {back: implement}", "failed: review"),
        ("review.approve", "changes: {back: implement}", "changes: sign-off"),
        ("sign-off.approve", "reject: end.rejected", "reject: apply"),
    ] {
        let defects = check_str(&QUICK_FIX.replace(route, bypass)).unwrap_err();
        let failed: Vec<_> = defects.0.iter().filter(|defect| defect.code == Code::ProofFailed).collect();
        let [failed] = failed[..] else { panic!("{defects}") };
        assert_eq!(failed.message, format!("`apply` can be reached without `{guard}`"));
        let step = format!("{}={}", guard.split('.').next().unwrap(), bypass.split(':').next().unwrap());
        assert!(failed.path.contains(&step) && failed.path.len() == 7, "{:?}", failed.path);
    }
}

#[test]
fn defects_of_every_stage_are_reported_at_once() {
    let broken = QUICK_FIX
        .replace("role: tester", "rol: tester")
        .replace("pass: {{ inputs.request }}", "pass: {{ inputs.reqest }}")
        .replace("failed: {back: implement}", "failed: review");
    let codes: Vec<_> =
        check_str(&broken).unwrap_err().0.iter().map(|defect| (defect.line, defect.code)).collect();
    assert_eq!(
        codes,
        [
            (9, Code::UnknownKey),
            (22, Code::BadReference),
            (41, Code::UncheckedApply),
            (46, Code::ProofFailed)
        ]
    );
}
