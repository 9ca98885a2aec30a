//! The project's files for agents, as they are at the base, where no node can have changed them.

use std::collections::BTreeMap;

use pawl_code::{Mode, Tree};
use pawl_models::Instructions;

use crate::change::Code;
use crate::{Context, Error};

/// The most links that are followed to reach one file.
const LINKS: u32 = 2;

pub(super) fn at_base(cx: &Context, code: &Code) -> Result<Instructions, Error> {
    let files = code.workspace.mirror.with_tree(&code.scope.base, |tree| {
        let mut files = BTreeMap::new();
        for path in tree.paths().iter().filter(|path| Instructions::wants_below(path)) {
            collect(tree, path, path, LINKS, &mut files);
        }
        files
    })?;
    Ok(Instructions { files, trusted: cx.setup.agent_settings })
}

/// Adds what is at `path` under `name`. Projects link one agent's guide or skills to another's.
fn collect(tree: &dyn Tree, name: &str, path: &str, links: u32, files: &mut BTreeMap<String, Vec<u8>>) {
    let Some(file) = tree.file(path) else { return };
    if file.mode != Mode::Link {
        files.extend(Instructions::wants(name).then(|| (name.into(), file.bytes)));
    } else if let (Some(target), Some(links)) = (tree.target(path), links.checked_sub(1)) {
        collect(tree, name, &target, links, files);
        // The top holds the link itself.
        for inner in tree.under(&target).iter().filter(|_| !target.is_empty()) {
            collect(tree, &inner.replacen(&target, name, 1), inner, links, files);
        }
    }
}
