//! What a workflow will ask of its surroundings, so that a run prepares that much and no more.

use std::collections::BTreeMap;

use pawl_graph::{Action, Kind, Program, Workflow};

use crate::{actions, model};

/// How much a workflow depends on a repository.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reliance {
    #[default]
    Unused,
    /// It uses what belongs to a repository, such as its rows, and none of its files.
    Named,
    /// It works in a checkout if there is one, and otherwise in an empty folder.
    Welcome,
    Needed,
}

/// What a workflow and all that it uses will ask for.
#[derive(Default)]
pub(crate) struct Demands<'a> {
    pub(crate) code: Reliance,
    /// Whether it runs the project's checks, and so needs their baseline.
    pub(crate) checks: bool,
    /// Each role, and whether it must serve a subagent.
    pub(crate) roles: BTreeMap<&'a str, bool>,
}

/// The roles that a workflow, or any that it uses, calls on.
pub fn roles_of(workflow: &Workflow) -> Vec<&str> {
    Demands::of(workflow).roles.into_keys().collect()
}

impl<'a> Demands<'a> {
    pub(crate) fn of(root: &'a Workflow) -> Self {
        let mut demands = Self::default();
        for (_, node) in root.all_nodes() {
            let code = demands.add(&node.kind);
            demands.code = demands.code.max(code);
            demands.checks |= node.writes().is_some_and(|writes| !writes.verify.is_empty());
        }
        demands
    }

    fn add(&mut self, kind: &'a Kind) -> Reliance {
        match kind {
            Kind::Model(model) => {
                for role in [Some(&model.role), model.escalate.as_ref()].into_iter().flatten() {
                    *self.roles.entry(role).or_default() |= model.subagent.is_some();
                }
                if model::is_validated(model) {
                    self.roles.entry(model::VALIDATOR).or_default();
                }
                match model {
                    _ if model::needs_code(model) => Reliance::Needed,
                    _ if model.agent => Reliance::Welcome,
                    _ => Reliance::Unused,
                }
            }
            Kind::Run(command) if command.writes.is_some() => Reliance::Needed,
            Kind::Run(command) if matches!(command.program, Program::Declared(_)) => Reliance::Needed,
            Kind::Run(_) => Reliance::Welcome,
            Kind::Do(node) => match &node.action {
                Action::Measure | Action::Check | Action::Mutate => {
                    self.checks = true;
                    Reliance::Needed
                }
                Action::Land | Action::Apply => Reliance::Needed,
                Action::Put | Action::Get => Reliance::Named,
                Action::Set => Reliance::Unused,
                Action::Custom(name) => actions::added(name).map_or(Reliance::Unused, |action| action.needs),
            },
            Kind::Gate(_) | Kind::Switch(_) | Kind::Use(_) => Reliance::Unused,
        }
    }
}
