//! Reads the keys that every node may have.

use super::kind::Body;
use super::{Reader, Written};
use crate::defect::{Code, quoted, suggest};
use crate::yaml::{Entry, Tree};
use crate::{Each, Join, Node, Route, duration};

const KINDS: [&str; 7] = ["ask", "agent", "run", "gate", "switch", "use", "do"];
const MAX_ATTEMPTS: u32 = 100;
const MAX_ITEMS: u32 = 10_000;

/// Keys, and the kinds of node that take them.
const KEYS: [(&[&str], &[&str]); 10] = [
    (&["next", "join", "rounds", "fault", "resources", "description"], &KINDS),
    (&["attempts", "timeout"], &["ask", "agent", "run", "do"]),
    (&["each", "parallel", "max"], &["ask", "agent", "run", "use", "do"]),
    (&["role", "require", "escalate", "read", "reviews", "diff", "subagent"], &["ask", "agent"]),
    (&["decide", "writes", "verify", "exports"], &["ask", "agent", "run"]),
    (&["output", "schema"], &["ask", "agent", "run", "gate"]),
    (&["env", "stdin", "network", "sandbox"], &["run"]),
    (&["answers"], &["gate"]),
    (&["with"], &["use", "do"]),
    (&KINDS, &KINDS),
];

/// Keys that mean nothing without another.
const COMPANIONS: [(&str, &str); 4] =
    [("parallel", "each"), ("max", "each"), ("verify", "writes"), ("exports", "writes")];

/// The keys that a node of this kind may have; without a kind, those of any node.
pub(crate) fn keys(kind: Option<&str>) -> impl Iterator<Item = &'static str> {
    let fitting = KEYS.iter().filter(move |(_, kinds)| kind.is_none_or(|kind| kinds.contains(&kind)));
    fitting.flat_map(|(keys, _)| keys.iter().copied())
}

impl Reader<'_, '_> {
    pub(super) fn node(&mut self, entry: &Entry) {
        let tree = &entry.value;
        let mut written = Written {
            name: entry.key.span.clone(),
            join: tree.get("join").map(|join| join.span.clone()),
            rounds: tree.get("rounds").map(|rounds| rounds.span.clone()),
            ..Written::default()
        };
        let kind = self.kind_key(entry);
        self.check_keys(tree, kind.map(Entry::name));
        let body = kind.and_then(|kind| self.body(kind, tree, &mut written));
        written.broken = body.is_none();
        self.draft.partial |= written.broken;
        let Body { kind, outcomes, listed } = body.unwrap_or_else(|| Body::stand_in(tree));
        let each = tree.get("each").map(|list| Each {
            list: self.expression(list),
            parallel: self.count(tree, "parallel", MAX_ITEMS).unwrap_or(4) as usize,
            max: self.count(tree, "max", MAX_ITEMS).unwrap_or(100) as usize,
        });
        let join =
            tree.get("join").and_then(|join| self.choice(join, &[("all", Join::All), ("any", Join::Any)]));
        // A command outside the sandbox may have acted before it timed out.
        let attempts = if matches!(&kind, crate::Kind::Run(command) if command.sandbox_off) { 1 } else { 2 };
        let mut node = Node {
            name: entry.name().to_owned(),
            description: self.description(tree),
            outcomes: match each {
                Some(_) => ["done", "incomplete", "invalid"].map(String::from).into(),
                None => outcomes.clone(),
            },
            item_outcomes: outcomes,
            routes: Vec::new(),
            fault: Route::Block,
            join: join.unwrap_or_default(),
            attempts: self.count(tree, "attempts", MAX_ATTEMPTS).unwrap_or(attempts),
            timeout: tree.get("timeout").and_then(|timeout| self.timeout(timeout)),
            resources: self.lines(tree, "resources").unwrap_or_default(),
            sources: Vec::new(),
            targets: Vec::new(),
            within: None,
            reads: Vec::new(),
            reads_feedback: false,
            writer: false,
            can_skip: false,
            can_override: false,
            kind,
            each,
        };
        let listed = listed && node.each.is_none();
        self.routes(tree, &mut node, &mut written, listed);
        node.writer = node.writes().is_some()
            || written.unit.is_some_and(|unit| self.checker.units[unit].summary.writer);
        offer_answers(&mut node, listed);
        self.draft.workflow.nodes.push(node);
        self.draft.written.push(written);
    }

    fn kind_key<'t>(&mut self, Entry { key, value }: &'t Entry) -> Option<&'t Entry> {
        let name = key.text().unwrap_or_default();
        let mut kinds = value.entries().iter().filter(|entry| KINDS.contains(&entry.name()));
        match (kinds.next(), kinds.next()) {
            (Some(only), None) => return Some(only),
            (Some(first), Some(second)) => {
                let message = format_args!("`{name}` is both `{}` and `{}`", first.name(), second.name());
                let defect = self.report.add(Code::NodeKind, &second.key.span, message);
                defect.also(&first.key.span, "its first kind").help("a node does one thing: split it in two");
            }
            (None, _) => {
                let defect =
                    self.report.add(Code::NodeKind, &key.span, format_args!("`{name}` does nothing"));
                defect.help(format_args!("give it one of {}", quoted(KINDS)));
            }
        }
        None
    }

    fn check_keys(&mut self, tree: &Tree, kind: Option<&str>) {
        for entry in tree.entries() {
            let (key, span) = (entry.name(), &entry.key.span);
            match (KEYS.iter().find(|(keys, _)| keys.contains(&key)), kind) {
                (None, _) => {
                    let defect = self.report.add(Code::UnknownKey, span, format_args!("unknown key `{key}`"));
                    defect.help(suggest(key, keys(kind)));
                }
                (Some((_, kinds)), Some(kind)) if !kinds.contains(&kind) => {
                    let defect =
                        self.report.add(Code::UnknownKey, span, format_args!("`{kind}` takes no `{key}`"));
                    defect.help(match (key, kind) {
                        ("decide", "gate") => "a gate lists its outcomes under `answers`".to_owned(),
                        ("answers", "ask" | "agent" | "run") => "list its outcomes under `decide`".to_owned(),
                        _ => format!("remove it; it is a key of {}", quoted(*kinds)),
                    });
                }
                _ => {}
            }
            if let Some((_, other)) =
                COMPANIONS.iter().find(|(own, other)| *own == key && tree.get(other).is_none())
            {
                let defect = self.report.add(Code::MissingKey, span, format_args!("`{key}` needs `{other}`"));
                defect.help(format_args!("add `{other}:`, or remove `{key}`"));
            }
        }
    }

    fn timeout(&mut self, tree: &Tree) -> Option<std::time::Duration> {
        let timeout =
            duration::parse(tree.text().unwrap_or_default()).ok().filter(|timeout| !timeout.is_zero());
        timeout
            .or_else(|| self.expected(tree, "a length of time", "write it with a unit, as in `90s` or `10m`"))
    }
}

/// Offers the answers that the node's kind allows. The prover withdraws those that something relies on.
fn offer_answers(node: &mut Node, is_choice: bool) {
    use crate::Kind::{Model, Run, Use};
    let skippable = node.each.is_some() || matches!(node.kind, Model(_) | Run(_) | Use(_)) && !is_choice;
    node.can_skip = skippable && !matches!(node.routes.first(), None | Some(Route::Block));
    node.can_override = matches!(node.kind, Model(_));
}
