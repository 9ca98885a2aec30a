//! The course of each arrow. It runs straight through every row of boxes or labels and bends only in the
//! gaps between rows, so it can cross another arrow but never a word.

use std::collections::HashMap;

use dugong::graphlib::{EdgeKey, Graph};
use dugong::{EdgeLabel, GraphLabel, NodeLabel, Point};

pub(super) type Layout = Graph<NodeLabel, EdgeLabel, GraphLabel>;

/// An arrow as the `d` of a path and the `points` of its head. A marker would not take the path's colour
/// from a style sheet.
pub(super) struct Line {
    pub(super) path: String,
    pub(super) tip: String,
}

pub(super) struct Tracks<'a> {
    layout: &'a Layout,
    /// Half the height of each row, by the position of its middle.
    rows: HashMap<i64, f64>,
    /// Where each arrow meets its upper and its lower box, from 0 at the left corner to 1 at the right.
    ports: HashMap<(&'a EdgeKey, bool), f64>,
}

impl<'a> Tracks<'a> {
    pub(super) fn new(layout: &'a Layout) -> Self {
        let edges = || layout.edges().filter_map(|key| Some((key, layout.edge_by_key(key)?)));
        let boxes = layout.nodes().filter_map(|id| layout.node(id)).map(|laid| (laid.y, laid.height));
        let mut rows = HashMap::new();
        for (y, height) in boxes.chain(edges().map(|(_, laid)| (laid.y, laid.height))) {
            let half = rows.entry(y.unwrap_or_default() as i64).or_insert(0.0);
            *half = f64::max(*half, height / 2.0);
        }
        let mut sides = HashMap::<_, Vec<_>>::new();
        for (key, laid) in edges().filter(|(key, _)| key.v != key.w) {
            if let [_, next, ..] = laid.points[..] {
                sides.entry((&key.v, true)).or_default().push((next.x, key));
            }
            if let [.., previous, _] = laid.points[..] {
                sides.entry((&key.w, false)).or_default().push((previous.x, key));
            }
        }
        let mut ports = HashMap::new();
        for ((_, upper), mut arrows) in sides {
            arrows.sort_by(|a, b| a.0.total_cmp(&b.0));
            let shares = (1..).map(|at| f64::from(at) / (arrows.len() + 1) as f64);
            ports.extend(arrows.iter().map(|&(_, key)| (key, upper)).zip(shares));
        }
        Self { layout, rows, ports }
    }

    /// The line of an arrow that was laid out downward. If it goes `back`, its head is at the top.
    pub(super) fn line(&self, key: &EdgeKey, back: bool) -> Option<Line> {
        let (upper, lower, laid) =
            (self.layout.node(&key.v)?, self.layout.node(&key.w)?, self.layout.edge_by_key(key)?);
        if key.v == key.w {
            let (x, y, far) = (upper.x? + upper.width / 2.0, upper.y?, laid.x?);
            let path = format!("M{x:.1} {:.1}H{far:.1}V{:.1}H{x:.1}", y + 14.0, y - 14.0);
            return Some(Line { path, tip: tip(x, y - 14.0, 1.0, 0.0) });
        }
        let port = |laid: &NodeLabel, is_upper| {
            Some(Point { x: laid.x? + laid.width * (self.ports.get(&(key, is_upper))? - 0.5), y: laid.y? })
        };
        let (first, last) = (port(upper, true)?, port(lower, false)?);
        let (top, bottom) = (first.y + upper.height / 2.0, last.y - lower.height / 2.0);
        let half = |point: Point| self.rows.get(&(point.y as i64)).copied().unwrap_or(0.0);
        let between = laid.points.get(1..laid.points.len().checked_sub(1)?)?;
        let (mut path, mut at) = (format!("M{:.1} {top:.1}", first.x), first);
        for (index, &next) in between.iter().chain([&last]).enumerate() {
            // The head needs a straight stretch to sit on.
            let leave = f64::max(at.y + half(at), if back && index == 0 { top + 6.0 } else { top });
            let enter = f64::min(next.y - half(next), if back { bottom } else { bottom - 6.0 });
            let middle = f64::midpoint(leave, enter);
            path += &format!(
                "V{leave:.1}C{:.1} {middle:.1} {x:.1} {middle:.1} {x:.1} {enter:.1}",
                at.x,
                x = next.x
            );
            at = next;
        }
        let tip = if back { tip(first.x, top, 0.0, 1.0) } else { tip(last.x, bottom, 0.0, -1.0) };
        Some(Line { path: format!("{path}V{bottom:.1}"), tip })
    }
}

/// A head that points at `x, y` from the direction `dx, dy`.
fn tip(x: f64, y: f64, dx: f64, dy: f64) -> String {
    let corner = |along: f64, aside: f64| {
        format!("{:.1},{:.1}", x + dx * along + dy * aside, y + dy * along + dx * aside)
    };
    [corner(0.0, 0.0), corner(7.0, 3.5), corner(7.0, -3.5)].join(" ")
}
