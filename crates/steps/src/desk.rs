//! The folder in which a node's processes work, and the jail around it.

use std::{env, fs};

use pawl_code::Checkout;
use pawl_sandbox::{Jail, Scratch};

use crate::{Context, Error};

/// A place to work. It is given back, or removed, when it is dropped.
pub(crate) enum Desk<'a> {
    Checkout(Box<Checkout<'a>>),
    /// For a node that has no code.
    Empty {
        jail: Box<Jail>,
        _folder: Scratch,
    },
}

impl Desk<'_> {
    pub(crate) fn empty(cx: &Context) -> Result<Self, Error> {
        let make = || {
            let folder = Scratch::new()?;
            fs::create_dir(folder.path().join("work"))?;
            Ok(folder)
        };
        let folder = make().map_err(|error: std::io::Error| {
            Error::configuration(format!("cannot make a folder in {}: {error}", env::temp_dir().display()))
        })?;
        let mut jail = Jail::new(cx.setup.backend(), folder.path().join("work"), folder.path().join("home"));
        let folders = &cx.steps.folders;
        jail.hide.extend([&folders.state, &folders.cache].into_iter().chain(&cx.setup.repository).cloned());
        Ok(Self::Empty { jail: Box::new(jail), _folder: folder })
    }

    /// The jail for a process that works here. In it, `$PAWL_BIN` is the running `pawl`.
    pub(crate) fn jail(&self, read_only: bool) -> Jail {
        let mut jail = match self {
            Self::Checkout(checkout) => checkout.jail(),
            Self::Empty { jail, .. } => Jail::clone(jail),
        };
        jail.read_only = read_only;
        if let Some(pawl) =
            env::current_exe().ok().filter(|path| path.file_stem().is_some_and(|name| name == "pawl"))
        {
            jail.env.insert("PAWL_BIN".into(), pawl.to_string_lossy().into());
            jail.read.push(pawl);
        }
        jail
    }
}
