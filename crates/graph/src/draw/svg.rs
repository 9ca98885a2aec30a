//! A workflow as SVG that stands alone or inside a page.
//!
//! It has presentation attributes and no styles, so any style sheet overrides it. A page finds a node as
//! `.node[data-node=NAME]` and an arrow as `.edge[data-from=NAME][data-outcomes~=OUTCOME]`.

use std::collections::{HashMap, HashSet};

use dugong::graphlib::{EdgeKey, Graph, GraphOptions};
use dugong::{EdgeLabel, GraphLabel, NodeLabel};
use unicode_width::UnicodeWidthStr;

use super::tracks::{Layout, Line, Tracks};
use super::{Arrow, Diagram, Place, details};
use crate::{Kind, Workflow};

/// Past this, laying out takes long and the picture is of no use.
const MAX_ARROWS: usize = 1000;
const TITLE_SIZE: f64 = 14.0;
const SMALL_SIZE: f64 = 11.0;
const LINE: f64 = 15.0;
const INK: &str = "#1f2328";
const FAINT: &str = "#59636e";
const LOOP: &str = "#9a6700";

/// What a run adds to the picture.
#[derive(Clone, Debug, Default)]
pub struct Overlay {
    /// By the node's name.
    pub nodes: HashMap<String, NodeMark>,
    /// Each node and outcome, or `fault`, whose arrows get the class `taken`.
    pub taken: HashSet<(String, String)>,
}

/// What a run adds to one node.
#[derive(Clone, Debug, Default)]
pub struct NodeMark {
    /// Further classes.
    pub class: String,
    /// One more line of text.
    pub caption: Option<String>,
    /// Makes the node a link.
    pub href: Option<String>,
}

/// Why there is no picture.
#[derive(Debug, thiserror::Error)]
pub enum Undrawable {
    #[error("this workflow has more than {MAX_ARROWS} arrows, too many to draw")]
    TooLarge,
    #[error("this workflow could not be laid out: {0}")]
    Layout(#[from] dugong::LayoutError),
}

/// Draws a workflow from top to bottom.
pub fn svg(workflow: &Workflow, overlay: &Overlay) -> Result<String, Undrawable> {
    let picture = Picture { workflow, overlay, diagram: Diagram::new(workflow) };
    if picture.diagram.arrows.len() > MAX_ARROWS {
        return Err(Undrawable::TooLarge);
    }
    let layout = picture.lay_out()?;
    let GraphLabel { width, height, .. } = layout.graph();
    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" class="workflow" width="{width:.0}" height="{height:.0}" viewBox="0 0 {width:.0} {height:.0}" font-family="ui-monospace, Menlo, Consolas, monospace" font-size="{SMALL_SIZE}" text-anchor="middle">
<title>{}</title>
<rect class="ground" width="100%" height="100%" fill="white"/>
"#,
        escape(&workflow.name)
    );
    let tracks = Tracks::new(&layout);
    for (at, (arrow, outcomes)) in picture.diagram.arrows.iter().enumerate() {
        let [from, to] = picture.downward(arrow);
        let key = EdgeKey::new(from, to, Some(at.to_string()));
        let laid = layout.edge_by_key(&key).zip(tracks.line(&key, arrow.back));
        svg.extend(laid.map(|(laid, line)| picture.arrow(arrow, outcomes, laid, &line)));
    }
    for (at, place) in picture.diagram.places.iter().enumerate() {
        svg.extend(layout.node(&at.to_string()).map(|laid| picture.place(place, laid)));
    }
    Ok(svg + "</svg>\n")
}

struct Picture<'a> {
    workflow: &'a Workflow,
    overlay: &'a Overlay,
    diagram: Diagram<'a>,
}

impl Picture<'_> {
    fn lay_out(&self) -> Result<Layout, Undrawable> {
        let mut graph = Graph::new(GraphOptions { multigraph: true, ..GraphOptions::default() });
        let spacing = GraphLabel { nodesep: 28.0, ranksep: 48.0, edgesep: 22.0, ..GraphLabel::default() };
        graph.set_graph(GraphLabel { marginx: 16.0, marginy: 16.0, ..spacing });
        for (at, place) in self.diagram.places.iter().enumerate() {
            let (title, lines) = (place.title(self.workflow), self.lines(place));
            let (width, height) = match place {
                Place::Node(_) => {
                    (width(&[title], TITLE_SIZE).max(width(&lines, SMALL_SIZE)).max(72.0), 32.0)
                }
                _ => (width(&[title], SMALL_SIZE), 24.0),
            };
            let height = height + LINE * lines.len() as f64;
            graph.set_node(at.to_string(), NodeLabel { width: width + 24.0, height, ..NodeLabel::default() });
        }
        for (at, (arrow, outcomes)) in self.diagram.arrows.iter().enumerate() {
            let label = EdgeLabel {
                width: width(&arrow.label(outcomes), SMALL_SIZE) + 6.0,
                height: LINE * outcomes.len() as f64,
                weight: if arrow.back { 1.0 } else { 4.0 },
                ..EdgeLabel::default()
            };
            let [from, to] = self.downward(arrow);
            graph.set_edge_named(from, to, Some(at.to_string()), Some(label));
        }
        dugong::layout(&mut graph)?;
        Ok(graph)
    }

    /// A back arrow is laid out in reverse, so that a loop's head always stands above its members.
    fn downward(&self, arrow: &Arrow) -> [String; 2] {
        let [from, to] = self.diagram.ends(arrow).map(|at| at.to_string());
        if arrow.back { [to, from] } else { [from, to] }
    }

    fn mark(&self, place: &Place) -> Option<&NodeMark> {
        let Place::Node(node) = place else { return None };
        self.overlay.nodes.get(&self.workflow[*node].name)
    }

    /// The lines under a box's title.
    fn lines(&self, place: &Place) -> Vec<String> {
        let details = if let Place::Node(node) = place { details(self.workflow, *node) } else { Vec::new() };
        details.into_iter().chain(self.mark(place).and_then(|mark| mark.caption.clone())).collect()
    }

    fn place(&self, place: &Place, laid: &NodeLabel) -> String {
        let (x, top) = (laid.x.unwrap_or_default(), laid.y.unwrap_or_default() - laid.height / 2.0);
        let (title, mark) = (escape(&place.title(self.workflow)), self.mark(place));
        let (class, (fill, stroke)) = self.look(place);
        let (radius, name, text) = match place {
            Place::Node(_) => (
                6,
                "data-node",
                format!(r#"y="{:.1}" font-size="{TITLE_SIZE}" font-weight="bold""#, top + 20.0),
            ),
            _ => (12, "data-place", format!(r#"y="{:.1}""#, top + 16.0)),
        };
        let mut body = format!(
            r#"<rect x="{:.1}" y="{top:.1}" width="{:.1}" height="{:.1}" rx="{radius}" fill="{fill}" stroke="{stroke}"/><text class="name" x="{x:.1}" {text} fill="{INK}">{title}</text>"#,
            x - laid.width / 2.0,
            laid.width,
            laid.height,
        );
        body += &text_lines(&self.lines(place), "detail", x, top + 36.0, FAINT);
        if let Some(href) = mark.and_then(|mark| mark.href.as_ref()) {
            body = format!(r#"<a href="{}">{body}</a>"#, escape(href));
        }
        let class = escape(format!("{class} {}", mark.map_or("", |mark| &mark.class)).trim());
        format!("<g class=\"{class}\" {name}=\"{title}\">{body}</g>\n")
    }

    /// A box's classes, fill and outline.
    fn look(&self, place: &Place) -> (String, (&'static str, &'static str)) {
        const PLAIN: (&str, &str) = ("#f6f8fa", "#818b98");
        const PERSON: (&str, &str) = ("#fff8c5", "#bf8700");
        match place {
            Place::Start => ("start".to_owned(), PLAIN),
            Place::Accepted => ("end accepted".to_owned(), ("#dafbe1", "#1a7f37")),
            Place::Stop(..) => ("end stop".to_owned(), ("#ffebe9", "#cf222e")),
            Place::Block(_) => ("block".to_owned(), PERSON),
            Place::Node(node) => {
                let kind = &self.workflow[*node].kind;
                let colours = match kind {
                    Kind::Model(_) => ("#ddf4ff", "#0969da"),
                    Kind::Use(_) => ("#fbefff", "#8250df"),
                    Kind::Gate(_) => PERSON,
                    Kind::Run(_) | Kind::Do(_) | Kind::Switch(_) => PLAIN,
                };
                (format!("node kind-{}", kind.key()), colours)
            }
        }
    }

    fn arrow(&self, arrow: &Arrow, outcomes: &[&str], laid: &EdgeLabel, Line { path, tip }: &Line) -> String {
        let [from, to] = [&arrow.from, &arrow.to].map(|place| place.title(self.workflow));
        let was_taken = |outcome: &&str| self.overlay.taken.contains(&(from.clone(), (*outcome).to_owned()));
        let taken = !arrow.spent && outcomes.iter().any(was_taken);
        let classes = [(true, "edge"), (arrow.back, "back"), (arrow.spent, "spent"), (taken, "taken")];
        let classes: Vec<_> = classes.into_iter().filter_map(|(has, class)| has.then_some(class)).collect();
        let (colour, dashes) = if arrow.back { (LOOP, r#" stroke-dasharray="5 3""#) } else { (FAINT, "") };
        let mut body = format!(
            r#"<path d="{path}" fill="none" stroke="{colour}"{dashes}/><polygon points="{tip}" fill="{colour}"/>"#
        );
        if let Some((x, y)) = laid.x.zip(laid.y).filter(|_| !outcomes.is_empty()) {
            let (left, top) = (x - laid.width / 2.0, y - laid.height / 2.0);
            body += &format!(
                r#"<rect class="ground" x="{left:.1}" y="{top:.1}" width="{:.1}" height="{:.1}" fill="white"/>"#,
                laid.width, laid.height
            );
            body += &text_lines(&arrow.label(outcomes), "label", x, top + 11.0, colour);
        }
        format!(
            "<g class=\"{}\" data-from=\"{from}\" data-to=\"{to}\" data-outcomes=\"{}\">{body}</g>\n",
            classes.join(" "),
            outcomes.join(" ")
        )
    }
}

/// The room that lines take in a fixed-width font.
fn width(lines: &[String], size: f64) -> f64 {
    lines.iter().map(|line| line.width()).max().unwrap_or(0) as f64 * size * 0.61
}

fn text_lines(lines: &[String], class: &str, x: f64, first: f64, colour: &str) -> String {
    let line = |(at, line): (usize, &String)| {
        let y = first + LINE * at as f64;
        format!(r#"<text class="{class}" x="{x:.1}" y="{y:.1}" fill="{colour}">{}</text>"#, escape(line))
    };
    lines.iter().enumerate().map(line).collect()
}

fn escape(text: &str) -> String {
    let text = text.replace(char::is_control, " ");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
