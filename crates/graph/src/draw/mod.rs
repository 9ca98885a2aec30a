//! Pictures of a workflow as it was written. All formats show the same boxes and arrows.

mod svg;
mod text;
mod tracks;

use indexmap::IndexMap;

pub use svg::{NodeMark, Overlay, Undrawable, svg};
pub use text::{dot, mermaid, tree};

use crate::{End, Join, Kind, Node, NodeId, Route, Workflow};

/// A box.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Place {
    Start,
    Node(NodeId),
    Accepted,
    /// Each node has its own box for a block or a stopping end, so that no arrow crosses the picture.
    Stop(NodeId, End),
    Block(NodeId),
}

impl Place {
    fn title(&self, workflow: &Workflow) -> String {
        match self {
            Self::Start => "start".to_owned(),
            Self::Node(node) => workflow[*node].name.clone(),
            Self::Accepted => "end.accepted".to_owned(),
            Self::Stop(_, end) => format!("end.{end}"),
            Self::Block(_) => "block".to_owned(),
        }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Arrow {
    from: Place,
    to: Place,
    back: bool,
    /// Whether it is an `else`.
    spent: bool,
}

impl Arrow {
    /// The lines of its label.
    fn label(&self, outcomes: &[&str]) -> Vec<String> {
        outcomes
            .iter()
            .map(|outcome| format!("{outcome}{}", if self.spent { " (spent)" } else { "" }))
            .collect()
    }
}

/// The arrows that leave a node, each with the outcomes that take it. What blocks by default, a fault
/// or a spent loop, is left out.
fn arrows(workflow: &Workflow, id: NodeId) -> IndexMap<Arrow, Vec<&str>> {
    let mut arrows = IndexMap::<_, Vec<_>>::new();
    for (outcome, route) in workflow[id].exits() {
        for (passed, route) in route.chain().enumerate() {
            let places = match route {
                Route::To(targets) => targets.iter().copied().map(Place::Node).collect(),
                Route::Back { to, .. } => vec![Place::Node(workflow[*to].head)],
                Route::End(End::Accepted) => vec![Place::Accepted],
                Route::End(end) => vec![Place::Stop(id, end.clone())],
                Route::Block if passed == 0 && outcome.is_some() => vec![Place::Block(id)],
                Route::Block => Vec::new(),
            };
            let back = matches!(route, Route::Back { .. });
            for to in places {
                let arrow = Arrow { from: Place::Node(id), to, back, spent: passed > 0 };
                arrows.entry(arrow).or_default().push(outcome.unwrap_or("fault"));
            }
        }
    }
    arrows
}

/// The boxes of a workflow, which are numbered by position, and its arrows.
struct Diagram<'w> {
    places: indexmap::IndexSet<Place>,
    arrows: IndexMap<Arrow, Vec<&'w str>>,
}

impl<'w> Diagram<'w> {
    fn new(workflow: &'w Workflow) -> Self {
        let begin = |&node| {
            (Arrow { from: Place::Start, to: Place::Node(node), back: false, spent: false }, Vec::new())
        };
        let onward = workflow.iter().flat_map(|(id, _)| arrows(workflow, id));
        let arrows: IndexMap<_, _> = workflow.start.iter().map(begin).chain(onward).collect();
        let nodes = workflow.iter().map(|(id, _)| Place::Node(id));
        let places =
            [Place::Start].into_iter().chain(nodes).chain(arrows.keys().map(|arrow| arrow.to.clone()));
        Self { places: places.collect(), arrows }
    }

    /// The numbers of the boxes at an arrow's tail and head.
    fn ends(&self, arrow: &Arrow) -> [usize; 2] {
        [&arrow.from, &arrow.to].map(|place| self.places.get_index_of(place).unwrap_or_default())
    }
}

/// What a node does and, if anything does, what bounds or joins it.
fn details(workflow: &Workflow, id: NodeId) -> Vec<String> {
    let node = &workflow[id];
    let rounds = workflow.headed_by(id).map(|of| &workflow[of]);
    let bounds: Vec<_> = [
        (node.join == Join::All).then(|| "joins all".to_owned()),
        node.each.as_ref().map(|each| format!("each of up to {}", each.max)),
        rounds.map(|looped| {
            format!("up to {} round{}", looped.rounds, if looped.rounds == 1 { "" } else { "s" })
        }),
    ]
    .into_iter()
    .flatten()
    .collect();
    [kind(node)].into_iter().chain((!bounds.is_empty()).then(|| bounds.join(", "))).collect()
}

fn kind(node: &Node) -> String {
    let what = match &node.kind {
        Kind::Model(model) if model.role != "default" => format!(" {}", model.role),
        Kind::Run(command) if command.sandbox_off => ", no sandbox".to_owned(),
        Kind::Use(used) => format!(" {}", used.workflow.name),
        Kind::Do(call) => format!(" {}", call.action.name()),
        Kind::Model(_) | Kind::Run(_) | Kind::Gate(_) | Kind::Switch(_) => String::new(),
    };
    let writes = node.writes().map(|writes| {
        let parts = [(writes.tests, "tests"), (writes.code, "code"), (!writes.globs.is_empty(), "files")];
        let parts: Vec<_> = parts.into_iter().filter_map(|(written, name)| written.then_some(name)).collect();
        format!(", writes {}", parts.join(" and "))
    });
    format!("{}{what}{}", node.kind.key(), writes.unwrap_or_default())
}
