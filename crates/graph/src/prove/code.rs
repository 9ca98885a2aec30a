//! The rules that guard the code: one writer at a time, and nothing applied, landed or let out of the
//! sandbox without the step that must come first.

use fixedbitset::FixedBitSet;

use super::beside::Beside;
use super::flow::{Flow, Rule, path};
use super::graph::{Exit, Graph};
use crate::check::Unit;
use crate::defect::{Code, Report};
use crate::read::Draft;
use crate::{Action, Goal, Kind, NodeId, Route};

/// A `check` has passed since the last write.
const CHECKED: usize = 0;
/// A `land` has succeeded since the last write.
const LANDED: usize = 1;
/// A person has answered `approve` at a gate.
const APPROVED: usize = 2;
const MARKS: usize = 3;

/// What a node or a whole workflow does with its scope's code.
#[derive(Clone, Default)]
pub(super) struct Footprint {
    uses: bool,
    /// It holds a `land` or an `apply`, which must not be cut short, so nothing runs beside it.
    alone: bool,
    applies: bool,
    /// For a workflow, the marks that hold at each of its ends.
    ends: Vec<FixedBitSet>,
    /// The marks that some user counts on.
    relied: [bool; MARKS],
}

pub(super) fn check(
    draft: &mut Draft,
    graph: &Graph,
    beside: &Beside,
    units: &mut [Unit],
    report: &mut Report,
) -> Footprint {
    let prints: Vec<_> = draft.workflow.iter().map(|(node, _)| footprint(draft, node, units)).collect();
    let rules = Rules { draft, graph, prints: &prints, units };
    rules.check_sharing(beside, report);
    let flow = Flow::new(&draft.workflow, graph, MARKS, Marks::new(&rules, beside));
    let mut relied = [false; MARKS];
    let mut landing = Vec::new();
    for &id in &graph.order {
        let node = &draft.workflow[id];
        if prints[id.0].applies {
            rules.check_once(id, report);
        }
        if node.action() == Some(&Action::Apply) && !draft.partial {
            rules.check_apply(id, &flow, report);
            relied[CHECKED] = true;
        }
        if node.is_unconfined() && !draft.workflow.ungated {
            rules.check_gated(id, &flow, report);
            relied[APPROVED] = true;
        }
        if node.each.is_some() && node.writer {
            rules.check_item(id, report);
            landing.extend(draft.written[id.0].unit);
        }
    }
    let whole = Footprint {
        uses: prints.iter().any(|print| print.uses),
        alone: prints.iter().any(|print| print.alone),
        applies: prints.iter().any(|print| print.applies),
        ends: draft.workflow.all_ends().map(|end| flow.at_end(&end)).collect(),
        relied,
    };
    (0..MARKS).filter(|&mark| relied[mark]).for_each(|mark| keep(draft, units, mark));
    landing.into_iter().for_each(|unit| keep_in(&mut units[..=unit], LANDED));
    whole
}

/// Withdraws `skip` from every `use` that gives a mark, and from those inside it.
fn keep(draft: &mut Draft, units: &mut [Unit], mark: usize) {
    for (node, written) in draft.workflow.nodes.iter_mut().zip(&draft.written) {
        let Some(unit) = written.unit.filter(|_| node.each.is_none()) else { continue };
        let ends = &units[unit].summary.code.ends;
        node.can_skip &= !ends.first().is_some_and(|accepted| accepted[mark]);
        if ends.iter().any(|end| end[mark]) {
            keep_in(&mut units[..=unit], mark);
        }
    }
}

/// [`keep`] for the last of `units`, once.
fn keep_in(units: &mut [Unit], mark: usize) {
    if let [earlier @ .., unit] = units
        && !std::mem::replace(&mut unit.summary.code.relied[mark], true)
    {
        keep(&mut unit.draft, earlier, mark);
    }
}

fn footprint(draft: &Draft, id: NodeId, units: &[Unit]) -> Footprint {
    let node = &draft.workflow[id];
    let applies = node.action() == Some(&Action::Apply);
    let mut print = match draft.written[id.0].unit {
        Some(unit) => units[unit].summary.code.clone(),
        None => Footprint {
            alone: applies || node.action() == Some(&Action::Land),
            applies,
            ..Footprint::default()
        },
    };
    if node.each.is_some() {
        // An item has a scope of its own, and no fact leaves it.
        (print.alone, print.ends) = (false, Vec::new());
    }
    print.uses |= match &node.kind {
        Kind::Model(model) => {
            node.writer || model.agent || model.diff || model.reviews.is_some() || !model.read.is_empty()
        }
        Kind::Run(_) => true,
        // An approval that leads to `apply` is of one tree.
        Kind::Gate(_) => {
            node.targets.iter().any(|&next| draft.workflow[next].action() == Some(&Action::Apply))
        }
        Kind::Do(call) => call.uses_code,
        Kind::Switch(_) | Kind::Use(_) => false,
    } && !draft.written[id.0].broken;
    print
}

#[derive(Clone, Copy)]
struct Rules<'a> {
    draft: &'a Draft,
    graph: &'a Graph,
    prints: &'a [Footprint],
    units: &'a [Unit],
}

impl Rules<'_> {
    fn set(&self, holds: impl Fn(usize) -> bool) -> FixedBitSet {
        (0..self.prints.len()).filter(|&node| holds(node)).collect()
    }

    fn check_sharing(&self, beside: &Beside, report: &mut Report) {
        let draft = self.draft;
        let writers = self.set(|node| draft.workflow.nodes[node].writer);
        let (users, alone) =
            (self.set(|node| self.prints[node].uses), self.set(|node| self.prints[node].alone));
        for &node in &self.graph.order {
            let peers = beside.peers(node);
            let among = |set: &FixedBitSet| (&peers & set).minimum().map(NodeId);
            let clash = (peers.minimum().filter(|_| alone[node.0]).map(|peer| (node, NodeId(peer))))
                .or_else(|| among(&alone).map(|peer| (peer, node)))
                .or_else(|| among(&users).filter(|_| writers[node.0]).map(|peer| (node, peer)))
                .or_else(|| among(&writers).filter(|_| users[node.0]).map(|peer| (peer, node)));
            let Some((changer, other)) = clash else { continue };
            let (does, beside) = match alone[changer.0] {
                true => ("lands or applies the code", "may run at the same time"),
                false => ("writes the code", "may be using it"),
            };
            let message =
                format_args!("`{}` {does} while `{}` {beside}", draft.name(changer), draft.name(other));
            let defect = report.add(Code::SharedCode, draft.span(changer), message);
            defect.also(draft.span(other), "on a parallel branch");
            defect.help("run one after the other; to write in parallel, use `each` with a workflow that ends in `land`");
        }
    }

    fn check_once(&self, id: NodeId, report: &mut Report) {
        let (draft, node) = (self.draft, &self.draft.workflow[id]);
        let help = "a change is applied once, at the end: move `apply` after it";
        if node.each.is_some() {
            let message = format_args!("`{}` would apply once for each item", node.name);
            report.add(Code::RepeatedApply, draft.span(id), message).help(help);
        } else if let Some(head) = node.within.map(|within| draft.workflow[within].head) {
            let message = format_args!("`{}` would apply inside a loop", node.name);
            report
                .add(Code::RepeatedApply, draft.span(id), message)
                .also(draft.span(head), "the loop's head")
                .help(help);
        }
    }

    fn check_apply(&self, id: NodeId, flow: &Flow<Marks>, report: &mut Report) {
        let (draft, workflow, goal) = (self.draft, &self.draft.workflow, Goal::Node(id));
        let name = draft.name(id);
        let approves = |exit: Exit| is_approval(draft, exit) && matches!(exit.route(workflow), Route::To(_));
        let arrivals = self.graph.arrivals(&goal);
        let unapproved = arrivals.iter().find(|&&exit| !approves(exit));
        if unapproved.is_some() || arrivals.is_empty() {
            let steps = path(workflow, self.graph, &goal, report, |exit, _| !approves(exit));
            let span = unapproved.map_or(draft.span(id), |exit| exit.span(draft));
            let defect = report.add(
                Code::UnapprovedApply,
                span,
                format_args!("`{name}` is reached without an approval"),
            );
            defect.help("only the `approve` of a `gate` may lead to `do: apply`").path = steps;
        }
        if !flow.at_node(id)[CHECKED] {
            let steps = flow.without(CHECKED, &goal, report);
            let message = format_args!("`{name}` is reached without a passed check of the last write");
            let defect = report.add(Code::UncheckedApply, draft.span(id), message);
            defect.help("put `do: check` after the last writer, in its loop if it has one, and go on only from `passed`");
            defect.path = steps;
        }
    }

    fn check_gated(&self, id: NodeId, flow: &Flow<Marks>, report: &mut Report) {
        if !flow.at_node(id)[APPROVED] && !self.draft.partial {
            let steps = flow.without(APPROVED, &Goal::Node(id), report);
            let message = format_args!("`{}` leaves the sandbox without an approval", self.draft.name(id));
            let defect = report.add(Code::Ungated, self.draft.span(id), message);
            defect.help(
                "put the `approve` of a `gate` on every path to it, or give the workflow `ungated: true`",
            );
            defect.path = steps;
        }
    }

    fn check_item(&self, id: NodeId, report: &mut Report) {
        let used = self.draft.written[id.0].unit.map(|unit| &self.units[unit].summary.code.ends);
        if used.is_none_or(|ends| ends.first().is_some_and(|accepted| !accepted[LANDED])) {
            let message = format_args!(
                "an item of `{}` can succeed without landing what it wrote",
                self.draft.name(id)
            );
            let defect = report.add(Code::UnlandedItem, self.draft.span(id), message);
            defect
                .help("`use` a workflow that reaches `end.accepted` only by `landed`, after its last write");
        }
    }
}

fn is_approval(draft: &Draft, exit: Exit) -> bool {
    matches!(draft.workflow[exit.node].kind, Kind::Gate(_))
        && exit.outcome(&draft.workflow) == Some("approve")
}

/// How the marks are set, and how a write drops those that speak of the code.
struct Marks<'a> {
    rules: Rules<'a>,
    beside: &'a Beside<'a>,
    /// Empty if no two nodes ever run side by side, since only then can a write come from elsewhere.
    parallel_writers: FixedBitSet,
}

impl<'a> Marks<'a> {
    fn new(rules: &Rules<'a>, beside: &'a Beside<'a>) -> Self {
        let workflow = &rules.draft.workflow;
        let mut routes = workflow.nodes.iter().flat_map(|node| node.exits()).map(|(_, route)| route.last());
        let forks =
            workflow.start.len() > 1 || routes.any(|route| matches!(route, Route::To(to) if to.len() > 1));
        Self {
            rules: *rules,
            beside,
            parallel_writers: rules.set(|node| forks && workflow.nodes[node].writer),
        }
    }

    /// Whether a writer may run that is neither before the edge's source, nor at or after its target.
    fn is_overtaken(&self, exit: Exit, target: Option<NodeId>) -> bool {
        let follows =
            |writer| target.is_some_and(|target| target == writer || self.rules.graph.leads(target, writer));
        !self.parallel_writers.is_disjoint(&self.beside.peers(exit.node))
            || (self.parallel_writers.ones().map(NodeId))
                .any(|writer| !follows(writer) && self.beside.runs_with(writer, exit))
    }
}

fn drop_on_write(bits: &mut FixedBitSet) {
    bits.remove(CHECKED);
    bits.remove(LANDED);
}

impl Rule for Marks<'_> {
    fn enter(&self, node: NodeId, bits: &mut FixedBitSet) {
        let workflow = &self.rules.draft.workflow;
        if workflow
            .headed_by(node)
            .is_some_and(|of| workflow[of].members.iter().any(|&member| workflow[member].writer))
        {
            drop_on_write(bits);
        }
    }

    fn leave(&self, exit: Exit, target: Option<NodeId>, bits: &mut FixedBitSet) {
        let draft = self.rules.draft;
        let node = &draft.workflow[exit.node];
        if node.writer {
            drop_on_write(bits);
        }
        match (node.action(), exit.outcome(&draft.workflow)) {
            (Some(Action::Check), Some("passed")) => bits.insert(CHECKED),
            (Some(Action::Land), Some("landed")) => bits.insert(LANDED),
            _ if is_approval(draft, exit) => bits.insert(APPROVED),
            _ => bits.extend(
                self.rules.prints[exit.node.0].ends.get(exit.index).into_iter().flat_map(FixedBitSet::ones),
            ),
        }
        if (bits[CHECKED] || bits[LANDED]) && self.is_overtaken(exit, target) {
            drop_on_write(bits);
        }
    }
}
