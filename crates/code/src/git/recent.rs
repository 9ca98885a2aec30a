//! Keeps git's latest answers to questions whose answer cannot change.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::Error;

const MOST_ANSWERS: usize = 16;
/// About 50 MB. The latest answer stays whatever its size.
const MOST_PATHS: usize = 320_000;

/// Each question with its answer and the number of paths in that, the last used first.
#[derive(Debug)]
pub(super) struct Recent<Question, Answer>(Mutex<VecDeque<(Question, Arc<Answer>, usize)>>);

impl<Question: Clone + PartialEq, Answer> Recent<Question, Answer> {
    pub(super) fn new() -> Self {
        Self(Mutex::default())
    }

    /// The answer that was kept, or else the one that `ask` gives.
    pub(super) fn get(
        &self,
        question: &Question,
        ask: impl FnOnce() -> Result<Answer, Error>,
        paths: impl FnOnce(&Answer) -> usize,
    ) -> Result<Arc<Answer>, Error> {
        let known = self.0.lock().iter().find(|row| row.0 == *question).map(|row| Arc::clone(&row.1));
        let answer = known.map_or_else(|| ask().map(Arc::new), Ok)?;
        let (mut kept, size) = (self.0.lock(), paths(&answer));
        let mut total = size;
        kept.retain(|(asked, _, size)| {
            total += if asked == question { 0 } else { *size };
            asked != question && total <= MOST_PATHS
        });
        kept.truncate(MOST_ANSWERS - 1);
        kept.push_front((question.clone(), Arc::clone(&answer), size));
        Ok(answer)
    }
}
