//! What the tasks beneath a task mean for it. Prerequisites never form a cycle.

use crate::Stage;
use crate::task::{Claim, Task};

/// Says of each task what lies in its way. Each edge is looked at once, however often it is asked.
pub(crate) struct Obstacles<'a> {
    tasks: &'a [Task],
    known: Vec<Option<Option<usize>>>,
}

impl<'a> Obstacles<'a> {
    pub(crate) fn new(tasks: &'a [Task]) -> Self {
        Self { tasks, known: vec![None; tasks.len()] }
    }

    /// The first prerequisite that is not accepted, has been returned since the task was claimed, or
    /// has such a prerequisite itself.
    pub(crate) fn of(&mut self, index: usize) -> Option<usize> {
        if let Some(known) = self.known[index] {
            return known;
        }
        let (tasks, task) = (self.tasks, &self.tasks[index]);
        let found = task.prerequisites.iter().enumerate().find_map(|(place, &below)| {
            let same = |claim: &Claim| claim.built_on.get(place) == Some(&tasks[below].generation);
            let sound = tasks[below].stage == Stage::Completed && task.claim.as_ref().is_none_or(same);
            (!sound || self.of(below).is_some()).then_some(below)
        });
        self.known[index] = Some(found);
        found
    }

    /// Whether a worker could claim the task now.
    pub(crate) fn is_ready(&mut self, index: usize) -> bool {
        let task = &self.tasks[index];
        task.stage == Stage::Implement && task.claim.is_none() && self.of(index).is_none()
    }

    /// Whether the task's work rests on something that has been returned. Only a `return` cures that.
    pub(crate) fn is_stale(&mut self, index: usize) -> bool {
        self.tasks[index].claim.is_some() && self.of(index).is_some()
    }
}

/// The tasks that would lead from `index` back to itself, if it had these prerequisites.
pub(crate) fn cycle(tasks: &[Task], index: usize, prerequisites: &[usize]) -> Option<Vec<usize>> {
    let mut reached_from = vec![None; tasks.len()];
    let mut edges: Vec<_> = prerequisites.iter().map(|&below| (index, below)).collect();
    while let Some((from, to)) = edges.pop() {
        if to == index {
            let mut path: Vec<_> = std::iter::successors(Some(from), |&task| reached_from[task]).collect();
            path.reverse();
            path.push(index);
            return Some(path);
        }
        if reached_from[to].is_none() {
            reached_from[to] = Some(from);
            edges.extend(tasks[to].prerequisites.iter().map(|&below| (to, below)));
        }
    }
    None
}
