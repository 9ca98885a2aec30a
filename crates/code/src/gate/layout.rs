//! What a path alone says about a file: a test, harness, instructions, or protected.

use std::sync::LazyLock;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::Project;
use crate::syntax::{Family, listed};
use crate::tree::{ancestors, split};

/// Where runners find tests. A project's `tests` takes the place of these.
const TESTS: &str = "tests/ test/ __tests__/ e2e/ test_*.py *_test.py tests.py *.{test,spec,test-d}.* \
    *{_test,_spec,-test}.{js,jsx,ts,tsx,mjs,cjs,mts,cts,rb,exs} test-*.{js,mjs,cjs,ts} test.{js,mjs,cjs,ts} \
    test{,_,-}{[uU]til,[hH]elper,[sS]upport}{,s}/ test{,_,-}{[uU]til,[hH]elper,[sS]upport}{,s}.*";

/// What belongs to tests under any layout.
const TEST_SUPPORT: &str = "*_test.go testdata/ test-data/ test_data/ __snapshots__/ __fixtures__/ __mocks__/ \
    *.snap *.snap.new *.snapshot *.ambr *.golden proptest-regressions/ *.proptest-regressions";

/// Folders of test data, unless they are modules of the product.
const FIXTURES: &str = "fixtures snapshots golden cassettes";

/// Files that exist to configure, extend or replace a runner, a linter or a type checker.
const HARNESS: &str = "conftest.py {,.}pytest.{ini,toml} tox.{ini,toml} noxfile.py .coveragerc {,.}ruff.toml {,.}mypy.ini \
    .flake8 {,.}pylintrc pyrightconfig.json ty.toml uv.toml .python-version {site,user}customize.py {site,user}customize/ \
    *.pth *.pyc *.dist-info/ *.egg-info/ site-packages/ .venv/ pyvenv.cfg \
    .cargo/ nextest.toml rust-toolchain{,.toml} {,.}clippy.toml {,.}rustfmt.toml insta.yaml \
    {vitest,jest}.{config,setup,workspace,projects}.* {vitest,jest}.*.config.* vitest.config.*.* \
    {vite,babel,eslint,prettier,playwright,stryker,ava}.config.* setupTests.* \
    .{eslintrc,babelrc,mocharc,prettierrc,nycrc,c8rc,oxlintrc,yarnrc}{,.*} .{eslint,prettier}ignore .swcrc biome.json{,c} \
    {ts,js}config.json tsconfig.*.json {,.}bunfig.toml node.config.json .npmrc .nvmrc .pnpmfile.{cjs,mjs} .pnp.* .yarn/ node_modules/ \
    .env.test{,.*} .golangci.{yml,yaml,toml,json} staticcheck.conf \
    .github/workflows/ .gitlab-ci.yml .circleci/ .pre-commit-config.yaml .gitattributes";

/// What agents read as instructions or settings.
const INSTRUCTIONS: &str = "{CLAUDE,AGENTS,AGENT,GEMINI,QWEN}{,.local,.override}.md .{claude,codex,agents,gemini,cursor,opencode,windsurf}/ \
    .{cursor,windsurf,cline}rules .clinerules/ .mcp.json opencode.json{,c} .github/copilot-instructions.md .github/instructions/";

/// A glob that cannot be read.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct BadGlob(#[from] globset::Error);

impl BadGlob {
    /// The next step.
    pub fn hint(&self) -> Option<String> {
        Some("Write a glob from the top of the repository, such as `docs/**` or `**/*.md`".into())
    }
}

/// Globs from the top of the repository. One that names a folder covers all that is in it.
#[derive(Clone, Debug, Default)]
pub struct Globs(GlobSet);

impl Globs {
    /// Compiles them.
    pub fn new(globs: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, BadGlob> {
        let mut set = GlobSetBuilder::new();
        for glob in globs {
            let glob = glob.as_ref().trim_start_matches("./").trim_matches('/');
            set.add(GlobBuilder::new(glob).literal_separator(true).empty_alternates(true).build()?);
        }
        Ok(Self(set.build()?))
    }

    /// Whether one of them names `path`, or a folder that holds it.
    pub fn cover(&self, path: &str) -> bool {
        self.0.is_match(path) || ancestors(path).any(|folder| !folder.is_empty() && self.0.is_match(folder))
    }
}

/// One of the lists above. Its names count at any depth, and one that ends in `/` is a folder.
fn anywhere(names: &str) -> GlobSet {
    let glob = |name: &str| {
        let glob = format!("**/{name}{}", if name.ends_with('/') { "**" } else { "" });
        GlobBuilder::new(&glob).literal_separator(true).empty_alternates(true).build()
    };
    let globs: Result<Vec<_>, _> = names.split_ascii_whitespace().map(glob).collect();
    globs.and_then(GlobSet::new).expect("the built-in globs are valid")
}

/// A project's rules about paths.
#[derive(Clone, Debug)]
pub struct Layout {
    tests: Option<Globs>,
    protect: Globs,
    /// Each declared command, as shell text, after the folder in which it runs.
    pub(super) commands: Vec<(String, String)>,
}

impl Layout {
    /// Reads a project's `tests`, `protect` and commands.
    pub fn new(project: &Project) -> Result<Self, BadGlob> {
        let commands = project.parts().flat_map(|part| {
            part.commands.iter().map(move |(_, command)| (part.root.to_owned(), command.to_string()))
        });
        Ok(Self {
            tests: (!project.tests.is_empty()).then(|| Globs::new(&project.tests)).transpose()?,
            protect: Globs::new(&project.protect)?,
            commands: commands.collect(),
        })
    }

    /// Whether no node may write `path`.
    pub fn is_protected(&self, path: &str) -> bool {
        self.protect.cover(path)
    }

    /// Whether `path` is a test, a snapshot or a fixture, by its name and place.
    pub fn is_test_file(&self, path: &str) -> bool {
        static USUAL: LazyLock<GlobSet> = LazyLock::new(|| anywhere(TESTS));
        static SUPPORT: LazyLock<GlobSet> = LazyLock::new(|| anywhere(TEST_SUPPORT));
        let within = |folders| split(path).0.split('/').any(|name| listed(folders, name));
        let by_convention = || {
            USUAL.is_match(path)
                || within(FIXTURES) && !(within("src") && Family::of(path).is_some())
                || within("spec") && (Family::of(path) == Some(Family::Script) || path.ends_with(".rb"))
        };
        SUPPORT.is_match(path) || self.tests.as_ref().map_or_else(by_convention, |globs| globs.cover(path))
    }
}

pub(crate) fn is_harness_file(path: &str) -> bool {
    static SET: LazyLock<GlobSet> = LazyLock::new(|| anywhere(HARNESS));
    SET.is_match(path)
}

/// Case is ignored, since a file system may ignore it too.
pub(super) fn is_instruction_file(path: &str) -> bool {
    static SET: LazyLock<GlobSet> = LazyLock::new(|| anywhere(&INSTRUCTIONS.to_lowercase()));
    let path = path.to_lowercase();
    // A link in place of one of the folders would bring in all that it points to.
    SET.is_match(&path) || SET.is_match(format!("{path}/_")) || path.split('/').next() == Some(".pawl")
}
