//! Checks a workflow and all that it uses. Each file is read and proved once, however often it is used.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::defect::{Code, Defect, Defects, Report, Source, Span};
use crate::prove::{self, Graph, Summary};
use crate::read::{self, Draft};
use crate::{Bundle, File, Kind, Library, Missing, Signature, Workflow, WorstCase, yaml};

/// How deep `use` may nest.
const MAX_DEPTH: usize = 16;
/// The bytes of all prompt files together. One counts for each node that names it, as each keeps a copy.
const MAX_PROMPTS: usize = 16 << 20;

/// A workflow that may run.
#[derive(Clone, Debug)]
pub struct Checked {
    pub workflow: Arc<Workflow>,
    pub bundle: Bundle,
    pub worst_case: WorstCase,
}

/// Checks the workflow with this name or path, and reports every defect of it and of what it uses.
pub fn check(root: &str, library: &dyn Library) -> Result<Checked, Defects> {
    let file = library.workflow(root, None).map_err(|Missing { message, help }| {
        let mut defect = Defect::in_file(Code::NotFound, root, message);
        defect.help(help);
        defect
    })?;
    let bundle = Bundle { root: file.name.clone(), ..Bundle::default() };
    let mut checker = Checker {
        library,
        bundle,
        units: Vec::new(),
        seen: HashMap::new(),
        open: Vec::new(),
        prompts: 0,
        defects: Vec::new(),
    };
    checker.unit(file);
    let Checker { bundle, units, mut defects, .. } = checker;
    let worst_case = units.last().map(|root| root.summary.cost.clone());
    match link(units).zip(worst_case) {
        Some((workflow, worst_case)) if defects.is_empty() => Ok(Checked { workflow, bundle, worst_case }),
        _ => {
            defects.sort_by(|a, b| (&a.file, a.line, a.column).cmp(&(&b.file, b.line, b.column)));
            // A defect inside an anchor is found once for each of its aliases.
            let mut seen = HashSet::new();
            defects.retain(|it| seen.insert((it.file.clone(), it.line, it.column, it.message.clone())));
            Err(Defects(defects))
        }
    }
}

/// Checks a workflow that is given as text. Those that it uses may follow, each after a `---` line
/// and starting with its `name:`.
pub fn check_str(text: &str) -> Result<Checked, Defects> {
    let mut texts = text.split("\n---\n");
    let root = texts.next().map(|text| ("workflow.yaml", text));
    let used = texts
        .filter_map(|text| Some((text.trim_start().strip_prefix("name:")?.lines().next()?.trim(), text)));
    Bundle::of(root.into_iter().chain(used)).check()
}

impl Bundle {
    /// Checks the workflow that it holds.
    pub fn check(&self) -> Result<Checked, Defects> {
        check(&self.root, self)
    }
}

/// A position among the units. A unit comes after every one that it uses.
pub(crate) type UnitId = usize;

/// One checked file. It can still lose block answers that a user of it relies on.
pub(crate) struct Unit {
    pub(crate) draft: Draft,
    pub(crate) graph: Graph,
    pub(crate) summary: Summary,
}

pub(crate) struct Checker<'l> {
    library: &'l dyn Library,
    bundle: Bundle,
    pub(crate) units: Vec<Unit>,
    /// Each file that was read, and its unit unless it is no workflow at all.
    seen: HashMap<String, Option<UnitId>>,
    /// The files being read, outermost first.
    open: Vec<String>,
    /// The bytes of the prompts that were read.
    prompts: usize,
    defects: Vec<Defect>,
}

impl Checker<'_> {
    fn unit(&mut self, file: File) -> Option<UnitId> {
        if let Some(&known) = self.seen.get(&file.name) {
            return known;
        }
        let mut report = Report::new(Source::new(&file.name, &file.text));
        self.open.push(file.name.clone());
        let tree = yaml::load(&report.source).map_err(|defects| report.defects = defects.0).ok();
        let unit = tree.and_then(|tree| read::read(&tree, self, &mut report)).map(|draft| {
            let unit = prove::prove(draft, &mut self.units, &mut report);
            self.units.push(unit);
            self.units.len() - 1
        });
        self.open.pop();
        self.defects.append(&mut report.defects);
        self.seen.insert(file.name.clone(), unit);
        self.bundle.files.insert(file.name, file.text);
        unit
    }

    /// Records which file a name stood for, or reports that there is none.
    fn found(
        &mut self,
        name: &str,
        file: Result<File, Missing>,
        span: &Span,
        report: &mut Report,
    ) -> Option<File> {
        let file = file
            .map_err(|missing| report.add(Code::NotFound, span, missing.message).help(missing.help))
            .ok()?;
        self.bundle
            .links
            .entry(report.source.file.clone())
            .or_default()
            .insert(name.to_owned(), file.name.clone());
        Some(file)
    }

    /// The workflow that a `use` names.
    pub(crate) fn used(&mut self, name: &str, span: &Span, report: &mut Report) -> Option<UnitId> {
        let file = self.library.workflow(name, Some(&report.source.file));
        let file = self.found(name, file, span, report)?;
        if let Some(first) = self.open.iter().position(|open| *open == file.name) {
            let defect = report.add(Code::RecursiveUse, span, format_args!("`{name}` uses itself"));
            defect.help("repeat with `{back: NODE}` and `rounds`, which has a bound");
            defect.path = self.open[first..].iter().cloned().chain([file.name]).collect();
            return None;
        }
        if self.open.len() <= MAX_DEPTH {
            let unit = self.unit(file)?;
            if self.open.len() + self.units[unit].summary.depth <= MAX_DEPTH {
                return Some(unit);
            }
        }
        let defect = report.add(
            Code::Limit,
            span,
            format_args!("`use` is nested deeper than the limit of {MAX_DEPTH}"),
        );
        defect.help("write some of these workflows out in the one that uses them");
        None
    }

    /// The text of a `{file: PATH}`.
    pub(crate) fn prompt(&mut self, path: &str, span: &Span, report: &mut Report) -> Option<Arc<Source>> {
        if self.prompts > MAX_PROMPTS {
            return None;
        }
        let file = self.library.prompt(path, &report.source.file);
        let file = self.found(path, file, span, report)?;
        if file.text.len() > yaml::MAX_FILE {
            let defect =
                report.add(Code::Limit, span, format_args!("{path} is larger than the limit of 1 MiB"));
            defect.help("shorten it, or attach files with `read`");
            return None;
        }
        self.prompts += file.text.len();
        if self.prompts > MAX_PROMPTS {
            let defect =
                report.add(Code::Limit, span, "the prompt files add up to more than the limit of 16 MiB");
            defect.help("shorten them, or attach files with `read`");
            return None;
        }
        let source = Source::new(&file.name, &file.text);
        self.bundle.files.insert(file.name, file.text);
        Some(source)
    }

    /// The names of the actions that are not built in.
    pub(crate) fn action_names(&self) -> impl Iterator<Item = &str> {
        self.library.actions().keys().map(String::as_str)
    }

    /// The signature of an action that is not built in.
    pub(crate) fn action(&mut self, name: &str) -> Option<Signature> {
        let signature =
            self.library.actions().get(name).filter(|signature| !signature.outcomes.is_empty())?.clone();
        self.bundle.actions.insert(name.to_owned(), signature.clone());
        Some(signature)
    }
}

/// Puts each workflow into the nodes that use it, and returns the last.
fn link(units: Vec<Unit>) -> Option<Arc<Workflow>> {
    let mut linked: Vec<Arc<Workflow>> = Vec::new();
    for Unit { draft: Draft { mut workflow, written, .. }, .. } in units {
        for (node, written) in workflow.nodes.iter_mut().zip(written) {
            if let (Kind::Use(used), Some(unit)) = (&mut node.kind, written.unit) {
                used.workflow = Arc::clone(&linked[unit]);
                workflow.resources.extend(used.workflow.resources.iter().cloned());
            }
            workflow.resources.extend(node.resources.iter().cloned());
        }
        linked.push(Arc::new(workflow));
    }
    linked.pop()
}
