//! Files as people save them, and files that no one should.

use pawl_graph::{Bundle, Code, check_str, yaml};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{QUICK_FIX, codes, file};

/// All that a workflow says, without the places where it said it.
fn meaning(text: &str) -> String {
    let workflow = check_str(text).unwrap_or_else(|defects| panic!("{defects}")).workflow;
    let whole = format!(
        "{:#?}",
        (&workflow.name, &workflow.inputs, &workflow.nodes, &workflow.loops, &workflow.proofs)
    );
    let is_span = |line: &&str| {
        line.split_once("..").is_some_and(|(start, _)| start.ends_with(|c: char| c.is_ascii_digit()))
    };
    whole.lines().filter(|line| !is_span(line)).collect()
}

#[test]
fn a_workflow_reads_the_same_however_it_was_saved() {
    let block = QUICK_FIX
        .replace("gate: Apply this change?", "gate: |\n      Appliquer ce changement ?\n      Voilà.");
    let json = serde_json::to_string_pretty(&yaml::from_str::<Value>("", &block).unwrap()).unwrap();
    for (how, text) in [
        ("CRLF", block.replace('\n', "\r\n")),
        ("a byte-order mark", format!("\u{feff}{block}")),
        ("both, and no last newline", format!("\u{feff}{}", block.trim_end().replace('\n', "\r\n"))),
        ("comments", format!("# é\n{}", block.replace("measure\n", "measure  # why: because\n\n"))),
        ("document markers", format!("---\n{block}...\n")),
        (
            "an anchor",
            block
                .replacen("{back: write-test}", "&again {back: write-test}", 1)
                .replace("flaky: {back: write-test}", "flaky: *again"),
        ),
        ("a capital", block.replace("reviews: true", "reviews: True")),
        ("a merge", block.replace("role: coder", "<<: {role: coder, rounds: 9}")),
        ("JSON with tabs", json.replace("\n  ", "\n\t")),
    ] {
        assert_eq!(meaning(&text), meaning(&block), "{how}");
    }
}

#[test]
fn a_defect_has_its_line_and_column_whatever_comes_before_it() {
    let text =
        file(&["a:", "  ask: \"Résumé\\n \\\"é\\\"", "    {{ inputs.nom }}\"", "  next: end.accepted"]);
    for text in [format!("\u{feff}{}", text.replace('\n', "\r\n")), text] {
        let defect = check_str(&text).unwrap_err().0.remove(0);
        assert_eq!((defect.line, defect.column), (5, 17));
    }
}

#[test]
fn a_prompt_file_reads_like_a_clean_one_and_holds_its_own_defects() {
    let workflow = file(&["a: {ask: {file: a.md}, next: end.accepted}"]);
    let check = |prompt| Bundle::of([("w.yaml", workflow.as_str()), ("a.md", prompt)]).check();
    let checked = check("\u{feff}Bonjour,\r\n{{ round }}\r\n").unwrap();
    let pawl_graph::Kind::Model(model) = &checked.workflow.nodes[0].kind else { panic!() };
    assert_eq!(model.prompt.render(&Default::default()).unwrap(), "Bonjour,\n0\n");
    let defect = check("Bonjour,\r\n{{ rond }}").unwrap_err().0.remove(0);
    assert_eq!((defect.file.as_str(), defect.line, defect.code), ("a.md", 2, Code::BadReference));
}

#[test]
fn words_that_look_like_booleans_or_numbers_stay_words() {
    let workflow = crate::passed(&[
        "a: {ask: 1.10, decide: [yes, no, 404], next: {yes: été, no: été, 404: été}}",
        "été: {run: [python, 3.10, 010], env: {DEBUG: true}, next: set}",
        "set: {do: set, with: {version: 1.10, country: NO, count: 2, on: true}, next: end.accepted}",
        "^inputs: {version: {type: string, default: 1.10}, rate: {type: number, default: 0.50}}",
    ]);
    assert_eq!(workflow.nodes[0].outcomes, ["yes", "no", "404"]);
    assert_eq!(
        json!(workflow.bind_inputs(Default::default()).unwrap()),
        json!({"version": "1.10", "rate": 0.5})
    );
    let [_, pawl_graph::Kind::Run(run), pawl_graph::Kind::Do(set)] =
        [0, 1, 2].map(|at| &workflow.nodes[at].kind)
    else {
        panic!()
    };
    let pawl_graph::Program::Argv(argv) = &run.program else { panic!() };
    let values = Default::default();
    let words: Vec<_> =
        argv.iter().chain(run.env.values()).map(|word| word.render(&values).unwrap()).collect();
    assert_eq!(words, ["python", "3.10", "010", "true"]);
    assert_eq!(
        json!(set.with.eval(&values).unwrap()),
        json!({"version": "1.10", "country": "NO", "count": 2, "on": true})
    );
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Config {
    names: Vec<String>,
    network: bool,
    slots: u8,
    price: f64,
}

#[test]
fn a_configuration_keeps_its_text_or_names_the_cause() {
    let read = |text| yaml::from_str::<Config>("config.yaml", text);
    let config = read("\u{feff}names: [no, 1.10, 010, é]  # kept\r\nprice: .50\r\n").unwrap();
    assert_eq!(
        config,
        Config {
            names: ["no", "1.10", "010", "é"].map(String::from).into(),
            price: 0.5,
            ..Config::default()
        }
    );
    assert_eq!(read("# nothing yet\n").unwrap(), Config::default());
    let problems = [
        "\nnetwork: no",
        "slots: 010",
        "slots: 300",
        "price: 0,5",
        "slot: 1",
        "slots: 1\n---\nslots: 2",
        "names:\n\t- a",
    ]
    .map(|text| {
        let defect = read(text).unwrap_err().0.remove(0);
        format!("{}:{} {} | {}", defect.line, defect.column, defect.message, defect.help.unwrap_or_default())
    });
    insta::assert_snapshot!(problems.map(|problem| problem.trim_end().to_owned()).join("\n"), @r#"
    2:10 expected `true` or `false`, found `no` | `yes` and `no` are text, and so is anything in quotes
    1:8 expected a whole number, found `010` | write it in digits, without quotes or a leading zero
    1:8 300 is out of range | use a smaller, positive number
    1:8 expected a number, found `0,5` | write it like `0.5`, without quotes or a unit
    1:1 unknown key `slot` | did you mean `slots`?
    3:1 a second document begins here | a file holds one document: remove the `---` line above
    2:2 this is not valid YAML: tabs disallowed within this context (block indentation) | indent with spaces
    "#);
}

#[test]
fn a_file_past_a_limit_is_refused_by_that_limit() {
    let bomb = (1..30).fold("a0: &a0 [x, x]\n".to_owned(), |text, at| {
        format!("{text}a{at}: &a{at} [*a{0}, *a{0}]\n", at - 1)
    });
    let stairs =
        (1..99).fold("a0: &a0 x\n".to_owned(), |text, at| format!("{text}a{at}: &a{at} [*a{}]\n", at - 1));
    let nodes: String = (0..5001).map(|at| format!("  n{at}: x\n")).collect();
    let prompt =
        |expression: String| file(&[&format!("a: {{ask: '{{{{ {expression} }}}}', next: end.accepted}}")]);
    let used = |depth: usize| {
        let each = (0..depth)
            .map(|at| format!("a: {{use: w{at}, next: end.accepted}}\n--- w{at}"))
            .collect::<Vec<_>>()
            .join("\n");
        file(&each.lines().chain(["a: {run: make, next: end.accepted}"]).collect::<Vec<_>>())
    };
    let typed =
        |shape: String| file(&["a: {do: set, next: end.accepted}", &format!("^inputs: {{x: {shape}}}")]);
    let in_text = {
        let wrap = |inner: String, _| format!("{}{}{}", "[".repeat(40), json!(inner), "]".repeat(40));
        typed((0..2).fold("string".to_owned(), wrap))
    };
    let fields: serde_json::Map<_, _> =
        (0..200).map(|at| (at.to_string(), json!({"$ref": "#/$defs/long"}))).collect();
    let long = json!({"type": "string", "title": "x".repeat(100_000)});
    let schema = json!({"type": "object", "properties": fields, "$defs": {"long": long}});
    assert!(check_str(&used(16)).is_ok());
    for (text, limit) in [
        (format!("{QUICK_FIX}#{}", " ".repeat(1 << 20)), "1 MiB"),
        ("[".repeat(100_000), "limit of 64"),
        ("- ".repeat(100_000), "limit of 64"),
        (bomb, "4 MiB"),
        (stairs, "limit of 64"),
        (format!("start: n0\nnodes:\n{nodes}"), "limit is 5000"),
        (prompt("(".repeat(50_000)), "limit of 100"),
        (prompt("!".repeat(50_000)), "limit of 100"),
        (prompt("1 + ".repeat(50_000) + "1"), "limit of 100"),
        (prompt("run".to_owned() + &".id".repeat(50_000)), "limit of 100"),
        (used(17), "limit of 16"),
        (file(&[&format!("a: {{ask: Go., schema: {schema}, next: end.accepted}}")]), "16 MiB"),
        (in_text, "limit of 64"),
        (typed("'{a: &x string, b: *x}'".into()), "is not a type"),
    ] {
        let defects = check_str(&text).unwrap_err();
        assert!(
            defects.0.len() == 1 && defects.0[0].message.contains(limit),
            "{limit}: {:?}",
            defects.0[0].message
        );
    }
}

#[test]
fn a_type_that_doubles_at_every_node_does_not_slow_the_check() {
    let doubling = (1..60).map(|at| {
        let before = format!("'{{{{ nodes.n{}.output }}}}'", at - 1);
        format!("n{at}: {{do: set, with: {{l: {before}, r: {before}}}, next: n{}}}", at + 1)
    });
    let ends = [
        "a: {run: make, next: n0}",
        "n0: {run: make, next: n1}",
        "n60: {ask: '{{ nodes.n59.output == nodes.n58.output.l.l }}', next: end.accepted}",
    ];
    let lines: Vec<_> = doubling.chain(ends.map(String::from)).collect();
    assert!(
        codes(&lines.iter().map(String::as_str).collect::<Vec<_>>())
            .iter()
            .all(|code| *code == Code::TypeMismatch)
    );
}

#[test]
fn a_type_that_grows_at_every_step_stays_within_the_stack_and_the_heap() {
    let deepening = (1..999).map(|at| {
        format!("n{at}: {{do: set, with: {{x: '{{{{ nodes.n{}.output }}}}'}}, next: n{}}}", at - 1, at + 1)
    });
    let doubling =
        (0..40).fold("it == it".to_owned(), |inner, _| format!("all([{{l: it, r: it}}], {inner})"));
    let last = format!("nodes.n998.output == nodes.n998.output && all([1], {doubling})");
    let last = format!("n999: {{ask: '{{{{ {last} }}}}', next: end.accepted}}");
    let ends = ["a: {do: set, next: n0}", "n0: {do: set, next: n1}", &last];
    let lines: Vec<_> = deepening.chain(ends.map(String::from)).collect();
    assert_eq!(codes(&lines.iter().map(String::as_str).collect::<Vec<_>>()), []);
}

#[test]
fn a_prompt_file_counts_towards_the_limit_each_time_that_it_is_named() {
    let nodes = (0..40).map(|at| format!("n{at}: {{ask: {{file: p.md}}, next: n{}}}", at + 1));
    let ends = ["a: {do: set, next: n0}", "n40: {do: set, next: end.accepted}"];
    let lines: Vec<_> = nodes.chain(ends.map(String::from)).collect();
    let workflow = file(&lines.iter().map(String::as_str).collect::<Vec<_>>());
    let defects = Bundle::of([("w", &*workflow), ("p.md", &"x".repeat(1 << 20))]).check().unwrap_err().0;
    assert_eq!(defects.iter().map(|it| (it.code, it.line)).collect::<Vec<_>>(), [(Code::Limit, 19)]);
}

#[test]
fn a_use_of_a_file_that_is_no_workflow_does_not_quote_it() {
    let workflow = file(&["a: {use: .env, next: end.accepted}"]);
    let defects = Bundle::of([("w", &*workflow), (".env", "KEY=planted")]).check().unwrap_err();
    assert!(!json!(defects).to_string().contains("planted"), "{defects}");
}

#[test]
fn a_file_cannot_send_escapes_to_the_terminal() {
    let shown = check_str(&file(&["\"a\\e[2J\": {run: make, \"\\e]0;\": 1, next: \"a\\e[2J\"} # \u{202e}"]))
        .unwrap_err()
        .to_string();
    assert!(shown.contains("path: a") && !shown.contains(['\u{1b}', '\u{202e}']), "{shown:?}");
}
