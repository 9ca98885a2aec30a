//! What expressions and templates come to.

use pawl_graph::{Code, Kind, NodeValue, Values};
use serde_json::{Value, json};

use crate::{codes, passed};

const INPUTS: &str = "^inputs: {text: string, n: integer, whole: integer, rate: number, maybe: string | null, loose: any, \
                      steps: [{id: string, size: integer, tags: [string]}]}";

fn lines(template: &str) -> [String; 4] {
    [
        "a: {run: make, next: {passed: b, failed: unit-tests}}".into(),
        "unit-tests: {run: make, next: b}".into(),
        format!("b: {{do: set, with: {{value: {}}}, next: end.accepted}}", json!(template)),
        INPUTS.into(),
    ]
}

fn eval(template: &str) -> Result<Value, String> {
    let workflow = passed(&lines(template).each_ref().map(String::as_str));
    let Kind::Do(set) = &workflow.nodes[2].kind else { panic!() };
    let steps = json!([{"id": "a", "size": 1, "tags": ["x"]}, {"id": "b", "size": 3, "tags": []}]);
    let inputs = json!({"text": "né {{ run.id }}", "n": 2, "whole": 1.0, "rate": 2.0, "maybe": null, "loose": "10", "steps": steps});
    let ran = NodeValue { outcome: "passed".into(), output: json!({"code": 0}).into() };
    let values = Values {
        run: "r1".into(),
        inputs: inputs.into(),
        nodes: [("a".into(), ran)].into(),
        round: 3,
        ..Values::default()
    };
    set.with.eval(&values).map(|mut with| with["value"].take()).map_err(|error| error.to_string())
}

#[test]
fn expressions_have_their_values() {
    for (expression, expected) in [
        ("round - 1 - 1", json!(1)),
        ("-inputs.n + 0.5", json!(-1.5)),
        ("inputs.n == inputs.rate && !(inputs.n > 2)", json!(true)),
        ("true || false && false", json!(true)),
        ("'a' < 'b'", json!(true)),
        ("len(inputs.text)", json!(15)),
        ("'né' in inputs.text", json!(true)),
        ("inputs.steps.id + ['c']", json!(["a", "b", "c"])),
        ("inputs.steps.tags", json!([["x"], []])),
        ("inputs.steps[1].size", json!(3)),
        ("inputs.steps.id[inputs.whole]", json!("b")),
        ("inputs.steps[2].size ?? 0", json!(0)),
        ("[bullets(['a', 'b'], 'Why:'), bullets([], 'Why:')]", json!(["Why:\n- a\n- b", ""])),
        ("[unique(inputs.steps.id), unique([1, 2, 1])]", json!([true, false])),
        ("all(inputs.steps, it.size > 1)", json!(false)),
        ("any(inputs.steps, it.size < 2 && any(it.tags, it == 'x'))", json!(true)),
        ("[all([], it), any([], it)]", json!([true, false])),
        ("nodes.a.outcome in ['passed']", json!(true)),
        ("nodes.unit-tests.output.code ?? nodes.a.output.code", json!(0)),
        ("nodes.unit-tests.output.code ?? 1 + 1 > 1", json!(true)),
        ("inputs.maybe ?? \"it's\\n}}\"", json!("it's\n}}")),
        ("{id: run.id, of: {n: len(feedback)}}", json!({"id": "r1", "of": {"n": 0}})),
    ] {
        assert_eq!(eval(&format!("{{{{ {expression} }}}}")), Ok(expected), "{expression}");
    }
}

#[test]
fn a_template_is_text_unless_it_is_exactly_one_expression() {
    assert_eq!(eval("{{inputs.n}}"), Ok(json!(2)));
    assert_eq!(
        eval("{{ inputs.n }}{{ inputs.maybe }} of {{ inputs.steps.id }} }}"),
        Ok(json!(r#"2 of ["a","b"] }}"#))
    );
    assert_eq!(eval("{{ '{{' }} x }}"), Ok(json!("{{ x }}")));
}

#[test]
fn a_value_is_never_rendered_twice() {
    assert_eq!(eval("<{{ inputs.text }}>"), Ok(json!("<né {{ run.id }}>")));
}

#[test]
fn a_value_of_unknown_type_fails_when_it_does_not_fit_and_is_never_converted() {
    assert_eq!(eval("{{ inputs.loose == 10 }}"), Ok(json!(false)));
    assert_eq!(
        eval("{{ inputs.loose > 99 }}").unwrap_err(),
        r#"cannot evaluate `{{ inputs.loose > 99 }}`: "10" cannot be compared with 99"#
    );
    assert!(eval("{{ !inputs.loose }}").unwrap_err().contains("expected true or false"));
    assert!(eval("{{ 18446744073709551615 + inputs.n }}").unwrap_err().contains("too large"));
}

#[test]
fn a_value_that_could_not_be_stored_is_never_made() {
    let eval = |expression: &str, loose: Value| {
        let workflow = passed(&lines(&format!("{{{{ {expression} }}}}")).each_ref().map(String::as_str));
        let Kind::Do(set) = &workflow.nodes[2].kind else { panic!() };
        let values = Values { inputs: json!({"loose": loose}).into(), ..Values::default() };
        set.with.eval(&values).map(drop).map_err(|error| error.cause)
    };
    let deep = (0..64).fold(json!(0), |inner, _| json!([inner]));
    assert_eq!(eval("inputs.loose", deep.clone()), Ok(()));
    assert!(eval("[inputs.loose]", deep).unwrap_err().contains("more than 64 levels"));
    let large = json!(["x".repeat(9 << 20)]);
    for twice in ["len([inputs.loose, inputs.loose])", "len([inputs.loose[0]] + [inputs.loose[0]])"] {
        assert!(eval(twice, large.clone()).unwrap_err().contains("larger than 16 MiB"), "{twice}");
    }
}

#[test]
fn nested_conditions_cannot_run_for_ever() {
    let nested = (0..12).fold("true".to_owned(), |inner, _| format!("all([{}], {inner})", "0, ".repeat(100)));
    assert!(eval(&format!("{{{{ {nested} }}}}")).unwrap_err().contains("more than 1000000 elements"));
}

#[test]
fn a_template_is_found_in_a_script_whatever_options_come_before_it() {
    let refused = |argv: &str| {
        let node = format!("a: {{run: [{argv}], next: end.accepted}}").replace('@', "'{{ run.id }}'");
        codes(&[&node]) == [Code::ShellTemplate]
    };
    for argv in [
        "bash, -euo, pipefail, -c, @",
        "bash, -c, -o, pipefail, @",
        "bash, -ceo, pipefail, @",
        "sh, -c, +e, @",
        "env, /bin/sh, -c, --, @",
        "fish, --command, @",
        "fish, '--command=echo {{ run.id }}'",
    ] {
        assert!(refused(argv), "{argv}");
    }
    for argv in ["sh, -c, 'echo $1', sh, @", "bash, -o, pipefail, build.sh, @", "gcc, -c, @"] {
        assert!(!refused(argv), "{argv}");
    }
}

#[test]
fn what_cannot_work_is_refused_before_the_run() {
    for (expression, code) in [
        ("inputs.text + 1", Code::TypeMismatch),
        ("inputs.text == inputs.n", Code::TypeMismatch),
        ("inputs.n in inputs.steps.id", Code::TypeMismatch),
        ("len(inputs.maybe)", Code::TypeMismatch),
        ("inputs.maybe ?? 0", Code::TypeMismatch),
        ("all(inputs.steps, it.size)", Code::TypeMismatch),
        ("all(inputs.steps, it.sise > 0)", Code::BadReference),
        ("it", Code::BadReference),
        ("output.x", Code::BadReference),
        ("nodes.b.outcome ?? null", Code::BadReference),
        ("len(nodes.unit-tests.output.stdout) ?? 0", Code::MayNotHaveRun),
        ("inputs.maybe ?? nodes.unit-tests.outcome", Code::MayNotHaveRun),
        ("inputs.text | upper", Code::BadExpression),
    ] {
        let lines = lines(&format!("{{{{ {expression} }}}}"));
        assert_eq!(codes(&lines.each_ref().map(String::as_str)), [code], "{expression}");
    }
}
