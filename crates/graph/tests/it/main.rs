//! The checker, through its public interface.

mod defects;

const QUICK_FIX: &str = include_str!("../../../../examples/quick-fix.yaml");

/// A workflow that starts at `a`, with these lines under `nodes:`. A line that starts with `^` is a
/// top-level one instead, and `---` begins a workflow that it uses.
fn file(lines: &[&str]) -> String {
    let mut text = "start: a\nnodes:\n".to_owned();
    for line in lines {
        text += &match (line.strip_prefix('^'), line.strip_prefix("--- ")) {
            (Some(line), _) => format!("{line}\n"),
            (_, Some(name)) => format!("---\nname: {name}\nstart: a\nnodes:\n"),
            _ => format!("  {line}\n"),
        };
    }
    text
}
