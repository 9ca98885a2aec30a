//! Shows a run as it happens: a line for each result and, on a terminal, a spinner for each attempt.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use pawl_core::{Path, What};
use pawl_engine::Update;
use pawl_engine::words::{Told, Tone, brief, is_routine};

use super::Out;
use super::row::Rows;
use super::text::{Text, caution};

/// More spinners than this would push the results off the screen.
const MAX_SPINNERS: usize = 12;

pub(crate) struct Live<'a> {
    out: &'a Out,
    rows: Rows,
    area: MultiProgress,
    spinners: BTreeMap<Path, ProgressBar>,
    /// The reasons for queueing that have been told.
    reasons: BTreeSet<String>,
}

impl<'a> Live<'a> {
    pub(crate) fn new(out: &'a Out, rows: Rows) -> Self {
        Self { out, rows, area: area(out), spinners: BTreeMap::new(), reasons: BTreeSet::new() }
    }

    pub(crate) fn show(&mut self, update: &Update) {
        match update {
            Update::Event(logged) => self.event(&logged.event.what),
            Update::Progress { path, line, .. } => {
                self.spinners.get(path).inspect(|spinner| spinner.set_message(one_line(line)));
            }
            // One limit can hold back a hundred items, and saying so once is enough.
            Update::Queued { path, reason, .. } if self.reasons.insert(reason.to_string()) => {
                self.row(&Told::new(path, Tone::Quiet, "queued", &reason.to_string()));
            }
            Update::Queued { .. } | Update::Performed { .. } => {}
            Update::Warning { message } => self.aside(|| self.out.warn(caution("warning") + ": " + message)),
        }
    }

    /// Clears the spinners while `act` uses the terminal.
    pub(crate) fn aside<T>(&self, act: impl FnOnce() -> T) -> T {
        self.area.suspend(act)
    }

    fn event(&mut self, what: &What) {
        match what {
            What::Started { path, .. } if self.spinners.len() < MAX_SPINNERS && !self.area.is_hidden() => {
                self.spinners
                    .insert(path.clone(), spinner(&self.area, &format!("{path:<0$}", self.rows.width())));
            }
            What::Reported { path, .. } => {
                drop(self.spinners.remove(path).inspect(ProgressBar::finish_and_clear))
            }
            // The person is about to be shown it in full.
            What::Waiting(_) if self.out.is_interactive() => return,
            _ => {}
        }
        Told::of(what).filter(|_| !is_routine(what)).inspect(|told| self.row(told));
    }

    fn row(&mut self, told: &Told) {
        let row = self.rows.row(told);
        self.aside(|| self.out.note(row));
    }
}

impl Drop for Live<'_> {
    fn drop(&mut self) {
        self.spinners.values().for_each(ProgressBar::finish_and_clear);
    }
}

/// Runs `work` under a spinner, which shows the lines that `work` gives it.
pub(crate) fn while_spinning<T>(out: &Out, label: &str, work: impl FnOnce(&(dyn Fn(&str) + Sync)) -> T) -> T {
    let spinner = spinner(&area(out), label);
    let result = work(&|line| spinner.set_message(one_line(line)));
    spinner.finish_and_clear();
    result
}

fn area(out: &Out) -> MultiProgress {
    MultiProgress::with_draw_target(if out.is_quiet() {
        ProgressDrawTarget::hidden()
    } else {
        ProgressDrawTarget::stderr()
    })
}

fn spinner(area: &MultiProgress, label: &str) -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner:.cyan} {prefix}  {elapsed:<9.dim} {wide_msg:.dim}");
    let spinner = area.add(ProgressBar::new_spinner().with_style(style.expect("the template is fixed")));
    spinner.set_prefix(Text::from(label).to_string());
    if !area.is_hidden() {
        spinner.enable_steady_tick(Duration::from_millis(100));
    }
    spinner
}

fn one_line(text: &str) -> String {
    Text::from(brief(text, 200).replace('\t', " ")).to_string()
}
