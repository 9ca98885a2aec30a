//! One line about one node: where, what came of it, and why.

use pawl_core::Path;
use pawl_engine::words::Told;

use super::text::{Text, toned};

/// Lines up rows that are printed one by one: the first column only ever widens.
pub(crate) struct Rows {
    width: usize,
}

impl Rows {
    pub(crate) fn fitting<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Self {
        Self { width: paths.into_iter().map(width).fold(15, usize::max) }
    }

    pub(crate) fn row(&mut self, Told { path, tone, word, detail }: &Told) -> Text {
        self.width = self.width.max(width(path));
        let name = Text::from(format!("  {path:<0$}  ", self.width));
        if detail.is_empty() {
            name + toned(*tone, word)
        } else {
            name + toned(*tone, format!("{word:<9}")) + " " + detail
        }
    }
}

fn width(path: &Path) -> usize {
    path.as_str().chars().count()
}
