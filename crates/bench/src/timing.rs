//! The one way in which a benchmark turns several samples into a figure.

use std::time::Instant;

pub(crate) fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples.get(samples.len() / 2).copied().unwrap_or(f64::NAN)
}

/// The median time of `runs` calls, in milliseconds, and the last result.
pub(crate) fn timed<T, E>(runs: usize, mut work: impl FnMut() -> Result<T, E>) -> Result<(f64, T), E> {
    let mut times = Vec::new();
    loop {
        let began = Instant::now();
        let result = work()?;
        times.push(began.elapsed().as_micros() as f64 / 1e3);
        if times.len() >= runs {
            return Ok((median(times), result));
        }
    }
}
