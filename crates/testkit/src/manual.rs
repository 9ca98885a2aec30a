//! The project's own Markdown, taken apart for the tests that hold it to the product.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

/// One page of the manual.
#[derive(Default)]
pub struct Page {
    pub path: PathBuf,
    pub blocks: Vec<Block>,
    /// The code between backticks.
    pub spans: Vec<String>,
    /// The targets of links and pictures.
    pub links: Vec<String>,
    /// What a link may name after `#`.
    pub anchors: Vec<String>,
}

/// A fenced block.
pub struct Block {
    pub language: String,
    pub text: String,
}

/// The pages at the top of the repository, and then those in `docs`.
pub fn pages() -> Vec<Page> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().expect("the repository");
    let entries = [root.clone(), root.join("docs")].map(|folder| fs::read_dir(folder).expect("a folder"));
    let mut paths: Vec<_> = entries.into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    paths.sort();
    paths.into_iter().map(Page::read).collect()
}

/// The page with this file name.
pub fn page(name: &str) -> Page {
    pages().into_iter().find(|page| page.name() == name).expect("there is such a page")
}

impl Page {
    /// Its file's name.
    pub fn name(&self) -> &str {
        self.path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }

    fn read(path: PathBuf) -> Self {
        let source = fs::read_to_string(&path).expect("a page is text");
        let mut page = Self { path, ..Self::default() };
        // The text since the last heading or block began.
        let mut text = String::new();
        for event in Parser::new_ext(&source, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor(&text)),
                Event::Start(Tag::CodeBlock(kind)) => {
                    let language =
                        if let CodeBlockKind::Fenced(name) = kind { name.into() } else { String::new() };
                    page.blocks.push(Block { language, text: String::new() });
                    text.clear();
                }
                Event::End(TagEnd::CodeBlock) => {
                    page.blocks.last_mut().expect("it began").text = std::mem::take(&mut text);
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into());
                }
                Event::Code(code) => {
                    text += &code;
                    page.spans.push(code.into());
                }
                Event::Text(more) => text += &more,
                _ => {}
            }
        }
        page
    }
}

impl Block {
    /// Each line that a reader would type, with what the block shows that it prints.
    pub fn typed(&self) -> Vec<(String, String)> {
        let text = format!("\n{}", self.text.replace("\\\n", "").replace("&&\n", "&&"));
        let shown: Vec<_> = match self.language.as_str() {
            "sh" => text.lines().filter(|line| !line.is_empty()).collect(),
            "console" => text.split("\n$ ").skip(1).collect(),
            _ => Vec::new(),
        };
        let parts = shown.into_iter().map(|shown| shown.split_once('\n').unwrap_or((shown, "")));
        parts.map(|(line, said)| (line.to_owned(), said.trim_end().to_owned())).collect()
    }
}

/// The arguments of each `pawl` in a line of shell, its own name first.
pub fn invocations(line: &str) -> Vec<Vec<String>> {
    let words = shlex::split(line).unwrap_or_else(|| panic!("`{line}` is not a line of shell"));
    let substituted = words.iter().filter_map(|word| word.split_once("$(")?.1.strip_suffix(')'));
    let commands = words.split(|word| ["&&", "||", "|", ">", ">>", "<", "&", "--"].contains(&word.as_str()));
    let own = commands.filter_map(|words| {
        let start = words.iter().position(|word| !word.contains('='))?;
        (words[start] == "pawl").then(|| words[start..].to_vec())
    });
    own.chain(substituted.flat_map(invocations)).collect()
}

/// A heading as GitHub links to it.
fn anchor(heading: &str) -> String {
    let kept = heading.chars().filter(|&c| c.is_alphanumeric() || " -_".contains(c));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}
