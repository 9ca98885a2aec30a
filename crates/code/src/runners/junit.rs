//! Reads JUnit XML in any dialect, and serves any command that writes it.
//!
//! Only `<testcase>` elements count, at any depth. The totals in headers are often wrong.

use std::sync::LazyLock;

use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use regex::Regex;

use super::{Left, REPORT_LIMIT, pattern};
use crate::project::Folder;
use crate::suite::{Case, Doubt, Status, Suite};
use crate::syntax::Family;

/// A line number in a test's name, as in `(line 12)` or `a_spec.rb:12`.
static LINE: LazyLock<Regex> = LazyLock::new(|| pattern(r" \(line \d+\)|(/[\w-]+\.[a-z]+)(?::\d+)+"));

/// One `<testcase>`, as it was written.
#[derive(Debug, Default)]
pub(super) struct Testcase {
    /// The names of the suites around it, outermost first.
    pub suites: Vec<String>,
    pub classname: String,
    pub name: String,
    pub file: Option<String>,
    pub status: Status,
    /// The `type` of its failure.
    pub kind: String,
    pub message: String,
    pub stdout: Option<String>,
    pub flaky: bool,
}

/// The results of any command that writes JUnit to `$PAWL_JUNIT`.
pub(super) fn any(left: &Left) -> Result<Suite, Doubt> {
    read(left, |test| {
        let group = match test.classname.trim() {
            "" | "test" => test.suites.iter().map(|suite| left.tree.relative(suite)).collect(),
            classname => vec![classname],
        };
        let name = left.tree.relative(test.name.trim());
        let parts =
            Vec::from_iter(group.into_iter().filter(|group| !["", name].contains(group)).chain([name]));
        let mut case = test.case(LINE.replace_all(&parts.join("::"), "$1").into_owned(), left.tree);
        case.file = case.file.or_else(|| left.tree.has(&test.classname).then(|| test.classname.clone()));
        case
    })
}

/// The suite in a report, with each test named by `case`.
pub(super) fn read(left: &Left, case: impl FnMut(&Testcase) -> Case) -> Result<Suite, Doubt> {
    read_into(left, case, Suite::from_iter)
}

/// The same, for a runner whose results do not become a suite just as they are.
pub(super) fn read_into(
    left: &Left,
    mut case: impl FnMut(&Testcase) -> Case,
    gather: impl FnOnce(Vec<Case>) -> Suite,
) -> Result<Suite, Doubt> {
    let (mut cases, mut partial, mut left_early) = (Vec::new(), false, None);
    let take = |test: Testcase| {
        partial |= test.message.contains("\npanic: ");
        cases.push(case(&test));
        if left_early.is_none() && test.left_early() {
            left_early = Some(Doubt::LeftEarly(test.name));
        }
    };
    parse(left.report.ok_or(Doubt::NoReport)?, take).map_err(Doubt::Unreadable)?;
    let mut suite = gather(cases);
    (suite.partial, suite.doubt) = (partial, left_early);
    Ok(suite)
}

impl Testcase {
    /// Its result under that name, with what runners pass off as an ordinary result put right.
    pub(super) fn case(&self, name: String, tree: &Folder) -> Case {
        let (status, message) = match self.status {
            Status::Failed if self.did_not_load() => (Status::Errored, self.message.as_str()),
            Status::Passed if self.left_early() || self.is_node_file() => (Status::Skipped, ""),
            Status::Passed | Status::Skipped => (self.status, ""),
            Status::Failed | Status::Errored => (self.status, self.message.as_str()),
        };
        let file = self.file.as_ref().and_then(|file| tree.find(file));
        Case { name, status, file, target: None, message: message.into(), flaky: self.flaky }
    }

    /// Node reports a file as a test when the file declared none, or did not get as far.
    pub(super) fn is_node_file(&self) -> bool {
        self.classname == "test" && self.suites.is_empty() && is_script(&self.name)
    }

    fn did_not_load(&self) -> bool {
        self.is_node_file()
            || self.kind == "hookFailed"
            || self.name == self.classname && is_script(&self.name)
            || self.name == "(unhandled error)"
            || self.classname == "Test suite failed to run"
            || self.name == "TestMain" && self.classname.is_empty()
    }

    /// Whether Rust's test harness started it and never finished.
    fn left_early(&self) -> bool {
        let unfinished =
            |out: &String| out.trim_start().starts_with("running 1 test") && !out.contains("test result: ");
        self.status == Status::Passed && self.stdout.as_ref().is_some_and(unfinished)
    }

    fn open(element: &BytesStart, suites: &[String]) -> Result<Self, String> {
        let disabled = matches!(attribute(element, "status")?.as_str(), "disabled" | "notrun" | "skipped")
            || attribute(element, "disabled")? == "true";
        Ok(Self {
            suites: suites.to_vec(),
            classname: attribute(element, "classname")?,
            name: attribute(element, "name")?,
            file: Some(attribute(element, "file")?).filter(|file| !file.is_empty()),
            status: if disabled { Status::Skipped } else { Status::Passed },
            ..Self::default()
        })
    }

    /// Takes in a child element, whose text is `body`.
    fn absorb(&mut self, element: &BytesStart, body: String) -> Result<(), String> {
        let excused = self.kind == "todo";
        match element.local_name().into_inner() {
            tag @ ("failure" | "error") if !excused => {
                // A test that fails and then errs while it is torn down has still failed.
                self.status = if tag == "failure" || self.status == Status::Failed {
                    Status::Failed
                } else {
                    Status::Errored
                };
                self.kind = attribute(element, "type")?;
                self.message += &if body.trim().is_empty() { attribute(element, "message")? } else { body };
                self.message.push('\n');
            }
            "skipped" if !self.status.is_failing() => {
                (self.status, self.kind) = (Status::Skipped, attribute(element, "type")?);
            }
            "flakyFailure" | "flakyError" => self.flaky = true,
            "system-out" => self.stdout = Some(body),
            _ => {}
        }
        Ok(())
    }
}

fn is_script(name: &str) -> bool {
    Family::of(name) == Some(Family::Script) && (name.contains('/') || !name.contains(' '))
}

/// Deeper than any real report nests its suites.
const MAX_DEPTH: usize = 64;

/// Hands over each test in a report.
pub(super) fn parse(xml: &str, mut take: impl FnMut(Testcase)) -> Result<(), String> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    let (mut suites, mut open) = (Vec::new(), Vec::<BytesStart>::new());
    // The test that is open, and how many elements were open around it.
    let mut current: Option<(Testcase, usize)> = None;
    let (mut body, mut is_junit) = (String::new(), false);
    // Each test carries the names of its suites, so a short report could fill the memory.
    let mut carried = 0;
    loop {
        match reader.read_event().map_err(|error| error.to_string())? {
            Event::Start(_) if open.len() == MAX_DEPTH => return Err("it is nested too deeply".into()),
            Event::Start(element) => {
                let tag = element.local_name().into_inner();
                is_junit |= matches!(tag, "testsuites" | "testsuite");
                match tag {
                    "testcase" if current.is_some() => return Err("one test lies inside another".into()),
                    "testcase" if carried > REPORT_LIMIT => {
                        return Err("the names of its tests are too long".into());
                    }
                    "testcase" => {
                        carried += suites.iter().map(String::len).sum::<usize>();
                        current = Some((Testcase::open(&element, &suites)?, open.len()));
                    }
                    "testsuite" => suites.push(attribute(&element, "name")?),
                    _ => {}
                }
                body.clear();
                open.push(element);
            }
            Event::End(_) => {
                let element = open.pop().ok_or("an element is closed twice")?;
                match &mut current {
                    Some((_, depth)) if *depth == open.len() => {
                        current.take().into_iter().for_each(|(test, _)| take(test))
                    }
                    Some((test, depth)) if *depth + 1 == open.len() => {
                        test.absorb(&element, std::mem::take(&mut body))?
                    }
                    _ if element.local_name().into_inner() == "testsuite" => drop(suites.pop()),
                    _ => {}
                }
            }
            Event::Text(text) => body += &text.xml10_content(),
            Event::CData(text) => body += &text.xml10_content(),
            Event::GeneralRef(entity) => match entity.resolve_char_ref() {
                Ok(Some(character)) => body.push(character),
                _ => body += resolve_xml_entity(&entity).unwrap_or_default(),
            },
            Event::Eof if !open.is_empty() => return Err("it is cut off".into()),
            Event::Eof if is_junit => return Ok(()),
            Event::Eof => return Err("it is not JUnit XML".into()),
            _ => {}
        }
    }
}

/// The value of an attribute, or nothing.
fn attribute(element: &BytesStart, name: &str) -> Result<String, String> {
    let Some(found) = element.try_get_attribute(name).map_err(|error| error.to_string())? else {
        return Ok(String::new());
    };
    Ok(found.normalized_value(XmlVersion::Implicit1_0).map_err(|error| error.to_string())?.into_owned())
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub(in crate::runners) fn parse(xml: &str) -> Result<Vec<Testcase>, String> {
        let mut tests = Vec::new();
        super::parse(xml, |test| tests.push(test)).map(|()| tests)
    }

    fn statuses(cases: &str) -> Vec<Status> {
        let xml = format!("\u{feff}<?xml version=\"1.0\"?>\r\n<testsuite>{cases}</testsuite>\r\n");
        parse(&xml).unwrap().iter().map(|test| test.status).collect()
    }

    #[test]
    fn the_worst_word_on_a_test_counts() {
        let cases = r#"<testcase name="a" status="disabled"/>
            <testcase name="b"><skipped/><failure/></testcase>
            <testcase name="c"><failure/><error/></testcase>
            <testcase name="d"><skipped type="todo"/><failure/></testcase>
            <testcase name="e"><system-out><![CDATA[<failure/>]]></system-out></testcase>"#;
        let expected = [Status::Skipped, Status::Failed, Status::Failed, Status::Skipped, Status::Passed];
        assert_eq!(statuses(cases), expected);
    }

    #[test]
    fn a_name_loses_its_line_numbers_and_no_others() {
        let report = r#"<testsuite><testcase name="at ./spec/a_spec.rb:12"/><testcase name="add (line 5)"/>
            <testcase name="parses 12:30"/></testsuite>"#;
        let suite = any(&Left { report: Some(report), output: "", tree: &Folder::default() }).unwrap();
        assert_eq!(
            Vec::from_iter(suite.cases().map(|case| &case.name)),
            ["add", "at ./spec/a_spec.rb", "parses 12:30"]
        );
    }

    #[test]
    fn no_beginning_of_a_report_can_be_read() {
        let xml = r#"<testsuites><testsuite><testcase name="a"/><testcase name="b"><failure>1 &lt; 2</failure></testcase></testsuite></testsuites>"#;
        assert_eq!(parse(xml).unwrap()[1].message, "1 < 2\n");
        for end in 0..xml.len() {
            assert!(parse(&xml[..end]).is_err(), "{}", &xml[..end]);
        }
        assert!(parse("<html/>").is_err());
        assert!(parse(&"<testsuite>".repeat(100_000)).is_err());
    }

    #[test]
    fn a_small_report_cannot_name_more_than_a_large_one_could() {
        let xml =
            format!("<testsuite name='{}'>{}</testsuite>", "x".repeat(1 << 20), "<testcase/>".repeat(300));
        assert_eq!(super::parse(&xml, drop), Err("the names of its tests are too long".into()));
    }
}
