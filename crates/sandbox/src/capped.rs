//! Keeps the head and tail of a stream, in bounded memory.

use std::collections::VecDeque;

/// The first and last `cap / 2` bytes of all that was pushed.
#[derive(Debug)]
pub(crate) struct Capped {
    half: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: u64,
}

impl Capped {
    pub(crate) fn new(cap: usize) -> Self {
        Self { half: cap.div_ceil(2), head: Vec::new(), tail: VecDeque::new(), dropped: 0 }
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(self.half - self.head.len()));
        self.head.extend_from_slice(head);
        let excess = (self.tail.len() + rest.len()).saturating_sub(self.half);
        let old = excess.min(self.tail.len());
        self.tail.drain(..old);
        self.tail.extend(&rest[excess - old..]);
        self.dropped += excess as u64;
    }

    pub(crate) fn is_cut(&self) -> bool {
        self.dropped > 0
    }

    /// Takes what was kept, with a mark where the middle is missing.
    pub(crate) fn take(&mut self) -> String {
        let Self { mut head, tail, dropped, .. } = std::mem::replace(self, Self::new(self.half * 2));
        if dropped > 0 {
            head.extend(format!("\n[{dropped} bytes left out]\n").bytes());
        }
        head.extend(tail);
        String::from_utf8_lossy(&head).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_result_does_not_depend_on_how_the_stream_was_split() {
        let seed = fastrand::u64(..);
        eprintln!("seed {seed}");
        let mut random = fastrand::Rng::with_seed(seed);
        for _ in 0..500 {
            let text: String = (0..random.usize(..60)).map(|_| random.alphabetic()).collect();
            let mut capped = Capped::new(20);
            text.as_bytes().chunks(random.usize(1..40)).for_each(|chunk| capped.push(chunk));
            let expected = match text.len().saturating_sub(20) {
                0 => text,
                lost => format!("{}\n[{lost} bytes left out]\n{}", &text[..10], &text[10 + lost..]),
            };
            assert_eq!(capped.take(), expected);
        }
    }
}
