//! What is wrong with a file, and where.
//!
//! A defect carries its own source, so it can be shown long after the file was read.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::Serialize;

/// A range of bytes in a [`Source`].
pub(crate) type Span = Range<usize>;

/// The most defects that are printed. All are in the JSON.
const SHOWN: usize = 100;

macro_rules! codes {
    ($($variant:ident $name:literal,)*) => {
        /// The stable name of a kind of defect.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
        pub enum Code { $(#[serde(rename = $name)] $variant,)* }

        impl Code {
            /// Every code.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The code as it is printed.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }
    };
}

codes! {
    NotFound "not-found",
    Syntax "syntax",
    Limit "limit",
    Duplicate "duplicate",
    UnknownKey "unknown-key",
    MissingKey "missing-key",
    BadValue "bad-value",
    BadName "bad-name",
    NodeKind "node-kind",
    UnknownAction "unknown-action",
    RecursiveUse "recursive-use",
    ShellTemplate "shell-template",
    BadType "bad-type",
    BadSchema "bad-schema",
    BadExpression "bad-expression",
    BadReference "bad-reference",
    TypeMismatch "type-mismatch",
    MayNotHaveRun "may-not-have-run",
    UnroutedOutcome "unrouted-outcome",
    UnknownOutcome "unknown-outcome",
    UnknownNode "unknown-node",
    UnknownEnd "unknown-end",
    BadRoute "bad-route",
    Unreachable "unreachable",
    NoEnd "no-end",
    Cycle "cycle",
    MissingRounds "missing-rounds",
    UnusedRounds "unused-rounds",
    HeadAvoided "head-avoided",
    MissingJoin "missing-join",
    ImpossibleJoin "impossible-join",
    RacingEnds "racing-ends",
    SharedCode "shared-code",
    UnlandedItem "unlanded-item",
    UnapprovedApply "unapproved-apply",
    UncheckedApply "unchecked-apply",
    RepeatedApply "repeated-apply",
    Ungated "ungated",
    ProofFailed "proof-failed",
}

/// A file's text, without the byte-order mark and carriage returns that an editor may have added.
#[derive(Debug)]
pub(crate) struct Source {
    pub(crate) file: String,
    pub(crate) text: String,
    line_starts: Vec<usize>,
}

impl Source {
    pub(crate) fn new(file: &str, text: &str) -> Arc<Self> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text).replace("\r\n", "\n");
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Arc::new(Self { file: file.to_owned(), text, line_starts })
    }

    /// The line that holds a byte, counted from 1.
    fn line(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset)
    }

    /// The first line of `span`, so that a mark under a long value stays short.
    fn head(&self, span: &Span) -> Span {
        let start = self.text.floor_char_boundary(span.start.min(self.text.trim_end().len()));
        let text = self.text.get(start..span.end).unwrap_or_default();
        start..start + text.lines().next().unwrap_or_default().trim_end().len()
    }

    pub(crate) fn defect(self: &Arc<Self>, code: Code, span: &Span, message: impl fmt::Display) -> Defect {
        let span = self.head(span);
        let line = self.line(span.start);
        Defect {
            line,
            column: self.text[self.line_starts[line - 1]..span.start].chars().count() + 1,
            marks: Some(Marks { source: Arc::clone(self), spans: vec![(span, String::new())] }),
            ..Defect::in_file(code, &self.file, message)
        }
    }
}

/// One thing that is wrong with a file.
#[derive(Clone, Debug, Serialize)]
pub struct Defect {
    pub code: Code,
    pub message: String,
    pub file: String,
    /// Counted from 1, like `column`.
    pub line: usize,
    pub column: usize,
    /// How to put it right.
    pub help: Option<String>,
    /// A way through the workflow that shows the defect, as `node=outcome` steps and then a place.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub path: Vec<String>,
    #[serde(skip)]
    marks: Option<Marks>,
}

/// The places to underline, each with its label. The first is the defect's own.
#[derive(Clone, Debug)]
struct Marks {
    source: Arc<Source>,
    spans: Vec<(Span, String)>,
}

impl Defect {
    /// A defect of a file as a whole.
    pub(crate) fn in_file(code: Code, file: &str, message: impl fmt::Display) -> Self {
        let (message, file) = (printable(message), printable(file));
        Self { code, message, file, line: 1, column: 1, help: None, path: Vec::new(), marks: None }
    }

    pub(crate) fn help(&mut self, help: impl fmt::Display) -> &mut Self {
        self.help = Some(printable(help));
        self
    }

    /// Labels the defect's own place.
    pub(crate) fn label(&mut self, label: impl fmt::Display) -> &mut Self {
        if let Some(marks) = &mut self.marks {
            marks.spans[0].1 = printable(label);
        }
        self
    }

    /// Points at another place in the same file.
    pub(crate) fn also(&mut self, span: &Span, label: impl fmt::Display) -> &mut Self {
        if let Some(marks) = &mut self.marks {
            marks.spans.push((marks.source.head(span), printable(label)));
        }
        self
    }

    fn render(&self, renderer: &Renderer) -> String {
        let title = Level::ERROR.primary_title(&self.message).id(self.code.as_str());
        let path = (!self.path.is_empty())
            .then(|| Level::NOTE.with_name("path").message(printable(self.path.join(" -> "))));
        let group = annotate_snippets::Group::with_title(title)
            .elements(self.marks.as_ref().map(|marks| marks.snippet(&self.file)))
            .elements(path)
            .elements(self.help.as_ref().map(|help| Level::HELP.message(help)));
        renderer.render(&[group])
    }
}

impl Marks {
    /// Only the lines from the first mark to the last, since the renderer reads all that it is given.
    fn snippet<'a>(&'a self, file: &'a str) -> Snippet<'a, annotate_snippets::Annotation<'a>> {
        let Source { text, line_starts, .. } = &*self.source;
        let lines = || self.spans.iter().map(|(span, _)| self.source.line(span.start));
        let (first, last) = (lines().min().unwrap_or(1), lines().max().unwrap_or(1));
        let from = line_starts[first - 1];
        let to = line_starts.get(last).copied().unwrap_or(text.len());
        let annotations = self.spans.iter().enumerate().map(|(index, (span, label))| {
            let kind = if index == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
            kind.span(span.start - from..span.end - from).label((!label.is_empty()).then_some(label.as_str()))
        });
        Snippet::source(&text[from..to]).path(file).line_start(first).fold(true).annotations(annotations)
    }
}

/// Everything that is wrong with a file and the files that it names. It is never empty.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct Defects(pub Vec<Defect>);

impl Defects {
    /// The defects with their source lines, as a compiler shows them; `styled` adds ANSI colours.
    pub fn render(&self, styled: bool) -> String {
        let renderer = if styled { Renderer::styled() } else { Renderer::plain() };
        let mut parts: Vec<_> = self.0.iter().take(SHOWN).map(|defect| defect.render(&renderer)).collect();
        if self.0.len() > SHOWN {
            parts.push(format!("... and {} more", self.0.len() - SHOWN));
        }
        parts.join("\n\n")
    }
}

impl From<Defect> for Defects {
    fn from(defect: Defect) -> Self {
        Self(vec![defect])
    }
}

impl fmt::Display for Defects {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}

impl std::error::Error for Defects {}

/// Collects the defects of one file.
pub(crate) struct Report {
    pub(crate) source: Arc<Source>,
    pub(crate) defects: Vec<Defect>,
}

impl Report {
    pub(crate) fn new(source: Arc<Source>) -> Self {
        Self { source, defects: Vec::new() }
    }

    /// Whether further defects will not be printed, so that costly detail can be left out of them.
    pub(crate) fn is_flooded(&self) -> bool {
        self.defects.len() > SHOWN
    }

    /// [`suggest`] among names that may be many, and in no order.
    pub(crate) fn suggest<'a>(&self, name: &str, known: impl Iterator<Item = &'a String>) -> String {
        if self.is_flooded() {
            return "check its spelling".to_owned();
        }
        suggest(name, known.collect::<std::collections::BTreeSet<_>>())
    }

    pub(crate) fn add(&mut self, code: Code, span: &Span, message: impl fmt::Display) -> &mut Defect {
        self.defects.push_mut(self.source.defect(code, span, message))
    }
}

/// Keeps a file's control characters from reaching a terminal.
fn printable(text: impl fmt::Display) -> String {
    text.to_string().replace(char::is_control, "\u{fffd}")
}

/// Says which of `known` was probably meant by `name`, or else lists them.
pub fn suggest<S: AsRef<str>>(name: &str, known: impl IntoIterator<Item = S>) -> String {
    const LISTED: usize = 20;
    let known: Vec<S> = known.into_iter().collect();
    let lower = name.to_lowercase();
    let reach = (name.len() / 3).clamp(1, 4);
    let nearest = (known.iter().map(AsRef::as_ref))
        .filter(|other| other.len().abs_diff(name.len()) <= reach && other.len() < 100)
        .map(|other| (strsim::osa_distance(&lower, &other.to_lowercase()), other))
        .min_by_key(|&(distance, _)| distance);
    match nearest {
        Some((distance, other)) if distance <= reach => format!("did you mean `{other}`?"),
        _ if known.is_empty() => "there are none to choose from here".to_owned(),
        _ if known.len() > LISTED => format!("choose from {}, ...", quoted(&known[..LISTED])),
        _ => format!("choose from {}", quoted(&known)),
    }
}

/// Names in backticks, between commas.
pub(crate) fn quoted<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    names.into_iter().map(|name| format!("`{}`", name.as_ref())).collect::<Vec<_>>().join(", ")
}
