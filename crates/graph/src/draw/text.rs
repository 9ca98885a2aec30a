//! A workflow as text: for a terminal, for Mermaid and for Graphviz.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::{Diagram, Place, arrows, details};
use crate::{Kind, Workflow};

/// Each node with its routes, and under a `use` the workflow that it uses, the first time.
pub fn tree(workflow: &Workflow) -> String {
    let mut lines = Vec::new();
    branch(workflow, "", &mut HashSet::new(), &mut lines);
    lines.join("\n") + "\n"
}

fn branch(workflow: &Workflow, indent: &str, shown: &mut HashSet<*const Workflow>, lines: &mut Vec<String>) {
    let start: Vec<_> = workflow.start.iter().map(|&node| workflow[node].name.as_str()).collect();
    lines.push(format!("{indent}start → {}", start.join(" + ")));
    for (id, node) in workflow.iter() {
        lines.push(format!("{indent}{}  ({})", node.name, details(workflow, id).join(", ")));
        if let Kind::Use(used) = &node.kind
            && shown.insert(&raw const *used.workflow)
        {
            branch(&used.workflow, &format!("{indent}│   "), shown, lines);
        }
        let mut routes = IndexMap::<_, Vec<_>>::new();
        for (arrow, outcomes) in arrows(workflow, id) {
            let to = format!("{}{}", if arrow.back { "back to " } else { "" }, arrow.to.title(workflow));
            routes.entry(arrow.label(&outcomes).join(", ")).or_default().push(to);
        }
        for (at, (outcomes, targets)) in routes.iter().enumerate() {
            let fork = if at + 1 == routes.len() { '└' } else { '├' };
            lines.push(format!("{indent}{fork}─ {outcomes} → {}", targets.join(" + ")));
        }
    }
}

fn caption(workflow: &Workflow, place: &Place) -> Vec<String> {
    let details = if let Place::Node(node) = place { details(workflow, *node) } else { Vec::new() };
    [place.title(workflow)].into_iter().chain(details).collect()
}

/// A Mermaid flowchart.
pub fn mermaid(workflow: &Workflow) -> String {
    let quote = |lines: Vec<String>| {
        let safe = |c: char| match c {
            '"' | '#' | '&' | '<' | '>' | '`' => format!("#{};", u32::from(c)),
            _ => c.to_string(),
        };
        let lines: Vec<String> = lines.iter().map(|line| line.chars().map(safe).collect()).collect();
        format!("\"{}\"", lines.join("<br>"))
    };
    let diagram = Diagram::new(workflow);
    let mut text = "flowchart TD\n".to_owned();
    for (at, place) in diagram.places.iter().enumerate() {
        let (open, close) = match place {
            Place::Node(node) if matches!(workflow[*node].kind, Kind::Gate(_)) => ("{{", "}}"),
            Place::Node(node) if matches!(workflow[*node].kind, Kind::Use(_)) => ("[[", "]]"),
            Place::Node(_) => ("[", "]"),
            _ => ("([", "])"),
        };
        text += &format!("  n{at}{open}{}{close}\n", quote(caption(workflow, place)));
    }
    for (arrow, outcomes) in &diagram.arrows {
        let [from, to] = diagram.ends(arrow);
        let label =
            if outcomes.is_empty() { String::new() } else { format!("|{}|", quote(arrow.label(outcomes))) };
        text += &format!("  n{from} {}{label} n{to}\n", if arrow.back { "-.->" } else { "-->" });
    }
    text
}

/// A Graphviz digraph.
pub fn dot(workflow: &Workflow) -> String {
    let quote = |lines: Vec<String>| {
        let lines: Vec<_> =
            lines.iter().map(|line| line.replace('\\', "\\\\").replace('"', "\\\"")).collect();
        format!("\"{}\"", lines.join("\\n"))
    };
    let diagram = Diagram::new(workflow);
    let mut text = format!("digraph {} {{\n", quote(vec![workflow.name.clone()]));
    for (at, place) in diagram.places.iter().enumerate() {
        let shape = match place {
            Place::Node(node) if matches!(workflow[*node].kind, Kind::Gate(_)) => "hexagon",
            Place::Node(_) => "box",
            _ => "oval",
        };
        text += &format!("  n{at} [label={}, shape={shape}];\n", quote(caption(workflow, place)));
    }
    for (arrow, outcomes) in &diagram.arrows {
        let [from, to] = diagram.ends(arrow);
        let style = if arrow.back { ", style=dashed, constraint=false" } else { "" };
        text += &format!("  n{from} -> n{to} [label={}{style}];\n", quote(arrow.label(outcomes)));
    }
    text + "}\n"
}
