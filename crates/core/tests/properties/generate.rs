//! Random workflows that the prover passes.
//!
//! A graph is drawn with many references and proofs. Those that the prover refuses are dropped, so every
//! claim that is left is one that it vouches for.

use std::collections::BTreeSet;

use fastrand::Rng;
use pawl_graph::{Checked, Code, Defect, check_str};

use crate::text::{Owner, list};

pub struct Sample {
    pub text: String,
    pub checked: Checked,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Ask(usize),
    Reader,
    Writer,
    Unconfined,
    Gate,
    Check,
    Land,
    Apply,
    Use(usize),
}

pub struct Node {
    pub kind: Kind,
    pub each: bool,
    pub join: Option<&'static str>,
    pub rounds: Option<u32>,
    /// One for each outcome.
    pub routes: Vec<String>,
    pub fault: Option<String>,
}

/// A line that the prover may refuse: a reference in a node's prompt, a proof, or the output.
pub enum Claim {
    Reference { by: usize, to: String },
    Proof { reaching: String, needs: String },
    Output(String),
}

pub struct Graph {
    pub name: String,
    pub start: Vec<usize>,
    pub nodes: Vec<Node>,
    pub claims: Vec<Claim>,
    /// The throws that [`Graph::route`] picks from.
    sorts: [u8; 4],
}

/// Draws until a workflow passes. It may use up to two others, and has `each` only if `with_each`.
pub fn sample(rng: &mut Rng, with_each: bool) -> Sample {
    let mut graphs: Vec<Graph> = Vec::new();
    let wanted = rng.usize(1..=3);
    loop {
        let is_root = graphs.len() + 1 == wanted;
        let mut graph = Graph::draw(rng, &graphs, is_root, with_each);
        let used: String = graphs.iter().map(|used| format!("---\n{}", used.text().0)).collect();
        match graph.mend(rng, &used, false) {
            Some(sample) if is_root => return sample,
            Some(_) => graphs.push(graph),
            None => {}
        }
    }
}

/// One draw of a few nodes before `apply`, if the prover lets it apply. Few of [`sample`]'s workflows get there.
pub fn applying(rng: &mut Rng) -> Option<Sample> {
    use Kind::{Apply, Ask, Check, Gate, Use, Writer};
    const CHECKING: &str = "---
name: w0
start: n0
ends: [other]
nodes:
  n0:
    do: check
    next: {passed: end.accepted, failed: end.other}
output: {v: run.id}
";
    let (checks, between) = ([Check, Check, Use(0)][rng.usize(..3)], [Ask(1), Ask(2), Gate][rng.usize(..3)]);
    let mut kinds = match rng.u8(..8) {
        0 => vec![Writer, checks],
        1 => vec![checks, Writer, between],
        _ => vec![checks, between, Writer],
    };
    kinds.extend([Gate, Apply]);
    let mut nodes: Vec<_> = kinds.into_iter().map(Node::new).collect();
    nodes.iter_mut().filter(|node| node.kind == Use(0)).for_each(|node| node.each = rng.u8(..4) == 0);
    let mut graph = Graph {
        name: "w1".into(),
        start: vec![0],
        nodes,
        claims: Vec::new(),
        sorts: [0, [0, 3][rng.usize(..2)], 8, 8],
    };
    graph.connect(rng);
    graph.mend(rng, CHECKING, true)
}

impl Node {
    fn new(kind: Kind) -> Self {
        Self { kind, each: false, join: None, rounds: None, routes: Vec::new(), fault: None }
    }

    pub fn outcomes(&self) -> &'static [&'static str] {
        match self.kind {
            _ if self.each => &["done", "incomplete", "invalid"],
            Kind::Ask(count) => &["x", "y", "z"][..count],
            Kind::Reader | Kind::Writer => &["done"],
            Kind::Unconfined | Kind::Check => &["passed", "failed"],
            Kind::Gate => &["approve", "reject"],
            Kind::Land => &["landed", "conflict", "failed"],
            Kind::Apply => &["applied", "moved"],
            Kind::Use(_) => &["accepted", "rejected", "other"],
        }
    }

    fn has_output(&self) -> bool {
        !self.each && matches!(self.kind, Kind::Ask(_) | Kind::Reader | Kind::Writer | Kind::Use(_))
    }
}

impl Graph {
    fn draw(rng: &mut Rng, used: &[Self], is_root: bool, with_each: bool) -> Self {
        // Each graph draws from a few kinds and a few sorts of route, so that rare pairs meet often.
        let palette = [(); 3].map(|()| kind(rng, used.len()));
        let mut kinds: Vec<_> =
            (0..rng.usize(1..=if is_root { 6 } else { 3 })).map(|_| palette[rng.usize(..3)]).collect();
        let openings = [
            Kind::Check,
            used.len().checked_sub(1).map_or(Kind::Check, Kind::Use),
            Kind::Ask(1),
            Kind::Ask(3),
        ];
        kinds.insert(0, openings[rng.usize(..openings.len())]);
        // Left to chance, hardly any graph would apply or land.
        let endings: &[&[Kind]] = match is_root {
            true => &[
                &[],
                &[Kind::Gate, Kind::Unconfined],
                &[Kind::Gate, Kind::Apply],
                &[Kind::Check, Kind::Gate, Kind::Apply],
                &[Kind::Check, Kind::Ask(2), Kind::Gate, Kind::Apply],
            ],
            false => &[&[], &[Kind::Check], &[Kind::Land], &[Kind::Writer, Kind::Land]],
        };
        kinds.extend(endings[rng.usize(..endings.len())]);
        let nodes = kinds.iter().map(|&kind| {
            let each =
                with_each && matches!(kind, Kind::Ask(_) | Kind::Use(_) | Kind::Check) && rng.u8(..4) == 0;
            Node { each, ..Node::new(kind) }
        });
        let nodes: Vec<_> = nodes.collect();
        let start = if rng.u8(..8) == 0 { vec![0, 1] } else { vec![0] };
        let mut graph = Self {
            name: format!("w{}", used.len()),
            start,
            nodes,
            claims: Vec::new(),
            sorts: [(); 4].map(|()| rng.u8(..12)),
        };
        graph.connect(rng);
        graph.claim(rng, used);
        graph
    }

    /// Routes only lead to later nodes. They go back to nodes that lie on every path, and now and then to others.
    fn connect(&mut self, rng: &mut Rng) {
        let count = self.nodes.len();
        let applies = self.nodes[count - 1].kind == Kind::Apply;
        let mut heads: Vec<Option<BTreeSet<usize>>> = vec![None; count];
        for at in 0..count {
            let own = heads[at].get_or_insert_default();
            own.insert(at);
            let own: Vec<_> = own.iter().copied().collect();
            let backs = match rng.u8(..16) {
                0 => (0..=at).collect(),
                4.. if self.nodes[at].kind == Kind::Apply => Vec::new(),
                _ => own.clone(),
            };
            let mut targets = BTreeSet::new();
            let first = (at + 1).max(self.start.len());
            let later = first..count - usize::from(applies);
            let mut unreached = (first..count).next().filter(|&next| heads[next].is_none());
            // Where the next node is a parallel branch, the two mostly meet again at the one after.
            if rng.u8(..4) > 0 {
                let meeting = Some(first).filter(|_| at > 0 && self.is_beside(at));
                let after = Some(first + 1).filter(|&after| heads.get(after).is_some_and(Option::is_none));
                unreached = unreached.or(after.into_iter().chain(meeting).find(|next| later.contains(next)));
            }
            for outcome in 0..self.nodes[at].outcomes().len() {
                // A check that also leads on when it fails would guard nothing.
                let guards = match self.nodes[at].kind {
                    Kind::Check => outcome > 0 && rng.u8(..6) > 0,
                    Kind::Use(_) => outcome > 0 && rng.bool(),
                    _ => false,
                };
                let later = if guards { 0..0 } else { later.clone() };
                let route = match unreached.filter(|_| outcome == 0) {
                    Some(next) => onward(rng, next, later.clone(), &mut targets),
                    None => self.route(rng, &backs, later.clone(), &mut targets, false),
                };
                self.nodes[at].routes.push(route);
            }
            if !matches!(self.nodes[at].kind, Kind::Gate | Kind::Use(_)) && rng.u8(..5) == 0 {
                self.nodes[at].fault = Some(self.route(rng, &backs, later, &mut targets, false));
            }
            for target in targets {
                heads[target]
                    .get_or_insert_with(|| own.iter().copied().collect())
                    .retain(|head| own.contains(head));
            }
        }
    }

    /// Whether a node starts together with the one before it.
    fn is_beside(&self, at: usize) -> bool {
        let both = list([at - 1, at].into_iter());
        self.start.contains(&at)
            || self.nodes.iter().flat_map(|node| &node.routes).any(|route| *route == both)
    }

    fn route(
        &mut self,
        rng: &mut Rng,
        heads: &[usize],
        later: std::ops::Range<usize>,
        targets: &mut BTreeSet<usize>,
        is_else: bool,
    ) -> String {
        match self.sorts[rng.usize(..4)] {
            0..3 if !heads.is_empty() => {
                let at = rng.usize(..heads.len());
                self.nodes[heads[at]].rounds.get_or_insert(rng.u32(1..=3));
                format!(
                    "{{back: n{}, else: {}}}",
                    heads[at],
                    self.route(rng, &heads[..at], later, targets, true)
                )
            }
            3 | 4 => "block".into(),
            5 | 6 => ["end.rejected", "end.other"][rng.usize(..2)].into(),
            8.. if !later.is_empty() => {
                let next = rng.usize(later.clone());
                onward(rng, next, later, targets)
            }
            _ if is_else => "block".into(),
            _ => "end.accepted".into(),
        }
    }

    fn claim(&mut self, rng: &mut Rng, used: &[Self]) {
        let count = self.nodes.len();
        for at in (0..count).filter(|&at| matches!(self.nodes[at].kind, Kind::Use(_))) {
            for by in at + 1..count.min(at + 3) {
                self.claims
                    .push(Claim::Proof { reaching: format!("n{by}"), needs: self.fact(rng, at, used) });
                let to = format!("nodes.n{at}.output.v");
                self.claims
                    .extend((!self.nodes[at].each && rng.bool()).then_some(Claim::Reference { by, to }));
            }
        }
        for _ in 0..rng.usize(..count * 2) {
            let (at, by) = (rng.usize(..count), rng.usize(..count + 3));
            let (at, by) = (at.min(by), at.max(by));
            let to = format!(
                "nodes.n{at}.{}",
                if self.nodes[at].has_output() && rng.bool() { "output.v" } else { "outcome" }
            );
            let reaching = match by.checked_sub(count) {
                None => format!("n{by}"),
                Some(end) => ["end.accepted", "end.other", "end.rejected"][end].into(),
            };
            self.claims.push(match rng.bool() {
                true if by < count => Claim::Reference { by, to },
                true if !self.claims.iter().any(|claim| matches!(claim, Claim::Output(_))) => {
                    Claim::Output(to)
                }
                _ => Claim::Proof { reaching, needs: self.fact(rng, at, used) },
            });
        }
    }

    fn fact(&self, rng: &mut Rng, at: usize, used: &[Self]) -> String {
        let node = &self.nodes[at];
        match node.kind {
            Kind::Use(inner) if !node.each && rng.u8(..4) > 0 => {
                let inside = rng.usize(..used[inner].nodes.len() * 2).saturating_sub(used[inner].nodes.len());
                format!("n{at}/{}", used[inner].fact(rng, inside, used))
            }
            _ => format!(
                "n{at}.{}",
                node.outcomes()[rng.usize(..node.outcomes().len() * 2).saturating_sub(node.outcomes().len())]
            ),
        }
    }

    /// Gives way to the prover until it passes the graph, or refuses what cannot be mended.
    fn mend(&mut self, rng: &mut Rng, used: &str, keeps_kinds: bool) -> Option<Sample> {
        loop {
            let (text, owners) = self.text();
            let text = text + used;
            let mut defects = match check_str(&text) {
                Ok(checked) => return Some(Sample { text, checked }),
                Err(defects) => defects.0,
            };
            // What holds after a join depends on how it joins, so that is settled first.
            if defects.iter().any(|defect| defect.code == Code::MissingJoin) {
                defects.retain(|defect| defect.code == Code::MissingJoin);
            }
            let mut refused = BTreeSet::new();
            for Defect { code, line, .. } in &defects {
                match (code, owners[line - 1]) {
                    (Code::MissingJoin, Owner::Node(at)) => {
                        self.nodes[at].join = Some(["all", "any"][rng.usize(..2)])
                    }
                    (Code::ImpossibleJoin, Owner::Node(at)) => self.nodes[at].join = Some("any"),
                    (
                        Code::SharedCode | Code::Ungated | Code::UnlandedItem | Code::UncheckedApply,
                        Owner::Node(at),
                    ) if !keeps_kinds => {
                        let node = &mut self.nodes[at];
                        (node.kind, node.each) = (Kind::Ask(node.routes.len()), false);
                    }
                    (Code::RacingEnds, _) => {
                        let routes = self
                            .nodes
                            .iter_mut()
                            .flat_map(|node| node.routes.iter_mut().chain(&mut node.fault));
                        routes.for_each(|route| *route = route.replace("end.other", "end.rejected"));
                    }
                    (_, Owner::Claim(at)) => drop(refused.insert(at)),
                    _ => return None,
                }
            }
            refused.into_iter().rev().for_each(|at| drop(self.claims.remove(at)));
        }
    }
}

fn kind(rng: &mut Rng, used: usize) -> Kind {
    match rng.u8(..20) {
        0..5 if used > 0 => Kind::Use(rng.usize(..used)),
        5..10 => Kind::Writer,
        10 => Kind::Check,
        11..13 => Kind::Gate,
        13 => Kind::Reader,
        14 => [Kind::Unconfined, Kind::Land][rng.usize(..2)],
        _ => Kind::Ask(rng.usize(1..=3)),
    }
}

/// A route to `next`, and now and then to another node beside it.
fn onward(
    rng: &mut Rng,
    next: usize,
    later: std::ops::Range<usize>,
    targets: &mut BTreeSet<usize>,
) -> String {
    let beside = match rng.u8(..4) {
        0 => Some(next + 1).filter(|beside| later.contains(beside)),
        1 => rng.choice(later),
        _ => None,
    };
    let nodes: BTreeSet<_> = [next].into_iter().chain(beside).collect();
    targets.extend(&nodes);
    list(nodes.into_iter())
}
