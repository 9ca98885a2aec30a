//! The pictures of a workflow.

use std::sync::Arc;

use pawl_graph::draw::{self, NodeMark, Overlay};
use pawl_graph::{Workflow, check_str};

use crate::{QUICK_FIX, passed};

fn workflow() -> Arc<Workflow> {
    passed(&[
        "a: {run: make, rounds: 2, fault: end.rejected, next: {passed: [b, c], failed: {back: a, else: end.rejected}}}",
        "b: {use: 'say \"<hi>\"', next: d}",
        "c: {ask: Go., role: small, each: [1], max: 5, next: d}",
        "d: {gate: Go?, join: all, next: end.accepted}",
        "--- say \"<hi>\"",
        "a: {do: check, next: end.accepted}",
    ])
}

#[test]
fn the_text_formats_show_every_route_and_bound() {
    let workflow = workflow();
    insta::assert_snapshot!([draw::tree, draw::mermaid, draw::dot].map(|draw| draw(&workflow)).join("\n"));
}

/// The `x`, `y`, `width` and `height` of every box and label.
fn rectangles(svg: &str) -> Vec<[f64; 4]> {
    let rectangle = |tag: &str| {
        let number = |name| tag.split(&format!(" {name}=\"")).nth(1)?.split('"').next()?.parse().ok();
        Some([number("x")?, number("y")?, number("width")?, number("height")?])
    };
    svg.split("<rect").filter_map(|rest| rectangle(rest.split('>').next()?)).collect()
}

#[test]
fn no_box_or_label_of_a_picture_overlaps_another() {
    for workflow in [workflow(), check_str(QUICK_FIX).unwrap().workflow] {
        let rectangles = rectangles(&draw::svg(&workflow, &Overlay::default()).unwrap());
        assert!(rectangles.len() > 3 * workflow.nodes.len());
        for (at, a) in rectangles.iter().enumerate() {
            let apart = |b: &[f64; 4]| {
                (0..2).any(|axis| a[axis] + a[axis + 2] <= b[axis] || b[axis] + b[axis + 2] <= a[axis])
            };
            assert!(rectangles[..at].iter().all(apart), "{a:?} in {}", workflow.name);
        }
    }
}

#[test]
fn a_page_can_mark_nodes_and_edges_and_its_text_stays_text() {
    let mark =
        NodeMark { class: "running".into(), caption: Some("<script>".into()), href: Some("#\"x".into()) };
    let overlay =
        Overlay { nodes: [("a".into(), mark)].into(), taken: [("a".into(), "failed".into())].into() };
    let svg = draw::svg(&workflow(), &overlay).unwrap();
    for part in [
        r##"<g class="node kind-run running" data-node="a"><a href="#&quot;x">"##,
        r#"<g class="edge back taken" data-from="a" data-to="a" data-outcomes="failed">"#,
        r#"<g class="edge" data-from="a" data-to="b" data-outcomes="passed">"#,
        "up to 2 rounds",
        "&lt;script&gt;",
    ] {
        assert!(svg.contains(part), "{part} is not in {svg}");
    }
    assert!(!svg.contains("<hi>") && !svg.contains("style"));
}
