//! Takes the forbidden part out of a change, and keeps as much of the rest as it can.

use super::reading::Reading;
use super::{Category, Touch, inline, structure};
use crate::text::{Hunk, hunks, splice};
use crate::tree::{link_target, text_of};
use crate::{Change, File};

/// Each hunk is judged by parsing the file, so a file with more of them is put back whole.
const MAX_HUNKS: usize = 64;

/// The file as near to `change.new` as it can be with nothing `forbidden`: at worst, as it was.
pub(super) fn permitted_part(change: &Change, forbidden: &dyn Fn(&Change) -> Vec<Touch>) -> Option<File> {
    let permitted = |draft: &Change| forbidden(draft).is_empty();
    let is_text = |file: &File| str::from_utf8(&file.bytes).is_ok() && link_target(Some(file)).is_none();
    let Some(file) = change.new.as_ref().filter(|new| is_text(new) && change.old.iter().all(is_text)) else {
        return change.old.clone();
    };
    let draft =
        |text: &str| Change { new: Some(File { mode: file.mode, bytes: text.into() }), ..change.clone() };
    let old = text_of(change.old.as_ref());
    let new = text_of(Some(file));
    let new = match Reading::both(change) {
        // New code and a new test below it are one hunk, so tests are taken out by their extent.
        Some([before, now]) if forbidden(change).iter().any(|touch| touch.category != Category::Code) => {
            inline::with_old_tests(&old, &new, [&before, &now])
        }
        _ => new.into_owned(),
    };
    let with =
        |hunks: &[Hunk]| splice(&old, hunks.iter().map(|hunk| (hunk.old.clone(), &new[hunk.new.clone()])));
    let by_hunks = || {
        let mut hunks = Some(hunks(&old, &new)).filter(|hunks| hunks.len() <= MAX_HUNKS)?;
        hunks.retain(|hunk| permitted(&draft(&with(std::slice::from_ref(hunk)))));
        Some(with(&hunks))
    };
    let sound = |text: &String| {
        !text.trim().is_empty() && structure::broken(&draft(text)).is_none() && permitted(&draft(text))
    };
    let kept = Some(new.clone()).filter(sound).or_else(|| by_hunks().filter(sound));
    kept.map_or_else(|| change.old.clone(), |text| draft(&text).new)
}
