//! A drawn graph as the text of a workflow.

use crate::generate::{Claim, Graph, Kind, Node};

impl Graph {
    /// The file, and what each of its lines belongs to.
    pub fn text(&self) -> (String, Vec<Owner>) {
        let mut lines = vec![
            (format!("name: {}", self.name), Owner::Nothing),
            (format!("start: {}", list(self.start.iter().copied())), Owner::Nothing),
            ("ends: [other]".into(), Owner::Nothing),
            ("nodes:".into(), Owner::Nothing),
        ];
        let claims = || self.claims.iter().enumerate().map(|(at, claim)| (claim, Owner::Claim(at)));
        for (at, node) in self.nodes.iter().enumerate() {
            let keys = keys(node);
            lines.push((format!("  n{at}:"), Owner::Node(at)));
            lines.extend(keys.iter().map(|key| (format!("    {key}"), Owner::Node(at))));
            if keys.last().is_some_and(|key| key.ends_with('|')) {
                lines.push(("      Go on.".into(), Owner::Nothing));
                lines.extend(claims().filter_map(|(claim, owner)| match claim {
                    Claim::Reference { by, to } if *by == at => {
                        Some((format!("      <{{{{ {to} }}}}>"), owner))
                    }
                    _ => None,
                }));
            }
        }
        let output = claims().find_map(|(claim, owner)| match claim {
            Claim::Output(to) => Some((format!("output: {{v: {to}}}"), owner)),
            _ => None,
        });
        lines.push(output.unwrap_or(("output: {v: run.id}".into(), Owner::Nothing)));
        lines.push(("prove:".into(), Owner::Nothing));
        lines.extend(claims().filter_map(|(claim, owner)| match claim {
            Claim::Proof { reaching, needs } => {
                Some((format!("  - {{reaching: {reaching}, needs: {needs}}}"), owner))
            }
            _ => None,
        }));
        lines.into_iter().map(|(line, owner)| (line + "\n", owner)).unzip()
    }
}

#[derive(Clone, Copy)]
pub enum Owner {
    Nothing,
    Node(usize),
    Claim(usize),
}

pub fn list(nodes: impl Iterator<Item = usize>) -> String {
    format!("[{}]", nodes.map(|node| format!("n{node}")).collect::<Vec<_>>().join(", "))
}

/// A node's keys. A prompt comes last, so that its references can follow.
fn keys(node: &Node) -> Vec<String> {
    let routes: Vec<_> = node
        .outcomes()
        .iter()
        .zip(&node.routes)
        .map(|(outcome, route)| format!("{outcome}: {route}"))
        .collect();
    let mut keys = vec![format!("next: {{{}}}", routes.join(", "))];
    keys.extend(node.fault.as_ref().map(|route| format!("fault: {route}")));
    keys.extend(node.join.map(|join| format!("join: {join}")));
    keys.extend(node.rounds.map(|rounds| format!("rounds: {rounds}")));
    if node.each {
        keys.extend(["each: [{id: a}, {id: b, needs: [a]}, {id: c}]".into(), "max: 3".into()]);
    }
    let own: &[&str] = match node.kind {
        Kind::Ask(count) => {
            &[&format!("decide: [{}]", ["x", "y", "z"][..count].join(", ")), "output: {v: string}", "ask: |"]
        }
        Kind::Reader => {
            &["require: {id: r, rule: It is right.}", "escalate: planner", "output: {v: string}", "agent: |"]
        }
        Kind::Writer => &["writes: code", "verify: lint", "output: {v: string}", "agent: |"],
        Kind::Unconfined => &["sandbox: off", "run: deploy"],
        Kind::Gate => &["gate: |"],
        Kind::Check => &["do: check"],
        Kind::Land => &["do: land"],
        Kind::Apply => &["do: apply"],
        Kind::Use(used) => &[&format!("use: w{used}")],
    };
    keys.into_iter().chain(own.iter().map(|&key| key.to_owned())).collect()
}
