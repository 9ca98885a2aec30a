//! Cuts a Makefile or a justfile down to what one call of it runs, so that `make test` does not turn the program
//! behind `make run` into harness.

use std::collections::BTreeSet;

/// `text` without the rules that `goals` cannot lead to. Where that is unclear, it is all of `text`.
pub(super) fn reached(text: &str, goals: &[&str]) -> String {
    let text = unfolded(text);
    let rules = Vec::from_iter(text.lines().filter_map(rule));
    let is_defined = |goal: &&str| rules.iter().any(|(targets, _)| targets.contains(goal));
    if goals.is_empty() || !goals.iter().all(is_defined) {
        return text;
    }
    let mut wanted = BTreeSet::from_iter(goals.iter().copied());
    loop {
        let known = wanted.len();
        for (targets, needs) in &rules {
            if is_wanted(targets, &wanted) {
                wanted.extend(needs.split(|c: char| c.is_whitespace() || "();".contains(c)));
            }
        }
        if wanted.iter().any(|name| name.contains('$')) {
            return text.clone();
        }
        if wanted.len() == known {
            break;
        }
    }
    let mut keeps = true;
    let kept = text.lines().filter(|line| {
        if starts_a_block(line) {
            keeps = rule(line).is_none_or(|(targets, _)| is_wanted(&targets, &wanted));
        }
        keeps
    });
    Vec::from_iter(kept).join("\n")
}

/// `text` with each line that a backslash continues joined to the next.
pub(super) fn unfolded(text: &str) -> String {
    text.replace("\r\n", "\n").replace("\\\n", " ")
}

/// A pattern or a variable may stand for any target.
fn is_wanted(targets: &[&str], wanted: &BTreeSet<&str>) -> bool {
    targets.iter().any(|target| wanted.contains(target) || target.contains(['%', '$']))
}

fn starts_a_block(line: &str) -> bool {
    line.starts_with(|c: char| !c.is_whitespace() && c != '#')
}

/// The targets of the rule that `line` opens, and what follows their colon up to any comment.
fn rule(line: &str) -> Option<(Vec<&str>, &str)> {
    let (head, needs) = line.split('#').next()?.split_once(':').filter(|_| starts_a_block(line))?;
    let targets = Vec::from_iter(head.trim_start_matches('@').split_whitespace());
    let assigns =
        needs.trim_start_matches(':').starts_with('=') || targets.iter().any(|it| it.ends_with('='));
    (!assigns).then_some((targets, needs))
}
