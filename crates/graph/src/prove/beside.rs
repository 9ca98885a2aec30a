//! Which nodes and routes can occur in the same round, and the joins and races that follow from it.
//!
//! A set here has one bit for each node, meaning that it runs, and then one for each exit that leads on.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use fixedbitset::FixedBitSet;

use super::graph::{Exit, Graph, exits};
use crate::defect::{Code, Report};
use crate::read::Draft;
use crate::{End, Join, NodeId, Route};

pub(super) struct Beside<'a> {
    graph: &'a Graph,
    /// The exit behind each bit after the nodes' own, and for each node the bits of its exits.
    exits: Vec<Exit>,
    ranges: Vec<Range<usize>>,
    /// For each node, what can occur along with it, of all that comes earlier in the graph's order.
    with: Vec<FixedBitSet>,
}

/// An exit whose targets have not all been visited.
struct Open {
    with: FixedBitSet,
    targets: usize,
}

impl<'a> Beside<'a> {
    pub(super) fn new(draft: &Draft, graph: &'a Graph, report: &mut Report) -> Self {
        let workflow = &draft.workflow;
        let count = workflow.nodes.len();
        let mut this =
            Self { graph, exits: Vec::new(), ranges: Vec::new(), with: vec![FixedBitSet::new(); count] };
        for (node, _) in workflow.iter() {
            let first = count + this.exits.len();
            let onward = exits(workflow, node).filter(|(_, route)| !matches!(route.last(), Route::Block));
            this.exits.extend(onward.map(|(exit, _)| exit));
            this.ranges.push(first..count + this.exits.len());
        }
        // The start is one more exit, which leads to every start node.
        let start = count + this.exits.len();
        let only_start = FixedBitSet::from_iter([start]);
        let mut open =
            HashMap::from([(start, Open { with: only_start.clone(), targets: workflow.start.len() })]);
        let mut is_open = only_start;
        let mut stops = BTreeMap::new();
        for &node in &graph.order {
            let mut arrivals: Vec<Vec<usize>> =
                graph.sources(node).map(|exits| exits.iter().map(|&exit| this.bit(exit)).collect()).collect();
            if arrivals.is_empty() {
                arrivals.push(vec![start]);
            }
            let with = this.join(draft, node, &arrivals, &open, report);
            for bit in arrivals.into_iter().flatten() {
                if open.get_mut(&bit).is_some_and(Open::visit) {
                    open.remove(&bit);
                    is_open.remove(bit);
                }
            }
            for bit in (&with & &is_open).ones() {
                open.entry(bit).and_modify(|other| {
                    other.with.insert(node.0);
                    other.with.insert_range(this.ranges[node.0].clone());
                });
            }
            this.with[node.0] = with;
            for bit in this.ranges[node.0].clone() {
                match this.exit(bit).route(workflow).last() {
                    Route::To(targets) => {
                        let mut with = this.with[node.0].clone();
                        with.extend([node.0, bit]);
                        open.insert(bit, Open { with, targets: targets.len() });
                        is_open.insert(bit);
                    }
                    Route::End(end) if *end != End::Accepted => {
                        this.stop(draft, bit, end, &mut stops, report)
                    }
                    _ => {}
                }
            }
        }
        this
    }

    fn exit(&self, bit: usize) -> Exit {
        self.exits[bit - self.with.len()]
    }

    fn bit(&self, exit: Exit) -> usize {
        let Range { start, end } = self.ranges[exit.node.0];
        let own = &self.exits[start - self.with.len()..end - self.with.len()];
        start + own.partition_point(|other| other.index < exit.index)
    }

    /// What can occur along with `node`, given the bits of each source's exits to it.
    fn join(
        &self,
        draft: &Draft,
        node: NodeId,
        arrivals: &[Vec<usize>],
        open: &HashMap<usize, Open>,
        report: &mut Report,
    ) -> FixedBitSet {
        let join = draft.workflow[node].join;
        let mut joined: Option<FixedBitSet> = None;
        let mut checking = draft.written[node.0].join.is_none() || join == Join::All;
        for (at, own) in arrivals.iter().enumerate() {
            let sets = own.iter().filter_map(|bit| open.get(bit)).map(|open| open.with.clone());
            let with = sets.reduce(|a, b| &a | &b).unwrap_or_default();
            // A join of all is wrong for two sources that never meet, and no join for two that can.
            let wrong = |other: &&Vec<usize>| other.iter().any(|&bit| with[bit]) != (join == Join::All);
            if let Some(other) = arrivals[..at].iter().take_while(|_| checking).find(wrong) {
                report_join(draft, node, self.exit(other[0]), self.exit(own[0]), report);
                checking = false;
            }
            match (&mut joined, join) {
                (None, _) => joined = Some(with),
                (Some(joined), Join::All) => joined.intersect_with(&with),
                (Some(joined), Join::Any) => joined.union_with(&with),
            }
        }
        joined.unwrap_or_default()
    }

    /// Notes an exit to a stopping end, and reports one to another end that could come first.
    fn stop(
        &self,
        draft: &Draft,
        bit: usize,
        end: &End,
        stops: &mut BTreeMap<End, FixedBitSet>,
        report: &mut Report,
    ) {
        let exit = self.exit(bit);
        let rival = stops.iter().filter(|(other, _)| *other != end).find_map(|(other, bits)| {
            let rivals = (bits & &self.with[exit.node.0]).into_ones().map(|bit| self.exit(bit));
            Some((other, { rivals }.find(|rival| !self.graph.leads(rival.node, exit.node))?))
        });
        if let Some((other, rival)) = rival {
            let message = format_args!("`end.{end}` and `end.{other}` can race");
            let defect = report.add(Code::RacingEnds, exit.span(draft), message);
            defect.label(format_args!("`{}` stops the run here", draft.name(exit.node)));
            defect
                .also(rival.span(draft), format_args!("while `{}` may stop it here", draft.name(rival.node)));
            defect
                .help("use the same end for both, or join the branches first and choose the end after that");
        }
        stops.entry(end.clone()).or_default().grow_and_insert(bit);
    }

    /// The nodes that may run at the same time as `node`, of those earlier in the graph's order.
    pub(super) fn peers(&self, node: NodeId) -> FixedBitSet {
        let mut peers = self.graph.ancestors[node.0].clone();
        peers.toggle_range(..);
        peers.intersect_with(&self.with[node.0]);
        peers
    }

    /// Whether `node`, which comes later than `exit` in the graph's order, may run when that is taken.
    pub(super) fn runs_with(&self, node: NodeId, exit: Exit) -> bool {
        self.with[node.0].contains(self.bit(exit))
    }
}

impl Open {
    /// Counts a target as visited, and says whether it was the last.
    fn visit(&mut self) -> bool {
        self.targets -= 1;
        self.targets == 0
    }
}

fn report_join(draft: &Draft, node: NodeId, a: Exit, b: Exit, report: &mut Report) {
    let (name, first, second) = (draft.name(node), draft.name(a.node), draft.name(b.node));
    let defect = match &draft.written[node.0].join {
        None => report
            .add(
                Code::MissingJoin,
                draft.span(node),
                format_args!("`{name}` does not say how it joins its branches"),
            )
            .help(
                "add `join: all` to run it only if every source leads here, or `join: any` if one is enough",
            )
            .label(format_args!("both `{first}` and `{second}` can arrive")),
        Some(join) => report
            .add(Code::ImpossibleJoin, join, format_args!("`{name}` can never run"))
            .help("write `join: any`, or remove `join`")
            .label(format_args!("`{first}` and `{second}` never both arrive")),
    };
    defect
        .also(a.span(draft), format_args!("from `{first}`"))
        .also(b.span(draft), format_args!("from `{second}`"));
}
