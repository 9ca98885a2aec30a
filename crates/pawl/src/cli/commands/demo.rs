//! `pawl demo`

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use pawl_models::Roles;
use pawl_sandbox::Backend;

use super::Ending;
use super::run::Launch;
use crate::cli::follow::Follow;
use crate::cli::text::{Text, bold, caution, command};
use crate::cli::{Exit, Failure, Out, open};

/// `examples/todo`, through links with other names: a package leaves out any folder with a `Cargo.toml`.
const PROJECT: [(&str, &str); 5] = [
    (".gitignore", include_str!("../../../demo/ignore.txt")),
    ("Cargo.lock", include_str!("../../../demo/lock.toml")),
    ("Cargo.toml", include_str!("../../../demo/manifest.toml")),
    ("src/lib.rs", include_str!("../../../demo/lib.rs.txt")),
    ("tests/add.rs", include_str!("../../../demo/add.rs.txt")),
];

const SCRIPT: &str = include_str!("../../../demo/script.yaml");

const FIX: &str = "Implement List::complete";
const FEATURE: &str = "Implement List::complete and List::remove";

/// Watch pawl deliver a change to a small project. It needs no key
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pawl demo\n  pawl demo --feature\n  pawl demo todo --model claude-code")]
pub(crate) struct Args {
    /// A new or empty folder for the project [default: a temporary one]
    dir: Option<PathBuf>,
    /// Plan a feature, and deliver its two steps in parallel
    #[arg(long)]
    feature: bool,
    /// Use a real agent in place of the scripted answers
    #[arg(long, value_name = "[ROLE=]BINDING")]
    model: Vec<String>,
}

impl Args {
    pub(super) fn run(self, out: &Out) -> Ending {
        let (workflow, asked, gates): (_, _, &[_]) = match self.feature {
            true => ("feature", FEATURE, &["plan-approval", "sign-off"]),
            false => ("fix", FIX, &["sign-off"]),
        };
        let engine = open()?;
        let scratch = Scratch::make(self.dir)?;
        let folder = scratch.folder.clone();
        make_repository(&folder)?;
        let mut request = engine.request(engine.workflows(&folder).check(workflow)?);
        request.inputs.insert("request".into(), asked.into());
        request.options.cwd = folder.clone();

        out.note(
            Text::from("A to-do list in Rust, with two methods left unwritten, is now in ")
                + bold(folder.display()),
        );
        out.note(Text::from("The request: ") + bold(asked));
        let is_scripted = self.model.is_empty();
        // A replay from the journal would skip the refusal, which is what there is to see.
        let mut launch = Launch { fresh: true, model: self.model, ..Launch::default() };
        if is_scripted {
            request.options.roles = Roles::scripted(pawl_graph::yaml::from_str("script.yaml", SCRIPT)?);
            out.note("The model's answers are scripted, and the coder's first one cheats. Git, the sandbox, the tests and the store are real.");
            if let Err(error @ pawl_sandbox::Error::Unavailable(_)) = Backend::detect() {
                out.warn(caution(format!("The demo runs without a sandbox, since {error}")));
                launch.no_sandbox = true;
            }
        }
        if !out.is_interactive() {
            launch.answer = gates.iter().map(|&gate| (gate.into(), "approve".into())).collect();
            out.note("This is not a terminal, so the demo approves in advance.");
        }
        out.note("");

        let run = launch.start(&engine, request, out)?;
        scratch.keep();
        let exit = Follow::default().run(&engine, &run, out)?;
        if exit == Exit::Done {
            let shown = folder.to_string_lossy();
            let folder = shlex::try_quote(&shown).unwrap_or_default();
            out.line("");
            out.line(
                Text::from("See the commits:       ")
                    + command(format!("git -C {folder} log --patch --branches=pawl")),
            );
            if is_scripted {
                out.line(Text::from("Use a real agent:      ") + command("pawl demo --model claude-code"));
            }
            out.line(
                Text::from("In your own project:   ")
                    + command(format!("pawl run {workflow} \"what you want\"")),
            );
        }
        Ok(exit)
    }
}

/// An empty folder for the project. Unless it is kept, it is left as it was found, so that the demo can be tried again.
struct Scratch {
    folder: PathBuf,
    is_new: bool,
}

impl Scratch {
    fn make(chosen: Option<PathBuf>) -> Result<Self, Failure> {
        let Some(folder) = chosen else {
            let made = tempfile::Builder::new().prefix("pawl-demo-").tempdir();
            return Ok(Self { folder: made.map_err(unwritable(&env::temp_dir()))?.keep(), is_new: true });
        };
        let is_new = !folder.exists();
        fs::create_dir_all(&folder).map_err(unwritable(&folder))?;
        if fs::read_dir(&folder).map_err(unwritable(&folder))?.next().is_some() {
            let cause = format!("{} is not empty", folder.display());
            return Err(Failure::usage(cause).hint("Name a new folder, or none"));
        }
        Ok(Self { folder: folder.canonicalize().map_err(unwritable(&folder))?, is_new })
    }

    fn keep(self) {
        std::mem::forget(self);
    }
}

impl Drop for Scratch {
    /// It removes only what the demo wrote.
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(self.folder.join(".git"));
        for (name, _) in PROJECT {
            let _ = fs::remove_file(self.folder.join(name));
            if let Some((below, _)) = name.split_once('/') {
                let _ = fs::remove_dir(self.folder.join(below));
            }
        }
        if self.is_new {
            let _ = fs::remove_dir(&self.folder);
        }
    }
}

fn make_repository(folder: &Path) -> Result<(), Failure> {
    for (name, text) in PROJECT {
        let path = folder.join(name);
        let written =
            fs::create_dir_all(path.parent().unwrap_or(folder)).and_then(|()| fs::write(&path, text));
        written.map_err(unwritable(&path))?;
    }
    git(folder, &["init", "--quiet", "--template="])?;
    git(folder, &["add", "--all", "--force"])?;
    git(folder, &["commit", "--quiet", "--no-gpg-sign", "--message", "Start a to-do list"])
}

fn git(folder: &Path, arguments: &[&str]) -> Result<(), Failure> {
    let mut git = Command::new("git");
    let settings = ["core.hooksPath=/dev/null", "user.name=pawl demo", "user.email=demo@example.invalid"];
    git.current_dir(folder).args(settings.iter().flat_map(|setting| ["-c", setting])).args(arguments);
    // Inside a git hook these name another repository.
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        git.env_remove(name);
    }
    let output = git
        .output()
        .map_err(|error| Failure::usage(format!("cannot run git: {error}")).hint("Install git"))?;
    if output.status.success() {
        return Ok(());
    }
    Err(Failure::usage(format!(
        "`git {}` failed: {}",
        arguments.join(" "),
        String::from_utf8_lossy(&output.stderr).trim()
    )))
}

fn unwritable(path: &Path) -> impl FnOnce(io::Error) -> Failure + use<> {
    let path = path.display().to_string();
    move |error| {
        Failure::usage(format!("cannot write {path}: {error}")).hint("Name a folder that you can write")
    }
}
