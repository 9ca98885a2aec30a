//! Gives approved work to the user. Only this and `notes` write to their repository.
//!
//! Every step can be repeated after a crash, and then does nothing twice.

use pawl_evidence::{Oid, Rev};
use pawl_sandbox::Cancel;
use serde::{Deserialize, Serialize};

use super::command::text;
use super::import::{IMPORTS, fetch};
use super::objects::NewCommit;
use super::{Repo, Workspace};
use crate::Error;

/// One commit to deliver.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Task {
    /// All the code, once this task is done.
    pub tree: Oid,
    pub message: String,
}

/// Commits that are ready to be given to the user.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delivery {
    /// The commit that the run started from.
    pub start: Oid,
    pub tip: Rev,
}

/// What came of moving the user's own branch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Forward {
    Done,
    /// Nothing was changed, for this reason.
    Refused(String),
}

/// A pull request to open.
#[derive(Clone, Copy, Debug)]
pub struct PullRequest<'a> {
    pub branch: &'a str,
    /// The commit that the work grew from.
    pub start: &'a Oid,
    /// The branch that the user was on.
    pub own_branch: Option<&'a str>,
    pub title: &'a str,
    pub body: &'a str,
}

impl Workspace {
    /// Writes one commit for each task, by the user, on the commit from which `head` grew.
    pub fn compose(&self, head: &Rev, tasks: &[Task]) -> Result<Delivery, Error> {
        let own = [
            "log",
            "--first-parent",
            "--format=%P",
            head.commit.as_str(),
            "--not",
            &format!("--glob={IMPORTS}"),
        ];
        let parents = self.mirror.git().args(own).line()?;
        let start = parents.lines().last().map_or(head.commit.clone(), |parent| Oid(parent.into()));
        let mut tree = self.mirror.find(&format!("{start}^{{tree}}"))?;
        let author = self.repo.author()?;
        let mut commits: Vec<NewCommit<'_>> = Vec::new();
        for task in tasks.iter().filter(|task| tree.replace(task.tree.clone()).as_ref() != Some(&task.tree)) {
            let parent = commits.is_empty().then_some(&start);
            commits.push(NewCommit {
                parent,
                tree: Some(&task.tree),
                edits: &[],
                author: &author,
                message: &task.message,
            });
        }
        let unchanged = || Rev { commit: start.clone(), tree: head.tree.clone() };
        let tip = self.mirror.write(&commits)?.pop().unwrap_or_else(unchanged);
        Ok(Delivery { start, tip })
    }

    /// Copies a delivery's objects into the user's repository, where nothing refers to them yet.
    pub fn send(&self, delivery: &Delivery) -> Result<(), Error> {
        let tip = &delivery.tip.commit;
        self.mirror.give_large_files(&self.repo, &delivery.tip)?;
        let fetch = || fetch(self.repo.git().set("core.fsyncMethod=batch"), &self.mirror.git_dir);
        fetch().args([tip.as_str()]).run()?;
        // Where the repository has lost the run's history since, git has left a gap in it and exited with 0.
        // Only then may it be cut short, since the option would also cut one that is whole.
        let is_whole = || self.repo.git().args(["rev-list", "--quiet", tip.as_str(), "--not", "--all"]).run();
        is_whole()
            .or_else(|_| fetch().args(["--update-shallow", tip.as_str()]).run().and_then(|()| is_whole()))
    }
}

impl Repo {
    /// The first of `wanted`, `wanted-2` and so on that no branch has, here or on a remote.
    pub fn free_branch(&self, wanted: &str) -> Result<String, Error> {
        let checked = self.git().args(["check-ref-format", "--branch", wanted]).answer()?;
        if checked.as_deref() != Some(wanted) {
            return Err(Error::BadBranch(wanted.into()));
        }
        let refs =
            self.git().args(["for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes"]).line()?;
        let taken: Vec<&str> = refs
            .lines()
            .filter_map(|name| name.strip_prefix("refs/heads/").or_else(|| name.splitn(4, '/').nth(3)))
            .collect();
        let is_inside =
            |inner: &str, outer: &str| inner.strip_prefix(outer).is_some_and(|rest| rest.starts_with('/'));
        // Git has no room for `pawl/x` beside a branch called `pawl`.
        let stem = if taken.iter().any(|name| is_inside(wanted, name)) {
            wanted.replace('/', "-")
        } else {
            wanted.into()
        };
        let mut candidate = stem.clone();
        for number in 2.. {
            if !taken.iter().any(|name| name.eq_ignore_ascii_case(&candidate) || is_inside(name, &candidate))
            {
                break;
            }
            candidate = format!("{stem}-{number}");
        }
        Ok(candidate)
    }

    /// Makes a branch at `commit`. False if the name belongs to other work, which is never moved.
    pub fn create_branch(&self, name: &str, commit: &Oid) -> Result<bool, Error> {
        let name = format!("refs/heads/{name}");
        let made = self.git().args(["update-ref", "-m", "pawl: apply", &name, commit.as_str(), ""]).run();
        match made {
            Ok(()) => Ok(true),
            Err(_) if self.resolve(&name).is_ok() => self.contains(&name, commit),
            Err(error) => Err(error),
        }
    }

    /// Moves the checked-out branch, which must be `branch`, to a delivery. No file of the user's is lost.
    pub fn fast_forward(&self, branch: Option<&str>, delivery: &Delivery) -> Result<Forward, Error> {
        let tip = &delivery.tip.commit;
        let Some(branch) = branch else {
            return Ok(Forward::Refused("the run did not start on a branch".into()));
        };
        if self.contains(&format!("refs/heads/{branch}"), tip)? {
            return Ok(Forward::Done);
        }
        if self.branch()?.as_deref() != Some(branch) {
            return Ok(Forward::Refused(format!("`{branch}` is no longer checked out")));
        }
        if self.resolve("HEAD")?.commit != delivery.start {
            return Ok(Forward::Refused(format!(
                "`{branch}` is not at the commit that the run started from"
            )));
        }
        let careful =
            ["--ff-only", "--no-overwrite-ignore", "--no-autostash", "--no-squash", "--no-verify-signatures"];
        let output = self.git().args(["merge", "--quiet"]).args(careful).args([tip.as_str()]).output()?;
        let complaint = text(&output.stderr);
        let files: Vec<&str> = complaint.lines().filter_map(|line| line.strip_prefix('\t')).collect();
        Ok(match (output.status.success(), &files[..]) {
            (true, _) => Forward::Done,
            (false, []) => Forward::Refused(complaint.lines().next().unwrap_or_default().into()),
            (false, files) => Forward::Refused(format!("it would overwrite your {}", files.join(", "))),
        })
    }

    /// The remote that new branches go to.
    pub fn remote(&self) -> Result<String, Error> {
        let preferred = self.git().args(["config", "remote.pushDefault"]).answer()?;
        let remotes = self.git().args(["remote"]).line()?;
        let usual = remotes.lines().find(|name| *name == "origin").or_else(|| remotes.lines().next());
        preferred.or(usual.map(String::from)).ok_or(Error::NoRemote)
    }

    /// Pushes a branch and opens a pull request for it, unless it has one. Returns its address.
    pub fn open_pull_request(&self, request: PullRequest<'_>, cancel: &Cancel) -> Result<String, Error> {
        let PullRequest { branch, start, own_branch, title, body } = request;
        let remote = self.remote()?;
        let refspec = format!("refs/heads/{branch}:refs/heads/{branch}");
        self.online(&["git", "push", "--quiet", "--", &remote, &refspec], "", cancel)?;
        let open = self.online(&["gh", "pr", "list", "--head", branch, "--json", "url"], "", cancel)?;
        let open: serde_json::Value = serde_json::from_str(&open).unwrap_or_default();
        if let Some(address) = open[0]["url"].as_str() {
            return Ok(address.into());
        }
        let mut create = vec!["gh", "pr", "create", "--head", branch, "--title", title, "--body-file", "-"];
        let base = self.base_on(&remote, start, own_branch)?;
        create.extend(base.as_deref().into_iter().flat_map(|base| ["--base", base]));
        Ok(self.online(&create, body, cancel)?.lines().last().unwrap_or_default().into())
    }

    /// The branch of `remote` that work on `start` belongs in. None leaves it to the repository's default.
    fn base_on(&self, remote: &str, start: &Oid, own: Option<&str>) -> Result<Option<String>, Error> {
        if let Some(own) = own
            && self.resolve(&format!("refs/remotes/{remote}/{own}")).is_ok()
            && self.contains(&format!("refs/heads/{own}"), start)?
        {
            return Ok(Some(own.into()));
        }
        let there = ["for-each-ref", "--format=%(refname:lstrip=3)", "--points-at", start.as_str()];
        let there = self.git().args(there).args([format!("refs/remotes/{remote}")]).line()?;
        Ok(Some(there).filter(|there| there.lines().count() == 1 && there != "HEAD"))
    }
}
