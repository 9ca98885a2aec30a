//! Seeded damage to files and expressions. Each must be read or refused, and none may panic.
//!
//! `PAWL_SEED` sets the first seed; a failure's own is the last that it printed.

use fastrand::Rng;
use pawl_graph::draw::{self, Overlay};
use pawl_graph::{Budget, Kind, Values, check_str, yaml};
use serde_json::{Value, json};

use crate::{QUICK_FIX, file};

/// Uses the keys that the example does not.
const WIDE: &str = r##"
inputs: {list: {type: [{id: string, n: integer | null}], default: []}, mode: "[a | b] | null"}
start: [a, b]
ends: [odd]
budget: {usd: 0.5, time: 1h30m}
output: {x: nodes.a.output.id}
nodes:
  a: &a {run: [sh, -c, 'true', "{{ item.id }}"], each: inputs.list, max: 3, env: {É: "{{ round }}"}, next: c}
  b:
    ask: >
      Voilà {{ inputs.mode ?? ['a'] }}
    schema: {type: object, properties: {q: {$ref: "#/$defs/q"}}, $defs: {q: {type: [string, null]}}}
    require: [{id: r, rule: R, check: "all([output.q], it != null)"}]
    rounds: 2
    next: {back: b, feedback: nodes.b.output.q, else: c}
    fault: end.odd
  c: {switch: {x: len(nodes.a.output) > 1, y: else}, join: all, next: {x: d, y: end.accepted}}
  d: {use: inner, with: {n: 1}, next: end.accepted}
prove: [{reaching: end.accepted, needs: [a.done]}]
---
name: inner
inputs: {n: number}
start: g
nodes: {g: {gate: "Go?", output: {why: string}, next: end.accepted}}
"##;

fn seeds(count: u64) -> impl Iterator<Item = Rng> {
    let first = std::env::var("PAWL_SEED").map_or(0, |seed| seed.parse().unwrap());
    (first..first + count).inspect(|seed| println!("PAWL_SEED={seed}")).map(Rng::with_seed)
}

fn damage(rng: &mut Rng, text: &str) -> String {
    const NOISE: [&str; 32] = [
        "", " ", "\n", "\r", "\t", ": ", "- ", "? ", "[", "]", "{", "}", "{{", "}}", "\"", "'", "\\", "#",
        "|", ">", "&a ", "*a", "!", "<<: ", "é", "😀", "\u{feff}", "\0", "null", "[]", "0", "---",
    ];
    let words = |text: &str| -> Vec<String> {
        text.split_inclusive([' ', '\n', ',', '.', '{', '['])
            .flat_map(|word| {
                let (word, mark) = word.split_at(word.trim_end_matches(|c: char| !c.is_alphanumeric()).len());
                [word.to_owned(), mark.to_owned()]
            })
            .collect()
    };
    let mut words = words(text);
    for _ in 0..rng.usize(1..4) {
        let at = rng.usize(..words.len());
        words[at] = match rng.u8(..4) {
            0 => NOISE[rng.usize(..NOISE.len())].to_owned(),
            1 => NOISE[rng.usize(..NOISE.len())].to_owned() + &words[at],
            // A word for a word, and a mark for a mark, mostly leaves valid YAML for the prover to see.
            _ => words[rng.usize(..words.len() / 2) * 2 + at % 2].clone(),
        };
    }
    words.concat()
}

#[test]
fn a_damaged_file_is_read_or_refused() {
    check_str(WIDE).unwrap_or_else(|defects| panic!("{defects}"));
    let (mut read, mut codes) = (0, std::collections::HashSet::new());
    for mut rng in seeds(3000) {
        let original = [QUICK_FIX, WIDE][rng.usize(..2)];
        let text = damage(&mut rng, original);
        drop(yaml::from_str::<Budget>("budget", &text).map_err(|defects| defects.to_string()));
        match check_str(&text) {
            Ok(checked) => {
                read += 1;
                assert!(read % 10 != 0 || draw::svg(&checked.workflow, &Overlay::default()).is_ok());
            }
            Err(defects) => {
                assert!(defects.to_string().starts_with("error["), "{text}");
                codes.extend(defects.0.iter().map(|defect| defect.code));
            }
        }
    }
    assert!(read > 50 && codes.len() > 20, "{read} were read, and there were only {codes:?}");
}

fn expression(rng: &mut Rng, depth: u32) -> String {
    const ATOMS: [&str; 12] = [
        "inputs.x",
        "inputs.x",
        "inputs.x.é",
        "it",
        "round",
        "feedback",
        "1",
        "0.5",
        "9223372036854775807",
        "'é\\n'",
        "null",
        "true",
    ];
    const OPERATORS: [&str; 12] = ["||", "&&", "==", "!=", "<", "<=", ">", ">=", "in", "+", "-", "??"];
    if depth == 0 {
        return ATOMS[rng.usize(..ATOMS.len())].to_owned();
    }
    let [a, b] = [(); 2].map(|()| {
        let depth = rng.u32(..depth);
        expression(rng, depth)
    });
    match rng.u8(..12) {
        0 => format!("!{a}"),
        1 => format!("[{a}, {b}]"),
        2 => format!("{{é: ({a})}}"),
        3 => format!("{a}[{b}]"),
        4 => format!("{}({a})", ["len", "unique"][rng.usize(..2)]),
        5 => format!("{}({a}, {b})", ["all", "any"][rng.usize(..2)]),
        _ => format!("{a} {} {b}", OPERATORS[rng.usize(..OPERATORS.len())]),
    }
}

#[test]
fn a_random_expression_is_refused_or_evaluates() {
    let inputs: [Value; 6] =
        [json!(null), json!(-1), json!(1e308), json!("é"), json!([1, {"é": [true]}]), json!({"é": false})];
    let mut evaluated = 0;
    for mut rng in seeds(4000) {
        let whole = format!("{{{{ {} }}}}", expression(&mut rng, 3));
        let text = if rng.bool() { damage(&mut rng, &whole) } else { whole };
        let node = format!("a: {{ask: {}, next: end.accepted}}", json!(text));
        match check_str(&file(&[&node, "^inputs: {x: any}"])) {
            Ok(checked) => {
                let Kind::Model(model) = &checked.workflow.nodes[0].kind else { panic!() };
                for x in &inputs {
                    let result =
                        model.prompt.render(&Values { inputs: json!({"x": x}).into(), ..Values::default() });
                    // Only an untyped value, or a sum past 64 bits, can fail once it has passed the check.
                    let may_fail =
                        ["inputs", "feedback", "922", "[", "null"].iter().any(|word| text.contains(word));
                    assert!(result.is_ok() || may_fail, "{text}: {result:?}");
                    evaluated += usize::from(result.is_ok());
                }
            }
            Err(defects) => assert!(defects.to_string().starts_with("error["), "{text}"),
        }
    }
    assert!(evaluated > 1000, "only {evaluated} had a value");
}
