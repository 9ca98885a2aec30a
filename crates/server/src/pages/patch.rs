//! A change, with its tests, stubs and code apart. A long file is sent only when it is opened.

use std::collections::VecDeque;
use std::sync::Arc;

use maud::{Markup, html};
use parking_lot::Mutex;
use pawl_core::Path;
use pawl_engine::{Diff, FileDiff, Line};
use pawl_evidence::{Oid, Scope};
use serde::Deserialize;

use super::layout::link;
use super::trouble;
use crate::problem::Problem;
use crate::routes::Call;
use crate::site::Site;

/// The most lines of a change that are sent with the page.
const INLINE_LINES: usize = 400;
/// The browser lays out only the blocks of lines that are in view.
const BLOCK: usize = 200;
const REMEMBERED: usize = 64;

/// The latest diffs. A live page is rendered again at each commit, and git would be most of that time.
#[derive(Default)]
pub(crate) struct Diffs(Mutex<VecDeque<(Scope, Arc<Diff>)>>);

impl Diffs {
    fn of(&self, site: &Site, run: &str, scope: &Scope) -> Result<Arc<Diff>, Problem> {
        if let Some((_, diff)) = self.0.lock().iter().find(|(known, _)| known == scope) {
            return Ok(diff.clone());
        }
        let diff = Arc::new(site.engine.diff_of(run, scope)?);
        let mut known = self.0.lock();
        known.push_front((scope.clone(), diff.clone()));
        known.truncate(REMEMBERED);
        Ok(diff)
    }
}

/// The change of `scope`, which is that of the node at `at`. Nothing if there is none.
pub(super) fn section(site: &Site, run: &str, scope: &Scope, at: &Path, open: bool) -> Markup {
    if scope.head.tree == scope.base.tree {
        return html! {};
    }
    let diff = match site.diffs.of(site, run, scope) {
        Ok(diff) => diff,
        Err(problem) => return trouble(&problem),
    };
    let mut room = if open { INLINE_LINES } else { 0 };
    let mut file = |place: usize, file: &FileDiff| {
        // The stubs are no longer in the code, so they start closed.
        let left = room.checked_sub(file.patch.lines().count()).filter(|_| place < diff.files.len());
        let fits = left.inspect(|left| room = *left).is_some();
        let query = [("at", at.as_str()), ("tree", scope.head.tree.as_str()), ("file", &place.to_string())];
        html! {
            details.file open[fits] data-load=[(!fits).then(|| link(&format!("/runs/{run}/patch"), &query))] {
                summary { code { (file.path) } " " span.good { "+" (file.added) } " " span.bad { "−" (file.removed) } }
                @if fits { (lines(file)) }
            }
        }
    };
    let files: Vec<_> = diff.files.iter().chain(&diff.stubs).enumerate().collect();
    html! {
        section.stack { @for group in files.chunk_by(|(_, a), (_, b)| a.category == b.category) {
            .stack.tight { h3 { (group[0].1.category) } @for &(place, one) in group { (file(place, one)) } }
        } }
    }
}

#[derive(Deserialize)]
pub(super) struct Wanted {
    at: Path,
    tree: Oid,
    file: usize,
}

pub(super) fn part(call: &Call, wanted: Wanted) -> Result<Markup, Problem> {
    let gone = || Problem::not_found("such change any more: the run has moved on");
    let scope =
        call.site.engine.scope(&call.name, Some(&wanted.at))?.filter(|scope| scope.head.tree == wanted.tree);
    let diff = call.site.diffs.of(&call.site, &call.name, &scope.ok_or_else(gone)?)?;
    diff.files.iter().chain(&diff.stubs).nth(wanted.file).map(lines).ok_or_else(gone)
}

fn lines(file: &FileDiff) -> Markup {
    let lines: Vec<_> = file.lines().collect();
    html! {
        .patch { @for block in lines.chunks(BLOCK) { div { @for (kind, text) in block {
            @match kind {
                Line::Header => {}
                Line::Note => i { (text) },
                Line::Added(number) => ins data-n=(number) { (text) },
                Line::Removed => del { (text) },
                Line::Kept(number) => span data-n=(number) { (text) },
            }
        } } } }
    }
}
