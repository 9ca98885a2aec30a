//! Settles the conflicts that arise only because both sides added symbols, imports, variants or arms at one place.
//!
//! The three versions are matched member by member. Anything that both sides changed in different
//! ways stays a conflict, so nothing that either wrote is lost.

mod block;
mod entries;

use std::collections::HashMap;

use block::{Block, Form, List, Member};

use crate::syntax::Source;
use crate::text::{hunks, line_end, splice};

/// The merged file, with our additions before theirs. None if the conflict is a real one.
///
/// `base` is empty for a file that both sides created.
pub(crate) fn keep_both(path: &str, base: &str, ours: &str, theirs: &str) -> Option<String> {
    let newline = if ours.contains("\r\n") { "\r\n" } else { "\n" };
    let texts = [base, ours, theirs].map(|text| {
        if text.is_empty() || text.ends_with('\n') { text.to_owned() } else { format!("{text}{newline}") }
    });
    let parses = |source: &Source| source.error_line().is_none();
    let [base, ours, theirs] =
        texts.each_ref().map(|text| Block::of_file(&Source::parse(path, text).filter(parses)?));
    let merged = merge_blocks(&base?, &ours?, &theirs?)?;
    Source::parse(path, &merged).is_some_and(|source| parses(&source)).then_some(merged)
}

/// One member of the result, as each version has it.
#[derive(Clone, Copy, Default)]
struct Slot<'m, 'a> {
    base: Option<&'m Member<'a>>,
    ours: Option<&'m Member<'a>>,
    theirs: Option<&'m Member<'a>>,
}

impl<'m, 'a> Slot<'m, 'a> {
    fn only_ours(&self) -> Option<&'m Member<'a>> {
        self.ours.filter(|_| self.base.is_none() && self.theirs.is_none())
    }
}

fn merge_blocks(base: &Block, ours: &Block, theirs: &Block) -> Option<String> {
    let mut merged = merge_text(base.head, ours.head, theirs.head)?;
    for slot in arrange(&base.members, &ours.members, &theirs.members)? {
        match (slot.base, slot.ours, slot.theirs) {
            (base, Some(ours), Some(theirs)) => {
                let gaps = [ours.gap, theirs.gap];
                let blank =
                    gaps.into_iter().max_by_key(|gap| gap.len()).filter(|_| gaps.concat().trim().is_empty());
                merged += &merge_text(base.map_or("", |it| it.gap), ours.gap, theirs.gap)
                    .or(blank.map(str::to_owned))?;
                merged += &merge_members(base, ours, theirs)?;
            }
            (None, Some(added), None) => merged.extend([added.gap, added.text]),
            (None, None, Some(added)) => {
                // A comment that both sides added below is already there.
                let remark = added.gap.trim_end();
                let known = !remark.is_empty() && ours.members.iter().any(|it| it.gap.trim_end() == remark);
                merged.extend([
                    &added.gap[if known { line_end(added.gap, remark.len()) } else { 0 }..],
                    added.text,
                ]);
            }
            // One side removed it, which the other must not have changed.
            (Some(base), Some(kept), None) | (Some(base), None, Some(kept)) => {
                if kept.text != base.text || kept.gap.trim() != base.gap.trim() {
                    return None;
                }
            }
            (_, None, None) => {}
        }
    }
    Some(merged + &merge_text(base.tail, ours.tail, theirs.tail)?)
}

/// Lines the members up: ours in their order, with each of theirs after the one that it followed.
fn arrange<'m, 'a>(
    base: &'m [Member<'a>],
    ours: &'m [Member<'a>],
    theirs: &'m [Member<'a>],
) -> Option<Vec<Slot<'m, 'a>>> {
    let all = |members: &'m [Member<'a>]| members.iter().map(Some).collect::<Vec<_>>();
    let [ours_from, theirs_from] = [ours, theirs].map(|side| pair(&all(base), &all(side)));
    let added = |side: &'m [Member<'a>], from: &[Option<usize>]| {
        side.iter().zip(from).map(|(member, from)| from.is_none().then_some(member)).collect::<Vec<_>>()
    };
    let twins = pair(&added(ours, &ours_from), &added(theirs, &theirs_from));
    let mut in_ours = vec![None; base.len()];
    for (at, from) in ours_from.iter().enumerate() {
        from.iter().for_each(|from| in_ours[*from] = Some(at));
    }
    // Both may have renamed one symbol, each in their own way.
    let both_removed = |at: usize| in_ours[at].is_none() && !theirs_from.contains(&Some(at));
    if !theirs_from.iter().flatten().is_sorted()
        || (0..base.len()).any(|at| matches!(base[at].form, Form::Symbol(_)) && both_removed(at))
    {
        return None;
    }

    let mut slots: Vec<_> = ours
        .iter()
        .zip(&ours_from)
        .map(|(member, from)| Slot { base: from.map(|at| &base[at]), ours: Some(member), theirs: None })
        .collect();
    let places: Vec<_> =
        theirs_from.iter().zip(twins).map(|(from, twin)| from.and_then(|at| in_ours[at]).or(twin)).collect();
    for (member, place) in theirs.iter().zip(&places) {
        place.iter().for_each(|at| slots[*at].theirs = Some(member));
    }
    let mut inserted = vec![Vec::new(); slots.len() + 1];
    let mut next = 0;
    for ((member, place), from) in theirs.iter().zip(places).zip(theirs_from) {
        if let Some(at) = place {
            next = at + 1;
            continue;
        }
        while let Some(other) = slots.get(next).and_then(Slot::only_ours).filter(|_| from.is_none()) {
            match (&other.form, &member.form) {
                (Form::Statement, _) | (_, Form::Statement) => return None,
                (Form::Symbol(_), Form::Import(_)) => break,
                (Form::Import(_), Form::Import(_)) if member.text < other.text => break,
                (Form::Import(_) | Form::Symbol(_), _) => next += 1,
            }
        }
        inserted[next].push(Slot { base: from.map(|at| &base[at]), ours: None, theirs: Some(member) });
    }
    let following = slots.into_iter().map(Some).chain([None]);
    Some(
        inserted
            .into_iter()
            .zip(following)
            .flat_map(|(before, slot)| before.into_iter().chain(slot))
            .collect(),
    )
}

/// For each of `those`, the index of the same member among `these`.
fn pair(these: &[Option<&Member>], those: &[Option<&Member>]) -> Vec<Option<usize>> {
    let mut free: HashMap<&str, Vec<(usize, &Member)>> = HashMap::new();
    for (at, member) in these.iter().enumerate() {
        member.iter().for_each(|member| free.entry(&member.key).or_default().push((at, member)));
    }
    // Where a key repeats, the closest likeness goes first.
    let likenesses: [fn(&Member, &Member) -> bool; 3] = [
        |a, b| a.text == b.text,
        |a, b| match (&a.form, &b.form) {
            (Form::Import(Some(a)), Form::Import(Some(b))) => {
                a.names.iter().any(|name| b.names.contains(name))
            }
            (Form::Symbol(Some(a)), Form::Symbol(Some(b))) => {
                a.members.first().map(|it| &it.key) == b.members.first().map(|it| &it.key)
            }
            _ => false,
        },
        |a, b| match (&a.form, &b.form) {
            (Form::Import(Some(a)), Form::Import(Some(b))) => a.separator.is_some() || b.separator.is_some(),
            _ => true,
        },
    ];
    let mut found = vec![None; those.len()];
    for alike in likenesses {
        for (member, found) in those.iter().zip(&mut found).filter(|(_, found)| found.is_none()) {
            *found = member.and_then(|member| {
                let candidates = free.get_mut(member.key.as_str())?;
                Some(candidates.remove(candidates.iter().position(|(_, other)| alike(other, member))?).0)
            });
        }
    }
    found
}

fn merge_members(base: Option<&Member>, ours: &Member, theirs: &Member) -> Option<String> {
    let base_text = base.map_or("", |base| base.text);
    if ours.text == base_text || theirs.text == base_text || ours.text == theirs.text {
        return merge_text(base_text, ours.text, theirs.text);
    }
    match (base.map(|base| &base.form), &ours.form, &theirs.form) {
        (Some(Form::Symbol(Some(base))), Form::Symbol(Some(ours)), Form::Symbol(Some(theirs))) => {
            merge_blocks(base, ours, theirs)
        }
        (None, Form::Symbol(Some(ours)), Form::Symbol(Some(theirs))) => {
            merge_blocks(&Block::default(), ours, theirs)
        }
        (Some(Form::Import(Some(base))), Form::Import(Some(ours)), Form::Import(Some(theirs))) => {
            merge_lists(Some(base), ours, theirs)
        }
        (None, Form::Import(Some(ours)), Form::Import(Some(theirs))) => merge_lists(None, ours, theirs),
        _ => merge_text(base_text, ours.text, theirs.text).or_else(|| merge_entries(base?, ours, theirs)),
    }
}

/// Merges a member list by list, if neither side added or removed one.
fn merge_entries(base: &Member, ours: &Member, theirs: &Member) -> Option<String> {
    if base.lists.is_empty() || [ours, theirs].iter().any(|side| side.lists.len() != base.lists.len()) {
        return None;
    }
    let versions = base.lists.iter().zip(&ours.lists).zip(&theirs.lists);
    versions.map(|((base, ours), theirs)| merge_blocks(base, ours, theirs)).collect()
}

fn merge_lists(base: Option<&List>, ours: &List, theirs: &List) -> Option<String> {
    // What is said around the names, such as an attribute or a comment, is kept only if both say it.
    let said = |list: &List| {
        [list.prefix, list.suffix].concat().replace(|c: char| c.is_whitespace() || "{}(),;".contains(c), "")
    };
    if said(ours) != said(theirs) {
        return None;
    }
    let was = |name: &&str| base.is_some_and(|base| base.names.contains(name));
    let kept = ours.names.iter().filter(|name| !was(name) || theirs.names.contains(name));
    let mut names: Vec<_> = kept
        .chain(theirs.names.iter().filter(|name| !was(name) && !ours.names.contains(name)))
        .copied()
        .collect();
    if ours.names.is_sorted() && theirs.names.is_sorted() {
        names.sort_unstable();
    }
    let (separator, model) = [ours, theirs]
        .into_iter()
        .filter_map(|list| Some((list.separator.as_ref()?, list)))
        .max_by_key(|(separator, _)| separator.len())?;
    Some([model.prefix, &names.join(separator), model.suffix].concat())
}

/// Merges by lines. Changes that overlap or touch are a conflict, as they are for git.
fn merge_text(base: &str, ours: &str, theirs: &str) -> Option<String> {
    let edits = |side| hunks(base, side).into_iter().map(move |hunk| (hunk.old, &side[hunk.new]));
    let mut edits: Vec<_> = edits(ours).chain(edits(theirs)).collect();
    edits.sort_by_key(|(range, _)| range.start);
    edits.dedup();
    edits.windows(2).all(|pair| pair[0].0.end < pair[1].0.start).then(|| splice(base, edits))
}

#[cfg(test)]
mod tests;
