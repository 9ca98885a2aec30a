//! A warm checkout and snapshot of a 20,000-file repository, against git's own way to get the same.

use std::fs;
use std::path::Path;
use std::time::Instant;

use pawl_code::{Project, Purpose, Repo, Start, Workspace};
use pawl_sandbox::{Backend, Cancel};
use serde_json::json;

use crate::Figures;
use crate::scene::{Fallible, Scene};
use crate::timing::median;

const FILES: usize = 20_000;
const CHANGED: usize = 25;
const ROUNDS: usize = 7;

pub(crate) fn run() -> Figures {
    let scene = Scene::new()?;
    (0..FILES).try_for_each(|number| write(&scene.project(), number, 0))?;
    scene.commit()?;
    scene.git(&["gc", "--quiet"])?;

    let (home, cancel, began) = (scene.path("pawl"), Cancel::default(), Instant::now());
    let repo = Repo::discover(&scene.project())?;
    let workspace = Workspace::open(repo, &home, &home, Backend::detect()?, Project::default(), Vec::new())?;
    let base = workspace.start(Start::default())?.0.base;
    drop(workspace.checkout(&base, Purpose::Agent, &cancel)?);
    let cold = began.elapsed().as_secs_f64();

    let (mut pooled, mut plain) = (Vec::new(), Vec::new());
    for round in 1..=ROUNDS {
        let edit = |root: &Path| (0..CHANGED).try_for_each(|file| write(root, file * 797 + round, round));
        let began = Instant::now();
        let mut checkout = workspace.checkout(&base, Purpose::Agent, &cancel)?;
        edit(checkout.path())?;
        let rev = checkout.snapshot("Edit")?;
        pooled.push(began.elapsed().as_secs_f64());

        let (folder, began) = (format!("../worktree-{round}"), Instant::now());
        scene.git(&["worktree", "add", "--quiet", "--detach", &folder])?;
        edit(&scene.project().join(&folder))?;
        scene.git(&["-C", &folder, "add", "-A"])?;
        plain.push(began.elapsed().as_secs_f64());
        if scene.git(&["-C", &folder, "write-tree"])? != rev.tree.as_str() {
            return Err("the snapshot is not the tree that git made".into());
        }
    }
    let (pooled, plain) = (median(pooled), median(plain));
    Ok(
        json!({"files": FILES, "first_s": cold, "warm_s": pooled, "worktree_s": plain, "speedup": plain / pooled}),
    )
}

/// A file of 4 kB.
fn write(root: &Path, number: usize, version: usize) -> Fallible<()> {
    let folder = root.join(format!("package{}/module{}", number / 1000, number / 25 % 40));
    fs::create_dir_all(&folder)?;
    let lines =
        (0..100).map(|line| format!("value_{number:05}_{line:03} = compute({version:04}, {line:06})\n"));
    Ok(fs::write(folder.join(format!("file{number}.py")), lines.collect::<String>())?)
}
