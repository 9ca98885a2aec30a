//! The prover: what holds on every path, worked out without listing one.
//!
//! It takes every outcome and every fault to be possible, so it may refuse a safe workflow but never
//! passes an unsafe one. Each pass goes over the graph in topological order with bit sets.

mod beside;
mod code;
mod cost;
mod facts;
mod flow;
mod graph;
mod loops;
mod references;
mod typing;

pub use cost::WorstCase;
pub(crate) use graph::Graph;

use crate::check::Unit;
use crate::defect::Report;
use crate::read::Draft;
use crate::{NodeId, Type};

/// All that a user of a workflow needs to know of it, so that none is ever written out in another.
#[derive(Default)]
pub(crate) struct Summary {
    /// The type of its `output`.
    pub(crate) output: Type,
    pub(crate) writer: bool,
    /// How deep `use` nests inside it.
    pub(crate) depth: usize,
    pub(crate) cost: WorstCase,
    code: code::Footprint,
}

/// Proves one workflow, given the units of all that it uses.
pub(crate) fn prove(mut draft: Draft, units: &mut [Unit], report: &mut Report) -> Unit {
    let graph = Graph::new(&mut draft, report);
    if graph.sound {
        loops::nest(&mut draft, &graph, report);
    }
    let (output, mut demands) = references::check(&mut draft, &graph, report);
    demands.extend(facts::of_proofs(&draft, units, report));
    let mut summary = Summary {
        output,
        writer: draft.workflow.nodes.iter().any(|node| node.writer),
        depth: (draft.written.iter().filter_map(|written| written.unit))
            .map(|unit| units[unit].summary.depth + 1)
            .max()
            .unwrap_or(0),
        cost: cost::worst_case(&draft, units),
        code: code::Footprint::default(),
    };
    if graph.sound {
        let beside = beside::Beside::new(&draft, &graph, report);
        facts::settle(&mut draft, &graph, &demands, report);
        summary.code = code::check(&mut draft, &graph, &beside, units, report);
    }
    Unit { draft, graph, summary }
}

impl Draft {
    fn name(&self, node: NodeId) -> &str {
        &self.workflow[node].name
    }

    fn span(&self, node: NodeId) -> &crate::defect::Span {
        &self.written[node.0].name
    }
}
