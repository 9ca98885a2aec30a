//! Keeps symbolic links inside the tree.

use crate::Change;
use crate::tree::{After, link_target, split};

/// As many links as Linux follows in one path.
const MAX_LINKS: usize = 40;

/// Why `change` may not stand, if it makes a link that leads out of the tree or into git's own folder.
pub(super) fn fault(change: &Change, after: &After) -> Option<String> {
    let target = link_target(change.new.as_ref())?;
    let reason =
        format!("it made {} a link to {target}, which leads out of the project's files", change.path);
    stays_inside(&change.path, after).is_none().then_some(reason)
}

/// Resolves `path` as the kernel would, since `..` after a link climbs from where that link points.
fn stays_inside(path: &str, after: &After) -> Option<()> {
    let names = |path: &str| path.rsplit('/').map(str::to_owned).collect::<Vec<_>>();
    let (mut at, mut pending, mut followed) = (String::new(), names(path), 0);
    while let Some(name) = pending.pop() {
        match name.as_str() {
            "" | "." => {}
            ".." if at.is_empty() => return None,
            ".." => at.truncate(split(&at).0.len()),
            name if name.eq_ignore_ascii_case(".git") => return None,
            name => {
                let next = if at.is_empty() { name.to_owned() } else { format!("{at}/{name}") };
                match link_target(after.file(&next).as_ref()) {
                    Some(target) if target.starts_with('/') || followed == MAX_LINKS => return None,
                    Some(target) => {
                        followed += 1;
                        pending.extend(names(&target));
                    }
                    None => at = next,
                }
            }
        }
    }
    Some(())
}
