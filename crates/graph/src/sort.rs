//! Topological order, in linear time and without recursion.

pub(crate) struct Sorted {
    /// Every vertex, after all that it points to unless a cycle prevents it.
    pub(crate) order: Vec<usize>,
    /// Cycles that share no vertex; empty only if there is none.
    pub(crate) cycles: Vec<Vec<usize>>,
}

/// Sorts the vertices `0..count` by a depth-first search.
pub(crate) fn sort<'a, T>(count: usize, edges: impl Fn(usize) -> &'a [T]) -> Sorted
where
    T: Copy + Into<usize> + 'a,
{
    #[derive(Clone, Copy)]
    enum Visit {
        Never,
        Open { depth: usize },
        Closed,
    }
    let mut visits = vec![Visit::Never; count];
    let mut sorted = Sorted { order: Vec::with_capacity(count), cycles: Vec::new() };
    for root in 0..count {
        if !matches!(visits[root], Visit::Never) {
            continue;
        }
        visits[root] = Visit::Open { depth: 0 };
        let mut stack = vec![(root, edges(root).iter())];
        // The stack below this depth may hold vertices of a cycle that was already named.
        let mut named = 0;
        while let Some((vertex, rest)) = stack.last_mut() {
            let Some(next) = rest.next().map(|&next| next.into()) else {
                visits[*vertex] = Visit::Closed;
                sorted.order.push(*vertex);
                stack.pop();
                named = named.min(stack.len());
                continue;
            };
            match visits[next] {
                Visit::Never => {
                    visits[next] = Visit::Open { depth: stack.len() };
                    stack.push((next, edges(next).iter()));
                }
                Visit::Open { depth } if depth >= named => {
                    sorted.cycles.push(stack[depth..].iter().map(|(vertex, _)| *vertex).collect());
                    named = stack.len();
                }
                Visit::Open { .. } | Visit::Closed => {}
            }
        }
    }
    sorted
}
