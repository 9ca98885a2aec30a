//! What a checked workflow gives to those that run it.

use pawl_graph::{Bundle, Code, Decision, End, Route, Signature, Type};
use serde_json::json;

use crate::{codes, file, passed};

#[test]
fn a_short_next_routes_the_first_outcome_and_blocks_the_rest() {
    let workflow = passed(&["a: {run: make, next: b}", "b: {gate: Go?, next: end.accepted}"]);
    assert!(matches!(workflow.nodes[0].routes[..], [Route::To(_), Route::Block]));
    assert!(matches!(workflow.nodes[1].routes[..], [Route::End(End::Accepted), Route::End(End::Rejected)]));
}

#[test]
fn an_outcome_may_be_named_back() {
    let workflow = passed(&[
        "a: {gate: Go?, answers: [on, back], rounds: 2, next: {on: end.accepted, back: {back: a}}}",
    ]);
    assert!(matches!(workflow.nodes[0].routes[..], [Route::End(_), Route::Back { .. }]));
}

#[test]
fn inputs_get_their_defaults_and_every_misfit_is_named() {
    let workflow = passed(&[
        "a: {run: make, next: end.accepted}",
        "^inputs: {request: string, to: {type: a | b, default: a}, tags: '[string] | null', size: {width: integer}}",
    ]);
    let bind = |given: serde_json::Value| workflow.bind_inputs(given.as_object().cloned().unwrap());
    assert_eq!(
        json!(bind(json!({"request": "x", "size": {"width": 2}})).unwrap()),
        json!({"request": "x", "to": "a", "tags": null, "size": {"width": 2}})
    );
    insta::assert_snapshot!(bind(json!({"reqest": "x", "to": "c", "tags": ["x", 1], "size": {}})).unwrap_err().problems.join("\n"), @r#"
    there is no input `reqest` (did you mean `request`?)
    `request` (string) is missing
    `to` must be `a | b`, but is "c"
    `tags[1]` must be `string`, but is 1
    `size.width` must be `integer`, but is missing or null
    "#);
    let typed = [("request", "[1.10]"), ("tags", "[1.10, no]"), ("size", r#"{"width": 2}"#)];
    let typed = typed.map(|(name, text)| workflow.parse_input(name, text).unwrap());
    assert_eq!(typed, [json!("[1.10]"), json!(["1.10", "no"]), json!({"width": 2})]);
}

#[test]
fn a_choice_reads_back_as_it_is_shown_whatever_its_words() {
    let lines =
        |text: &str| ["a: {do: set, next: end.accepted}".into(), format!("^inputs: {{x: {}}}", json!(text))];
    let words = ["null", "a|b", "string", "", " x", "[y", "\"z\\", "it's plain"];
    let pairs = words.iter().flat_map(|&word| [vec![word], vec![word, "low"], vec!["low", word]]);
    for shape in pairs.map(Type::one_of).flat_map(|shape| [shape.clone(), shape.nullable()]) {
        let workflow = passed(&lines(&shape.to_string()).each_ref().map(String::as_str));
        assert_eq!(workflow.inputs["x"].shape, shape);
    }
    for text in ["\"a | b", "\"a\" b", "\"a\" |", "\"a\" | string"] {
        assert_eq!(codes(&lines(text).each_ref().map(String::as_str)), [Code::BadType], "{text}");
    }
}

#[test]
fn an_answer_must_fit_its_node() {
    let workflow = passed(&[
        "a: {ask: Go., decide: [bug], output: {line: integer | null, level: low | high}, next: b}",
        "b: {agent: Go., next: end.accepted}",
    ]);
    let [ask, agent] = &workflow.nodes[..] else { panic!() };
    let output = json!({"line": null, "level": "low"});
    assert_eq!(
        ask.read_answer(&json!({"decision": "bug", "output": output})),
        Ok(Decision::Made { outcome: "bug".into(), output })
    );
    let gave_up = json!({"decision": "not-met", "output": {"reason": "no access"}});
    assert_eq!(agent.read_answer(&gave_up), Ok(Decision::NotMet { reason: "no access".into() }));
    let wrong = [
        gave_up,
        json!({"decision": "bug"}),
        json!({"decision": "bug", "output": {"line": "7", "level": "low", "more": 1}}),
    ];
    let shown = wrong.map(|answer| ask.read_answer(&answer).unwrap_err()).join("\n");
    insta::assert_snapshot!(format!("{shown}\n{}\n{}", ask.answer_schema(), agent.answer_schema()), @r#"
    `decision` must be one of `bug`, but is "not-met"
    output: value is not of type "object"
    output/line: value is not of type "integer"; output: Additional properties are not allowed ('more' was unexpected)
    {"type":"object","properties":{"decision":{"type":"string","enum":["bug"]},"output":{"type":"object","properties":{"line":{"anyOf":[{"type":"integer"},{"type":"null"}]},"level":{"type":"string","enum":["low","high"]}},"required":["line","level"],"additionalProperties":false}},"required":["decision","output"],"additionalProperties":false}
    {"type":"object","properties":{"decision":{"type":"string","enum":["done","not-met"]},"output":{"anyOf":[{"type":"object","properties":{},"required":[],"additionalProperties":false},{"type":"object","properties":{"reason":{"type":"string"}},"required":["reason"],"additionalProperties":false,"description":"Only with the decision not-met: why it cannot be done."}]}},"required":["decision","output"],"additionalProperties":false}
    "#);
}

#[test]
fn a_json_schema_types_the_output_and_its_bounds_are_enforced() {
    let ask = "a: {ask: Go., next: b, schema: {type: object, required: [n], $defs: {n: {type: integer, maximum: 5}}, \
               properties: {n: {$ref: '#/$defs/n'}, v: {type: string, enum: [1.10, no]}}}}";
    let workflow = passed(&[ask, "b: {gate: '{{ nodes.a.output.n + 1 }}', next: end.accepted}"]);
    let schema = workflow.nodes[0].schema().unwrap();
    assert_eq!(schema.shape().to_string(), "{n: integer, v: 1.10 | no | null}");
    assert_eq!(schema.validate(&json!({"n": 5, "v": "1.10"})), Ok(()));
    assert_eq!(
        schema.validate(&json!({"n": 6})).unwrap_err(),
        "output/n: value is greater than the maximum of 5"
    );
    assert_eq!(
        codes(&[ask, "b: {gate: '{{ len(nodes.a.output.v) }}', next: end.accepted}"]),
        [Code::TypeMismatch]
    );
}

#[test]
fn a_bundle_pins_all_that_was_used_custom_actions_included() {
    let root = file(&["a: {use: inner, next: end.accepted}"]);
    let inner = file(&[
        "a: {do: page, with: {who: x}, next: {sent: b, busy: block}}",
        "b: {ask: {file: p.md}, next: end.accepted}",
    ]);
    let mut library = Bundle::of([
        ("root", &*root),
        ("inner", &inner),
        ("p.md", "{{ nodes.a.output.id }}"),
        ("unused", ""),
    ]);
    assert_eq!(library.check().unwrap_err().0[0].code, Code::UnknownAction);
    let (with, output) = (Type::object([("who", Type::String)]), Type::object([("id", Type::Integer)]));
    library.actions.insert(
        "page".into(),
        Signature { outcomes: vec!["sent".into(), "busy".into()], with, output, uses_code: true },
    );
    let pinned = library.check().unwrap().bundle;
    assert_eq!(pinned.files.keys().collect::<Vec<_>>(), ["inner", "p.md", "root"]);
    let stored: Bundle = serde_json::from_value(json!(pinned)).unwrap();
    assert_eq!(stored.check().unwrap().bundle, pinned);
}

#[test]
fn a_used_workflow_is_given_what_it_declares_and_has_no_budget() {
    let given = |with: &str, more: &str| {
        let user = format!("a: {{use: inner, with: {{{with}}}, next: end.accepted}}");
        codes(&[
            &user,
            "--- inner",
            "a: {run: make, next: end.accepted}",
            "^inputs: {n: number, to: {type: x | y, default: x}}",
            more,
        ])
    };
    assert_eq!(given("n: '{{ round }}', to: y", ""), []);
    assert_eq!(given("to: z, m: 1", ""), [Code::MissingKey, Code::TypeMismatch, Code::UnknownKey]);
    assert_eq!(given("n: 1", "^budget: {calls: 1}"), [Code::BadValue]);
}

#[test]
fn a_requirement_applies_unless_its_condition_is_false() {
    let node = |when: &str| {
        format!(
            "a: {{ask: Go., output: {{n: integer}}, require: {{id: r, rule: R, when: {when}}}, next: end.accepted}}"
        )
    };
    let workflow = passed(&[&node("output.n > 0")]);
    let pawl_graph::Kind::Model(model) = &workflow.nodes[0].kind else { panic!() };
    let applies = |n| {
        model.require[0].applies(&pawl_graph::Values { output: Some(json!({"n": n})), ..Default::default() })
    };
    assert_eq!([json!(1), json!(0), json!("unknown")].map(applies), [true, false, true]);
    assert_eq!(codes(&[&node("output.n")]), [Code::TypeMismatch]);
}
