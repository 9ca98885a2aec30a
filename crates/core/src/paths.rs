//! Every path through a workflow, found by driving the routing that runs use through every outcome.
//!
//! Ready nodes are taken in file order, and a path stops at an end or a block. Equal routing states are
//! shared, so paths are counted without being walked.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::fmt;
use std::ops::ControlFlow;
use std::rc::Rc;

use num_bigint::BigUint;
use pawl_graph::{End, Kind, Node, NodeId, Route, Workflow};

use crate::Path;
use crate::attempt::FAULT;
use crate::flow::{Flow, Way, fallbacks};

/// The most routing states that one workflow may have.
const MAX_STATES: usize = 1_000_000;
/// The most traits and marks that may be held at once, about 1 GB. Large states reach this first.
const MAX_HELD: usize = 32 << 20;

/// The workflow has too many routing states.
#[derive(Debug, thiserror::Error)]
#[error("`{0}` has too many routing states to count its paths: the limit is {MAX_STATES}, or 1 GB of them")]
pub struct TooMany(pub String);

/// How many paths there are, and where they stop.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Count {
    pub paths: BigUint,
    pub ends: BTreeMap<End, BigUint>,
    pub blocked: BigUint,
    /// The routes that no path takes, as `node.outcome`, with ` else` for each spent loop passed over.
    /// Those of a used workflow are named once, under its first `use`.
    pub untaken: Vec<String>,
}

/// One `node=outcome` of a path.
#[derive(Clone, Debug)]
pub struct Step<'w> {
    /// The `use` that holds the node.
    pub within: Path,
    pub node: &'w str,
    pub outcome: &'w str,
}

impl fmt::Display for Step<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.within.is_root() { "" } else { "/" };
        write!(f, "{}{slash}{}={}", self.within, self.node, self.outcome)
    }
}

/// Where a path stops.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    End(End),
    Block,
}

/// Counts the paths. With `faults`, a lasting fault is one more outcome.
pub fn count(workflow: &Workflow, faults: bool) -> Result<Count, TooMany> {
    Ok(Atlas::new(faults).chart(workflow)?.count.clone())
}

/// Shows each path to `visit`, until it has had enough.
pub fn list<'w>(
    workflow: &'w Workflow,
    faults: bool,
    visit: &mut dyn FnMut(&[Step<'w>], &Stop) -> ControlFlow<()>,
) -> Result<(), TooMany> {
    let chart = Atlas::new(faults).chart(workflow)?;
    let root = Rc::new(Walk { chart: &chart, within: Path::default(), caller: None });
    let mut steps = Vec::new();
    // Each entry: how long the path was, the step to add to it, and where that leads.
    let mut stack = vec![(0, None, root, &Next::State(0))];
    while let Some((length, step, walk, next)) = stack.pop() {
        steps.truncate(length);
        steps.extend(step);
        let (walk, state, only) = match (next, &walk.caller) {
            (Next::State(index), _) => {
                let state = &walk.chart.states[*index];
                if let Some(chart) = &state.inside {
                    let within = walk.within.child(&walk.chart.workflow[state.node].name);
                    let inner = Walk { chart, within, caller: Some((walk.clone(), state)) };
                    stack.push((steps.len(), None, Rc::new(inner), &Next::State(0)));
                    (walk, state, Some(FAULT))
                } else {
                    (walk, state, None)
                }
            }
            (Next::Stop(Stop::End(end)), Some((caller, state))) => (caller.clone(), *state, Some(end.name())),
            (Next::Stop(stop), _) => match visit(&steps, stop) {
                ControlFlow::Continue(()) => continue,
                ControlFlow::Break(()) => break,
            },
        };
        let node = &walk.chart.workflow[state.node].name;
        for choice in
            state.choices.iter().rev().filter(|choice| only.is_none_or(|only| only == choice.outcome))
        {
            let step = Step { within: walk.within.clone(), node, outcome: choice.outcome };
            stack.push((steps.len(), Some(step), walk.clone(), &choice.next));
        }
    }
    Ok(())
}

/// A workflow that is being walked, and the `use` to return to.
struct Walk<'c, 'w> {
    chart: &'c Chart<'w>,
    within: Path,
    caller: Option<(Rc<Walk<'c, 'w>>, &'c State<'w>)>,
}

/// A workflow's routing states. Every path starts at the first.
struct Chart<'w> {
    workflow: &'w Workflow,
    states: Vec<State<'w>>,
    count: Count,
}

struct State<'w> {
    /// The node whose turn it is.
    node: NodeId,
    /// For a `use`: the workflow whose paths lead to its outcomes.
    inside: Option<Rc<Chart<'w>>>,
    choices: Vec<Choice<'w>>,
}

struct Choice<'w> {
    outcome: &'w str,
    next: Next,
}

enum Next {
    State(usize),
    Stop(Stop),
}

/// Charts each workflow once, however often it is used.
struct Atlas<'w> {
    faults: bool,
    charts: HashMap<*const Workflow, Rc<Chart<'w>>>,
}

impl<'w> Atlas<'w> {
    fn new(faults: bool) -> Self {
        Self { faults, charts: HashMap::new() }
    }

    fn chart(&mut self, workflow: &'w Workflow) -> Result<Rc<Chart<'w>>, TooMany> {
        if let Some(chart) = self.charts.get(&std::ptr::from_ref(workflow)) {
            return Ok(chart.clone());
        }
        let (mut used, mut first_uses) = (Vec::new(), HashSet::new());
        for (id, node) in workflow.iter() {
            let known = self.charts.len();
            used.push(if let Kind::Use(used) = &node.kind {
                Some(self.chart(&used.workflow)?)
            } else {
                None
            });
            first_uses.extend((self.charts.len() > known).then_some(id));
        }
        let mut taken = HashSet::new();
        let states = self.explore(workflow, &used, &mut taken)?;
        let mut count = tally(&states);
        for (id, node) in workflow.iter() {
            let missed = self.ways(node).filter(|&way| !taken.contains(&(id, way)));
            let label =
                |way: Way| format!("{}.{}{}", node.name, name(node, way.outcome), " else".repeat(way.spent));
            count.untaken.extend(missed.map(label));
            let first_used = used[id.0].iter().filter(|_| first_uses.contains(&id));
            let inside = first_used.flat_map(|chart| &chart.count.untaken);
            count.untaken.extend(inside.map(|route| format!("{}/{route}", node.name)));
        }
        let chart = Rc::new(Chart { workflow, states, count });
        self.charts.insert(workflow, chart.clone());
        Ok(chart)
    }

    fn explore(
        &self,
        workflow: &'w Workflow,
        used: &[Option<Rc<Chart<'w>>>],
        taken: &mut HashSet<(NodeId, Way)>,
    ) -> Result<Vec<State<'w>>, TooMany> {
        let (first, _) = Flow::begin(workflow);
        let mut seen = HashMap::from([(first.future(workflow), 0)]);
        let mut frontier = VecDeque::from([first]);
        let (mut states, mut traits) = (Vec::new(), 0);
        while let Some(flow) = frontier.pop_front()
            && let Some(id) = flow.first_live()
        {
            let node = &workflow[id];
            let inside = used[id.0].clone().filter(|_| node.each.is_none());
            let mut choices = Vec::new();
            for outcome in self.outcomes(node) {
                let label = name(node, outcome);
                if outcome.is_some() && inside.as_ref().is_some_and(|chart| chart.paths_to(label).is_none()) {
                    continue;
                }
                let way = flow.way(workflow, id, outcome);
                taken.insert((id, way));
                let mut after = flow.clone();
                after.take(workflow, id, way);
                let next = if matches!(way.route(node), Route::Block) {
                    Next::Stop(Stop::Block)
                } else if after.is_over() {
                    Next::Stop(Stop::End(after.end(workflow).0))
                } else {
                    let fresh = seen.len();
                    Next::State(*seen.entry(after.future(workflow)).or_insert_with_key(|future| {
                        traits += future.len();
                        frontier.push_back(after);
                        fresh
                    }))
                };
                choices.push(Choice { outcome: label, next });
                if seen.len() > MAX_STATES || traits + frontier.len() * workflow.nodes.len() > MAX_HELD {
                    return Err(TooMany(workflow.name.clone()));
                }
            }
            states.push(State { node: id, inside, choices });
        }
        Ok(states)
    }

    fn outcomes(&self, node: &Node) -> impl Iterator<Item = Option<usize>> + use<> {
        let works = matches!(node.kind, Kind::Model(_) | Kind::Run(_) | Kind::Do(_));
        let faults = self.faults && (works || !matches!(node.fault, Route::Block));
        (0..node.outcomes.len()).map(Some).chain(faults.then_some(None))
    }

    /// The routes that some path should take. A `use` must route `rejected` even if it never gets there.
    fn ways(&self, node: &Node) -> impl Iterator<Item = Way> {
        let is_use = matches!(node.kind, Kind::Use(_));
        let expected =
            move |&outcome: &Option<usize>| !(is_use && name(node, outcome) == End::Rejected.name());
        self.outcomes(node).filter(expected).flat_map(move |outcome| {
            let routes = fallbacks(node, outcome).take_while(|route| !matches!(route, Route::Block));
            (0..routes.count()).map(move |spent| Way { outcome, spent })
        })
    }
}

impl Chart<'_> {
    fn paths_to(&self, end: &str) -> Option<&BigUint> {
        self.count.ends.iter().find(|(reached, _)| reached.name() == end).map(|(_, paths)| paths)
    }
}

fn name(node: &Node, outcome: Option<usize>) -> &str {
    outcome.map_or(FAULT, |outcome| &node.outcomes[outcome])
}

/// Carries the number of paths forward, visiting a state once all that lead to it have been.
fn tally(states: &[State]) -> Count {
    let mut unvisited_sources = vec![0_usize; states.len()];
    for choice in states.iter().flat_map(|state| &state.choices) {
        if let Next::State(to) = choice.next {
            unvisited_sources[to] += 1;
        }
    }
    let mut arriving = vec![BigUint::ZERO; states.len()];
    arriving[0] = 1_u8.into();
    let (mut count, mut due) = (Count::default(), vec![0]);
    while let Some(index) = due.pop() {
        let (state, here) = (&states[index], std::mem::take(&mut arriving[index]));
        if let Some(inside) = &state.inside {
            count.blocked += &here * &inside.count.blocked;
        }
        for choice in &state.choices {
            let inside = state.inside.as_ref().and_then(|inside| inside.paths_to(choice.outcome));
            let paths = inside.map_or_else(|| here.clone(), |inside| &here * inside);
            match &choice.next {
                Next::Stop(Stop::Block) => count.blocked += paths,
                Next::Stop(Stop::End(end)) => *count.ends.entry(end.clone()).or_default() += paths,
                &Next::State(to) => {
                    arriving[to] += paths;
                    unvisited_sources[to] -= 1;
                    if unvisited_sources[to] == 0 {
                        due.push(to);
                    }
                }
            }
        }
    }
    count.paths = count.ends.values().sum::<BigUint>() + &count.blocked;
    count
}
