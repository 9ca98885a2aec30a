//! Finds workflows: by path, or by name in the project, then the user's folder, then the built-ins.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use pawl_graph::{Checked, Defects, File, Library, Missing, Signature, suggest, yaml};
use schemars::JsonSchema;
use serde::Serialize;

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/workflows");
/// Starts the name of a built-in's file.
pub(crate) const BUILT_IN_PREFIX: &str = "built-in:";
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
const SCENARIOS: &str = ".test.yaml";

/// The workflows that can be named from one working folder.
#[derive(Clone, Debug)]
pub struct Workflows {
    cwd: PathBuf,
    /// The root of the repository, or outside one the working folder.
    project: PathBuf,
    user: PathBuf,
    /// Those beyond the language's own.
    actions: BTreeMap<String, Signature>,
}

/// Where a workflow was found. An earlier origin hides a later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    Project,
    User,
    BuiltIn,
}

impl std::fmt::Display for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Project => "project",
            Self::User => "yours",
            Self::BuiltIn => "built-in",
        })
    }
}

impl Workflows {
    /// The workflows as seen from `cwd`, given the folder of the user's own.
    pub fn new(cwd: &Path, user: PathBuf) -> Self {
        let cwd = cwd.canonicalize().unwrap_or_else(|_| cwd.to_owned());
        let project = cwd.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&cwd).to_owned();
        Self { cwd, project, user, actions: pawl_steps::signatures() }
    }

    pub(crate) fn with_actions(self, actions: BTreeMap<String, Signature>) -> Self {
        Self { actions, ..self }
    }

    /// Finds a workflow by name or path, and checks it.
    pub fn check(&self, name: &str) -> Result<Checked, Defects> {
        pawl_graph::check(name, self)
    }

    /// The file of the workflow with this name. It takes no path, so a remote caller can read no other file.
    pub fn by_name(&self, name: &str) -> Result<File, Missing> {
        if is_path(name) { Err(self.no_workflow(name, false)) } else { self.workflow(name, None) }
    }

    /// Checks text as if it stood in the place of the workflow `name`, or else were saved under that name.
    pub fn check_text(&self, name: &str, text: &str) -> Result<Checked, Defects> {
        let unsaved = |_| self.name_of(&self.folder().join(format!("{}.yaml", name.replace('/', "-"))));
        let file =
            File { name: self.by_name(name).map_or_else(unsaved, |file| file.name), text: text.to_owned() };
        pawl_graph::check(name, &Unsaved { file, saved: self })
    }

    /// Every name that finds a workflow, and where it finds it.
    pub fn names(&self) -> BTreeMap<String, Origin> {
        let places = [
            (Origin::BuiltIn, BUILT_IN.files().map(|file| file.path().to_owned()).collect()),
            (Origin::User, files_in(&self.user)),
            (Origin::Project, files_in(&self.folder())),
        ];
        let mut names = BTreeMap::new();
        for (origin, paths) in places {
            let stems =
                paths.iter().filter(|path| has_extension(path)).filter_map(|path| path.file_stem()?.to_str());
            let stems = stems.filter(|stem| !stem.ends_with(".test") && !stem.starts_with('.'));
            names.extend(stems.map(|stem| (stem.to_owned(), origin)));
        }
        names
    }

    /// The scenarios that lie beside the workflow in this file, if it has any.
    pub fn scenarios(&self, file: &str) -> Result<Option<File>, Missing> {
        let name = format!("{}{SCENARIOS}", Path::new(file).with_extension("").display());
        let path = self.cwd.join(&name);
        match name.strip_prefix(BUILT_IN_PREFIX) {
            Some(name) => Ok(built_in(name)),
            None => path.exists().then(|| self.read(&path)).transpose(),
        }
    }

    /// A file of scenarios in the project that lies beside no workflow, and so would never be played.
    pub fn stray_scenarios(&self) -> Option<String> {
        let is_stray = |path: &&PathBuf| {
            let stem = path.file_name().and_then(|name| name.to_str()?.strip_suffix(SCENARIOS));
            stem.is_some_and(|stem| !stem.starts_with('.') && named(&self.folder(), stem).is_none())
        };
        files_in(&self.folder()).iter().filter(is_stray).min().map(|path| self.name_of(path))
    }

    /// The workflow that is meant where a file of scenarios is named in its place.
    pub fn subject_of(&self, name: &str) -> String {
        let subject = name.strip_suffix(SCENARIOS).and_then(|stem| named(&self.cwd, stem));
        subject.map_or_else(|| name.to_owned(), |path| self.name_of(&path))
    }

    /// Copies a built-in and its scenarios into the project, where they take its place. It overwrites nothing.
    pub fn copy(&self, name: &str) -> Result<Vec<String>, Missing> {
        let Some(workflow) = BUILT_IN.get_file(format!("{name}.yaml")).filter(|_| !name.contains('.')) else {
            let names = BUILT_IN.files().filter_map(|file| file.path().to_str()?.strip_suffix(".yaml"));
            let help = suggest(name, names.filter(|name| !name.contains('.')));
            return Err(Missing { message: format!("there is no built-in workflow `{name}`"), help });
        };
        let files = [Some(workflow), BUILT_IN.get_file(format!("{name}{SCENARIOS}"))];
        let copies: Vec<_> =
            files.into_iter().flatten().map(|file| (self.folder().join(file.path()), file)).collect();
        let mut taken = copies.iter().map(|(path, _)| path.clone()).chain(named(&self.folder(), name));
        if let Some(path) = taken.find(|path| path.exists()) {
            let message = format!("{} already exists", self.name_of(&path));
            return Err(Missing { message, help: "move it away to take a fresh copy".to_owned() });
        }
        let write = |(path, file): &(PathBuf, &include_dir::File)| {
            let written = fs::create_dir_all(self.folder())
                .and_then(|()| fs::File::create_new(path)?.write_all(file.contents()));
            written.map(|()| self.name_of(path)).map_err(|cause| self.failed("write", path, &cause))
        };
        copies.iter().map(write).collect()
    }

    fn folder(&self) -> PathBuf {
        self.project.join(".pawl/workflows")
    }

    /// The folder of the file with this name, unless it is a built-in.
    fn beside(&self, file: &str) -> Option<PathBuf> {
        self.cwd.join(file).parent().filter(|_| !file.starts_with(BUILT_IN_PREFIX)).map(Path::to_owned)
    }

    /// The one name of a file, however it was reached: short if it lies below the working folder.
    fn name_of(&self, path: &Path) -> String {
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        path.strip_prefix(&self.cwd).unwrap_or(&path).display().to_string()
    }

    fn read(&self, path: &Path) -> Result<File, Missing> {
        let mut bytes = Vec::new();
        let read = fs::File::open(path)
            .and_then(|file| file.take(yaml::MAX_FILE as u64 + 1).read_to_end(&mut bytes));
        let name = self.name_of(path);
        if read.map_err(|cause| self.failed("read", path, &cause))? > yaml::MAX_FILE {
            let message = format!("{name} is larger than the limit of 1 MiB");
            return Err(Missing { message, help: "split it into several files".to_owned() });
        }
        match String::from_utf8(bytes) {
            Ok(text) => Ok(File { name, text }),
            Err(_) => Err(Missing {
                message: format!("{name} is not UTF-8 text"),
                help: "save it as UTF-8".to_owned(),
            }),
        }
    }

    fn no_workflow(&self, name: &str, is_typed: bool) -> Missing {
        Missing {
            message: format!("there is no workflow `{name}`"),
            help: match named(&self.cwd, name).filter(|_| is_typed) {
                Some(path) => format!("did you mean the file `{}`?", self.name_of(&path)),
                None => suggest(name, self.names().keys()),
            },
        }
    }

    fn failed(&self, verb: &str, path: &Path, cause: &io::Error) -> Missing {
        let name = self.name_of(path);
        match cause.kind() {
            io::ErrorKind::NotFound => Missing {
                message: format!("there is no file {name}"),
                help: "check the path; one inside a workflow starts from that workflow's folder".to_owned(),
            },
            _ => Missing {
                message: format!("cannot {verb} {name}: {cause}"),
                help: "check the path and its permissions".to_owned(),
            },
        }
    }
}

impl Library for Workflows {
    /// A `use` looks beside its own file first, so that a folder of workflows works wherever it lies.
    fn workflow(&self, name: &str, from: Option<&str>) -> Result<File, Missing> {
        let beside = from.and_then(|from| self.beside(from));
        if is_path(name) {
            return self.read(&beside.as_ref().unwrap_or(&self.cwd).join(name));
        }
        let folders = beside.into_iter().chain([self.folder(), self.user.clone()]);
        if let Some(path) = folders.into_iter().find_map(|folder| named(&folder, name)) {
            return self.read(&path);
        }
        built_in(&format!("{name}.yaml")).ok_or_else(|| self.no_workflow(name, from.is_none()))
    }

    /// A prompt goes to a model, so a repository's workflow must not be able to name the user's other files.
    fn prompt(&self, path: &str, from: &str) -> Result<File, Missing> {
        let folder = self.beside(from).unwrap_or_else(|| self.folder());
        let path = folder.join(path);
        let path = path.canonicalize().map_err(|cause| self.failed("read", &path, &cause))?;
        let root = if folder.starts_with(&self.project) { &self.project } else { &folder };
        if !path.strip_prefix(root).is_ok_and(|inside| inside.iter().all(|part| part != ".git"))
            || !path.is_file()
        {
            return Err(Missing {
                message: format!("{} is not a file of this workflow's project", self.name_of(&path)),
                help: "keep a prompt beside its workflow, or elsewhere in the same repository".to_owned(),
            });
        }
        self.read(&path)
    }

    fn actions(&self) -> &BTreeMap<String, Signature> {
        &self.actions
    }
}

/// The saved workflows, with one that is being edited as the root.
struct Unsaved<'a> {
    file: File,
    saved: &'a Workflows,
}

impl Library for Unsaved<'_> {
    fn workflow(&self, name: &str, from: Option<&str>) -> Result<File, Missing> {
        match from {
            None => Ok(self.file.clone()),
            // Defects quote the file, so this text may name no other files than a prompt may.
            Some(from) if from == self.file.name && is_path(name) => self.saved.prompt(name, from),
            Some(_) => self.saved.workflow(name, from),
        }
    }

    fn prompt(&self, path: &str, from: &str) -> Result<File, Missing> {
        self.saved.prompt(path, from)
    }

    fn actions(&self) -> &BTreeMap<String, Signature> {
        self.saved.actions()
    }
}

fn is_path(name: &str) -> bool {
    name.contains('/') || has_extension(Path::new(name))
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| path.is_file()).collect()
}

fn has_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension == *known))
}

fn named(folder: &Path, name: &str) -> Option<PathBuf> {
    EXTENSIONS.iter().map(|extension| folder.join(format!("{name}.{extension}"))).find(|path| path.is_file())
}

fn built_in(name: &str) -> Option<File> {
    let text = BUILT_IN.get_file(name)?.contents_utf8()?.to_owned();
    Some(File { name: format!("{BUILT_IN_PREFIX}{name}"), text })
}
