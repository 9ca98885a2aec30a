//! One line about one node: where, what came of it, and why.

use pawl_core::Path;
use pawl_engine::words::Told;
use pawl_graph::{Kind, Node, Workflow};

use super::text::{Text, toned};

/// Lines up rows that are printed one by one: the first column only ever widens.
pub(crate) struct Rows {
    width: usize,
}

impl Rows {
    pub(crate) fn fitting<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Self {
        Self { width: paths.into_iter().map(width).max().unwrap_or(0) }
    }

    /// Wide enough for a run of `workflow`, if its items have short ids.
    pub(crate) fn expecting(workflow: &Workflow) -> Self {
        Self { width: longest_path(workflow, 3).min(40) }
    }

    /// The width of the first column.
    pub(crate) fn width(&self) -> usize {
        self.width
    }

    pub(crate) fn row(&mut self, Told { path, tone, word, detail }: &Told) -> Text {
        self.width = self.width.max(width(path));
        let name = Text::from(format!("  {path:<0$}  ", self.width));
        if detail.is_empty() {
            name + toned(*tone, word)
        } else {
            name + toned(*tone, format!("{word:<8}")) + "  " + detail
        }
    }
}

fn width(path: &Path) -> usize {
    path.as_str().chars().count()
}

fn longest_path(workflow: &Workflow, depth: usize) -> usize {
    let path = |node: &Node| {
        let inner = match &node.kind {
            Kind::Use(used) if depth > 1 => 1 + longest_path(&used.workflow, depth - 1),
            _ => 0,
        };
        node.name.len() + node.each.as_ref().map_or(0, |_| "[short-id]".len()) + inner
    };
    workflow.nodes.iter().map(path).max().unwrap_or(0)
}
