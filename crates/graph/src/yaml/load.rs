//! Builds a tree from the parser's events, within limits that keep every later pass quick.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, StrInput, Tag};

use super::{Entry, MAX_FILE, Shape, Tree};
use crate::defect::{Code, Defects, Report, Source, Span};

const MAX_DEPTH: usize = 64;
/// How much aliases may add to a file, by [`Size::weight`].
const MAX_ALIASED: usize = 4 * MAX_FILE;

/// Reads the one document of a file. An empty file is a null.
pub(crate) fn load(source: &Arc<Source>) -> Result<Tree, Defects> {
    if source.text.len() > MAX_FILE {
        let message = format!("{} is larger than the limit of 1 MiB", source.file);
        let mut defect = crate::Defect::in_file(Code::Limit, &source.file, message);
        defect.help("split it into several files");
        return Err(defect.into());
    }
    load_within(source, MAX_ALIASED)
}

/// Reads YAML that a file holds as text. It may have no alias, or each layer would multiply the last.
pub(crate) fn load_embedded(text: &str) -> Option<Tree> {
    load_within(&Source::new("", text), 0).ok()
}

fn load_within(source: &Arc<Source>, room: usize) -> Result<Tree, Defects> {
    let mut loader = Loader {
        parser: Parser::new_from_str(&source.text),
        report: Report::new(Arc::clone(source)),
        anchors: HashMap::new(),
        room,
    };
    match loader.document() {
        Some(tree) if loader.report.defects.is_empty() => Ok(tree),
        _ => Err(Defects(loader.report.defects)),
    }
}

/// What a value amounts to with its aliases written out.
#[derive(Clone, Copy)]
struct Size {
    /// Its text in bytes, and a few more for each value.
    weight: usize,
    height: usize,
}

impl Size {
    const EMPTY: Self = Self { weight: 8, height: 1 };

    fn hold(&mut self, child: Self) {
        self.weight += child.weight;
        self.height = self.height.max(child.height + 1);
    }
}

/// Its methods return `None` after a defect that leaves the rest of the file unreadable.
struct Loader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    report: Report,
    anchors: HashMap<usize, (Tree, Size)>,
    /// What aliases may still add.
    room: usize,
}

impl<'a> Loader<'a> {
    fn document(&mut self) -> Option<Tree> {
        let mut document = None;
        loop {
            match self.event()? {
                (Event::StreamEnd { .. }, _) => break,
                (Event::StreamStart { .. } | Event::DocumentStart { .. } | Event::DocumentEnd { .. }, _) => {}
                (event, span) => {
                    let (tree, _) = self.value(event, span, 0)?;
                    if document.is_none() {
                        document = Some(tree);
                    } else if !tree.is_null() {
                        let defect =
                            self.report.add(Code::Syntax, &tree.span, "a second document begins here");
                        defect.help("a file holds one document: remove the `---` line above");
                        return None;
                    }
                }
            }
        }
        let nothing =
            || Tree { span: 0..0, shape: Rc::new(Shape::Scalar { text: String::new(), plain: true }) };
        Some(document.unwrap_or_else(nothing))
    }

    fn event(&mut self) -> Option<(Event<'a>, Span)> {
        loop {
            match self.parser.next()? {
                Ok((event, span)) => {
                    let closes = matches!(event, Event::SequenceEnd { .. } | Event::MappingEnd { .. });
                    let frames = matches!(
                        event,
                        Event::StreamEnd { .. } | Event::DocumentStart { .. } | Event::DocumentEnd { .. }
                    );
                    // Comments, which the parser reports or not by how it was built, are passed over.
                    if event.is_node() || closes || frames {
                        return Some((event, span.byte_range().unwrap_or_default()));
                    }
                }
                Err(error) => return self.malformed(&error),
            }
        }
    }

    fn malformed<T>(&mut self, error: &ScanError) -> Option<T> {
        let at = error.marker().byte_offset().unwrap_or_default();
        let span = at..self.report.source.text.ceil_char_boundary(at + 1);
        let help = match error.kind() {
            ErrorKind::RecursionLimitExceeded => return self.too_deep(&span),
            ErrorKind::TabNotAllowed | ErrorKind::TabInBlockIndentation | ErrorKind::TabInIndentation => {
                "indent with spaces"
            }
            ErrorKind::UnknownAnchor => "put quotes around text that starts with `*`, such as a glob",
            _ if self.report.source.text.contains('\u{a0}') => {
                "this file has no-break spaces, as text from a web page often does; replace them with plain ones"
            }
            _ => "check the indentation, and put quotes around text that holds `: `, ` #` or brackets",
        };
        self.report
            .add(Code::Syntax, &span, format_args!("this is not valid YAML: {}", error.info()))
            .help(help);
        None
    }

    fn too_deep<T>(&mut self, span: &Span) -> Option<T> {
        let message = format_args!("values are nested deeper than the limit of {MAX_DEPTH}");
        self.report.add(Code::Limit, span, message).help("flatten the structure");
        None
    }

    fn value(&mut self, event: Event<'a>, mut span: Span, depth: usize) -> Option<(Tree, Size)> {
        if depth >= MAX_DEPTH {
            return self.too_deep(&span);
        }
        let mut size = Size::EMPTY;
        let anchor = event.anchor_id();
        let is_text = event.tag().is_some_and(|tag| self.tag(tag, &span));
        let shape = match event {
            Event::Alias { anchor_id, .. } => return self.alias(anchor_id, span, depth),
            Event::Scalar { value, style, .. } => {
                size.weight += value.len();
                Shape::Scalar {
                    text: value.into_owned(),
                    plain: matches!(style, ScalarStyle::Plain { .. }) && !is_text,
                }
            }
            Event::SequenceStart { .. } => Shape::List(self.children(&mut span, &mut size, depth)?),
            _ => {
                let children = self.children(&mut span, &mut size, depth)?;
                Shape::Map(self.entries(children))
            }
        };
        let tree = Tree { span, shape: Rc::new(shape) };
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, (tree.clone(), size));
        }
        Some((tree, size))
    }

    /// Whether the tag is `!!str`, the only one that means anything here.
    fn tag(&mut self, tag: &Tag, span: &Span) -> bool {
        if !tag.is_yaml_core_schema() {
            let start = self.report.source.text[..span.start].rfind(&tag.original()).unwrap_or(span.start);
            let span = start..start + tag.original().len();
            let defect = self.report.add(Code::Syntax, &span, "YAML reads a leading `!` as a tag");
            defect.help("put quotes around the whole value");
        }
        tag.is_yaml_core_schema_tag("str")
    }

    fn alias(&mut self, anchor: usize, span: Span, depth: usize) -> Option<(Tree, Size)> {
        let Some((tree, size)) = self.anchors.get(&anchor).cloned() else {
            let defect = self.report.add(Code::Syntax, &span, "this alias stands inside its own anchor");
            defect.help("a value cannot hold itself");
            return None;
        };
        if size.weight > self.room {
            let defect =
                self.report.add(Code::Limit, &span, "aliases expand this file past the limit of 4 MiB");
            defect.help("repeat less, or split it into several files");
            return None;
        }
        self.room -= size.weight;
        if depth + size.height > MAX_DEPTH {
            return self.too_deep(&span);
        }
        Some((Tree { span, shape: tree.shape }, size))
    }

    /// The values up to the end of a list or map.
    fn children(&mut self, span: &mut Span, size: &mut Size, depth: usize) -> Option<Vec<Tree>> {
        let mut children = Vec::new();
        loop {
            let (event, at) = self.event()?;
            if !event.is_node() {
                span.end = at.end;
                return Some(children);
            }
            let (child, child_size) = self.value(event, at, depth + 1)?;
            size.hold(child_size);
            children.push(child);
        }
    }

    /// Pairs keys with values. A key of the map itself wins over one that `<<` merges in.
    fn entries(&mut self, children: Vec<Tree>) -> Vec<Entry> {
        let mut seen = HashMap::new();
        let (mut entries, mut merged) = (Vec::new(), Vec::new());
        for [key, value] in children.as_chunks().0 {
            let Some(name) = key.text() else {
                let defect = self.report.add(Code::Syntax, &key.span, "YAML reads this as a key of a map");
                defect.help("put quotes around a value that starts with `{{`");
                continue;
            };
            if key.plain() == Some("<<") {
                self.merge(value, &mut merged);
            } else if let Some(first) = seen.insert(name, &key.span) {
                let defect =
                    self.report.add(Code::Duplicate, &key.span, format_args!("`{name}` is given twice"));
                defect.also(first, "first here").help("remove or rename one of them");
            } else {
                // An absent value has no place of its own to point at.
                let span = if value.span.is_empty() { &key.span } else { &value.span }.clone();
                entries
                    .push(Entry { key: key.clone(), value: Tree { span, shape: Rc::clone(&value.shape) } });
            }
        }
        let mut taken = HashSet::new();
        merged.retain(|entry| !seen.contains_key(entry.name()) && taken.insert(entry.name().to_owned()));
        merged.append(&mut entries);
        merged
    }

    fn merge(&mut self, value: &Tree, merged: &mut Vec<Entry>) {
        match value.shape() {
            Shape::Map(entries) => merged.extend_from_slice(entries),
            Shape::List(maps) => maps.iter().for_each(|map| self.merge(map, merged)),
            Shape::Scalar { .. } => {
                let message = format_args!("`<<` merges a map, but this is {}", value.found());
                self.report.add(Code::Syntax, &value.span, message).help("write `<<: *NAME`");
            }
        }
    }
}
